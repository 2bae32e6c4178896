"""Simulated cohorts and records, and synthetic copies."""

import numpy as np
import pandas as pd

from nephrisk.errors import InputError
from nephrisk.simulate.cohort import draw_cohort

MOST_IN_COHORT = 10_000_000


def simulate_cohort(n: int, seed: int = 0, *, linear: bool = False) -> pd.DataFrame:
    """A cohort table of `n` simulated people, with each one's true risks in columns such as `true_death_5y`.

    With `linear`, both cause-specific hazards and death from any cause follow Cox models that are linear in age,
    sex, eGFR and log ACR.
    """
    _check_size(n, MOST_IN_COHORT)
    return draw_cohort(n, np.random.default_rng(seed), linear)


def _check_size(n: int, most: int) -> None:
    if not isinstance(n, int | np.integer) or not 1 <= n <= most:
        raise InputError(f"--n must be a whole number of people from 1 to {most:,}.")
