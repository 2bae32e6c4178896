"""The learners as scikit-learn estimators, for any competing-risks or survival data."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import ValidationError
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted, check_random_state

from nephrisk.arguments import whole_number
from nephrisk.arrays import Floats, Ints
from nephrisk.errors import InputError
from nephrisk.stats.design import Design, Predictor
from nephrisk.stats.follow_up import FollowUp, check_follow_up, check_horizons
from nephrisk.stats.forms import CoxForm
from nephrisk.stats.person_index import canonical_order, lexical_order
from nephrisk.stats.plain import first_problem
from nephrisk.stats.scoring import brier_score
from nephrisk.stats.survival.cox import CoxLearner
from nephrisk.stats.survival.event_steps import step_ends
from nephrisk.stats.survival.forest import ForestLearner, compiled_risks
from nephrisk.stats.survival.learners import Learner
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.stats.terms import Columns, compute, needed

log = logging.getLogger(__name__)

HORIZONS = (1, 2, 3, 4, 5)
MAX_LEVELS = 50
TRANSPOSED_ROWS = 1024  # at a time, so that they stay in the cache

RandomState: TypeAlias = int | np.random.RandomState | None


class FitArguments(NamedTuple):
    """As the user gave them. `order` holds the position there of each row of the design."""

    X: Any
    y: Any
    groups: Any
    order: Ints


class RiskEstimator(BaseEstimator):  # type: ignore[misc]
    """What the estimators share. A fitted one holds plain data, and none of the people."""

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": None}  # with routing on, a Pipeline always offers it
    horizons: Sequence[float]
    cause: int

    def _fit(self, design: Design, task: PredictionTask, given: FitArguments) -> Sequence[str]:
        """Gives the columns that prediction needs."""
        raise NotImplementedError

    def _predict(self, X: Any) -> Floats:
        raise NotImplementedError

    def _categories(self) -> Sequence[str]:
        """Numeric columns to be taken as categories."""
        return ()

    def _takes_any_values(self) -> bool:
        """Whether to go on, with no predictors in the design, if X holds what can't be encoded."""
        return False

    def _order(self, keys: Sequence[Any], person: Ints | None) -> Ints:
        """The rows in an order that follows from their contents alone."""
        return canonical_order(keys, person)

    def _seed(self) -> int:
        """One integer for the whole fit, from any `random_state` that scikit-learn allows."""
        return int(check_random_state(getattr(self, "random_state", 0)).randint(2**31))

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn the risk of `cause` at each of `horizons`. The result does not depend on the order of the rows.

        Args:
            X: An array, or a pandas or Polars frame, of predictors. Text and categorical columns are categories.
                An array's columns are called x0, x1 and so on.
            y: Two columns: the time, and then the status, which is 0 for censoring and numbers the causes from 1.
                A structured array of event and time, as scikit-survival makes, also does.
            groups: The id of each row's person, of any type, if people have several rows. Rows still weigh
                equally, but subsamples, standard errors and the least sizes of leaves and strata are of people.
        """
        raw, outcomes = _columns(X), _follow_up(y)
        if len(X) != len(outcomes):
            raise InputError(f"X has {len(X)} rows, but y has {len(outcomes)}.")
        person = None if groups is None else _person(groups, len(X))

        # The cause of interest becomes cause 1, and the others follow it.
        whole_number(self.cause, "The cause", 1, 99)
        present = np.flatnonzero(np.bincount(outcomes.status))
        causes = [self.cause, *(int(each) for each in present if each not in (0, self.cause))]
        status = np.select([outcomes.status == each for each in causes], np.arange(1, len(causes) + 1))
        follow_up = FollowUp(outcomes.time, status.astype(np.int8), person)

        predictors, columns = self._encoded(raw, follow_up.people())
        order = self._order([outcomes.time, outcomes.status, *columns.values()], person)
        task = PredictionTask(follow_up[order], check_horizons(self.horizons))
        task.check([f"cause {self.cause}"], unit="time unit")
        ordered = dict(zip(columns, np.empty((len(columns), len(order))), strict=True))
        for name, values in columns.items():
            values.take(order, out=ordered[name], mode="clip")  # any other mode makes a copy
        design = Design(predictors, ordered, (), task.follow_up.person)
        try:
            sources = self._fit(design, task, FitArguments(X, y, groups, order))
        except ValidationError as error:
            raise InputError(f"A setting of {type(self).__name__} is wrong. {first_problem(error)}.") from None
        self.terms_ = needed(list(design.terms.values()), sources)
        self.predictors_, self.causes_, self.n_features_in_, self._names = predictors, causes, len(raw), list(raw)
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(list(raw), dtype=object)
        return self

    def _encoded(self, raw: dict[str, "pd.Series[Any]"], people: int) -> tuple[list[Predictor], dict[str, Floats]]:
        try:
            predictors = [_predictor(name, values, name in self._categories(), people) for name, values in raw.items()]
            return predictors, {each.name: _encode(each, raw[each.name]) for each in predictors}
        except InputError:
            if not self._takes_any_values():
                raise
        # These codes only put the rows in order.
        return [], {name: pd.factorize(_labels(values), sort=True)[0].astype(float) for name, values in raw.items()}

    def predict(self, X: Any) -> Floats:
        """The cumulative incidence of `cause`, with a row for each row of X and a column for each horizon.

        A frame needs the columns that were fitted, in any order; an array needs them in the same order.
        """
        check_is_fitted(self, "terms_")
        names = list(_columns(X))
        if not hasattr(X, "columns"):
            if len(names) != len(self._names):
                raise InputError(f"X has {len(names)} columns, but the estimator was fitted on {len(self._names)}.")
        elif absent := [name for name in self._names if name not in names]:
            raise InputError(f"X lacks {', '.join(absent)}. Give every column that the estimator was fitted on.")
        elif names != self._names:
            X = _safe_indexing(X, [names.index(name) for name in self._names], axis=1)
        return self._predict(X)

    def _terms(self, X: Any) -> Columns:
        pairs = zip(self.predictors_, _columns(X).values(), strict=True)
        return compute(self.terms_, {each.name: _encode(each, values) for each, values in pairs})

    def score(self, X: Any, y: Any) -> float:
        """Minus the mean over the horizons of `brier_score`, so that higher is better."""
        follow_up = _follow_up(y)
        return -float(brier_score(follow_up.time, follow_up.status, self.predict(X), self.horizons, self.cause).mean())


class SingleLearner(RiskEstimator):
    """One `Learner` as an estimator. Fitting sets `form_`."""

    def learner(self, name: str) -> Learner:
        raise NotImplementedError

    def _fit(self, design: Design, task: PredictionTask, given: FitArguments) -> Sequence[str]:
        fitter = TrainingData(design, [task], [self.learner(type(self).__name__)]).fitter(0, 0)
        self.form_ = fitter.form(np.ones(design.rows, bool), self._seed())
        return list(self.form_.sources)

    def _predict(self, X: Any) -> Floats:
        return np.asarray(self.form_.risks(self._terms(X))[0].T)


class CauseSpecificCox(SingleLearner):
    """A Cox model for each cause, with Efron's ties, combined into the cumulative incidence of one of them.

    Cause k has the hazard h0k(t) × exp(x·bk). Its risk by t is the sum over time of that hazard, times the chance of
    being free of every event until then.

    With one cause, it is the ordinary Cox model. A term that is constant, or follows from the others, is set aside with
    a coefficient of 0. `groups` in `fit` changes only default knots, the ridge and the counts of people.

    Args:
        splines: Restricted cubic splines: each column's knots, or their number from 3 to 7, as in {"age": 3}.
        interactions: Pairs or triples of columns, whose linear terms are multiplied.
        strata: Columns of categories, each combination of which has its own baseline hazards.
        periods: Rising times at which the coefficients may change, in the unit of y. The last period ends at the last
            horizon. One in which under 5 people a term have the event is merged with its neighbor.
        ridge: The log-likelihood loses ridge × b² / 2 for each term, where b is its log hazard ratio for one SD, or
            for yes against no; for each of a category's k levels, k times that. 1 is mild, and overcomes separation.
        horizons: Rising times at which risks are predicted, in the unit of y.
        cause: The status whose risk is predicted.

    Attributes:
        coef_: Log hazard ratios, with a row for each of `causes_` and a column for each term. With `periods`, a
            row is a cause and the time at which a period starts.
    """

    def __init__(
        self,
        *,
        splines: Mapping[str, Sequence[float] | int] | None = None,
        interactions: Sequence[Sequence[str]] = (),
        strata: Sequence[str] = (),
        periods: Sequence[float] = (),
        ridge: float = 0,
        horizons: Sequence[float] = HORIZONS,
        cause: int = 1,
    ) -> None:
        self.splines = splines
        self.interactions = interactions
        self.strata = strata
        self.periods = periods
        self.ridge = ridge
        self.horizons = horizons
        self.cause = cause

    def learner(self, name: str) -> Learner:
        settings = {"splines": self.splines or {}, "interactions": self.interactions, "strata": self.strata}
        return CoxLearner.model_validate({"name": name, **settings, "periods": self.periods, "ridge": self.ridge})

    def _fit(self, design: Design, task: PredictionTask, given: FitArguments) -> Sequence[str]:
        sources = super()._fit(design, task, given)
        unused = ~self.form_.coefficients.any(axis=0)
        if unused.any():
            names = ", ".join(np.array(self.form_.terms)[unused])
            log.warning("These terms are constant or follow from the others, so they are set aside: %s.", names)
        return sources

    def _categories(self) -> Sequence[str]:
        return self.strata

    def _order(self, keys: Sequence[Any], person: Ints | None) -> Ints:
        """No one is drawn at random, and risk sets are summed soonest in order of time."""
        return lexical_order(keys)

    @property
    def coef_(self) -> pd.DataFrame:
        assert isinstance(self.form_, CoxForm)
        terms, later = list(self.form_.terms), self.form_.later_periods
        if not len(self.periods):
            return pd.DataFrame(self.form_.coefficients, index=self.causes_, columns=terms)
        ends = step_ends(check_horizons(self.horizons))
        starts = [0.0, *(float(ends[each.start - 1]) for each in later)]
        values = np.stack([self.form_.coefficients, *(each.coefficients for each in later)], axis=1)
        index = pd.MultiIndex.from_product([self.causes_, starts], names=["cause", "start"])
        return pd.DataFrame(values.reshape(len(index), len(terms)), index=index, columns=terms)


class CompetingRisksForest(SingleLearner):
    """A random forest that splits on Gray's statistic for `cause`, and averages Aalen-Johansen curves.

    With one cause, it is a survival forest. Each tree takes 63.2% of the people, and leaves are shrunk toward their
    ancestors, so that none gives a risk of 0. See Ishwaran et al., Biostatistics 2014;15:757.

    Args:
        trees: How many, up to 5,000.
        min_leaf: The fewest different people in a leaf.
        features_per_split: How many features a node tries; by default, the square root of their number.
        horizons: Rising times at which risks are predicted, in the unit of y.
        cause: The status whose risk is predicted.
        random_state: The same integer gives the same forest.
    """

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

    def _predict(self, X: Any) -> Floats:
        return np.asarray(compiled_risks(self.form_, self._terms(X))[0].T)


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
    columns = np.empty_like(array, order="F")
    for start in range(0, len(array), TRANSPOSED_ROWS):
        columns[start : start + TRANSPOSED_ROWS] = array[start : start + TRANSPOSED_ROWS]
    return {f"x{number}": _series(values) for number, values in enumerate(columns.T)}


def _series(column: Any) -> "pd.Series[Any]":
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(column.array)  # its codes may be numbers, which must not become a slope
    values = pd.Series(np.asarray(column), copy=False)
    return values.infer_objects() if values.dtype == object else values


def _follow_up(y: Any) -> FollowUp:
    array = np.asarray(y)
    if array.dtype.names and len(array.dtype.names) == 2:
        first, second = (array[name] for name in array.dtype.names)
        return check_follow_up(*((second, first) if first.dtype == bool else (first, second)))
    if array.ndim != 2 or array.shape[1] != 2:
        raise InputError(f"y must have two columns, time and then status; its shape is {array.shape}.")
    if hasattr(y, "columns") and len(set(y.columns)) == 2:  # as one array, Polars gives durations as integers
        return check_follow_up(*(y[name] for name in y.columns))
    return check_follow_up(*(y if np.ma.isMaskedArray(y) else array).T)


def _person(groups: Any, rows: int) -> Ints:
    """A number for each row's id."""
    fix = "Give the id of each row's person, such as groups=table['id']."
    if not isinstance(groups, list | tuple | range | pd.Series | pd.Index):
        groups = np.asarray(groups)
        if groups.shape[1:] not in ((), (1,)) or not groups.ndim:
            raise InputError(f"`groups` must be one column of ids; its shape is {groups.shape}. {fix}")
        groups = groups.ravel()
    if len(groups) != rows:
        raise InputError(f"X has {rows} rows, but `groups` has {len(groups)}. {fix}")
    try:
        person, ids = pd.factorize(pd.Series(list(groups) if isinstance(groups, pd.MultiIndex) else groups))
    except (TypeError, ValueError):
        raise InputError(f"`groups` must hold ids, such as numbers or text, not lists. {fix}") from None
    spellings = [str(each).strip() for each in ids]
    if (missing := (person < 0) | np.isin(person, np.flatnonzero([not each for each in spellings]))).any():
        raise InputError(f"`groups` has no id in {missing.sum():,} of its rows. Fill them in, or leave those rows out.")
    if len(set(spellings)) < len(ids):
        raise InputError("Some ids in `groups` differ only in type or in spaces. Write each person's id one way.")
    return person


def _labels(values: "pd.Series[Any]") -> "pd.Series[str]":
    plain = pd.Series(np.asarray(values)).infer_objects()
    return (plain.astype(float) if pd.api.types.is_numeric_dtype(plain) else plain).astype(str)


def _predictor(name: str, values: "pd.Series[Any]", category: bool, people: int) -> Predictor:
    if category or not pd.api.types.is_numeric_dtype(values):
        levels = tuple(sorted(set(_labels(values.dropna()))))
        if len(levels) > min(MAX_LEVELS, people / 2):
            raise InputError(f"{name} has {len(levels):,} categories, too many to learn from. Merge them, or drop it.")
        return Predictor(name, levels)
    return Predictor(name)


def _encode(predictor: Predictor, values: "pd.Series[Any]") -> Floats:
    if pd.isna(values.to_numpy()).any():
        raise InputError(f"{predictor.name} has missing values. Leave those rows out, or fill them in.")
    if predictor.levels:
        codes = pd.Index(predictor.levels).get_indexer(pd.Index(_labels(values)))
        if (codes < 0).any():
            raise InputError(f"{predictor.name} has a category that was not seen in fitting. Leave those rows out.")
        return codes.astype(float)
    numbers = values.to_numpy(float) if pd.api.types.is_numeric_dtype(values) else None
    if numbers is None or max(-numbers.min(initial=0), numbers.max(initial=0)) > 1e15:
        raise InputError(f"{predictor.name} must hold finite numbers, as it did or should in fitting.")
    return numbers
