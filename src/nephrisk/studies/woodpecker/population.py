"""The patients to whom a score is adapted."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.errors import InputError
from nephrisk.evaluation.scores import FEWEST_PEOPLE
from nephrisk.model import Origin
from nephrisk.model.woodpecker import Constants, Score
from nephrisk.stats.terms import compute
from nephrisk.tables import Table, Values, check_ids, refuse_problems
from nephrisk.words import listed

log = logging.getLogger(__name__)

FEWEST_DIFFERING = 5  # people whose points are not the commonest
# Points, and who gets none, don't depend on the constants.
_ANY_CONSTANTS = Constants(horizon=1, linear_slope=1, logistic_intercept=0, cox_hazard=1)


@dataclass(frozen=True, repr=False)
class Patients:
    """The points of those who can be scored. `left_out` counts the rest, by reason."""

    points: Floats
    left_out: dict[str, int]
    with_points: dict[str, int]  # how many get any from each predictor
    failures: tuple[str, ...]


def score_patients(score: Score, table: Table) -> Patients:
    """Impossible values are refused. Anyone with a missing one, or whom the score is not for, is left out."""
    check_ids(table)
    prediction = score.model("linear", _ANY_CONSTANTS, Origin(study="woodpecker")).score(table)
    _refuse_other_levels(score, table, prediction.values)
    refuse_problems(table, prediction.values)
    left_out = {note.reason: int(note.rows.sum()) for note in prediction.refusals}
    why = f": {'; '.join(left_out)}" if left_out else ""
    points = np.asarray(prediction.points)[prediction.scored]
    if len(points) < FEWEST_PEOPLE:
        raise InputError(
            f"Fewer than {FEWEST_PEOPLE} people in {table.name} can be scored{why}. "
            "Give more patients with every value, or give --mean-score instead."
        )
    columns = compute(score.terms, {name: each[prediction.scored] for name, each in prediction.values.columns.items()})
    parts = {name: columns[each.terms[-1].name] for name, each in score.points.items()}
    failures = tuple(_check_spread(score, parts))
    if left_out:
        log.warning("Some people are left out%s. The rate is taken to be that of the rest.", why)
    with_points = {name: int(np.count_nonzero(each > 1e-9)) for name, each in parts.items()}
    return Patients(points, left_out, with_points, failures)


def _refuse_other_levels(score: Score, table: Table, values: Values) -> None:
    """The specification is as likely to be wrong as the file, and blanking would leave out a whole category."""
    own = {each.name: each for each in score.specification.inputs if each.kind != "number" and not each.concept}
    for problem in values.problems:
        if each := own.get(problem.column):
            fix = "Spell `levels` as the file does" if each.levels else 'For categories, use kind = "ordered"'
            table.refuse(
                problem.rows,
                f"{each.name} is not {listed(each.levels or ('yes', 'no'), 'or')}",
                f"{fix} in the specification, or correct those cells.",
            )


def _check_spread(score: Score, parts: Mapping[str, Floats]) -> Iterator[str]:
    """A number that tells no one apart is usually in another unit than its cuts. Only a known range rules that out."""
    for name, points in parts.items():
        each = score.specification.predictors[name]
        if each.variable.kind == "number" and _differing(points) < min(FEWEST_DIFFERING, len(points) / 100):
            unit = f" ({each.own_unit})" if each.own_unit else ""
            words = (
                f"{each.label} gives the same points to all, or nearly all, of the patients. Check that {each.column} "
                f"is in the same unit as the specification’s numbers for it{unit}."
            )
            if not (each.possible or each.variable.whole or each.variable.name in CONCEPTS):
                raise InputError(f"{words} If it is, add its range to the specification: possible = [LOWEST, HIGHEST].")
            yield words


def _differing(points: Floats) -> int:
    return int(len(points) - np.unique(points, return_counts=True)[1].max())
