"""A plan's members: what stays the same about them from year to year."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.stats.links import inverse_logit

FIRST_YEAR = 2016
NEVER = 100_000

# Each condition's share of members, and its codes in ICD-10 and ICD-9.
CONDITIONS = {
    "hypertension": (0.72, "I10", "401.9"),
    "hyperlipidemia": (0.55, "E78.5", "272.4"),
    "diabetes": (0.33, "E11.9", "250.00"),
    "heart_failure": (0.11, "I50.9", "428.0"),
    "myocardial_infarction": (0.05, "I25.2", "412"),
    "stroke_or_tia": (0.07, "I63.9", "434.91"),
    "peripheral_vascular_disease": (0.09, "I73.9", "443.9"),
    "atrial_fibrillation": (0.1, "I48.91", "427.31"),
    "acute_kidney_injury": (0.05, "N17.9", "584.9"),
    "adrenal_insufficiency": (0.004, "E27.40", "255.41"),
    "kidney_transplant": (0.012, "Z94.0", "V42.0"),
    "lung_disease": (0.17, "J44.9", "491.21"),
    "cancer": (0.09, "C18.9", "153.9"),
    "liver_disease": (0.04, "K74.60", "571.5"),
    "dementia": (0.04, "F03.90", "290.0"),
    "rheumatic_disease": (0.04, "M06.9", "714.0"),
    "peptic_ulcer": (0.015, "K25.9", "531.90"),
    "paralysis": (0.008, "G81.90", "342.90"),
    "hiv": (0.004, "B20", "042"),
}
# Each class's ingredient, daily doses, the condition that it treats, and the shares taking it with and without that.
DRUGS = {
    "ace_inhibitor": ("lisinopril", (10, 20, 40, 80), "hypertension", 0.37, 0.06),
    "arb": ("losartan potassium", (25, 50, 100), "hypertension", 0.36, 0.04),
    "renin_inhibitor": ("aliskiren", (150, 300), "hypertension", 0.003, 0),
    "arni": ("sacubitril/valsartan", (100, 200, 400), "heart_failure", 0.03, 0),
    "mra": ("spironolactone", (25, 50, 100), "heart_failure", 0.2, 0.025),
    "potassium_sparing_diuretic": ("C03DB02", (37.5,), "hypertension", 0.04, 0),
    "loop_diuretic": ("furosemide", (20, 40), "heart_failure", 0.6, 0.07),
    "thiazide": ("hydrochlorothiazide", (12.5, 25), "hypertension", 0.3, 0.02),
    "nsaid": ("meloxicam", (7.5, 15), "rheumatic_disease", 0.4, 0.14),
    "beta_blocker": ("metoprolol succinate", (50, 100), "heart_failure", 0.7, 0.27),
    "calcineurin_inhibitor": ("tacrolimus", (2, 4), "kidney_transplant", 0.8, 0.004),
    "trimethoprim": ("J01EE01", (320,), "kidney_transplant", 0.3, 0.06),
    "potassium_supplement": ("potassium chloride", (1500,), "heart_failure", 0.25, 0.05),
    "other": ("atorvastatin", (20, 40), "hyperlipidemia", 0.7, 0.1),
}


def day_of(year: int) -> int:
    """The year's first day, counted from 1970."""
    return int(np.datetime64(f"{year}-01-01").astype(int))


@dataclass(frozen=True, repr=False)
class Members:
    """A member is covered until `last_day`, but for the 30 days from `gap_day`. Days that never come are NEVER."""

    birth_day: Ints
    male: Bools
    details: pd.DataFrame
    sickness: Floats  # standard normal, and behind much of the rest
    creatinine: Floats
    conditions: dict[str, Bools]
    drugs: dict[str, Bools]
    death_day: Ints
    last_day: Ints
    gap_day: Ints
    dialysis_day: Ints
    hospice_day: Ints

    def __len__(self) -> int:
        return len(self.male)


def draw_members(n: int, years: int, rng: np.random.Generator) -> Members:
    start, end = day_of(FIRST_YEAR), day_of(FIRST_YEAR + years)
    age = np.where(rng.random(n) < 0.004, rng.uniform(5, 19, n), 18 + 82 * rng.beta(5, 3.4, n))
    male = rng.random(n) < 0.43
    sickness = 0.4 * (age - 67) / 13 + 0.92 * rng.standard_normal(n)

    def chance(share: float, slope: float = 0.7) -> Bools:
        return rng.random(n) < inverse_logit(np.log(share / (1 - share)) + slope * sickness)

    def some_day(yearly: float, slope: float = 0.7) -> Ints:
        return np.where(chance(yearly * years, slope), rng.integers(start + 1, end, n), NEVER)

    conditions = {name: chance(share) for name, (share, *_) in CONDITIONS.items()}
    drugs = {name: rng.random(n) < np.where(conditions[why], *shares) for name, (_, _, why, *shares) in DRUGS.items()}
    drugs["ace_inhibitor"] &= ~drugs["arni"]
    drugs["arb"] &= ~drugs["ace_inhibitor"] & ~drugs["arni"]
    details = {
        "region": rng.choice(["Midwest", "Northeast", "South", "West"], n, p=[0.2, 0.25, 0.42, 0.13]),
        "urbanicity": rng.choice(["rural", "suburban", "urban"], n, p=[0.3, 0.3, 0.4]),
        "plan_type": np.where(rng.random(n) < np.where(age >= 65, 0.88, 0.08), "Medicare Advantage", "commercial"),
    }
    death_day = some_day(0.012)
    return Members(
        birth_day=(start - age * DAYS_PER_YEAR).astype(np.int64),
        male=male,
        details=pd.DataFrame(details, dtype="category"),
        sickness=sickness,
        creatinine=np.where(male, 1.15, 0.9) * (0.92 + np.exp(-1.5 + 0.35 * sickness + 0.8 * rng.standard_normal(n))),
        conditions=conditions,
        drugs=drugs,
        death_day=death_day,
        last_day=np.minimum(death_day, some_day(0.015, 0)),
        gap_day=some_day(0.01, 0),
        dialysis_day=some_day(0.004),
        hospice_day=some_day(0.004),
    )
