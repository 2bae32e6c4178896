"""Refitting the winner on subsamples, for out-of-sample risks and for the variance of each person's risks."""

from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.design import FitError
from nephrisk.stats.forms import Form
from nephrisk.stats.intervals import Variance
from nephrisk.stats.links import cloglog
from nephrisk.stats.superlearner.ensemble import SPLITS
from nephrisk.stats.superlearner.race import BLOCK, on_split
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.splits import split, times_left_out, training_size
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.stats.terms import Columns, compute

PROBE = 2_000  # people whose risks are kept from every refit; they are in random order, so the first will do
Weights = dict[int, float]  # by learner


class LearnerFailedError(FitError):
    def __init__(self, learner: int, cause: str) -> None:
        super().__init__(learner, cause)
        self.learner, self.cause = learner, cause


class Refits(NamedTuple):
    out_of_sample: Floats  # target × horizon × row
    probe: Floats  # refit × target × horizon × person
    person_losses: Floats  # target × person, as in the race, over the ensemble's splits


def probe_rows(data: TrainingData) -> Ints:
    return data.cache.once("probe", lambda: data.people.one_row_each()[:PROBE].copy())


def mixed_risks(data: TrainingData, number: int, weights: Weights, train: Bools, rows: Ints, seed: int) -> Floats:
    total = np.zeros(())
    for learner, weight in weights.items():
        try:
            total = total + weight * data.fitter(number, learner).risks(train, rows, seed)
        except FitError as error:
            raise LearnerFailedError(learner, str(error)) from None
    return total


def refit_splits(data: TrainingData, number: int, seed: int, weights: Weights, start: int, stop: int) -> Refits:
    task, probe = data.tasks[number], probe_rows(data)
    sums, losses, probes = np.zeros(task.observed.shape), np.zeros((task.targets, data.design.rows)), []
    for at in range(start, stop):
        train, left_out, own_seed = split(data.people, seed, at)
        try:
            risks = mixed_risks(data, number, weights, train, np.r_[probe, left_out], own_seed)
        except LearnerFailedError as error:
            raise LearnerFailedError(error.learner, on_split(at, FitError(error.cause))) from None
        sums[:, :, left_out] += risks[:, :, len(probe) :]
        probes.append(risks[:, :, : len(probe)].copy())
        if at < SPLITS:
            task.add_losses(np.ascontiguousarray(risks[:, :, len(probe) :]), left_out, losses)
    return Refits(sums, np.array(probes), data.people.sum(losses))


def refit(run: SelectionRun, weights: Weights) -> Refits:
    """Raises LearnerFailedError if a member fails on a split that the race had not asked of it."""
    members, people = [run.learners[learner] for learner in weights], run.people
    count = max(min(each.refits for each in members), SPLITS)
    size = BLOCK if max(each.cost for each in members) < BLOCK else 1
    while not (counts := times_left_out(people.count, run.seed, [SPLITS, count]))[count].all():
        count += BLOCK
    shape = run.task.observed.shape
    checkpoint = run.checkpoint(
        "refits",
        weights,
        done=np.zeros((), np.int64),
        sums=np.zeros(shape),
        probe=np.zeros((count, *shape[:2], min(people.count, PROBE)), np.float32),
        losses=np.zeros((shape[0], people.count)),
    )
    done, sums, probe, losses = (checkpoint[name] for name in ("done", "sums", "probe", "losses"))
    calls = [(run.number, run.seed, weights, at, min(at + size, count)) for at in range(int(done), count, size)]
    for result in run.runner.map(refit_splits, calls):
        sums += result.out_of_sample
        losses += result.person_losses
        probe[done : done + size] = result.probe
        done += len(result.probe)
        checkpoint.tick()
        run.progress(f"{run.title}, intervals", int(done), count)
    checkpoint.save()
    out_of_sample = np.minimum(sums / people.by_row(counts[count]), 1)
    return Refits(out_of_sample, probe, losses / np.where(counts[SPLITS], counts[SPLITS], np.nan))


def fit_variances(data: TrainingData, weights: Weights, form: Form, refits: Refits) -> list[Variance]:
    """Each target's variance function, for `form` as fitted to everyone."""
    design = data.design
    members = [data.learners[learner] for learner in weights]
    terms = [term for each in members for term in design.linear_terms(each.predictors_used(design))]
    terms += [term for each in members for term in each.variance_terms(design)]
    centers = {name: design.center(name) for name in dict.fromkeys(terms)}
    predictors = {name: design.columns[name][probe_rows(data)] for name in design.predictors}
    columns = compute(design.terms.values(), predictors)
    risks, targets = form.risks(columns), range(refits.probe.shape[1])
    return [_variance(columns, centers, data.people.count, risks[k], refits.probe[:, k]) for k in targets]


def _variance(columns: Columns, centers: dict[str, float], people: int, risks: Floats, probe: Floats) -> Variance:
    """From the probe's fitted `risks` (horizon × person) and its refits.

    Estimates on m of n people vary (n - m) / m times as much as the whole cohort's does (the delete-d jackknife).
    """
    z = np.vstack([np.ones(risks.shape[1]), *(columns[name] - center for name, center in centers.items())])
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
        terms=tuple(centers),
        centers=tuple(centers.values()),
        factor=np.array(factors),
        correction=np.array(corrections),
        limits=np.array(limits),
    )


def _regress(basis: Floats, values: Floats) -> Floats:
    """Least squares of each row of `values` on the rows of `basis`, which may be redundant."""
    scale = np.sqrt(np.square(basis).mean(axis=1))
    scale[scale == 0] = 1
    return np.asarray(values @ np.linalg.pinv(basis / scale[:, None], rcond=1e-7) / scale)
