"""People on the day that they enter the cohort, shaped like Alberta's in Table 1 of the KDpredict paper."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G, acr_from_pcr

ALBUMINURIA_SOURCES = {"acr": 0.502, "pcr": 0.048, "dipstick": 0.45}
DIPSTICK_GRADES = ("negative", "trace", "1+", "2+", "3+")
_DIPSTICK_ACR = np.array([DIPSTICK_ACR_MG_G[grade] for grade in DIPSTICK_GRADES])
DIPSTICK_CUTS_MG_G = (27, 45, 200, 800)  # the true ACRs at which a strip changes grade
_LOWEST_PCR_MG_G = 20

# Shares of people at or below each value. Table 1 gives the middle points; the tails are ours.
AGE = {0.0001: 19, 0.005: 31, 0.04: 51.5, 0.163: 65, 0.25: 69.3, 0.5: 77.6, 0.75: 84.4, 0.96: 92.5, 0.9999: 104}
_EGFR = {0.002: 15.1, 0.02: 20, 0.137: 30, 0.25: 34, 0.5: 38.8, 0.75: 42.1, 0.9: 43.9, 0.999: 44.9}
_ACR = {0.0005: 1, 0.1: 3.6, 0.46: 14, 0.615: 30, 0.75: 90, 0.865: 300, 0.97: 1900, 0.9995: 9000}
LOG_ACR = dict(zip(_ACR, np.log(list(_ACR.values())), strict=True))

# Normal scores of age, eGFR and ACR: the young have more albuminuria, and so do those with a low eGFR.
CORRELATION = np.array([[1, 0.02, -0.25], [0.02, 1, -0.28], [-0.25, -0.28, 1]])


@dataclass(frozen=True)
class People:
    age: Floats
    male: Bools
    egfr: Floats
    acr_mg_g: Floats  # as the cohort holds it, so converted from the grade for a dipstick
    diabetes: Bools
    cvd: Bools
    lung_disease: Bools
    cancer: Bools

    def __len__(self) -> int:
        return len(self.age)


def at_score(score: Floats, quantiles: Mapping[float, float]) -> Floats:
    """The values at these standard normal scores, given the shares of people at or below some values."""
    return np.interp(score, ndtri(list(quantiles)), list(quantiles.values()))


def draw_people(n: int, rng: np.random.Generator) -> People:
    older, better, leakier = np.linalg.cholesky(CORRELATION) @ rng.standard_normal((3, n))

    def having(log_odds: Floats) -> Bools:
        return np.asarray(rng.random(n) < expit(log_odds))

    male = having(-0.16 - 0.15 * older + 0.3 * leakier)
    source = rng.choice(len(ALBUMINURIA_SOURCES), n, p=list(ALBUMINURIA_SOURCES.values()))
    acr = np.exp(at_score(leakier, LOG_ACR))
    by_dipstick = _DIPSTICK_ACR[np.searchsorted(DIPSTICK_CUTS_MG_G, acr)]
    as_measured = [acr, np.maximum(acr, acr_from_pcr(_LOWEST_PCR_MG_G)), by_dipstick]
    diabetes = having(-0.22 - 0.15 * older + 0.55 * leakier)
    return People(
        age=at_score(older, AGE).round(1),
        male=male,
        egfr=at_score(better, _EGFR).round(1),
        acr_mg_g=np.choose(source, as_measured).round(1),
        diabetes=diabetes,
        cvd=having(-0.51 + 0.6 * older - 0.1 * better + 0.4 * male + 0.4 * diabetes),
        lung_disease=having(-0.78 + 0.2 * older),
        cancer=having(-1.46 + 0.3 * older + 0.3 * male),
    )
