"""A DuckDB that stays off the network, and keeps what doesn't fit in memory in a private folder."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from glob import escape
from itertools import count
from pathlib import Path

import duckdb

from nephrisk.errors import InputError
from nephrisk.records.redaction import redact_errors
from nephrisk.records.sql import Table, literal
from nephrisk.tables.output import private_folder

MEMORY_GB = 2.5
_GB_PER_THREAD = 0.3  # with less, joins and sorts can fail where they should spill


def file_list(paths: list[Path]) -> str:
    return "[" + ", ".join(literal(escape(str(path))) for path in paths) + "]"


def parquet_files(paths: list[Path]) -> str:
    """The SQL that reads some of the workspace's own files."""
    return f"read_parquet({file_list(paths)}, hive_partitioning = false)"


class Workspace:
    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self.connection = connection
        self._folder = folder
        self._numbers = count()

    def new_file(self, suffix: str) -> Path:
        return self._folder / f"{next(self._numbers)}{suffix}"

    def named(self, table: object) -> str:
        """A name by which SQL can read a Table, or an Arrow table."""
        name = f"nephrisk_{next(self._numbers)}"
        self.connection.register(name, table)
        return name

    def keep(self, table: Table) -> Table:
        path, options = self.new_file(".parquet"), "FORMAT parquet, WRITE_BLOOM_FILTER false"
        self.connection.execute(f"COPY {self.named(table)} TO {literal(str(path))} ({options})")
        return self.connection.sql(f"FROM {parquet_files([path])}")


@contextmanager
def workspace(memory_gb: float, database: Path | None = None) -> Iterator[Workspace]:
    """With `database`, that file is opened for reading only."""
    if not 0.1 <= memory_gb <= 1e5:
        raise InputError("--memory is in gigabytes, from 0.1 up, such as --memory 8.")
    with private_folder(Path(tempfile.gettempdir())) as folder:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": f"{memory_gb:.3f}GB",
            "threads": max(1, min(os.cpu_count() or 1, int(memory_gb / _GB_PER_THREAD))),
            "temp_directory": str(folder / "spill"),
            "preserve_insertion_order": False,
        }
        try:
            connection = duckdb.connect(database or ":memory:", read_only=bool(database), config=settings)
        except duckdb.Error:
            raise InputError(
                f"{database} can't be opened as a DuckDB database. If it is one, close what else has it open. "
                "If it is one table, give the folder that holds all the tables."
            ) from None
        with closing(connection), redact_errors(kind=duckdb.Error):
            # A time with a zone falls on the same day wherever the records are read.
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield Workspace(connection, folder)
