"""Records in a database, which is only ever read. No message repeats its URL, which may hold a password."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl
from uuid import uuid4

import ibis
import pyarrow as pa

from nephrisk.errors import InputError
from nephrisk.records.fhir.bulk import BulkExport, ndjson_files
from nephrisk.records.folder import Folder
from nephrisk.records.site_map import SiteMap
from nephrisk.records.source import Source, Table, redact_errors
from nephrisk.records.workspace import Workspace, workspace

# PostgreSQL has no statistics for the steps of a long query, and its guesses lead it to nested loops and compilation.
_POSTGRES_SETTINGS = (
    "SET default_transaction_read_only = on; SET enable_nestloop = off; SET jit = off; SET work_mem = '128MB'; "
    "SET cursor_tuple_fraction = 1"
)
_ROWS_A_FETCH = 50_000
_REFUSALS = {
    "password": "It refused the user name or the password. PGPASSWORD or ~/.pgpass can hold the password.",
    "does not exist": "It has no such database or user.",
    "pg_hba": "It doesn't accept this user from this computer.",
    "ssl": "It could not agree on encryption. Check sslmode.",
}


class Database(Source):
    """Tables are looked for in each of `schemas` in turn, as vocabularies are often kept apart."""

    def __init__(
        self, backend: Any, site_map: SiteMap, schemas: Sequence[str], stack: ExitStack, work: Workspace | None = None
    ) -> None:
        super().__init__(backend, site_map)
        self._stack, self._work = stack, work
        self._places: dict[str, tuple[str, str | None]] = {}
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

    def _whole(self, name: str) -> Table:
        theirs, schema = self._places[name]
        return self.backend.table(theirs, database=schema)

    def _header(self, name: str) -> Sequence[str]:
        return list(self._whole(name).columns)

    def _select(self, name: str, columns: Mapping[str, str]) -> Table:
        whole = self._whole(name)
        return whole.select(**{ours: whole[theirs] for ours, theirs in columns.items()})

    def _arrow(self, table: Table) -> pa.Table:
        if self.engine != "Spark":
            return super()._arrow(table)
        # Ibis would go through pandas, where whole numbers with gaps become floats.
        return self.backend.raw_sql(self.backend.compile(table)).toArrow()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.engine == "PostgreSQL":
                with redact_errors(self.engine):
                    stack.enter_context(self.backend.con.transaction())
                    self.backend.con.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield

    def by_person(self, table: Table, people: int) -> Iterator[pa.Table]:
        if self.engine != "PostgreSQL":
            yield from super().by_person(table, people)
            return
        row = pa.struct(table.schema().to_pyarrow())
        with self.backend.con.cursor(name=f"nephrisk_{uuid4().hex}", binary=True) as cursor:
            cursor.execute(self.backend.compile(table.order_by("person_number")))
            while rows := cursor.fetchmany(_ROWS_A_FETCH):
                yield pa.Table.from_struct_array(pa.array(rows, row))

    def keep(self, table: Table) -> Table:
        if self._work:
            return self._work.keep(table)
        if self.engine != "Spark":
            return self.settled(table)  # a reader may create nothing, so this holds within one query only
        # A cache would keep each step's whole history, and Spark would take minutes to plan the last step.
        name = f"nephrisk_{uuid4().hex}"
        with redact_errors(self.engine):
            self.backend.raw_sql(self.backend.compile(table)).localCheckpoint().createTempView(name)
            self._stack.callback(self.backend.drop_view, name, force=True)
            return self.backend.table(name)


def _table_names(backend: Any, schema: str | None) -> list[str]:
    if backend.name != "duckdb":
        return list(backend.list_tables(database=schema))
    # Ibis 12's list_tables calls a method that DuckDB 2 has dropped.
    query = "SELECT table_name FROM information_schema.tables WHERE table_schema = coalesce(?, current_schema())"
    return [name for (name,) in backend.con.execute(query, [schema]).fetchall()]


@contextmanager
def open_source(place: Any, site_map: SiteMap, schemas: Sequence[str], memory_gb: float) -> Iterator[Source]:
    """`place` is a folder, a DuckDB file, a URL, or an Ibis connection, which is left open."""
    with ExitStack() as stack:
        if isinstance(place, ibis.BaseBackend):
            yield Database(place, site_map, schemas, stack)
            return
        scheme, is_url, rest = str(place).partition("://")
        if is_url and scheme != "duckdb":
            yield Database(_connect(scheme.lower().partition("+")[0], rest, stack), site_map, schemas, stack)
            return
        path = Path(rest if is_url else place).expanduser()
        if path.is_dir():
            work = stack.enter_context(workspace(memory_gb))
            folder = Folder(path, work, site_map)
            files = [] if folder.has_persons else ndjson_files(path.resolve())
            yield BulkExport(files, work, site_map) if files else folder
        elif path.is_file() and path.suffix.lower() in (".duckdb", ".ddb", ".db"):
            work = stack.enter_context(workspace(memory_gb, path))
            yield Database(work.backend, site_map, schemas, stack, work)
        else:
            named = "RECORDS" if any(sign in str(place) for sign in "@=") else path
            raise InputError(
                f"{named} is not a folder. Give the folder that holds the tables, a .duckdb file, or a URL such as "
                "postgresql://user@host/database."
            )


def _connect(scheme: str, rest: str, stack: ExitStack) -> Any:
    connectors = {"postgres": _postgres, "postgresql": _postgres, "spark": _spark, "pyspark": _spark}
    if scheme not in connectors:
        raise InputError("A database URL must begin with postgresql://, pyspark:// or duckdb://.")
    try:
        return connectors[scheme](rest, stack)
    except ImportError:
        extra = "postgres" if scheme.startswith("postgres") else "spark"
        raise InputError(f'This database needs its driver: pip install "nephrisk[{extra}]"') from None


def _postgres(rest: str, stack: ExitStack) -> Any:
    import psycopg

    logging.getLogger("psycopg").setLevel(logging.ERROR)  # its warnings quote the server
    try:
        given = psycopg.conninfo.conninfo_to_dict(f"postgresql://{rest}")
        if "@" in f"{given.get('host')}{given.get('port')}{given.get('dbname')}":
            raise ValueError  # part of a password, which must not go to a name server
        settings: dict[str, Any] = {"connect_timeout": 15, **given}
        connection = stack.enter_context(closing(psycopg.connect(**settings, autocommit=True)))
    except (psycopg.Error, ValueError) as error:
        advice = next(
            (advice for sign, advice in _REFUSALS.items() if sign in str(error).lower()),
            "Check the host and port in postgresql://user@host:port/database, and that the server is running. "
            "In a URL, a password's @, / and % are written %40, %2F and %25.",
        )
        raise InputError(f"PostgreSQL could not be reached. {advice}") from None
    with redact_errors("PostgreSQL"):
        connection.execute(_POSTGRES_SETTINGS)
        return ibis.postgres.from_connection(connection)


def _spark(rest: str, stack: ExitStack) -> Any:
    """The URL's query holds Spark's settings, as in pyspark://?spark.master=yarn."""
    from pyspark.sql import SparkSession

    address, _, query = rest.partition("?")
    if address.strip("/"):
        raise InputError("Give Spark's address as a setting: pyspark://?spark.master=ADDRESS")
    running = SparkSession.getActiveSession()
    try:
        # Spark's own log quotes the values on which a task fails.
        quiet = {"spark.log.level": "OFF", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
        settings: dict[str, Any] = ({} if running else quiet) | dict(parse_qsl(query))
        session = SparkSession.builder.config(map=settings).getOrCreate()
    except Exception:
        raise InputError("Spark could not be started. Check that Java is installed, and the URL's settings.") from None
    if not running:
        stack.callback(session.stop)
    return ibis.pyspark.connect(session)
