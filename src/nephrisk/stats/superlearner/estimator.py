"""The super learner as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any

from nephrisk.errors import InputError
from nephrisk.stats.design import Design
from nephrisk.stats.forms import Form
from nephrisk.stats.superlearner.contest import Contest
from nephrisk.stats.superlearner.library import default_library, quick_library
from nephrisk.stats.superlearner.runners import open_runner
from nephrisk.stats.superlearner.selection import Protocol, choose
from nephrisk.stats.survival.estimators import HORIZONS, RiskEstimator, SingleLearner
from nephrisk.stats.survival.problem import Problem
from nephrisk.stats.survival.workshop import Workshop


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
        random_state: int = 0,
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

    def _fit(self, design: Design, problem: Problem) -> Form:
        built: dict[Any, Any] = {"default": default_library, "quick": quick_library}
        if not isinstance(self.library, str):
            learners = [estimator.learner(name) for name, estimator in self.library]
        elif self.library in built:
            learners = built[self.library](design)
        else:
            raise InputError('`library` must be "default", "quick", or a list of (name, estimator) pairs.')
        with open_runner(Workshop(design, [problem], learners), self.n_jobs) as runner:
            choice = choose(Contest(runner, 0, self.random_state), Protocol(self.splits, self.race, self.ensemble))
        self.leaderboard_ = choice.leaderboard.drop(columns="target")
        self.winner_ = choice.name
        return choice.form
