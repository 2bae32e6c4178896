"""The columns of a cohort table, for people on given days."""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.lab_tests import TESTS
from nephrisk.features import kidney_failure
from nephrisk.features.predictors import measurement
from nephrisk.records.history import NEVER, History, PersonDays, take
from nephrisk.stats.follow_up import DAYS_PER_YEAR

Columns: TypeAlias = dict[str, NDArray[Any]]


def details(history: History, at: PersonDays, names: Collection[str]) -> Columns:
    return {name: history.details[name][at.person] for name in ("id", *names)}


def acr_source(history: History, at: PersonDays, equation: Equation) -> NDArray[Any]:
    """The name of the urine test that stands on each day, or None."""
    urine, rows = measurement(history, at, "acr_mg_g", equation)
    return np.array([*TESTS, None], object).take(take(urine.test, rows, len(TESTS)))


def outcomes(history: History, at: PersonDays, study_end: int, equation: Equation) -> Columns:
    found = kidney_failure.outcomes_after(history, at, study_end, equation)
    return {
        "time_years": found.days / DAYS_PER_YEAR,
        "status": found.status,
        "death_time_years": found.death_days / DAYS_PER_YEAR,
        "death": found.death.astype(int),
        "treated": kidney_failure.kidney_replacement(history).began[at.person] < NEVER,
    }


def as_dates(days: "pd.Series[Any]") -> Any:
    """Day numbers as dates, or missing."""
    return days.astype("int32[pyarrow]").astype("date32[pyarrow]")
