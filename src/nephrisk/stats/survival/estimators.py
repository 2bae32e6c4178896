"""The learners as scikit-learn estimators, for any competing-risks or survival data.

`X` is an array, or a pandas or Polars frame whose text columns are categories. `y` has two columns, time and then
status: 0 for censoring, and causes from 1. A structured array of event and time, as scikit-survival makes, also does.
"""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import ValidationError
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state

from nephrisk.arguments import whole_number
from nephrisk.arrays import Floats
from nephrisk.errors import InputError
from nephrisk.stats.design import Design, Predictor, canonical_order
from nephrisk.stats.forms import CoxForm, Form
from nephrisk.stats.plain import first_problem
from nephrisk.stats.scoring import brier_score
from nephrisk.stats.survival.follow_up import FollowUp, check_horizons
from nephrisk.stats.survival.learners import CoxLearner, ForestLearner, Learner
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.stats.terms import compute, needed

log = logging.getLogger(__name__)

HORIZONS = (1, 2, 3, 4, 5)
MAX_LEVELS = 50

RandomState: TypeAlias = int | np.random.RandomState | None


class RiskEstimator(BaseEstimator):  # type: ignore[misc]
    """`predict` gives the risk of `cause` by person and horizon; `score` is minus the mean Brier score.

    A fitted estimator holds `form_` and `terms_`, which are plain data, and none of the people.
    """

    horizons: Sequence[float]
    cause: int

    def _fit(self, design: Design, problem: PredictionTask) -> Form:
        raise NotImplementedError

    def _categories(self) -> Sequence[str]:
        """Numeric columns to be taken as categories."""
        return ()

    def _seed(self) -> int:
        """One integer for the whole fit, from any `random_state` that scikit-learn allows."""
        return int(check_random_state(getattr(self, "random_state", 0)).randint(2**31))

    def fit(self, X: Any, y: Any) -> Self:
        raw, follow_up = _columns(X), _follow_up(y)
        if len(next(iter(raw.values()))) != len(follow_up):
            raise InputError(f"X has {len(next(iter(raw.values())))} rows, but y has {len(follow_up)}.")
        predictors = [_predictor(name, values, name in self._categories()) for name, values in raw.items()]
        columns = {each.name: _encode(each, raw[each.name]) for each in predictors}
        order = canonical_order([follow_up.time, follow_up.status, *columns.values()])

        # The cause of interest becomes cause 1, and the others follow it.
        whole_number(self.cause, "The cause", 1, 99)
        if follow_up.status.all():
            log.warning("No status is 0, so no one is censored. If statuses are coded from 1, subtract 1.")
        causes = [self.cause, *(int(each) for each in np.unique(follow_up.status) if each not in (0, self.cause))]
        status = np.select([follow_up.status == each for each in causes], np.arange(1, len(causes) + 1))
        problem = PredictionTask(FollowUp.checked(follow_up.time, status)[order], check_horizons(self.horizons))
        problem.check([f"cause {self.cause}"], unit="time unit")
        design = Design(predictors, {name: values[order] for name, values in columns.items()})
        try:
            self.form_ = self._fit(design, problem)
        except ValidationError as error:
            raise InputError(f"A setting of {type(self).__name__} is wrong. {first_problem(error)}.") from None
        self.terms_ = needed(list(design.terms.values()), self.form_.sources)
        self.predictors_, self.causes_, self.n_features_in_ = predictors, causes, len(predictors)
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(list(raw), dtype=object)
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        raw, names = _columns(X), [each.name for each in self.predictors_]
        if not hasattr(X, "columns"):
            if len(raw) != len(names):
                raise InputError(f"X has {len(raw)} columns, but the estimator was fitted on {len(names)}.")
            raw = dict(zip(names, raw.values(), strict=True))
        if absent := [name for name in names if name not in raw]:
            raise InputError(f"X lacks {', '.join(absent)}. Give every column that the estimator was fitted on.")
        columns = {each.name: _encode(each, raw[each.name]) for each in self.predictors_}
        return np.asarray(self.form_.risks(compute(self.terms_, columns))[0].T)

    def score(self, X: Any, y: Any) -> float:
        follow_up = _follow_up(y)
        return -float(
            np.mean(brier_score(follow_up.time, follow_up.status, self.predict(X), self.horizons, self.cause))
        )


class SingleLearner(RiskEstimator):
    def learner(self, name: str) -> Learner:
        raise NotImplementedError

    def _fit(self, design: Design, problem: PredictionTask) -> Form:
        fitter = TrainingData(design, [problem], [self.learner(type(self).__name__)]).fitter(0, 0)
        return fitter.form(np.ones(len(design), bool), self._seed())


class CauseSpecificCox(SingleLearner):
    """A Cox model for each cause, with Efron's ties. With one cause, it is the ordinary Cox model.

    `splines` maps a column to its knots or their number; `interactions` lists pairs of columns. An array's columns
    are called x0, x1 and so on. Fitting sets `coef_`, with a row for each of `causes_` and a column for each term.
    """

    def __init__(
        self,
        *,
        splines: Mapping[str, Sequence[float] | int] | None = None,
        interactions: Sequence[Sequence[str]] = (),
        strata: Sequence[str] = (),
        horizons: Sequence[float] = HORIZONS,
        cause: int = 1,
    ) -> None:
        self.splines = splines
        self.interactions = interactions
        self.strata = strata
        self.horizons = horizons
        self.cause = cause

    def learner(self, name: str) -> Learner:
        settings = {"splines": self.splines or {}, "interactions": self.interactions, "strata": self.strata}
        return CoxLearner.model_validate({"name": name, **settings})

    def _categories(self) -> Sequence[str]:
        return self.strata

    @property
    def coef_(self) -> pd.DataFrame:
        assert isinstance(self.form_, CoxForm)
        return pd.DataFrame(self.form_.coefficients, index=self.causes_, columns=list(self.form_.terms))


class CompetingRisksForest(SingleLearner):
    """A random forest that splits on Gray's statistic for `cause`. With one cause, it is a survival forest."""

    def __init__(
        self,
        *,
        trees: int = 100,
        min_leaf: int = 15,
        features_per_split: int | None = None,
        horizons: Sequence[float] = HORIZONS,
        cause: int = 1,
        random_state: RandomState = 0,
    ) -> None:
        self.trees = trees
        self.min_leaf = min_leaf
        self.features_per_split = features_per_split
        self.horizons = horizons
        self.cause = cause
        self.random_state = random_state

    def learner(self, name: str) -> Learner:
        # Parameter searches hand over NumPy integers.
        settings = {key: np.asarray(getattr(self, key)).tolist() for key in ("trees", "min_leaf", "features_per_split")}
        return ForestLearner(name=name, **settings)


def _columns(X: Any) -> dict[str, "pd.Series[Any]"]:
    if hasattr(X, "columns"):
        names = [str(name) for name in X.columns]
        if not names or len(set(names)) < len(names):
            raise InputError("X needs one or more columns, each with its own name.")
        return {str(name): _series(X[name]) for name in X.columns}
    array = np.asarray(X)
    if array.ndim != 2 or not array.shape[1]:
        raise InputError(
            f"X must have a row for each person and a column for each predictor; its shape is {array.shape}."
        )
    return {f"x{number}": pd.Series(values).infer_objects() for number, values in enumerate(array.T)}


def _series(column: Any) -> "pd.Series[Any]":
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(column.array)  # its codes may be numbers, which must not become a slope
    return pd.Series(np.asarray(column)).infer_objects()


def _follow_up(y: Any) -> FollowUp:
    array = np.asarray(y)
    if array.dtype.names and len(array.dtype.names) == 2:
        first, second = (array[name] for name in array.dtype.names)
        return FollowUp.checked(*((second, first) if first.dtype == bool else (first, second)))
    if array.ndim != 2 or array.shape[1] != 2:
        raise InputError(f"y must have two columns, time and then status; its shape is {array.shape}.")
    return FollowUp.checked(array[:, 0], array[:, 1])


def _labels(values: "pd.Series[Any]") -> "pd.Series[str]":
    plain = pd.Series(np.asarray(values)).infer_objects()
    return (plain.astype(float) if pd.api.types.is_numeric_dtype(plain) else plain).astype(str)


def _predictor(name: str, values: "pd.Series[Any]", category: bool) -> Predictor:
    if category or not pd.api.types.is_numeric_dtype(values):
        levels = tuple(sorted(set(_labels(values.dropna()))))
        if len(levels) > min(MAX_LEVELS, len(values) / 2):
            raise InputError(f"{name} has {len(levels):,} categories, too many to learn from. Merge them, or drop it.")
        return Predictor(name, levels)
    return Predictor(name)


def _encode(predictor: Predictor, values: "pd.Series[Any]") -> Floats:
    if values.isna().any():
        raise InputError(f"{predictor.name} has missing values. Leave those rows out, or fill them in.")
    if predictor.levels:
        codes = pd.Index(predictor.levels).get_indexer(pd.Index(_labels(values)))
        if (codes < 0).any():
            raise InputError(f"{predictor.name} has a category that was not seen in fitting. Leave those rows out.")
        return codes.astype(float)
    if not pd.api.types.is_numeric_dtype(values) or not (values.astype(float).abs() <= 1e15).all():
        raise InputError(f"{predictor.name} must hold finite numbers, as it did or should in fitting.")
    return values.to_numpy(float)
