"""The choice of variables: least angle regression orders them, the BIC admits them, and the LASSO thins them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.design import EVENTS_PER_TERM
from nephrisk.stats.follow_up import FollowUp, snap
from nephrisk.stats.links import inverse_logit
from nephrisk.stats.logistic.fit import BinaryFit, fit_binary
from nephrisk.stats.logistic.lars import lars_order
from nephrisk.stats.logistic.lasso import Lasso, cross_validated_lasso
from nephrisk.stats.scoring.timeline import censoring_weights

FOLDS = 10
# A candidate is not fitted if its score test, which approximates its gain, is under this share of the BIC's penalty.
HOPELESS = 1 / 3


def effective_weights(event: Bools, weights: Floats) -> Floats:
    """Censoring weights over their design effect, by which they would enlarge chance gains in likelihood."""
    squares = np.square(event - np.average(event, weights=weights))
    return np.asarray(weights * ((weights @ squares) / (np.square(weights) @ squares)))


@dataclass(frozen=True)
class WeightedSample:
    """The people whose outcome at the horizon is known, with weights that let them stand for the rest."""

    x: Floats  # person × candidate
    event: Bools
    weights: Floats
    folds: Ints

    @classmethod
    def of(cls, x: Floats, follow_up: FollowUp, horizon: float) -> "WeightedSample":
        weights = censoring_weights(follow_up, snap([horizon]))[0]
        known = weights > 0
        event, weights = ((follow_up.status == 1) & (follow_up.time <= snap(horizon)))[known], weights[known]
        folds = np.where(event, event.cumsum(), (~event).cumsum()) % FOLDS
        return cls(x[known], event, effective_weights(event, weights), folds)

    @property
    def size(self) -> float:
        return float(self.weights.sum())

    @property
    def rarer(self) -> int:
        """The number of events, or of people without one if those are fewer."""
        return int(min(self.event.sum(), (~self.event).sum()))

    def resampled(self, counts: Ints) -> "WeightedSample":
        """With each person as often as `counts` says. Their copies share a fold."""
        drawn = counts > 0
        return WeightedSample(self.x[drawn], self.event[drawn], (self.weights * counts)[drawn], self.folds[drawn])

    def design(self, columns: list[int]) -> Floats:
        return np.column_stack([np.ones(len(self.x)), self.x[:, columns]])

    def fit(self, columns: list[int]) -> BinaryFit:
        return fit_binary(self.design(columns), self.event, self.weights)

    def lasso(self, columns: list[int]) -> Lasso:
        return cross_validated_lasso(self.x[:, columns], self.event, self.weights, self.folds)


@dataclass(frozen=True)
class SelectionRules:
    candidates: int  # the sample's first columns. The others show where those were blank
    indicators: Mapping[int, int]  # by candidate
    most_terms: int
    extended: bool  # whether the BIC charges ln(candidates) more for each term (Chen and Chen 2008, with gamma 1/2)

    @classmethod
    def of(cls, sample: WeightedSample, indicators: Mapping[int, int] | None = None) -> "SelectionRules":
        indicators = indicators or {}
        candidates = min(indicators.values(), default=sample.x.shape[1])
        return cls(candidates, indicators, max(sample.rarer // EVENTS_PER_TERM, 1), candidates > sample.rarer)

    def penalty(self, sample: WeightedSample) -> float:
        return math.log(sample.size * (self.candidates if self.extended else 1))

    def indicators_of(self, sample: WeightedSample, chosen: list[int]) -> list[int]:
        """Variables that are always blank together have the first's."""
        distinct: dict[bytes, int] = {}
        for at in sorted(self.indicators[each] for each in chosen if each in self.indicators):
            distinct.setdefault(sample.x[:, at].tobytes(), at)
        return list(distinct.values())


@dataclass(frozen=True)
class Selection:
    """Candidates are given by their positions."""

    order: list[int]
    admitted: list[int]  # by the BIC, in turn
    kept: list[int]  # by the BIC, beside the others
    chosen: list[int]  # by the LASSO, followed by the indicators to which it gave a weight
    lasso: Lasso  # of those chosen
    changes: dict[int, float] = field(repr=False)  # in the BIC, for those that were fitted

    def predictor(self, x: Floats) -> Floats:
        return self.lasso.predictor(x[:, self.chosen])


def select(sample: WeightedSample, rules: SelectionRules) -> Selection:
    order = lars_order(sample.x[:, : rules.candidates], sample.event.astype(float), sample.weights)
    admitted, changes = _admit(sample, order, rules)
    kept = chosen = _prune(sample, admitted, rules)
    while True:
        columns = chosen + rules.indicators_of(sample, chosen)
        lasso = sample.lasso(columns)
        weighted = lasso.coefficients != 0
        if weighted[: len(chosen)].all():
            lasso = replace(lasso, coefficients=lasso.coefficients[weighted])
            return Selection(order, admitted, kept, list(compress(columns, weighted)), lasso, changes)
        chosen = list(compress(chosen, weighted))


def _admit(sample: WeightedSample, order: list[int], rules: SelectionRules) -> tuple[list[int], dict[int, float]]:
    admitted: list[int] = []
    changes, penalty, fit = {}, rules.penalty(sample), sample.fit([])
    scores = _score_tests(sample, admitted, fit)
    for column in order:
        if len(admitted) == rules.most_terms:
            break
        if scores[column] < HOPELESS * penalty:
            continue
        larger = sample.fit([*admitted, column])
        changes[column] = penalty - 2 * (larger.log_likelihood - fit.log_likelihood)
        if changes[column] < 0:
            admitted.append(column)
            fit = larger
            scores = _score_tests(sample, admitted, fit)
    return admitted, changes


def _prune(sample: WeightedSample, admitted: list[int], rules: SelectionRules) -> list[int]:
    """Without those that stood in for later ones, and so no longer lower the BIC."""
    kept, likelihood = list(admitted), sample.fit(admitted).log_likelihood
    while kept:
        without = [sample.fit([other for other in kept if other != column]).log_likelihood for column in kept]
        if 2 * (likelihood - max(without)) > rules.penalty(sample):
            break
        likelihood = max(without)
        del kept[without.index(likelihood)]
    return kept


def _score_tests(sample: WeightedSample, admitted: list[int], fit: BinaryFit) -> Floats:
    """Rao's statistic for adding each candidate."""
    x, design = sample.x, sample.design(admitted)
    risks = inverse_logit(design @ fit.coefficients)
    curvatures = sample.weights * risks * (1 - risks)
    shared = (design.T * curvatures) @ x
    explained = (shared * (np.linalg.pinv(fit.information, hermitian=True) @ shared)).sum(axis=0)
    variances = np.einsum("i,ij,ij->j", curvatures, x, x) - explained
    return np.asarray(np.square((sample.weights * fit.slopes) @ x) / np.maximum(variances, 1e-9))
