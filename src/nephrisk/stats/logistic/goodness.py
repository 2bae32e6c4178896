"""How well a logistic model fits."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from nephrisk.arrays import Floats
from nephrisk.stats.logistic.fit import BinaryFit


class ChiSquare(NamedTuple):
    statistic: float
    degrees_of_freedom: int

    @property
    def p_value(self) -> float:
        """NaN where there is nothing to test."""
        return float(chdtrc(self.degrees_of_freedom, self.statistic)) if self.degrees_of_freedom > 0 else math.nan


class Criteria(NamedTuple):
    deviance: float
    aic: float
    bic: float


def criteria(fit: BinaryFit, people: float) -> Criteria:
    deviance, size = -2 * fit.log_likelihood, len(fit.coefficients)
    return Criteria(deviance, deviance + 2 * size, deviance + math.log(people) * size)


def hosmer_lemeshow(
    risks: Floats, outcome: ArrayLike, weights: ArrayLike = 1.0, *, held_out: bool = False
) -> ChiSquare:
    """The sum over tenths of risk of (O - E)² / (E (1 - E / n)), as in R's ResourceSelection::hoslem.test.

    Tied risks stay together, so there may be fewer than ten groups. Two degrees of freedom go to the fit, unless the
    people were `held_out` from it. With weights the test is approximate.
    """
    weight = np.broadcast_to(np.asarray(weights, dtype=float), risks.shape)
    upper_ends = np.unique(np.quantile(risks, np.arange(11) / 10))[1:]
    group = np.searchsorted(upper_ends, risks)
    size, observed, expected = (np.bincount(group, weight * np.asarray(x, float)) for x in (1.0, outcome, risks))
    filled = size > 0
    variance = np.maximum(expected[filled] * (1 - expected[filled] / size[filled]), 1e-300)
    statistic = np.sum(np.square(observed - expected)[filled] / variance)
    return ChiSquare(float(statistic), max(int(filled.sum()) - (0 if held_out else 2), 0))
