"""What happens to each simulated person, before any of it is written down. Days count from ENTRY_START."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.variables import ADULT_AGE
from nephrisk.simulate.cohort import STUDY_END_DAY, draw_stay
from nephrisk.simulate.hazards import NEVER, Hazards
from nephrisk.simulate.people import People, draw_people
from nephrisk.stats.follow_up import DAYS_PER_YEAR

FIRST_DAY = -731  # two years of look-back
LAST_DAY = STUDY_END_DAY + 91  # the death feed lags behind the others

STORIES = {
    "enters": 0.72,
    "milder_disease": 0.125,
    "child": 0.005,
    "index_before_entry": 0.06,
    "index_after_study": 0.01,
    "left_before_index": 0.005,
    "earlier_transplant": 0.01,
    "earlier_stage_5": 0.005,
    "no_albuminuria": 0.06,
}
FAILURE_KINDS = {"dialysis": 0.68, "transplant": 0.04, "untreated": 0.28}
UNTREATED_RUN_DAYS = 100  # from the first eGFR under 10 to the one that confirms kidney failure


class Events(NamedTuple):
    """Who, as a position in the histories, and on which day."""

    person: Ints
    day: Ints

    def where(self, chosen: Bools) -> "Events":
        return Events(self.person[chosen], self.day[chosen])

    def some(self, share: float, rng: np.random.Generator) -> "Events":
        return self.where(rng.random(len(self.day)) < share)

    def later(self, days: Ints | int) -> "Events":
        return Events(self.person, self.day + days)


def once(chosen: Bools, day: Ints) -> Events:
    """One event for each chosen person."""
    return Events(np.flatnonzero(chosen), day[chosen])


def scattered(first: Ints, last: Ints, per_year: ArrayLike, rng: np.random.Generator) -> Events:
    """Events at a constant rate from each person's first day to their last."""
    days = np.maximum(last - first + 1, 0)
    person = np.repeat(np.arange(len(days)), rng.poisson(np.asarray(per_year) * days / DAYS_PER_YEAR))
    return Events(person, first[person] + rng.integers(days[person]))


def repeated(starts: Events, times: Ints, every: int) -> Events:
    """Each event as a series, `every` days apart."""
    series = np.repeat(np.arange(len(times)), times)
    step = np.arange(len(series)) - (np.cumsum(times) - times)[series]
    return Events(starts.person[series], starts.day[series] + every * step)


def joined(*parts: Events) -> Events:
    return Events(np.concatenate([part.person for part in parts]), np.concatenate([part.day for part in parts]))


@dataclass(frozen=True)
class Histories:
    """`people` are as they were on `index_day`. A day that never comes is NEVER or near it."""

    people: People
    story: NDArray[np.str_]  # one of STORIES
    birth_day: Ints
    first_day: Ints  # of their records
    run_day: Ints  # the first of the unbroken run of eGFR under 45
    index_day: Ints
    failure_day: Ints
    failure_kind: NDArray[np.str_]  # one of FAILURE_KINDS
    death_day: Ints
    leaving_day: Ints
    last_day: Ints  # of their records

    def age(self, events: Events) -> Floats:
        return (events.day - self.birth_day[events.person]) / DAYS_PER_YEAR

    def on_record(self, events: Events) -> Bools:
        return (self.first_day[events.person] <= events.day) & (events.day <= self.last_day[events.person])

    def failed_by(self, kind: str) -> Events:
        return once((self.failure_kind == kind) & (self.failure_day <= self.last_day), self.failure_day)

    def transplants(self) -> Events:
        return joined(once(self.story == "earlier_transplant", self.first_day), self.failed_by("transplant"))


def draw_histories(n: int, rng: np.random.Generator) -> Histories:
    story = rng.choice(list(STORIES), n, p=list(STORIES.values()))
    child, milder, stage_5 = story == "child", story == "milder_disease", story == "earlier_stage_5"
    people = draw_people(n, rng)
    people = replace(
        people,
        age=np.where(child, rng.uniform(3, 7, n), people.age),
        egfr=np.select([milder, stage_5], [rng.uniform(55, 85, n), rng.uniform(16, 20, n)], people.egfr),
    )

    index_day, leaving_day = draw_stay(n, rng)
    stay = leaving_day - index_day
    index_day = np.select(
        [story == "index_before_entry", story == "index_after_study"],
        [rng.integers(FIRST_DAY + 120, 0, n), rng.integers(STUDY_END_DAY + 1, LAST_DAY + 1, n)],
        index_day,
    )
    leaving_day = index_day + np.where(story == "left_before_index", -rng.integers(1, 90, n), stay)
    birth_day = index_day - np.round(people.age * DAYS_PER_YEAR).astype(np.int64)
    first_day = np.maximum(FIRST_DAY, birth_day + np.where(child, 0, int(ADULT_AGE * DAYS_PER_YEAR) + 2))

    # Table 1's qualifying period: a median of 168 days, with quartiles of 112 and 296.
    qualifying = 91 + (130 * rng.weibull(0.7, n)).astype(np.int64) + 120 * stage_5
    run_day = np.maximum(index_day - qualifying, first_day)
    first_day = np.where(story == "earlier_transplant", rng.integers(first_day, run_day + 1), first_day)

    to_failure, to_death = Hazards.of(people).draw_days(rng)
    kind = rng.choice(list(FAILURE_KINDS), n, p=list(FAILURE_KINDS.values()))
    return Histories(
        people,
        story,
        birth_day,
        first_day,
        run_day=np.where(milder, NEVER, run_day),
        index_day=index_day,
        failure_day=index_day + np.where(milder, NEVER, to_failure),
        failure_kind=np.where(to_failure > UNTREATED_RUN_DAYS, kind, "dialysis"),
        death_day=index_day + to_death,
        leaving_day=leaving_day,
        # Someone who left before their index was still tested then, as a visitor.
        last_day=np.minimum(np.minimum(index_day + to_death, np.maximum(leaving_day, index_day)), LAST_DAY),
    )


def draw_admissions(histories: Histories, rng: np.random.Generator) -> Events:
    """The first days of hospital stays with acute kidney injury, all well before any kidney failure."""
    last = np.minimum(histories.last_day, histories.failure_day - 60)
    return scattered(histories.first_day, last, 0.04 + 0.06 * histories.people.cvd, rng)
