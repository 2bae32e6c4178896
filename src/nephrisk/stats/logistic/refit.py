"""A logistic fit from coefficients that are nearly right, as when one column has been added or removed."""

import numpy as np
from scipy.linalg.lapack import dposv

from nephrisk.arrays import Bools, Floats
from nephrisk.stats.compiled import exponentiate, kernel
from nephrisk.stats.logistic.fit import BinaryFit, fit_binary

MOST_STEPS = 8
WORK_ROWS = 4  # that `expand` needs, each as long as the people
TOLERANCE = 1e-4  # on twice the last step's gain in log-likelihood, which leaves an error of about 1e-7


def refit(design: Floats, outcome: Bools, weights: Floats, start: Floats) -> BinaryFit:
    """As `fit_binary`, which takes over if plain Newton steps don't soon arrive.

    `information` and `slopes` are from before the last step, and `converged` may be true in spite of separation.
    It is quickest if each column's values are together in memory.
    """
    terms, happened, coefficients = np.ascontiguousarray(design.T), outcome.astype(float), start.copy()
    gradient, information = np.empty(len(start)), np.empty((len(start), len(start)))
    work = np.empty((WORK_ROWS, len(design)))
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS):
            expand(terms, happened, weights, coefficients, gradient, information, work)
            _, step, singular = dposv(information, gradient)  # NumPy's `solve` has several times the overhead
            if singular:
                break
            coefficients += step
            if (gain := gradient @ step) < TOLERANCE:
                slopes = happened - work[0]
                likelihood = float(weights @ np.log(1 - np.abs(slopes)) + gain / 2)
                if np.isfinite(likelihood):
                    return BinaryFit(coefficients, likelihood, information, slopes, converged=True)
    return fit_binary(design, outcome, weights)


@kernel
def expand(
    terms: Floats, outcome: Floats, weights: Floats, beta: Floats, gradient: Floats, information: Floats, work: Floats
) -> None:
    """Fill the log-likelihood's gradient and information, and the risks in `work[0]`. `terms` is column × row."""
    size, people = terms.shape
    risks, residuals, curvatures, weighted = work[0], work[1], work[2], work[3]
    for i in range(people):
        risks[i] = 0
    for j in range(size):
        for i in range(people):
            risks[i] -= beta[j] * terms[j, i]
    exponentiate(risks)
    for i in range(people):
        risks[i] = risk = 1 / (1 + risks[i])
        residuals[i], curvatures[i] = weights[i] * (outcome[i] - risk), weights[i] * risk * (1 - risk)
    for j in range(size):
        total = 0.0
        for i in range(people):
            total += terms[j, i] * residuals[i]
            weighted[i] = terms[j, i] * curvatures[i]
        gradient[j] = total
        # Four sums at a time share their loads. The last ones may repeat the diagonal.
        for a in range(0, j + 1, 4):
            b, c, d = min(a + 1, j), min(a + 2, j), min(a + 3, j)
            with_a = with_b = with_c = with_d = 0.0
            for i in range(people):
                with_a += weighted[i] * terms[a, i]
                with_b += weighted[i] * terms[b, i]
                with_c += weighted[i] * terms[c, i]
                with_d += weighted[i] * terms[d, i]
            for k, total in ((a, with_a), (b, with_b), (c, with_c), (d, with_d)):
                information[j, k] = information[k, j] = total
