"""Runs of low eGFR, kidney replacement, and the follow-up that they and death end."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Bools, Ints
from nephrisk.clinical.criteria import CHRONIC_DAYS, DIALYSIS_GAP_DAYS, FAILURE_EGFR, REPLACEMENT_LISTS
from nephrisk.clinical.egfr import Equation
from nephrisk.features import once_a_history
from nephrisk.features.results import daily_egfr
from nephrisk.records.history import NEVER, REGISTERED_DIALYSIS, Events, History, PersonDays, starts_of

CODE_LISTS = (*REPLACEMENT_LISTS, REGISTERED_DIALYSIS)


@dataclass(frozen=True)
class Runs(Events):
    """The days whose outpatient eGFR is in a run below some limit."""

    row: Ints  # of the daily eGFR
    start: Ints  # the run's first day

    @property
    def chronic(self) -> Bools:
        return np.asarray(self.day - self.start > CHRONIC_DAYS)


def _series_starts(events: Events, begins: Bools) -> Ints:
    """The day on which each row's series began. A person's first row must begin one."""
    return np.asarray(events.day[begins][begins.cumsum() - 1])


@once_a_history
def runs_below(history: History, limit: float, equation: Equation) -> Runs:
    """Any other result breaks a run, but for a bound that says nothing of it, such as "<60" for a limit of 45."""
    daily = daily_egfr(history, equation)
    below = daily.counts & (daily.high < limit)
    breaks = (daily.counts & ~below & (daily.low > 0)).cumsum()
    rows = below.nonzero()[0]
    days = Events(daily.person[rows], daily.day[rows])
    return Runs(days.person, days.day, rows, _series_starts(days, starts_of(days.person) | starts_of(breaks[rows])))


def first_chronic_day(history: History, limit: float, equation: Equation) -> Ints:
    """For each person, the day of the test that first takes a run below the limit past 90 days."""
    runs = runs_below(history, limit, equation)
    return runs.first_day(len(history), runs.chronic)


class Replacement(NamedTuple):
    """For each person, the day on which kidney replacement began, and the first on which their records showed it.

    `unconfirmed` are the treatments of those who are alive, and whose records don't show it yet.
    """

    began: Ints
    known: Ints
    unconfirmed: Events


@once_a_history
def kidney_replacement(history: History) -> Replacement:
    """A transplant, or maintenance dialysis. That dates from a registry's row, or else from the first of a series of
    treatments that spans over 90 days, or that is coded as care for end-stage disease.

    A code for being on dialysis, such as Z99.2, counts as one treatment.
    """
    codes, people = history.codes, len(history)

    def coded(*lists: str) -> Bools:
        return history.is_coded(*lists) & codes.confirmed

    def that_day(*lists: str) -> Bools:
        return np.isin(codes.key, codes.key[coded(*lists)])

    treated = coded("dialysis", "dialysis_status", "eskd_dialysis") & ~that_day("acute_dialysis")
    sessions = Events(codes.person[treated], codes.day[treated])
    start = _series_starts(sessions, sessions.gaps() > DIALYSIS_GAP_DAYS)
    maintenance = that_day("eskd_dialysis", "eskd")[treated] | (sessions.day - start > CHRONIC_DAYS)
    registered, transplant = (
        codes.first_day(people, coded(name)) for name in (REGISTERED_DIALYSIS, "kidney_transplant")
    )
    dialysis = np.where(registered < NEVER, registered, sessions.first_day(people, maintenance, start))
    known = np.minimum.reduce([registered, sessions.first_day(people, maintenance), transplant])
    undecided = (known == NEVER) & (history.death_day == NEVER)
    return Replacement(np.minimum(dialysis, transplant), known, sessions[undecided[sessions.person]])


def last_day_present(history: History, at: PersonDays) -> Ints:
    """The day on which they next leave the region, or did leave it, if they are not back by then. Else NEVER."""
    span, rows = history.absences.between(at.person, -NEVER, NEVER)
    absences = history.absences[rows]
    return Events(span, absences.day - 1).first_day(len(at.day), absences.end_day >= at.day[span])


class Outcomes(NamedTuple):
    """The `days` to the first of kidney failure (`status` 1), death (2) and censoring (0); and likewise to death."""

    days: Ints
    status: Ints
    death_days: Ints
    death: Bools


def outcomes_after(history: History, at: PersonDays, study_end: int, equation: Equation) -> Outcomes:
    """Kidney failure on the day of death is kidney failure. Dialysis that had begun already dates from that day."""
    death_day = history.death_day[at.person]
    last_day = np.minimum(np.minimum(death_day, last_day_present(history, at)), study_end)
    failure_day = np.minimum(first_chronic_day(history, FAILURE_EGFR, equation), kidney_replacement(history).began)
    failure_day = np.maximum(failure_day[at.person], at.day)
    died = death_day == last_day
    status = np.select([failure_day <= last_day, died], [1, 2], 0)
    return Outcomes(np.minimum(failure_day, last_day) - at.day, status, last_day - at.day, died)
