"""The tables that describe each cohort, joined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from nephrisk.disclosure import Disclosure
from nephrisk.disclosure.tables import EVALUATION
from nephrisk.evaluation.baseline import baseline_of
from nephrisk.evaluation.observed import add_observed
from nephrisk.evaluation.rows import Rows
from nephrisk.evaluation.subgroups import describe_people
from nephrisk.reported import Reported
from nephrisk.tables import Cohort

_TABLES = ("baseline", "event_rates", "observed", "observed_by_stage", "left_out")


@dataclass(frozen=True, repr=False)
class Description(Reported):
    """What `describe` returns.

    Attributes:
        frames: The exact tables by name. They have the columns of an `Evaluation`'s, after a first column `cohort`.
    """

    frames: dict[str, pd.DataFrame]
    simulated: bool
    disclosure: Disclosure

    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables by name, with small counts hidden and the others rounded unless `exact` was given."""
        return self.disclosure.tables({name: each for name, each in self.frames.items() if len(each)}, EVALUATION)


def describe_cohorts(cohorts: Mapping[str, Cohort], horizons: Sequence[float], disclosure: Disclosure) -> Description:
    own = {name: _frames(cohort, horizons) for name, cohort in cohorts.items()}
    joined = {
        table: pd.concat({name: frames[table] for name, frames in own.items()}, names=["cohort"])
        .reset_index("cohort")
        .reset_index(drop=True)
        for table in _TABLES
    }
    return Description(joined, any(each.simulated for each in cohorts.values()), disclosure)


def _frames(cohort: Cohort, horizons: Sequence[float]) -> dict[str, pd.DataFrame]:
    left_out = {f"{column} is missing": count for column, count in cohort.left_out.items()}
    people, rows = describe_people(cohort.table, cohort.outcomes, {}, (), left_out), Rows()
    add_observed(rows, people, dict.fromkeys(cohort.outcomes, horizons))
    return rows.frames() | {"baseline": baseline_of(people)}
