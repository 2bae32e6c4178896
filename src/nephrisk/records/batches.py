"""Tables as Histories, some thousands of people at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

import pyarrow as pa

from nephrisk.records.history import Codes, Events, Fills, History, Results, Spans, Visits
from nephrisk.records.source import PEOPLE_A_BATCH, Source
from nephrisk.records.sql import Table, select

_KINDS: Mapping[str, type[Events]] = {
    "results": Results,
    "codes": Codes,
    "visits": Visits,
    "absences": Spans,
    "enrollment": Spans,
    "fills": Fills,
}


class _Rows:
    """A table's rows, handed out in order of person."""

    def __init__(self, source: Source, table: Table, people: int) -> None:
        self._parts = source.by_person(table, people)
        self._waiting: pa.Table = next(self._parts)

    def before(self, person: int) -> dict[str, Any]:
        """The columns of the rows that are left, of the people before this one."""
        while not len(self._waiting) or self._waiting["person_number"][-1].as_py() < person:
            if (part := next(self._parts, None)) is None:
                break
            self._waiting = pa.concat_tables([self._waiting, part])
        count = int(self._waiting["person_number"].to_numpy().searchsorted(person))
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return {name: taken[name].to_numpy() for name in taken.column_names}


def histories(
    source: Source, persons: Table, people: int, tables: Mapping[str, Table | None], code_lists: Sequence[str]
) -> Iterator[History]:
    """`persons` has History's three columns and its `details`; `tables` are by its fields. All have person_number."""
    everyone = _Rows(source, persons, people)
    events = {
        name: _Rows(source, select(table, "person_number", *(f.name for f in fields(_KINDS[name])[1:])), people)
        for name, table in tables.items()
        if table is not None
    }
    for first in range(0, people, PEOPLE_A_BATCH):
        details = everyone.before(first + PEOPLE_A_BATCH)
        own: dict[str, Any] = {name: details.pop(name) for name in ("birth_day", "male", "death_day")}
        for name, rows in events.items():
            columns = rows.before(first + PEOPLE_A_BATCH)
            own[name] = _KINDS[name].of(columns | {"person": columns["person_number"] - first})
        yield History(**own, code_lists=tuple(code_lists), details=details)
