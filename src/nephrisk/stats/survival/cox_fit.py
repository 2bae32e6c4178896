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
    """Fitted to everyone when made; `refit` then finds a subsample's own optimum.

    With a `penalty` for each term, the log-likelihood loses penalty × coefficient² / 2. A term that is constant, or
    follows from those before it, is set aside: its coefficient is 0. `kept` marks the others, among everyone.
    """

    def __init__(self, terms: Terms, names: Sequence[str], groups: Groups, penalty: Floats | None = None) -> None:
        self._terms, self._names, self._groups = terms, np.array(names, object), groups
        self._penalty = np.zeros(len(names)) if penalty is None else penalty
        self._ranges = np.array([np.ptp(terms.matrix[term]) for term in terms.selected])
        everyone = np.ones(len(groups.slot), bool)
        self.coefficients, self.covariance, information = self._newton(everyone, np.zeros(len(names)))
        # What everyone can't determine, no subsample can.
        self.kept = kept = self.covariance.diagonal() > 0
        self._terms, self._information = Terms(terms.matrix, terms.selected[kept]), information[np.ix_(kept, kept)]
        self._names, self._penalty, self._ranges = self._names[kept], self._penalty[kept], self._ranges[kept]

    def refit(self, train: Bools) -> tuple[Floats, State]:
        state, beta = self._state(train), self.coefficients[self.kept]
        share = state.events.sum() / len(self._groups.cases)
        inverse = np.linalg.inv(share * self._information + np.diag(self._penalty))
        if not kernels.quasi_newton(self._terms, self._groups, train, self._penalty, beta, inverse, state):
            beta, *_ = self._newton(train, self.coefficients[self.kept])
            kernels.evaluate(self._terms, self._groups, train, self._penalty, beta, state)
        coefficients = np.zeros(len(self.kept))
        coefficients[self.kept] = beta
        return coefficients, state

    def _state(self, train: Bools) -> State:
        state = kernels.new_state(self._terms, self._groups, train)
        if not state.events.any():
            raise FitError("no one has the event")
        return state

    def _evaluate(self, train: Bools, beta: Floats, state: State) -> float:
        kernels.evaluate(self._terms, self._groups, train, self._penalty, beta, state)
        return kernels.log_likelihood(self._groups, train, state) - float(self._penalty @ np.square(beta)) / 2

    def _newton(self, train: Bools, start: Floats) -> tuple[Floats, Floats, Floats]:
        """By Newton's method with step halving: the optimum, its covariance, and the information before any penalty."""
        state = self._state(train)
        beta, likelihood = start, self._evaluate(train, start, state)
        for iteration in range(NEWTON_STEPS):
            second, means = kernels.moments(self._terms, self._groups, train, state)
            information = second - means @ means.T
            inverse = _invert(information + np.diag(self._penalty), np.diag(second))
            if not iteration:
                set_aside = inverse.diagonal() == 0
                if start[set_aside].any():
                    return self._newton(train, np.zeros(len(start)))
            elif not np.array_equal(inverse.diagonal() == 0, set_aside):
                break
            step = inverse @ state.gradient
            # Under separation the likelihood flattens but the steps never shrink, so the test is of the step.
            if np.all(np.abs(step) * self._ranges < SETTLED) or (
                step @ state.gradient < 1e-18 and np.all(np.abs(step) * self._ranges < 1e-4)
            ):
                return beta, inverse, information
            for _ in range(HALVINGS):
                reached = self._evaluate(train, beta + step, state)
                if reached >= likelihood - 1e-11 * (1 + abs(likelihood)):
                    break
                step /= 2
            else:
                break
            beta, likelihood = beta + step, reached
        runaway = self._names[int(np.argmax(np.abs(beta - start) * self._ranges))]
        raise FitError(
            f"separation: the coefficient of {runaway} grows without limit; merge rare levels, drop it, or set ridge"
        )


def _invert(information: Floats, scale: Floats) -> Floats:
    """The inverse by sweeping, with a row and column of 0 for each term that adds nothing to those before it."""
    matrix = information.copy()
    for j in range(len(matrix)):
        pivot, column = matrix[j, j], matrix[:, j].copy()
        if pivot > SINGULAR * scale[j]:
            matrix -= np.outer(column, column / pivot)
            matrix[j] = matrix[:, j] = column / pivot
            matrix[j, j] = -1 / pivot
        else:
            matrix[j] = matrix[:, j] = 0
    return -matrix
