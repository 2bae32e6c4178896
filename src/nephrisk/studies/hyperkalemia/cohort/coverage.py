"""Whether the records cover the study's years, and how many of their lines needed a rule."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from nephrisk.clinical.codes import system_of
from nephrisk.clinical.lab_tests import EGFR_TESTS
from nephrisk.cohorts.period import latest_day
from nephrisk.errors import InputError
from nephrisk.records.coverage import Feed
from nephrisk.records.data_quality import RowStatus
from nephrisk.records.history import NEVER, Spans, as_date, as_day
from nephrisk.records.reading import Records
from nephrisk.records.sql import Table, mutate, select, summarize, tally
from nephrisk.words import listed

# With fewer rows than this in a usual month or in a year, a gap may be chance.
_LEAST_IN_MONTH, _LEAST_IN_YEAR = 50, 200
_REPEAT = RowStatus("left out", "repeats another line")


class Period(NamedTuple):
    """Whole years, by their first and last days."""

    first: int
    last: int

    @classmethod
    def of(cls, year: int, years: int = 1) -> "Period":
        return cls(as_day(date(year, 1, 1)), as_day(date(year + years, 1, 1)) - 1)

    @classmethod
    def up_to(cls, day: date) -> "Period":
        """The twelve months that end on a day."""
        return cls(as_day((pd.Timestamp(day) - pd.DateOffset(years=1)).date()) + 1, as_day(day))

    def __str__(self) -> str:
        first, last = map(as_date, self)
        if (first.month, first.day) != (1, 1):
            return f"the twelve months to {last}"
        return listed(dict.fromkeys([str(first.year), str(last.year)]))

    @property
    def days(self) -> int:
        return self.last - self.first + 1

    def rows(self, table: Table) -> Table:
        return table.filter(f"day BETWEEN {self.first} AND {self.last}")


def enrolled_on(records: Records, enrollment: Table, days: Sequence[int]) -> list[int]:
    return [records.source.count(enrollment.filter(f"{day} BETWEEN start_day AND end_day")) for day in days]


def check_enrollment(records: Records, enrollment: Table, period: Period, advice: str) -> None:
    for day, enrolled in zip(period, enrolled_on(records, enrollment, period), strict=True):
        if not enrolled:
            raise InputError(f"Nobody is enrolled on {as_date(day)}. {advice}")


def count_spans(spans: Spans) -> dict[RowStatus, int]:
    gaps = spans.day - spans.covered_before()
    return {
        RowStatus("used", "overlaps an earlier span: its days count once"): int(np.sum(gaps < 1)),
        RowStatus("used", "starts the day after an earlier span: joined to it"): int(np.sum(gaps == 1)),
        RowStatus("used", "a member's first span, or one after a gap"): int(np.sum(gaps > 1)),
    }


def count_codes(records: Records, name: str, coded: Table) -> dict[int, int]:
    """Enter a table's lines in the account, by how their codes are written, and give their number on each day."""
    t = mutate(tally(coded, "person_id", "day", "system", "code"), dotted="contains(code, '.')")
    t = summarize(t, ["day", "system", "dotted"], lines="sum(n)::BIGINT", n="count(*)")
    counts, daily = Counter[RowStatus](), Counter[int]()
    for row in records.source.rows(t):
        system = system_of(row["system"]) or ""
        spelled = f"ICD-{'10' if '10' in system else '9'}, {'with' if row['dotted'] else 'without'} a dot"
        counts[RowStatus("used", spelled if system.startswith("icd") else "another kind of code")] += row["n"]
        counts[_REPEAT] += row["lines"] - row["n"]
        daily[row["day"]] += row["n"]
    records.account.enter(f"{name} in the study's years", "all", counts)
    return daily


def count_days(records: Records, table: Table) -> dict[int, int]:
    return {row["day"]: row["n"] for row in records.source.rows(tally(table, "day"))}


def check_coverage(feeds: Mapping[str, Mapping[int, int]], period: Period, advice: str, late_months: int = 0) -> None:
    """`feeds` gives each table's rows by day. A hole in one would hide events, or make members look well.

    Months are counted from the period's first day. The last `late_months` may be thin, as claims are on their way.
    """
    days, first = range(period.first, period.last + 1), pd.Timestamp(as_date(period.first))
    daily = pd.DataFrame(feeds, index=days, dtype=float).fillna(0)
    starts = pd.DatetimeIndex([first + pd.DateOffset(months=at) for at in range(round(period.days / 30.4))])
    month = starts.searchsorted(pd.to_datetime(days, unit="D"), "right") - 1
    yearly, monthly = daily.groupby(starts[month // 12 * 12]).sum(), daily.groupby(starts[month]).sum()
    monthly = monthly.iloc[: len(monthly) - late_months]
    if len(empty := yearly.index[yearly.sum(axis=1) == 0]):
        raise InputError(
            f"The records have no claims or results in {empty[0].year if len(yearly) > 1 else period}. {advice}"
        )
    for name in feeds:
        if yearly[name].max() >= _LEAST_IN_YEAR and not yearly[name].all():
            raise InputError(f"The records have no {name} in {yearly[name].idxmin():%Y}. {advice}")
        usual = np.quantile(monthly[name], 0.75)
        if usual >= _LEAST_IN_MONTH and len(thin := monthly.index[monthly[name] < usual / 10]):
            when = f"{thin[0]:%B %Y}"
            if len(thin) > 1:
                when += f" and {len(thin) - 1} later {'months' if len(thin) > 2 else 'month'}"
            raise InputError(f"The records have almost no {name} in {when}. {advice}")


def late_claims(records: Records, enrollment: Table, feeds: Mapping[str, Mapping[int, int]], period: Period) -> str:
    """A sentence on the feeds that thin out, for the number enrolled, toward the period's end. Blank if none does."""
    starts, ends = (Feed.of(records.source, select(enrollment, day=day)) for day in ("start_day", "end_day + 1"))
    changes = [np.bincount(np.maximum(each.days - period.first, 0), each.rows, period.days) for each in (starts, ends)]
    enrolled = np.cumsum(changes[0][: period.days] - changes[1][: period.days])
    complete = {
        name: Feed(np.fromiter(daily, int), np.fromiter(daily.values(), int)).complete_until(period.last, enrolled)
        for name, daily in feeds.items()
    }
    late = {name: day for name, day in complete.items() if day < period.last}
    return f"The {listed(late)} thin out from {as_date(min(late.values()) + 1):%B %Y}." if late else ""


def lab_feed(records: Records) -> Feed | None:
    tests = ("potassium", *EGFR_TESTS)
    return records.labs(tests, settings=None).feed(*tests) if records.layout.names["labs"] in records.source else None


def last_day(records: Records, labs: Feed | None) -> int:
    """The last on which the records show who is a member: that of the last lab result, or of the last enrollment if
    that ends sooner. It is long ago if either table is lacking."""
    if not labs or (enrollment := records.enrollment()) is None:
        return -NEVER
    (ends,) = records.source.rows(enrollment.aggregate("max(end_day) AS last"))
    return min(latest_day(labs), int(ends["last"]))
