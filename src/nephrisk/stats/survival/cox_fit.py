"""Cox coefficients: Newton's method on everyone, and a warm start from there on a subsample."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.design import FitError
from nephrisk.stats.survival import cox_kernels as kernels
from nephrisk.stats.survival.cox_kernels import BLOCK, Groups, State, Terms

NEWTON_STEPS = 50
QUASI_NEWTON_STEPS = 20  # a coefficient that runs away to infinity needs more than this to look settled
HALVINGS = 30
QUICK_PROGRESS = 100  # while each step cuts the squared distance this much, the information matrix is kept
SINGULAR = 1e-11  # of a term's second moment
SETTLED = 1e-9  # of a term's range
SHORT_STEP = 0.01  # of a term's range: too short to overshoot
SPARSE_SHARE = 0.1
LANES = 4
REMEMBERED = 256  # subsamples, since the winner of a race is fitted to the first ones again


def terms_of(matrix: Floats, selected: Ints) -> Terms:
    size = matrix.shape[1]
    is_sparse = np.array([np.count_nonzero(matrix[term] != 0) < SPARSE_SHARE * size for term in selected], bool)
    which, rows = np.nonzero(matrix[selected[is_sparse]])
    starts = np.arange(0, size + BLOCK, BLOCK).clip(max=size) + size * np.arange(is_sparse.sum())[:, None]
    edges, values = np.searchsorted(which * size + rows, starts), matrix[selected[is_sparse][which], rows]
    positions = np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse)
    return Terms(matrix, selected, *positions, edges, (rows % BLOCK).astype(np.uint32), values)


def event_groups(time: Floats, events: Sequence[Bools], stratum: Ints, strata: int) -> tuple[Groups, list[Floats]]:
    """The groups that `cox_kernels` describes, with a fit for each of `events`; and each group's time.

    Most rows may lie before the first event or after the last. They take turns among a few groups without events,
    because a processor must wait between additions to the same sum.
    """
    slot, starts = np.empty((len(events), len(time)), np.uint32), np.zeros((len(events), strata + 1), np.int64)
    times: list[list[Floats]] = [[] for _ in events]
    for code in range(strata):
        inside = stratum == code if strata > 1 else slice(None)
        own = time[inside]
        lane = (np.arange(len(own)) % LANES).astype(np.int8)
        for k, event in enumerate(each[inside] for each in events):
            event_times = np.unique(own[event])
            passed = np.searchsorted(event_times, own, side="right")
            aside = lane * ((passed == len(event_times)) & ~event) - lane * (passed == 0)
            slot[k, inside] = 2 * (passed + aside + (starts[k, code] + LANES - 1)) + event
            times[k].append(np.pad(event_times, (LANES, LANES - 1)))
            starts[k, code + 1] = starts[k, code] + len(times[k][-1])
    return Groups(slot, starts), [np.concatenate(each) for each in times]


class CoxFits:
    """Fitted to everyone when made; `refit` then finds a subsample's own optimum. Arrays are by fit.

    With a `penalty` for each term, the log-likelihood loses penalty × coefficient² / 2. A term that is constant, or
    follows from those before it, is set aside: its coefficient is 0. `kept` marks the others, among everyone.
    """

    def __init__(self, terms: Terms, names: Sequence[str], groups: Groups, penalty: Floats | None = None) -> None:
        self._terms, self._names, self._groups = terms, names, groups
        self._penalty = np.zeros(len(names)) if penalty is None else penalty
        self._ranges = np.array([np.ptp(terms.matrix[term]) for term in terms.selected])
        self._cases = [np.flatnonzero(slot & 1) for slot in groups.slot]
        self._case_groups = [slot[cases] >> 1 for slot, cases in zip(groups.slot, self._cases, strict=True)]
        self._fits, self._everyone = np.arange(len(groups.slot)), np.ones(groups.slot.shape[1], bool)
        state = self._state(self._everyone, np.zeros((len(self._fits), len(names))))
        self.kept = np.array([self._newton(self._everyone, k, state) for k in self._fits.tolist()])
        self.coefficients = state.beta
        self._found = {_digest(self._everyone): state.beta}

    @cached_property
    def information(self) -> Floats:
        """Among everyone, before any penalty."""
        _, state = self.refit(self._everyone)
        return np.array([self._information(self._everyone, k, state)[0] for k in self._fits.tolist()])

    def refit(self, train: Bools) -> tuple[Floats, State]:
        key = _digest(train)
        known = self._found.get(key)
        state = self._state(train, self.coefficients if known is None else known)
        if known is not None:
            self._pass(train, self._fits, state)
            return state.beta, state
        for k in self._fits[~self._quasi_newton(train, state)]:
            state.beta[k] = self.coefficients[k]
            self._newton(train, k, state)
        if len(self._found) <= REMEMBERED:
            self._found[key] = state.beta
        return state.beta, state

    def _state(self, train: Bools, beta: Floats) -> State:
        fits, count = len(self._fits), self._groups.starts.max()
        pairs = zip(self._case_groups, self._cases, strict=True)
        events = np.array([np.bincount(groups, train[cases], count) for groups, cases in pairs], float)
        if not events.any(axis=1).all():
            raise FitError("no one has the event")
        sums, cumulative = np.empty((2, fits, 2 * count))
        relative, jumps = np.empty((fits, len(train))), np.zeros((fits, count))
        return State(beta.copy(), events, relative, sums, jumps, cumulative, np.empty_like(beta), np.empty(BLOCK))

    def _pass(self, train: Bools, fits: Ints, state: State) -> None:
        kernels.evaluate(self._terms, self._groups, train.view(np.uint8), self._penalty, fits, state)

    def _quasi_newton(self, train: Bools, state: State) -> Bools:
        """BFGS, from everyone's information matrix. Gives the fits that reached their optimum."""
        shares = state.events.sum(axis=1) / [len(cases) for cases in self._cases]
        # What everyone can't determine, no subsample can.
        both_kept, unit = self.kept[:, :, None] & self.kept[:, None], np.eye(len(self._names))
        expected = shares[:, None, None] * self.information + unit * self._penalty
        inverse = np.linalg.inv(np.where(both_kept, expected, unit)) * both_kept
        fits, last, left = self._fits, np.empty((len(shares), 3, len(unit))), np.full(len(shares), np.inf)
        for _ in range(QUASI_NEWTON_STEPS):
            self._pass(train, fits, state)
            kernels.quasi_newton_step(fits, state.beta, state.gradient, inverse, last, left)
            if not (fits := self._fits[left >= kernels.CONVERGED]).size:
                break
        penalized = self._penalty.all()
        return np.array(
            [
                left[k] < kernels.CONVERGED and (penalized or self._identified(train, k, state))
                for k in self._fits.tolist()
            ]
        )

    def _identified(self, train: Bools, k: int, state: State) -> bool:
        """Whether the first training rows at risk are enough to pin every coefficient down.

        A term that is constant in a subsample has no gradient, so it would keep its start and look converged.
        Differences between rows in one stratum must span every direction.
        """
        terms, slot = self._terms.selected[self.kept[k]], self._groups.slot[k]
        for count in (BLOCK // 4, 4 * BLOCK, len(train)):
            rows = np.flatnonzero(train[:count] & (state.cumulative[k, slot[:count]] > 0))
            stratum = np.searchsorted(self._groups.starts[k], slot[rows] >> 1, side="right")
            anchor = np.zeros(self._groups.starts.shape[1], np.int64)
            anchor[stratum] = np.arange(len(rows))
            values = self._terms.matrix[terms[:, None], rows]
            values -= values[:, anchor[stratum]]
            products = values @ values.T
            with suppress(np.linalg.LinAlgError):
                if (np.square(np.linalg.cholesky(products).diagonal()) > 1e-8 * products.diagonal()).all():
                    return True
        return False

    def _evaluate(self, train: Bools, k: int, beta: Floats, state: State) -> float:
        """Move one fit to `beta`, and give its penalized log-likelihood."""
        state.beta[k], cases = beta, self._cases[k]
        self._pass(train, self._fits[k : k + 1], state)
        risk_sets = kernels.log_risk_sets(self._groups.starts[k], state.events[k], state.sums[k])
        return float(np.log(state.relative[k, cases[train[cases]]]).sum() - risk_sets - self._penalty @ beta**2 / 2)

    def _information(self, train: Bools, k: int, state: State) -> tuple[Floats, Floats]:
        """The terms' second moments over all risk sets, less the squares of their means; and the first's diagonal."""
        matrix, selected, slot = self._terms.matrix, self._terms.selected, self._groups.slot[k]
        weights = train * state.relative[k]
        roots, second = np.sqrt(weights * state.cumulative[k, slot]), np.zeros((len(selected), len(selected)))
        for start in range(0, len(train), 2 * BLOCK):
            block = matrix[selected, start : start + 2 * BLOCK]
            block *= roots[start : start + 2 * BLOCK]
            second += block @ block.T
        means, starts = np.empty((len(selected), int(state.events[k].sum()))), self._groups.starts[k]
        for term, out in zip(selected, means, strict=True):
            totals = np.zeros_like(state.sums[k])
            kernels.risk_set_means(matrix[term], slot, starts, weights, state.events[k], state.sums[k], totals, out)
        return second - means @ means.T, second.diagonal()

    def _inverse(self, train: Bools, k: int, state: State) -> Floats:
        information, scale = self._information(train, k, state)
        return _invert(information + np.diag(self._penalty), scale)

    def _newton(self, train: Bools, k: int, state: State) -> Bools:
        """Take one fit to its optimum by Newton's method with step halving. Gives the terms that it keeps."""
        beta = start = state.beta[k].copy()
        likelihood, gradient = self._evaluate(train, k, beta, state), state.gradient[k]
        inverse, distance = self._inverse(train, k, state), np.inf
        kept = inverse.diagonal() != 0
        if start[~kept].any():
            state.beta[k] = 0
            return self._newton(train, k, state)
        for _ in range(NEWTON_STEPS):
            if not QUICK_PROGRESS * (gradient @ inverse @ gradient) < distance:
                inverse = self._inverse(train, k, state)
                if not np.array_equal(inverse.diagonal() != 0, kept):
                    break
            step = inverse @ gradient
            distance, move = step @ gradient, np.max(np.abs(step) * self._ranges, initial=0)
            # Under separation the likelihood flattens but the steps never shrink, so the test is of the step.
            if move < SETTLED or (distance < 1e-18 and move < 1e-4):
                return np.asarray(kept)
            if move < SHORT_STEP:
                state.beta[k] = beta = beta + step
                self._pass(train, self._fits[k : k + 1], state)
                continue
            for _ in range(HALVINGS):
                reached = self._evaluate(train, k, beta + step, state)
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


def _digest(train: Bools) -> bytes:
    return hashlib.sha256(np.packbits(train).data).digest()


def _invert(information: Floats, scale: Floats) -> Floats:
    """The inverse by sweeping, with a row and column of 0 for each term that adds nothing to those before it."""
    with suppress(np.linalg.LinAlgError):  # the same pivots, much sooner where there are many terms
        if (np.square(np.linalg.cholesky(information).diagonal()) > SINGULAR * scale).all():
            size = np.sqrt(np.outer(information.diagonal(), information.diagonal()))
            return np.asarray(np.linalg.inv(information / size) / size)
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
