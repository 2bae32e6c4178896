"""The service, as an ASGI application."""

import logging
from collections.abc import Sequence
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer

from nephrisk import __version__
from nephrisk.model import Model
from nephrisk.model.from_history import unreadable_inputs
from nephrisk.records.fhir.codes import Codebook
from nephrisk.records.site_map import SiteMap
from nephrisk.web.calculator import calculator_page
from nephrisk.web.fhir.output import credits_of
from nephrisk.web.service import assessments, cds_hooks, predictions
from nephrisk.web.service.access import Access
from nephrisk.web.service.failures import handle_failures
from nephrisk.web.service.fetching import FhirServers
from nephrisk.web.service.gate import Gate

log = logging.getLogger(__name__)


def create_app(
    model: Model,
    access: Access | None = None,
    kfre: str | None = None,
    *,
    site_map: SiteMap | None = None,
    fhir_servers: Sequence[str] = (),
) -> FastAPI:
    access, codebook, servers = access or Access(), Codebook(site_map or SiteMap()), FhirServers(fhir_servers)
    own = credits_of(model)
    routers, about = [predictions.router(model)], [*own.small_print]
    if unreadable := unreadable_inputs(model):
        about.append(
            f"FHIR and CDS Hooks are off, as these inputs name no clinical concept that can be read from FHIR: "
            f"{', '.join(unreadable)}. JSON and the calculator are on."
        )
        log.warning("%s", about[-1])
    else:
        routers += [assessments.router(model, own, codebook), cds_hooks.router(model, own, codebook, servers)]

    app = FastAPI(
        title=f"nephrisk: {model.name}",
        version=__version__,
        description=" ".join(about),
        docs_url=None,  # both pages load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        # Telemetry would record requests' failures, and the environment could send them elsewhere.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    handle_failures(app)
    app.add_middleware(Gate, access=access)
    if access.origins:
        headers = ["Authorization", "Content-Type"]
        app.add_middleware(
            CORSMiddleware, allow_origins=access.origins, allow_methods=["GET", "POST"], allow_headers=headers
        )
    # This only tells OpenAPI of the header; the Gate checks it.
    security = [Depends(HTTPBearer(auto_error=False))] * access.authenticated
    for router in routers:
        app.include_router(router, dependencies=security)
    page = calculator_page(model, kfre).encode()

    @app.get("/", response_class=HTMLResponse, dependencies=security, summary="The calculator")
    async def calculator() -> HTMLResponse:
        return HTMLResponse(page)

    @app.get("/health", summary="Whether the service is up")
    async def health() -> dict[str, Any]:
        return {"status": "ok"}

    return app
