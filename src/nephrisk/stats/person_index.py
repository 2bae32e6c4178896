"""People who may have several rows, and an order of the rows that depends only on their contents."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nephrisk.arrays import Floats, Ints


class PersonIndex:
    """Numbers people from 0 in order of appearance, so that ids leave no trace. `index` is None if no one repeats."""

    def __init__(self, rows: int, person: Ints | None = None) -> None:
        self.count = rows
        self.index: Ints | None = None
        if person is not None:
            _, first, codes = np.unique(person, return_index=True, return_inverse=True)
            if len(first) < rows:
                self.count, self.index = len(first), np.argsort(np.argsort(first))[codes]

    @cached_property
    def sizes(self) -> Ints:
        """Each person's number of rows."""
        return np.ones(self.count, np.int64) if self.index is None else np.bincount(self.index)

    def by_row(self, by_person: NDArray[Any]) -> NDArray[Any]:
        return by_person if self.index is None else by_person[self.index]

    def sum(self, by_row: Floats) -> Floats:
        """Each line of a matrix, summed within people."""
        return by_row if self.index is None else np.array([np.bincount(self.index, line) for line in by_row])

    def one_row_each(self) -> Ints:
        """A random row of each person, the same at every call."""
        if self.index is None:
            return np.arange(self.count)
        shuffled = np.random.default_rng(0).permutation(len(self.index))
        return shuffled[np.unique(self.index[shuffled], return_index=True)[1]]


def lexical_order(keys: Sequence[NDArray[Any]]) -> Ints:
    """The rows sorted by the first key, then the second and so on. A key is read only for rows that are still tied."""
    order = np.arange(len(keys[0]))
    tied, run = order.copy(), np.zeros(len(order), np.int64)
    for key in keys:
        rows = order[tied]
        values = key[rows]
        if run[-1] > run[0]:
            distinct, ranks = np.unique(values, return_inverse=True)
            values = run * len(distinct) + ranks
        moves = np.argsort(values)
        order[tied], values = rows[moves], values[moves]
        starts = np.r_[True, (values[1:] != values[:-1]) & (values[:-1] == values[:-1]), True]  # NaNs are tied
        if not (shared := ~(starts[:-1] & starts[1:])).any():
            break
        tied, run = tied[shared], np.cumsum(starts[:-1])[shared]
    return order


def canonical_order(keys: Sequence[NDArray[Any]], person: Ints | None = None) -> Ints:
    """An order of the rows in which people seem shuffled, but that depends only on what their rows hold.

    Earlier keys count first. A person's rows stay together.
    """
    order = lexical_order(keys)
    people = PersonIndex(len(order), None if person is None else person[order])
    shuffled = np.random.default_rng(0).permutation(people.count)
    if people.index is None:
        return order[shuffled]
    differs = np.zeros(len(order) - 1, bool)
    for key in keys:
        differs |= np.diff(np.unique(key, return_inverse=True)[1][order]) != 0
    ranks = np.r_[0, np.cumsum(differs)]
    # People are sorted by their lowest row, and then by a hash of all their rows, which has no order of its own.
    hashes = np.zeros(people.count, np.uint64)
    np.add.at(hashes, people.index, np.random.default_rng(0).integers(2**63, size=len(order), dtype=np.uint64)[ranks])
    lowest = ranks[np.unique(people.index, return_index=True)[1]]
    position = np.argsort(np.lexsort([hashes, lowest])[shuffled])
    return order[np.argsort(position[people.index], kind="stable")]
