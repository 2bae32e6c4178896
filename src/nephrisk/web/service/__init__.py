"""Any Model over HTTP: the calculator, JSON, FHIR and CDS Hooks. It needs the `serve` extra."""

from nephrisk.web.service.access import Access
from nephrisk.web.service.app import create_app
from nephrisk.web.service.server import configure, listen, run

__all__ = ["Access", "configure", "create_app", "listen", "run"]
