"""The library that `--library` names."""

import math
from pathlib import Path

from nephrisk.arguments import Location
from nephrisk.clinical.predictors import LOG_ACR
from nephrisk.errors import InputError
from nephrisk.stats.design import Design
from nephrisk.stats.superlearner.library import Library, default_library, quick_library
from nephrisk.stats.survival.learners import Learner
from nephrisk.tables import column_key
from nephrisk.tables.specifications import read_specification
from nephrisk.tables.variables import UNIT_OF, variable_name

# As the KDpredict group has used them.
CLINICAL_KNOTS = {
    "age": (65, 75, 85),
    "egfr": (25, 35, 40),
    LOG_ACR: tuple(round(math.log(x), 2) for x in (30, 300, 600)),
}


def learners_of(library: Location, design: Design, last_horizon: float) -> list[Learner]:
    if library == "default":
        return default_library(design, last_horizon, CLINICAL_KNOTS, "history")
    if library == "quick":
        return quick_library(design, last_horizon, "history")
    if not Path(library).is_file():
        raise InputError(f"There is no library {library}. Give default, quick, or a TOML file.")
    learners = read_specification(Path(library), Library, "docs/train.md").learners
    try:
        for learner in learners:
            learner.check_storable()
    except InputError as error:
        raise InputError(f"In {library}, {error}") from None
    return [learner.renamed(_model_name) for learner in learners]


def _model_name(name: str) -> tuple[str, float]:
    """A predictor as the Model names it, and the factor to the Model's unit."""
    unit = UNIT_OF.get(column_key(name))
    return variable_name(name), unit.factor if unit else 1
