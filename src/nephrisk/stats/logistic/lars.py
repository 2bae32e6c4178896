"""The order in which least angle regression takes up columns (Efron, Hastie, Johnstone and Tibshirani, 2004)."""

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.compiled import kernel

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
    basis, order = np.empty((min(x.shape), x.shape[1])), np.empty(min(x.shape), np.int64)
    first = int(np.argmax(np.abs(correlations)))
    count = _enter(gram, correlations, gram.diagonal().copy(), np.zeros(x.shape[1]), basis, order, first)
    return [int(each) for each in order[:count]]


@kernel
def _enter(
    gram: Floats, correlations: Floats, unexplained: Floats, rates: Floats, basis: Floats, order: Ints, entering: int
) -> int:
    """Fill `order`, and give how many entered.

    Rows of `basis` become the columns' projections on an orthonormal basis of those that have entered. `rates` are
    those at which correlations fall along the equiangular direction.
    """
    level, count, size = abs(correlations[entering]), 0, len(gram)
    while level > 1e-12 and count < len(basis):
        length, new = np.sqrt(unexplained[entering]), basis[count]
        for j in range(size):
            new[j] = gram[entering, j]
        for earlier in range(count):
            shared = basis[earlier, entering]
            for j in range(size):
                new[j] -= shared * basis[earlier, j]
        pull = (np.sign(correlations[entering]) - rates[entering]) / length
        order[count], count, step = entering, count + 1, level
        for j in range(size):
            new[j] /= length
            rates[j] += new[j] * pull
            unexplained[j] -= new[j] * new[j]
            for sign in (1.0, -1.0):
                gap, closing = max(level - sign * correlations[j], 0.0), 1 - sign * rates[j]
                if unexplained[j] >= REDUNDANT and closing > 1e-12 and gap / closing < step:
                    entering, step = j, gap / closing
        for j in range(size):
            correlations[j] -= step * rates[j]
        level -= step
    return count
