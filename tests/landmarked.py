"""A landmark table with known true risks, from the simulated cohort.

Everyone's predictors stay as at entry, and their hazards are rate x years^SHAPE, so the risk from any day is exact.
"""

import numpy as np
import pandas as pd

import nephrisk
from nephrisk.simulate.hazards import SHAPE


def landmark_table(people, seed=1, landmarks=4):
    cohort = nephrisk.simulate_cohort(people, seed=seed)
    table = pd.concat([_rows_at(cohort, years) for years in range(landmarks)], ignore_index=True)
    return table.assign(study="dynamic")


def _rows_at(cohort, years):
    days = round(365.25 * years)
    since = days / 365.25
    rows = cohort[cohort.time_years > since]
    first_year = (365 / 365.25) ** SHAPE
    either = rows.true_kidney_failure_1y + rows.true_death_before_kidney_failure_1y
    share, both, death = rows.true_kidney_failure_1y / either, -np.log1p(-either), -np.log1p(-rows.true_death_1y)
    truth = {}
    for horizon in (2, 5):
        baseline = (((days + np.floor(365.25 * horizon)) / 365.25) ** SHAPE - since**SHAPE) / first_year
        truth[f"true_kidney_failure_{horizon}y"] = share * -np.expm1(-both * baseline)
        truth[f"true_death_{horizon}y"] = -np.expm1(-death * baseline)
    return rows.drop(columns=rows.filter(like="true_").columns).assign(
        landmark_date=rows.index_date + pd.Timedelta(days=days),
        years_since_index=since,
        time_years=rows.time_years - since,
        death_time_years=rows.death_time_years - since,
        **truth,
    )
