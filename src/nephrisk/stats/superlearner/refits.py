"""Refitting the winner on subsamples, for out-of-sample risks and for the variance of each person's risks."""

from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.design import FitError
from nephrisk.stats.forms import stack
from nephrisk.stats.intervals import Variance
from nephrisk.stats.links import cloglog
from nephrisk.stats.superlearner.race import on_split
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.splits import split, times_left_out, training_size
from nephrisk.stats.survival.training_data import TrainingData

COX_REFITS, FOREST_REFITS = 200, 50
BLOCK = 10
PROBE = 2_000  # people whose risks are kept from every refit; the rows are in random order, so the first will do
Weights = dict[int, float]  # by learner


class LearnerFailedError(FitError):
    def __init__(self, learner: int, cause: str) -> None:
        super().__init__(learner, cause)
        self.learner, self.cause = learner, cause


class Refits(NamedTuple):
    out_of_sample: Floats  # target × horizon × person
    probe: Floats  # refit × target × horizon × person


def mixed_risks(workshop: TrainingData, number: int, weights: Weights, train: Bools, people: Ints, seed: int) -> Floats:
    total = np.zeros(())
    for learner, weight in weights.items():
        try:
            total = total + weight * workshop.fitter(number, learner).risks(train, people, seed)
        except FitError as error:
            raise LearnerFailedError(learner, str(error)) from None
    return total


def refit_splits(workshop: TrainingData, number: int, seed: int, weights: Weights, start: int, stop: int) -> Refits:
    problem, people = workshop.problems[number], len(workshop)
    sums, probes = np.zeros(problem.observed.shape), []
    probe = np.arange(min(people, PROBE))
    for at in range(start, stop):
        train, left_out, own_seed = split(people, seed, at)
        try:
            risks = mixed_risks(workshop, number, weights, train, np.r_[probe, left_out], own_seed)
        except LearnerFailedError as error:
            raise LearnerFailedError(error.learner, on_split(at, FitError(error.cause))) from None
        sums[:, :, left_out] += risks[:, :, len(probe) :]
        probes.append(risks[:, :, : len(probe)].copy())
    return Refits(sums, np.array(probes))


def refit(contest: SelectionRun, weights: Weights) -> Refits:
    """Raises LearnerFailedError if a member fails on a split that the race had not asked of it."""
    slow = any(contest.learners[learner].kind == "forest" for learner in weights)
    count, size = (FOREST_REFITS, 1) if slow else (COX_REFITS, BLOCK)
    while not (counts := times_left_out(contest.people, contest.seed, [count])[count]).all():
        count += BLOCK
    shape = contest.problem.observed.shape
    ledger = contest.ledger(
        "refits",
        weights,
        done=np.zeros((), np.int64),
        sums=np.zeros(shape),
        probe=np.zeros((count, *shape[:2], min(contest.people, PROBE)), np.float32),
    )
    done, sums, probe = ledger["done"], ledger["sums"], ledger["probe"]
    tasks = [(contest.number, contest.seed, weights, start, start + size) for start in range(int(done), count, size)]
    for result in contest.runner.map(refit_splits, tasks):
        sums += result.out_of_sample
        probe[done : done + size] = result.probe
        done += size
        ledger.tick()
        contest.progress(f"{contest.title}, intervals", int(done), count)
    ledger.save()
    return Refits(np.minimum(sums / counts, 1), probe)


def fit_variance(workshop: TrainingData, weights: Weights, risks: Floats, probe: Floats) -> Variance:
    """One target's variance function, from the probe's fitted `risks` (horizon × person) and its refits.

    Estimates on m of n people vary (n - m) / m times as much as the whole cohort's does (the delete-d jackknife).
    """
    design, people = workshop.design, len(workshop)
    terms = [term for name in design.predictors for term in design.linear(name)]
    for formula in (workshop.formulas[learner] for learner in weights if learner in workshop.formulas):
        terms += [*formula.terms, *(design.indicators(formula.stratum, formula.strata) if formula.stratum else ())]
    names = tuple(dict.fromkeys(terms))
    centers = np.array([design.center(name) for name in names])
    size = risks.shape[1]
    z = np.vstack(
        [np.ones(size), stack({name: design.columns[name][:size] for name in names}, names) - centers[:, None]]
    )
    training = training_size(people)
    inflation = training / (people - training) / (len(probe) - 1)

    factors, corrections, limits = [], [], []
    for fitted, refits in zip(risks, probe.transpose(1, 0, 2), strict=True):
        # A subsample with no event by the horizon gives 0, which is far off on this scale but says little.
        shifts = cloglog(np.where(refits > 0, refits, fitted / 4))
        shifts = (shifts - shifts.mean(axis=0)) * np.sqrt(inflation)
        factor = np.linalg.qr(np.vstack([_regress(z, shifts), np.zeros((len(z), len(z)))]), mode="r")
        log_ratio = np.log((np.square(shifts).sum(axis=0) + 1e-12) / (np.square(factor @ z).sum(axis=0) + 1e-12))
        basis = np.vstack([z, cloglog(fitted)])
        correction = _regress(basis, log_ratio)
        correction[0] += np.log(np.exp(log_ratio - correction @ basis).mean())  # right on average, not in the median
        factors.append(factor)
        corrections.append(correction)
        limits.append(np.quantile(correction @ basis, [0.01, 0.99]).round(2).clip(-40, 40))
    return Variance(
        terms=names,
        centers=tuple(centers),
        factor=np.array(factors),
        correction=np.array(corrections),
        limits=np.array(limits),
    )


def _regress(basis: Floats, values: Floats) -> Floats:
    """Least squares of each row of `values` on the rows of `basis`, which may be redundant."""
    scale = np.sqrt(np.square(basis).mean(axis=1))
    scale[scale == 0] = 1
    return np.asarray(values @ np.linalg.pinv(basis / scale[:, None], rcond=1e-7) / scale)
