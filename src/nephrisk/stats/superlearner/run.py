"""What every stage of choosing a winner for one task needs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from nephrisk.progress import Progress, silent
from nephrisk.stats.person_index import PersonIndex
from nephrisk.stats.superlearner.checkpoints import Checkpoint, Checkpoints
from nephrisk.stats.superlearner.runners import Runner
from nephrisk.stats.survival.learners import Learner
from nephrisk.stats.survival.task import PredictionTask


@dataclass(frozen=True)
class SelectionRun:
    runner: Runner
    number: int  # of the task, in the runner's training data
    seed: int = 0
    title: str = "Super learner"
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    progress: Progress = silent

    @property
    def task(self) -> PredictionTask:
        return self.runner.data.tasks[self.number]

    @property
    def learners(self) -> list[Learner]:
        return self.runner.data.learners

    @property
    def people(self) -> PersonIndex:
        return self.runner.data.people

    @cached_property
    def _fingerprint(self) -> str:
        return self.runner.data.fingerprint()

    def checkpoint(self, *settings: Any, **blank: NDArray[Any]) -> Checkpoint:
        return self.checkpoints.open((self._fingerprint, self.number, self.seed, settings), **blank)
