"""The Model, its file, the built-in Models, and prediction."""

from nephrisk.model.catalog import ModelSource, load_model
from nephrisk.model.model import Model
from nephrisk.model.parts import (
    Failure,
    IfMissing,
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
from nephrisk.model.population import data_end
from nephrisk.model.prediction import Prediction
from nephrisk.model.ranking import Contributor, Flag, Ranking

__all__ = [
    "Contributor",
    "Failure",
    "Flag",
    "IfMissing",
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
    "data_end",
    "load_model",
    "outcome_label",
    "risk_column",
]
