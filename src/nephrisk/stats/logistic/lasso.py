"""LASSO logistic regression of a few columns, with glmnet's objective, tuned by cross-validation.

scikit-learn's L1 solvers take about 50 times as long, which tells when the fit is repeated on bootstrap samples.
"""

from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.compiled import inner, kernel
from nephrisk.stats.logistic.lars import standardized
from nephrisk.stats.logistic.refit import WORK_ROWS, expand

PENALTIES = np.geomspace(1, 1e-3, 31)  # as shares of the least that keeps every coefficient at 0
NEWTON_STEPS, SWEEPS = 100, 2000


@dataclass(frozen=True)
class Lasso:
    intercept: float
    coefficients: Floats
    penalty: float
    deviances: Floats  # cross-validated, per unit of weight, at each of PENALTIES

    def predictor(self, x: Floats) -> Floats:
        return self.intercept + x @ self.coefficients


def cross_validated_lasso(x: Floats, outcome: Bools, weights: Floats, folds: Ints) -> Lasso:
    """The fit at the penalty with the least deviance over `folds`: cv.glmnet's lambda.min."""
    z = standardized(x, weights)[0]
    penalties = PENALTIES * np.abs((weights * outcome) @ z).max(initial=1e-12) / weights.sum()
    deviances, sign = np.zeros(len(penalties)), np.where(outcome, -1.0, 1.0)
    for fold in np.unique(folds):
        out = folds == fold
        path = lasso_path(x[~out], outcome[~out], weights[~out], penalties)
        predictors = path[:, :1] + path[:, 1:] @ x[out].T
        deviances += 2 * np.logaddexp(0, sign[out] * predictors) @ weights[out] / weights.sum()
    best = int(np.argmin(deviances))
    intercept, *coefficients = lasso_path(x, outcome, weights, penalties[: best + 1])[-1]
    return Lasso(float(intercept), np.array(coefficients), float(penalties[best]), deviances)


def lasso_path(x: Floats, outcome: Bools, weights: Floats, penalties: Floats) -> Floats:
    """The intercept and coefficients, a row for each of the falling penalties.

    Each minimizes the weighted mean of minus the log-likelihood, plus penalty × the sum of |coefficient| × SD.
    """
    z, means, sds = standardized(x, weights)
    terms, size = np.vstack([np.ones(len(z)), z.T]).copy(), x.shape[1] + 1
    state, work, path = np.zeros((4 + size, size)), np.empty((WORK_ROWS, len(z))), np.empty((len(penalties), size))
    _path(terms, outcome.astype(float), weights / weights.sum(), penalties, state, work, path)
    path[np.abs(path) < 1e-10] = 0
    path[:, 1:] /= sds
    path[:, 0] -= path[:, 1:] @ means
    return path


@kernel
def _path(
    terms: Floats, outcome: Floats, shares: Floats, penalties: Floats, state: Floats, work: Floats, path: Floats
) -> None:
    """`state` starts at 0. It has four rows more than the information matrix, which it ends with."""
    size, beta, gradient, step, slope, information = len(terms), state[0], state[1], state[2], state[3], state[4:]
    expand(terms, outcome, shares, beta, gradient, information, work)
    for at in range(len(penalties)):
        for _ in range(NEWTON_STEPS):
            _descend(beta, gradient, information, penalties[at], step, slope)
            largest = 0.0
            for j in range(size):
                largest = max(largest, abs(step[j]))
            length = 1 / max(largest, 1.0)  # a long step can overshoot
            for j in range(size):
                beta[j] += length * step[j]
            if largest < 1e-4:  # the error left is near its square, so the gradient needs no pass over the people
                for j in range(size):
                    gradient[j] = slope[j]
                break
            expand(terms, outcome, shares, beta, gradient, information, work)
        for j in range(size):
            path[at, j] = beta[j]


@inner
def _descend(beta: Floats, gradient: Floats, information: Floats, penalty: float, step: Floats, slope: Floats) -> None:
    """Find the step to the penalized optimum of the quadratic approximation, by coordinate descent.

    `slope` becomes the gradient there.
    """
    largest = 0.0
    for j in range(len(beta)):
        step[j], slope[j] = 0, gradient[j]
    for _ in range(SWEEPS):
        moved = 0.0
        for j in range(len(beta)):
            if information[j, j] > 1e-14:
                pull = slope[j] + information[j, j] * (beta[j] + step[j])
                shrunk = np.sign(pull) * max(abs(pull) - (penalty if j else 0.0), 0.0)
                change = shrunk / information[j, j] - beta[j] - step[j]
                step[j] += change
                for k in range(len(beta)):
                    slope[k] -= change * information[j, k]
                moved = max(moved, abs(change))
        largest = max(largest, moved)
        if moved < max(1e-11, 1e-2 * largest**2):  # the approximation is itself off by about the step's square
            break
