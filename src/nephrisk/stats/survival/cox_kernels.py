"""Compiled passes over the rows of a Cox model with Efron's ties.

Rows stay in any order. A *group* is one stratum's event time, or the stratum's start, and each row belongs to
the last group at which it is at risk. Its *slot* is 2 × group, plus 1 if it has the event there. Sums over
risk sets are then sums into slots, and a running total from each stratum's end.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.compiled import exponentiate, kernel

BLOCK = 1024  # rows at a time, so that a block's columns stay in the nearest cache
QUASI_NEWTON_STEPS = 20  # a coefficient that runs away to infinity needs more than this to look settled
CONVERGED = 1e-11  # the squared distance left to the optimum, in standard errors


class Terms(NamedTuple):
    matrix: Floats  # term × row, centered, shared by all learners
    selected: Ints  # this model's terms in the matrix


class Groups(NamedTuple):
    slot: NDArray[np.uint32]
    starts: Ints  # each stratum's first group, then the number of groups
    cases: Ints  # the rows with the event


class State(NamedTuple):
    """What a pass leaves behind."""

    relative: Floats  # everyone's relative hazard, whether trained on or not
    sums: Floats  # by slot: the training rows' relative hazards
    events: Floats  # by group
    jumps: Floats  # by group: the baseline hazard's step
    cumulative: Floats  # by slot: the baseline hazard that its rows lived through
    gradient: Floats


@kernel
def new_state(terms: Terms, groups: Groups, train: Bools) -> State:
    count = groups.starts[-1]
    events = np.zeros(count)
    for i in groups.cases:
        events[groups.slot[i] >> 1] += train[i]
    slots = 2 * count
    return State(
        np.empty(len(train)), np.empty(slots), events, np.empty(count), np.empty(slots), np.empty(len(terms.selected))
    )


@kernel
def _relative_hazards(terms: Terms, groups: Groups, train: Bools, beta: Floats, state: State) -> None:
    sums = state.sums
    sums[:] = 0
    for start in range(0, len(train), BLOCK):
        block = slice(start, start + BLOCK)
        relative, slot, used = state.relative[block], groups.slot[block], train[block]
        relative[:] = 0
        for j in range(len(beta)):
            x, coefficient = terms.matrix[terms.selected[j]][block], beta[j]
            for i in range(len(x)):
                relative[i] += coefficient * x[i]
        exponentiate(relative)
        for i in range(len(slot)):
            sums[slot[i]] += relative[i] * used[i]


@kernel
def _baseline(groups: Groups, state: State) -> None:
    sums, events, jumps, cumulative = state.sums, state.events, state.jumps, state.cumulative
    for stratum in range(len(groups.starts) - 1):
        first, stop = groups.starts[stratum], groups.starts[stratum + 1]
        others = 0.0
        for g in range(stop - 1, first - 1, -1):
            others += sums[2 * g]
            tied, jump, own, left = sums[2 * g + 1], 0.0, 0.0, events[g]
            while left > 0:
                share = left / events[g]
                inverse = 1 / (others + share * tied)
                jump += inverse
                own += share * inverse
                left -= 1
            jumps[g], cumulative[2 * g + 1] = jump, own
            others += tied
        total = 0.0
        for g in range(first, stop):
            cumulative[2 * g + 1] += total
            total += jumps[g]
            cumulative[2 * g] = total


@kernel
def evaluate(terms: Terms, groups: Groups, train: Bools, penalty: Floats, beta: Floats, state: State) -> None:
    """Fill `state` at `beta`. The gradient is the terms times the martingale residuals, less penalty × beta."""
    _relative_hazards(terms, groups, train, beta, state)
    _baseline(groups, state)
    gradient, cumulative, residuals = state.gradient, state.cumulative, np.empty(BLOCK)
    for j in range(len(beta)):
        gradient[j] = -penalty[j] * beta[j]
    for start in range(0, len(train), BLOCK):
        block = slice(start, start + BLOCK)
        relative, slot, used = state.relative[block], groups.slot[block], train[block]
        for i in range(len(slot)):
            residuals[i] = cumulative[slot[i]]
        for i in range(len(slot)):
            residuals[i] = used[i] * (np.int32(slot[i] & 1) - relative[i] * residuals[i])
        for j in range(len(beta)):
            gradient[j] += _dot(terms.matrix[terms.selected[j]][block], residuals)


@kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def log_likelihood(groups: Groups, train: Bools, state: State) -> float:
    total = 0.0
    for i in groups.cases:
        if train[i]:
            total += np.log(state.relative[i])
    for stratum in range(len(groups.starts) - 1):
        others = 0.0
        for g in range(groups.starts[stratum + 1] - 1, groups.starts[stratum] - 1, -1):
            others += state.sums[2 * g]
            for left in range(1, int(state.events[g]) + 1):
                total -= np.log(others + left / state.events[g] * state.sums[2 * g + 1])
            others += state.sums[2 * g + 1]
    return total


@kernel
def moments(terms: Terms, groups: Groups, train: Bools, state: State) -> tuple[Floats, Floats]:
    """The terms' second moments over all risk sets, and their means at each event, by term and event.

    The information matrix is the first minus the square of the second.
    """
    p = len(terms.selected)
    second, weighted = np.zeros((p, p)), np.empty(BLOCK)
    expected = train * state.relative * state.cumulative[groups.slot]
    for start in range(0, len(train), BLOCK):
        block = slice(start, start + BLOCK)
        for j in range(p):
            x, weights = terms.matrix[terms.selected[j]][block], expected[block]
            for i in range(len(x)):
                weighted[i] = x[i] * weights[i]
            for k in range(j + 1):
                second[j, k] = second[k, j] = second[j, k] + _dot(terms.matrix[terms.selected[k]][block], weighted)
    means = np.empty((p, int(state.events.sum())))
    for j in range(p):
        _means_at_events(terms.matrix[terms.selected[j]], groups, train, state, means[j])
    return second, means


@kernel
def _means_at_events(x: Floats, groups: Groups, train: Bools, state: State, means: Floats) -> None:
    totals, event = np.zeros(len(state.sums)), 0
    for i in range(len(x)):
        totals[groups.slot[i]] += train[i] * state.relative[i] * x[i]
    for stratum in range(len(groups.starts) - 1):
        weight = total = 0.0
        for g in range(groups.starts[stratum + 1] - 1, groups.starts[stratum] - 1, -1):
            weight += state.sums[2 * g]
            total += totals[2 * g]
            for left in range(1, int(state.events[g]) + 1):
                share = left / state.events[g]
                means[event] = (total + share * totals[2 * g + 1]) / (weight + share * state.sums[2 * g + 1])
                event += 1
            weight += state.sums[2 * g + 1]
            total += totals[2 * g + 1]


@kernel
def quasi_newton(
    terms: Terms, groups: Groups, train: Bools, penalty: Floats, beta: Floats, inverse: Floats, state: State
) -> bool:
    """BFGS from `beta` and an inverse information matrix, both updated in place. False if it stalls.

    Either every term has a penalty, or none has.
    """
    p = len(beta)
    step, change, bent, before = np.zeros(p), np.zeros(p), np.zeros(p), np.inf
    for iteration in range(QUASI_NEWTON_STEPS):
        evaluate(terms, groups, train, penalty, beta, state)
        if iteration:
            for j in range(p):
                change[j] -= state.gradient[j]
            curvature = _dot(step, change)
            if not curvature > 0:
                return False
            for j in range(p):
                bent[j] = _dot(inverse[j], change)
            stretch = 1 + _dot(change, bent) / curvature
            for j in range(p):
                for k in range(p):
                    inverse[j, k] += (stretch * step[j] * step[k] - bent[j] * step[k] - step[j] * bent[k]) / curvature
        for j in range(p):
            step[j] = _dot(inverse[j], state.gradient)
        distance = _dot(step, state.gradient)
        if not 0 <= distance < 10 * before:
            return False
        if distance < CONVERGED:
            return p == 0 or penalty[0] > 0 or _identified(terms, groups, train, state)
        before = distance
        for j in range(p):
            beta[j] += step[j]
            change[j] = state.gradient[j]
    return False


@kernel
def _identified(terms: Terms, groups: Groups, train: Bools, state: State) -> bool:
    """Whether the training rows pin every coefficient down.

    A term that is constant among them has no gradient, so it would keep its starting value and look converged.
    Differences between rows who share a risk set must span every direction; the first few usually do.
    """
    p = len(terms.selected)
    basis, found, difference = np.zeros((p, p)), 0, np.empty(p)
    scale = np.empty(p)
    for j in range(p):
        x = terms.matrix[terms.selected[j]][:BLOCK]
        scale[j] = 1 / (np.sqrt(_dot(x, x) / len(x)) or 1.0)
    first = np.full(len(groups.starts), -1)
    for i in range(len(train)):
        if found == p:
            break
        if not train[i] or state.cumulative[groups.slot[i]] == 0:
            continue
        stratum = np.searchsorted(groups.starts, groups.slot[i] >> 1, side="right")
        if first[stratum] < 0:
            first[stratum] = i
        for j in range(p):
            difference[j] = (
                terms.matrix[terms.selected[j], i] - terms.matrix[terms.selected[j], first[stratum]]
            ) * scale[j]
        found += _extend(basis, found, difference)
    return found == p


@kernel
def _extend(basis: Floats, found: int, vector: Floats) -> bool:
    """Add the vector's new direction, if it has one, to an orthonormal basis."""
    length = _dot(vector, vector)
    for k in range(found):
        along = _dot(basis[k], vector)
        for j in range(len(vector)):
            vector[j] -= along * basis[k, j]
    rest = _dot(vector, vector)
    if not rest > 1e-8 * length:
        return False
    for j in range(len(vector)):
        basis[found, j] = vector[j] / np.sqrt(rest)
    return True
