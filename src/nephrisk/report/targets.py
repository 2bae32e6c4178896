"""Which outcomes and horizons a report dwells on, and what it calls them."""

from typing import NamedTuple

import pandas as pd

from nephrisk.model import outcome_label
from nephrisk.report.formats import capital, years

_GUIDELINE_HORIZONS = (2, 5)


class Target(NamedTuple):
    outcome: str
    horizon: float

    def __str__(self) -> str:
        return f"{capital(outcome_label(self.outcome))} at {years(self.horizon)}"

    def of(self, frame: pd.DataFrame, **equal: object) -> pd.DataFrame:
        return rows(frame, outcome=self.outcome, horizon=self.horizon, **equal)


def rows(frame: pd.DataFrame, **equal: object) -> pd.DataFrame:
    """The rows whose columns have these values."""
    keep = pd.Series(True, index=frame.index)
    for column, value in equal.items():
        keep &= frame[column] == value
    return frame[keep]


def targets(frame: pd.DataFrame) -> list[Target]:
    """Every outcome of a table, in its order, at each of its horizons."""
    return [
        Target(outcome, horizon)
        for outcome in frame["outcome"].unique()
        for horizon in sorted(rows(frame, outcome=outcome)["horizon"].unique())
    ]


def main_targets(frame: pd.DataFrame) -> list[Target]:
    """Two horizons an outcome: those of the referral guidelines if the table has them, or else its longest."""
    every = targets(frame)

    def first_two(outcome: str) -> list[Target]:
        own = [target for target in every if target.outcome == outcome]
        return sorted(own, key=lambda each: (each.horizon not in _GUIDELINE_HORIZONS, -each.horizon))[:2]

    return [target for target in every if target in first_two(target.outcome)]


def headed(frame: pd.DataFrame, chosen: list[Target]) -> pd.DataFrame:
    """The rows of these targets, in their order, with a `target` column to head them."""
    return pd.concat([target.of(frame).assign(target=str(target)) for target in chosen] or [frame.assign(target="")])
