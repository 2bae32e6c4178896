"""Which counts may be published. Those of 1 to 4 may not, nor any others that would give them away."""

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
    hidden: Bools = is_small(sizes) | np.asarray(already, dtype=bool)
    if not is_small(sizes[hidden]).any():
        return hidden
    for position in np.lexsort((sizes, sizes == 0)):  # zeros last: they add nothing
        if np.count_nonzero(sizes[hidden]) > 1 and sizes[hidden].sum() >= SMALLEST:
            break
        hidden[position] = True
    return hidden


def spaced(totals: ArrayLike, known: ArrayLike) -> Bools:
    """Which running totals may be shown, so that no two of them differ by 1 to 4.

    `totals` has a row for each point, such as a horizon or a threshold, and may have a column for each thing counted.
    Earlier rows are preferred. `known` has rows for the totals that are public anyway, such as none and everyone.
    """
    points = np.concatenate([known, totals])
    shown = np.arange(len(points)) < len(np.asarray(known))
    for position in np.flatnonzero(~shown):
        shown[position] = not is_small(points[shown] - points[position]).any()
    return shown[len(np.asarray(known)) :]


def rounded_part(counts: ArrayLike, total: int) -> Ints:
    """Parts of a published total, to the nearest 5. None and all stay exact, and no other comes within 5 of them.

    However many overlapping parts are published so, subtraction can't give a count of 1 to 4. Work out shares and
    rates from the rounded counts, and still hide a part if it or the rest is small.
    """
    sizes = np.asarray(counts, dtype=np.int64)
    return np.where((sizes == 0) | (sizes == total), sizes, rounded(sizes).clip(SMALLEST, total - SMALLEST))


def rounded(counts: ArrayLike) -> Ints:
    """Counts to the nearest 5, for a grid with too many totals for `hide`. Small ones must still be hidden."""
    return np.asarray(np.rint(np.asarray(counts) / SMALLEST) * SMALLEST, dtype=np.int64)
