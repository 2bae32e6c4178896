"""Observed against predicted risk: intervals that hold with few events, and a smooth curve."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.intervals import Z_95
from nephrisk.stats.links import cloglog, inverse_cloglog
from nephrisk.stats.logistic.fit import fit_binary
from nephrisk.stats.scoring.estimate import Interval
from nephrisk.stats.scoring.metrics import oe_ratio
from nephrisk.stats.scoring.timeline import Outcomes
from nephrisk.stats.terms import Spline

BINS_PER_UNIT = 100  # of the complementary log-log scale
CURVE_RANGE = (-12.0, 3.0)  # on that scale; a risk of exactly 0 or 1 must not pull the whole curve


@dataclass(frozen=True)
class Share:
    """An observed risk, as precise as a plain share of `people` (Korn and Graubard, Surv Methodol 1998;24:193).

    Its Clopper-Pearson limits hold far into the tails, and with no events at all, where Wald limits don't.
    """

    value: float
    people: float

    @classmethod
    def observed(cls, outcomes: Outcomes, risks: Floats | None = None) -> "Share":
        """With `risks`, it is as precise as observed over expected, for which both vary with who is sampled."""
        if not outcomes.events or not outcomes.non_events:
            return cls(float(outcomes.events > 0), outcomes.people * max(outcomes.uncensored, 1 / outcomes.people))
        value = outcomes.observed.value

        def effective(se: float) -> float:
            return value * (1 - value) / max(se, 1e-12) ** 2

        # Someone's rows can say more than one row does, as when they cover different years.
        size = min(effective(outcomes.observed.se), outcomes.rows)
        if risks is not None and risks.any():
            size = min(effective(oe_ratio(outcomes, risks).se * float(risks.mean())), max(size, outcomes.people))
        return cls(value, size)

    def interval(self, alpha: float = 0.05) -> Interval:
        yes, no = self.value * self.people, (1 - self.value) * self.people
        lower = scipy.special.betaincinv(yes, no + 1, alpha / 2) if yes else 0
        upper = scipy.special.betaincinv(yes + 1, no, 1 - alpha / 2) if no else 1
        return Interval(self.value, float(lower), float(upper))

    def over(self, expected: float, alpha: float, log_variance: float = 0) -> Interval:
        """Observed over expected. `log_variance` is that of ln(expected), if it was estimated from other people."""
        ratio, lower, upper = (each / expected for each in self.interval(alpha))
        extra = float(scipy.special.ndtri(1 - alpha / 2)) * math.sqrt(log_variance)
        if not lower:
            return Interval(ratio, 0.0, upper * math.exp(extra))
        below, above = (math.hypot(math.log(limit / ratio), extra) for limit in (lower, upper))
        return Interval(ratio, ratio * math.exp(-below), ratio * math.exp(above))


class Pooled(NamedTuple):
    """Rows pooled by outcome and by narrow bins of x, so that a fit costs the same however many there are."""

    x: Floats
    outcome: Floats
    weights: Floats
    squared_weights: Floats

    @classmethod
    def of(cls, outcomes: Outcomes, x: Floats) -> "Pooled":
        cells = _cells(outcomes, x)
        totals = [np.bincount(cells, outcomes.weights * each) for each in (1, x, outcomes.weights)]
        weights, sums, squares = np.array(totals, dtype=float)
        used = np.flatnonzero(weights)
        return cls(sums[used] / weights[used], (used % 2).astype(float), weights[used], squares[used])


def _cells(outcomes: Outcomes, x: Floats) -> Ints:
    return np.asarray(2 * ((x - x.min()) * BINS_PER_UNIT).astype(np.int64) + outcomes.is_case)


def smooth_calibration(outcomes: Outcomes, risks: Floats, at: Floats) -> tuple[Floats, Floats, Floats] | None:
    """The observed risk and its 95% limits at each predicted risk in `at`, or None if no curve can be fitted.

    It is a censoring-weighted regression on a restricted cubic spline of cloglog(risk), with knots among the cases.
    """
    x, wanted = (np.clip(cloglog(each), *CURVE_RANGE) for each in (risks, at))
    pooled = Pooled.of(outcomes, x)
    shares = (0.1, 0.5, 0.9) if outcomes.events < 100 else (0.05, 0.35, 0.65, 0.95)
    for knots in (tuple(np.unique(np.quantile(x[outcomes.is_case], shares))), ()):
        design, grid = _spline_design(pooled.x, knots), _spline_design(wanted, knots)
        fit = fit_binary(design, pooled.outcome, pooled.weights, link="cloglog")
        if fit.converged:
            scores = _scores(outcomes, x, pooled, design.T * fit.slopes)
            factor = np.asarray(np.linalg.qr(scores.T, mode="r"))
            root = np.linalg.solve(fit.information, factor.T)  # of the sandwich covariance
            margin = Z_95 * np.linalg.norm(grid @ root, axis=1)
            middle = grid @ fit.coefficients
            return inverse_cloglog(middle), inverse_cloglog(middle - margin), inverse_cloglog(middle + margin)
    return None


def _scores(outcomes: Outcomes, x: Floats, pooled: Pooled, unweighted: Floats) -> Floats:
    """Independent terms of the regression's score, by coefficient, given that of one row in each pool."""
    if outcomes.person is None:
        return unweighted * np.sqrt(pooled.squared_weights)
    cells = _cells(outcomes, x)
    pool = (np.cumsum(np.bincount(cells, outcomes.weights) > 0) - 1)[cells]
    return np.array([np.bincount(outcomes.person, outcomes.weights * each[pool]) for each in unweighted])


def _spline_design(x: Floats, knots: tuple[float, ...]) -> Floats:
    curves = [Spline(name="curve", of="x", knots=knots, index=index).apply(x) for index in range(len(knots) - 2)]
    return np.column_stack([np.ones_like(x), x, *curves])
