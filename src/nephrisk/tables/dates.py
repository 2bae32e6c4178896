"""Dates as people write them."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nephrisk.errors import InputError
from nephrisk.tables.spellings import (
    DAY_FIRST_DATES,
    MONTH_FIRST_DATES,
    NAMED_MONTH_DATES,
    TIME_OF_DAY,
    YEAR_FIRST_DATES,
)

Dates: TypeAlias = NDArray[np.datetime64]

EARLIEST, LATEST = np.datetime64("1850-01-01"), np.datetime64("2200-01-01")


def parse_dates(texts: Sequence[str]) -> tuple[Dates, Dates]:
    """The dates if the day comes first, and if the month does. NaT where a text is no such date."""
    codes, bare = pd.factorize(np.array([re.sub(TIME_OF_DAY, "", text) for text in texts], dtype=object))
    # The parser would take 2020111 for a date, though it could be in January or November.
    days = np.array(["" if text.isdigit() and len(text) != 8 else text for text in bare], dtype=object)
    clear = _fill(np.full(len(days), "NaT", dtype="datetime64[D]"), days, YEAR_FIRST_DATES + NAMED_MONTH_DATES)
    return _fill(clear.copy(), days, DAY_FIRST_DATES)[codes], _fill(clear.copy(), days, MONTH_FIRST_DATES)[codes]


def _fill(dates: Dates, texts: NDArray[np.object_], formats: Sequence[str]) -> Dates:
    for spelling in formats:
        unread = np.isnat(dates) & np.array([any(map(str.isdigit, text)) for text in texts], dtype=bool)
        if not unread.any():
            break
        found = pd.to_datetime(texts[unread], format=spelling, errors="coerce").to_numpy().astype("datetime64[D]")
        dates[unread] = np.where((found >= EARLIEST) & (found < LATEST), found, np.datetime64("NaT", "D"))
    return dates


def option_date(given: date | str | None, option: str) -> date | None:
    if isinstance(given, datetime):
        return given.date()
    if given is None or isinstance(given, date):
        return given
    try:
        return date.fromisoformat(str(given).strip())
    except ValueError:
        raise InputError(f"{option} takes a date as YYYY-MM-DD, such as {option} 2015-04-01.") from None
