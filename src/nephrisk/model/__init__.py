"""The Model, its file, the built-in Models, and prediction."""

from nephrisk.model.catalog import ModelSource, load_model
from nephrisk.model.model import Model
from nephrisk.model.parts import (
    Failure,
    Input,
    Limit,
    Origin,
    Outcome,
    Part,
    Performance,
    PointScale,
    Population,
    Recalibration,
    Testing,
    outcome_label,
    risk_column,
)
from nephrisk.model.prediction import Prediction
from nephrisk.model.ranking import Contributor, Flag, Ranking

__all__ = [
    "Contributor",
    "Failure",
    "Flag",
    "Input",
    "Limit",
    "Model",
    "ModelSource",
    "Origin",
    "Outcome",
    "Part",
    "Performance",
    "PointScale",
    "Population",
    "Prediction",
    "Ranking",
    "Recalibration",
    "Testing",
    "load_model",
    "outcome_label",
    "risk_column",
]
