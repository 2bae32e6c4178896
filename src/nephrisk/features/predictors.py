"""The value of each predictor on a day."""

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.clinical.albuminuria import ACR_FLOOR_MG_G
from nephrisk.clinical.criteria import ADMISSION_DAYS, CONDITIONS, DIABETES_DAYS
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, BLOOD_TESTS, EGFR_TESTS, TESTS
from nephrisk.clinical.predictors import TRENDS
from nephrisk.features import once_a_patient, results
from nephrisk.features.results import DailyResults
from nephrisk.records.history import INPATIENT, PROBLEM_LIST, TEST_NUMBERS, History, PersonDays, take
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.stats.trends import WINDOW_YEARS, Trend, weighted_trend

# The tests behind each predictor that is measured.
TESTS_OF = {"egfr": EGFR_TESTS, "acr_mg_g": ALBUMINURIA_TESTS, **{TESTS[name].concept: (name,) for name in BLOOD_TESTS}}
PREDICTORS = ("age", "sex", *TESTS_OF, *CONDITIONS, *TRENDS, "admissions")


def predictor(history: History, at: PersonDays, name: str, equation: Equation) -> Floats:
    """One of PREDICTORS, in its concept's unit, or NaN. Male and yes are 1."""
    if name == "age":
        return results.age(history, at)
    if name == "sex":
        return history.male[at.person]
    if name in CONDITIONS:
        return np.asarray(diagnosis_day(history, name)[at.person] <= at.day, float)
    if name == "admissions":
        return admissions(history, at)
    if name in TRENDS:
        measured, summary = TRENDS[name]
        return np.asarray(getattr(trend(history, at, measured, equation), summary))
    daily, rows = measurement(history, at, name, equation)
    values = take(daily.value, rows, np.nan)
    return results.as_acr(take(daily.test, rows, -1), values) if name == "acr_mg_g" else values


@once_a_patient
def measurement(history: History, at: PersonDays, name: str, equation: Equation) -> tuple[DailyResults, Ints]:
    """The daily results behind one of TESTS_OF, and the row of them that stands on each day, or -1."""
    if name == "acr_mg_g":
        daily = results.daily_urine(history)
        return daily, results.latest_urine_test(daily, at)
    daily = results.daily_egfr(history, equation) if name == "egfr" else results.daily_mean(history, *TESTS_OF[name])
    return daily, results.latest_blood_test(daily, at)


def trend_rows(daily: DailyResults, at: PersonDays, latest: Ints) -> tuple[Ints, Ints]:
    """The days' results behind a trend up to each `latest` row: its position, and theirs.

    Creatinine and reported eGFRs go together, but urine tests of different kinds are not mixed.
    """
    last = daily.days(latest)
    span, rows = daily.between(at.person, last - int(WINDOW_YEARS * DAYS_PER_YEAR), last)
    is_urine = np.isin(daily.test[rows], [TEST_NUMBERS[name] for name in ALBUMINURIA_TESTS])
    kept = (daily.counts & ~np.isnan(daily.value))[rows] & (~is_urine | (daily.test[rows] == daily.test[latest[span]]))
    return span[kept], rows[kept]


def trend(history: History, at: PersonDays, name: str, equation: Equation) -> Trend:
    """Of the outpatient eGFR, or of the logarithm of ACR, up to the result that stands on each day."""
    daily, latest = measurement(history, at, name, equation)
    span, rows = trend_rows(daily, at, latest)
    values = daily.value[rows]
    if name == "acr_mg_g":
        values = np.log(np.maximum(results.as_acr(daily.test[rows], values), ACR_FLOOR_MG_G))
    return weighted_trend(span, (daily.day[rows] - daily.day[latest[span]]) / DAYS_PER_YEAR, values, len(latest))


def admissions(history: History, at: PersonDays) -> Floats:
    """The inpatient stays that began in the year up to each day. Stays that overlap or follow on are one."""
    stays = results.stays(history, INPATIENT)
    span, _ = stays[stays.day > stays.covered_before() + 1].between(at.person, at.day - ADMISSION_DAYS + 1, at.day)
    return np.bincount(span, minlength=len(at.day)).astype(float)


def diagnosis_day(history: History, name: str) -> Ints:
    """For each person, the day from which they have one of CONDITIONS, or a part of one: that of its first code.

    Diabetes takes an inpatient code, an entry in the problem list, or two others on different days within two years.
    """
    codes = history.codes[history.is_coded(*CONDITIONS.get(name, (name,))) & history.codes.confirmed]
    enough = np.ones(len(codes), bool)
    if name == "diabetes":
        gaps = codes.gaps()
        enough = (codes.setting == INPATIENT) | (codes.setting == PROBLEM_LIST) | ((gaps > 0) & (gaps <= DIABETES_DAYS))
    return codes.first_day(len(history), enough)
