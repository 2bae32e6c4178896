"""FHIR's dates and times, which may be as coarse as a year."""

import calendar
from datetime import date, datetime
from functools import lru_cache

from nephrisk.records.history import NEVER, as_day

UNDATED = -NEVER
DAY_LENGTH = len("2000-01-01")


@lru_cache(50_000)
def day_span(text: str) -> tuple[int, int]:
    """The first and last day of a date, a month or a year."""
    first = last = date.fromisoformat((text + "-01-01")[:DAY_LENGTH])
    if len(text) < DAY_LENGTH:
        month = first.month if "-" in text else 12
        last = date(first.year, month, calendar.monthrange(first.year, month)[1])
    return min(as_day(first), NEVER), min(as_day(last), NEVER)


def start_day(text: str | None) -> int:
    """In the dateTime's own time zone."""
    return day_span(text[:DAY_LENGTH])[0] if text else UNDATED


def end_day(text: str | None) -> int:
    return day_span(text[:DAY_LENGTH])[1] if text else NEVER


def instant(text: str | None) -> float | None:
    """In seconds, if a dateTime has a time and its zone."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else None
