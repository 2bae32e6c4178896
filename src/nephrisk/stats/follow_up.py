"""Right-censored outcomes, and the one place that decides when two times are tied."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arguments import whole_number
from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError

DAYS_PER_YEAR = 365.25


def snap(times: ArrayLike) -> Floats:
    """Round away floating-point noise, so that 0.1 + 0.2 years is tied with 0.3."""
    return np.round(np.asarray(times, dtype=float), 9)


@dataclass(frozen=True)
class FollowUp:
    """Each row's time, and what ended it: 0 for censoring, else the cause from 1. Scores are of cause 1.

    `person` numbers the person of each row, from 0 and perhaps with gaps. Without it, each row is one person.
    """

    time: Floats
    status: Ints
    person: Ints | None = None

    @classmethod
    def checked(cls, time: ArrayLike, status: ArrayLike) -> "FollowUp":
        try:
            times, codes = snap(time), np.asarray(status, dtype=float)
        except (TypeError, ValueError):
            raise InputError("Times and statuses must be numbers, with none missing. Code censoring 0.") from None
        if times.ndim != 1 or times.shape != codes.shape or not times.size:
            raise InputError(f"Give one time and one status a person; got shapes {times.shape} and {codes.shape}.")
        if not np.all(np.isfinite(times) & (times >= 0)):
            raise InputError("Some times are negative or missing. Give each person's time from entry, 0 or more.")
        if not np.isin(codes, np.arange(100)).all():
            raise InputError("Some statuses are not whole numbers from 0 to 99. Code censoring 0, and causes 1, 2...")
        return cls(times, codes.astype(np.int8))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Bools | Ints) -> "FollowUp":
        return FollowUp(self.time[rows], self.status[rows], None if self.person is None else self.person[rows])

    def people(self, rows: Bools | None = None) -> int:
        """The number of people who have any of these rows, or any row at all."""
        if self.person is None:
            return len(self) if rows is None else int(np.count_nonzero(rows))
        return int(np.count_nonzero(np.bincount(self.person if rows is None else self.person[rows])))

    def for_cause(self, cause: int) -> "FollowUp":
        """The same people, with `cause` coded 1 and every other cause 2."""
        status = np.select([self.status == whole_number(cause, "The cause", 1, 99), self.status > 0], [1, 2], 0)
        return FollowUp(self.time, status.astype(np.int8), self.person)


def check_horizons(horizons: ArrayLike) -> Floats:
    """Horizons as an array. They are never reordered, since results are read by position."""
    try:
        values = np.atleast_1d(snap(horizons))
    except (TypeError, ValueError):
        raise InputError("Horizons must be numbers, such as [1, 2, 5].") from None
    if values.ndim != 1 or not values.size or not np.all(np.isfinite(values) & (values > 0)):
        raise InputError("Horizons must be one or more times above 0, such as 1,2,3,4,5.")
    if np.any(np.diff(values) <= 0):
        ordered = ",".join(f"{value:g}" for value in np.unique(values))
        raise InputError(f"Horizons must be in rising order, each once: {ordered}.")
    return values
