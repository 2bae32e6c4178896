"""Where the tables are, and the engine that runs queries on them. The only way by which anything comes back."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from nephrisk.errors import InputError
from nephrisk.records.site_map import SiteMap
from nephrisk.tables import column_key
from nephrisk.words import listed

log = logging.getLogger(__name__)

# Ibis expressions. Their columns are known only when the program runs.
Table: TypeAlias = Any
Column: TypeAlias = Any

ROWS_AT_A_TIME, PEOPLE_A_BATCH = 2_000_000, 10_000
_CAUSES = {
    (
        "permission denied",
        "insufficient_permissions",
    ): "The account may not read one of the tables. Ask for SELECT on it.",
    ("no space left", "max_temp_directory_size", "disk quota", "file too large", "temp_file_limit"): (
        "There is no room for its working files. Free some space; for files, TMPDIR names the place."
    ),
    ("maximum_object_size",): "An NDJSON line is over 16 MB. Leave out types with attachments, which are not read.",
    ("gzip",): "A gzipped file is damaged or cut short. Export it again.",
    ("out of memory", "outofmemory"): "It ran out of memory. For files, raise --memory.",
    ("schema_not_found",): "It has no such schema. Check --schema.",
    ("timeout",): "The server's time limit stopped it. Ask for a longer statement timeout.",
    ("date/time field", "cast_invalid_input", "date field"): "A text column holds a date that doesn't exist. Fix it.",
    (
        "magic bytes",
        "be a parquet file",
        "tprotocolexception",
    ): "A Parquet file is damaged or cut short. Export it again.",
    (
        "connection is",
        "closed the connection",
        "terminating connection",
    ): "The connection was lost. Run the command again.",
}


@contextmanager
def redact_errors(engine: str) -> Iterator[None]:
    """Replace an engine's errors, whose text can quote a patient's row or a password."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        said = f"{type(error).__name__} {error}".lower()
        if "query interrupted" in said:  # DuckDB reports a signal as an error of its own
            raise KeyboardInterrupt from None
        advice = next(
            (advice for signs, advice in _CAUSES.items() if any(sign in said for sign in signs)),
            "Its message is withheld, as it may quote a patient's data. Check the types of the tables' columns.",
        )
        raise InputError(f"{engine} could not run a query ({type(error).__name__}). {advice}") from None


class Source(ABC):
    """Tables by their names in lower case."""

    def __init__(self, backend: Any, site_map: SiteMap) -> None:
        self.backend = backend
        self.site_map = site_map
        self.engine: str = {"duckdb": "DuckDB", "postgres": "PostgreSQL", "pyspark": "Spark"}.get(
            backend.name, backend.name
        )

    @abstractmethod
    def __contains__(self, name: str) -> bool: ...

    @abstractmethod
    def _header(self, name: str) -> Sequence[str]: ...

    @abstractmethod
    def _select(self, name: str, columns: Mapping[str, str]) -> Table:
        """The table's `columns`, given as ours: theirs."""

    @abstractmethod
    def keep(self, table: Table) -> Table:
        """The same table, worked out once for several queries where the engine can do that."""

    def settled(self, table: Table) -> Table:
        """The same table. Without a limit in the way, PostgreSQL works a column out again wherever it is used."""
        return table.limit(2**62) if self.engine == "PostgreSQL" else table

    def table(self, name: str, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
        """These columns alone, under these names."""
        renamed, wanted = self.site_map.columns.get(name, {}), [*required, *optional]
        for ours in sorted(renamed.keys() - set(wanted)):
            log.warning("The map's %s in [columns.%s] is not read. These are: %s.", ours, name, ", ".join(wanted))
        columns = self.columns(name, wanted)
        if absent := [ours for ours in wanted if ours not in columns and (ours in required or ours in renamed)]:
            raise InputError(
                f"The table {name} has no column {listed((renamed.get(ours, ours) for ours in absent), 'or')}; it "
                f"needs {', '.join(required)}. If yours have other names, give them in a --map file:\n"
                + "\n".join([f"[columns.{name}]", *(f'{ours} = "..."' for ours in dict.fromkeys(absent))])
            )
        with redact_errors(self.engine):
            return self._select(name, columns)

    def columns(self, name: str, wanted: Sequence[str]) -> dict[str, str]:
        """Those of `wanted` that the table has, as ours: theirs."""
        renamed, columns = self.site_map.columns.get(name, {}), {}
        with redact_errors(self.engine):
            header = self._header(name)
        for ours in wanted:
            found = [theirs for theirs in header if column_key(theirs) == column_key(renamed.get(ours, ours))]
            if len(found) > 1:
                raise InputError(f"The table {name} has two columns named {ours}. Remove one.")
            if found:
                columns[ours] = found[0]
        return columns

    def _arrow(self, table: Table) -> pa.Table:
        return self.backend.to_pyarrow(table)

    def snapshot(self) -> AbstractContextManager[object]:
        """While it lasts, every query sees the same rows, and so gives each person the same number."""
        return nullcontext()

    def by_person(self, table: Table, people: int) -> Iterator[pa.Table]:
        """All the rows, in order of person_number, in parts that fit in memory."""
        if people <= PEOPLE_A_BATCH:
            yield self._arrow(table).sort_by("person_number")
            return
        ordered = table.order_by("person_number", *(name for name in table.columns if name == "day"))
        kept = self.keep(ordered)
        parts = 1 if kept is ordered else math.ceil(self.count(kept) / ROWS_AT_A_TIME)
        step = math.ceil(people / max(parts, 1))
        for first in range(0, people if parts else 0, step):
            part = self._arrow(kept.filter(kept.person_number.between(first, first + step - 1)))
            yield part.take(part["person_number"].to_numpy().argsort(kind="stable"))

    def count(self, table: Table) -> int:
        return int(self.rows(table.aggregate(n=table.count()))[0]["n"])

    def frame(self, table: Table) -> pd.DataFrame:
        with redact_errors(self.engine):
            frame: pd.DataFrame = self._arrow(table).to_pandas()
        return frame

    def rows(self, table: Table) -> list[dict[str, Any]]:
        with redact_errors(self.engine):
            return list(self._arrow(table).to_pylist())
