"""One cause's Cox coefficients: Newton's method on everyone, and a warm start from there on a subsample."""

from collections.abc import Sequence

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.design import FitError
from nephrisk.stats.survival import cox_kernels as kernels
from nephrisk.stats.survival.cox_kernels import Groups, State, Terms

NEWTON_STEPS = 50
HALVINGS = 30
SINGULAR = 1e-11  # of a term's second moment
SETTLED = 1e-9  # of a term's range


def event_groups(time: Floats, event: Bools, stratum: Ints, strata: int) -> tuple[Groups, Floats]:
    """The groups that `cox_kernels` describes, and each one's time."""
    slot, starts, times = np.empty(len(time), np.uint32), [0], []
    for code in range(strata):
        inside = stratum == code
        event_times = np.unique(time[inside & event])
        slot[inside] = 2 * (starts[-1] + np.searchsorted(event_times, time[inside], side="right")) + event[inside]
        starts.append(starts[-1] + 1 + len(event_times))
        times.append(np.r_[0.0, event_times])
    return Groups(slot, np.array(starts), np.flatnonzero(event)), np.concatenate(times)


class CoxFit:
    """Fitted to everyone when made; `refit` then finds a subsample's own optimum."""

    def __init__(self, terms: Terms, names: Sequence[str], groups: Groups) -> None:
        self._terms, self._names, self._groups = terms, names, groups
        self._ranges = np.array([np.ptp(terms.matrix[term]) for term in terms.selected])
        everyone = np.ones(len(groups.slot), bool)
        self.coefficients, self.covariance = self._newton(everyone, np.zeros(len(names)), self._state(everyone))

    def refit(self, train: Bools) -> tuple[Floats, State]:
        state = self._state(train)
        beta, inverse = self.coefficients.copy(), self.covariance * (len(self._groups.cases) / state.events.sum())
        if not kernels.quasi_newton(self._terms, self._groups, train, beta, inverse, state):
            beta, _ = self._newton(train, self.coefficients, state)
        return beta, state

    def _state(self, train: Bools) -> State:
        state = kernels.new_state(self._terms, self._groups, train)
        if not state.events.any():
            raise FitError("no one has the event")
        return state

    def _evaluate(self, train: Bools, beta: Floats, state: State) -> float:
        kernels.evaluate(self._terms, self._groups, train, beta, state)
        return kernels.log_likelihood(self._groups, train, state)

    def _newton(self, train: Bools, start: Floats, state: State) -> tuple[Floats, Floats]:
        """The optimum and the inverse information there, by Newton's method with step halving."""
        beta, likelihood = start, self._evaluate(train, start, state)
        for iteration in range(NEWTON_STEPS):
            second, means = kernels.moments(self._terms, self._groups, train, state)
            inverse, redundant = _invert(second - means @ means.T, np.diag(second))
            if redundant is not None:
                if iteration:
                    break
                raise FitError(f"{self._names[redundant]} is constant, or follows from the other terms")
            step = inverse @ state.gradient
            # Under separation the likelihood flattens but the steps never shrink, so the test is of the step.
            if np.all(np.abs(step) * self._ranges < SETTLED) or (
                step @ state.gradient < 1e-18 and np.all(np.abs(step) * self._ranges < 1e-4)
            ):
                return beta, inverse
            for _ in range(HALVINGS):
                reached = self._evaluate(train, beta + step, state)
                if reached >= likelihood - 1e-11 * (1 + abs(likelihood)):
                    break
                step /= 2
            else:
                break
            beta, likelihood = beta + step, reached
        runaway = self._names[int(np.argmax(np.abs(beta - start) * self._ranges))]
        raise FitError(f"separation: the coefficient of {runaway} grows without limit; merge rare levels, or drop it")


def _invert(information: Floats, scale: Floats) -> tuple[Floats, int | None]:
    """The inverse by sweeping, or the first term that adds nothing to those before it."""
    matrix = information.copy()
    for j in range(len(matrix)):
        pivot, column = matrix[j, j], matrix[:, j].copy()
        if not pivot > SINGULAR * scale[j]:
            return matrix, j
        matrix -= np.outer(column, column / pivot)
        matrix[j] = matrix[:, j] = column / pivot
        matrix[j, j] = -1 / pivot
    return -matrix, None
