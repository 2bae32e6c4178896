"""Sending many people down many trees, in NumPy alone."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from nephrisk.arrays import Floats, Ints

PEOPLE_AT_ONCE, WALKS_AT_ONCE = 8192, 82_000  # so that the arrays stay in the cache
CROWD = 1024  # so many people take their first steps together
STILL_WALKING = 0.4  # once fewer than this share are, it pays to set the others aside


class TreeWalk:
    """The nodes of a `ForestForm`. A value's *bin* is the number of its term's thresholds that it has reached.

    So that a step takes few passes, each node is one integer. From the highest bits, it holds the left child, the
    complement of the first bin on the right, and the term, from 1. Adding a bin to the middle part carries into the
    child just when the person goes right. A leaf is its own child, with 0 for the rest.
    """

    def __init__(self, feature: Ints, threshold: Floats, child: Ints, terms: int) -> None:
        self._child, self._cuts = child, []
        self.first_bin_right = np.zeros(len(feature), np.int32)
        for term in range(terms):
            nodes = np.flatnonzero(feature == term)
            self._cuts.append(np.unique(threshold[nodes]))
            self.first_bin_right[nodes] = np.searchsorted(self._cuts[term], threshold[nodes], side="right")
        counts = [len(cuts) for cuts in self._cuts]
        self._cut = np.cumsum([0, 0, *counts])[feature + 1] + self.first_bin_right  # a row of `_beyond`
        self._term_bits = terms.bit_length()
        self._low_bits = self._term_bits + max(counts).bit_length()
        left, right = child.astype(np.int64), self.first_bin_right.astype(np.int64)
        splits = ((left + 1) << self._low_bits) - (right << self._term_bits) + feature + 1
        self._nodes = np.where(feature < 0, np.arange(len(feature)) << self._low_bits, splits)

    def bins(self, x: Floats) -> Ints:
        """By term and person, as `x` is."""
        return np.array([cuts.searchsorted(values, side="right") for cuts, values in zip(self._cuts, x, strict=True)])

    def leaves_reached(self, roots: Ints, x: Floats) -> Iterator[tuple[slice, Ints]]:
        """Some people at a time, with their leaves in some of the trees, by tree and person."""
        for start in range(0, x.shape[1], PEOPLE_AT_ONCE):
            people = slice(start, start + PEOPLE_AT_ONCE)
            bins = self.bins(x[:, people])
            count, shifted = bins.shape[1], bins.T.copy() << self._term_bits
            beyond = self._beyond(bins) if count >= CROWD else None
            for first in range(0, len(roots), WALKS_AT_ONCE // count):
                node = roots[first : first + WALKS_AT_ONCE // count, None].astype(np.int64)
                starts = node.repeat(count, axis=1) if beyond is None else self._first_steps(node, beyond, count)
                yield people, self._walk(starts, shifted)

    def _beyond(self, bins: Ints) -> NDArray[np.uint8]:
        """For each cut, numbered from 1 through all terms, a bit for each person who goes right."""
        bins = bins.astype(np.min_scalar_type(max(map(len, self._cuts))))
        right = [
            own > np.arange(len(cuts), dtype=bins.dtype)[:, None] for cuts, own in zip(self._cuts, bins, strict=True)
        ]
        return np.vstack([np.packbits(each, axis=1) for each in (np.zeros(bins[:1].shape, bool), *right)])

    def _first_steps(self, node: Ints, beyond: NDArray[np.uint8], count: int) -> Ints:
        """By tree and person, the node eight steps down. While nodes are few, it is quickest to divide sets of bits."""
        inside, path = np.empty((len(node), 256, beyond.shape[1]), np.uint8), np.zeros((len(node), count), np.uint8)
        inside[:, 0] = 255
        for width in (1 << step for step in range(8)):
            cut, left, right = self._cut[node], inside[:, :width], inside[:, width : 2 * width]
            np.bitwise_and(left, beyond.take(cut, axis=0), out=right)
            left ^= right
            path += width * np.unpackbits(np.bitwise_or.reduce(right, axis=1), axis=1, count=count)
            node = self._nodes[node] >> self._low_bits
            node = np.hstack([node, node + (cut > 0)])
        return node.take(path + 256 * np.arange(len(node))[:, None])

    def _walk(self, starts: Ints, bins: Ints) -> Ints:
        """The leaves below `starts`, by tree and person. `bins` is by person and term."""
        node, mask = starts.ravel(), (1 << self._term_bits) - 1
        before = np.tile(np.arange(-1, bins.size - 1, bins.shape[1]), len(starts))  # just before the person's bins
        walks, ends = np.arange(len(node)), np.empty_like(node)
        while node.size:
            packed = self._nodes.take(node, mode="wrap")  # which is quicker than checking the range
            term = packed & mask
            if np.count_nonzero(term) < STILL_WALKING * len(node):
                ends[walks], onward = node, np.flatnonzero(term != 0)
                packed, before, walks = packed.take(onward), before.take(onward), walks.take(onward)
                term = packed & mask
            term += before
            packed += bins.take(term, mode="wrap")
            node = np.right_shift(packed, self._low_bits, out=packed)
        return self._child.take(ends).reshape(starts.shape)
