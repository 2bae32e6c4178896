"""Cause-specific Cox models, ready to be refitted on any subsample. With one cause, this is the ordinary Cox model."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.design import Design, FitError
from nephrisk.stats.follow_up import snap
from nephrisk.stats.forms import CoxForm
from nephrisk.stats.plain import require
from nephrisk.stats.survival.cox_fit import CoxFit, event_groups
from nephrisk.stats.survival.cox_kernels import Groups, Terms
from nephrisk.stats.survival.learners import Cache, Learner
from nephrisk.stats.survival.risk_kernels import absolute_risks
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.terms import rising

SMALLEST_STRATUM = 10
MAX_TERMS = 500
MAX_STEPS = 360


class Formula(NamedTuple):
    terms: tuple[str, ...]
    stratum: str | None  # the column that numbers the strata
    strata: int


class CoxLearner(Learner):
    """Cause-specific Cox models on every predictor that they don't stratify by."""

    kind: Literal["cox"] = "cox"
    splines: dict[str, tuple[float, ...] | Annotated[int, Field(strict=True)]] = Field(default_factory=dict)
    interactions: tuple[tuple[str, ...], ...] = Field((), max_length=200)
    strata: tuple[str, ...] = Field((), max_length=6)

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
        return self

    def formula(self, design: Design) -> Formula:
        stratum, strata = design.stratum(self.strata)
        if strata * SMALLEST_STRATUM > design.people.count and stratum:
            raise FitError(f"a stratum has fewer than {SMALLEST_STRATUM} people")
        terms = [term for name in design.predictors if name not in self.strata for term in design.linear(name)]
        terms += [term for name, knots in self.splines.items() for term in design.spline(name, knots)]
        for names in self.interactions:
            if len(terms) + np.prod([len(design.linear(name)) for name in names]) > MAX_TERMS:
                raise FitError(f"it has more than {MAX_TERMS} terms")
            terms += design.interaction(names)
        if len(terms) > MAX_TERMS:
            raise FitError(f"it has more than {MAX_TERMS} terms")
        return Formula(tuple(dict.fromkeys(terms)), stratum, strata)

    def fitter(self, design: Design, task: PredictionTask, cache: Cache) -> "Cox":
        formula = self.formula(design)
        steps = cache.once((EventSteps, task, formula.stratum), lambda: EventSteps(task, design, formula))
        return Cox(formula, cache.once(CenteredTerms, lambda: CenteredTerms(design)), task, steps)

    def terms(self, design: Design) -> list[str]:
        return list(self.formula(design).terms)

    def coefficient_count(self, design: Design) -> int | None:
        return len(self.terms(design))

    def variance_terms(self, design: Design) -> list[str]:
        terms, stratum, strata = self.formula(design)
        return [*terms, *(design.indicators(stratum, strata) if stratum else ())]

    def renamed(self, rename: Callable[[str], tuple[str, float]]) -> Self:
        splines = {}
        for old, knots in self.splines.items():
            name, factor = rename(old)
            splines[name] = knots if isinstance(knots, int) else tuple(knot * factor for knot in knots)
        interactions = tuple(tuple(rename(name)[0] for name in names) for names in self.interactions)
        strata = tuple(dict.fromkeys(rename(name)[0] for name in self.strata))
        return self.model_copy(update={"splines": splines, "interactions": interactions, "strata": strata})


class CenteredTerms:
    """One matrix for all Cox learners. A term takes memory only once it is asked for."""

    def __init__(self, design: Design) -> None:
        self._design, self._names, self._centers = design, list(design.columns), Cache()
        self._matrix = np.empty((len(self._names), design.rows))

    def select(self, names: tuple[str, ...]) -> tuple[Terms, tuple[float, ...]]:
        """These terms, and their centers."""
        centers = tuple(self._centers.once(name, partial(self._fill, name)) for name in names)
        return Terms(self._matrix, np.array([self._names.index(name) for name in names], np.int64)), centers

    def _fill(self, name: str) -> float:
        center = self._design.center(name)
        self._matrix[self._names.index(name)] = self._design.columns[name] - center
        return center


def step_ends(horizons: Floats) -> Floats:
    """Twelfths of the time unit and the horizons. Past 30 units, as with days, the steps are longer."""
    per_unit = min(12, MAX_STEPS / horizons[-1])
    return np.union1d(
        snap(np.arange(1, int(horizons[-1] * per_unit + 1e-6) + 1) / per_unit).clip(max=horizons[-1]), horizons
    )


class EventSteps:
    """A task's event times within one set of strata, which its Cox learners share."""

    def __init__(self, task: PredictionTask, design: Design, formula: Formula) -> None:
        stratum = (design.columns[formula.stratum] if formula.stratum else np.zeros(design.rows)).astype(np.uint32)
        strata = formula.strata
        time, status = task.follow_up.time, task.follow_up.status
        ends = step_ends(task.horizons)
        self.stratum, self.strata, self.count = stratum, strata, len(ends)
        self.horizon_steps = np.searchsorted(ends, task.horizons) + 1
        self.groups: list[Groups] = []
        self._cells: list[Ints] = []
        for cause in range(1, task.causes + 1):
            groups, times = event_groups(time, status == cause, stratum, strata)
            self.groups.append(groups)
            of_group = np.repeat(np.arange(strata), np.diff(groups.starts))
            self._cells.append(of_group * (self.count + 1) + np.searchsorted(ends, times))

    def hazards(self, cause: int, jumps: Floats) -> Floats:
        """A cause's baseline hazard by stratum and step."""
        summed = np.bincount(self._cells[cause], jumps, self.strata * (self.count + 1))
        return summed.reshape(self.strata, -1)[:, :-1].astype(float)


class Cox:
    def __init__(self, formula: Formula, centered: CenteredTerms, task: PredictionTask, steps: EventSteps) -> None:
        self._formula, self._task, self._steps = formula, task, steps
        if formula.stratum:
            self._check_strata()
        terms, self._centers = centered.select(formula.terms)
        self._fits = [CoxFit(terms, formula.terms, groups) for groups in steps.groups]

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
        """Coefficients, baseline hazards, and the relative hazards of `rows`, each by cause."""
        steps = self._steps
        coefficients, hazards, relative = [], [], []
        for cause, fit in enumerate(self._fits):
            beta, state = fit.refit(train)
            if not np.add.reduceat(state.sums, 2 * steps.groups[cause].starts[:-1]).all():
                raise FitError("a stratum is empty")
            coefficients.append(beta)
            hazards.append(steps.hazards(cause, state.jumps))
            relative.append(state.relative[rows])
        return np.array(coefficients), np.array(hazards), np.array(relative)

    def risks(self, train: Bools, rows: Ints, seed: int) -> Floats:
        _, hazards, relative = self._refit(train, rows)
        steps = self._steps
        return absolute_risks(relative, hazards, steps.stratum[rows], steps.horizon_steps, self._task.targets)

    def form(self, train: Bools, seed: int) -> CoxForm:
        coefficients, hazards, _ = self._refit(train, np.arange(0))
        return CoxForm(
            terms=self._formula.terms,
            stratum=self._formula.stratum,
            coefficients=coefficients,
            centers=self._centers,
            hazards=hazards,
            horizon_steps=tuple(self._steps.horizon_steps.tolist()),
        )
