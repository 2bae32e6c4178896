"""The patients to whom a score is adapted."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.errors import InputError
from nephrisk.evaluation.scores import FEWEST_PEOPLE
from nephrisk.model import Origin
from nephrisk.model.woodpecker import Constants, Score
from nephrisk.stats.disclosure import HIDDEN, SMALLEST, count_text, is_small, rounded_part
from nephrisk.stats.terms import compute
from nephrisk.tables import Table, Values, check_ids, refuse_problems
from nephrisk.words import listed

log = logging.getLogger(__name__)

# Points, and who gets none, don't depend on the constants.
_ANY_CONSTANTS = Constants(horizon=1, linear_slope=1, logistic_intercept=0, cox_hazard=1)


@dataclass(frozen=True, repr=False)
class Patients:
    """The points of those who can be scored. `left_out` counts the rest, in words that may be published."""

    points: Floats
    left_out: dict[str, str]
    with_points: pd.DataFrame  # predictor, people, share, note
    failures: tuple[str, ...]

    def left_out_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.left_out.items(), columns=["reason", "people"])


def score_patients(score: Score, table: Table) -> Patients:
    """Impossible values are refused. Anyone with a missing one, or whom the score is not for, is left out."""
    check_ids(table)
    prediction = score.model("linear", _ANY_CONSTANTS, Origin(study="woodpecker")).score(table)
    _refuse_other_levels(score, table, prediction.values)
    refuse_problems(table, prediction.values)
    left_out = {note.reason: count_text(note.rows.sum()) for note in prediction.refusals}
    counts = "; ".join(f"{reason} ({count})" for reason, count in left_out.items())
    points = np.asarray(prediction.points)[prediction.scored]
    if len(points) < FEWEST_PEOPLE:
        raise InputError(
            f"Fewer than {FEWEST_PEOPLE} people in {table.name} can be scored{f': {counts}' * bool(counts)}. "
            "Give more patients with every value, or give --mean-score instead."
        )
    columns = compute(score.terms, {name: each[prediction.scored] for name, each in prediction.values.columns.items()})
    parts = {name: columns[each.terms[-1].name] for name, each in score.points.items()}
    failures = tuple(_check_spread(score, parts))
    if left_out:
        log.warning(
            "Adapted to %s people, and the rate is taken to be theirs. Left out: %s.", f"{len(points):,}", counts
        )
    return Patients(points, left_out, _with_points(score, parts), failures)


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
        others = len(points) - np.unique(points, return_counts=True)[1].max()
        if each.variable.kind == "number" and others < min(SMALLEST, len(points) / 100):
            unit = f" ({each.own_unit})" * bool(each.own_unit)
            words = (
                f"{each.label} gives the same points to all, or nearly all, of the patients. Check that {each.column} "
                f"is in the same unit as the specification’s numbers for it{unit}."
            )
            if not (each.possible or each.variable.whole or each.variable.name in CONCEPTS):
                raise InputError(f"{words} If it is, add its range to the specification: possible = [LOWEST, HIGHEST].")
            yield words


def _with_points(score: Score, parts: Mapping[str, Floats]) -> pd.DataFrame:
    """The counts overlap, so they are rounded."""
    rows = []
    for name, points in parts.items():
        total, count = len(points), np.count_nonzero(points > 1e-9)
        people = int(rounded_part(count, total))
        cells = (None, None, HIDDEN) if is_small([count, total - count]).any() else (people, people / total, "")
        rows.append((score.specification.predictors[name].label, *cells))
    return pd.DataFrame(rows, columns=["predictor", "people", "share", "note"]).astype({"people": "Int64"})
