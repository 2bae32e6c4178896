"""What a study says about its worklist, for the page and the workbook to show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.model import Model
from nephrisk.records.history import Events, History, PersonDays, ranges

CHART_DAYS = 1826
POINT = np.dtype([("days_ago", "<u2"), ("in_hospital", "u1"), ("value", "<f4")])  # as the page reads it


def ranked(table: pd.DataFrame, actions: Sequence[str], *keys: ArrayLike) -> pd.DataFrame:
    """In order of `action`, a position in `actions`, and then of the `keys`; with `rank` and `new`."""
    table = table.take(np.lexsort([np.asarray(key) for key in (*reversed(keys), table["action"])])).reset_index(
        drop=True
    )
    first = {"id": table["id"], "rank": table.index + 1, "action": np.array(actions)[table["action"]], "new": 0}
    return pd.concat([pd.DataFrame(first), table.drop(columns=["id", "action"])], axis=1)


class Results(NamedTuple):
    """One test's recent results: for each of `ids` in turn, so many `counts` of the `points`."""

    ids: NDArray[Any]
    counts: Ints
    points: NDArray[Any]

    @classmethod
    def of(cls, history: History, at: PersonDays, results: Events, values: Floats, in_hospital: Bools) -> "Results":
        """Up to each person's day. `values` and `in_hospital` go with the `results`."""
        span, rows = results.between(at.person, at.day - CHART_DAYS, at.day)
        known = ~np.isnan(values[rows])
        span, rows = span[known], rows[known]
        points = np.rec.fromarrays([at.day[span] - results.day[rows], in_hospital[rows], values[rows]], dtype=POINT)
        return cls(history.details["id"][at.person], np.bincount(span, minlength=len(at.day)), points)

    @classmethod
    def joined(cls, parts: Sequence["Results"]) -> "Results":
        return cls(*(np.concatenate(each) for each in zip(*parts, strict=True)))

    def only(self, ids: NDArray[Any]) -> "Results":
        """Those of these people, in their order."""
        people = pd.Index(self.ids).get_indexer(pd.Index(ids))
        counts = self.counts[people]
        starts = (self.counts.cumsum() - self.counts)[people]
        _, rows = ranges(starts, counts)
        return Results(ids, counts, self.points[rows])


class Chart(NamedTuple):
    title: str
    unit: str
    results: Results
    lines: Sequence[float]  # marked across it
    logarithmic: bool = False


class Field(NamedTuple):
    """A table column. `kind` is text, date, number, tenths, whole, yes_no or risk. NAME_date is shown beside it."""

    name: str
    label: str
    kind: str
    unit: str = ""


class Action(NamedTuple):
    words: str
    rule: str


@dataclass(frozen=True, kw_only=True)
class View:
    """`table` comes from `ranked`, and has the Model's risks and a `note`. `actions` are most urgent first."""

    title: str
    table: pd.DataFrame
    model: Model
    as_of: date
    simulated: bool
    actions: Mapping[str, Action]
    columns: Sequence[Field]  # of the list, after the id and the action
    details: Sequence[Field]  # of the chosen patient
    filters: Sequence[Field]
    flags: Mapping[str, tuple[str, str]]  # columns of 1 or 0 to show beside the action: the words, and their meaning
    charts: Sequence[Chart]
    chart_years: int = 5
    cautions: Sequence[str]
