"""A Model's risks fitted to a local cohort, and cross-validated beside keeping the Model as it is."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.evaluation.cautions import cautions, learned_from
from nephrisk.evaluation.compare import compare
from nephrisk.evaluation.results import Evaluation
from nephrisk.evaluation.rows import Target
from nephrisk.evaluation.sample import by_target, common_sample, model_risks, refuse_unreached
from nephrisk.evaluation.subgroups import People
from nephrisk.model import Model, Outcome, Recalibration, outcome_label
from nephrisk.progress import Progress
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.links import cloglog, inverse_cloglog
from nephrisk.stats.logistic.fit import fit_binary
from nephrisk.stats.scoring import Timeline
from nephrisk.stats.scoring.calibration import BINS_PER_UNIT, Pooled
from nephrisk.tables import Table, read_outcome
from nephrisk.words import years

log = logging.getLogger(__name__)

FOLDS = 10
FEWEST_EVENTS = 10
EVENTS_FOR_INTERCEPT = 5
EVENTS_FOR_SLOPE = 100
LEAST_SLOPE = 0.05
DIGITS = 6


@dataclass(frozen=True, repr=False)
class Rescaling:
    """`model` gives the new risks, but still has the original's name, origin and failures."""

    model: Model
    coefficients: pd.DataFrame
    evaluation: Evaluation  # of the cross-validated new risks, under the new name, and then of the original's


def rescale(model: Model, cohort: Table, by: Sequence[str], progress: Progress) -> Rescaling:
    for name in model.outcomes:
        read_outcome(cohort, name)  # a Model with only some risks made local would pass for a local one
    if learned_from(model, cohort):
        raise InputError(
            f"{model.name} learned from {cohort.name}, where it looks better than it is, so recalibrating on it would "
            "do harm. Use other people: another place's, or later entrants."
        )
    # Fitting starts from the forms' own risks, so that a second recalibration can be stored as one.
    bare = model.replace(outcomes=dict.fromkeys(model.outcomes, Outcome()))
    sample = common_sample(cohort, {model.name: model_risks(bare, cohort)}, by)
    refuse_unreached(sample, every=True)
    people, found = sample.people, sample.predictions[model.name]
    raw = {name: np.array([found[Target(name, t)] for t in model.horizons]) for name in model.outcomes}
    _refuse_few_events(people, model.horizons[-1])

    fitted, notes = _fitted(model, people, raw, np.ones(len(people), bool))
    new_name = f"{model.name}-recalibrated"
    both = {new_name: cross_validated(model, people, raw, progress), model.name: _applied(model, raw)}
    evaluation = compare(
        people, {key: by_target(each, model.horizons) for key, each in both.items()}, progress=progress
    )
    evaluation = replace(evaluation, cautions=cautions(cohort, people), fitted_here=(new_name,))
    if any(each.variance for each in model.outcomes.values()):
        log.warning("The recalibrated model has no intervals: the original's don't hold for the new risks.")
    return Rescaling(fitted, _coefficients(fitted, notes), evaluation)


def cross_validated(model: Model, people: People, raw: dict[str, Floats], progress: Progress) -> dict[str, Floats]:
    """The forms' `raw` risks by horizon and row, each recalibrated on the people of the other folds."""
    folds = _folds(people, raw)
    held_out = {name: np.empty_like(risks) for name, risks in raw.items()}
    for fold in range(FOLDS):
        inside = folds == fold
        own = _applied(_fitted(model, people, raw, ~inside)[0], {name: risks[:, inside] for name, risks in raw.items()})
        for name, risks in own.items():
            held_out[name][:, inside] = risks
        progress("Cross-validating", fold + 1, FOLDS)
    return held_out


def _refuse_few_events(people: People, horizon: float) -> None:
    for name, follow_up in people.outcomes.items():
        outcomes = Timeline(follow_up).at(horizon)
        if min(outcomes.events, outcomes.non_events) < FEWEST_EVENTS:
            raise InputError(
                f"Recalibrating needs at least {FEWEST_EVENTS} people with {outcome_label(name)} by {years(horizon)}, "
                "and as many without; this cohort has too few. Use a larger one, or keep the model as it is."
            )


def _folds(people: People, raw: dict[str, Floats]) -> Ints:
    """Random folds of people, which depend neither on the order of the rows nor on how people are numbered."""
    keys = [risks[-1] for risks in raw.values()]
    keys += [column for follow_up in people.outcomes.values() for column in (follow_up.status, follow_up.time)]
    order = np.lexsort(keys)
    person = order if people.person is None else people.person[order]
    folds = np.empty(len(people), np.int64)
    folds[order] = (np.random.default_rng(0).permutation(people.count()) % FOLDS)[pd.factorize(person)[0]]
    return folds


def _applied(model: Model, raw: dict[str, Floats]) -> dict[str, Floats]:
    risks: dict[str, Floats] = {}
    for part in model.parts:
        changed = model.recalibrated(part, np.array([raw[name] for name in part.outcomes]))
        risks.update(zip(part.outcomes, changed, strict=True))
    return {name: risks[name] for name in model.outcomes}


def _fitted(model: Model, people: People, raw: dict[str, Floats], rows: Bools) -> tuple[Model, dict[str, list[str]]]:
    outcomes, notes = {}, {}
    for name, outcome in model.outcomes.items():
        old = outcome.recalibration or Recalibration(slope=1, intercepts=(0,) * len(model.horizons))
        x = np.array(old.intercepts)[:, None] + old.slope * cloglog(raw[name][:, rows])
        slope, shifts, notes[name] = _fit(people.outcomes[name][rows], x, model.horizons)
        intercepts = tuple(np.round(shifts + slope * np.array(old.intercepts), DIGITS))
        new = Recalibration(slope=float(f"{slope * old.slope:.{DIGITS}g}"), intercepts=intercepts)
        outcomes[name] = Outcome(recalibration=new)
    return model.replace(outcomes=outcomes), notes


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
    design = np.eye(own[-1] + 1)[np.repeat(own, [len(pool.x) for pool in pools])]

    slope, note = 1.0, f"fewer than {EVENTS_FOR_SLOPE} events, so the slope is kept"
    if events[-1] >= EVENTS_FOR_SLOPE:
        free = fit_binary(np.c_[design, pooled.x], pooled.outcome, pooled.weights, link="cloglog")
        slope, note = float(free.coefficients[-1]), ""
        if not free.converged:
            slope, note = 1.0, "the risks hardly vary or separate the outcomes, so the slope is kept"
        elif slope < LEAST_SLOPE:
            slope, note = LEAST_SLOPE, "the model ranks these people no better than chance, so the slope is the least"
    intercepts = np.array([_intercept(slope * x[at], observed[at]) for at in range(early, len(horizons))])
    shared = f"too few events, so it shares the intercept at {years(horizons[early])}"
    notes = ["; ".join(filter(None, [note, shared * (at < early)])) for at in range(len(horizons))]
    return slope, intercepts[own], notes


def _intercept(x: Floats, observed: float) -> float:
    """That at which everyone's mean risk is the observed one. The regression's own is not, on this scale."""
    bins = ((x - x.min()) * BINS_PER_UNIT).astype(np.int64)
    people = np.bincount(bins)
    means, people = np.bincount(bins, x)[people > 0] / people[people > 0], people[people > 0]

    def excess(intercept: float) -> float:
        return float(np.average(inverse_cloglog(intercept + means), weights=people)) - observed

    middle = float(cloglog(np.array(observed)))
    return float(brentq(excess, middle - x.max() - 1, middle - x.min() + 1))


def _coefficients(model: Model, notes: dict[str, list[str]]) -> pd.DataFrame:
    rows = [
        (name, float(horizon), change.slope, intercept, note)
        for name, outcome in model.outcomes.items()
        if (change := outcome.recalibration)
        for horizon, intercept, note in zip(model.horizons, change.intercepts, notes[name], strict=True)
    ]
    return pd.DataFrame(rows, columns=["outcome", "horizon", "slope", "intercept", "note"])
