"""Estimated glomerular filtration rate, in mL/min/1.73 m², from serum creatinine."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Floats

Equation: TypeAlias = Literal["2009", "2021"]

USUAL_EQUATION: Equation = "2009"  # where a Model or a table names none
CREATININE_UMOL_L_PER_MG_DL = 88.4
POSSIBLE_CREATININE_MG_DL = (0.1, 40.0)
KAPPA_FEMALE, KAPPA_MALE = 0.7, 0.9


class CkdEpi(NamedTuple):
    constant: float
    alpha_female: float
    alpha_male: float
    exponent_above_kappa: float
    per_year: float
    female_factor: float


# Levey 2009 without its race factor, and Inker 2021.
EQUATIONS: dict[Equation, CkdEpi] = {
    "2009": CkdEpi(141, -0.329, -0.411, -1.209, 0.993, 1.018),
    "2021": CkdEpi(142, -0.241, -0.302, -1.200, 0.9938, 1.012),
}


def ckd_epi(creatinine_mg_dl: ArrayLike, age: ArrayLike, male: ArrayLike, equation: Equation = "2009") -> Floats:
    """CKD-EPI eGFR of adults. `male` is 1 or 0; any NaN gives NaN."""
    terms = EQUATIONS[equation]
    ratio = np.asarray(creatinine_mg_dl, dtype=float) / _by_sex(male, KAPPA_FEMALE, KAPPA_MALE)
    aging = terms.per_year ** np.asarray(age, dtype=float)
    power = ratio ** _exponent(ratio < 1, male, terms)
    return np.asarray(terms.constant * power * aging * _by_sex(male, terms.female_factor, 1))


def creatinine_behind(egfr: Floats, age: Floats, male: Floats, equation: Equation) -> Floats:
    """The inverse of `ckd_epi`, in mg/dL."""
    kappa = _by_sex(male, KAPPA_FEMALE, KAPPA_MALE)
    power = egfr / ckd_epi(kappa, age, male, equation)
    return np.asarray(kappa * power ** (1 / _exponent(power > 1, male, EQUATIONS[equation])))


def _exponent(under_kappa: ArrayLike, male: ArrayLike, terms: CkdEpi) -> Floats:
    return np.where(under_kappa, _by_sex(male, terms.alpha_female, terms.alpha_male), terms.exponent_above_kappa)


def _by_sex(male: ArrayLike, if_female: float, if_male: float) -> Floats:
    sex = np.asarray(male, dtype=float)
    return np.asarray((1 - sex) * if_female + sex * if_male)
