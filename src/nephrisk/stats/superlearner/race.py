"""The leave-one-out bootstrap of every learner, with racing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.design import FitError
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.splits import split, times_left_out
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData

FIRST_CUT = 20
STANDARD_ERRORS = 4.0  # of its paired gap to the leader, that a learner may hope to make up
TRIFLE = 1e-4  # of the leader's score
BLOCK = 10  # splits of a Cox model in one call
NOTE_LENGTH = 400


class Scored(NamedTuple):
    losses: Floats  # target × person, summed over their rows and the splits
    briers: Floats  # target × split; it stops short at a failure
    failure: str


def score_splits(
    data: TrainingData, number: int, seed: int, learner: int, start: int, stop: int, sampled: bool = False
) -> Scored:
    task, sample = data.tasks[number], data.learners[learner].sample() if sampled else None
    losses, briers = np.zeros((task.targets, data.design.rows)), np.empty((task.targets, stop - start))
    try:
        fitter = data.fitter(number, learner, sample.learner if sample else None)
    except FitError as error:
        return Scored(data.people.sum(losses), briers[:, :0], str(error))
    for done in range(stop - start):
        train, left_out, own_seed = split(data.people, seed, start + done)
        try:
            if sample:
                pair = [fitter.risks(train, left_out, own_seed + each) for each in (0, 1)]
                briers[:, done] = _add_estimated_losses(task, pair, sample.share, left_out, losses)
            else:
                briers[:, done] = task.add_losses(fitter.risks(train, left_out, own_seed), left_out, losses)
        except FitError as error:
            return Scored(data.people.sum(losses), briers[:, :done], on_split(start + done, error))
    return Scored(data.people.sum(losses), briers, "")


def _add_estimated_losses(task: PredictionTask, pair: list[Floats], share: float, rows: Ints, losses: Floats) -> Floats:
    """As `task.add_losses`, without bias, from the risks of two samples that each hold `share` of the random fits.

    Their mean's squared error exceeds the whole learner's by its extra variance, which their difference shows.
    """
    first, second = pair
    excess = (task.weights[:, rows] * np.square(first - second)).mean(axis=1) * (1 - 2 * share) / 4
    losses[:, rows] -= excess
    return np.asarray(task.add_losses((first + second) / 2, rows, losses) - excess.mean(axis=1))


def on_split(number: int, error: FitError) -> str:
    return f"on split {number + 1}, {error}"


def rounds(splits: int) -> Iterator[int]:
    """The numbers of splits at which learners are compared."""
    stop = FIRST_CUT
    while stop < splits:
        yield stop
        stop = BLOCK * math.ceil(1.3 * stop / BLOCK)
    yield splits


def still_close(criteria: Floats) -> np.ndarray:
    """The leader, and those who could still beat it by more than a trifle, from criteria by learner and split."""
    leader = criteria.mean(axis=1).argmin()
    gaps = criteria - criteria[leader]
    best_case = gaps.mean(axis=1) - STANDARD_ERRORS * gaps.std(axis=1, ddof=1) / math.sqrt(gaps.shape[1])
    return np.asarray((best_case < -TRIFLE * criteria[leader].mean()) | (np.arange(len(gaps)) == leader))


class Race:
    """Every learner runs the same splits in the same order, so each has done the first so many.

    A learner that has a `sample` runs only that until the first cut. If it goes further, it starts again in full.
    """

    def __init__(self, run: SelectionRun, splits: int, racing: bool) -> None:
        self._run, self._splits, self._racing = run, splits, racing
        learners, targets = len(run.learners), run.task.targets
        self._checkpoint = run.checkpoint(
            "race",
            splits,
            racing,
            done=np.zeros(learners, np.int64),
            wanted=np.zeros(learners, np.int64),
            sampled=np.array([racing and splits > FIRST_CUT and bool(each.sample()) for each in run.learners]),
            failures=np.zeros(learners, f"U{NOTE_LENGTH}"),
            losses=np.zeros((learners, targets, run.people.count)),
            briers=np.zeros((targets, learners, splits)),
        )
        self.done, self.failures = self._checkpoint["done"], self._checkpoint["failures"]
        self._counts: dict[int, Ints] = {}

    @property
    def working(self) -> Ints:
        """The learners that have not failed."""
        return np.flatnonzero(self.failures == "")

    def fail(self, learner: int, cause: str) -> None:
        """Rule out a learner that failed later on. `run` then brings back any that it had beaten."""
        self.failures[learner] = cause

    def run(self) -> None:
        wanted = self._checkpoint["wanted"]
        while True:
            self._catch_up(wanted)
            wanted[:] = self._plan()
            if (wanted <= self.done)[self.working].all():
                break
        self._checkpoint.save()
        self._run.progress(self._run.title, 1, 1)

    def winner(self) -> int:
        finished = self.working[self.done[self.working] == self._splits]
        return int(finished[self._criteria(finished).argmin()])

    def person_losses(self, learner: int) -> Floats:
        """By target, the loss of each person's rows, averaged over the splits that left them out. NaN if none did."""
        length = int(self.done[learner])
        if length not in self._counts:
            self._counts = times_left_out(self._run.people.count, self._run.seed, self.done[self.working].tolist())
        counts = self._counts[length]
        return np.asarray(self._checkpoint["losses"][learner] / np.where(counts, counts, np.nan))

    def brier(self, learner: int) -> Floats:
        losses = self.person_losses(learner)
        return np.asarray(np.nansum(losses, axis=1) / self._run.people.sizes[~np.isnan(losses[0])].sum())

    def _criteria(self, learners: Ints) -> Floats:
        return self._run.task.criterion(np.array([self.brier(learner) for learner in learners]).T)

    def _plan(self) -> Ints:
        """How many splits each learner needs next. The cuts are replayed, as a leader may have failed since."""
        wanted, alive = self.done.copy(), self.working
        if not alive.size:
            return wanted
        for stop in rounds(self._splits) if self._racing else [self._splits]:
            if (self.done[alive] < stop).any():
                wanted[alive] = np.maximum(self.done[alive], stop)
                return wanted
            if stop < self._splits:
                alive = alive[still_close(self._run.task.criterion(self._checkpoint["briers"][:, alive, :stop]))]
        # No learner is left behind with a better score than the winner's.
        for learner in self.working[self._criteria(self.working) < self._criteria(alive).min()]:
            wanted[learner] = next((stop for stop in rounds(self._splits) if stop > self.done[learner]), self._splits)
        return wanted

    def _catch_up(self, wanted: Ints) -> None:
        run, checkpoint = self._run, self._checkpoint
        sampled = checkpoint["sampled"]
        again = sampled & (wanted > FIRST_CUT)
        sampled[again], self.done[again], checkpoint["losses"][again] = False, 0, 0
        samples = [each.sample() if flag else None for each, flag in zip(run.learners, sampled, strict=True)]
        costs = np.array([each.cost * (2 * s.share if s else 1) for each, s in zip(run.learners, samples, strict=True)])
        # Slow calls first, so that quick ones fill the gaps at the end of the round.
        blocks = [
            (int(learner), start, min(start + size, int(wanted[learner])), bool(sampled[learner]))
            for learner in sorted(self.working, key=lambda learner: -costs[learner])
            for size in [BLOCK if costs[learner] < BLOCK else 1]
            for start in range(self.done[learner], wanted[learner], size)
        ]
        results = run.runner.map(score_splits, ((run.number, run.seed, *block) for block in blocks))
        for (learner, start, *_), (losses, briers, failure) in zip(blocks, results, strict=True):
            if self.failures[learner]:
                continue
            self.done[learner] += briers.shape[1]
            self.failures[learner] = failure
            checkpoint["losses"][learner] += losses
            checkpoint["briers"][:, learner, start : self.done[learner]] = briers
            checkpoint.tick()
            run.progress(run.title, float(costs @ self.done), float(costs @ self._expected(wanted, costs)))

    def _expected(self, wanted: Ints, costs: Floats) -> Ints:
        """The splits that each learner will have run in the end, at a guess."""
        running = (wanted == wanted.max()) & (self.failures == "")
        if self._racing and wanted.max() == FIRST_CUT:
            running &= costs == costs.min()  # most slow learners go at the first cut
        return np.where(running, self._splits, np.where(self.failures == "", wanted, self.done))
