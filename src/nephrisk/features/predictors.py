"""The value of each predictor on a day."""

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.clinical.criteria import CONDITIONS, DIABETES_DAYS
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, BLOOD_TESTS, EGFR_TESTS, TESTS
from nephrisk.features import results
from nephrisk.features.results import DailyResults
from nephrisk.records.history import INPATIENT, PROBLEM_LIST, History, PersonDays, take

# The tests behind each predictor that is measured.
TESTS_OF = {"egfr": EGFR_TESTS, "acr_mg_g": ALBUMINURIA_TESTS, **{TESTS[name].concept: (name,) for name in BLOOD_TESTS}}
PREDICTORS = ("age", "sex", *TESTS_OF, *CONDITIONS)


def predictor(history: History, at: PersonDays, name: str, equation: Equation) -> Floats:
    """One of PREDICTORS, in its concept's unit, or NaN. Male and yes are 1."""
    if name == "age":
        return results.age(history, at)
    if name == "sex":
        return history.male[at.person]
    if name in CONDITIONS:
        return np.asarray(diagnosis_day(history, name)[at.person] <= at.day, float)
    daily, rows = measurement(history, at, name, equation)
    values = take(daily.value, rows, np.nan)
    return results.as_acr(take(daily.test, rows, -1), values) if name == "acr_mg_g" else values


def measurement(history: History, at: PersonDays, name: str, equation: Equation) -> tuple[DailyResults, Ints]:
    """The daily results behind one of TESTS_OF, and the row of them that stands on each day, or -1."""
    if name == "acr_mg_g":
        daily = results.daily_urine(history)
        return daily, results.latest_urine_test(daily, at)
    daily = results.daily_egfr(history, equation) if name == "egfr" else results.daily_mean(history, *TESTS_OF[name])
    return daily, results.latest_blood_test(daily, at)


def diagnosis_day(history: History, name: str) -> Ints:
    """For each person, the day from which they have one of CONDITIONS: that of their first code for it.

    Diabetes takes an inpatient code, an entry in the problem list, or two others on different days within two years.
    """
    codes = history.codes[history.is_coded(*CONDITIONS[name]) & history.codes.confirmed]
    enough = np.ones(len(codes), bool)
    if name == "diabetes":
        gaps = codes.gaps()
        enough = (codes.setting == INPATIENT) | (codes.setting == PROBLEM_LIST) | ((gaps > 0) & (gaps <= DIABETES_DAYS))
    return codes.first_day(len(history), enough)
