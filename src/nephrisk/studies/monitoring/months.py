"""Spans of calendar days, and those over which records can test a Model."""

from datetime import date, timedelta
from typing import NamedTuple

import pandas as pd

from nephrisk.errors import InputError
from nephrisk.model import Model
from nephrisk.model.population import last_day_of
from nephrisk.records.history import as_date, as_day

QUIET_DAYS = 3  # a month may end with a weekend and a holiday, and still be complete


class Span(NamedTuple):
    """From the `first` day to the `last`, with both."""

    first: date
    last: date

    @classmethod
    def of(cls, period: pd.Period) -> "Span":
        return cls(period.start_time.date(), period.end_time.date())

    @property
    def days(self) -> tuple[float, float]:
        """Its ends as day numbers. They lie between days, so that a rounded time stays on its side."""
        return as_day(self.first) - 0.5, as_day(self.last) + 0.5

    def within(self, other: "Span") -> "Span":
        return Span(max(self.first, other.first), min(self.last, other.last))

    def periods(self, frequency: str) -> dict[str, "Span"]:
        """Its calendar years ("Y"), quarters ("Q") or months ("M"), by name. The first and last may be partial."""
        found = pd.period_range(self.first, self.last, freq=frequency)
        return {str(each): Span.of(each).within(self) for each in found}

    def last_months(self, months: int) -> "Span":
        return Span(max(self.first, Span.of(pd.Period(self.last, "M") - (months - 1)).first), self.last)

    def year_before(self) -> "Span":
        return Span((pd.Timestamp(self.first) - pd.DateOffset(years=1)).date(), self.first - timedelta(1))

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"


def first_day(model: Model, since: date | None) -> date:
    if since:
        return since
    if not model.origin.data_end:
        raise InputError(
            f"{model.name} doesn't say when its data end, as a KFRE or a version 1 file doesn't. Give the first day to "
            "monitor, such as --since 2024-01-01. It should come after the follow-up that the model learned from."
        )
    return as_date(last_day_of(model.origin.data_end) + 1)


def last_complete(day: date) -> date:
    """The end of the last month that is complete by this day."""
    month = Span.of(pd.Period(day, "M"))
    return day if (month.last - day).days <= QUIET_DAYS else month.first - timedelta(1)
