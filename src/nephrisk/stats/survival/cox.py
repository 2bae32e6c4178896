"""Cause-specific Cox models, ready to be refitted on any subsample. With one cause, this is the ordinary Cox model."""

from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.design import Design, FitError
from nephrisk.stats.forms import CoxForm
from nephrisk.stats.survival.cox_fit import CoxFit, event_groups
from nephrisk.stats.survival.cox_kernels import Groups, Terms
from nephrisk.stats.survival.follow_up import snap
from nephrisk.stats.survival.learners import CoxLearner
from nephrisk.stats.survival.risk_kernels import absolute_risks
from nephrisk.stats.survival.task import PredictionTask

SMALLEST_STRATUM = 10
MAX_TERMS = 500
MAX_STEPS = 360


@dataclass(frozen=True)
class Formula:
    terms: tuple[str, ...]
    stratum: str | None
    strata: int

    @classmethod
    def of(cls, learner: CoxLearner, design: Design) -> "Formula":
        stratum, strata = design.stratum(learner.strata)
        if strata * SMALLEST_STRATUM > len(design) and stratum:
            raise FitError(f"a stratum has fewer than {SMALLEST_STRATUM} people")
        terms = [term for name in design.predictors if name not in learner.strata for term in design.linear(name)]
        terms += [term for name, knots in learner.splines.items() for term in design.spline(name, knots)]
        for names in learner.interactions:
            if len(terms) + np.prod([len(design.linear(name)) for name in names]) > MAX_TERMS:
                raise FitError(f"it has more than {MAX_TERMS} terms")
            terms += design.interaction(names)
        if len(terms) > MAX_TERMS:
            raise FitError(f"it has more than {MAX_TERMS} terms")
        return cls(tuple(dict.fromkeys(terms)), stratum, strata)


class Pool:
    """The centered terms of many formulas, each held once."""

    def __init__(self, design: Design, formulas: list[Formula]) -> None:
        names = dict.fromkeys(term for formula in formulas for term in formula.terms)
        self.centers = {name: design.center(name) for name in names}
        self.matrix = np.empty((len(names), len(design)))
        for row, name in zip(self.matrix, names, strict=True):
            row[:] = design.columns[name] - self.centers[name]
        self.strata = {
            name: np.zeros(len(design), np.uint32) if name is None else design.columns[name].astype(np.uint32)
            for name in {formula.stratum for formula in formulas}
        }

    def terms(self, names: tuple[str, ...]) -> Terms:
        rows = list(self.centers)
        return Terms(self.matrix, np.array([rows.index(name) for name in names], np.int64))


def step_ends(horizons: Floats) -> Floats:
    """Twelfths of the time unit and the horizons. Past 30 units, as with days, the steps are longer."""
    per_unit = min(12, MAX_STEPS / horizons[-1])
    return np.union1d(
        snap(np.arange(1, int(horizons[-1] * per_unit + 1e-6) + 1) / per_unit).clip(max=horizons[-1]), horizons
    )


class EventSteps:
    """A problem's event times within one set of strata, which its Cox learners share."""

    def __init__(self, problem: PredictionTask, stratum: Ints, strata: int) -> None:
        time, status = problem.follow_up.time, problem.follow_up.status
        ends = step_ends(problem.horizons)
        self.stratum, self.strata, self.steps = stratum, strata, len(ends)
        self.horizon_steps = np.searchsorted(ends, problem.horizons) + 1
        self.groups: list[Groups] = []
        self._cells: list[Ints] = []
        for cause in range(1, problem.causes + 1):
            groups, times = event_groups(time, status == cause, stratum, strata)
            self.groups.append(groups)
            of_group = np.repeat(np.arange(strata), np.diff(groups.starts))
            self._cells.append(of_group * (self.steps + 1) + np.searchsorted(ends, times))

    def hazards(self, cause: int, jumps: Floats) -> Floats:
        """A cause's baseline hazard by stratum and step."""
        summed = np.bincount(self._cells[cause], jumps, self.strata * (self.steps + 1))
        return summed.reshape(self.strata, -1)[:, :-1].astype(float)


class Cox:
    def __init__(self, formula: Formula, pool: Pool, problem: PredictionTask, timeline: EventSteps) -> None:
        self._formula, self._problem, self._timeline = formula, problem, timeline
        self._centers = tuple(pool.centers[name] for name in formula.terms)
        if formula.stratum:
            self._check_strata()
        terms = pool.terms(formula.terms)
        self._fits = [CoxFit(terms, formula.terms, groups) for groups in timeline.groups]

    def _check_strata(self) -> None:
        line, follow_up = self._timeline, self._problem.follow_up
        if np.bincount(line.stratum, minlength=line.strata).min() < SMALLEST_STRATUM:
            raise FitError(f"a stratum has fewer than {SMALLEST_STRATUM} people")
        # In either case the stratum's baseline would say "0%", or stop rising, for want of data.
        if len(np.unique(line.stratum[follow_up.time >= self._problem.horizons[-1]])) < line.strata:
            raise FitError("a stratum has no one followed to the last horizon")
        for early in self._problem.observed[:, 0]:
            if len(np.unique(line.stratum[early])) < line.strata:
                raise FitError("a stratum has no event by the first horizon")

    def _refit(self, train: Bools, people: Ints) -> tuple[Floats, Floats, Floats]:
        """Coefficients, baseline hazards, and the relative hazards of `people`, each by cause."""
        line = self._timeline
        coefficients, hazards, relative = [], [], []
        for cause, fit in enumerate(self._fits):
            beta, state = fit.refit(train)
            if not np.add.reduceat(state.sums, 2 * line.groups[cause].starts[:-1]).all():
                raise FitError("a stratum is empty")
            coefficients.append(beta)
            hazards.append(line.hazards(cause, state.jumps))
            relative.append(state.relative[people])
        return np.array(coefficients), np.array(hazards), np.array(relative)

    def risks(self, train: Bools, people: Ints, seed: int) -> Floats:
        """Fit on `train`, and give the risks of `people` by target cause, horizon and person."""
        _, hazards, relative = self._refit(train, people)
        line = self._timeline
        return absolute_risks(relative, hazards, line.stratum[people], line.horizon_steps, self._problem.targets)

    def form(self, train: Bools, seed: int) -> CoxForm:
        coefficients, hazards, _ = self._refit(train, np.arange(0))
        return CoxForm(
            terms=self._formula.terms,
            stratum=self._formula.stratum,
            coefficients=coefficients,
            centers=self._centers,
            hazards=hazards,
            horizon_steps=tuple(self._timeline.horizon_steps.tolist()),
        )
