"""Which outcomes and horizons a report dwells on, and what it calls them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nephrisk.arrays import Ints
from nephrisk.clinical.thresholds import REFERRAL
from nephrisk.evaluation.rows import Target as Key
from nephrisk.model import outcome_label
from nephrisk.words import capital, years


class Target(Key):
    """An outcome at a horizon, which can name itself and find its rows."""

    def __str__(self) -> str:
        return f"{capital(outcome_label(self.outcome))} at {years(self.horizon)}"

    def of(self, frame: pd.DataFrame, **equal: object) -> pd.DataFrame:
        return rows(frame, outcome=self.outcome, horizon=self.horizon, **equal)


def rows(frame: pd.DataFrame, **equal: object) -> pd.DataFrame:
    """The rows whose columns have these values."""
    return frame.take(positions(frame, **equal))


def positions(frame: pd.DataFrame, **equal: object) -> Ints:
    """Those of `rows`, without the cost of making a table."""
    keep = np.ones(len(frame), bool)
    for column, value in equal.items():
        keep &= pd.array(frame[column].array == value).to_numpy(bool, na_value=False)
    return np.flatnonzero(keep)


def chosen_rows(frame: pd.DataFrame, chosen: str | Mapping[Target, str], column: str = "model") -> pd.DataFrame:
    """The rows of one model, or of the model that is chosen for each target."""
    if isinstance(chosen, str):
        return rows(frame, **{column: chosen})
    return pd.concat([target.of(frame, **{column: name}) for target, name in chosen.items()] or [frame[:0]])


def targets(frame: pd.DataFrame) -> list[Target]:
    """Every outcome of a table, in its order, at each of its horizons."""
    return [
        Target(outcome, horizon)
        for outcome in frame["outcome"].unique()
        for horizon in sorted(rows(frame, outcome=outcome)["horizon"].unique())
    ]


def main_targets(frame: pd.DataFrame, value: str = "horizon") -> list[Target]:
    """Two horizons an outcome: among those with a `value` if possible, the referral guidelines', else the longest."""
    every, known = targets(frame), targets(frame.dropna(subset=value))
    ranked = sorted(every, key=lambda each: (each not in known, each.horizon not in REFERRAL, -each.horizon))
    return [target for target in every if target in [each for each in ranked if each.outcome == target.outcome][:2]]


def longest_targets(frame: pd.DataFrame, value: str) -> list[Target]:
    """The longer of each outcome's main horizons, unless only the shorter has a `value`."""
    main, known = main_targets(frame, value), targets(frame.dropna(subset=value))
    return [Target(*each) for each in (dict(main) | dict(each for each in main if each in known)).items()]


def labelled(frame: pd.DataFrame) -> pd.DataFrame:
    """With each `outcome` in words."""
    return frame.assign(outcome=[capital(outcome_label(name)) for name in frame["outcome"]])


def headed(frame: pd.DataFrame, chosen: list[Target]) -> pd.DataFrame:
    """The rows of these targets, in their order, with a `target` column to head them."""
    return pd.concat([target.of(frame).assign(target=str(target)) for target in chosen] or [frame.assign(target="")])
