"""From everyone in the records to those who enter a cohort, with the number left out at each step."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nephrisk.arrays import Bools

SOME_ARE_ILL = 20  # in any real cohort of this size
DECIMALS = 9  # a day's results are added in whichever order an engine gives them, and differ beyond this


class Candidates(NamedTuple):
    """Some people's `columns`, among them `id`, and whether each exclusion applies to them."""

    columns: Mapping[str, NDArray[Any]]
    exclusions: Mapping[str, Bools]


def apply_exclusions(batches: Iterable[Candidates]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns of those whom nothing excludes, in order of id; and the flow: step, excluded and remaining.

    Each person is counted under the first exclusion that applies.
    """
    entered, counts = [], []
    for columns, exclusions in batches:
        step = np.select(list(exclusions.values()), range(len(exclusions)), len(exclusions))
        entered.append(pd.DataFrame({name: column[step == len(exclusions)] for name, column in columns.items()}))
        counts.append(np.bincount(step, minlength=len(exclusions) + 1))
    excluded = np.array([0, *np.sum(counts, axis=0)[:-1]])
    flow = pd.DataFrame({"step": ["People in the records", *exclusions], "excluded": excluded})
    table = pd.concat(entered).astype({"id": str}).sort_values("id", ignore_index=True)
    return table, flow.assign(remaining=np.sum(counts) - excluded.cumsum())
