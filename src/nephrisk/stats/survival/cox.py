"""Cause-specific Cox models, ready to be refitted on any subsample. With one cause, this is the ordinary Cox model."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.stats.design import Design, FitError
from nephrisk.stats.forms import CoxForm, CoxPeriod
from nephrisk.stats.plain import require
from nephrisk.stats.survival.cox_fit import CoxFits, terms_of
from nephrisk.stats.survival.cox_kernels import Terms
from nephrisk.stats.survival.event_steps import EventSteps
from nephrisk.stats.survival.learners import Cache, Learner
from nephrisk.stats.survival.risk_kernels import absolute_risks
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.terms import rising

SMALLEST_STRATUM = 10
MAX_TERMS = 500
PERIOD_EVENTS_PER_TERM = 5  # a period with fewer is merged


class Formula(NamedTuple):
    terms: tuple[str, ...]
    penalties: tuple[float, ...]  # by term, for a coefficient per unit of the term's scale
    stratum: str | None  # the column that numbers the strata
    strata: int


class CoxLearner(Learner):
    """Cause-specific Cox models on the predictors that they neither leave out nor stratify by.

    `periods` are the times at which the coefficients may change. With `ridge`, the log-likelihood loses
    ridge × b² / 2 for each term, where b is the log hazard ratio for one SD, or for yes against no. Each of a
    category's k levels then has a term, with k times the penalty, so that many levels can't follow chance.
    """

    kind: Literal["cox"] = "cox"
    splines: dict[str, tuple[float, ...] | Annotated[int, Field(strict=True)]] = Field(default_factory=dict)
    interactions: tuple[tuple[str, ...], ...] = Field((), max_length=200)
    strata: tuple[str, ...] = Field((), max_length=6)
    periods: tuple[float, ...] = Field((), max_length=20)
    ridge: float = Field(0, ge=0, le=1e6)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, knots in self.splines.items():
            fine = 3 <= knots <= 7 if isinstance(knots, int) else 3 <= len(knots) <= 20 and rising(knots)
            require(fine, f"the spline of {name} to have a number of knots from 3 to 7, or 3 to 20 rising knots")
            computable = isinstance(knots, int) or all(knot == 0 or 1e-30 < abs(knot) < 1e30 for knot in knots)
            require(computable, f"the knots of {name} to be on its own scale")
        for names in self.interactions:
            require(2 <= len(set(names)) == len(names) <= 3, "each interaction to name 2 or 3 different predictors")
        require(len(set(self.strata)) == len(self.strata), "each of the strata once")
        require(rising((0, *self.periods)), "periods to be rising times above 0, at which follow-up is cut")
        return self

    def formula(self, design: Design) -> Formula:
        stratum, strata = design.stratum(self.strata)
        if strata * SMALLEST_STRATUM > design.people.count and stratum:
            raise FitError(f"a stratum has fewer than {SMALLEST_STRATUM} people")
        used = self.predictors_used(design)
        named = [*self.splines, *(name for names in self.interactions for name in names), *self.strata]
        sources = [design.groupings[name].of if name in design.groupings else name for name in named]
        if unused := [name for name in sources if name in design.predictors and name not in used]:
            raise InputError(f"It both uses and leaves out {unused[0]!r}. Take that out of `without`.")

        weights: dict[str, int] = {}
        for name in used:
            levels = [] if name in self.strata else design.linear(name, every_level=self.ridge > 0)
            weights |= dict.fromkeys(levels, len(levels))
        for name, knots in self.splines.items():
            weights |= dict.fromkeys(design.spline(name, knots), 1)
        for names in self.interactions:
            count = math.prod(len(design.linear(name)) for name in names)
            if len(weights) + count > MAX_TERMS:
                raise FitError(f"it has more than {MAX_TERMS} terms")
            weights |= dict.fromkeys(design.interaction(names), count)
        if len(weights) > MAX_TERMS:
            raise FitError(f"it has more than {MAX_TERMS} terms")
        ridge = self.ridge * design.rows / design.people.count  # repeating people's rows must not weaken it
        return Formula(tuple(weights), tuple(ridge * each for each in weights.values()), stratum, strata)

    def fitter(self, design: Design, task: PredictionTask, cache: Cache) -> "Cox":
        formula = self.formula(design)
        stratum = design.columns[formula.stratum] if formula.stratum else np.zeros(design.rows)
        steps = cache.once((EventSteps, task, formula.stratum), lambda: EventSteps(task, stratum, formula.strata))
        return Cox(formula, self.periods, cache.once(CenteredTerms, lambda: CenteredTerms(design)), task, steps)

    @property
    def cost(self) -> float:
        return 1 + len(self.periods)

    def terms(self, design: Design) -> list[str]:
        return list(self.formula(design).terms)

    def coefficient_count(self, design: Design) -> int | None:
        return len(self.terms(design))

    def variance_terms(self, design: Design) -> list[str]:
        terms, _, stratum, strata = self.formula(design)
        return [*terms, *(design.indicators(stratum, strata) if stratum else ())]

    def renamed(self, rename: Callable[[str], tuple[str, float]]) -> Self:
        splines = {}
        for old, knots in self.splines.items():
            name, factor = rename(old)
            splines[name] = knots if isinstance(knots, int) else tuple(knot * factor for knot in knots)
        interactions = tuple(tuple(rename(name)[0] for name in names) for names in self.interactions)
        strata = tuple(dict.fromkeys(rename(name)[0] for name in self.strata))
        changes = {"splines": splines, "interactions": interactions, "strata": strata}
        return super().renamed(rename).model_copy(update=changes)


class CenteredTerms:
    """One matrix for all Cox learners. A term takes memory only once it is asked for."""

    def __init__(self, design: Design) -> None:
        self._design, self._names, self._made = design, [*design.predictors, *design.terms], Cache()
        self._matrix = np.empty((len(self._names), design.rows))

    def select(self, names: tuple[str, ...]) -> tuple[Terms, tuple[float, ...]]:
        """These terms, and their centers."""
        centers = tuple(self._made.once(name, partial(self._fill, name)) for name in names)
        return terms_of(self._matrix, np.array([self._names.index(name) for name in names], np.int64)), centers

    def _fill(self, name: str) -> float:
        center = self._design.center(name)
        np.subtract(self._design.columns[name], center, out=self._matrix[self._names.index(name)])
        return center


def _scale(values: Floats) -> float:
    """The SD, or for a term of two values, the gap between them."""
    low, high = values.min(), values.max()
    return float(values.std() if ((values > low) & (values < high)).any() else high - low) or 1.0


class Cox:
    def __init__(
        self, formula: Formula, cuts: Sequence[float], centered: CenteredTerms, task: PredictionTask, steps: EventSteps
    ) -> None:
        self._formula, self._task, self._steps = formula, task, steps
        if formula.stratum:
            self._check_strata()
        terms, self._centers = centered.select(formula.terms)
        pairs = zip(formula.penalties, terms.selected, strict=True)
        penalty = np.array([each and each * _scale(terms.matrix[term]) ** 2 for each, term in pairs], float)
        fewest = PERIOD_EVENTS_PER_TERM * max(len(formula.terms), 2)
        self._periods = steps.periods(cuts, fewest)
        self._fits = CoxFits(terms, formula.terms, self._periods.groups, penalty)
        self._period_of_step = np.searchsorted(self._periods.starts, np.arange(steps.count), side="right") - 1

    def _check_strata(self) -> None:
        steps, follow_up = self._steps, self._task.follow_up
        if min(follow_up.people(steps.stratum == code) for code in range(steps.strata)) < SMALLEST_STRATUM:
            raise FitError(f"a stratum has fewer than {SMALLEST_STRATUM} people")
        # In either case the stratum's baseline would say "0%", or stop rising, for want of data.
        if len(np.unique(steps.stratum[follow_up.time >= self._task.horizons[-1]])) < steps.strata:
            raise FitError("a stratum has no one followed to the last horizon")
        for early in self._task.observed[:, 0]:
            if len(np.unique(steps.stratum[early])) < steps.strata:
                raise FitError("a stratum has no event by the first horizon")

    def _refit(self, train: Bools, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """Coefficients by period and cause, baseline hazards by cause, and relative hazards by period and cause."""
        steps, fits = self._steps, self._periods.fits
        if steps.strata > 1 and not np.bincount(steps.stratum, train, steps.strata).all():
            raise FitError("a stratum is empty")
        coefficients, state = self._fits.refit(train)
        return coefficients[fits], steps.hazards(self._periods, state.jumps), state.relative.take(rows, axis=1)[fits]

    def risks(self, train: Bools, rows: Ints, seed: int) -> Floats:
        _, hazards, relative = self._refit(train, rows)
        stratum, horizon_steps = self._steps.stratum[rows], self._steps.horizon_steps
        return absolute_risks(relative, hazards, stratum, self._period_of_step, horizon_steps, self._task.targets)

    def form(self, train: Bools, seed: int) -> CoxForm:
        coefficients, hazards, _ = self._refit(train, np.arange(0))
        later = zip(self._periods.starts[1:].tolist(), coefficients[1:], strict=True)
        return CoxForm(
            terms=self._formula.terms,
            stratum=self._formula.stratum,
            coefficients=coefficients[0],
            centers=self._centers,
            hazards=hazards,
            horizon_steps=tuple(self._steps.horizon_steps.tolist()),
            later_periods=tuple(CoxPeriod(start=start, coefficients=each) for start, each in later),
        )
