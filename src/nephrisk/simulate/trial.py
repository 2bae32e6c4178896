"""A simulated trial in diabetic kidney disease, shaped like CREDENCE. Its effects are invented."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.stats.follow_up import DAYS_PER_YEAR


class Marker(NamedTuple):
    median: float
    log_sd: float
    loading: float  # its correlation with the cardio-kidney stress that the markers share
    fall: float = 0  # at one year on treatment, in SDs


MARKERS = {
    "nt_probnp": Marker(215, 1.25, 0.6, 0.15),
    "hs_troponin_t": Marker(20.5, 0.62, 0.6, 0.1),
    "igfbp7": Marker(125, 0.22, 0.65, 0.1),
    "gdf15": Marker(2650, 0.5, 0.55),
    "igfbp1": Marker(30, 0.9, 0.3),
    "igfbp3": Marker(3900, 0.3, 0),
    "plgf": Marker(17, 0.3, 0.3),
    "sflt1": Marker(90, 0.25, 0.2),
    "angiopoietin2": Marker(2.2, 0.45, 0.4),
    "vegf_a": Marker(60, 0.8, 0),
}
# Log hazard ratios per SD (of the log, for a marker). Every other column is a decoy.
PLANTED = {
    "age": -0.35,
    "bmi": -0.28,
    "systolic_bp": 0.25,
    "nt_probnp": 0.33,
    "hs_troponin_t": 0.3,
    "igfbp7": 0.35,
    "gdf15": 0.28,
}
CLINICAL = ("age", "sex", "bmi", "systolic_bp", "hba1c", "diabetes_years", "cvd", "smoking", "egfr")
TREATMENT_RATIO = 0.75  # besides its effect through the markers
YEARLY_RATES = {"kidney_failure": 0.058, "cv_death": 0.027, "heart_failure": 0.025}  # on placebo, at the means
OTHER_DEATH_RATE, DROPOUT_RATE = 0.012, 0.01
DRIFT = 0.45  # of a measurement in a year, in SDs


def draw_trial(n: int, rng: np.random.Generator, decoys: int, signal: bool) -> pd.DataFrame:
    stress, treated = rng.standard_normal(n), rng.permutation(n) % 2 == 1

    def related(loading: float) -> Floats:
        return np.asarray(loading * stress + np.sqrt(1 - loading**2) * rng.standard_normal(n))

    z = {"age": related(0.1), "bmi": related(0), "systolic_bp": related(0.15)}
    z |= {name: related(marker.loading) for name, marker in MARKERS.items()}
    falls = {"bmi": 0.08, "systolic_bp": 0.2} | {name: marker.fall for name, marker in MARKERS.items()}
    later = {name: z[name] + DRIFT * rng.standard_normal(n) - fall * treated for name, fall in falls.items()}
    relative = [
        np.exp(signal * sum(effect * values[name] for name, effect in PLANTED.items())) * TREATMENT_RATIO**treated
        for values in (z, z | later)
    ]
    outcomes = _outcomes(rng, *relative)
    seen = (outcomes["death_time_years"] > 1) & (rng.random(n) < 0.92)
    columns = {
        "id": pd.RangeIndex(1, n + 1).astype(str),
        "arm": np.where(treated, "treated", "placebo"),
        "sex": np.where(rng.random(n) < 0.66, "male", "female"),
        "hba1c": np.clip(8.2 * np.exp(0.15 * related(0)), 6.5, 12).round(1),
        "diabetes_years": rng.gamma(3.4, 4.6, n).round(1),
        "cvd": (related(0.3) > 0).astype(int),
        "smoking": (rng.random(n) < 0.15).astype(int),
        "egfr": np.clip(56 - 16 * related(0.5), 30, 89).round(),
        "acr_mg_g": (300 + 630 * np.exp(1.1 * related(0.75))).clip(max=20_000).round(),
        **{name: _measured(name, values) for name, values in z.items()},
        **{f"marker_{at + 1}": np.exp(3 + 0.6 * related(0.3 * (at % 2))).round(2) for at in range(decoys)},
        **{f"{name}_1y": np.where(seen, _measured(name, values), np.nan) for name, values in later.items()},
        **outcomes,
        "simulated": 1,
    }
    return pd.DataFrame({name: columns[name] for name in ("id", "arm", *CLINICAL)} | columns)


def _measured(name: str, z: Floats) -> Floats:
    if name in MARKERS:
        return (MARKERS[name].median * np.exp(MARKERS[name].log_sd * z)).round(2)
    mean, sd, digits = {"age": (63, 9, 0), "bmi": (31.3, 5.5, 1), "systolic_bp": (140, 15.5, 0)}[name]
    return np.round(mean + sd * np.clip(z, -3, 3), digits)


def _outcomes(rng: np.random.Generator, first_year: Floats, afterward: Floats) -> dict[str, Floats]:
    """Each outcome's columns, from the relative hazards before and after the measurements at one year."""
    n = len(first_year)
    years = {}
    for name, rate in YEARLY_RATES.items():
        needed = rng.standard_exponential(n) / rate
        years[name] = np.where(needed < first_year, needed / first_year, 1 + (needed - first_year) / afterward)
    years["death"] = np.minimum(years["cv_death"], rng.exponential(1 / OTHER_DEATH_RATE, n))
    years["primary"] = np.minimum(years["kidney_failure"], years["cv_death"])
    end = np.minimum(np.minimum(rng.uniform(2.6, 4.5, n), rng.exponential(1 / DROPOUT_RATE, n)), years["death"])

    def followed(name: str) -> tuple[Floats, Floats]:
        days = np.ceil(np.minimum(years[name], end) * DAYS_PER_YEAR)
        return days / DAYS_PER_YEAR, (years[name] <= end).astype(int)

    time, failed = followed("kidney_failure")
    columns = {"time_years": time, "status": np.where(failed, 1, 2 * (years["death"] <= end))}
    for name in ("primary", "cv_death", "heart_failure", "death"):
        columns[f"{name}_time_years"], columns[name] = followed(name)
    return columns
