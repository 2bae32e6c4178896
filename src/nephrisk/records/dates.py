"""A file's columns of text as dates. ISO dates are cast. Others have few spellings, which are read in Python."""

from collections.abc import Sequence

import pyarrow as pa

from nephrisk.clinical.codes import unwrapped
from nephrisk.errors import InputError
from nephrisk.records.workspace import Workspace, identifier, quoted
from nephrisk.tables.dates import TIME_OF_DAY, DateOrderError, resolve_dates
from nephrisk.tables.spellings import MISSING

_UNREADABLE = "DATE '0001-01-01'"  # not null, or a misspelled date of death would mean alive


def with_dates(work: Workspace, query: str, table: str, columns: Sequence[str], order: str | None) -> str:
    """The same query, with `columns` as dates."""
    spellings = {}
    for column in columns:
        found = work.connection.execute(f"SELECT DISTINCT {_odd(column)} FROM ({query}) t").fetchall()
        spellings[column] = [row[0] for row in found if row[0] is not None]
    try:
        days = resolve_dates({f"{table}.{name}": list(map(unwrapped, own)) for name, own in spellings.items()}, order)
    except DateOrderError as error:
        fix = "Add --dates day-first or --dates month-first" if error.ambiguous else "Write them all as YYYY-MM-DD"
        raise InputError(f"{error}. {fix}.") from None
    for (column, own), dates in zip(spellings.items(), days.values(), strict=True):
        date, join = _iso(column), ""
        if own:
            name = identifier(f"dates_{work.new_file('').name}")
            blank = [unwrapped(spelling).lower() in MISSING for spelling in own]
            work.connection.from_arrow(pa.table({"odd": own, "day": dates, "blank": blank})).create(name)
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
