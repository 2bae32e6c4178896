"""Dates as people write them."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nephrisk.arrays import Bools
from nephrisk.errors import InputError

Dates: TypeAlias = NDArray[np.datetime64]

EARLIEST, LATEST, NO_END = np.datetime64("1850-01-01"), np.datetime64("2200-01-01"), np.datetime64("9999-12-31")
# Systems mark a missing date by their first or last day: 1899-12-30 to 1904-01-01, or 2079-06-06 to 9999-12-31.
FIRST_REAL, _LAST_REAL = date(1905, 1, 1), date(2078, 12, 31)
DAYS_ZERO = (date(1960, 1, 1), date(1969, 12, 31), date(1970, 1, 1))  # of SAS and Stata, and of Unix in two time zones
TIME_OF_DAY = r"(?i)[ t:]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d(:?\d\d)?)?$"
_FAR_YEAR = r"(?<!\d)(29|[3-9]\d)\d\d(?=\D|$|\d{4}$)"
_YEAR_FIRST = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d")
_NAMED_MONTH = ("%d %b %Y", "%d-%b-%Y", "%d%b%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y")
_ORDERS = {"day-first": ("%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"), "month-first": ("%m/%d/%Y", "%m-%d-%Y", "%m.%d.%Y")}


class DateOrderError(InputError):
    """A column's order of day and month is not settled. `texts` marks the dates at fault."""

    def __init__(self, reason: str, texts: Bools, *, ambiguous: bool = False) -> None:
        super().__init__(reason)
        self.texts, self.ambiguous = texts, ambiguous


def resolve_dates(columns: Mapping[str, Sequence[str]], order: str | None = None) -> dict[str, Dates]:
    """The dates in a table's columns of text: NaT for what is no date, and NO_END for a year from 2900.

    A time of day is ignored. A column is all "day-first" or all "month-first". If its own dates don't show which,
    `order` decides, or else the other columns do.
    """
    readings = {name: _by_each_order(name, texts) for name, texts in columns.items()}
    shown = {only for each in readings.values() if len(each) == 1 for only in each}
    order_of_table = order or (shown.pop() if len(shown) == 1 else None)
    resolved = {}
    for name, by_order in readings.items():
        (own, dates), *others = by_order.items()
        if order and order not in by_order:
            raise DateOrderError(f"{name} has dates that can only be {own}, but --dates says {order}", ~np.isnat(dates))
        if others and (differ := ~np.isnat(dates) & (dates != others[0][1])).any():
            if not order_of_table:
                raise DateOrderError(f"{name} could be day-first or month-first", differ, ambiguous=True)
            dates = by_order[order_of_table]
        resolved[name] = dates
    return resolved


def _by_each_order(name: str, texts: Sequence[str]) -> dict[str, Dates]:
    """The dates by each order that reads all that can be read."""
    codes, bare = pd.factorize(np.array([re.sub(TIME_OF_DAY, "", text) for text in texts], dtype=object))
    # The parser would take 2020111 for a date, though it could be in January or November. It takes no far year.
    given = np.array(["" if text.isdigit() and len(text) != 8 else text for text in bare], dtype=object)
    near = np.array([re.sub(_FAR_YEAR, "2000", text) for text in given], dtype=object)
    clear = _fill(np.full(len(near), "NaT", dtype="datetime64[D]"), near, _YEAR_FIRST + _NAMED_MONTH)
    both = [_fill(clear.copy(), near, formats) for formats in _ORDERS.values()]
    day_first, month_first = (np.where((near != given) & ~np.isnat(dates), NO_END, dates)[codes] for dates in both)
    only_day, only_month = np.isnat(month_first) & ~np.isnat(day_first), np.isnat(day_first) & ~np.isnat(month_first)
    if only_day.any() and only_month.any():
        fewer = only_day if only_day.sum() < only_month.sum() else only_month
        raise DateOrderError(f"{name} has both day-first and month-first dates", fewer)
    readings = zip(_ORDERS, (day_first, month_first), (only_month, only_day), strict=True)
    return {order: dates for order, dates, against in readings if not against.any()}


def _fill(dates: Dates, texts: NDArray[np.object_], formats: Sequence[str]) -> Dates:
    for spelling in formats:
        unread = np.isnat(dates) & np.array([any(map(str.isdigit, text)) for text in texts], dtype=bool)
        if not unread.any():
            break
        found = pd.to_datetime(texts[unread], format=spelling, errors="coerce").to_numpy().astype("datetime64[D]")
        dates[unread] = np.where((found >= EARLIEST) & (found < LATEST), found, np.datetime64("NaT", "D"))
    return dates


def without_placeholders(dates: Dates) -> Dates:
    """A column's dates of care, with NaT for those that stand for none. A day 0 is real if others are near it."""
    placeholder = (dates < np.datetime64(FIRST_REAL)) | (dates > np.datetime64(_LAST_REAL))
    zeros = np.array(DAYS_ZERO, "datetime64[D]")
    others = dates[~np.isin(dates, zeros)]
    for zero in zeros:
        if not np.any(np.abs(others - zero) <= np.timedelta64(365, "D")):
            placeholder |= dates == zero
    return np.where(placeholder, np.datetime64("NaT", "D"), dates)


def option_date(given: date | str | None, option: str) -> date | None:
    if isinstance(given, datetime):
        return given.date()
    if given is None or isinstance(given, date):
        return given
    try:
        return date.fromisoformat(str(given).strip())
    except ValueError:
        raise InputError(f"{option} takes a date as YYYY-MM-DD, such as {option} 2015-04-01.") from None
