"""What a chart shows for one input, and the day on which it is judged."""

from dataclasses import dataclass
from datetime import date, timedelta


@dataclass(frozen=True)
class Moment:
    """Today, or an earlier `day`, as the chart stood then."""

    day: date
    past: bool = False

    @property
    def last_result_day(self) -> date:
        # It may already be tomorrow in the time zone in which a result is dated.
        return self.day if self.past else self.day + timedelta(days=1)

    def knows(self, day: date | None) -> bool:
        """Whether a diagnosis, procedure or death counts. Today, they all do, whatever their dates."""
        return day is None or not self.past or day <= self.day

    def days_since(self, day: date) -> int:
        return (self.day - day).days


@dataclass(frozen=True)
class Finding:
    """`value` is in the concept's unit, and `shown` words it. With a `need` there is no risk, even with a value."""

    value: float | str | None = None
    shown: str = ""
    day: date | None = None
    basis: tuple[str, ...] = ()  # references to the resources that it rests on
    need: str = ""  # what is needed, in a few words
    why: str = ""  # and why, in a sentence
    notes: tuple[str, ...] = ()


def figure(value: float) -> str:
    """Three significant figures, or a whole number."""
    return f"{value:,.0f}" if value >= 999.5 else f"{float(f'{value:.3g}'):g}"
