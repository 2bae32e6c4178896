"""Scores built from published ratios. The built-in `woodpecker` and the study of that name both come from here."""

from nephrisk.model.woodpecker.building import (
    EXPRESSIONS,
    PAPER,
    SCORE,
    Score,
    published_model,
    read_score,
    risk_form,
)
from nephrisk.model.woodpecker.specification import Constants

__all__ = [
    "EXPRESSIONS",
    "PAPER",
    "SCORE",
    "Constants",
    "Score",
    "published_model",
    "read_score",
    "risk_form",
]
