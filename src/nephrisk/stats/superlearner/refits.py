"""Refitting the winner on subsamples, for out-of-sample risks and for the chance error of each person's risks."""

from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.design import FitError
from nephrisk.stats.superlearner.ensemble import SPLITS
from nephrisk.stats.superlearner.race import BLOCK, on_split
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.splits import split, times_left_out
from nephrisk.stats.survival.training_data import TrainingData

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
