"""The report of a score from published ratios."""

from nephrisk.studies.woodpecker.report.page import woodpecker_report

__all__ = ["woodpecker_report"]
