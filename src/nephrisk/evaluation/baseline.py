"""Who was tested, and who was left out."""

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.evaluation.people import Grouping, People
from nephrisk.evaluation.rows import Row, Rows
from nephrisk.stats.disclosure import HIDDEN, hide, is_small

FEWEST_FOR_QUARTILES = 20  # so that each quarter has 5
_LABELS = {"age": "Age band", "stage": "CKD stage", "albuminuria": "Albuminuria"}


def add_baseline(rows: Rows, people: People) -> None:
    for variable, column in people.values.items():
        if variable.kind == "number":
            _add_number(rows, ", ".join(filter(None, (variable.label, variable.unit))), column)
        else:
            levels = variable.levels or ("no", "yes")
            _add_levels(rows, variable.label, Grouping.of(variable.name, levels, column, np.isnan(column)))
    described = {variable.name for variable in people.values if variable.kind != "number"}
    for name, grouping in (people.bands | {each.name: each for each in people.groupings}).items():
        if name not in described:
            _add_levels(rows, _LABELS.get(name, name.replace("_", " ").capitalize()), grouping)
    _add_number(rows, "Follow-up, years", np.max([each.time for each in people.outcomes.values()], axis=0))
    for reason, count in people.left_out.items():
        rows.add("left_out", {"reason": reason} | ({"note": "fewer than 5"} if is_small(count) else {"people": count}))


def quartiles(values: Floats) -> Row:
    """Cells for the median and quartiles, to three digits."""
    if len(values) < FEWEST_FOR_QUARTILES:
        return {"note": f"fewer than {FEWEST_FOR_QUARTILES} people"}
    found = np.quantile(values, (0.5, 0.25, 0.75))
    return {name: float(f"{value:.3g}") for name, value in zip(("median", "q1", "q3"), found, strict=True)}


def _add_number(rows: Rows, label: str, column: Floats) -> None:
    rows.add("baseline", {"characteristic": label, "level": ""}, **quartiles(column[~np.isnan(column)]))


def _add_levels(rows: Rows, label: str, grouping: Grouping) -> None:
    codes, counts = np.unique(grouping.codes, return_counts=True)
    for code, count, hidden in zip(codes, counts, hide(counts), strict=True):
        cells = {"note": HIDDEN} if hidden else {"people": count, "percent": 100 * count / counts.sum()}
        rows.add("baseline", {"characteristic": label, "level": grouping.levels[code]}, **cells)
