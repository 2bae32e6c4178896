"""When a feed of dated rows began and ended, until when it is complete, and whether it gained a source."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.records import parsing
from nephrisk.records.history import as_day
from nephrisk.records.source import Source
from nephrisk.records.sql import Table, tally

_STRAY_GAP_DAYS, _STRAY_SHARE, _STRAY_SHARE_ON_ONE_DAY = 730, 0.001, 0.05
_TRICKLE_DAYS, _TRICKLE_SHARE = 30, 0.01
_COMPLETE_SHARE, _LONGEST_SHORTFALL_MONTHS, _FEWEST_USUAL_MONTHS = 0.85, 60, 6
_LARGE_FEED, _SMALLEST_FEED, _DAYS_A_MONTH = 1000, 200, 30.4  # in rows a month
_SURGE_PEOPLE, _SURGE_FACTOR = 100, 3
LOOKBACK_DAYS = 730  # of records, before which a disease can't be told to be newly documented


@dataclass(frozen=True)
class Feed:
    """The number of `rows` on each of some `days`, which may repeat. `independent` rows are each of another person."""

    days: Ints
    rows: Ints
    independent: bool = False

    @classmethod
    def of(cls, source: Source, table: Table | None, *, independent: bool = False) -> "Feed":
        """From a table with a `day`."""
        if table is None:
            return cls(np.empty(0, int), np.empty(0, int))
        daily = source.frame(tally(table, "day").filter(parsing.is_dated("day")))
        return cls(daily["day"].to_numpy(int), daily["n"].to_numpy(int), independent)

    def __bool__(self) -> bool:
        return bool(len(self.days))

    @cached_property
    def span(self) -> tuple[int, int]:
        """The first and last days. Rows years from all others are mistaken if they are very few, or if they share
        one date that comes before the others or has not come yet. So is a trickle before or after a steady feed."""
        days, day = np.unique(self.days, return_inverse=True)
        part = np.cumsum(np.diff(days, prepend=days[0]) > _STRAY_GAP_DAYS)
        shares = np.bincount(part[day], self.rows) / self.rows.sum()
        is_odd = (part < shares.argmax()) | (days > as_day(date.today()))
        is_placeholder = (np.bincount(part) == 1) & (np.bincount(part, is_odd) > 0)
        least = np.where(is_placeholder, _STRAY_SHARE_ON_ONE_DAY, _STRAY_SHARE)
        is_kept = (shares >= np.minimum(least, shares.max()))[part]
        days, rows = days[is_kept], np.bincount(day, self.rows)[is_kept]
        fewest = _TRICKLE_SHARE * np.median(np.bincount((days - days[0]) // _TRICKLE_DAYS, rows))
        total = np.r_[0, rows.cumsum()]
        ahead = total[days.searchsorted(days + _TRICKLE_DAYS)] - total[:-1]
        behind = total[1:] - total[days.searchsorted(days - _TRICKLE_DAYS, "right")]
        return int(days[ahead >= fewest][0]), int(days[behind >= fewest][-1])

    def complete_until(self, end: int, people: Floats | None = None, share: float = _COMPLETE_SHARE) -> int:
        """`end`, or else the day before the months up to it that each hold under a `share` of what was usual before.

        In a feed of under 1,000 rows a month, their shortfall must also be far beyond chance. `people` is how many
        the feed covers on each of the days up to `end`, where that varies.
        """
        days = np.arange(end + 1 - len(people) if people is not None else self.span[0] if self else end, end + 1)
        if not len(days):
            return end
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(int)
        months, within = months - months[0], (self.days >= days[0]) & (self.days <= end)
        exposure = np.bincount(months, None if people is None else people / people.mean())
        rows = np.bincount(months[self.days[within] - days[0]], self.rows[within], len(exposure))
        rates = rows / np.maximum(exposure, 1e-9)
        for month in range(max(len(rows) - _LONGEST_SHORTFALL_MONTHS, _FEWEST_USUAL_MONTHS), len(rows)):
            usual = float(np.median(rates[max(month - 12, 0) : month]))
            expected = usual * exposure[month:]
            if (rows[month:] < share * expected).all():
                chance = np.sqrt(expected.sum())
                shortfall, a_month = (expected.sum() - rows[month:].sum()) / chance, usual * _DAYS_A_MONTH
                # One person's tests or treatments come in clusters, which vary more than independent rows do.
                beyond_chance = shortfall > 4 if self.independent else shortfall > 8 and a_month >= _SMALLEST_FEED
                if a_month >= _LARGE_FEED or beyond_chance:
                    return int(days[months.searchsorted(month)]) - 1
        return end


def surges(first_days: Ints, unexplained_days: Ints, feed_start: int) -> list[int]:
    """The first day of each quarter in which a feed seems to have gained a source, from people's first results.

    It is over two years into the feed. Its first results that no start of records explains are 100 or more, and three
    times the median of all first results in the four quarters before.
    """
    span = np.array([feed_start, first_days.max(initial=feed_start)])
    first, last = span.astype("datetime64[D]").astype("datetime64[M]").astype(int)
    edges = np.arange(first // 3 * 3, last + 4, 3).astype("datetime64[M]").astype("datetime64[D]").astype(int)
    starts, (usual, counts) = edges[:-1], (np.histogram(days, edges)[0] for days in (first_days, unexplained_days))
    return [
        int(start)
        for at, start in enumerate(starts)
        if start >= feed_start + LOOKBACK_DAYS
        and counts[at] >= max(_SURGE_PEOPLE, _SURGE_FACTOR * float(np.median(usual[at - 4 : at])))
    ]
