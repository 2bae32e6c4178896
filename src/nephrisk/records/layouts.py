"""What a layout of records must give, and the plain layout.

A layout renames and joins. It judges no value: that is done once, for all layouts, by the modules that take its tables.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from nephrisk.clinical.codes import CodeList, procedure_system, system_of
from nephrisk.clinical.criteria import SETTINGS
from nephrisk.errors import InputError
from nephrisk.records import parsing
from nephrisk.records.amounts import AMOUNTS, read_amounts
from nephrisk.records.data_quality import DataQuality, commonest
from nephrisk.records.history import NEVER, SETTING_NAMES, UNKNOWN
from nephrisk.records.meanings import setting_of
from nephrisk.records.site_map import IGNORE, key
from nephrisk.records.source import Source, Wanted
from nephrisk.records.sql import Sql, Table, lookup, mutate, one_of, select, tally
from nephrisk.tables.spellings import MISSING, YES_NO

log = logging.getLogger(__name__)

_NOT_SIMULATED = {*MISSING, "0.0", *(word for word, yes in YES_NO.items() if not yes)}


def setting_number(column: Sql, meanings: Mapping[str, str | None]) -> Sql:
    """The setting as a History has it, from each spelling's meaning."""
    numbers = {text: SETTING_NAMES.index(name) for text, name in meanings.items() if name in SETTING_NAMES}
    return lookup(column, numbers, "TINYINT", UNKNOWN)


class UnknownTest(NamedTuple):
    key: str  # by which a map file can name it
    words: str  # from which to tell whether it looks like one of ours


class Layout(Protocol):
    """Every table has `person_id`. Codes and words are text, never null."""

    names: Mapping[str, str]  # the layout's own names for "persons" and "labs"

    def persons(self, extra: Sequence[str]) -> Table:
        """birth_day, sex, death_day, start_day, end_day, referred_day, simulated, and the `extra` columns."""

    def departures(self, persons: Table) -> Table:
        """day: each last day on which someone was observed; back_day: when they were again, or NEVER."""

    def tests(self, needs_setting: bool) -> Table:
        """Each `spelling` of a test, with its `n` results, and the stored columns that it is made from."""

    def labs(self, needs_setting: bool, wanted: Wanted) -> Table:
        """day, test, value, unit, setting. `wanted` is by the stored columns of `tests`."""

    def unknown_tests(self, spellings: Collection[str]) -> Mapping[str, UnknownTest]:
        """What is known of each of these values of `test`."""

    def coded(self) -> Mapping[str, Table]:
        """By table: day, system, code, concept, setting."""

    def system(self, table: str, spelling: str, code: str) -> str | None:
        """The code system of a row, or "ignore"; None if unknown."""

    def date_column(self, table: str) -> str:
        """The column that gives a table's `day`, as a message names it."""

    def concepts(self, lists: Mapping[str, CodeList]) -> Mapping[str, set[int]]:
        """The standard concepts in each list."""

    def dated(self, name: str) -> Table | None:
        """One of the other plain tables, with days for dates; None if the records lack it."""

    def stays(self) -> Table | None:
        """Those of the visits that are in hospital."""


class Plain:
    _COLUMNS: Mapping[str, list[str]] = {
        "kidney_replacement": ["date", "kind"],
        "dispensings": ["date", "drug"],
        "enrollment": ["start_date", "end_date"],
        "visits": ["date", "setting"],
    }

    def __init__(self, source: Source, account: DataQuality) -> None:
        self._source, self._account = source, account
        self.names: Mapping[str, str] = {"persons": "persons", "labs": "labs"}

    def persons(self, extra: Sequence[str]) -> Table:
        required = ["person_id", "birth_date", "sex", "death_date", *extra]
        t = self._source.table("persons", required, ["start_date", "end_date", "referred_date", "simulated"])
        return select(
            t,
            "person_id",
            *extra,
            sex=parsing.text(t, "sex"),
            **{
                f"{name}_day": parsing.day(t, f"{name}_date") for name in ("birth", "death", "start", "end", "referred")
            },
            simulated="NOT " + one_of(f"lower({parsing.text(t, 'simulated')})", _NOT_SIMULATED),
        )

    def departures(self, persons: Table) -> Table:
        return select(persons.filter("end_day IS NOT NULL"), "person_number", day="end_day", back_day=NEVER)

    def _lab_columns(self, needs_setting: bool) -> tuple[list[str], list[str]]:
        """The required and the optional."""
        if "labs" not in self._source:
            raise InputError(
                "The records have no table labs, and so no laboratory results. Add it, with the columns person_id, "
                "date, test, value, unit and setting."
            )
        # A site whose results are all from one setting may say so in its map.
        setting = ["setting"] if needs_setting and "" not in self._source.site_map.settings else []
        return ["person_id", "date", "test", "value", "unit", *setting], ["setting"]

    def tests(self, needs_setting: bool) -> Table:
        t = self._source.tally("labs", *self._lab_columns(needs_setting), by=["test"])
        return mutate(t, spelling=parsing.text(t, "test"))

    def labs(self, needs_setting: bool, wanted: Wanted) -> Table:
        required, optional = self._lab_columns(needs_setting)
        t = self._source.table("labs", required, optional, **wanted)
        words = {name: parsing.text(t, name) for name in ("test", "unit", "setting")}
        return select(t, "person_id", "value", day=parsing.day(t, "date"), **words)

    def unknown_tests(self, spellings: Collection[str]) -> Mapping[str, UnknownTest]:
        return {text: UnknownTest(text, text) for text in spellings}

    def coded(self) -> Mapping[str, Table]:
        tables = {}
        for name in ("diagnoses", "procedures"):
            if name in self._source:
                t = self._source.table(name, ["person_id", "date", "code", "system"], ["setting"])
                words = {word: parsing.text(t, word) for word in ("system", "code", "setting")}
                tables[name] = select(t, "person_id", day=parsing.day(t, "date"), **words, concept=0)
        return tables

    def system(self, table: str, spelling: str, code: str) -> str | None:
        site_map = self._source.site_map
        mapped = site_map.systems.get(key(spelling))
        system = system_of(mapped or spelling) or (mapped and key(mapped))
        system = site_map.own_system(spelling) if system is None else system
        system = procedure_system(system, code) if system and table == "procedures" else system
        return IGNORE if system in MISSING else system

    def date_column(self, table: str) -> str:
        return f"{table}.{self._source.site_map.columns.get(table, {}).get('date', 'date')}"

    def concepts(self, lists: Mapping[str, CodeList]) -> Mapping[str, set[int]]:
        return {name: set() for name in lists}

    def stays(self) -> Table | None:
        """Each result has its own setting too, so a visit of an unknown kind need not stop the run."""
        if (t := self.dated("visits")) is None:
            return None
        kinds = {row["setting"]: row["n"] for row in self._source.rows(tally(t, "setting"))}
        meanings = {text: setting_of(text, self._source.site_map) for text in kinds}
        if unknown := commonest({text: kinds[text] for text in kinds if text and not meanings[text]}):
            log.warning(
                "These visits are not taken for stays in hospital, unless --map says so: %s.", "; ".join(unknown)
            )
        return t.filter(one_of("setting", [text for text in kinds if meanings[text] in SETTINGS[1:]]))

    def dated(self, name: str) -> Table | None:
        if name not in self._source:
            return None
        required, optional = self._COLUMNS[name], {"dispensings": list(AMOUNTS), "visits": ["end_date"]}.get(name, [])
        t = self._source.table(name, ["person_id", *required], optional)
        days = {
            column.replace("date", "day"): parsing.day(t, column) for column in t.columns if column.endswith("date")
        }
        words = {column: parsing.text(t, column) for column in required if not column.endswith("date")}
        numbers = read_amounts(self._source, self._account, t) if name == "dispensings" else {}
        return select(t, "person_id", **days, **words, **numbers)
