"""A file's columns of text as dates. ISO dates are cast. Others have few spellings, which are read here."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from nephrisk.clinical.codes import unwrapped
from nephrisk.errors import InputError
from nephrisk.records.workspace import Workspace, identifier, quoted
from nephrisk.tables.dates import Dates, parse_dates
from nephrisk.tables.spellings import MISSING, TIME_OF_DAY

_UNREADABLE = "DATE '0001-01-01'"  # not null, or a misspelled date of death would mean alive
_ORDERS = ("day-first", "month-first")
_FAR_YEAR = r"(?<!\d)(29|[3-9]\d)\d\d(?=\D|$|\d{4}$)"  # as in 12/31/9999, the usual "no end"


def with_dates(work: Workspace, query: str, table: str, columns: Sequence[str], order: str | None) -> str:
    spellings, readings = {}, {}
    for column in columns:
        found = work.connection.execute(f"SELECT DISTINCT {_odd(column)} FROM ({query}) t").fetchall()
        spellings[column] = [row[0] for row in found if row[0] is not None]
        readings[column] = _readings(list(map(unwrapped, spellings[column])))
    shown = {name for each in readings.values() if len(each) == 1 for name in each}
    for column in columns:
        date, join = _iso(column), ""
        if own := spellings[column]:
            days = pa.array(_chosen(readings[column], f"{table}.{column}", order, shown), pa.date32())
            name = identifier(f"dates_{work.new_file('').name}")
            blank = [unwrapped(spelling).lower() in MISSING for spelling in own]
            work.connection.from_arrow(pa.table({"odd": own, "day": days, "blank": blank})).create(name)
            date = f"coalesce({date}, d.day, CASE WHEN NOT d.blank THEN {_UNREADABLE} END)"
            join = f"LEFT JOIN {name} d ON {_odd(column)} = d.odd"
        query = f"SELECT t.* REPLACE ({date} AS {identifier(column)}) FROM ({query}) t {join}"
    return query


def _text(column: str) -> str:
    return f"trim(CAST(t.{identifier(column)} AS VARCHAR))"


def _iso(column: str) -> str:
    return f"CASE WHEN {_text(column)} LIKE '____-__-__%' THEN TRY_CAST(left({_text(column)}, 10) AS DATE) END"


def _odd(column: str) -> str:
    return f"CASE WHEN {_iso(column)} IS NULL THEN regexp_replace({_text(column)}, {quoted(TIME_OF_DAY)}, '') END"


def _readings(spellings: Sequence[str]) -> dict[str, Dates]:
    """The dates by each order that reads all that can be read."""
    near = [re.sub(_FAR_YEAR, "2000", text) for text in spellings]  # the parser takes only years of a lifetime
    far = np.array([text != given for text, given in zip(near, spellings, strict=True)], dtype=bool)
    both = [np.where(far & ~np.isnat(dates), np.datetime64("9999-12-31"), dates) for dates in parse_dates(near)]
    read = ~np.isnat(both[0]) | ~np.isnat(both[1])
    return {name: dates for name, dates in zip(_ORDERS, both, strict=True) if not np.isnat(dates[read]).any()}


def _chosen(readings: Mapping[str, Dates], place: str, order: str | None, shown: set[str]) -> Dates:
    """`shown` are the orders that any of the table's columns must be in."""
    if not readings:
        raise InputError(f"{place} has both day-first and month-first dates. Write them all as YYYY-MM-DD.")
    name, dates = next(iter(readings.items()))
    if order and order not in readings:
        raise InputError(f"Some dates in {place} can only be {name}, but --dates says {order}. Check which.")
    if all(np.array_equal(dates, each, equal_nan=True) for each in readings.values()):
        return dates
    if not order and len(shown) != 1:
        raise InputError(
            f"The dates in {place} could be day-first or month-first. Add --dates day-first or --dates month-first."
        )
    return readings[order or next(iter(shown))]
