"""One weighted fit of a yes/no outcome, with a logit or a complementary log-log link, or as a Poisson count."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Floats
from nephrisk.stats.links import inverse_logit

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Link: TypeAlias = Literal["logit", "cloglog", "poisson"]

MOST_STEPS = 40
TOLERANCE = 1e-8  # on the change in any row's linear predictor


@dataclass(frozen=True)
class BinaryFit:
    """`converged` is false where a coefficient runs off to infinity (separation) or columns are collinear."""

    coefficients: Floats
    log_likelihood: float
    information: Floats  # its inverse is the covariance, if the weights are counts
    slopes: Floats  # of each row's unweighted log-likelihood in its linear predictor, for a sandwich covariance
    converged: bool


def fit_binary(
    design: "Floats | csr_array",
    outcome: ArrayLike,
    weights: ArrayLike = 1.0,
    *,
    offset: ArrayLike = 0.0,
    link: Link = "logit",
) -> BinaryFit:
    """Maximum likelihood by Newton's method with step halving. `design` is row × column, with its own intercept."""
    happened = np.asarray(outcome, dtype=bool)
    weight = np.broadcast_to(np.asarray(weights, dtype=float), happened.shape)
    coefficients, predictor = np.zeros(design.shape[1]), np.zeros(design.shape[0]) + np.asarray(offset, dtype=float)
    terms, slopes, curvatures = _likelihood(predictor, happened, link)
    converged = False
    for _ in range(MOST_STEPS):
        information = design.T @ (design * (weight * curvatures)[:, None])
        information = information if isinstance(information, np.ndarray) else information.toarray()
        size = np.sqrt(np.maximum(information.diagonal(), 1e-300))  # so that the rank doesn't depend on units
        step, _, rank, _ = np.linalg.lstsq(
            information / np.outer(size, size), design.T @ (weight * slopes) / size, rcond=1e-12
        )
        step, before = step / size, weight @ terms
        change = design @ step
        if np.abs(change).max() < TOLERANCE:
            converged = rank == len(step)
            break
        length = min(1.0, 10 / np.abs(change).max())
        while True:
            terms, slopes, curvatures = _likelihood(predictor + length * change, happened, link)
            if weight @ terms >= before - 1e-12 * abs(before) or length < 1e-10:
                break
            length /= 2
        coefficients, predictor = coefficients + length * step, predictor + length * change
    return BinaryFit(coefficients, float(weight @ terms), information, slopes, bool(converged))


def _likelihood(predictor: Floats, happened: ArrayLike, link: Link) -> tuple[Floats, Floats, Floats]:
    """Each row's log-likelihood, its slope, and minus its curvature."""
    if link == "logit":
        sign = np.where(happened, 1.0, -1.0)
        miss = inverse_logit(-sign * predictor)
        return -np.logaddexp(0, -sign * predictor), sign * miss, miss * (1 - miss)
    hazard = np.exp(np.clip(predictor, -300, 300))
    if link == "poisson":
        return np.where(happened, predictor, 0) - hazard, np.where(happened, 1, 0) - hazard, hazard
    risk = -np.expm1(-hazard)
    slope = hazard * np.exp(-hazard) / risk
    return (
        np.where(happened, np.log(risk), -hazard),
        np.where(happened, slope, -hazard),
        np.where(happened, np.maximum(slope * (hazard / risk - 1), 0), hazard),
    )
