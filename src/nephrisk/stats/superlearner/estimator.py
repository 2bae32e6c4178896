"""The super learner as a scikit-learn estimator."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.errors import InputError
from nephrisk.stats.design import Design, FitError
from nephrisk.stats.superlearner.external import ExternalLearner, FittedEstimator
from nephrisk.stats.superlearner.library import default_library, quick_library
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.runners import open_runner
from nephrisk.stats.superlearner.selection import Protocol, choose
from nephrisk.stats.survival.estimators import HORIZONS, FitArguments, RandomState, RiskEstimator, SingleLearner
from nephrisk.stats.survival.learners import Learner
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData

FEWEST_GROUPS = 10
_BUILT: dict[str, Callable[[Design, float], list[Learner]]] = {"default": default_library, "quick": quick_library}


class SuperLearner(RiskEstimator):
    """The learner with the lowest leave-one-out bootstrap Brier score for `cause`, refitted on everyone.

    Each person's loss, as in `brier_score`, is averaged over the subsamples that left them out, then over people, and
    then over the horizons (Liu et al., BMJ 2024). A learner that fails is named on the leaderboard with the cause, and
    can't win.

    Args:
        library: "default", "quick", or a list of (name, estimator) pairs. An estimator is `CauseSpecificCox`,
            `CompetingRisksForest`, or any object with `fit(X, y)` and a `predict(X)` that gives the risks of `cause`
            by row and horizon. Such an object is cloned for each split, and gets those rows of X and y as they were
            given, and of `groups` if its `fit` takes them. nephrisk's own use the horizons and cause given here.
        splits: How many subsamples, each of 63.2% of the people, the learners are scored on.
        race: Whether learners that are clearly behind stop early.
        ensemble: Whether to predict with the best weighted mean of the learners. It runs at least 50 splits.
        horizons: Rising times at which risks are predicted, in the unit of y.
        cause: The status whose risk is predicted.
        random_state: Seeds the splits, the forests, and any estimator whose own `random_state` is None.
        n_jobs: Threads; -1 is one for each core. That is the default, unless the library has estimators from
            elsewhere, which may not be safe in threads: then the default is 1.

    Attributes:
        leaderboard_: A frame of learner, splits, mean_brier, selected, weight, note and se, best first.
        winner_: The winner's name, or "ensemble".
        members_: (name, weight, fitted model) for the winner, or for each member of the ensemble.
    """

    def __init__(
        self,
        library: str | Sequence[tuple[str, Any]] = "default",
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

    def _pairs(self) -> list[tuple[str, Any]]:
        """The library's own estimators; none for a library that is built from the predictors."""
        if isinstance(self.library, str) and self.library in _BUILT:
            return []
        pairs: list[Any] = list(self.library) if isinstance(self.library, Collection) else []
        if not pairs or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise InputError('`library` must be "default", "quick", or a list of (name, estimator) pairs.')
        for name, estimator in pairs:
            if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
                raise InputError(f"{name!r} is not an estimator. Give an instance that has `fit` and `predict`.")
        return pairs

    def _categories(self) -> Sequence[str]:
        return [name for _, estimator in self._pairs() if _is_native(estimator) for name in estimator._categories()]

    def _takes_any_values(self) -> bool:
        return not all(_is_native(estimator) for _, estimator in self._pairs())

    def _fit(self, design: Design, task: PredictionTask, given: FitArguments) -> Sequence[str]:
        if design.people.index is not None and design.people.count < FEWEST_GROUPS:
            raise InputError(
                f"`groups` has under {FEWEST_GROUPS} different ids. Give each person's id, not a category."
            )
        # Where X can't be encoded, our own estimators are run as any other, and so fail with the reason.
        learners = [
            estimator.learner(name)
            if _is_native(estimator) and design.predictors
            else ExternalLearner(name=name, estimator=estimator, given=given, cause=self.cause)
            for name, estimator in self._pairs()
        ] or _BUILT[str(self.library)](design, float(task.horizons[-1]))
        protocol = Protocol(self.splits, self.race, self.ensemble)
        jobs = 1 if self.n_jobs is None and self._takes_any_values() else self.n_jobs
        with open_runner(TrainingData(design, [task], learners), jobs) as runner:
            choice = choose(SelectionRun(runner, 0, self._seed()), protocol, with_refits=False)
        self.leaderboard_ = choice.leaderboard.drop(columns="target")
        self.winner_ = choice.name
        members = zip(choice.weights.items(), choice.members, strict=True)
        self.members_ = [(learners[number].name, weight, member) for (number, weight), member in members]
        return [name for each in choice.members if not isinstance(each, FittedEstimator) for name in each.sources]

    def _predict(self, X: Any) -> Floats:
        external = [isinstance(member, FittedEstimator) for *_, member in self.members_]
        columns, total = {} if all(external) else self._terms(X), np.zeros(())
        for (name, weight, member), is_external in zip(self.members_, external, strict=True):
            try:
                total = total + weight * (member.predict(X) if is_external else member.risks(columns)[0].T)
            except FitError as error:
                raise InputError(f"Learner {name!r} failed: {error}.") from None
        return np.minimum(total, 1)


def _is_native(estimator: Any) -> bool:
    """Whether it is one of our learners, and not a subclass that fits or predicts in its own way."""
    kind = type(estimator)
    return issubclass(kind, SingleLearner) and (kind.fit, kind.predict) == (SingleLearner.fit, SingleLearner.predict)
