"""The hyperkalemia study's report."""

from nephrisk.studies.hyperkalemia.report.page import hyperkalemia_report, summary_text

__all__ = ["hyperkalemia_report", "summary_text"]
