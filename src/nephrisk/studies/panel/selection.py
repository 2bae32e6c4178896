"""The choice of variables: least angle regression orders them, the BIC admits them, and the LASSO thins them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.design import EVENTS_PER_TERM
from nephrisk.stats.follow_up import FollowUp, snap
from nephrisk.stats.logistic.fit import BinaryFit, fit_binary
from nephrisk.stats.logistic.lars import lars_order
from nephrisk.stats.logistic.lasso import Lasso, cross_validated_lasso
from nephrisk.stats.logistic.refit import refit
from nephrisk.stats.scoring.timeline import censoring_weights

FOLDS = 10
# A candidate is not fitted if its score test, which approximates its gain, is under this share of the BIC's penalty.
HOPELESS = 1 / 3
AHEAD = 16  # candidates whose score tests are worked out at once; admitting one outdates the others


def effective_weights(event: Bools, weights: Floats) -> Floats:
    """Censoring weights over their design effect, by which they would enlarge chance gains in likelihood."""
    squares = np.square(event - np.average(event, weights=weights))
    return np.asarray(weights * ((weights @ squares) / (np.square(weights) @ squares)))


@dataclass(frozen=True)
class WeightedSample:
    """The people whose outcome at the horizon is known, with weights that let them stand for the rest."""

    x: Floats  # person × candidate, with each candidate's values together in memory
    event: Bools
    weights: Floats
    folds: Ints

    @classmethod
    def of(cls, x: Floats, follow_up: FollowUp, horizon: float) -> "WeightedSample":
        weights = censoring_weights(follow_up, snap([horizon]))[0]
        known = weights > 0
        event, weights = ((follow_up.status == 1) & (follow_up.time <= snap(horizon)))[known], weights[known]
        folds = np.where(event, event.cumsum(), (~event).cumsum()) % FOLDS
        return cls(x.T.compress(known, axis=1).T, event, effective_weights(event, weights), folds)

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
        x = self.x.T.compress(drawn, axis=1).T
        return WeightedSample(x, self.event[drawn], (self.weights * counts)[drawn], self.folds[drawn])

    def design(self, columns: list[int]) -> Floats:
        terms = np.ones((len(columns) + 1, len(self.x)))
        self.x.T.take(columns, axis=0, out=terms[1:], mode="clip")  # this mode copies only once
        return terms.T

    def fit(self, columns: list[int]) -> BinaryFit:
        return fit_binary(self.design(columns), self.event, self.weights)

    def refit(self, columns: list[int], start: Floats) -> BinaryFit:
        return refit(self.design(columns), self.event, self.weights, start)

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
    admitted, changes, fit = _admit(sample, order, rules)
    kept = chosen = _prune(sample, admitted, fit, rules)
    while True:
        columns = chosen + rules.indicators_of(sample, chosen)
        lasso = sample.lasso(columns)
        weighted = lasso.coefficients != 0
        if weighted[: len(chosen)].all():
            lasso = replace(lasso, coefficients=lasso.coefficients[weighted])
            return Selection(order, admitted, kept, list(compress(columns, weighted)), lasso, changes)
        chosen = list(compress(chosen, weighted))


def _admit(
    sample: WeightedSample, order: list[int], rules: SelectionRules
) -> tuple[list[int], dict[int, float], BinaryFit]:
    admitted: list[int] = []
    changes, penalty, fit = {}, rules.penalty(sample), sample.fit([])
    tests = _ScoreTests(sample, admitted, fit)
    for at, column in enumerate(order):
        if len(admitted) == rules.most_terms:
            break
        if column not in tests.found:
            tests.add(order[at : at + AHEAD])
        statistic, start = tests.found[column]
        if statistic < HOPELESS * penalty:
            continue
        larger = sample.refit([*admitted, column], start)
        changes[column] = penalty - 2 * (larger.log_likelihood - fit.log_likelihood)
        if changes[column] < 0:
            admitted.append(column)
            fit, tests = larger, _ScoreTests(sample, admitted, larger)
    return admitted, changes, fit


def _prune(sample: WeightedSample, admitted: list[int], fit: BinaryFit, rules: SelectionRules) -> list[int]:
    """Without those that stood in for later ones, and so no longer lower the BIC."""
    kept, penalty = list(admitted), rules.penalty(sample)
    while kept:
        without = {at: sample.refit(kept[:at] + kept[at + 1 :], start) for at, start in _doubtful(fit, penalty)}
        losses = {at: 2 * (fit.log_likelihood - each.log_likelihood) for at, each in without.items()}
        if min(losses.values(), default=np.inf) > penalty:
            break
        weakest = min(losses, key=losses.__getitem__)
        fit = without[weakest]
        del kept[weakest]
    return kept


def _doubtful(fit: BinaryFit, penalty: float) -> Iterator[tuple[int, Floats]]:
    """The variables that Wald's test doesn't put far beyond the penalty, each with a guess at the fit without it."""
    covariance = np.linalg.pinv(fit.information, hermitian=True)
    for at in range(1, len(covariance)):
        # The second is never the larger, unless separation has left `pinv` no variance to find.
        variance = max(covariance[at, at], 1 / max(fit.information[at, at], 1e-300))
        if HOPELESS * fit.coefficients[at] ** 2 <= penalty * variance:
            yield at - 1, np.delete(fit.coefficients - covariance[at] * fit.coefficients[at] / variance, at)


class _ScoreTests:
    """`found` holds, by column, Rao's statistic for adding it to a fit, and the coefficients after one Newton step."""

    def __init__(self, sample: WeightedSample, admitted: list[int], fit: BinaryFit) -> None:
        misses = np.abs(fit.slopes)
        self.x, self.design, self.coefficients = sample.x, sample.design(admitted), fit.coefficients
        self.residuals, self.curvatures = sample.weights * fit.slopes, sample.weights * misses * (1 - misses)
        self.covariance = np.linalg.pinv(fit.information, hermitian=True)
        self.found: dict[int, tuple[float, Floats]] = {}

    def add(self, columns: list[int]) -> None:
        x = self.x.T[columns]
        weighted = x * self.curvatures
        shared = weighted @ self.design
        regressions = shared @ self.covariance
        variances = np.maximum(np.vecdot(weighted, x) - np.vecdot(shared, regressions), 1e-9)
        scores = x @ self.residuals - regressions @ (self.residuals @ self.design)  # as after the fit's last step
        steps = scores / variances
        starts = np.column_stack([self.coefficients - steps[:, None] * regressions, steps])
        self.found.update(zip(columns, zip(scores * steps, starts, strict=True), strict=True))
