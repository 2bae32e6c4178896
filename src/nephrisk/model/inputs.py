"""A Model's inputs, from the cohort that it learns from."""

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.clinical.albuminuria import ACR_FLOOR_MG_G
from nephrisk.clinical.predictors import LOG_ACR
from nephrisk.clinical.variables import Variable
from nephrisk.model.parts import IfMissing, Input
from nephrisk.stats.percentiles import rounded_percentiles, rounded_range
from nephrisk.stats.terms import Log
from nephrisk.tables import Cohort

LOG_ACR_TERM = Log(name=LOG_ACR, of="acr_mg_g", floor=ACR_FLOOR_MG_G)


def indicator_of(name: str) -> str:
    return f"{name} is missing"


def inputs_of(cohort: Cohort) -> tuple[Input, ...]:
    """A predictor that any row lacks is optional. Those that the very same rows lack share the first's indicator."""
    inputs, person, missing = [], cohort.person, cohort.missing()
    for variable in cohort.variables:
        known = ~missing[variable.name]
        values, whose = cohort.values[variable.name][known], None if person is None else person[known]
        each = Input.of(variable, rounded_range(values, whose) if variable.kind == "number" else None)
        if not known.all():
            first = next(name for name, rows in missing.items() if np.array_equal(rows, ~known))
            blank = IfMissing(value=usual_value(variable, values, whose), indicator=indicator_of(first))
            each = each.replace(if_missing=blank)
        inputs.append(each)
    return tuple(inputs)


def usual_value(variable: Variable, values: Floats, person: Ints | None = None) -> float:
    """The rounded median, or the commonest level."""
    if variable.kind == "number":
        return float(np.clip(rounded_percentiles(values, [0.5], person)[0], *variable.possible))
    return float(np.bincount(values.astype(np.int64)).argmax())
