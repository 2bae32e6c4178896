"""Compiled passes over the rows of Cox models with Efron's ties.

Several *fits*, such as those of each cause and period, share their terms and so each pass through memory.
Rows stay in any order. A *group* is one stratum's event time, or the stratum's start, and each row belongs to
the last group at which it is at risk. Its *slot* is 2 × group, plus 1 if it has the event there. Sums over
risk sets are then sums into slots, and a running total from each stratum's end.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.compiled import Flags, exponentiate, inlined, inner, kernel

BLOCK = 1024  # rows at a time, so that a block's columns stay in the cache
CONVERGED = 1e-11  # the squared distance left to the optimum, in standard errors


class Terms(NamedTuple):
    """A term that is nearly always 0, such as one level of many, is *sparse*: only its other rows are read."""

    matrix: Floats  # term × row, centered, shared by all learners
    selected: Ints  # this model's terms in the matrix
    dense: Ints  # positions in `selected`
    sparse: Ints
    edges: Ints  # by sparse term and block: where its entries start in the next two
    rows: NDArray[np.uint32]  # within the block
    values: Floats


class Groups(NamedTuple):
    """By fit."""

    slot: NDArray[np.uint32]
    starts: Ints  # each stratum's first group, then the number of groups


class State(NamedTuple):
    """By fit: where a pass is made, and what it leaves behind."""

    beta: Floats
    events: Floats  # by group
    relative: Floats  # everyone's relative hazard, whether trained on or not
    sums: Floats  # by slot: the training rows' relative hazards
    jumps: Floats  # by group: the baseline hazard's step
    cumulative: Floats  # by slot: the baseline hazard that its rows lived through
    gradient: Floats
    work: Floats  # one block long, and shared by the fits


@inner
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner
def _term(terms: Terms, j: int, block: int) -> tuple[int, Floats]:
    """A dense term's position and its values in a block. Past the last term, that one stands in."""
    at = terms.dense[min(j, len(terms.dense) - 1)]
    return at, terms.matrix[terms.selected[at]][block * BLOCK : (block + 1) * BLOCK]


@inner
def _linear_predictors(terms: Terms, block: int, beta: Floats, out: Floats) -> None:
    """Four terms at a time, since adding to `out` costs as much as reading a term."""
    for i in range(len(out)):
        out[i] = 0
    for j in range(0, len(terms.dense), 4):
        (p, w), (q, x) = _term(terms, j, block), _term(terms, j + 1, block)
        (r, y), (s, z) = _term(terms, j + 2, block), _term(terms, j + 3, block)
        a, b, c, d = beta[p], beta[q] * (q != p), beta[r] * (r != q), beta[s] * (s != r)
        for i in range(len(out)):
            out[i] += a * w[i] + b * x[i] + c * y[i] + d * z[i]
    for j in range(len(terms.sparse)):
        a = beta[terms.sparse[j]]
        for at in range(terms.edges[j, block], terms.edges[j, block + 1]):
            out[terms.rows[at]] += a * terms.values[at]


@inner
def _add_gradient(terms: Terms, block: int, residuals: Floats, gradient: Floats) -> None:
    for j in range(0, len(terms.dense), 4):
        (p, w), (q, x) = _term(terms, j, block), _term(terms, j + 1, block)
        (r, y), (s, z) = _term(terms, j + 2, block), _term(terms, j + 3, block)
        a = b = c = d = 0.0
        for i in range(len(w)):
            a, b = a + w[i] * residuals[i], b + x[i] * residuals[i]
            c, d = c + y[i] * residuals[i], d + z[i] * residuals[i]
        gradient[p] += a
        gradient[q] += b * (q != p)
        gradient[r] += c * (r != q)
        gradient[s] += d * (s != r)
    for j in range(len(terms.sparse)):
        total = 0.0
        for at in range(terms.edges[j, block], terms.edges[j, block + 1]):
            total += residuals[terms.rows[at]] * terms.values[at]
        gradient[terms.sparse[j]] += total


@inner
def _baseline(starts: Ints, sums: Floats, events: Floats, jumps: Floats, cumulative: Floats) -> None:
    for stratum in range(len(starts) - 1):
        first, stop = starts[stratum], starts[stratum + 1]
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
def evaluate(terms: Terms, groups: Groups, train: Flags, penalty: Floats, fits: Ints, state: State) -> None:
    """Fill `state` for these fits. The gradient is the terms times the martingale residuals, less penalty × beta."""
    blocks, residuals = (len(train) + BLOCK - 1) // BLOCK, state.work
    for k in fits:
        for at in range(state.sums.shape[1]):
            state.sums[k, at] = 0
        for j in range(len(penalty)):
            state.gradient[k, j] = -penalty[j] * state.beta[k, j]
    for block in range(blocks):
        for k in fits:
            _add_sums(terms, groups, train, k, block, state)
    for k in fits:
        _baseline(groups.starts[k], state.sums[k], state.events[k], state.jumps[k], state.cumulative[k])
    for block in range(blocks):
        for k in fits:
            _martingale_residuals(groups, train, k, block, state, residuals)
            _add_gradient(terms, block, residuals, state.gradient[k])


@inlined
def _add_sums(terms: Terms, groups: Groups, train: Flags, k: int, block: int, state: State) -> None:
    rows = slice(block * BLOCK, (block + 1) * BLOCK)
    relative, slot, used, sums = state.relative[k][rows], groups.slot[k][rows], train[rows], state.sums[k]
    _linear_predictors(terms, block, state.beta[k], relative)
    exponentiate(relative)
    for i in range(len(slot)):
        sums[slot[i]] += relative[i] * used[i]


@inlined
def _martingale_residuals(groups: Groups, train: Flags, k: int, block: int, state: State, out: Floats) -> None:
    rows = slice(block * BLOCK, (block + 1) * BLOCK)
    relative, slot, used, cumulative = state.relative[k][rows], groups.slot[k][rows], train[rows], state.cumulative[k]
    for i in range(len(slot)):
        out[i] = cumulative[slot[i]]
    for i in range(len(slot)):
        out[i] = used[i] * (np.int32(slot[i] & 1) - relative[i] * out[i])


@kernel
def risk_set_means(
    x: Floats,
    slot: NDArray[np.uint32],
    starts: Ints,
    weights: Floats,
    events: Floats,
    sums: Floats,
    totals: Floats,
    out: Floats,
) -> None:
    """One fit's weighted mean of `x` over the risk set of each event.

    By slot, `sums` is of the weights, and `totals` starts at 0.
    """
    event = 0
    for i in range(len(x)):
        totals[slot[i]] += weights[i] * x[i]
    for stratum in range(len(starts) - 1):
        weight = total = 0.0
        for g in range(starts[stratum + 1] - 1, starts[stratum] - 1, -1):
            weight += sums[2 * g]
            total += totals[2 * g]
            count = left = events[g]
            while left > 0:
                out[event] = (count * total + left * totals[2 * g + 1]) / (count * weight + left * sums[2 * g + 1])
                event += 1
                left -= 1
            weight += sums[2 * g + 1]
            total += totals[2 * g + 1]


@kernel
def log_risk_sets(starts: Ints, events: Floats, sums: Floats) -> float:
    """One fit's sum, over the events, of the log of the risk set's relative hazards."""
    total = 0.0
    for stratum in range(len(starts) - 1):
        others = 0.0
        for g in range(starts[stratum + 1] - 1, starts[stratum] - 1, -1):
            others += sums[2 * g]
            left = events[g]
            while left > 0:
                total += np.log(others + left / events[g] * sums[2 * g + 1])
                left -= 1
            others += sums[2 * g + 1]
    return total


@kernel
def quasi_newton_step(fits: Ints, beta: Floats, gradient: Floats, inverse: Floats, last: Floats, left: Floats) -> None:
    """One step of BFGS for each of these fits, unless it has converged or stalled.

    By fit, `inverse` stands for the inverse information matrix, and `left` is the squared distance to the optimum:
    infinite at first, and NaN after a stall. `last` holds the last step, the gradient before it, and a row to work in.
    """
    p = beta.shape[1]
    for k in fits:
        step, change, bent, matrix, curvature = last[k, 0], last[k, 1], last[k, 2], inverse[k], 1.0
        if left[k] < np.inf:
            for j in range(p):
                change[j] -= gradient[k, j]
            curvature = _dot(step, change)
            for j in range(p):
                bent[j] = _dot(matrix[j], change)
            stretch = 1 + _dot(change, bent) / curvature
            for j in range(p):
                for m in range(p):
                    matrix[j, m] += (stretch * step[j] * step[m] - bent[j] * step[m] - step[j] * bent[m]) / curvature
        for j in range(p):
            step[j], change[j] = _dot(matrix[j], gradient[k]), gradient[k, j]
        distance = _dot(step, change)
        left[k] = distance if curvature > 0 and 0 <= distance < 10 * left[k] else np.nan
        if left[k] >= CONVERGED:
            for j in range(p):
                beta[k, j] += step[j]
