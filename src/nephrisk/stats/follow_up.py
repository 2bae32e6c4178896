"""Right-censored outcomes, and the one place that decides when two times are tied."""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arguments import whole_number
from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError

log = logging.getLogger(__name__)

DAYS_PER_YEAR = 365.25
MOST_CODES_FOR_FEW_TIMES = 4
_IN_ONE_UNIT = "Give a duration as a number of days or years, as with (end - start).dt.days."


def snap(times: ArrayLike) -> Floats:
    """Round away floating-point noise, so that 0.1 + 0.2 years is tied with 0.3."""
    return np.round(np.asarray(times, dtype=float), 9)


def as_numbers(given: ArrayLike, what: str, fix: str = _IN_ONE_UNIT) -> Floats:
    """A caller's array, with NaN where it is masked. NumPy alone would turn a duration into its count of ticks."""
    try:
        values = np.asarray(given)
        kinds = set(map(type, values.flat)) if values.dtype == object else {values.dtype.type}
        if kinds.isdisjoint((np.timedelta64, np.datetime64, np.complex64, np.complex128)):
            numbers = values.astype(float)
            return np.where(given.mask, np.nan, numbers) if isinstance(given, np.ma.MaskedArray) else numbers
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must be numbers, with none missing. {fix}")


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
        times, codes = (
            snap(as_numbers(time, "Times")),
            as_numbers(status, "Statuses", "Code censoring 0, and causes 1, 2..."),
        )
        if times.ndim != 1 or times.shape != codes.shape or not times.size:
            raise InputError(f"Give one time and one status a person; got shapes {times.shape} and {codes.shape}.")
        if not np.all(np.isfinite(times) & (times >= 0)):
            raise InputError("Some times are negative or missing. Give each person's time from entry, 0 or more.")
        if not ((codes >= 0) & (codes < 100) & (codes == np.floor(codes))).all():
            raise InputError("Some statuses are not whole numbers from 0 to 99. Code censoring 0, and causes 1, 2...")
        return cls(times, codes.astype(np.int8))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Bools | Ints) -> "FollowUp":
        return FollowUp(self.time[rows], self.status[rows], None if self.person is None else self.person[rows])

    def people(self, rows: Bools | None = None) -> int:
        """The number of people who have any of these rows, or any row at all."""
        return count_people(np.ones(len(self), bool) if rows is None else rows, self.person)

    def for_cause(self, cause: int) -> "FollowUp":
        """The same people, with `cause` coded 1 and every other cause 2."""
        status = np.select([self.status == whole_number(cause, "The cause", 1, 99), self.status > 0], [1, 2], 0)
        return FollowUp(self.time, status.astype(np.int8), self.person)


def count_people(rows: Bools, person: Ints | None) -> int:
    """The number who have any of these rows. Without a person index, each row is one person."""
    return int(np.count_nonzero(rows if person is None else np.bincount(person[rows])))


def check_follow_up(time: ArrayLike, status: ArrayLike) -> FollowUp:
    """The guard of every public function on arrays. Unlike a table's columns, they have no names to tell them by."""
    follow_up = FollowUp.checked(time, status)
    codes = np.flatnonzero(np.bincount(follow_up.status))
    if len(codes) > MOST_CODES_FOR_FEW_TIMES and np.isin(follow_up.time, (0, 1, 2)).all():
        raise InputError("The times look like statuses, and the statuses like times. Give the time first.")
    if codes[0]:  # not refused, since simulated data often has no censoring
        log.warning("No status is 0, so no one is censored. If statuses are coded from 1, subtract 1.")
    return follow_up


def check_times(times: ArrayLike) -> Floats:
    """Times at which to read a curve, in any order and shape."""
    values = as_numbers(times, "The times in `at`")
    if np.isnan(values).any():
        raise InputError("Some times in `at` are missing. Give each as a number.")
    return values


def check_horizons(horizons: ArrayLike) -> Floats:
    """Horizons as an array. They are never reordered, since results are read by position."""
    values = np.atleast_1d(snap(as_numbers(horizons, "Horizons")))
    if values.ndim != 1 or not values.size or not np.all(np.isfinite(values) & (values > 0)):
        raise InputError("Horizons must be one or more times above 0, such as 1,2,3,4,5.")
    if np.any(np.diff(values) <= 0):
        ordered = ",".join(f"{value:g}" for value in np.unique(values))
        raise InputError(f"Horizons must be in rising order, each once: {ordered}.")
    return values
