"""Files made ready for DuckDB: CSV, Excel, Stata and SAS as Parquet text, and text as dates."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from nephrisk.clinical.codes import WRAPPED, unwrapped
from nephrisk.errors import InputError
from nephrisk.records.sql import Table, identifier, literal
from nephrisk.records.workspace import Workspace
from nephrisk.tables.dates import TIME_OF_DAY, DateOrderError, resolve_dates
from nephrisk.tables.delimited import Block, Layout, read_delimited, read_layout
from nephrisk.tables.formats import READERS, RawTable, explain_read_errors, read_file
from nephrisk.tables.frames import cell_text, has_lost_digits
from nephrisk.tables.spellings import MISSING

_UNREADABLE = "DATE '0001-01-01'"  # not null, or a misspelled date of death would mean alive


class Files:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._opened: dict[Path, RawTable | Layout] = {}  # from when a header is asked for, until its columns are

    def header(self, file: Path) -> Sequence[str]:
        if file not in self._opened:
            with explain_read_errors(file):
                self._opened[file] = read_file(file) if file.suffix.lower() in READERS else read_layout(file)
        return tuple(self._opened[file].header)

    def to_parquet(self, file: Path, columns: Mapping[str, str]) -> Path:
        """A copy of `columns`, given as ours: theirs, without outer spaces and blank rows."""
        header = self.header(file)
        opened, copy = self._opened.pop(file), self._work.new_file(".parquet")
        schema = pa.schema(dict.fromkeys(columns, pa.large_string()))

        def write(blocks: Iterable[Block | RawTable]) -> Path:
            repetitive = [name for name in columns if name != "person_id"]
            with parquet.ParquetWriter(str(copy), schema, use_dictionary=repetitive, write_statistics=False) as writer:
                for block in _explained(blocks, file):
                    cells = [_tidied(block.columns[header.index(columns[name])], name, file) for name in columns]
                    table, filled = pa.table(cells, schema=schema), reduce(pc.or_, map(pc.is_valid, cells))
                    writer.write_table(table.filter(filled) if filled.false_count else table, row_group_size=2**18)
            return copy

        return write([opened]) if isinstance(opened, RawTable) else read_delimited(file, opened, write)


def _explained(blocks: Iterable[Block | RawTable], file: Path) -> Iterator[Block | RawTable]:
    """Only errors in reading are put down to the file: a full disk is not."""
    with explain_read_errors(file):
        yield from blocks


def _tidied(column: pa.Array, name: str, file: Path) -> pa.Array:
    if pa.types.is_floating(column.type):
        if name == "person_id" and has_lost_digits(column):
            raise InputError(
                f"In {file.name}, person_id is stored as numbers that have lost digits. Export it as text."
            )
        distinct = column.dictionary_encode()  # Arrow's own cast would write an NDC as 6.8180051703e+10
        column = pa.array(map(cell_text, distinct.dictionary.to_pylist()), pa.large_string()).take(distinct.indices)
    text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    # Ids are too many to be unwrapped one by one in Python, as other cells are.
    if name == "person_id" and any(pc.starts_with(text, mark).true_count for mark in "'="):
        text = pc.replace_substring_regex(text, WRAPPED, r"\1\2")
    empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(empty, None, text) if empty.true_count else text


def with_dates(work: Workspace, query: str, table: str, order: str | None) -> Table:
    """The query's rows, with its dates as dates. ISO dates are cast. Others have few spellings, which Python reads."""
    given, spellings = work.connection.sql(query), {}
    columns = [
        column
        for column, kind in zip(given.columns, given.types, strict=True)
        if re.search(r"(^|_)date(time)?$", column) and not str(kind).startswith(("DATE", "TIMESTAMP"))
    ]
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
            blank = [unwrapped(spelling).lower() in MISSING for spelling in own]
            name = work.named(pa.table({"odd": own, "day": dates, "blank": blank}))
            date = f"coalesce({date}, d.day, CASE WHEN NOT d.blank THEN {_UNREADABLE} END)"
            join = f"LEFT JOIN {name} d ON {_odd(column)} = d.odd"
        query = f"SELECT t.* REPLACE ({date} AS {identifier(column)}) FROM ({query}) t {join}"
    return work.connection.sql(query)


def _text(column: str) -> str:
    return f"trim(CAST(t.{identifier(column)} AS VARCHAR))"


def _iso(column: str) -> str:
    return f"CASE WHEN {_text(column)} LIKE '____-__-__%' THEN TRY_CAST(left({_text(column)}, 10) AS DATE) END"


def _odd(column: str) -> str:
    return f"CASE WHEN {_iso(column)} IS NULL THEN regexp_replace({_text(column)}, {literal(TIME_OF_DAY)}, '') END"
