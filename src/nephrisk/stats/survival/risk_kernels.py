"""Absolute risks from cause-specific hazards: `CoxForm.risks`, compiled and vectorized across rows."""

import math

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.compiled import exponentiate, kernel

BLOCK = 256
SERIES_LIMIT = 0.1  # up to this hazard in a step, the series below is (1 - exp(-a)) / a to full precision
_SERIES = tuple((-1) ** power / math.factorial(power + 1) for power in range(8, -1, -1))


@kernel
def absolute_risks(
    relative: Floats, hazards: Floats, stratum: Ints, period: Ints, horizon_steps: Ints, targets: int
) -> Floats:
    """Risks of the first `targets` causes, by horizon and row.

    `relative` is by period, cause and row, `hazards` by cause, stratum and step, and `period` by step.
    """
    periods, causes, rows = relative.shape
    risks = np.empty((targets, len(horizon_steps), rows))
    if causes == 1:
        _one_cause(relative, hazards[0], stratum, period, horizon_steps, risks[0])
        return risks
    # Rows wait in a queue for their stratum. Those at extreme risk have their own, which uses `expm1`.
    strata = hazards.shape[1]
    largest = np.zeros((strata, periods, causes))
    for k, s, step in np.ndindex(hazards.shape):
        largest[s, period[step], k] = max(largest[s, period[step], k], hazards[k, s, step])
    queues, waiting = np.empty((2 * strata, BLOCK), np.int64), np.zeros(2 * strata, np.int64)
    for i in range(rows):
        bound = 0.0
        for at in range(periods):
            total = 0.0
            for k in range(causes):
                total += largest[stratum[i], at, k] * relative[at, k, i]
            bound = max(bound, total)
        queue = 2 * stratum[i] + (bound > SERIES_LIMIT)
        queues[queue, waiting[queue]] = i
        waiting[queue] += 1
        if waiting[queue] == BLOCK:
            _block(relative, hazards, queue, queues[queue], period, horizon_steps, risks)
            waiting[queue] = 0
    for queue in range(2 * strata):
        _block(relative, hazards, queue, queues[queue][: waiting[queue]], period, horizon_steps, risks)
    return risks


@kernel
def _one_cause(
    relative: Floats, hazards: Floats, stratum: Ints, period: Ints, horizon_steps: Ints, risks: Floats
) -> None:
    cumulative, h = np.zeros((len(relative), len(hazards))), 0
    for step in range(len(period)):
        for s in range(len(hazards)):
            cumulative[period[step], s] += hazards[s, step]
        if step + 1 == horizon_steps[h]:
            risk = risks[h]
            risk[:] = 0
            for at in range(period[step] + 1):
                baseline, own = cumulative[at], relative[at, 0]
                for i in range(len(risk)):
                    risk[i] -= baseline[stratum[i]] * own[i]
            exponentiate(risk)
            for i in range(len(risk)):
                risk[i] = 1 - risk[i]
            h += 1


@kernel
def _block(
    relative: Floats, hazards: Floats, queue: int, who: Ints, period: Ints, horizon_steps: Ints, risks: Floats
) -> None:
    causes, targets, size = len(hazards), len(risks), len(who)
    own, survival, work = np.zeros((causes, size)), np.ones(size), np.empty(size)
    # A risk is what came before this period, plus `gained` times the relative hazard in it.
    before, gained = np.zeros((targets, size)), np.zeros((targets, size))
    horizon = 0
    for step in range(len(period)):
        if step == 0 or period[step] != period[step - 1]:
            for k in range(targets):
                for i in range(size):
                    before[k, i] += gained[k, i] * own[k, i]
                    gained[k, i] = 0
            for k in range(causes):
                for i in range(size):
                    own[k, i] = relative[period[step], k, who[i]]
        baseline = hazards[:, queue >> 1, step]
        if baseline.sum() > 0:
            _step(own, baseline, queue & 1, survival, work, gained)
        if step + 1 == horizon_steps[horizon]:
            for k in range(targets):
                for i in range(size):
                    risks[k, horizon, who[i]] = before[k, i] + gained[k, i] * own[k, i]
            horizon += 1


@kernel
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
