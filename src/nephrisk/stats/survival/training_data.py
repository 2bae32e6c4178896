"""One cohort, its problems and its learners, with everything that they can share computed once."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from nephrisk.errors import InputError
from nephrisk.stats.design import Design, FitError
from nephrisk.stats.survival.cox import Cox, EventSteps, Formula, Pool
from nephrisk.stats.survival.forest import Bins, Cells, Forest
from nephrisk.stats.survival.learners import CoxLearner, Learner
from nephrisk.stats.survival.task import PredictionTask

T = TypeVar("T")
MAX_LIBRARY_TERMS = 5_000  # each is a column in memory


class TrainingData:
    """Safe to use from many threads. Pickled, it holds only the predictors and outcomes, and rebuilds the rest."""

    def __init__(self, design: Design, problems: Sequence[PredictionTask], learners: Sequence[Learner]) -> None:
        self.design, self.problems, self.learners = design, list(problems), list(learners)
        self._made: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        self.formulas: dict[int, Formula] = {}
        self._unusable: dict[int, str] = {}
        for number, learner in enumerate(learners):
            if isinstance(learner, CoxLearner):
                try:
                    self.formulas[number] = Formula.of(learner, design)
                except FitError as error:
                    self._unusable[number] = str(error)
                except InputError as error:
                    raise InputError(f"Learner {learner.name!r}: {error}") from None
                if len(design.terms) > MAX_LIBRARY_TERMS:
                    raise InputError(
                        f"The learners have more than {MAX_LIBRARY_TERMS:,} different terms between them. "
                        "Use fewer interactions, or the same knots in more of them."
                    )
        self._bins = Bins(design) if any(learner.kind == "forest" for learner in learners) else None
        self._pool = Pool(design, list(self.formulas.values()))

    def __len__(self) -> int:
        return len(self.design)

    def __reduce__(self) -> tuple[Any, ...]:
        design = self.design
        bare = Design(list(design.predictors.values()), design.columns, list(design.groupings.values()))
        problems = [PredictionTask(each.follow_up, each.horizons, each.targets) for each in self.problems]
        return TrainingData, (bare, problems, self.learners)

    def fingerprint(self) -> str:
        """Changes with any value or setting."""
        design = self.design
        settings = (design.predictors, design.groupings, self.learners, [each.targets for each in self.problems])
        digest = hashlib.sha256(repr(settings).encode())
        arrays: list[np.ndarray] = [design.columns[name] for name in design.predictors]
        arrays += [a for each in self.problems for a in (each.horizons, each.follow_up.time, each.follow_up.status)]
        for array in arrays:
            digest.update(hashlib.sha256(np.ascontiguousarray(array).data).digest())
        return digest.hexdigest()

    def fitter(self, problem: int, learner: int) -> Cox | Forest:
        """Raises FitError if the learner can't be fitted to everyone."""
        return self.once((problem, learner), lambda: self._prepare(problem, learner))

    def _prepare(self, number: int, learner: int) -> Cox | Forest:
        problem, settings = self.problems[number], self.learners[learner]
        if learner in self._unusable:
            raise FitError(self._unusable[learner])
        if isinstance(settings, CoxLearner):
            formula = self.formulas[learner]
            stratum = self._pool.strata[formula.stratum]
            line = self.once((number, "cox", formula.stratum), lambda: EventSteps(problem, stratum, formula.strata))
            return Cox(formula, self._pool, problem, line)
        assert self._bins
        return Forest(settings, self._bins, problem, self.once((number, "forest"), lambda: Cells(problem)))

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = make()
        return cast(T, self._made[key])
