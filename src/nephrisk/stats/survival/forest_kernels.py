"""Growing one tree on binned features and a coarse time grid.

A row's outcome is a *cell*: status × (intervals + 1) + the number of intervals in which it was at risk.
A node's counts by cell give its hazards, and each cell's score. The sum of the scores on one side of a cut is the
numerator of Gray's statistic, which with one cause is the log-rank statistic; its variance is the permutation one.
So a histogram needs only counts and summed scores.

Rows weigh equally, but samples, leaf sizes and the evidence for a split are of people. In any list of members, a
person's rows are next to each other.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.compiled import kernel, subsample, uniform
from nephrisk.stats.forms import MAX_TREE_DEPTH

CELL_BITS = 16  # a member of a node is row << CELL_BITS | cell
CELL_MASK = (1 << CELL_BITS) - 1
CUTS_TRIED = 3  # for each feature, evenly spaced from a random start: this smooths the forest
PRIOR_PEOPLE = 0.5  # a node's hazards count its parent's as at least this many people
CHANCE = 3.0  # the chi-square of a split that is half believed; the best of a few useless cuts is about this
TREE_SHARE = 0.632

Members = NDArray[np.uint64]


class Data(NamedTuple):
    bins: NDArray[np.uint8]  # feature × row
    bin_counts: Ints
    person: Ints  # by row; empty if each row is one person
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


@kernel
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


@kernel
def _aalen_johansen(hazards: Floats, data: Data, leaf: NDArray[np.float32]) -> None:
    horizons = len(data.horizon_intervals)
    for k in range(data.targets):
        survival, risk, h = 1.0, 0.0, 0
        for t in range(hazards.shape[1]):
            risk += survival * hazards[k, t]
            leaving = 0.0
            for cause in range(data.causes):
                leaving += hazards[cause, t]
            survival *= max(1 - leaving, 0.0)
            if t + 1 == data.horizon_intervals[h]:
                leaf[k * horizons + h] = risk
                h += 1


@kernel
def _scores(counts: Floats, at_risk: Floats, uncensored: Floats, cause: int, jumps: Floats, scores: Floats) -> bool:
    """Each cell's observed minus expected events of a cause, scaled to a sum of squares of 1. False if all are 0."""
    intervals = len(at_risk)
    width = intervals + 1
    statuses = len(counts) // width
    # Those with a competing event stay in the risk set, fading as they would have been censored.
    stayed, cumulative = 0.0, 0.0
    scores[0] = 0
    for t in range(intervals):
        jumps[t] = counts[cause * width + t + 1] / max(at_risk[t] + stayed * uncensored[t], 1.0)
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


@kernel
def _histogram(members: Members, bins: NDArray[np.uint8], scores: Floats, sizes: Ints, sums: Floats) -> None:
    """Running totals by bin: of rows in `sizes`, and of each target's scores in `sums`."""
    used = len(sizes)
    sizes[:] = 0
    for k in range(len(scores)):
        score, total = scores[k], sums[k]
        total[:used] = 0
        if k == 0:
            for member in members:
                where = bins[member >> np.uint64(CELL_BITS)]
                sizes[where] += 1
                total[where] += score[member & np.uint64(CELL_MASK)]
        else:
            for member in members:
                total[bins[member >> np.uint64(CELL_BITS)]] += score[member & np.uint64(CELL_MASK)]
        running = 0.0
        for b in range(used):
            running += total[b]
            total[b] = running
    rows = 0
    for b in range(used):
        rows += sizes[b]
        sizes[b] = rows


@kernel
def mark_people(members: Members, person: Ints, last: Bools) -> int:
    """Count the people. Unless each row is one, also mark in `last` the members that are their person's last."""
    if not len(person):
        return len(members)
    people, following = 0, -1
    for i in range(len(members) - 1, -1, -1):
        current = np.int64(person[members[i] >> np.uint64(CELL_BITS)])
        last[i] = current != following
        people += last[i]
        following = int(current)
    return people


@kernel
def _allowed_cuts(members: Members, bins: NDArray[np.uint8], sizes: Ints, last: Bools, least: int) -> tuple[int, int]:
    """The range of bins after which a cut leaves `least` people on each side. Someone may be on both."""
    first = stop = 0
    if not len(last):
        for b in range(len(sizes)):
            first += sizes[b] < least
            stop += sizes[b] <= len(members) - least
        return first, stop
    # People by their lowest bin, and by their highest. No branch depends on the data.
    by_lowest, by_highest = np.zeros(256, np.int64), np.zeros(256, np.int64)
    lowest, highest = np.uint64(255), np.uint64(0)
    for i in range(len(members)):
        where, ends = np.uint64(bins[members[i] >> np.uint64(CELL_BITS)]), np.uint64(last[i])
        lowest, highest = min(lowest, where), max(highest, where)
        by_lowest[lowest] += last[i]
        by_highest[highest] += last[i]
        lowest |= ends * np.uint64(255)
        highest &= ends - np.uint64(1)
    left, right = 0, by_highest.sum()
    for b in range(len(sizes)):
        left, right = left + by_lowest[b], right - by_highest[b]
        first += left < least
        stop += right >= least
    return first, stop


@kernel
def _design_effect(
    members: Members, bins: NDArray[np.uint8], cut: int, share_left: float, scores: Floats, last: Bools
) -> float:
    """The variance of a split's statistic with scores summed within people, over that with independent rows."""
    by_person = by_row = total = 0.0
    for score in scores:
        for i in range(len(members)):
            side = (bins[members[i] >> np.uint64(CELL_BITS)] < cut) - share_left
            term = side * score[members[i] & np.uint64(CELL_MASK)]
            by_row += term * term
            total += term
            by_person += total * total * last[i]
            total *= 1 - last[i]
    return max(by_person / by_row, 1.0)


@kernel
def _best_cut(sizes: Ints, sums: Floats, first: int, stop: int, offset: float) -> tuple[float, int]:
    """The largest statistic among the cuts tried, and the first bin on its right; -1 if no cut is allowed."""
    best, cut, tried = -1.0, -1, min(CUTS_TRIED, stop - first)
    for j in range(tried):
        b = first + int((j + offset) * (stop - first) / tried)
        statistic = 0.0
        for k in range(len(sums)):
            statistic += sums[k, b] * sums[k, b]
        statistic /= float(sizes[b]) * float(sizes[-1] - sizes[b])
        if statistic > best:
            best, cut = statistic, b + 1
    return best, min(cut, stop)


@kernel
def _partition(members: Members, bins: NDArray[np.uint8], cut: int, spare: Members) -> int:
    """Put the members below the cut first, keeping their order. No branch depends on the data."""
    left = right = np.uint64(0)
    for i in range(len(members)):
        member = members[i]
        below = np.uint64(bins[member >> np.uint64(CELL_BITS)] < cut)
        members[left] = spare[right] = member
        left += below
        right += np.uint64(1) - below
    rest = members[np.int64(left) :]
    for i in range(len(rest)):
        rest[i] = spare[i]
    return int(np.int64(left))


@kernel
def _count(members: Members, counts: Floats) -> None:
    counts[:] = 0
    for member in members:
        counts[member & np.uint64(CELL_MASK)] += 1


class _Scratch(NamedTuple):
    at_risk: Floats
    jumps: Floats
    scores: Floats
    sizes: Ints
    sums: Floats
    features: Ints
    last: Bools  # from `mark_people`; empty if each row is one person


@kernel
def _best_split(
    members: Members, counts: Floats, data: Data, scratch: _Scratch, stream: np.uint64, draw: int
) -> tuple[int, int, float]:
    """The feature and cut, or -1, and the chi-square. Features that allow no cut don't count as tried."""
    live = 0
    for cause in range(1, data.targets + 1):
        live += _scores(counts, scratch.at_risk, data.uncensored, cause, scratch.jumps, scratch.scores[live])
    features, best, chosen, left, tried = scratch.features, -1.0, (-1, -1), 0, 0
    for j in range(len(features) if live else 0):
        pick = j + int(uniform(stream, draw + 2 * j) * (len(features) - j))
        features[j], features[pick] = features[pick], features[j]
        feature = features[j]
        sizes = scratch.sizes[: data.bin_counts[feature]]
        _histogram(members, data.bins[feature], scratch.scores[:live], sizes, scratch.sums)
        first, stop = _allowed_cuts(members, data.bins[feature], sizes, scratch.last, data.min_leaf)
        statistic, cut = _best_cut(sizes, scratch.sums[:live], first, stop, uniform(stream, draw + 2 * j + 1))
        if statistic > best:
            best, chosen, left = statistic, (feature, cut), sizes[cut - 1]
        tried += statistic >= 0
        if tried == data.features_per_split:
            break
    effective = float(len(members))
    if len(data.person) and best > 0:
        bins, scores = data.bins[chosen[0]], scratch.scores[:live]
        effective /= _design_effect(members, bins, chosen[1], left / len(members), scores, scratch.last)
    return chosen[0], chosen[1], best * len(members) * (effective - 1) / max(live, 1)


@kernel
def _draw_members(training: Members, data: Data, stream: np.uint64) -> Members:
    last = np.ones(len(training), np.bool_)
    people = mark_people(training, data.person, last)
    size = min(max(int(TREE_SHARE * people + 0.5), data.min_leaf), people)
    chosen, members = subsample(people, size, stream), np.empty(len(training) - people + size + 1, np.uint64)
    taken = person = np.uint64(0)
    for i in range(len(training)):
        members[taken] = training[i]
        taken += np.uint64(chosen[person])
        person += np.uint64(last[i])
    return members[: np.int64(taken)]


@kernel
def grow(training: Members, prior: Floats, data: Data, streams: NDArray[np.uint64]) -> Tree:
    """A tree on a subsample of `training`, depth first. `prior` is the hazards of all of `training`."""
    members = _draw_members(training, data, streams[0])
    features, intervals = len(data.bins), len(data.uncensored)
    cells, most = (data.causes + 1) * (intervals + 1), len(members) // data.min_leaf + 1
    feature, cut, child = np.empty(2 * most, np.int32), np.zeros(2 * most, np.int32), np.empty(2 * most, np.int32)
    leaves = np.empty((most, data.targets * len(data.horizon_intervals)), np.float32)
    scores, sums = np.zeros((data.targets, cells)), np.empty((data.targets, 256))
    at_risk, spare = np.empty(intervals), np.empty(len(members), np.uint64)
    last = np.empty(len(members) if len(data.person) else 0, np.bool_)
    scratch = _Scratch(at_risk, np.empty(intervals), scores, np.empty(256, np.int64), sums, np.arange(features), last)

    # A stack of (node, first member, end, depth, shrinkage toward its parent), with the nodes' counts beside it.
    waiting, counts = [(0, 0, len(members), 1, 0.0)], np.empty((MAX_TREE_DEPTH + 2, cells))
    hazards = np.empty((MAX_TREE_DEPTH + 2, data.causes, intervals))
    for k in range(data.causes):
        for t in range(intervals):
            hazards[0, k, t] = prior[k, t]
    _count(members, counts[0])
    nodes, leaf_count = 1, 0
    while waiting:
        node, start, stop, depth, shrinkage = waiting.pop()
        top, own = len(waiting), members[start:stop]
        people = mark_people(own, data.person, last)
        prior_rows = PRIOR_PEOPLE * (len(own) / people) + shrinkage * len(own)
        _hazards(counts[top], hazards[depth - 1], prior_rows, at_risk, hazards[depth])
        feature[node], chi_square = -1, 0.0
        if people >= 2 * data.min_leaf and depth <= MAX_TREE_DEPTH:
            feature[node], cut[node], chi_square = _best_split(
                own, counts[top], data, scratch, streams[1], 2 * features * node
            )
        if feature[node] < 0:
            _aalen_johansen(hazards[depth], data, leaves[leaf_count])
            child[node], cut[node] = leaf_count, 0
            leaf_count += 1
            continue
        middle = start + _partition(own, data.bins[feature[node]], cut[node], spare)
        shrinkage = (CHANCE / max(chi_square, 1e-3)) ** 3
        left, right = (nodes, start, middle, depth + 1, shrinkage), (nodes + 1, middle, stop, depth + 1, shrinkage)
        smaller, larger = (left, right) if middle - start < stop - middle else (right, left)
        _count(members[smaller[1] : smaller[2]], counts[top + 1])
        for cell in range(cells):
            counts[top, cell] -= counts[top + 1, cell]
        waiting.append(larger)
        waiting.append(smaller)
        child[node] = nodes
        nodes += 2
    return Tree(feature[:nodes], cut[:nodes], child[:nodes], leaves[:leaf_count])


@kernel
def root_hazards(training: Members, data: Data) -> Floats:
    intervals = len(data.uncensored)
    counts, hazards = np.empty((data.causes + 1) * (intervals + 1)), np.zeros((data.causes, intervals))
    _count(training, counts)
    _hazards(counts, hazards, 1e-12, np.empty(intervals), hazards)
    return hazards


@kernel
def add_risks(tree: Tree, bins: NDArray[np.uint8], totals: Floats) -> None:
    """Add to each row of `totals` its leaf's risks. `bins` holds only those rows."""
    rows = bins.shape[1]
    members, spare, leaf_of = np.empty(rows, np.uint64), np.empty(rows, np.uint64), np.empty(rows, np.uint32)
    for i in range(rows):
        members[i] = i << CELL_BITS
    waiting = [(0, 0, rows)]
    while waiting:
        node, start, stop = waiting.pop()
        child = int(np.int64(tree.child[node]))
        if tree.feature[node] < 0:
            for member in members[start:stop]:
                leaf_of[member >> np.uint64(CELL_BITS)] = child
        elif stop > start:
            middle = start + _partition(members[start:stop], bins[tree.feature[node]], tree.cut[node], spare)
            waiting.append((child, start, middle))
            waiting.append((child + 1, middle, stop))
    # In the rows' order, not the leaves', since a large cohort's totals don't fit in the cache.
    leaves = tree.leaves
    for i in range(rows):
        for j in range(leaves.shape[1]):
            totals[i, j] += leaves[leaf_of[i], j]
