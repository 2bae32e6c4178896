"""The library that `--library` names."""

import math
from pathlib import Path

from nephrisk.arguments import Location
from nephrisk.clinical.predictors import LOG_ACR
from nephrisk.errors import InputError
from nephrisk.stats.design import Design
from nephrisk.stats.superlearner.library import Library, default_library, quick_library
from nephrisk.stats.survival.learners import CoxLearner, Learner
from nephrisk.tables import column_key
from nephrisk.tables.specifications import read_specification
from nephrisk.tables.variables import UNIT_OF, variable_name

SMALLEST_LEAF = 10
# As the KDpredict group has used them.
CLINICAL_KNOTS = {
    "age": (65, 75, 85),
    "egfr": (25, 35, 40),
    LOG_ACR: tuple(round(math.log(x), 2) for x in (30, 300, 600)),
}


def learners_of(library: Location, design: Design) -> list[Learner]:
    if library == "default":
        return default_library(design, CLINICAL_KNOTS)
    if library == "quick":
        return quick_library(design)
    if not Path(library).is_file():
        raise InputError(f"There is no library {library}. Give default, quick, or a TOML file.")
    found = read_specification(Path(library), Library, "docs/train.md")
    for forest in found.forest:
        if forest.min_leaf < SMALLEST_LEAF:
            raise InputError(
                f"In {library}, {forest.name!r} has leaves of under {SMALLEST_LEAF} people, which a model file "
                f"must not hold. Set min_leaf to {SMALLEST_LEAF} or more."
            )
    return [*map(_in_our_spelling, found.cox), *found.forest]


def _in_our_spelling(learner: CoxLearner) -> CoxLearner:
    """Predictors as the Model names them, with knots in the Model's units."""
    splines = {}
    for name, knots in learner.splines.items():
        factor = unit.factor if (unit := UNIT_OF.get(column_key(name))) else 1
        splines[variable_name(name)] = knots if isinstance(knots, int) else tuple(knot * factor for knot in knots)
    interactions = tuple(tuple(map(variable_name, names)) for names in learner.interactions)
    strata = tuple(dict.fromkeys(map(variable_name, learner.strata)))
    return learner.model_copy(update={"splines": splines, "interactions": interactions, "strata": strata})
