"""Where the tables are. Wherever that is, their rows are judged in one workspace, by the same queries."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from nephrisk.errors import InputError
from nephrisk.records.files import with_dates
from nephrisk.records.redaction import redact_errors
from nephrisk.records.site_map import SiteMap
from nephrisk.records.sql import Table, tally
from nephrisk.records.workspace import Workspace
from nephrisk.tables import column_key
from nephrisk.words import listed

log = logging.getLogger(__name__)

Wanted: TypeAlias = Mapping[str, Collection[Any]]  # some columns' values

ROWS_AT_A_TIME, PEOPLE_A_BATCH = 2_000_000, 10_000


class Source(ABC):
    """Tables by their names in lower case."""

    engine = "DuckDB"

    def __init__(self, work: Workspace, site_map: SiteMap) -> None:
        self.work, self.site_map = work, site_map
        self._columns: dict[tuple[str, ...], dict[str, str]] = {}
        self._tables: dict[tuple[object, ...], Table] = {}

    @abstractmethod
    def __contains__(self, name: str) -> bool: ...

    @abstractmethod
    def _header(self, name: str) -> Sequence[str]: ...

    @abstractmethod
    def _query(self, name: str, columns: Mapping[str, str], wanted: Wanted) -> str:
        """The workspace's SQL for the table's `columns`, given as ours: theirs."""

    def _narrowing(self, name: str, columns: Mapping[str, str], wanted: Wanted) -> dict[str, frozenset[Any]]:
        """The part of `wanted` by which this source can spare itself rows."""
        return {}

    def table(
        self, name: str, required: Sequence[str], optional: Sequence[str] = (), **wanted: Collection[Any]
    ) -> Table:
        """These columns alone, under these names, with dates as dates. Rows that aren't `wanted` may be left out."""
        columns = self._required(name, required, optional)
        with redact_errors(self.engine):
            narrowing = self._narrowing(name, columns, wanted)
            if (key := (name, *columns, *narrowing.items())) not in self._tables:
                query = self._query(name, columns, narrowing)
                self._tables[key] = with_dates(self.work, query, name, self.site_map.dates)
        return self._tables[key]

    def tally(self, name: str, required: Sequence[str], optional: Sequence[str], by: Sequence[str]) -> Table:
        """The number of the table's rows, `n`, with each combination of those of `by` that it has."""
        t = self.table(name, required, optional)
        return tally(t, *(column for column in by if column in t.columns))

    def _required(self, name: str, required: Sequence[str], optional: Sequence[str]) -> dict[str, str]:
        if (key := (name, *required, "", *optional)) in self._columns:
            return self._columns[key]
        renamed, wanted = self.site_map.columns.get(name, {}), [*required, *optional]
        for ours in sorted(renamed.keys() - set(wanted)):
            log.warning("The map's %s in [columns.%s] is not read. These are: %s.", ours, name, ", ".join(wanted))
        columns = self.columns(name, wanted)
        if absent := [ours for ours in wanted if ours not in columns and (ours in required or ours in renamed)]:
            raise InputError(
                f"The table {name} has no column {listed((renamed.get(ours, ours) for ours in absent), 'or')}. "
                "Add what is lacking, or give your own names in a --map file:\n"
                + "\n".join([f"[columns.{name}]", *(f'{ours} = "..."' for ours in dict.fromkeys(absent))])
            )
        return self._columns.setdefault(key, columns)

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

    def keep(self, table: Table) -> Table:
        """The same table, worked out once for several queries."""
        with redact_errors():
            return self.work.keep(table)

    def by_person(self, table: Table, people: int) -> Iterator[pa.Table]:
        """All the rows, in order of person_number, in parts that fit in memory."""
        if people <= PEOPLE_A_BATCH:
            yield _arrow(table).sort_by("person_number")
            return
        kept = self.keep(table.order("person_number, day" if "day" in table.columns else "person_number"))
        step = math.ceil(people / max(math.ceil(self.count(kept) / ROWS_AT_A_TIME), 1))
        for first in range(0, people, step):
            part = _arrow(kept.filter(f"person_number BETWEEN {first} AND {first + step - 1}"))
            yield part.take(part["person_number"].to_numpy().argsort(kind="stable"))

    def count(self, table: Table) -> int:
        return int(self.rows(table.aggregate("count(*) AS n"))[0]["n"])

    def frame(self, table: Table) -> pd.DataFrame:
        frame: pd.DataFrame = _arrow(table).to_pandas()
        return frame

    def rows(self, table: Table) -> list[dict[str, Any]]:
        return list(_arrow(table).to_pylist())


def _arrow(table: Table) -> pa.Table:
    with redact_errors():
        return table.to_arrow_table()
