"""The intercepts and slope that fit a Model's risks to a cohort that is followed from each row's start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy

from nephrisk.arrays import Bools, Floats
from nephrisk.model import Model, Recalibration
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.links import cloglog, inverse_cloglog
from nephrisk.stats.logistic.fit import fit_binary
from nephrisk.stats.scoring import Timeline
from nephrisk.stats.scoring.calibration import BINS_PER_UNIT, Pooled
from nephrisk.words import years

FEWEST_EVENTS = 10
EVENTS_FOR_INTERCEPT = 5
EVENTS_FOR_SLOPE = 100
LEAST_SLOPE = 0.05
DIGITS = 6
SLOPE_KEPT = f"fewer than {EVENTS_FOR_SLOPE} events, so the slope is kept"
SLOPE_UNBOUNDED = "the risks hardly vary or separate the outcomes, so the slope is kept"
NO_BETTER_THAN_CHANCE = "the model ranks these people no better than chance, so the slope is the least"

# By outcome: what was fitted, and a note for each horizon.
Notes: TypeAlias = dict[str, tuple[Recalibration, list[str]]]


@dataclass(frozen=True)
class RiskFit:
    """`forms` are the risks of `model`'s forms. `slopes` are those to keep where events are few."""

    model: Model
    forms: Sequence[Floats]
    outcomes: Mapping[str, FollowUp]
    slopes: Mapping[str, float]

    def __call__(self, rows: Bools) -> tuple[Model, Notes]:
        notes: Notes = {}
        for part, risks in zip(self.model.parts, self.forms, strict=True):
            for name, own in zip(part.outcomes, risks, strict=False):
                old = self.slopes[name]
                slope, intercepts, said = _fit(
                    self.outcomes[name][rows], old * cloglog(own[:, rows]), self.model.horizons
                )
                change = Recalibration(
                    slope=float(f"{slope * old:.{DIGITS}g}"), intercepts=tuple(intercepts.round(DIGITS))
                )
                notes[name] = change, said
        outcomes = {name: each.replace(recalibration=notes[name][0]) for name, each in self.model.outcomes.items()}
        return self.model.replace(outcomes=outcomes), notes


def _fit(follow_up: FollowUp, x: Floats, horizons: Sequence[float]) -> tuple[float, Floats, list[str]]:
    """The slope, each horizon's intercept and its note, for cloglog(risk) = intercept + slope × x."""
    timeline = Timeline(follow_up)
    pools, events, observed = [], [], []
    for at, horizon in enumerate(horizons):
        outcomes = timeline.at(horizon)
        pools.append(Pooled.of(outcomes, x[at, timeline.order]))
        events.append(outcomes.events)
        observed.append(float(outcomes.cases.mean()))
    # Horizons with too few events share the intercept of the first that has enough.
    early = min(int(np.sum(np.less(events, EVENTS_FOR_INTERCEPT))), len(horizons) - 1)
    own = np.maximum(np.arange(len(horizons)) - early, 0)
    pooled = Pooled(*map(np.concatenate, zip(*pools, strict=True)))
    # Sparse, or the work would grow with the cube of the number of horizons.
    indicators = scipy.sparse.eye_array(own[-1] + 1, format="csr")[np.repeat(own, [len(pool.x) for pool in pools])]
    design = scipy.sparse.hstack([indicators, pooled.x[:, None]], format="csr")

    slope, note = 1.0, SLOPE_KEPT
    if events[-1] >= EVENTS_FOR_SLOPE:
        free = fit_binary(design, pooled.outcome, pooled.weights, link="cloglog")
        slope, note = float(free.coefficients[-1]), ""
        if not free.converged:
            slope, note = 1.0, SLOPE_UNBOUNDED
        elif slope < LEAST_SLOPE:
            slope, note = LEAST_SLOPE, NO_BETTER_THAN_CHANCE
    intercepts = np.array([_intercept(slope * x[at], observed[at]) for at in range(early, len(horizons))])
    shared = f"too few events, so it shares the intercept at {years(horizons[early])}"
    notes = ["; ".join(filter(None, [note, shared if at < early else ""])) for at in range(len(horizons))]
    return slope, intercepts[own], notes


def _intercept(x: Floats, observed: float) -> float:
    """That at which everyone's mean risk is the observed one. The regression's own is not, on this scale."""
    bins = ((x - x.min()) * BINS_PER_UNIT).astype(np.int64)
    people = np.bincount(bins)
    means, people = np.bincount(bins, x)[people > 0] / people[people > 0], people[people > 0]

    def excess(intercept: float) -> float:
        return float(np.average(inverse_cloglog(intercept + means), weights=people)) - observed

    middle = float(cloglog(np.array(observed)))
    return float(scipy.optimize.brentq(excess, middle - x.max() - 1, middle - x.min() + 1))
