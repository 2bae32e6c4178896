"""An estimate with its influence function, and the intervals that follow from it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import scipy

from nephrisk.arrays import Floats


class Interval(NamedTuple):
    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Estimate:
    """`value` minus the truth is about the mean of `influence`, which has a number for each person.

    The interval is symmetric on `scale`: "log" for a ratio, "logit" for a share, "log_complement" for 1 - a ratio.
    """

    value: float
    influence: Floats
    scale: Literal["plain", "log", "logit", "log_complement"] = "plain"
    least_se: float = 0.0  # for the interval, where a small sample's own standard error can't be trusted

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired contrast of two estimates from the same people."""
        return Estimate(self.value - other.value, self.influence - other.influence)

    @cached_property
    def se(self) -> float:
        people = len(self.influence)
        return math.sqrt(self.influence @ self.influence / (people * max(people - 1, 1)))

    @cached_property
    def _degrees_of_freedom(self) -> float:
        # Satterthwaite's: a variance that rests on a few people, as it does with few events, is itself uncertain.
        squares = np.square(self.influence)
        return float(2 * squares.sum() ** 2 / (squares @ squares))

    def interval(self) -> Interval:
        """With 95% limits, which are NaN if the data show no variation to judge them by."""
        value = self.value
        if self.se < 1e-12:
            return Interval(value, math.nan, math.nan)
        margin = (
            scipy.special.stdtrit(self._degrees_of_freedom, 0.975) * max(self.se, self.least_se) * np.array([-1, 1])
        )
        if self.scale == "logit":
            limits = scipy.special.expit(scipy.special.logit(value) + margin / (value * (1 - value)))
        elif self.scale == "log":
            limits = value * np.exp(margin / value)
        elif self.scale == "log_complement":
            limits = 1 - (1 - value) * np.exp(-margin / (1 - value))
        else:
            limits = value + margin
        return Interval(value, *map(float, limits))

    def p_value(self) -> float:
        """Two-sided, for a true value of 0."""
        return (
            float(2 * scipy.special.stdtr(self._degrees_of_freedom, -abs(self.value) / self.se))
            if self.se >= 1e-12
            else math.nan
        )
