"""A simulated cohort table that also holds each person's true risks."""

import numpy as np
import pandas as pd

from nephrisk.arrays import Ints
from nephrisk.simulate.hazards import NEVER, Hazards, outcome_columns
from nephrisk.simulate.people import draw_people

HORIZONS = (1, 2, 3, 4, 5)

# Days are counted from ENTRY_START.
ENTRY_START = np.datetime64("2010-01-01")
LAST_ENTRY_DAY = int((np.datetime64("2018-12-31") - ENTRY_START).astype(int))
STUDY_END_DAY = int((np.datetime64("2019-12-31") - ENTRY_START).astype(int))
MEAN_DAYS_TO_EMIGRATION = 36_500


def draw_stay(n: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Each person's index day and the day that they would leave the region, both independent of their health."""
    index_day = rng.integers(0, LAST_ENTRY_DAY + 1, n)
    return index_day, index_day + np.minimum(rng.geometric(1 / MEAN_DAYS_TO_EMIGRATION, n), NEVER)


def draw_cohort(n: int, rng: np.random.Generator, linear: bool) -> pd.DataFrame:
    people = draw_people(n, rng)
    hazards = Hazards.of(people, linear)
    index_day, leaving_day = draw_stay(n, rng)
    risks = {years: hazards.risks(years) for years in HORIZONS}
    return pd.DataFrame(
        {
            "id": pd.RangeIndex(1, n + 1).astype(str),
            "age": people.age,
            "sex": pd.Index(["female", "male"]).take(people.male.astype(np.int64)),
            "egfr": people.egfr,
            "acr_mg_g": people.acr_mg_g,
            "diabetes": people.diabetes.astype(np.int64),
            "cvd": people.cvd.astype(np.int64),
            **outcome_columns(*hazards.draw_days(rng), np.minimum(leaving_day, STUDY_END_DAY) - index_day),
            "index_date": ENTRY_START + index_day,
            "egfr_equation": "2009",
            "simulated": 1,
            **{f"true_{name}_{years}y": risks[years][name] for name in risks[1] for years in HORIZONS},
        },
        copy=False,
    )
