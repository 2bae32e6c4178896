"""Scores of predicted risks under censoring and competing risks, with influence-function standard errors."""

from nephrisk.stats.scoring.estimate import Estimate, Interval
from nephrisk.stats.scoring.metrics import METRICS, brier_score, score
from nephrisk.stats.scoring.timeline import LEAST_UNCENSORED, Outcomes, Timeline

__all__ = ["LEAST_UNCENSORED", "METRICS", "Estimate", "Interval", "Outcomes", "Timeline", "brier_score", "score"]
