"""Records in a database, which is only ever read. It selects the rows and columns that are needed, and they are copied
to the workspace: a reader can store nothing on a server, which would do the same work again for each query."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import islice
from select import select
from typing import Any

import ibis
import pyarrow as pa
from pyarrow import csv, parquet

from nephrisk.errors import InputError
from nephrisk.records.history import EPOCH
from nephrisk.records.redaction import redact_errors
from nephrisk.records.site_map import SiteMap
from nephrisk.records.source import Source, Wanted
from nephrisk.records.sql import Table
from nephrisk.records.workspace import Workspace, parquet_files

_ENGINES = {"duckdb": "DuckDB", "postgres": "PostgreSQL", "pyspark": "Spark"}
_ROWS_A_FETCH, _MOST_VALUES_IN_QUERY = 200_000, 20_000
_EARLIEST, _LATEST = date(1800, 1, 1), date(2900, 1, 1)  # PostgreSQL has infinite dates, which Arrow lacks


class Database(Source):
    """Tables are looked for in each of `schemas` in turn, as vocabularies are often kept apart."""

    def __init__(self, backend: Any, work: Workspace, site_map: SiteMap, schemas: Sequence[str]) -> None:
        super().__init__(work, site_map)
        self._backend, self.engine = backend, _ENGINES.get(backend.name, backend.name)
        self._places: dict[str, tuple[str, str | None]] = {}
        self._opened: dict[str, Any] = {}
        searched: Sequence[str | None] = schemas or (None,)
        with redact_errors(self.engine):
            for schema in searched:
                names = _table_names(backend, schema)
                if schema and not names:
                    raise InputError(f"{self.engine} shows this account no tables in {schema}. Check --schema.")
                for name in names:
                    self._places.setdefault(name.lower(), (name, schema))

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def _whole(self, name: str) -> Any:
        if name not in self._opened:
            theirs, schema = self._places[name]
            self._opened[name] = self._backend.table(theirs, database=schema)
        return self._opened[name]

    def _header(self, name: str) -> Sequence[str]:
        return list(self._whole(name).columns)

    def _selected(self, name: str, columns: Mapping[str, str]) -> Any:
        whole = self._whole(name)
        return whole.select(**{ours: _portable(whole[theirs]) for ours, theirs in columns.items()})

    def _narrowing(self, name: str, columns: Mapping[str, str], wanted: Wanted) -> dict[str, frozenset[Any]]:
        def can_find(ours: str, values: frozenset[Any]) -> bool:
            stored = _portable(self._whole(name)[columns[ours]]).type()
            kind = int if stored.is_integer() else str if stored.is_string() else None
            return len(values) <= _MOST_VALUES_IN_QUERY and all(type(each) is kind for each in values - {None})

        asked = {ours: frozenset(values) for ours, values in wanted.items() if ours in columns}
        return {ours: values for ours, values in asked.items() if can_find(ours, values)}

    def _query(self, name: str, columns: Mapping[str, str], wanted: Wanted) -> str:
        t = self._selected(name, columns)
        for ours, values in wanted.items():
            is_wanted = t[ours].isin(sorted(set(values) - {None}))
            t = t.filter(is_wanted | t[ours].isnull() if None in values else is_wanted)
        return self._copied(t)

    def tally(self, name: str, required: Sequence[str], optional: Sequence[str], by: Sequence[str]) -> Table:
        columns = {ours: theirs for ours, theirs in self._required(name, required, optional).items() if ours in by}
        with redact_errors(self.engine):
            t = self._selected(name, columns)
            return self.work.connection.sql(self._copied(t.group_by(*columns).agg(n=t.count())))

    def _copied(self, t: Any) -> str:
        """The workspace's SQL for an Ibis table's rows."""
        if self.engine == "DuckDB" and self._backend.con is self.work.connection:
            return str(self._backend.compile(t))
        # Dates travel as numbers, since servers can be set to write them in many ways.
        dates = [name for name in t.columns if t[name].type().is_date()]
        sent = t.mutate(**{name: t[name].delta(ibis.literal(EPOCH), unit="day").cast("int32") for name in dates})
        fetch = {"PostgreSQL": _from_postgres, "Spark": _from_spark}.get(self.engine, _from_other)
        path, schema = self.work.new_file(".parquet"), t.schema().to_pyarrow()
        with parquet.ParquetWriter(str(path), schema, write_statistics=False) as writer:
            for part in fetch(self._backend, sent):
                writer.write(part.cast(schema))
        return f"FROM {parquet_files([path])}"


def _portable(column: Any) -> Any:
    """As a number, a date, a truth value or text, which every engine and file can hold."""
    kind = column.type()
    if kind.is_date() or kind.is_timestamp():
        days = column.cast("date")
        return ibis.cases((days < _EARLIEST, _EARLIEST), (days > _LATEST, _LATEST), else_=days)
    is_plain_decimal = kind.is_decimal() and (kind.precision or 99) <= 38
    if kind.is_integer() or kind.is_floating() or kind.is_boolean() or is_plain_decimal:
        return column
    return column.cast("string").rstrip()  # a CHAR is padded with spaces


def _from_postgres(backend: Any, t: Any) -> Iterator[pa.Table]:
    """COPY is several times as fast as a cursor, which makes a Python object of each value."""
    options = {
        "parse_options": csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        "convert_options": csv.ConvertOptions(
            column_types=t.schema().to_pyarrow(),
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    }
    # PostgreSQL's decimals can be NaN, and Arrow's can't.
    sent = t.mutate(**{name: t[name].cast("string").nullif("NaN") for name in t.columns if t[name].type().is_decimal()})
    query = f"COPY ({backend.compile(sent)}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')"
    with backend.con.transaction(), backend.con.cursor() as cursor, cursor.copy(query):
        lines = _copied_lines(backend.con.pgconn)
        while text := b"".join(islice(lines, _ROWS_A_FETCH)):
            whole = csv.ReadOptions(column_names=t.columns, use_threads=False, block_size=len(text))
            yield csv.read_csv(pa.BufferReader(text), whole, **options)


def _copied_lines(connection: Any) -> Iterator[bytes]:
    """Straight from libpq: psycopg's own loop takes as long over a line as the server does."""
    from psycopg import errors, pq

    while (line := connection.get_copy_data(1))[0] >= 0:
        if line[0]:
            yield line[1].tobytes()  # a view would be tracked by the garbage collector
        else:
            select([connection.socket], [], [])
            connection.consume_input()
    for result in list(iter(connection.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:  # the lines stopped short
            raise errors.error_from_result(result)


def _from_spark(backend: Any, t: Any) -> Iterator[pa.Table]:
    """One partition at a time. Ibis would hold them all at once, and in pandas, where whole numbers become floats."""
    frame = backend.raw_sql(backend.compile(t)).selectExpr("*", "spark_partition_id() AS _part").cache()
    try:
        for (part,) in frame.select("_part").distinct().collect():
            yield frame.where(f"_part = {part}").drop("_part").toArrow()
    finally:
        frame.unpersist()


def _from_other(backend: Any, t: Any) -> Iterator[pa.RecordBatch]:
    if backend.name == "duckdb":  # Ibis 12 would call a method that DuckDB 2 has dropped
        yield from backend.con.sql(backend.compile(t)).to_arrow_reader(_ROWS_A_FETCH)
    else:
        yield from backend.to_pyarrow_batches(t, chunk_size=_ROWS_A_FETCH)


def _table_names(backend: Any, schema: str | None) -> list[str]:
    if backend.name != "duckdb":
        return list(backend.list_tables(database=schema))
    # Ibis 12's list_tables calls a method that DuckDB 2 has dropped.
    query = "SELECT table_name FROM information_schema.tables WHERE table_schema = coalesce(?, current_schema())"
    return [name for (name,) in backend.con.execute(query, [schema]).fetchall()]
