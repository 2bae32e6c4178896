"""Landmark rows for any disease, from a table of people and a long table of their measurements."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from nephrisk.arrays import Floats, Ints
from nephrisk.errors import InputError
from nephrisk.records.history import Events, PersonDays, take
from nephrisk.stats.trends import weighted_trend
from nephrisk.tables import Source, Table, read_table

_MOST_TIMES = 1000


def landmarks(persons: Source, measurements: Source, times: Sequence[float]) -> pd.DataFrame:
    """Make landmark rows for any disease: a row for each person still followed after each of `times`.

    A row holds only what was known by its landmark (van Houwelingen, Scand J Stat 2007;34:70). All times are in years
    from the start of each person's follow-up. Give `id` as `groups` when you fit or cross-validate on these rows.

    Args:
        persons: A data frame or file with `id`, `time_years`, `status` (0 for censoring, and causes from 1) and any
            other columns.
        measurements: A data frame or file with `id`, `time_years`, `name` and `value`. Values at one time are averaged.
        times: The landmarks, such as [0, 1, 2, 3].

    Returns:
        A data frame of `id`, `landmark`, the persons' other columns, `time_years` from the landmark, and `status`. Each
        measurement adds `NAME` (the latest value, at or before the landmark), `NAME_mean` and `NAME_slope` (per year),
        which are missing until it is first measured. The mean and the slope are of the three years up to the latest
        value, with weights that halve each year. The slope is shrunk toward 0 when values are few.
    """
    people, results, landmark_times = read_table(persons), read_table(measurements), _times(times)
    ids = pd.Index(_ids(people))
    people.refuse(ids.duplicated(), "id is repeated", "Give persons one row a person.")
    follow_up, status = _required(people, "time_years"), _required(people, "status")
    people.refuse(follow_up < 0, "time_years is negative", "Count it from the start of follow-up.")
    people.refuse((status < 0) | (status % 1 != 0), "status is not 0, 1, 2 and so on", "Code censoring as 0.")
    person, landmark = np.nonzero(follow_up[:, None] > landmark_times)
    if not len(person):
        raise InputError("Nobody is followed beyond the first of the times. Give earlier ones, in years.")

    own = [name for name in people.columns if name not in map(people.find, ("id", "time_years", "status"))]
    columns = [("id", _column(people, "id")[person]), ("landmark", landmark_times[landmark])]
    for name in own:  # another outcome's time must run from the landmark too
        given = persons.get(people.label(name)) if isinstance(persons, pd.DataFrame) else None
        values: Any = _column(people, name)[person] if given is None else given.array[person]
        if name.endswith("_time_years"):
            values = people.numbers(name)[person] - landmark_times[landmark]
        columns.append((people.label(name), values))
    columns += [("time_years", follow_up[person] - landmark_times[landmark]), ("status", status[person].astype(int))]
    for marker, series in _series(results, ids).groupby("name", sort=True):
        summaries = _summaries(series, landmark_times, PersonDays(person, landmark))
        columns += zip((str(marker), f"{marker!s}_mean", f"{marker!s}_slope"), summaries, strict=True)
    if twice := [name for name, count in Counter(name for name, _ in columns).items() if count > 1]:
        raise InputError(f"Two columns would be named {twice[0]}. Rename that measurement, or that column of persons.")
    return pd.DataFrame(dict(columns))


def _times(times: Sequence[float]) -> Floats:
    try:
        given = np.atleast_1d(np.asarray(times))
        years = np.unique(given.astype(float, casting="same_kind"))
    except (TypeError, ValueError):
        years = np.empty(0)
    if not (0 < len(years) <= _MOST_TIMES and np.isfinite(years).all() and years[0] >= 0):
        raise InputError(f"times takes up to {_MOST_TIMES:,} numbers of years from 0, such as [0, 1, 2, 3].")
    return years


def _ids(table: Table) -> NDArray[Any]:
    if (ids := table.ids()) is None:
        raise InputError(f"There is no column id in {table.name}. Add it.")
    table.refuse(pd.isna(ids), "id is blank", "Give every row its id.")
    return ids


def _required(table: Table, name: str) -> Floats:
    values = table.numbers(name)
    table.refuse(~np.isfinite(values), f"{name} is missing", "Fill it, or drop those rows.")
    return values


def _column(table: Table, name: str) -> NDArray[Any]:
    """Text is numbers if all of it is, but for ids."""
    cells = table.cells[table.find(name) or name]
    if not pa.types.is_large_string(cells.type):
        return np.asarray(cells.to_numpy(zero_copy_only=False))
    if name == "id":
        return _ids(table)
    numbers, unreadable = table.try_numbers(name)
    return table.text(name) if unreadable.any() else numbers


def _series(results: Table, ids: pd.Index) -> pd.DataFrame:
    """The mean `value` of each name, person and time, in that order."""
    results = results.subset(~np.isnan(results.numbers("value")))
    person, names = ids.get_indexer(pd.Index(_ids(results))), results.text("name")
    results.refuse(person < 0, "id is not among the persons", "Export both tables with the same ids.")
    results.refuse(pd.isna(names), "name is blank", "Say which measurement each row is.")
    columns = {"name": names, "person": person, "time": _required(results, "time_years")}
    return pd.DataFrame(columns | {"value": _required(results, "value")}).groupby(list(columns)).mean().reset_index()


def _summaries(series: pd.DataFrame, times: Floats, at: PersonDays) -> tuple[Floats, Floats, Floats]:
    """In place of a day, each value has the position of the first landmark by which it is known."""
    years, values = series["time"].to_numpy(), series["value"].to_numpy()
    known: Ints = times.searchsorted(years)
    events = Events(series["person"].to_numpy(), known)
    latest, (span, rows) = events.latest(at), events.between(at.person, 0, at.day)
    return take(values, latest, np.nan), *weighted_trend(
        span, years[rows] - years[latest[span]], values[rows], len(latest)
    )
