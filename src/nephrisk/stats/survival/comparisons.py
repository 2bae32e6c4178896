"""Hazard ratios and the log-rank test, of cause 1. Other causes end follow-up, as censoring does.

Each row must be a different person.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.design import FitError
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.intervals import Z_95
from nephrisk.stats.logistic.goodness import ChiSquare
from nephrisk.stats.scoring import Interval
from nephrisk.stats.survival.cox_fit import CoxFits, event_groups, terms_of


@dataclass(frozen=True)
class LogRatios:
    """A regression's coefficients, which are logs of hazard or odds ratios."""

    coefficients: Floats
    covariance: Floats

    def ratio(self, term: int) -> Interval:
        margin = Z_95 * np.sqrt(self.covariance[term, term])
        with np.errstate(over="ignore"):
            return Interval(*map(float, np.exp(self.coefficients[term] + margin * np.array([0, -1, 1]))))

    def wald(self, *terms: int) -> ChiSquare:
        """The test that all of these terms' ratios are 1."""
        beta = self.coefficients[list(terms)]
        return ChiSquare(float(beta @ np.linalg.solve(self.covariance[np.ix_(terms, terms)], beta)), len(terms))


def cox_regression(follow_up: FollowUp, *columns: ArrayLike) -> LogRatios:
    """With Efron's ties. Raises FitError without events, or if a column is redundant or separates them."""
    matrix = np.array(columns, dtype=float)
    groups, _ = event_groups(follow_up.time, [follow_up.status == 1], np.zeros(len(follow_up), np.int64), 1)
    terms = terms_of(matrix - matrix.mean(axis=1, keepdims=True), np.arange(len(matrix)))
    fit = CoxFits(terms, ["a term"] * len(matrix), groups)
    if not fit.kept.all():
        raise FitError("a term is constant, or follows from the other terms")
    return LogRatios(fit.coefficients[0], np.linalg.inv(fit.information[0]))


def log_rank(follow_up: FollowUp, groups: Ints) -> ChiSquare:
    """The test that the groups' hazards are equal, as in R's survdiff."""
    event = follow_up.status == 1
    times, deaths = np.unique(follow_up.time[event], return_counts=True)
    members = [groups == code for code in np.unique(groups)]
    at_risk = np.array([each.sum() - np.searchsorted(np.sort(follow_up.time[each]), times) for each in members])
    everyone = at_risk.sum(axis=0)
    shares, spread = at_risk / everyone, deaths * (everyone - deaths) / np.maximum(everyone - 1, 1)
    excess = np.array([event[each].sum() for each in members]) - shares @ deaths
    covariance = np.diag(shares @ spread) - (shares * spread) @ shares.T
    solution, _, rank, _ = np.linalg.lstsq(covariance, excess, rcond=1e-10)
    return ChiSquare(float(excess @ solution), int(rank))
