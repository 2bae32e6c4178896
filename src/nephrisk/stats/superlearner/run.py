"""What every stage of choosing a winner for one problem needs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from nephrisk.progress import Progress, silent
from nephrisk.stats.superlearner.checkpoints import Checkpoint, Checkpoints
from nephrisk.stats.superlearner.runners import Runner
from nephrisk.stats.survival.learners import ForestLearner, Learner
from nephrisk.stats.survival.task import PredictionTask


@dataclass(frozen=True)
class SelectionRun:
    runner: Runner
    number: int  # of the problem, in the runner's workshop
    seed: int = 0
    title: str = "Super learner"
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    progress: Progress = silent

    @property
    def problem(self) -> PredictionTask:
        return self.runner.workshop.problems[self.number]

    @property
    def learners(self) -> list[Learner]:
        return self.runner.workshop.learners

    @property
    def people(self) -> int:
        return len(self.runner.workshop)

    @cached_property
    def _fingerprint(self) -> str:
        return self.runner.workshop.fingerprint()

    def ledger(self, *settings: Any, **blank: NDArray[Any]) -> Checkpoint:
        return self.checkpoints.ledger((self._fingerprint, self.number, self.seed, settings), **blank)

    def cost(self, learner: int) -> float:
        """Roughly, one split's work in Cox models. It sizes tasks and tells the time left."""
        settings = self.learners[learner]
        return float(settings.trees) / 2 if isinstance(settings, ForestLearner) else 1.0
