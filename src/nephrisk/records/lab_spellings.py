"""The few spellings of test, unit and setting in a table of results, and what they mean."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from nephrisk.clinical.lab_tests import TESTS, resembled_test
from nephrisk.clinical.numbers import ABNORMAL_FLAG
from nephrisk.records import parsing
from nephrisk.records.layouts import UnknownTest
from nephrisk.records.meanings import named_test, setting_of
from nephrisk.records.site_map import IGNORE, SiteMap
from nephrisk.records.source import Source
from nephrisk.records.sql import Sql, Table, summarize

Spellings = Sequence[Mapping[str, Any]]


def read_spellings(source: Source, raw: Table) -> list[dict[str, Any]]:
    """Each has its test's `name` (None if unknown), and `n` rows."""
    marks = parsing.marks("value::VARCHAR", tidy=without_flag) if parsing.is_text(raw, "value") else {}
    rows = source.rows(summarize(raw, ["test", "unit", "setting"], n="count(*)", **marks))
    names = {text: named_test(text, source.site_map) for text in totals(rows, "test")}
    return [row | {"name": names[row["test"]]} for row in rows]


def without_flag(value: Sql) -> Sql:
    return parsing.replaced(value, ABNORMAL_FLAG)


def look_alikes(
    spellings: Spellings, unknown: Mapping[str, UnknownTest], settings: Sequence[str] | None, site_map: SiteMap
) -> dict[str, Counter[str]]:
    """For each test, the rows of unknown ones that look like it, by their keys, in settings that may count."""
    found = {name: Counter[str]() for name in TESTS}
    for row in spellings:
        if row["name"] is None and (name := resembled_test(unknown[row["test"]].words)):
            setting = setting_of(row["setting"], site_map)
            if setting != IGNORE and (not setting or not settings or setting in settings):
                found[name][unknown[row["test"]].key] += row["n"]
    return found


def totals(rows: Spellings, column: str) -> Counter[str]:
    found = Counter[str]()
    for row in rows:
        found[row[column]] += row["n"]
    return found
