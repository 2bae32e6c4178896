"""95% intervals for one person's risks, from a stored variance function."""

from typing import Self

import numpy as np
from pydantic import model_validator

from nephrisk.arrays import Floats
from nephrisk.stats.forms import stack
from nephrisk.stats.links import cloglog, inverse_cloglog
from nephrisk.stats.plain import Float64Array, Plain, require
from nephrisk.stats.terms import Columns

Z_95 = 1.959963984540054


class Variance(Plain):
    """The expected squared error of cloglog(risk), at each horizon.

    With z = (1, terms - centers), it is |Fz|² exp(c), where F is `factor` and c is `correction` times
    (z, cloglog(risk)), held within `limits`. The first part is exact for an ordinary Cox model; c follows the rest.
    A recalibration adds its own |R (1, cloglog(risk))|², where R is `recalibration`.
    """

    terms: tuple[str, ...]
    centers: tuple[float, ...]
    factor: Float64Array  # horizon × (1 + terms) × (1 + terms)
    correction: Float64Array  # horizon × (2 + terms)
    limits: Float64Array  # horizon × 2
    recalibration: Float64Array | None = None  # horizon × 2 × 2

    @model_validator(mode="after")
    def _check(self) -> Self:
        size, horizons = 1 + len(self.terms), self.factor.shape[:1]
        require(len(self.centers) == len(self.terms), "a center for each term")
        require(self.factor.shape == (*horizons, size, size), "a square factor for each horizon")
        require(self.correction.shape == (*horizons, size + 1), "a correction for each horizon")
        require(self.limits.shape == (*horizons, 2) and (abs(self.limits) < 50).all(), "two limits for each horizon")
        require(self.recalibration is None or self.recalibration.shape == (*horizons, 2, 2), "a recalibration's factor")
        return self

    def rescaled(self, intercepts: Floats, slopes: Floats, recalibration: Floats) -> Self:
        """For new risks, whose cloglog at each horizon is the intercept plus the slope times that of the old."""
        correction = self.correction.copy()
        correction[:, -1] /= slopes
        correction[:, 0] -= correction[:, -1] * intercepts
        factor = self.factor * slopes[:, None, None]
        return self.replace(factor=factor, correction=correction, recalibration=recalibration)

    def standard_errors(self, columns: Columns, risks: Floats) -> Floats:
        """By horizon and person, as `risks` is."""
        z = np.vstack([np.ones(risks.shape[1]), stack(columns, self.terms) - np.array(self.centers)[:, None]])
        correction = self.correction[:, :-1] @ z + self.correction[:, -1:] * cloglog(risks)
        correction = np.clip(correction, self.limits[:, :1], self.limits[:, 1:])
        variance = np.square(self.factor @ z).sum(axis=1) * np.exp(correction)
        if (own := self.recalibration) is not None:
            variance += np.square(own[:, :, :1] + own[:, :, 1:] * cloglog(risks)[:, None]).sum(axis=1)
        return np.asarray(np.sqrt(variance))

    def bounds(self, columns: Columns, risks: Floats) -> tuple[Floats, Floats]:
        middle, margin = cloglog(risks), Z_95 * self.standard_errors(columns, risks)
        # Risk never falls with time, so a bound at one horizon also holds on one side of it.
        lower = np.maximum.accumulate(inverse_cloglog(middle - margin))
        upper = np.minimum.accumulate(inverse_cloglog(middle + margin)[::-1])[::-1]
        return np.minimum(lower, risks), np.maximum(upper, risks)
