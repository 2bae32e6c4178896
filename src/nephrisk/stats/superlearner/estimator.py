"""The super learner as a scikit-learn estimator."""

from collections.abc import Callable, Sequence

from nephrisk.errors import InputError
from nephrisk.stats.design import Design
from nephrisk.stats.forms import Form
from nephrisk.stats.superlearner.library import default_library, quick_library
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.runners import open_runner
from nephrisk.stats.superlearner.selection import Protocol, choose
from nephrisk.stats.survival.estimators import HORIZONS, RandomState, RiskEstimator, SingleLearner
from nephrisk.stats.survival.learners import Learner
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData

_BUILT: dict[str, Callable[[Design], list[Learner]]] = {"default": default_library, "quick": quick_library}


class SuperLearner(RiskEstimator):
    """The learner with the lowest leave-one-out bootstrap Brier score for `cause`, refitted on everyone.

    `library` is "default", "quick", or (name, estimator) pairs of `CauseSpecificCox` and `CompetingRisksForest`,
    whose own horizons, cause and seed give way to these. Fitting sets `leaderboard_` and `winner_`.
    """

    def __init__(
        self,
        library: str | Sequence[tuple[str, SingleLearner]] = "default",
        *,
        splits: int = 500,
        race: bool = True,
        ensemble: bool = False,
        horizons: Sequence[float] = HORIZONS,
        cause: int = 1,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.library = library
        self.splits = splits
        self.race = race
        self.ensemble = ensemble
        self.horizons = horizons
        self.cause = cause
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _pairs(self) -> Sequence[tuple[str, SingleLearner]]:
        """The library's own estimators; none for a library that is built from the predictors."""
        if isinstance(self.library, str) and self.library in _BUILT:
            return ()
        if self.library and all(isinstance(x, tuple | list) and isinstance(x[-1], SingleLearner) for x in self.library):
            return [(pair[0], pair[-1]) for pair in self.library if not isinstance(pair, str)]
        raise InputError('`library` must be "default", "quick", or a list of (name, estimator) pairs.')

    def _categories(self) -> Sequence[str]:
        return [name for _, estimator in self._pairs() for name in estimator._categories()]

    def _fit(self, design: Design, problem: PredictionTask) -> Form:
        learners = [estimator.learner(name) for name, estimator in self._pairs()] or _BUILT[str(self.library)](design)
        with open_runner(TrainingData(design, [problem], learners), self.n_jobs) as runner:
            choice = choose(SelectionRun(runner, 0, self._seed()), Protocol(self.splits, self.race, self.ensemble))
        self.leaderboard_ = choice.leaderboard.drop(columns="target")
        self.winner_ = choice.name
        return choice.form
