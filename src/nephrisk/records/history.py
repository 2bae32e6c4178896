"""People's histories as arrays: what every source of records becomes, and every clinical rule reads.

A day is a whole number of days since 1970. A person is a position in the History, from 0.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.lab_tests import TESTS

EPOCH = date(1970, 1, 1)
NEVER = 1_000_000  # a day after all others, which also stands for placeholders such as 9999-12-31
_DAYS_A_PERSON = 2**23

# A result's setting is UNKNOWN if it can't be vouched for as final, or as from any one setting.
SETTING_NAMES = ("outpatient", "inpatient", "emergency", "problem_list", "pharmacy", "unknown")
OUTPATIENT, INPATIENT, EMERGENCY, PROBLEM_LIST, PHARMACY, UNKNOWN = range(len(SETTING_NAMES))
TEST_NUMBERS = {name: number for number, name in enumerate(TESTS)}
SIGNS = {"<": -2, "<=": -1, "": 0, ">=": 1, ">": 2}
REGISTERED_DIALYSIS = "registered_dialysis"  # a registry's rows stand among the codes, as if from this list


def as_day(when: date) -> int:
    return (when - EPOCH).days


def as_date(day: int) -> date:
    return EPOCH + timedelta(days=int(day))


class PersonDays(NamedTuple):
    """The days on which rules are asked for. A person may have any number, in any order."""

    person: Ints
    day: Ints

    def where(self, kept: Bools) -> "PersonDays":
        return PersonDays(self.person[kept], self.day[kept])


def sort_key(person: Ints, day: Ints | int) -> Ints:
    return person.astype(np.int64) * _DAYS_A_PERSON + day


def starts_of(keys: Ints) -> Bools:
    """Whether each key differs from the one before it."""
    starts = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def ranges(starts: Ints | int, sizes: Ints) -> tuple[Ints, Ints]:
    """So many whole numbers from each start, laid end to end: which range each is in, and the number."""
    which = np.arange(len(sizes)).repeat(sizes)
    return which, np.arange(len(which)) + (starts + sizes - sizes.cumsum())[which]


def take(values: NDArray[Any], rows: Ints, otherwise: float) -> NDArray[Any]:
    """The values at these rows, where a row of -1 gives `otherwise`."""
    return np.where(rows < 0, otherwise, values[rows]) if len(values) else np.full(len(rows), otherwise)


@dataclass(frozen=True)
class Events:
    """Rows in order of person and day. Each field is an array with a value for each row."""

    person: Ints
    day: Ints

    @classmethod
    def of(cls, columns: Mapping[str, ArrayLike]) -> Self:
        """From columns in any order of rows."""
        events = cls(**{each.name: np.asarray(columns[each.name]) for each in fields(cls)})
        return events[np.argsort(events.key, kind="stable")] if np.any(np.diff(events.key) < 0) else events

    @classmethod
    def none(cls) -> Self:
        return cls(*(np.empty(0, bool if each.type is Bools else np.int64) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.day)

    def __getitem__(self, rows: Bools | Ints | slice) -> Self:
        return type(self)(*(getattr(self, name)[rows] for name in self.__dataclass_fields__))

    @cached_property
    def key(self) -> Ints:
        return sort_key(self.person, self.day)

    def latest(self, at: PersonDays, among: Bools | None = None) -> Ints:
        """The person's last row on or before each day, or -1."""
        rows = np.arange(len(self)) if among is None else among.nonzero()[0]
        found = take(rows, self.key[rows].searchsorted(sort_key(*at), "right") - 1, -1)
        return np.where(take(self.person, found, -1) == at.person, found, -1)

    def between(self, person: Ints, first: Ints | int, last: Ints | int) -> tuple[Ints, Ints]:
        """Every row in each span of days, in order: the span's position, and the row's."""
        starts = self.key.searchsorted(sort_key(person, first))
        return ranges(starts, np.maximum(self.key.searchsorted(sort_key(person, last), "right") - starts, 0))

    def first_day(self, people: int, among: Bools, days: Ints | None = None) -> Ints:
        """Each person's earliest day, or earliest of `days`, among these rows. NEVER if they have none."""
        first = np.full(people, NEVER)
        np.minimum.at(first, self.person[among], (self.day if days is None else days)[among].astype(first.dtype))
        return first

    def gaps(self) -> Ints:
        """The days since the person's row before. A person's first row has more than NEVER."""
        return np.diff(self.key, prepend=-_DAYS_A_PERSON)


@dataclass(frozen=True)
class Results(Events):
    """`value` is in the test's own unit, as reported, and NaN if it can't be read. A dipstick's is in mg/dL."""

    test: Ints  # of TEST_NUMBERS
    value: Floats
    sign: Ints  # of SIGNS
    setting: Ints

    def is_of(self, *tests: str) -> Bools:
        wanted = np.zeros(len(TEST_NUMBERS), bool)
        wanted[[TEST_NUMBERS[name] for name in tests]] = True
        return wanted[self.test]


@dataclass(frozen=True)
class Spans(Events):
    """Each includes both its `day` and its `end_day`, which is NEVER while it lasts."""

    end_day: Ints

    def reach(self) -> Ints:
        """The last day that the person's spans cover, up to and including each row."""
        offset = sort_key(self.person, 0)
        return np.maximum.accumulate(offset + self.end_day) - offset

    def covered_before(self) -> Ints:
        """The last day that the person's earlier spans cover."""
        return np.where(starts_of(self.person), -NEVER, np.roll(self.reach(), 1))


@dataclass(frozen=True)
class Visits(Spans):
    setting: Ints


@dataclass(frozen=True)
class Codes(Visits):
    """Diagnoses and procedures. One that is only suspected, or known only by its wording, is not `confirmed`."""

    lists: Ints  # a bit for each of the History's `code_lists`
    confirmed: Bools


@dataclass(frozen=True)
class Fills(Events):
    """Paid dispensings of the drugs that move potassium. A `supply` or `dose` that is not known is NaN."""

    classes: Ints  # a bit for each of drugs.CLASSES
    ingredient: Ints  # a RAAS inhibitor's position in drugs.MAXIMUM_MG, or past its end; -1 for other drugs
    supply: Floats  # in days
    dose: Floats  # in mg a day


@dataclass(frozen=True)
class History:
    """Some people's whole records. `birth_day` and `male` are NaN if not known, and `death_day` NEVER for the living.

    `absences` run from each day after a person was last observed, to the day before they were again.
    `details` holds what the source knows of each person besides, such as `id`.
    """

    birth_day: Floats
    male: Floats
    death_day: Ints
    results: Results = field(default_factory=Results.none)
    codes: Codes = field(default_factory=Codes.none)
    code_lists: tuple[str, ...] = ()
    visits: Visits = field(default_factory=Visits.none)
    absences: Spans = field(default_factory=Spans.none)
    enrollment: Spans = field(default_factory=Spans.none)
    fills: Fills = field(default_factory=Fills.none)
    details: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    derived: dict[Any, Any] = field(default_factory=dict, init=False)  # see `features.once_a_history`

    def __len__(self) -> int:
        return len(self.death_day)

    def on(self, day: Ints | int) -> PersonDays:
        """One day for each person."""
        return PersonDays(np.arange(len(self)), np.full(len(self), day))

    def is_coded(self, *lists: str) -> Bools:
        """Which of `codes` are in any of these lists."""
        return np.asarray(self.codes.lists & sum({1 << self.code_lists.index(name) for name in lists}) != 0)

    def window(self, person: Ints, first: Ints, last: Ints) -> "History":
        """What happened in each span of days, as if each span were a person. Enrollment is cut to fit."""

        def within(events: Any, start: Ints | int = first) -> Any:
            span, rows = events.between(person, start, last)
            return replace(events[rows], person=span)

        spans = within(self.enrollment, -NEVER)
        spans = Spans(
            spans.person, np.maximum(spans.day, first[spans.person]), np.minimum(spans.end_day, last[spans.person])
        )
        return History(
            self.birth_day[person],
            self.male[person],
            self.death_day[person],
            within(self.results),
            within(self.codes),
            self.code_lists,
            within(self.visits),
            enrollment=spans[spans.day <= spans.end_day],
            fills=within(self.fills),
        )
