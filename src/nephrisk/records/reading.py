"""The tables that a study can ask for."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from ibis import _

from nephrisk.clinical.criteria import SETTINGS
from nephrisk.errors import InputError
from nephrisk.records import parsing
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
from nephrisk.records.database import open_source
from nephrisk.records.events import read_events
from nephrisk.records.labs import Labs, read_labs
from nephrisk.records.layouts import Layout, Plain, setting_of
from nephrisk.records.omop import Omop
from nephrisk.records.persons import Persons, read_persons, with_persons
from nephrisk.records.site_map import IGNORE, SiteMap, meaning_of
from nephrisk.records.source import Source, Table
from nephrisk.records.workspace import MEMORY_GB

DIAGNOSES, PROCEDURES = ("diagnoses", "condition_occurrence"), ("procedures", "procedure_occurrence")
_KINDS = {
    **dict.fromkeys(["dialysis", "hemodialysis", "haemodialysis", "peritoneal dialysis", "hd", "pd"], "dialysis"),
    **dict.fromkeys(["transplant", "transplantation", "kidney transplant"], "transplant"),
}
_UNKNOWN_WORD = RowStatus("unusable", "unknown word", "Say what each means, in a --map file:")
_NO_START = RowStatus("unusable", "no readable start_date", f"Write it {DATE_ADVICE}")
_NO_END = RowStatus(
    "unusable", "no readable end_date", f"Leave it blank for an open span. Otherwise write it {DATE_ADVICE}"
)
_BACKWARD = RowStatus("unusable", "end_date before start_date", "Mend those spans, or drop them.")


class Records:
    """Each table is checked and entered in `account` when it is asked for, and holds only its usable rows."""

    def __init__(self, source: Source, person_columns: Sequence[str] = ()) -> None:
        if "persons" not in source and "person" not in source:
            raise InputError(
                "These records have neither a table persons (the plain layout) nor a table person (OMOP). "
                "Check the folder, or, for a database, --schema."
            )
        for name in source.site_map.columns:
            if name not in source:
                raise InputError(f"The map has [columns.{name}], but the records have no table {name}. Check its name.")
        self.source = source
        self.account = DataQuality(source.site_map.max_unusable)
        self.layout: Layout = Plain(source, self.account) if "persons" in source else Omop(source, self.account)
        self._person_columns = person_columns

    @cached_property
    def persons(self) -> Persons:
        return read_persons(self.source, self.layout, self.account, self._person_columns)

    def departures(self) -> Table:
        """person_id; `day`, a last day of observation; and `back_day`, on which they came back, or NEVER."""
        return self.layout.departures(self.persons.table)

    def labs(self, tests: Sequence[str], settings: Sequence[str] | None = SETTINGS) -> Labs:
        """With `settings` of None, a result needs no setting."""
        return read_labs(self.source, self.layout, self.account, self.persons.table, tests, settings)

    @cached_property
    def coded(self) -> Mapping[str, Table]:
        """The layout's tables of codes, unchecked."""
        return self.layout.coded()

    def events(self, lists: Sequence[str]) -> Table:
        """Diagnoses and procedures in these code lists: person_id, day, `inpatient`, and a yes or no for each."""
        known = self.source.site_map.code_lists()
        chosen = {name: known[name] for name in lists}
        return read_events(self.source, self.layout, self.account, self.persons.table, self.coded, chosen)

    def kidney_replacement(self) -> Table | None:
        """person_id, day and kind. Like the tables below, None if the records lack it or it has no rows."""
        return self._dated("kidney_replacement", "day", "kind")

    def visits(self) -> Table | None:
        """person_id, day and setting."""
        return self._dated("visits", "day", "setting")

    def dispensings(self) -> Table | None:
        """person_id, day, drug (as recorded), daily_dose_mg, days_supply and quantity."""
        return self._dated("dispensings", "day")

    def enrollment(self) -> Table | None:
        """person_id, start_day and end_day, which is NEVER for an open span. Spans may overlap."""
        t = self._dated("enrollment", "start_day")
        return None if t is None else t.mutate(end_day=t.end_day.fill_null(parsing.NEVER))

    def _dated(self, name: str, day: str, word: str = "") -> Table | None:
        if (raw := self.layout.dated(name)) is None:
            return None
        t = with_persons(self.source, raw, name, self.persons.table)
        faults = {NO_PERSON: t.person_id.isnull(), NO_DATE if day == "day" else _NO_START: ~parsing.is_dated(t[day])}
        if "end_day" in t.columns:
            faults |= {_NO_END: t.end_day == parsing.UNREADABLE, _BACKWARD: t.end_day < t[day]}
        fault = parsing.first([(holds, at) for at, holds in enumerate(faults.values())], "int8")
        groups = self.source.rows(t.group_by(*filter(None, [word]), fault=fault).agg(n=_.count()))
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
        t = t.filter(*(~holds.fill_null(False) for holds in faults.values()))
        return t.mutate(**{word: parsing.lookup(t[word], meanings, "string")}).filter(_[word] != IGNORE) if word else t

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
