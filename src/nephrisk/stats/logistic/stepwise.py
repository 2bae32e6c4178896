"""Stepwise logistic regression: a variable enters by its score test and leaves by its Wald test, as in SAS.

A score test needs no fit with the candidate in it, so one pass over the rows tests them all.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.stats.links import inverse_logit
from nephrisk.stats.logistic.fit import BinaryFit, fit_binary
from nephrisk.stats.logistic.goodness import ChiSquare

ALIASED = 1e-9  # a column adds nothing if the others explain all but this share of its sum of squares
LEAST_EXPECTED = 5  # events among those whom a product touches; with fewer, its score is far from normal
_BATCH = 8192


class Step(NamedTuple):
    """A variable that `separates` would have entered, but some coefficient then runs off to infinity."""

    action: Literal["enters", "leaves", "separates"]
    variable: str
    test: ChiSquare


@dataclass(frozen=True, repr=False)
class Regression:
    """`columns` are those of the design that have a coefficient: the intercept, and none that others determine."""

    variables: tuple[str, ...]
    columns: list[int]
    fit: BinaryFit
    log_odds: Floats
    steps: tuple[Step, ...] = ()

    @property
    def covariance(self) -> Floats:
        return np.asarray(np.linalg.inv(self.fit.information), float)


class Candidates:
    """`design` is row × column, with the intercept first. Each of `variables` has its own columns."""

    def __init__(self, design: Floats, outcome: Bools, variables: Mapping[str, Sequence[int]]) -> None:
        self.design, self.outcome, self.variables = np.asfortranarray(design), outcome, variables
        self._gram = design.T @ design

    def fit(self, variables: Sequence[str], near: Regression | None = None) -> Regression:
        """The model of these variables. Starting from a model `near` it takes fewer steps."""
        columns = [0, *_independent(_residual(self._gram, [0]), self._gram, self._columns(variables))]
        start = np.zeros(self.design.shape[1])
        if near:
            start[near.columns] = near.fit.coefficients
        else:
            start[0] = np.log(self.outcome.sum() / (~self.outcome).sum())
        design, start = self.design[:, columns], start[columns]
        change = fit_binary(design, self.outcome, offset=design @ start)
        fit = replace(change, coefficients=start + change.coefficients)
        return Regression(tuple(variables), columns, fit, design @ fit.coefficients)

    def score_tests(self, model: Regression, variables: Sequence[str]) -> dict[str, ChiSquare]:
        """Rao's test of adding each variable. From the intercept alone, a category's is Pearson's chi-square test."""
        columns = [*model.columns, *self._columns(variables)]
        sums = _ScoreSums(len(columns))
        for rows in _batches(len(self.outcome)):
            sums.add(self.design[rows, columns], self.outcome[rows], model.log_odds[rows])
        left = _residual(sums.information, range(len(model.columns)))
        tests, first = {}, len(model.columns)
        for name in variables:
            tests[name] = sums.test(left, range(first, first := first + len(self.variables[name])))
        return tests

    def wald_tests(self, model: Regression) -> dict[str, ChiSquare]:
        """The test of dropping each of the model's variables."""
        covariance, tests = model.covariance, {}
        for name in model.variables:
            own = np.flatnonzero(np.isin(model.columns, self.variables[name]))
            tests[name] = _quadratic(model.fit.coefficients[own], covariance[np.ix_(own, own)])
        return tests

    def stepwise(self, variables: Sequence[str], *, enter: float, leave: float) -> Regression:
        """Add the best candidate with P <= `enter`, drop any variable with P > `leave`, and repeat until none does."""
        model, steps = self.fit([]), []
        open_to, seen = list(variables), set[frozenset[str]]()
        while frozenset(model.variables) not in seen:  # it ends where nothing changed, or it has come full circle
            seen.add(frozenset(model.variables))
            tests = self.score_tests(model, [name for name in open_to if name not in model.variables])
            for name in sorted((name for name in tests if tests[name].p_value <= enter), key=lambda n: _rank(tests[n])):
                larger = self.fit([*model.variables, name], near=model)
                steps.append(Step("enters" if larger.fit.converged else "separates", name, tests[name]))
                if larger.fit.converged:
                    model = larger
                    break
                open_to.remove(name)
            while tests := self.wald_tests(model):
                weakest = max(tests, key=lambda name: _rank(tests[name]))
                if tests[weakest].p_value <= leave:
                    break
                steps.append(Step("leaves", weakest, tests[weakest]))
                model = self.fit([name for name in model.variables if name != weakest], near=model)
        return replace(model, steps=tuple(steps))

    def interaction_test(self, model: Regression) -> ChiSquare:
        """One score test of all products of two columns from different variables, but for those that are too rare."""
        owner = {column: name for name in model.variables for column in self.variables[name]}
        owners = np.array([owner.get(column, "") for column in model.columns])
        risks, size = inverse_logit(model.log_odds), len(model.columns)
        expected = np.zeros((size, size))
        for rows in _batches(len(risks)):
            touched = self.design[rows, model.columns] != 0
            expected += (touched.T * risks[rows]) @ touched
        wanted = np.triu((owners[:, None] != owners) & (expected >= LEAST_EXPECTED), 1)
        wanted[0] = False
        first, second = np.nonzero(wanted)
        sums = _ScoreSums(size + len(first))
        for rows in _batches(len(risks)):
            x = self.design[rows, model.columns]
            sums.add(np.hstack([x, x[:, first] * x[:, second]]), self.outcome[rows], model.log_odds[rows])
        return sums.test(_residual(sums.information, range(size)), range(size, size + len(first)))

    def correlations(self, model: Regression) -> Floats:
        """Pearson's, between the model's columns after the intercept."""
        own = model.columns[1:]
        centered = _residual(self._gram, [0])[np.ix_(own, own)]
        return np.asarray(centered / np.sqrt(np.outer(centered.diagonal(), centered.diagonal())))

    def _columns(self, variables: Iterable[str]) -> list[int]:
        return [column for name in variables for column in self.variables[name]]


class _ScoreSums:
    def __init__(self, size: int) -> None:
        self.score, self.information = np.zeros(size), np.zeros((size, size))

    def add(self, x: Floats, outcome: Bools, log_odds: Floats) -> None:
        risks = inverse_logit(log_odds)
        scaled = x * np.sqrt(risks * (1 - risks))[:, None]
        self.score += (outcome - risks) @ x
        self.information += scaled.T @ scaled

    def test(self, left: Floats, columns: Collection[int]) -> ChiSquare:
        """`left` is the information that the fitted columns leave."""
        own = _independent(left, self.information, columns)
        return _quadratic(self.score[own], left[np.ix_(own, own)])


def _batches(rows: int) -> list[slice]:
    return [slice(start, start + _BATCH) for start in range(0, rows, _BATCH)]


def _residual(products: Floats, given: Collection[int]) -> Floats:
    """The columns' cross products after regressing each on the `given` ones."""
    rows = products[list(given)]
    return np.asarray(products - rows.T @ np.linalg.solve(rows[:, list(given)], rows))


def _independent(residual: Floats, products: Floats, columns: Collection[int]) -> list[int]:
    """Those of the columns that add something to what `residual` allows for, and to the ones before them."""
    left, kept = residual[np.ix_(list(columns), list(columns))], []
    for at, column in enumerate(columns):
        if left[at, at] > ALIASED * products[column, column]:
            kept.append(column)
            left[at:, at:] -= np.outer(left[at:, at], left[at, at:] / left[at, at])
    return kept


def _quadratic(values: Floats, covariance: Floats) -> ChiSquare:
    return ChiSquare(float(values @ np.linalg.solve(covariance, values)), len(values))


def _rank(test: ChiSquare) -> tuple[float, float]:
    """From the strongest. P values below 1e-308 are all 0, so Wilson and Hilferty's z orders those."""
    if not test.degrees_of_freedom:
        return 2.0, 0.0
    spread = 2 / (9 * test.degrees_of_freedom)
    return test.p_value, (1 - spread - np.cbrt(test.statistic / test.degrees_of_freedom)) / np.sqrt(spread)
