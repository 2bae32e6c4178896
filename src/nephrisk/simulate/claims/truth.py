"""The true model of the simulated claims: invented log odds of hyperkalemia next year, by the cohort's own columns."""

import numpy as np
import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.stats.links import inverse_logit

INTERCEPT = -6.63  # gives the paper's 1.4%
RECURRENCE = 0.35  # the risk of those who had it this year
SLOPES = {
    "age": 0.015,
    "diabetes": 0.45,
    "heart_failure": 0.35,
    "ace_inhibitor": 0.45,
    "mra": 0.6,
    "calcineurin_inhibitor": 1.0,
    "thiazide": -0.35,
    "hospital_stays": 0.2,
}
LEVELS = {
    "sex": {"male": 0.25},
    "ckd_stage": {"G3": 0.5, "G4": 1.2, "G5": 1.5, "not stated": 0.2},
    "potassium_band": {"up to 4.0": -0.8, "4.6 to 5.0": 0.9, "over 5.0": 1.8, "not tested": -0.5},
    "albuminuria": {"A2": 0.25, "A3": 0.6},
}


def true_risk(facts: pd.DataFrame) -> Floats:
    """Of hyperkalemia in the year after that of `facts`."""
    log_odds = np.full(len(facts), INTERCEPT)
    log_odds += sum(slope * facts[name].to_numpy(float) for name, slope in SLOPES.items())
    for name, levels in LEVELS.items():
        log_odds += sum(weight * (facts[name] == level).to_numpy() for level, weight in levels.items())
    return np.where(facts["prior_hyperkalemia"], RECURRENCE, inverse_logit(log_odds))
