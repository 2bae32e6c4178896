"""When a feed of dated rows began and ended."""

from collections.abc import Mapping, Sequence
from typing import Any

from nephrisk.records import parsing
from nephrisk.records.source import Column

_STRAY_SHARE, _STRAY_GAP_DAYS = 0.001, 730


def year_of(day: Column) -> Column:
    """Roughly, and null if there is no date. Grouped by it, a feed is a few rows that still show its gaps."""
    return parsing.first([(parsing.is_dated(day), day // 365)], "int32")


def feed_days(years: Sequence[Mapping[str, Any]]) -> tuple[int, int] | None:
    """From each year's `first` and `last` days and `n` rows. A few rows years from all others are slips of the hand."""
    if not years:
        return None
    ordered = sorted(years, key=lambda row: row["first"])
    total, passed = sum(row["n"] for row in ordered), 0
    first, last = ordered[0]["first"], ordered[0]["last"]
    for row in ordered:
        if row["first"] - last > _STRAY_GAP_DAYS:
            if total - passed < _STRAY_SHARE * total:
                break
            if passed < _STRAY_SHARE * total:
                first = row["first"]
        passed, last = passed + row["n"], max(last, row["last"])
    return int(first), int(last)
