"""From everyone in the records to those who enter a cohort, with the number left out at each step."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nephrisk.arrays import Bools

SOME_ARE_ILL = 20  # in any real cohort of this size
DECIMALS = 9  # a day's results are added in whichever order DuckDB gives them, and differ beyond this
EVERYONE = "People in the records"
NO_DETAILS = "No usable birth date, sex or dates of follow-up"


class Entrants(NamedTuple):
    """The `columns` of those in a batch who enter, among them `id`; and the people `remaining` after each step."""

    columns: Mapping[str, NDArray[Any]]
    remaining: Mapping[str, int]


def apply_exclusions(columns: Mapping[str, NDArray[Any]], exclusions: Mapping[str, Bools]) -> Entrants:
    """Each person is counted under the first exclusion that applies."""
    kept = np.ones(len(columns["id"]), bool)
    remaining = {EVERYONE: len(kept)}
    for step, excluded in exclusions.items():
        kept &= ~excluded
        remaining[step] = int(kept.sum())
    return Entrants({name: column[kept] for name, column in columns.items()}, remaining)


def collect(batches: Iterable[Entrants]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All rows, in order of id; and the flow: step, excluded and remaining."""
    frames, counts = zip(*((pd.DataFrame(each.columns), each.remaining) for each in batches), strict=True)
    remaining = pd.DataFrame(counts).sum()
    excluded = -np.diff(remaining, prepend=remaining.iloc[0])
    flow = pd.DataFrame({"step": remaining.index, "excluded": excluded, "remaining": remaining.to_numpy()})
    return pd.concat(frames).astype({"id": str}).sort_values("id", kind="stable", ignore_index=True), flow
