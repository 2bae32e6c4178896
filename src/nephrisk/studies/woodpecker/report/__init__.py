"""The report of a score from published ratios."""

from nephrisk.studies.woodpecker.report.page import summary_lines, woodpecker_report

__all__ = ["summary_lines", "woodpecker_report"]
