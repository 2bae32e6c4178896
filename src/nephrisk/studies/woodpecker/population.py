"""The patients to whom a score is adapted."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.errors import InputError
from nephrisk.evaluation.scores import FEWEST_PEOPLE
from nephrisk.model import Origin
from nephrisk.model.woodpecker import Constants, Score
from nephrisk.stats.disclosure import count_text
from nephrisk.tables import Table, check_ids, refuse_problems

log = logging.getLogger(__name__)

# Points, and who gets none, don't depend on the constants.
_ANY_CONSTANTS = Constants(horizon=1, linear_slope=1, logistic_intercept=0, cox_hazard=1)


@dataclass(frozen=True, repr=False)
class Patients:
    """The points of those who can be scored. `left_out` counts the rest, in words that may be published."""

    points: Floats
    left_out: dict[str, str]

    def left_out_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.left_out.items(), columns=["reason", "people"])


def score_patients(score: Score, table: Table) -> Patients:
    """Impossible values are refused. Anyone with a missing one, or whom the score is not for, is left out."""
    check_ids(table)
    prediction = score.model("linear", _ANY_CONSTANTS, Origin(study="woodpecker")).score(table)
    refuse_problems(table, prediction.values)
    left_out = {note.reason: count_text(note.rows.sum()) for note in prediction.refusals}
    counts = "; ".join(f"{reason} ({count})" for reason, count in left_out.items())
    points = np.asarray(prediction.points)[prediction.scored]
    if len(points) < FEWEST_PEOPLE:
        raise InputError(
            f"Fewer than {FEWEST_PEOPLE} people in {table.name} can be scored{f': {counts}' * bool(counts)}. "
            "Give more patients with every value, or give --mean-score instead."
        )
    if left_out:
        log.warning(
            "Adapted to %s people, and the rate is taken to be theirs. Left out: %s.", f"{len(points):,}", counts
        )
    return Patients(points, left_out)
