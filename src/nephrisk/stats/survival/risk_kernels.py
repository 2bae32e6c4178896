"""Absolute risks from cause-specific hazards: `CoxForm.risks`, compiled and vectorized across rows."""

import math
from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.compiled import exponentiate, inlined, inner, kernel

BLOCK = 256
SERIES_LIMIT = 0.1  # up to this hazard in a step, the series below is (1 - exp(-a)) / a to full precision
_SERIES = tuple((-1) ** power / math.factorial(power + 1) for power in range(8, -1, -1))


class _Steps(NamedTuple):
    hazards: Floats  # stratum × step × cause
    has_events: Bools  # stratum × step
    period: Ints
    horizons: Ints  # how many steps lead to each


class _Block(NamedTuple):
    """Some rows on their way through the steps. A risk is what came `before` this period, plus `gained` × `own`."""

    own: Floats  # by cause: the relative hazards in this period
    before: Floats  # by target
    gained: Floats
    survival: Floats
    work: Floats


def absolute_risks(
    relative: Floats, hazards: Floats, stratum: Ints, period: Ints, horizon_steps: Ints, targets: int
) -> Floats:
    """Risks of the first `targets` causes, by horizon and row.

    `relative` is by period, cause and row, `hazards` by cause, stratum and step, and `period` by step.
    """
    periods, causes, rows = relative.shape
    strata, risks = hazards.shape[1], np.empty((targets, len(horizon_steps), rows))
    within = hazards * (period == np.arange(periods)[:, None, None, None])  # period × cause × stratum × step
    if causes == 1:
        _one_cause(relative, within[:, 0].cumsum(axis=2).take(horizon_steps - 1, axis=2), stratum, risks[0])
        return risks
    queues, waiting = np.empty((2 * strata, BLOCK), np.int64), np.zeros(2 * strata, np.int64)
    steps = _Steps(hazards.transpose(1, 2, 0).copy(), np.asarray(hazards.any(axis=0)), period, horizon_steps)
    block = _Block(np.empty((causes, BLOCK)), *np.empty((2, targets, BLOCK)), *np.empty((2, BLOCK)))
    _several_causes(relative, within.max(axis=3), stratum, steps, queues, waiting, block, risks)
    return risks


@kernel
def _one_cause(relative: Floats, cumulative: Floats, stratum: Ints, risks: Floats) -> None:
    """`cumulative` is the baseline hazard by period, stratum and horizon."""
    for h in range(len(risks)):
        risk = risks[h]
        for i in range(len(risk)):
            risk[i] = 0
        for at in range(len(relative)):
            baseline, own = cumulative[at], relative[at, 0]
            for i in range(len(risk)):
                risk[i] -= baseline[stratum[i], h] * own[i]
        exponentiate(risk)
        for i in range(len(risk)):
            risk[i] = 1 - risk[i]


@kernel
def _several_causes(
    relative: Floats,
    largest: Floats,
    stratum: Ints,
    steps: _Steps,
    queues: Ints,
    waiting: Ints,
    block: _Block,
    risks: Floats,
) -> None:
    """Rows wait in a queue for their stratum. Those at extreme risk have their own, which uses `expm1`."""
    periods, causes, rows = relative.shape
    for i in range(rows + len(queues)):
        if i < rows:
            bound = 0.0
            for at in range(periods):
                total = 0.0
                for k in range(causes):
                    total += largest[at, k, stratum[i]] * relative[at, k, i]
                bound = max(bound, total)
            queue = 2 * stratum[i] + (bound > SERIES_LIMIT)
            queues[queue, waiting[queue]] = i
            waiting[queue] += 1
        else:
            queue = i - rows
        if waiting[queue] == BLOCK or i >= rows:
            _follow(relative, steps, queue, queues[queue][: waiting[queue]], block, risks)
            waiting[queue] = 0


@inlined
def _follow(relative: Floats, steps: _Steps, queue: int, who: Ints, block: _Block, risks: Floats) -> None:
    own, before, gained, survival = block.own, block.before, block.gained, block.survival
    targets, size, period, horizon = len(risks), len(who), steps.period, 0
    for i in range(size):
        survival[i] = 1
    for step in range(len(period)):
        if step == 0 or period[step] != period[step - 1]:
            for k in range(targets):
                for i in range(size):
                    before[k, i] = before[k, i] + gained[k, i] * own[k, i] if step else 0.0
                    gained[k, i] = 0
            for k in range(len(own)):
                for i in range(size):
                    own[k, i] = relative[period[step], k, who[i]]
        if steps.has_events[queue >> 1, step]:
            _step(own, steps.hazards[queue >> 1, step], queue & 1, survival, block.work[:size], gained)
        if step + 1 == steps.horizons[horizon]:
            for k in range(targets):
                for i in range(size):
                    risks[k, horizon, who[i]] = before[k, i] + gained[k, i] * own[k, i]
            horizon += 1


@inner
def _step(own: Floats, baseline: Floats, extreme: int, survival: Floats, work: Floats, gained: Floats) -> None:
    size, first, second = len(work), baseline[0], baseline[1]
    for i in range(size):
        work[i] = first * own[0, i] + second * own[1, i]
    for k in range(2, len(own)):
        for i in range(size):
            work[i] += baseline[k] * own[k, i]
    if extreme:
        for i in range(size):
            leaving = -np.expm1(-work[i]) * survival[i]
            survival[i] -= leaving
            work[i] = leaving / work[i]
    else:
        for i in range(size):
            total, series = work[i], 0.0
            for coefficient in _SERIES:
                series = series * total + coefficient
            work[i] = survival[i] * series
            survival[i] -= work[i] * total
    for k in range(len(gained)):
        hazard, gain = baseline[k], gained[k]
        for i in range(size):
            gain[i] += hazard * work[i]
