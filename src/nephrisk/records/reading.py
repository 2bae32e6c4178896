"""The tables that a study can ask for."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from nephrisk.clinical.codes import CodeList
from nephrisk.clinical.criteria import SETTINGS
from nephrisk.errors import InputError
from nephrisk.records import parsing
from nephrisk.records.batches import histories
from nephrisk.records.data_quality import (
    DATE_ADVICE,
    IGNORED,
    NO_DATE,
    NO_PERSON,
    USED,
    DataQuality,
    RowStatus,
    map_lines,
)
from nephrisk.records.events import read_events
from nephrisk.records.fhir.bulk import Bulk, BulkExport
from nephrisk.records.history import NEVER, REGISTERED_DIALYSIS, UNKNOWN, History
from nephrisk.records.labs import Labs, read_labs
from nephrisk.records.layouts import Layout, Plain, setting_number
from nephrisk.records.meanings import setting_of
from nephrisk.records.omop import Omop
from nephrisk.records.opening import open_source
from nephrisk.records.persons import Persons, read_persons, with_persons
from nephrisk.records.site_map import IGNORE, SiteMap, meaning_of
from nephrisk.records.source import Source
from nephrisk.records.sql import Table, first, identifier, literal, lookup, mutate, select, tally
from nephrisk.records.workspace import MEMORY_GB

DIAGNOSES, PROCEDURES = ("diagnoses", "condition_occurrence"), ("procedures", "procedure_occurrence")
_KINDS = {
    **dict.fromkeys(["dialysis", "hemodialysis", "haemodialysis", "peritoneal dialysis", "hd", "pd"], "dialysis"),
    **dict.fromkeys(["transplant", "transplantation", "kidney transplant"], "transplant"),
}
_REGISTRY_LISTS = {"dialysis": REGISTERED_DIALYSIS, "transplant": "kidney_transplant"}
_UNKNOWN_WORD = RowStatus("unusable", "unknown word", "Say what each means, in a --map file:")
_NO_START = RowStatus("unusable", "no readable start_date", f"Write it {DATE_ADVICE}")
_NO_END = RowStatus(
    "unusable", "no readable end_date", f"Leave it blank if there is none. Otherwise write it {DATE_ADVICE}"
)
_BACKWARD = RowStatus("unusable", "end_date before start_date", "Fix those spans, or drop them.")


class Records:
    """Each table is checked and entered in `account` when it is asked for, and holds only its usable rows."""

    def __init__(self, source: Source, person_columns: Sequence[str] = ()) -> None:
        if "persons" not in source and "person" not in source:
            raise InputError(
                "These records have neither a table persons (the plain layout) nor a table person (OMOP), nor "
                "any .ndjson file (Bulk FHIR). Name each file after its table, as in persons.csv and labs.csv. For a "
                "database, check --schema."
            )
        for name in source.site_map.columns:
            if name not in source:
                raise InputError(f"The map has [columns.{name}], but the records have no table {name}. Check its name.")
        self.source = source
        self.account = DataQuality(source.site_map.max_unusable)
        self.layout: Layout
        if isinstance(source, BulkExport):
            self.layout = Bulk(source, self.account)
        else:
            self.layout = Plain(source, self.account) if "persons" in source else Omop(source, self.account)
        self._person_columns = person_columns

    @cached_property
    def persons(self) -> Persons:
        return read_persons(self.source, self.layout, self.account, self._person_columns)

    def absences(self) -> Table:
        """person_number, and the first `day` and the `end_day` of each time away from the region."""
        t = self.layout.departures(self.persons.table)
        return select(t.filter(f"day < {NEVER}"), "person_number", day="day + 1", end_day="back_day - 1")

    def labs(
        self, tests: Sequence[str], settings: Sequence[str] | None = SETTINGS, optional: Sequence[str] = ()
    ) -> Labs:
        """With `settings` of None, a result needs no setting. Faults in the `optional` tests never stop the run."""
        wanted = [*tests, *optional]
        return read_labs(self.source, self.layout, self.account, self.persons.table, wanted, settings, optional)

    @cached_property
    def coded(self) -> Mapping[str, Table]:
        """The layout's tables of codes, unchecked."""
        return self.layout.coded()

    def events(self, lists: Sequence[str]) -> Table:
        """A History's `codes`: diagnoses and procedures in these lists. With REGISTERED_DIALYSIS, the registry too."""
        if isinstance(self.layout, Bulk):
            return self.layout.events(self.persons.table, lists)
        known = self.source.site_map.code_lists() | {REGISTERED_DIALYSIS: CodeList("", {}, {})}
        chosen = {name: known[name] for name in lists}
        t = read_events(self.source, self.layout, self.account, self.persons.table, self.coded, chosen)
        if REGISTERED_DIALYSIS in lists and (registry := self.kidney_replacement) is not None:
            bits = {kind: 1 << lists.index(name) for kind, name in _REGISTRY_LISTS.items()}
            rows = mutate(registry, setting=f"{UNKNOWN}::TINYINT", lists=lookup("kind", bits, "BIGINT"))
            t = t.union(select(rows, *t.columns))
        return mutate(t, end_day="day", confirmed="true")

    @cached_property
    def kidney_replacement(self) -> Table | None:
        """day and kind. Like the tables below, it has person_number, and is None if absent or without rows."""
        return self._checked(self.layout.dated("kidney_replacement"), "kidney_replacement", "day", "kind")

    def visits(self, *, only_stays: bool = False) -> Table | None:
        """A History's `visits`. One with no end lasts a day."""
        t = self._checked(
            self.layout.stays() if only_stays else self.layout.dated("visits"), "visits", "day", "setting"
        )
        if t is None:
            return None
        end_day = f"coalesce(nullif({parsing.optional(t, 'end_day')}, {NEVER}), day)"
        return mutate(t, end_day=end_day, setting=setting_number("setting", {name: name for name in SETTINGS}))

    def dispensings(self) -> Table | None:
        """person_id, day, drug (as recorded), daily_dose_mg, days_supply and quantity."""
        return self._checked(self.layout.dated("dispensings"), "dispensings", "day")

    def enrollment(self) -> Table | None:
        """person_id, start_day and end_day, which is NEVER for an open span. Spans may overlap."""
        t = self._checked(self.layout.dated("enrollment"), "enrollment", "start_day")
        return None if t is None else mutate(t, end_day=f"coalesce(end_day, {NEVER})")

    def histories(self, lists: Sequence[str], details: Sequence[str], **tables: Table | None) -> Iterator[History]:
        """Everyone's, in batches. `tables` are by History's fields, and `lists` are those behind its `codes`.

        Each History's `details` are `id`, `usable`, `dated`, and these other columns of `persons`.
        """
        persons = select(
            self.persons.table,
            "person_number",
            "death_day",
            "usable",
            "dated",
            birth_day="birth_day::DOUBLE",
            male="male::DOUBLE",
            **{name: identifier(name) + ("" if name.endswith("_day") else "::VARCHAR") for name in details},
            id="person_id::VARCHAR",
        )
        return histories(self.source, persons, self.persons.count, tables, lists)

    def _checked(self, raw: Table | None, name: str, day: str, word: str = "") -> Table | None:
        if raw is None:
            return None
        t = with_persons(self.source, raw, name, self.persons.table, "person_number")
        faults = {
            NO_PERSON: "person_id IS NULL",
            NO_DATE if day == "day" else _NO_START: f"NOT {parsing.is_dated(day)}",
        }
        if "end_day" in t.columns:
            faults |= {_NO_END: f"end_day = {parsing.UNREADABLE}", _BACKWARD: f"end_day < {day}"}
        fault = first([(holds, at) for at, holds in enumerate(faults.values())], "TINYINT")
        groups = self.source.rows(tally(t, *filter(None, [word]), fault=fault))
        if not groups:
            return None
        meanings = {text: self._meaning(word, text) for text in {group.get(word, "") for group in groups}}
        counts, unknown = Counter[RowStatus](), Counter[str]()
        for group in groups:
            meaning = meanings[group.get(word, "")]
            statuses = {
                IGNORED: meaning == IGNORE,
                **{status: group["fault"] == at for at, status in enumerate(faults)},
                _UNKNOWN_WORD: not meaning,
            }
            counts[next((status for status, holds in statuses.items() if holds), USED)] += group["n"]
            unknown[group.get(word, "")] += group["n"] * (not meaning)
        self.account.enter(name, "all", counts)
        choices = "dialysis, transplant" if word == "kind" else ", ".join(SETTINGS)
        advice = {_UNKNOWN_WORD: map_lines(f"{word}s", +unknown, choices), NO_DATE: self.layout.date_column(name)}
        self.account.check(f"rows of {name}", counts, advice)
        t = t.filter(f"{fault} IS NULL")
        return (
            mutate(t, **{word: lookup(word, meanings, "VARCHAR")}).filter(f"{word} != {literal(IGNORE)}") if word else t
        )

    def _meaning(self, word: str, text: str) -> str | None:
        site_map = self.source.site_map
        if word == "kind":
            return meaning_of(text, site_map.kinds, _KINDS)
        return setting_of(text, site_map) if word else "any"


@contextmanager
def open_records(
    place: Any,
    site_map: SiteMap | None = None,
    *,
    schemas: Sequence[str] = (),
    memory_gb: float | None = None,
) -> Iterator[Records]:
    """`place` is a folder, a DuckDB file, a URL or an Ibis connection."""
    with open_source(place, site_map or SiteMap(), schemas, MEMORY_GB if memory_gb is None else memory_gb) as source:
        yield Records(source)
