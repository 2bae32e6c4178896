"""Which laboratory results count, and the one value that stands for each day's."""

from dataclasses import dataclass, replace

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G, acr_from_pcr
from nephrisk.clinical.criteria import ALBUMINURIA_DAYS, BLOOD_TEST_DAYS, CKD_EGFR, LONGEST_STAY_DAYS
from nephrisk.clinical.egfr import Equation, ckd_epi
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, EGFR_TESTS, TESTS, dipstick_position
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS
from nephrisk.features import once_a_history
from nephrisk.records.history import (
    EMERGENCY,
    INPATIENT,
    NEVER,
    OUTPATIENT,
    SIGNS,
    TEST_NUMBERS,
    UNKNOWN,
    Events,
    History,
    PersonDays,
    Results,
    Visits,
    starts_of,
    take,
)
from nephrisk.stats.follow_up import DAYS_PER_YEAR

_BELOW = np.array([test.below for test in TESTS.values()])
_UNREADABLE = 7  # the last of ranks


@dataclass(frozen=True)
class DailyResults(Events):
    """A row for each day's outpatient results, and another for its other results.

    The value lies from `low` to `high`, which differ if it was reported as a bound, and are NaN if none could be read.
    """

    test: Ints
    outpatient: Bools
    low: Floats
    high: Floats

    @property
    def counts(self) -> Bools:
        return np.asarray(self.outpatient & ~np.isnan(self.low))

    @property
    def value(self) -> Floats:
        return np.where(self.low == self.high, self.low, np.nan)

    def days(self, rows: Ints) -> Ints:
        """The day of each of these rows. A row of -1 is older than any."""
        return take(self.day, rows, -NEVER)


def age(history: History, at: PersonDays | Events) -> Floats:
    return (at.day - history.birth_day[at.person]) / DAYS_PER_YEAR


def stays(history: History, setting: int) -> Visits:
    visits = history.visits[history.visits.setting == setting]
    return replace(visits, end_day=np.minimum(visits.end_day, visits.day + LONGEST_STAY_DAYS))


@once_a_history
def settings(history: History) -> Ints:
    """Each result's setting. One that is dated within a stay in hospital is not an outpatient's, whatever it says."""
    results, found = history.results, history.results.setting
    for setting in (INPATIENT, EMERGENCY, UNKNOWN):
        if (history.visits.setting == setting).any():
            own = stays(history, setting)
            reach = take(own.reach(), own.latest(PersonDays(results.person, results.day)), -NEVER)
            found = np.where((found == OUTPATIENT) & (results.day <= reach), setting, found)
    return found


def adult_results(history: History, *tests: str) -> Results:
    results = replace(history.results, setting=settings(history))
    results = results[results.is_of(*tests)]
    years = age(history, results)
    outside = (years < ADULT_AGE) | (years > CONCEPTS["age"].possible[1])
    return results[~outside] if outside.any() else results


def in_any_setting(history: History) -> History:
    """The same history, in which every result counts as an outpatient's."""
    results = replace(history.results, setting=np.full_like(history.results.setting, OUTPATIENT))
    return replace(history, results=results, visits=Visits.none())


def _best_of_day(results: Results, rank: Ints, series: Ints | int = 0, values: Floats | None = None) -> list[Ints]:
    """The rows of the lowest rank on each day, in order of `values`; where each day's begin; and how many they are.

    Outpatient results are taken apart from the others, and so is each series.
    """
    group = (results.key * len(TESTS) + series) * 2 + (results.setting != OUTPATIENT)
    ranked = group * (_UNREADABLE + 1) + np.where(np.isnan(results.value), _UNREADABLE, rank)
    order = np.argsort(ranked, kind="stable") if values is None else np.lexsort((values, ranked))
    first, ranked = starts_of(group[order]), ranked[order]
    best = ranked == ranked[first][first.cumsum() - 1]
    rows, starts = order[best], first[best].nonzero()[0]
    return [rows, starts, np.diff(starts, append=len(rows))]


def _daily(results: Results, rows: Ints, low: Floats, high: Floats) -> DailyResults:
    outpatient = results.setting[rows] == OUTPATIENT
    return DailyResults(results.person[rows], results.day[rows], results.test[rows], outpatient, low, high)


@once_a_history
def daily_egfr(history: History, equation: Equation) -> DailyResults:
    """Each day's mean eGFR: from creatinine, or else as reported. A value outranks a bound.

    Without the person's sex, it is known only to lie between a woman's and a man's.
    """
    results = adult_results(history, *EGFR_TESTS)
    reported = results.test == TEST_NUMBERS["egfr"]

    def egfr_as(male: float) -> Floats:
        sex = np.nan_to_num(history.male, nan=male)[results.person]
        return np.where(reported, results.value, ckd_epi(results.value, age(history, results), sex, equation))

    least, sign = egfr_as(0), np.where(reported, results.sign, -results.sign)
    most = egfr_as(1) if np.isnan(history.male[results.person]).any() else least
    low = np.where(sign < 0, 0, least)
    high = np.where(sign > 0, np.inf, np.where(sign == SIGNS["<"], TESTS["egfr"].below * most, most))
    rows, starts, sizes = _best_of_day(results, 2 * (sign != 0) + reported)
    return _daily(results, rows[starts], *(np.add.reduceat(side[rows], starts) / sizes for side in (low, high)))


def is_normal(egfr: DailyResults) -> Bools:
    """Whether each is CKD_EGFR or more, which laboratories also report as ">59"."""
    return np.asarray(egfr.low >= CKD_EGFR - np.isinf(egfr.high))


def is_untested(history: History, equation: Equation) -> Bools:
    """For each person, whether they have no outpatient eGFR at all."""
    daily = daily_egfr(history, equation)
    return np.asarray(daily.first_day(len(history), daily.counts) == NEVER)


def counted_values(results: Results) -> Floats:
    """A result "<x" counts as its test's share of x. A dipstick's is its grade, as a position in DIPSTICK_MG_DL."""
    values = np.where(results.sign < 0, results.value * _BELOW[results.test], results.value)
    grades = dipstick_position(values)
    return np.where((results.test == TEST_NUMBERS["dipstick"]) & ~np.isnan(values), grades, values)


def as_acr(test: Ints | int, values: Floats) -> Floats:
    """The ACR that counted values of each urine test stand for."""
    is_grade = (test == TEST_NUMBERS["dipstick"]) & ~np.isnan(values)
    of_grade = np.array(list(DIPSTICK_ACR_MG_G.values()))[np.where(is_grade, values, 0).astype(int)]
    return np.where(is_grade, of_grade, np.where(test == TEST_NUMBERS["pcr"], acr_from_pcr(values), values))


@once_a_history
def daily_urine(history: History) -> DailyResults:
    """Each day's median of each urine test, in its own terms: see `as_acr`. Of grades, it is the lower middle one."""
    results = adult_results(history, *ALBUMINURIA_TESTS)
    values = counted_values(results)
    rows, starts, sizes = _best_of_day(results, np.zeros_like(results.test), results.test, values)
    lower, upper = rows[starts + (sizes - 1) // 2], rows[starts + sizes // 2]
    upper = np.where(results.test[lower] == TEST_NUMBERS["dipstick"], lower, upper)
    median = (values[lower] + values[upper]) / 2
    return _daily(results, lower, median, median)


@once_a_history
def daily_mean(history: History, test: str) -> DailyResults:
    """Of a blood test, for which a bound is as good as unreadable."""
    results = adult_results(history, test)
    results = replace(results, value=np.where(results.sign == 0, results.value, np.nan))
    rows, starts, sizes = _best_of_day(results, np.zeros_like(results.test))
    mean = np.add.reduceat(results.value[rows], starts) / sizes
    return _daily(results, rows[starts], mean, mean)


def latest_result(daily: DailyResults, at: PersonDays, most_days: int, among: Bools | bool = True) -> Ints:
    """The row of the latest readable outpatient result that is recent enough, or -1."""
    rows = daily.latest(at, daily.counts & among)
    return np.where(at.day - daily.days(rows) <= most_days, rows, -1)


def latest_blood_test(daily: DailyResults, at: PersonDays) -> Ints:
    return latest_result(daily, at, BLOOD_TEST_DAYS)


def latest_urine_test(daily: DailyResults, at: PersonDays) -> Ints:
    """The latest ACR of three years, else the latest PCR, else the latest dipstick."""
    rows = np.full(len(at.day), -1)
    for test in ALBUMINURIA_TESTS:
        if (rows < 0).any():
            rows = np.where(
                rows < 0, latest_result(daily, at, ALBUMINURIA_DAYS, daily.test == TEST_NUMBERS[test]), rows
            )
    return rows
