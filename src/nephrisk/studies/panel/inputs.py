"""The panel's inputs: what the user says of them, which values are possible, and whom they let it score."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.errors import InputError
from nephrisk.model import Input, Model
from nephrisk.model.inputs import inputs_of
from nephrisk.model.prediction import OTHER_UNIT
from nephrisk.stats.percentiles import round_to_spread, rounded_range
from nephrisk.tables import Cohort, Table, Values, refuse_problems
from nephrisk.tables.variables import variable_name

UNBOUNDED = Variable.possible[1]
MARKER_MARGIN = 10  # a concentration is impossible at this many times beyond its training range
LEAST_MARGIN = 2  # and a clinical number at no fewer than this many times beyond it


@dataclass(frozen=True)
class Descriptions:
    """--label, --unit and --possible, each by column."""

    labels: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    possible: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def applied(self, variables: Sequence[Variable], table: Table) -> list[Variable]:
        found = {table.find(each.name) or each.name: each for each in variables}

        def key(flag: str, name: str) -> str:
            if variable_name(name) in CONCEPTS:
                raise InputError(f"nephrisk knows the label, unit and range of {name}. Leave it out of {flag}.")
            if (column := table.find(name)) is None or column not in found:
                raise InputError(f"{flag} names {name}, which is not a candidate. Check its spelling.")
            if flag != "--label" and found[column].kind != "number":
                raise InputError(f"{name} is not a number. Leave it out of {flag}.")
            return column

        for name, label in self.labels.items():
            own = found[column := key("--label", name)]
            found[column] = replace(own, label=" ".join(str(label).split()) or own.label)
        for name, unit in self.units.items():
            own = found[column := key("--unit", name)]
            found[column] = replace(own, unit=" ".join(str(unit).split()))
        for name, possible in self.possible.items():
            own = found[column := key("--possible", name)]
            found[column] = replace(own, possible=possible)
        return list(found.values())


def panel_inputs(training: Cohort, variables: list[Variable], optional: frozenset[str]) -> tuple[Input, ...]:
    values = {each.name: training.values[each.name] for each in variables}
    return tuple(
        _bounded(each if each.name in optional else each.replace(if_missing=None), values[each.name])
        for each in inputs_of(replace(training, variables=variables, values=values))
    )


def _bounded(each: Input, values: Floats) -> Input:
    """With a possible range from the training values, if nothing else gives one."""
    if not each.trained or each.possible[1] < UNBOUNDED:
        return each
    low, high = each.trained
    if each.detection_limits:
        least = _rounded_down(float(np.exp(rounded_range(np.log(values[values > 0]))[0])))
        trained = (0 if (values == 0).any() else least, high)
        # The very sickest can be far above a narrow range, but not as far as a slip of unit puts a usual value.
        most = max(high, MARKER_MARGIN * _rounded_down(float(np.nanmedian(values)))) * MARKER_MARGIN
        return each.replace(trained=trained, possible=(_rounded_down(least / MARKER_MARGIN), most))
    if low <= 0:
        return each.replace(possible=(0, UNBOUNDED)) if np.nanmin(values) >= 0 else each
    # As far again beyond the range as it is wide, on a log scale.
    margin = max(high / low, LEAST_MARGIN)
    (least,) = round_to_spread(np.array([low / margin]), high * margin, np.floor)
    (most,) = round_to_spread(np.array([high * margin]), high * margin, np.ceil)
    return each.replace(possible=(least, most))


def _rounded_down(value: float) -> float:
    return float(round_to_spread(np.array([value]), 10 * value, np.floor)[0])


def scorable(model: Model, cohort: Cohort) -> Cohort:
    """Those who get a score, at whatever stage they are. The others join `left_out`."""
    prediction = model.replace(population=model.population.replace(limits=())).score(cohort.table)
    other_unit = [each for each in prediction.values.problems if each.reason.endswith(OTHER_UNIT)]
    refuse_problems(cohort.table, Values(problems=other_unit))
    reasons = Counter({note.lacking or note.reason: int(note.rows.sum()) for note in prediction.refusals})
    return replace(cohort.subset(prediction.scored), left_out=dict(Counter(cohort.left_out) + reasons))
