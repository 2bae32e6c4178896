"""One cohort's predictors, prediction tasks and learners, with everything that they can share computed once."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from nephrisk.errors import InputError
from nephrisk.stats.design import Design, FitError
from nephrisk.stats.survival.learners import Cache, Fitter, Learner
from nephrisk.stats.survival.task import PredictionTask

MAX_LIBRARY_TERMS = 5_000  # each is a column in memory


class TrainingData:
    """Safe to use from many threads. Pickled, it holds only the predictors and outcomes, and rebuilds the rest."""

    def __init__(self, design: Design, tasks: Sequence[PredictionTask], learners: Sequence[Learner]) -> None:
        self.design, self.tasks, self.learners = design, list(tasks), list(learners)
        self.people, self.cache = design.people, Cache()
        assert all(task.follow_up.people() == self.people.count for task in tasks), "the person indexes differ"
        self._unusable: dict[int, str] = {}
        for number, learner in enumerate(learners):
            try:
                learner.terms(design)
            except FitError as error:
                self._unusable[number] = str(error)
            except InputError as error:
                raise InputError(f"Learner {learner.name!r}: {error}") from None
            if len(design.terms) > MAX_LIBRARY_TERMS:
                raise InputError(
                    f"The learners have more than {MAX_LIBRARY_TERMS:,} different terms between them. "
                    "Use fewer interactions, or the same knots in more of them."
                )

    def __reduce__(self) -> tuple[Any, ...]:
        design = self.design
        predictors, groupings = list(design.predictors.values()), list(design.groupings.values())
        bare = Design(predictors, design.columns, groupings, self.people.index)
        tasks = [PredictionTask(each.follow_up, each.horizons, each.targets) for each in self.tasks]
        return TrainingData, (bare, tasks, self.learners)

    def fingerprint(self) -> str:
        """Changes with any value or setting."""
        design = self.design
        settings = (design.predictors, design.groupings, self.learners, [each.targets for each in self.tasks])
        digest = hashlib.sha256(repr(settings).encode())
        arrays = [self.people.by_row(np.arange(self.people.count))]
        arrays += [design.columns[name] for name in design.predictors]
        arrays += [a for each in self.tasks for a in (each.horizons, each.follow_up.time, each.follow_up.status)]
        for array in arrays:
            digest.update(hashlib.sha256(np.ascontiguousarray(array).data).digest())
        return digest.hexdigest()

    def coefficient_counts(self) -> dict[int, int]:
        """By learner, for those that have such a count."""
        usable = [number for number in range(len(self.learners)) if number not in self._unusable]
        counts = {number: self.learners[number].coefficient_count(self.design) for number in usable}
        return {number: count for number, count in counts.items() if count is not None}

    def fitter(self, task: int, learner: int, sample: Learner | None = None) -> Fitter:
        """Raises FitError if the learner can't be fitted to everyone. Its `sample` may stand in for it."""
        if learner in self._unusable:
            raise FitError(self._unusable[learner])
        settings, key = sample or self.learners[learner], (task, learner, sample is None)
        return self.cache.once(key, lambda: settings.fitter(self.design, self.tasks[task], self.cache))
