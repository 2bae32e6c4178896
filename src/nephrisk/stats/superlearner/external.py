"""Anyone's estimator as a learner: it has `fit(X, y)`, and a `predict(X)` of risks by row and horizon."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field
from sklearn import clone, config_context, get_config
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.stats.design import Design, FitError
from nephrisk.stats.survival.estimators import FitArguments, RiskEstimator
from nephrisk.stats.survival.learners import Cache, Learner
from nephrisk.stats.survival.task import PredictionTask


@contextmanager
def _as_fit_error(step: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise FitError(str(error).removesuffix(".")) from None
    except Exception as error:
        # Other libraries' messages often quote the data.
        raise FitError(f"{step} raised {type(error).__name__}; run it alone to see the message") from None


@dataclass(frozen=True)
class FittedEstimator:
    estimator: Any
    horizon_count: int

    def predict(self, X: Any) -> Floats:
        """By row and horizon. Raises FitError unless they are risks."""
        with _as_fit_error("its predict"):
            risks = np.asarray(self.estimator.predict(X))
        shape = (len(X), self.horizon_count)
        if risks.shape != shape and (*risks.shape, 1) != shape:
            raise FitError(f"its predict gave shape {risks.shape}, not {shape}, which is rows by horizons")
        if risks.dtype.kind == "c":
            raise FitError("its predict gave complex numbers")
        with _as_fit_error("reading its predictions as numbers"):
            risks = risks.astype(float).reshape(shape)
        if np.isnan(risks).any():
            raise FitError("its predict gave missing risks (NaN)")
        if not np.all((risks >= 0) & (risks <= 1 + 1e-9)):  # a sum of shares can pass 1 in the last digit
            raise FitError("its predict gave risks outside 0 to 1")
        return np.asarray(np.minimum(risks, 1))


class ExternalLearner(Learner):
    """Each fit is of a fresh clone, on its own copy of the user's rows."""

    estimator: Any = Field(repr=False)
    given: Any = Field(repr=False)  # FitArguments
    cause: int
    config: dict[str, Any] = Field(default_factory=get_config)  # scikit-learn's, which threads don't inherit

    @property
    def cost(self) -> float:
        return 50

    @property
    def refits(self) -> int:
        return 50

    def fitter(self, design: Design, task: PredictionTask, cache: Cache) -> "_ExternalFitter":
        return _ExternalFitter(self, self.given, tuple(task.horizons.tolist()))


@dataclass(frozen=True)
class _ExternalFitter:
    learner: ExternalLearner
    given: FitArguments
    horizons: tuple[float, ...]

    def risks(self, train: Bools, rows: Ints, seed: int) -> Floats:
        return np.ascontiguousarray(self._fit_and_predict(train, rows, seed)[1].T)[None]

    def form(self, train: Bools, seed: int) -> FittedEstimator:
        return self._fit_and_predict(train, np.flatnonzero(train), seed)[0]  # a winner must be able to predict

    def _fit_and_predict(self, train: Bools, rows: Ints, seed: int) -> tuple[FittedEstimator, Floats]:
        X, y, groups, order = self.given
        with config_context(**self.learner.config):
            with _as_fit_error("its fit"):
                estimator, used = self._clone(seed), order[train]
                keyword = None if groups is None else _groups_keyword(estimator)
                extra = {keyword: _safe_indexing(groups, used)} if keyword else {}
                estimator.fit(_safe_indexing(X, used), _safe_indexing(y, used), **extra)
            fitted = FittedEstimator(estimator, len(self.horizons))
            return fitted, fitted.predict(_safe_indexing(X, order[rows]))

    def _clone(self, seed: int) -> Any:
        estimator = clone(self.learner.estimator, safe=False)
        settings = estimator.get_params() if hasattr(estimator, "set_params") else {}
        for part in (estimator, *settings.values()):
            if isinstance(part, RiskEstimator):
                part.set_params(horizons=self.horizons, cause=self.learner.cause)
        for key, value in settings.items():
            if key.split("__")[-1] == "random_state" and value is None:
                estimator.set_params(**{key: seed % 2**31})
        return estimator


def _groups_keyword(estimator: Any) -> str | None:
    """The keyword by which its `fit` takes groups, if it does."""
    if has_fit_parameter(estimator, "groups"):
        return "groups"
    if get_config()["enable_metadata_routing"]:
        return "groups" if get_routing_for_object(estimator).consumes("fit", ["groups"]) else None
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        keyword = _groups_keyword(last)
        return keyword and f"{name}__{keyword}"
    return "groups" if isinstance(estimator, GridSearchCV | RandomizedSearchCV) else None
