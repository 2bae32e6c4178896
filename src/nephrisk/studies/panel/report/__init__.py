"""The panel's report, and its summary for the screen."""

from nephrisk.studies.panel.report.page import panel_report, summary_lines

__all__ = ["panel_report", "summary_lines"]
