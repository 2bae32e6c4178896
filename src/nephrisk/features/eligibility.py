"""Who enters a cohort and when, who can have no risk of kidney failure, and when a risk is held back."""

import math
from collections.abc import Collection, Mapping
from enum import IntEnum, auto
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical import criteria
from nephrisk.clinical.criteria import CHRONIC_DAYS
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS
from nephrisk.clinical.predictors import TRENDS
from nephrisk.features import once_a_patient
from nephrisk.features.kidney_failure import first_chronic_day, runs_below
from nephrisk.features.predictors import TESTS_OF, measurement, predictor
from nephrisk.features.results import DailyResults, as_acr, daily_egfr
from nephrisk.records.history import NEVER, REGISTERED_DIALYSIS, TEST_NUMBERS, History, PersonDays, take

# In order of precedence, the code lists that rule a risk out. Here a doubtful record counts too.
REPLACEMENT_SIGNS = {
    "transplant": ("kidney_transplant",),
    "end_stage": ("eskd_dialysis", "eskd", REGISTERED_DIALYSIS),
    "dialysis": ("dialysis", "dialysis_status", "acute_dialysis"),
}


Study: TypeAlias = Literal["prognosis", "dynamic"]


class Scope(NamedTuple):
    """Whom a Model is for, as far as a history shows: those under `egfr_ceiling`, by the rules of its `study`."""

    equation: Equation
    egfr_ceiling: float = math.inf
    study: Study | None = None

    @property
    def chronic_egfr(self) -> float:
        """The eGFR below which they must have been for over 90 days."""
        return criteria.ENTRY_EGFR if self.study == "dynamic" else min(self.egfr_ceiling, criteria.CKD_EGFR)


class Doubt(IntEnum):
    """Why a measured predictor can't be scored."""

    NONE = 0
    UNREADABLE = auto()  # the latest result is, and an older one never stands in for it
    MISSING = auto()
    TOO_OLD = auto()
    BOUND = auto()  # the eGFR is reported only as a bound, such as <60
    NOT_CHRONIC = auto()
    SUDDEN_FALL = auto()
    WORSE_SINCE = auto()  # by a result that is not an outpatient's
    DISAGREES = auto()  # with a later urine test


class Doubts(NamedTuple):
    """For each day asked, a Doubt, and the row of the daily results that raises it, or -1."""

    doubt: Ints
    row: Ints


def index_day(history: History, equation: Equation) -> Ints:
    """For each person, the first test that is over 90 days into a run below 45, and is 15 or more (Liu et al. 2024)."""
    runs = runs_below(history, criteria.ENTRY_EGFR, equation)
    in_range = daily_egfr(history, equation).low[runs.row] >= criteria.STAGE_G5_EGFR
    return runs.first_day(len(history), runs.chronic & in_range)


@once_a_patient
def past_prediction(history: History, at: PersonDays, equation: Equation) -> dict[str, Bools]:
    """In order of precedence, whether they have died, have each of REPLACEMENT_SIGNS, or have kidney failure by eGFR.

    Dialysis for an acute injury is brief, and long over by the time that CKD can be judged. It alone doesn't count.
    """
    codes, people = history.codes, len(history)
    first = {name: codes.first_day(people, history.is_coded(*lists)) for name, lists in REPLACEMENT_SIGNS.items()}
    days = {
        "death": history.death_day,
        **first,
        "low_egfr": first_chronic_day(history, criteria.FAILURE_EGFR, equation),
    }
    found = {name: day[at.person] <= at.day for name, day in days.items()}
    if found["dialysis"].any():
        sessions = codes[history.is_coded(*REPLACEMENT_SIGNS["dialysis"])]
        last = take(sessions.reach(), sessions.latest(at), -NEVER)
        lasting = sessions[~np.isin(sessions.key, codes.key[history.is_coded("acute_dialysis")])]
        began = lasting.first_day(people, np.ones(len(lasting), bool))[at.person]
        is_long = take(lasting.reach(), lasting.latest(at), -NEVER) - began > CHRONIC_DAYS
        found["dialysis"] &= (at.day - last <= CHRONIC_DAYS) | is_long
    return found


def outside_study(history: History, at: PersonDays, scope: Scope) -> dict[str, Bools]:
    """Whether they are over a year past the index of a Model that was trained at entry; and whether, for one that was
    trained on landmarks, their eGFR is 45 or more and has never been chronically lower."""
    if scope.study == "prognosis":
        return {"past_entry": at.day - index_day(history, scope.equation)[at.person] > criteria.ENTRY_MODEL_DAYS}
    if scope.study == "dynamic":
        daily, rows = measurement(history, at, "egfr", scope.equation)
        return {"never_low": (take(daily.low, rows, 0) >= criteria.ENTRY_EGFR) & ~has_been_low(history, at, scope)}
    return {}


def has_been_low(history: History, at: PersonDays, scope: Scope) -> Bools:
    return np.asarray(first_chronic_day(history, scope.chronic_egfr, scope.equation)[at.person] <= at.day)


@once_a_patient
def current_value(history: History, at: PersonDays, name: str, equation: Equation) -> Floats:
    """A predictor as it stands on any day, when an older result never stands in for a later, unreadable one."""
    values, measured = predictor(history, at, name, equation), TRENDS[name][0] if name in TRENDS else name
    if measured not in TESTS_OF:
        return values
    daily, rows = measurement(history, at, measured, equation)
    return np.where(_lacking(daily, at, rows, measured)[Doubt.UNREADABLE] < 0, values, np.nan)


@once_a_patient
def doubts(history: History, at: PersonDays, name: str, scope: Scope) -> Doubts:
    """The first reason, if any, to hold back a risk that rests on this measured predictor."""
    daily, rows = measurement(history, at, name, scope.equation)
    found = _lacking(daily, at, rows, name)
    if name == "egfr":
        found |= {
            Doubt.BOUND: np.where(np.isnan(take(daily.value, rows, 0)), rows, -1),
            Doubt.NOT_CHRONIC: _acute_run(history, at, rows, scope),
            Doubt.SUDDEN_FALL: _fallen_from(daily, at, rows),
            Doubt.WORSE_SINCE: _worse_since(daily, at, rows),
        }
    elif name == "acr_mg_g":
        found[Doubt.DISAGREES] = _disagreeing(daily, at, rows)
    doubt, row = np.where(rows < 0, Doubt.MISSING, Doubt.NONE), np.full(len(rows), -1)
    for each, own in reversed(found.items()):
        doubt, row = np.where(own < 0, doubt, int(each)), np.where(own < 0, row, own)
    return Doubts(doubt, row)


def doubts_of(history: History, at: PersonDays, measured: Collection[str], scope: Scope) -> dict[str, Ints]:
    return {name: doubts(history, at, name, scope).doubt for name in measured}


def is_held_back(doubted: Mapping[str, Ints]) -> Bools:
    """From `doubts_of`, whether a risk must wait for a repeat of a test that is not overdue."""
    egfr, acr = (doubted.get(name, Doubt.NONE) for name in ("egfr", "acr_mg_g"))
    return np.asarray(~np.isin(egfr, [Doubt.NONE, Doubt.MISSING, Doubt.TOO_OLD]) | (acr == Doubt.DISAGREES))


def _lacking(daily: DailyResults, at: PersonDays, rows: Ints, name: str) -> dict[Doubt, Ints]:
    newest = np.where(rows < 0, daily.latest(at, daily.counts), rows)
    most_days = criteria.ALBUMINURIA_DAYS if name == "acr_mg_g" else criteria.BLOOD_TEST_DAYS
    span, later = daily.between(at.person, np.maximum(daily.days(newest) + 1, at.day - most_days), at.day)
    unreadable = daily.outpatient[later] & np.isnan(daily.low[later])
    if name == "acr_mg_g":  # a lesser test would not have been used anyway
        unreadable &= daily.test[later] <= take(daily.test, rows, len(TEST_NUMBERS))[span]
    return {Doubt.UNREADABLE: _last(at, span, later, unreadable), Doubt.TOO_OLD: np.where(rows < 0, newest, -1)}


def _last(at: PersonDays, span: Ints, rows: Ints, holds: Bools) -> Ints:
    """For each day asked, the last of its rows for which something holds, or -1."""
    last = np.full(len(at.day), -1)
    np.maximum.at(last, span[holds], rows[holds])
    return last


def _acute_run(history: History, at: PersonDays, rows: Ints, scope: Scope) -> Ints:
    """The first of a run of low results that has not yet passed 90 days. For landmarks, any earlier run will do."""
    daily, runs = daily_egfr(history, scope.equation), runs_below(history, scope.chronic_egfr, scope.equation)
    own = runs.latest(at)
    acute = (take(runs.row, own, -1) == rows) & ~take(runs.chronic, own, True)
    if scope.study == "dynamic":
        acute &= ~has_been_low(history, at, scope)
    return np.where(acute, daily.latest(PersonDays(at.person, take(runs.start, own, -NEVER)), daily.counts), -1)


def _fallen_from(daily: DailyResults, at: PersonDays, rows: Ints) -> Ints:
    """A much higher result of the 90 days before; or the one before those, until the new level has lasted a week."""
    day, egfr = daily.days(rows), take(daily.high, rows, np.nan)
    span, earlier = daily.between(at.person, day - criteria.BLOOD_TEST_DAYS, day - 1)
    counts, gaps = daily.counts[earlier], day[span] - daily.day[earlier]
    recent = counts & (gaps <= CHRONIC_DAYS)
    unsettled = _last(at, span, earlier, recent & (gaps > criteria.ACUTE_DAYS)) < 0
    before = np.where(unsettled, _last(at, span, earlier, counts & ~recent), -1)
    higher = egfr[span] <= (1 - criteria.SUDDEN_FALL) * daily.low[earlier]
    return _last(at, span, earlier, higher & (recent | (earlier == before[span])))


def _worse_since(daily: DailyResults, at: PersonDays, rows: Ints) -> Ints:
    span, later = daily.between(at.person, daily.days(rows) + 1, at.day)
    worse = daily.high[later] <= (1 - criteria.SUDDEN_FALL) * take(daily.low, rows, np.nan)[span]
    return _last(at, span, later, worse & ~daily.outpatient[later])


def _disagreeing(daily: DailyResults, at: PersonDays, rows: Ints) -> Ints:
    """The latest of a lesser test if it clearly disagrees, or of any test outside the clinic if it is clearly worse."""
    span, later = daily.between(at.person, np.where(rows < 0, NEVER, daily.days(rows) + 1), at.day)
    found = np.full(len(rows), -1)
    if not len(later):
        return found
    acr = np.maximum(as_acr(daily.test, daily.low), criteria.NORMAL_ACR)
    for test in ALBUMINURIA_TESTS:
        for outpatient in (True, False):
            own = (daily.test == TEST_NUMBERS[test]) & (daily.outpatient == outpatient) & ~np.isnan(acr)
            last = _last(at, span, later, own[later])
            rise, factor = take(acr, last, np.nan) / acr[rows], criteria.DISAGREEING_FACTORS[test]
            found = np.where((found < 0) & ((rise >= factor) | (outpatient & (1 / rise >= factor))), last, found)
    return found
