"""Growing one tree on binned features and a coarse time grid.

A row's outcome is a *cell*: status × (intervals + 1) + the number of intervals in which it was at risk.
A node's counts by cell give its hazards, and each cell's score. The sum of the scores on one side of a cut is the
numerator of Gray's statistic, which with one cause is the log-rank statistic; its variance is the permutation one.
So a histogram needs only counts and summed scores.

Rows weigh equally, but samples, leaf sizes and the evidence for a split are of people. In any list of members, a
person's rows are next to each other.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.compiled import Flags, inlined, inner, kernel, subsample, uniform
from nephrisk.stats.forms import MAX_TREE_DEPTH

CELL_BITS = 16  # a member of a node is row << CELL_BITS | cell
CELL_MASK = (1 << CELL_BITS) - 1
_ROW, _CELL = np.uint64(CELL_BITS), np.uint64(CELL_MASK)
CUTS_TRIED = 3  # for each feature, evenly spaced from a random start: this smooths the forest
PRIOR_PEOPLE = 0.5  # a node's hazards count its parent's as at least this many people
CHANCE = 3.0  # the chi-square of a split that is half believed; the best of a few useless cuts is about this
TREE_SHARE = 0.632

Members = NDArray[np.uint64]


class Data(NamedTuple):
    bins: NDArray[np.uint8]  # feature × row
    bin_counts: Ints
    person: Ints | None  # by row; None if each row is one person
    uncensored: Floats  # by interval
    horizon_intervals: Ints  # how many intervals lead to each horizon
    causes: int
    targets: int
    min_leaf: int
    features_per_split: int


class Tree(NamedTuple):
    """Laid out as in `ForestForm`, but with the first bin on the right for a threshold."""

    feature: NDArray[np.int32]
    cut: NDArray[np.int32]
    child: NDArray[np.int32]
    leaves: NDArray[np.float32]  # leaf × (target, horizon)


class _Scratch(NamedTuple):
    at_risk: Floats
    jumps: Floats
    scores: Floats
    sizes: Ints
    people: Ints
    sums: Floats
    features: Ints
    last: Flags  # from `_mark_people`; empty if each row is one person
    spare: Members
    waiting: Ints  # a stack of node, first member, end and depth
    shrinkage: Floats  # of each waiting node toward its parent
    counts: Floats  # of each waiting node, by cell
    hazards: Floats  # by depth, cause and interval


@inner
def _clear(values: NDArray[Any]) -> None:
    for i in range(len(values)):
        values[i] = 0


@inner
def _hazards(counts: Floats, prior: Floats, weight: float, at_risk: Floats, hazards: Floats) -> None:
    """A node's hazards by cause and interval, shrunk toward `prior`."""
    causes, intervals = hazards.shape
    total = 0.0
    for t in range(intervals - 1, -1, -1):
        for status in range(causes + 1):
            total += counts[status * (intervals + 1) + t + 1]
        at_risk[t] = total
    for k in range(causes):
        events = counts[(k + 1) * (intervals + 1) + 1 :]
        for t in range(intervals):
            hazards[k, t] = (events[t] + weight * prior[k, t]) / (at_risk[t] + weight)


@inner
def _aalen_johansen(hazards: Floats, data: Data, leaf: NDArray[np.float32]) -> None:
    horizons = len(data.horizon_intervals)
    for k in range(data.targets):
        survival, risk, h = 1.0, 0.0, 0
        for t in range(len(data.uncensored)):
            risk += survival * hazards[k, t]
            leaving = 0.0
            for cause in range(data.causes):
                leaving += hazards[cause, t]
            survival *= np.maximum(1 - leaving, 0.0)
            if t + 1 == data.horizon_intervals[h]:
                leaf[k * horizons + h] = risk
                h += 1


@inner
def _scores(counts: Floats, at_risk: Floats, uncensored: Floats, cause: int, jumps: Floats, scores: Floats) -> bool:
    """Each cell's observed minus expected events of a cause, scaled to a sum of squares of 1. False if all are 0."""
    intervals = len(at_risk)
    width = intervals + 1
    statuses = len(counts) // width
    # Those with a competing event stay in the risk set, fading as they would have been censored.
    stayed, cumulative = 0.0, 0.0
    scores[0] = 0
    for t in range(intervals):
        jumps[t] = counts[cause * width + t + 1] / np.maximum(at_risk[t] + stayed * uncensored[t], 1.0)
        cumulative += jumps[t]
        scores[t + 1] = -cumulative
        for status in range(1, statuses):
            stayed += (status != cause) * counts[status * width + t + 1] / uncensored[t]
    if cumulative == 0:
        return False
    later = 0.0
    for t in range(intervals - 1, -1, -1):
        for status in range(1, statuses):
            scores[status * width + t + 1] = scores[t + 1] + (1.0 if status == cause else -later / uncensored[t])
        later += jumps[t] * uncensored[t]
    squares = 0.0
    for cell in range(len(counts)):
        squares += counts[cell] * scores[cell] * scores[cell]
    if squares < 1e-12:
        return False
    scale = 1 / np.sqrt(squares)
    for cell in range(len(counts)):
        scores[cell] *= scale
    return True


@inner
def _histogram(members: Members, bins: NDArray[np.uint8], scores: Floats, sizes: Ints, sums: Floats) -> None:
    """Running totals by bin: of rows in `sizes`, and of each target's scores in `sums`."""
    used = len(sizes)
    _clear(sizes)
    for k in range(len(scores)):
        score, total = scores[k], sums[k]
        _clear(total[:used])
        if k == 0:
            for member in members:
                where = bins[member >> _ROW]
                sizes[where] += 1
                total[where] += score[member & _CELL]
        else:
            for member in members:
                total[bins[member >> _ROW]] += score[member & _CELL]
        running = 0.0
        for b in range(used):
            running += total[b]
            total[b] = running
    rows = 0
    for b in range(used):
        rows += sizes[b]
        sizes[b] = rows


@inner
def _mark_people(members: Members, person: Ints, last: Flags) -> int:
    """Count the people, and mark in `last` the members that are their person's last."""
    people, following = 0, -1
    for i in range(len(members) - 1, -1, -1):
        current = person[members[i] >> _ROW]
        last[i] = current != following
        people += last[i]
        following = current
    return people


@inner
def _allowed_cuts(sizes: Ints, least: int) -> tuple[int, int]:
    """The range of bins after which a cut leaves `least` rows on each side."""
    first, stop, most = 0, 0, sizes[-1] - least
    for b in range(len(sizes)):
        first += sizes[b] < least
        stop += sizes[b] <= most
    return first, stop


@inner
def _allowed_by_person(
    members: Members, bins: NDArray[np.uint8], sizes: Ints, scratch: _Scratch, least: int
) -> tuple[int, int]:
    """As `_allowed_cuts`, but for people. Someone may be on both sides."""
    first, stop, last = 0, 0, scratch.last
    # People by their lowest bin, and by their highest. No branch depends on the data.
    by_lowest, by_highest = scratch.people[: len(sizes)], scratch.people[len(sizes) : 2 * len(sizes)]
    _clear(scratch.people[: 2 * len(sizes)])
    lowest, highest = np.uint64(255), np.uint64(0)
    for i in range(len(members)):
        where, ends = np.uint64(bins[members[i] >> _ROW]), np.uint64(last[i])
        lowest, highest = np.minimum(lowest, where), np.maximum(highest, where)
        by_lowest[lowest] += last[i]
        by_highest[highest] += last[i]
        lowest |= ends * np.uint64(255)
        highest &= ends - np.uint64(1)
    left = right = 0
    for b in range(len(sizes)):
        right += by_highest[b]
    for b in range(len(sizes)):
        left, right = left + by_lowest[b], right - by_highest[b]
        first += left < least
        stop += right >= least
    return first, stop


@inner
def _design_effect(
    members: Members, bins: NDArray[np.uint8], cut: int, share_left: float, scores: Floats, last: Flags
) -> float:
    """The variance of a split's statistic with scores summed within people, over that with independent rows."""
    by_person = by_row = total = 0.0
    for score in scores:
        for i in range(len(members)):
            side = (bins[members[i] >> _ROW] < cut) - share_left
            term = side * score[members[i] & _CELL]
            by_row += term * term
            total += term
            by_person += total * total * last[i]
            total *= 1 - last[i]
    return by_person / by_row if by_person > by_row else 1.0


@inner
def _best_cut(sizes: Ints, sums: Floats, first: int, stop: int, offset: float) -> tuple[float, int]:
    """The largest statistic among the cuts tried, and the first bin on its right; -1 if no cut is allowed."""
    best, cut, tried = -1.0, np.int64(-1), np.minimum(CUTS_TRIED, stop - first)
    for j in range(tried):
        b = first + np.int64((j + offset) * (stop - first) / tried)
        statistic = 0.0
        for k in range(len(sums)):
            statistic += sums[k, b] * sums[k, b]
        statistic /= float(sizes[b]) * float(sizes[-1] - sizes[b])
        if statistic > best:
            best, cut = statistic, b + 1
    return best, np.minimum(cut, stop)


@inner
def _partition(members: Members, bins: NDArray[np.uint8], cut: int | np.int64, spare: Members) -> np.int64:
    """Put the members below the cut first, keeping their order. No branch depends on the data."""
    left = right = np.uint64(0)
    for i in range(len(members)):
        member = members[i]
        below = np.uint64(bins[member >> _ROW] < cut)
        members[left] = spare[right] = member
        left += below
        right += np.uint64(1) - below
    rest = members[np.int64(left) :]
    for i in range(len(rest)):
        rest[i] = spare[i]
    return np.int64(left)


@inner
def _count(members: Members, counts: Floats) -> None:
    _clear(counts)
    for member in members:
        counts[member & _CELL] += 1


@inlined
def _best_split(
    members: Members, counts: Floats, data: Data, person: Ints | None, scratch: _Scratch, stream: np.uint64, draw: int
) -> tuple[int, int, float]:
    """The feature and cut, or -1, and the chi-square. Features that allow no cut don't count as tried."""
    live = 0
    for cause in range(1, data.targets + 1):
        live += _scores(counts, scratch.at_risk, data.uncensored, cause, scratch.jumps, scratch.scores[live])
    features, best, chosen, chosen_cut, left, tried = scratch.features, -1.0, -1, -1, 0, 0
    for j in range(len(features) if live else 0):
        pick = j + np.int64(uniform(stream, draw + 2 * j) * (len(features) - j))
        features[j], features[pick] = features[pick], features[j]
        feature = features[j]
        sizes = scratch.sizes[: data.bin_counts[feature]]
        _histogram(members, data.bins[feature], scratch.scores[:live], sizes, scratch.sums)
        if person is None:
            first, stop = _allowed_cuts(sizes, data.min_leaf)
        else:
            first, stop = _allowed_by_person(members, data.bins[feature], sizes, scratch, data.min_leaf)
        statistic, cut = _best_cut(sizes, scratch.sums[:live], first, stop, uniform(stream, draw + 2 * j + 1))
        if statistic > best:
            best, chosen, chosen_cut, left = statistic, feature, cut, sizes[cut - 1]
        tried += statistic >= 0
        if tried == data.features_per_split:
            break
    effective = float(len(members))
    if person is not None and best > 0:
        bins, scores = data.bins[chosen], scratch.scores[:live]
        effective /= _design_effect(members, bins, chosen_cut, left / len(members), scores, scratch.last)
    return chosen, chosen_cut, best * len(members) * (effective - 1) / np.maximum(live, 1)


def _is_last(members: Members, data: Data) -> Bools:
    """Whether each member is its person's last."""
    if data.person is None:
        return np.ones(len(members), bool)
    return np.asarray(np.diff(data.person[members >> _ROW], append=-1) != 0)


class Grower:
    """Grows trees on subsamples of `training`, one at a time. Compiled code is slow to make arrays, so this does."""

    def __init__(self, training: Members, data: Data) -> None:
        self._training, self._data, self._last = training, data, _is_last(training, data)
        self.people = int(self._last.sum())
        intervals, depths, rows = len(data.uncensored), MAX_TREE_DEPTH + 2, len(training)
        cells = (data.causes + 1) * (intervals + 1)
        self._scratch = _Scratch(
            at_risk=np.empty(intervals),
            jumps=np.empty(intervals),
            scores=np.zeros((data.targets, cells)),
            sizes=np.empty(256, np.int64),
            people=np.empty(2 * 256, np.int64),
            sums=np.empty((data.targets, 256)),
            features=np.empty(len(data.bins), np.int64),
            last=np.empty(0 if data.person is None else rows, np.uint8),
            spare=np.empty(rows, np.uint64),
            waiting=np.empty((depths, 4), np.int64),
            shrinkage=np.empty(depths),
            counts=np.empty((depths, cells)),
            hazards=np.empty((depths, data.causes, intervals)),
        )
        counts = np.bincount((training & _CELL).view(np.int64), minlength=cells)
        counts = counts.reshape(-1, intervals + 1)[:, 1:]
        self.prior = self._scratch.hazards[0] = counts[1:] / (counts.sum(axis=0)[::-1].cumsum()[::-1] + 1e-12)

    def draw(self, stream: np.uint64) -> Members:
        size = min(max(int(TREE_SHARE * self.people + 0.5), self._data.min_leaf), self.people)
        members = np.empty(len(self._training) + 1, np.uint64)
        return members[: _take_people(self._training, self._last, subsample(self.people, size, stream), members)]

    def grow(self, streams: NDArray[np.uint64]) -> Tree:
        members, data = self.draw(streams[0]), self._data
        most = len(members) // data.min_leaf + 1
        feature, cut, child = np.zeros((3, 2 * most), np.int32)
        leaves = np.empty((most, data.targets * len(data.horizon_intervals)), np.float32)
        self._scratch.features[:] = np.arange(len(data.bins))
        nodes = _grow(members, data, data.person, self._scratch, streams[1], Tree(feature, cut, child, leaves))
        return Tree(feature[:nodes], cut[:nodes], child[:nodes], leaves[: (nodes + 1) // 2])


@kernel
def _take_people(training: Members, last: Bools, chosen: Bools, members: Members) -> np.int64:
    taken = person = np.uint64(0)
    for i in range(len(training)):
        members[taken] = training[i]
        taken += np.uint64(chosen[person])
        person += np.uint64(last[i])
    return np.int64(taken)


@inner
def _push(waiting: Ints, top: int, node: int | np.int64, start: int, stop: int, depth: int) -> None:
    waiting[top, 0], waiting[top, 1], waiting[top, 2], waiting[top, 3] = node, start, stop, depth


@kernel
def _grow(members: Members, data: Data, person: Ints | None, scratch: _Scratch, stream: np.uint64, tree: Tree) -> int:
    """Fill the tree, depth first, and give its number of nodes. The root is shrunk toward `scratch.hazards[0]`.

    `person` is `data.person`. As an argument that is None, it spares Numba compiling what repeated rows need.
    """
    waiting, shrinkage, counts, hazards = scratch.waiting, scratch.shrinkage, scratch.counts, scratch.hazards
    top, nodes, leaves = 0, 1, 0
    _push(waiting, top, 0, 0, len(members), 1)
    shrinkage[top] = 0
    _count(members, counts[top])
    while top >= 0:
        node, start, stop, depth = waiting[top, 0], waiting[top, 1], waiting[top, 2], waiting[top, 3]
        own = members[start:stop]
        people = len(own) if person is None else _mark_people(own, person, scratch.last)
        prior_rows = PRIOR_PEOPLE * (len(own) / people) + shrinkage[top] * len(own)
        _hazards(counts[top], hazards[depth - 1], prior_rows, scratch.at_risk, hazards[depth])
        feature, cut, chi_square = -1, 0, 0.0
        if people >= 2 * data.min_leaf and depth <= MAX_TREE_DEPTH:
            draw = 2 * len(data.bins) * node
            feature, cut, chi_square = _best_split(own, counts[top], data, person, scratch, stream, draw)
        tree.feature[node] = feature
        if feature < 0:
            _aalen_johansen(hazards[depth], data, tree.leaves[leaves])
            tree.child[node] = leaves
            leaves += 1
            top -= 1
            continue
        tree.cut[node], tree.child[node] = cut, nodes
        middle = start + _partition(own, data.bins[feature], cut, scratch.spare)
        # The smaller side goes on top. Its counts give those of the larger.
        right_first = middle - start >= stop - middle
        _push(waiting, top + 1 - right_first, nodes, start, middle, depth + 1)
        _push(waiting, top + right_first, nodes + 1, middle, stop, depth + 1)
        _count(members[waiting[top + 1, 1] : waiting[top + 1, 2]], counts[top + 1])
        for cell in range(len(counts[top])):
            counts[top, cell] -= counts[top + 1, cell]
        doubt = CHANCE / np.maximum(chi_square, 1e-3)
        shrinkage[top] = shrinkage[top + 1] = doubt * doubt * doubt
        nodes += 2
        top += 1
    return nodes


def mean_risks(trees: Iterable[tuple[Tree, int]], bins: NDArray[np.uint8]) -> Floats:
    """By (target, horizon) and row, from trees and their roots. `bins` holds only those rows."""
    rows, totals, count = bins.shape[1], np.zeros(()), 0
    work = np.empty((3, rows), np.uint64)
    waiting = np.empty((MAX_TREE_DEPTH + 2, 4), np.int64)
    for count, (tree, root) in enumerate(trees, 1):
        if count == 1:
            totals = np.zeros((rows, tree.leaves.shape[1]))
        _add_risks(tree, root, bins, work, waiting, totals)
    return np.ascontiguousarray(totals.T / count)


@kernel
def _add_risks(tree: Tree, root: int, bins: NDArray[np.uint8], work: Members, waiting: Ints, totals: Floats) -> None:
    members, spare, leaf_of = work[0], work[1], work[2]
    for i in range(len(members)):
        members[i] = i << CELL_BITS
    top = 0
    _push(waiting, top, root, 0, len(members), 0)
    while top >= 0:
        node, start, stop = waiting[top, 0], waiting[top, 1], waiting[top, 2]
        child, own = np.int64(tree.child[node]), members[start:stop]
        if tree.feature[node] >= 0 and stop > start:
            middle = start + _partition(own, bins[tree.feature[node]], np.int64(tree.cut[node]), spare)
            _push(waiting, top, child, start, middle, 0)
            _push(waiting, top + 1, child + 1, middle, stop, 0)
            top += 1
            continue
        for i in range(len(own)):
            leaf_of[own[i] >> _ROW] = child
        top -= 1
    # In the rows' order, not the leaves', since a large cohort's totals don't fit in the cache.
    leaves = tree.leaves
    for i in range(len(members)):
        for j in range(leaves.shape[1]):
            totals[i, j] += leaves[leaf_of[i], j]
