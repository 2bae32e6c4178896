"""People as they are at their first test. The constants are invented, and tuned to give Table 1 at the index."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
from scipy.special import expit

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.simulate.cohort import ENTRY_START, STUDY_END_DAY
from nephrisk.simulate.hazards import NEVER
from nephrisk.simulate.people import AGE, CORRELATION, LOG_ACR, at_score
from nephrisk.simulate.records.events import Events
from nephrisk.stats.follow_up import DAYS_PER_YEAR


def day_of(when: date) -> int:
    return int((np.datetime64(when) - ENTRY_START).astype(int))


# Those who were ill already are first tested in 2008. From then on, new people come at a constant rate.
FIRST_DAY, FLOW_DAY = day_of(date(2008, 1, 1)), day_of(date(2009, 1, 1))
ALREADY_ILL, CHILDREN, TRANSPLANTED = 0.12, 0.005, 0.01
CLINICS = {"Central": 0.4, "East": 0.25, "North": 0.2, "West": 0.15}

# Shares of new people at or below each true eGFR.
_EGFR = {0.001: 12, 0.018: 21, 0.1: 30.5, 0.2: 35.1, 0.43: 40.3, 0.6: 43.5, 0.93: 45.2, 0.975: 48, 0.99: 65, 0.999: 95}
# Table 1's share of people with each, among those with any.
CARDIOVASCULAR = {
    "heart_failure": 0.57,
    "myocardial_infarction": 0.2,
    "stroke": 0.44,
    "peripheral_vascular_disease": 0.13,
}


@dataclass(frozen=True)
class Population:
    first_tests: Events  # one a person, in order
    birth_day: Ints
    male: Bools
    egfr: Floats  # the true values, which tests see with noise
    acr_mg_g: Floats
    years_ill: Floats  # for how long their kidneys have since declined from that eGFR, before the records
    transplanted: Bools
    conditions: dict[str, Bools]

    def __len__(self) -> int:
        return len(self.male)

    def age(self, events: Events) -> Floats:
        return (events.day - self.birth_day[events.person]) / DAYS_PER_YEAR

    def once(self, day: Ints) -> Events:
        """An event for each person whose day comes."""
        return self.first_tests.on(day)[day < NEVER]


def count_by(n: int, last_day: int) -> int:
    """At most how many people have come by a day, in a region that has had `n` by STUDY_END_DAY."""
    ill = math.ceil(ALREADY_ILL * n)
    return ill + math.ceil((n - ill) * max(last_day + 1 - FLOW_DAY, 0) / (STUDY_END_DAY + 1 - FLOW_DAY))


def draw_population(n: int, seed: int, last_day: int) -> Population:
    person, ill = np.arange(count_by(n, last_day)), math.ceil(ALREADY_ILL * n)
    everyone = Events(seed, person, np.zeros_like(person))
    place = person + everyone.uniform("first test")
    first_day = np.where(
        person < ill,
        FIRST_DAY + place / ill * (FLOW_DAY - FIRST_DAY),
        FLOW_DAY + (place - ill) / max(n - ill, 1) * (STUDY_END_DAY + 1 - FLOW_DAY),
    )
    first = everyone.on(np.floor(first_day).astype(np.int64))
    first = first[first.day <= last_day]

    # Not a matrix product, whose last digits can depend on the number of people.
    scores = [first.normal(name) for name in ("age", "egfr", "acr")]
    older, better, leakier = (np.linalg.cholesky(CORRELATION)[:, :, None] * np.array(scores)).sum(axis=1)
    child = first.chance("child", CHILDREN)

    def having(name: str, log_odds: Floats) -> Bools:
        return first.chance(name, expit(log_odds)) & ~child

    male = first.chance("male", expit(-0.18 - 0.15 * older + 0.3 * leakier))
    diabetes = having("diabetes", -0.33 - 0.15 * older + 0.55 * leakier)
    cvd = having("cvd", -0.58 + 0.6 * older - 0.1 * better + 0.4 * male + 0.4 * diabetes)
    # Scaled so that the likeliest of a person's four conditions is certain.
    luck = np.array([first.uniform(name) / share for name, share in CARDIOVASCULAR.items()])
    cardiovascular = cvd & (luck <= np.maximum(luck.min(axis=0), 0.8))
    years_ill = np.where(first.person < ill, 3 * first.exponential("years ill"), 0)
    adult_age = at_score(older, AGE) + np.minimum(years_ill, 3)
    age = np.where(child, 3 + 4 * first.uniform("child's age"), adult_age)
    return Population(
        first,
        birth_day=first.day - np.round(age * DAYS_PER_YEAR).astype(np.int64),
        male=male,
        egfr=np.where(child, 100, at_score(better, _EGFR)),
        acr_mg_g=np.exp(at_score(leakier, LOG_ACR) - 0.17),
        years_ill=years_ill,
        transplanted=first.chance("earlier transplant", TRANSPLANTED) & ~child,
        conditions={
            "diabetes": diabetes,
            **dict(zip(CARDIOVASCULAR, cardiovascular, strict=True)),
            "lung_disease": having("lung disease", -0.8 + 0.2 * older),
            "cancer": having("cancer", -1.45 + 0.3 * older + 0.3 * male),
            "hypertension": having("hypertension", 1.1 + 0.4 * older + 0.5 * diabetes),
        },
    )
