"""Which counts may be published. Those of 1 to 4 may not, nor any others that would give them away."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Bools, Ints

SMALLEST = 5
HIDDEN = "hidden to protect a small count"


def is_small(counts: ArrayLike) -> Bools:
    size = np.abs(counts)
    return np.asarray((size > 0) & (size < SMALLEST))


def count_text(count: int) -> str:
    """A count that stands alone, with no total from which it could be worked out."""
    return f"fewer than {SMALLEST}" if is_small(count) else f"{count:,}"


def hide(counts: ArrayLike, already: ArrayLike = False) -> Bools:
    """Which of the counts that make up a published total to hide, with any that are hidden `already`.

    Subtraction gives the hidden ones' sum, so the next smallest join them until that sum tells nothing. Mark them
    all alike (HIDDEN), and show no running total between them.
    """
    sizes = np.asarray(counts)
    hidden = is_small(sizes) | np.asarray(already, dtype=bool)
    if not is_small(sizes[hidden]).any():
        return hidden
    for position in np.lexsort((sizes, sizes == 0)):  # zeros last: they add nothing
        if np.count_nonzero(sizes[hidden]) > 1 and sizes[hidden].sum() >= SMALLEST:
            break
        hidden[position] = True
    return hidden


def spaced(totals: ArrayLike, order: Iterable[int] | None = None) -> Bools:
    """Which running totals may be shown, so that no two of them differ by 1 to 4.

    `totals` has a row for each point, such as a horizon or a threshold, and may have a column for each thing counted.
    Points are taken in `order`, by default as they stand: put first those that are known anyway, such as 0.
    """
    points = np.asarray(totals).reshape(len(np.asarray(totals)), -1)
    shown = np.zeros(len(points), bool)
    for position in range(len(points)) if order is None else order:
        shown[position] = not is_small(points[shown] - points[position]).any()
    return shown


def rounded(counts: ArrayLike) -> Ints:
    """Counts to the nearest 5, for a grid with too many totals for `hide`. Small ones must still be hidden."""
    return (np.rint(np.asarray(counts) / SMALLEST) * SMALLEST).astype(np.int64)
