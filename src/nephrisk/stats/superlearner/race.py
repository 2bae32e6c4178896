"""The leave-one-out bootstrap of every learner, with racing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.design import FitError
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.splits import split, times_left_out
from nephrisk.stats.survival.training_data import TrainingData

FIRST_CUT = 20
STANDARD_ERRORS = 4.0  # how far behind the leader a learner must be to leave the race
BLOCK = 10  # splits of a Cox model in one task
NOTE_LENGTH = 400


class Scored(NamedTuple):
    losses: Floats  # target × person, summed over the splits
    briers: Floats  # target × split; it stops short at a failure
    failure: str


def score_splits(workshop: TrainingData, number: int, seed: int, learner: int, start: int, stop: int) -> Scored:
    problem = workshop.problems[number]
    losses, briers = np.zeros((problem.targets, len(workshop))), np.empty((problem.targets, stop - start))
    try:
        fitter = workshop.fitter(number, learner)
    except FitError as error:
        return Scored(losses, briers[:, :0], str(error))
    for done in range(stop - start):
        train, left_out, own_seed = split(len(workshop), seed, start + done)
        try:
            briers[:, done] = problem.add_losses(fitter.risks(train, left_out, own_seed), left_out, losses)
        except FitError as error:
            return Scored(losses, briers[:, :done], on_split(start + done, error))
    return Scored(losses, briers, "")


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
    """Which learners' paired gaps to the leader, by learner and split, could still be noise."""
    gaps = criteria - criteria[criteria.mean(axis=1).argmin()]
    return np.asarray(gaps.mean(axis=1) <= STANDARD_ERRORS * gaps.std(axis=1, ddof=1) / math.sqrt(gaps.shape[1]))


class Race:
    """Every learner runs the same splits in the same order, so each has done the first so many."""

    def __init__(self, contest: SelectionRun, splits: int, racing: bool) -> None:
        self._contest, self._splits, self._racing = contest, splits, racing
        learners, targets = len(contest.learners), contest.problem.targets
        self._ledger = contest.ledger(
            "race",
            splits,
            racing,
            done=np.zeros(learners, np.int64),
            wanted=np.zeros(learners, np.int64),
            failures=np.zeros(learners, f"U{NOTE_LENGTH}"),
            losses=np.zeros((learners, targets, contest.people)),
            briers=np.zeros((targets, learners, splits)),
        )
        self.done, self.failures = self._ledger["done"], self._ledger["failures"]
        self._counts: dict[int, Ints] = {}

    @property
    def sound(self) -> Ints:
        """The learners that have not failed."""
        return np.flatnonzero(self.failures == "")

    def fail(self, learner: int, cause: str) -> None:
        """Rule out a learner that failed later on. `run` then brings back any that it had beaten."""
        self.failures[learner] = cause

    def run(self) -> None:
        wanted = self._ledger["wanted"]
        while True:
            self._catch_up(wanted)
            wanted[:] = self._plan()
            if (wanted <= self.done)[self.sound].all():
                break
        self._ledger.save()
        self._contest.progress(self._contest.title, 1, 1)

    def winner(self) -> int:
        finished = self.sound[self.done[self.sound] == self._splits]
        return int(finished[self._criteria(finished).argmin()])

    def person_losses(self, learner: int) -> Floats:
        """Each person's mean loss over the splits that left them out, by target. NaN for someone never left out."""
        length = int(self.done[learner])
        if length not in self._counts:
            self._counts = times_left_out(self._contest.people, self._contest.seed, self.done[self.sound].tolist())
        counts = self._counts[length]
        return np.asarray(self._ledger["losses"][learner] / np.where(counts, counts, np.nan))

    def brier(self, learner: int) -> Floats:
        return np.asarray(np.nanmean(self.person_losses(learner), axis=1))

    def _criteria(self, learners: Ints) -> Floats:
        return self._contest.problem.criterion(np.array([self.brier(learner) for learner in learners]).T)

    def _plan(self) -> Ints:
        """How many splits each learner needs next. The cuts are replayed, as a leader may have failed since."""
        wanted, alive = self.done.copy(), self.sound
        if not alive.size:
            return wanted
        for stop in rounds(self._splits) if self._racing else [self._splits]:
            if (self.done[alive] < stop).any():
                wanted[alive] = np.maximum(self.done[alive], stop)
                return wanted
            if stop < self._splits:
                alive = alive[still_close(self._contest.problem.criterion(self._ledger["briers"][:, alive, :stop]))]
        # No learner is left behind with a better score than the winner's.
        for learner in self.sound[self._criteria(self.sound) < self._criteria(alive).min()]:
            wanted[learner] = next((stop for stop in rounds(self._splits) if stop > self.done[learner]), self._splits)
        return wanted

    def _catch_up(self, wanted: Ints) -> None:
        contest, ledger = self._contest, self._ledger
        costs = np.array([contest.cost(learner) for learner in range(len(wanted))])
        # Slow tasks first, so that quick ones fill the gaps at the end of the round.
        blocks = [
            (int(learner), start, min(start + size, int(wanted[learner])))
            for learner in sorted(self.sound, key=lambda learner: -costs[learner])
            for size in [BLOCK if costs[learner] < BLOCK else 1]
            for start in range(self.done[learner], wanted[learner], size)
        ]
        results = contest.runner.map(score_splits, ((contest.number, contest.seed, *block) for block in blocks))
        for (learner, start, _), (losses, briers, failure) in zip(blocks, results, strict=True):
            if self.failures[learner]:
                continue
            self.done[learner] += briers.shape[1]
            self.failures[learner] = failure
            ledger["losses"][learner] += losses
            ledger["briers"][:, learner, start : self.done[learner]] = briers
            ledger.tick()
            contest.progress(contest.title, float(costs @ self.done), float(costs @ self._expected(wanted, costs)))

    def _expected(self, wanted: Ints, costs: Floats) -> Ints:
        """The splits that each learner will have run in the end, at a guess."""
        running = (wanted == wanted.max()) & (self.failures == "")
        if self._racing and wanted.max() == FIRST_CUT:
            running &= costs == costs.min()  # most forests go at the first cut
        return np.where(running, self._splits, np.where(self.failures == "", wanted, self.done))
