"""The order in which least angle regression takes up columns (Efron, Hastie, Johnstone and Tibshirani, 2004)."""

import numpy as np

from nephrisk.arrays import Floats

REDUNDANT = 1e-9  # of a column's variance, left unexplained by those before it


def standardized(x: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Columns with a weighted mean of 0 and variance of 1, with their means and SDs. A constant column becomes 0."""
    shares = weights / weights.sum()
    means = shares @ x
    centered = x - means
    sds = np.sqrt(np.einsum("i,ij,ij->j", shares, centered, centered))
    sds[sds < 1e-12 * (1 + np.abs(means))] = np.inf
    centered /= sds
    return centered, means, sds


def lars_order(x: Floats, y: Floats, weights: Floats) -> list[int]:
    """Positions of columns of x, as they enter. Those that are constant or follow from earlier ones never do.

    scikit-learn's `lars_path` is not used: it leaves the method's path once a coefficient crosses zero.
    """
    root = np.sqrt(weights / weights.sum())
    z = standardized(x, weights)[0]
    z *= root[:, None]
    gram, correlations = z.T @ z, (root * y) @ z
    # Rows of `basis` are the columns' projections on an orthonormal basis of those that have entered.
    basis, unexplained = np.empty((min(x.shape), x.shape[1])), gram.diagonal().copy()
    rates = np.zeros(x.shape[1])  # at which correlations fall along the equiangular direction
    order: list[int] = []
    entering = int(np.argmax(np.abs(correlations)))
    level = abs(correlations[entering])
    while level > 1e-12 and len(order) < len(basis):
        length, earlier = np.sqrt(unexplained[entering]), basis[: len(order)]
        basis[len(order)] = new = (gram[entering] - earlier[:, entering] @ earlier) / length
        rates += new * ((np.sign(correlations[entering]) - rates[entering]) / length)
        unexplained -= new * new
        order.append(entering)
        gaps, closing = np.maximum(level - [correlations, -correlations], 0), 1 - np.array([rates, -rates])
        steps = np.divide(gaps, closing, out=np.full_like(gaps, np.inf), where=closing > 1e-12).min(axis=0)
        steps[unexplained < REDUNDANT] = np.inf
        entering = int(np.argmin(steps))
        if steps[entering] >= level:
            break
        correlations -= steps[entering] * rates
        level -= steps[entering]
    return order
