"""The simulation's truth: proportional hazards of kidney failure and death. The coefficients are invented.

Both causes have the cumulative hazard rate x years^SHAPE, and kidney failure leaves the hazard of death as it was.
So the two cause-specific hazards and death from any cause all follow Cox models, and the risks have a closed form.
"""

from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.simulate.people import People
from nephrisk.stats.follow_up import DAYS_PER_YEAR

SHAPE = 1.15
NEVER = 1_000_000  # days


@dataclass(frozen=True)
class Hazards:
    kidney_failure: Floats
    death: Floats

    @classmethod
    def of(cls, people: People, linear: bool = False) -> "Hazards":
        age, egfr, log_acr = people.age - 75, people.egfr - 37, np.log(people.acr_mg_g / 30)
        failure = -0.03 * age + 0.25 * people.male - 0.09 * egfr + 0.55 * log_acr
        death = 0.06 * age + 0.2 * people.male - 0.02 * egfr + 0.13 * log_acr
        if linear:
            return cls(np.exp(failure - 5.8), np.exp(death - 2.64))
        failure += -0.0005 * age**2 + 0.02 * log_acr**2 + 0.004 * egfr * log_acr + 0.25 * people.diabetes
        failure += 0.1 * people.cvd
        death += 0.0007 * age**2 - 0.002 * age * log_acr + 0.2 * people.diabetes + 0.5 * people.cvd
        return cls(np.exp(failure - 6.0), np.exp(death - 3.07))

    def draw_days(self, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The days of kidney failure (NEVER if death comes first) and of death, counted from entry, from 1."""
        rates = np.stack([self.kidney_failure, self.death])
        years = (rng.standard_exponential(rates.shape) / rates) ** (1 / SHAPE)
        failure, death = np.clip(np.ceil(years * DAYS_PER_YEAR), 1, NEVER).astype(np.int64)
        return np.where(years[0] < years[1], failure, NEVER), death

    def risks(self, years: float) -> dict[str, Floats]:
        """Each outcome's chance of falling on one of the whole days within `years`."""
        baseline = (np.floor(years * DAYS_PER_YEAR) / DAYS_PER_YEAR) ** SHAPE
        both = self.kidney_failure + self.death
        either = -np.expm1(-both * baseline)
        return {
            "kidney_failure": either * self.kidney_failure / both,
            "death": -np.expm1(-self.death * baseline),
            "death_before_kidney_failure": either * self.death / both,
        }


def outcome_columns(failure_day: Ints, death_day: Ints, last_day: Ints) -> dict[str, Floats | Ints]:
    """The cohort table's outcomes, for people who are followed up to and including `last_day`."""
    death_or_end = np.minimum(death_day, last_day)
    died = death_day <= last_day
    return {
        "time_years": np.minimum(failure_day, death_or_end) / DAYS_PER_YEAR,
        "status": np.select([failure_day <= death_or_end, died], [1, 2], 0),
        "death_time_years": death_or_end / DAYS_PER_YEAR,
        "death": died.astype(np.int64),
    }
