"""A Model's risks fitted to a local cohort, and cross-validated beside keeping the Model as it is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.evaluation.cautions import cautions
from nephrisk.evaluation.compare import compare
from nephrisk.evaluation.fitting import FEWEST_EVENTS, LEAST_SLOPE, Notes, RiskFit
from nephrisk.evaluation.results import Evaluation
from nephrisk.evaluation.sample import Sample, by_target, common_sample, model_risks, refuse_unreached
from nephrisk.evaluation.subgroups import People
from nephrisk.evaluation.temporal import TemporalFit
from nephrisk.evaluation.unseen import curves_of, later_sample, only_unseen
from nephrisk.model import Model, outcome_label
from nephrisk.model.causes import cause_risks, form_risks
from nephrisk.model.kfre import OVERSTATES
from nephrisk.model.narrowing import bare, positions_of, slope_of
from nephrisk.model.population import start_days, within_stages
from nephrisk.model.recognition import seen_years
from nephrisk.progress import Progress
from nephrisk.records.history import as_day
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.stats.intervals import Z_95
from nephrisk.stats.links import cloglog
from nephrisk.stats.percentiles import rounded_range
from nephrisk.stats.scoring import Timeline
from nephrisk.stats.scoring.calibration import CURVE_RANGE
from nephrisk.tables import Table, read_outcome
from nephrisk.words import years

FOLDS = 10
ROWS_FOR_VARIANCE = 5000
TOO_EARLY = "too little recent follow-up for the test, though the fit may use it"

Fit: TypeAlias = Callable[[Bools], tuple[Model, Notes]]  # on some of the rows


@dataclass(frozen=True, repr=False)
class Rescaling:
    """`model` gives the new risks, but still has the original's name, origin and failures."""

    model: Model
    coefficients: pd.DataFrame
    evaluation: Evaluation  # of the cross-validated new risks, under the new name, and then of the original's
    people: int  # to whom it was fitted


def rescale(
    model: Model, cohort: Table, horizons: Sequence[float], since: date | None, by: Sequence[str], progress: Progress
) -> Rescaling:
    """It is temporal from the day `since`, or from where the Model's own data end if these are its people."""
    for name in model.outcomes:
        try:
            read_outcome(cohort, name)
        except InputError as error:
            fix = " Or leave it out of the new model, with --outcomes." if len(model.outcomes) > 1 else ""
            raise InputError(f"{error}{fix}") from None
    # Fitting starts from the forms' own risks, so that a second recalibration can be stored as one.
    start, at = bare(model, horizons), positions_of(model, horizons)
    seen = seen_years(model, cohort, refitting=True)
    start = start.replace(
        population=start.population.replace(description=start.population.description.replace(OVERSTATES, ""))
    )
    candidate = model_risks(model, cohort)
    sample = common_sample(cohort, {model.name: candidate}, by, horizons)
    values = {variable.name: column[sample.kept] for variable, column in candidate.inputs.items()}
    whole = form_risks(model, values)
    forms, old = [each[:, at] for each in whole], cause_risks(model, whole)
    people, slopes = sample.people, {name: slope_of(model, name) for name in model.outcomes}

    fit: Fit
    if window := _window(cohort, sample, since, seen):
        used = np.any([each.time > window[0] for each in people.outcomes.values()], axis=0) & (window[0] < horizons[-1])
        if seen is not None and people.count(used) < 2 * FEWEST_EVENTS:
            raise InputError(
                f"{model.name} learned from {cohort.name}, where it looks better than it is, so recalibrating on it "
                "would do harm. Use other people; or these with later follow-up, which needs index_date both in "
                "training and here."
            )
        fit = TemporalFit(start, forms, people.outcomes, window, slopes)
    else:
        refuse_unreached(sample, every=True)
        _refuse_few_events(people, horizons[-1])
        fit, used = RiskFit(start, forms, people.outcomes, slopes), np.ones(len(people), bool)
    fitted, notes = fit(np.ones(len(people), bool))
    held_out, refits = _held_out(fit, forms, _folds(people, forms), progress)

    name = f"{model.name}-recalibrated"
    new = by_target({outcome: risks[0] for outcome, risks in held_out.items()}, horizons)
    tested: Sample | None = replace(sample, predictions={name: new, **sample.predictions})
    if window and tested:
        curves = {name: curves_of(fitted, held_out), model.name: curves_of(model, old)}
        tested = later_sample(tested, curves, window[0], TOO_EARLY)
    if tested is None:
        raise InputError("The follow-up that may be used is too short to test a recalibration on. Wait for more.")
    evaluation = replace(
        compare(tested.people, tested.predictions, untested=tested.untested, progress=progress),
        cautions=cautions(cohort, people),
        fitted_here=(name,),
        scope=_scope(model, since, is_known=seen is not None),
    )
    fitted = _with_intervals(fitted, refits, forms, {outcome: risks[0, at] for outcome, risks in old.items()})
    return Rescaling(
        _within(fitted, values, used, people.person), _coefficients(fitted, notes), evaluation, people.count(used)
    )


def _window(cohort: Table, sample: Sample, since: date | None, seen: Floats | None) -> tuple[Floats, Floats] | None:
    """For a temporal recalibration: where each row's usable follow-up begins, and where the data end, in years."""
    if since is None and seen is None:
        return None
    starts = start_days(cohort) / DAYS_PER_YEAR
    entry = np.full(len(cohort), -np.inf) if seen is None else seen
    if since:
        column = "landmark_date" if "landmark_date" in cohort else "index_date"
        cohort.dates(column)  # names what is wrong with it
        cohort.refuse(np.isnan(starts) & sample.kept, f"{column} is blank", "--since needs every row's date.")
        entry = np.maximum(entry, (as_day(since) - 0.5) / DAYS_PER_YEAR - starts)
    ends = [starts[sample.kept] + each.time for each in sample.people.outcomes.values()]
    left = np.fmax.reduce(np.ravel(ends)) + 0.5 / DAYS_PER_YEAR - starts
    return entry[sample.kept], np.nan_to_num(left[sample.kept])


def _scope(model: Model, since: date | None, *, is_known: bool) -> str:
    used = [f"Only follow-up from {since} on is used."] if since else []
    return " ".join([*used, only_unseen(model.name)] if is_known else used)


def cross_validated(model: Model, people: People, raw: dict[str, Floats], progress: Progress) -> dict[str, Floats]:
    """The forms' `raw` risks by horizon and row, each recalibrated on the people of the other folds."""
    forms = [np.array([raw[name] for name in part.outcomes]) for part in model.parts]
    fit = RiskFit(model, forms, people.outcomes, {name: slope_of(model, name) for name in raw})
    return {name: risks[0] for name, risks in _held_out(fit, forms, _folds(people, forms), progress)[0].items()}


def _held_out(
    fit: Fit, forms: Sequence[Floats], folds: Ints, progress: Progress
) -> tuple[dict[str, Floats], list[Model]]:
    """The `cause_risks` of each row by the fit that left its fold out, and those fits."""
    held_out: dict[str, Floats] = {}
    refits = []
    for fold in range(FOLDS):
        inside = folds == fold
        refits.append(fit(~inside)[0])
        for name, risks in cause_risks(refits[-1], [each[:, :, inside] for each in forms]).items():
            held_out.setdefault(name, np.empty((*risks.shape[:2], len(folds))))[:, :, inside] = risks
        progress("Cross-validating", fold + 1, FOLDS)
    return held_out, refits


def _refuse_few_events(people: People, horizon: float) -> None:
    for name, follow_up in people.outcomes.items():
        outcomes = Timeline(follow_up).at(horizon)
        if min(outcomes.events, outcomes.non_events) < FEWEST_EVENTS:
            raise InputError(
                f"Recalibrating needs at least {FEWEST_EVENTS} people with {outcome_label(name)} by {years(horizon)}, "
                "and as many without; this cohort has too few. Use a larger one, or leave it out of --outcomes."
            )


def _folds(people: People, forms: Sequence[Floats]) -> Ints:
    """Random folds of people, which depend neither on the order of the rows nor on how people are numbered."""
    keys = [risks[0, -1] for risks in forms]
    keys += [column for follow_up in people.outcomes.values() for column in (follow_up.status, follow_up.time)]
    order = np.lexsort(keys)
    person = order if people.person is None else people.person[order]
    folds = np.empty(len(people), np.int64)
    folds[order] = (np.random.default_rng(0).permutation(people.count()) % FOLDS)[pd.factorize(person)[0]]
    return folds


def _with_intervals(model: Model, refits: Sequence[Model], forms: Sequence[Floats], old: dict[str, Floats]) -> Model:
    """The original's variances on the new scale, plus the recalibration's own, by a jackknife over the folds.

    Both are taken as straight lines in cloglog(risk). Nine degrees of freedom call for Student's t.
    """
    rows = np.argsort(forms[0][0, -1])[:: 1 + forms[0].shape[2] // ROWS_FOR_VARIANCE]
    new, *others = (cause_risks(each, [form[:, :, rows] for form in forms]) for each in (model, *refits))
    outcomes = dict(model.outcomes)
    for name, outcome in model.outcomes.items():
        if outcome.variance:
            intercepts, slopes = np.transpose(list(_lines(old[name][:, rows], new[name][0])))
            lines = np.array([list(_lines(new[name][0], each[name][0])) for each in others])
            spread = (lines - lines.mean(axis=0)) * np.sqrt(1 - 1 / FOLDS) * stdtrit(FOLDS - 1, 0.975) / Z_95
            own = np.asarray(np.linalg.qr(spread.transpose(1, 0, 2), mode="r"))
            outcomes[name] = outcome.replace(variance=outcome.variance.rescaled(intercepts, slopes, own.round(6)))
    return model.replace(outcomes=outcomes)


def _lines(before: Floats, after: Floats) -> Iterator[tuple[float, float]]:
    """At each horizon, the intercept and slope of the least-squares line between two cloglog risks."""
    for x, y in zip(*(np.clip(cloglog(each), *CURVE_RANGE) for each in (before, after)), strict=True):
        slope = max(np.cov(x, y)[0, 1] / x.var(ddof=1), LEAST_SLOPE) if np.ptp(x) > 1e-6 else 1.0
        yield y.mean() - slope * x.mean(), slope


def _within(model: Model, values: dict[str, Floats], used: Bools, person: Ints | None) -> Model:
    """Only for the stages that it was recalibrated on, and with a note beyond the range of any other input."""
    population, inputs = model.population, []
    for each in model.inputs:
        known = used & ~np.isnan(values[each.name])
        column, whose = values[each.name][known], None if person is None else person[known]
        trained = each.trained
        if each.kind == "number" and known.sum() >= 2 * FEWEST_EVENTS:
            low, high = trained = rounded_range(column, whose)
            if each.trained and each.trained[0] < high and low < each.trained[1]:
                trained = max(low, each.trained[0]), min(high, each.trained[1])
        if each.name == "egfr":
            population = within_stages(population, column, whose)
        inputs.append(each.replace(trained=trained))
    return model.replace(inputs=tuple(inputs), population=population)


def _coefficients(model: Model, notes: Notes) -> pd.DataFrame:
    rows = [
        (name, float(horizon), change.slope, intercept, note)
        for name, (change, said) in notes.items()
        for horizon, intercept, note in zip(model.horizons, change.intercepts, said, strict=True)
    ]
    return pd.DataFrame(rows, columns=["outcome", "horizon", "slope", "intercept", "note"])
