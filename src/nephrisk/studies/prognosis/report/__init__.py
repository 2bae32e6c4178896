"""The report of a training run, which a committee can sign."""

from nephrisk.studies.prognosis.report.page import training_report

__all__ = ["training_report"]
