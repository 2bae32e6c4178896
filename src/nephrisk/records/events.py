"""Diagnoses and procedures, with the code lists that each is in.

As with labs, the distinct codes are matched here, and DuckDB is given the spellings that it is to look for.
"""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache, partial, reduce

from nephrisk.clinical.codes import SYSTEMS, CodeList, bare, codes_in
from nephrisk.clinical.criteria import SETTINGS
from nephrisk.records import parsing
from nephrisk.records.data_quality import NO_DATE, NO_PERSON, DataQuality, RowStatus, commonest, map_lines
from nephrisk.records.history import UNKNOWN
from nephrisk.records.layouts import Layout, setting_number
from nephrisk.records.meanings import UNCONFIRMED, setting_of
from nephrisk.records.persons import with_persons
from nephrisk.records.site_map import IGNORE, key
from nephrisk.records.source import Source
from nephrisk.records.sql import Sql, Table, any_of, literal, one_of, select, tally
from nephrisk.tables.spellings import MISSING

_LISTED = RowStatus("used", "in a code list")
_UNPLACED = RowStatus("used", "in a code list, with no known setting")
_UNLISTED = RowStatus("used", "in no code list")
_UNCONFIRMED = RowStatus("left out", UNCONFIRMED)
_NO_CODE = RowStatus("left out", "blank code")
_IGNORED = RowStatus("left out", "code system ignored by the map, or none")
_NO_SYSTEM = RowStatus("unusable", "unknown code system", "Say what each system is, in a --map file:")
_ODD_CODE = RowStatus(
    "unusable",
    "a code without the shape of its system's codes",
    "Check the columns code and system, and export codes as text. With # for digits and A for letters, they look like:",
)
_ODD_SETTING = RowStatus("unusable", "unknown setting", "Say what each setting means, in a --map file:")


def read_events(
    source: Source,
    layout: Layout,
    account: DataQuality,
    persons: Table,
    tables: Mapping[str, Table],
    lists: Mapping[str, CodeList],
) -> Table:
    """The rows that are in any list: person_id, person_number, day, `setting`, and `lists`, with a bit for each.

    A code counts in any setting, also one that the map ignores: who ignores a dialysis unit's tests wants its dialysis.
    """
    concepts = layout.concepts(lists)
    parts = [
        _listed(
            source,
            layout,
            account,
            name,
            with_persons(source, table, name, persons, "person_number"),
            lists,
            concepts,
        )
        for name, table in tables.items()
    ]
    if not parts:
        columns = {"day": "birth_day", "setting": f"{UNKNOWN}::TINYINT", "lists": "0::BIGINT"}
        return select(persons.filter("false"), "person_id", "person_number", **columns)
    return source.keep(reduce(Table.union, parts))


def _listed(
    source: Source,
    layout: Layout,
    account: DataQuality,
    name: str,
    t: Table,
    lists: Mapping[str, CodeList],
    concepts: Mapping[str, set[int]],
) -> Table:
    system_of = cache(partial(layout.system, name))

    @cache
    def lists_of(spelling: str, code: str) -> list[str] | None:
        if (system := system_of(spelling, code)) is None or (own := codes_in(system, code)) is None:
            return None
        return [label for label, each in lists.items() if any(each.matches(system, one) for one in own)]

    known, dated = "person_id IS NOT NULL", parsing.is_dated("day")
    groups = source.rows(tally(t, "system", "code", "concept", "setting", known=known, dated=dated))
    settings = {text: setting_of(text, source.site_map) for text in {group["setting"] for group in groups}}
    listed_concepts = {concept for family in concepts.values() for concept in family}
    codes: dict[str, dict[str, set[str]]] = {label: {} for label in lists}
    counts, systems, odd_settings, odd_codes = Counter[RowStatus](), Counter[str](), Counter[str](), Counter[str]()
    for group in groups:
        labels = lists_of(group["system"], group["code"])
        for label in labels or ():
            codes[label].setdefault(group["system"], set()).add(group["code"])
        is_listed = bool(labels) or group["concept"] in listed_concepts
        statuses = {
            _UNCONFIRMED: group["setting"] == UNCONFIRMED,
            _NO_CODE: not group["concept"] and (key(group["code"]) in MISSING or not bare(group["code"])),
            _IGNORED: not group["concept"] and system_of(group["system"], group["code"]) == IGNORE,
            NO_PERSON: not group["known"],
            NO_DATE: not group["dated"],
            _NO_SYSTEM: not group["concept"] and system_of(group["system"], group["code"]) is None,
            _ODD_CODE: labels is None and not group["concept"],
            _UNPLACED: is_listed and not settings[group["setting"]],
            _LISTED: is_listed,
        }
        status = next((status for status, holds in statuses.items() if holds), _UNLISTED)
        counts[status] += group["n"]
        systems[group["system"] or name] += group["n"] * (status == _NO_SYSTEM)
        if status == _ODD_CODE:  # by shape, since an id may have slipped into the column
            odd_codes[re.sub(r"\d", "#", re.sub(r"[^\W\d]", "A", group["code"]))] += group["n"]
        # A blank setting is simply not inpatient, but a word that we don't know may well mean inpatient.
        odd_settings[group["setting"]] += group["n"] * (
            status == _UNPLACED and key(group["setting"]) not in {*MISSING, "0"}
        )
    account.enter(name, "all", counts)
    advice = {
        _NO_SYSTEM: map_lines("systems", +systems, ", ".join(SYSTEMS[:-1])),
        _ODD_CODE: "\n".join(commonest(odd_codes)),
        NO_DATE: layout.date_column(name),
    }
    account.check(f"rows of {name}", counts, advice)
    placed = {_ODD_SETTING: odd_settings.total(), _LISTED: counts[_LISTED] + counts[_UNPLACED] - odd_settings.total()}
    if account.is_too_many(placed):
        account.check(
            f"settings in {name}",
            placed,
            {_ODD_SETTING: map_lines("settings", +odd_settings, ", ".join([*SETTINGS, "problem_list"]))},
        )

    present = {group["concept"] for group in groups}
    any_code = {code for by_system in codes.values() for spellings in by_system.values() for code in spellings}
    wanted = any_of([one_of("code", any_code), one_of("concept", listed_concepts & present)])
    t = t.filter(f"{known} AND {dated} AND {wanted} AND setting != {literal(UNCONFIRMED)}")

    def is_in(label: str) -> Sql:
        by_code = (f"system = {literal(system)} AND {one_of('code', own)}" for system, own in codes[label].items())
        return any_of([one_of("concept", concepts[label] & present), *by_code])

    setting, bits = setting_number("setting", settings), list_bits(dict(enumerate(map(is_in, lists))))
    return select(t, "person_id", "person_number", "day", setting=setting, lists=bits).filter("lists > 0")


def list_bits(conditions: Mapping[int, Sql]) -> Sql:
    """A History's `lists`, from whether a row is in the list at each position."""
    return f"({' + '.join(f'if({holds}, {1 << at}::BIGINT, 0)' for at, holds in conditions.items()) or 0})::BIGINT"
