"""From a user's cohort, Models and files of risks to the people on whom all of them can be tested."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.variables import Variable
from nephrisk.errors import InputError
from nephrisk.evaluation.rows import Predictions, Target
from nephrisk.evaluation.subgroups import People, describe_people
from nephrisk.model import Model, outcome_label
from nephrisk.stats.follow_up import count_people
from nephrisk.stats.scoring import Timeline
from nephrisk.tables import Table, check_ids, read_outcome, refuse_problems
from nephrisk.tables.outcomes import has_outcome, outcome_columns
from nephrisk.tables.persons import (
    follow_up_of,
    landmark_column,
    landmark_years,
    read_persons,
    refuse_contradictions,
)
from nephrisk.words import rough_share, years

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Candidate:
    """One model's risks for every row of a cohort, with the inputs behind them and why some rows have none."""

    risks: dict[Target, Floats]
    inputs: dict[Variable, Floats] = field(default_factory=dict)
    refusals: dict[str, Bools] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Sample:
    people: People
    predictions: Predictions
    untested: dict[tuple[str, Target], str]
    scored: dict[str, int]  # for each model, how many of the whole table's people it gives a risk
    kept: Bools  # which of the table's rows these are


def by_target(risks: Mapping[str, Floats], horizons: Sequence[float]) -> dict[Target, Floats]:
    """From each outcome's risks by horizon and person."""
    return {Target(name, float(t)): own[at] for name, own in risks.items() for at, t in enumerate(horizons)}


def model_risks(model: Model, cohort: Table) -> Candidate:
    """A Model trained at entry may be tested on later days, where `predict` would give no risk."""
    outcomes = {name: each.replace(variance=None) for name, each in model.outcomes.items()}  # intervals are slow
    prediction = model.replace(population=model.population.replace(study=None), outcomes=outcomes).score(cohort)
    refuse_problems(cohort, prediction.values)
    return Candidate(
        by_target(prediction.risks, model.horizons),
        {each.variable: prediction.values.measured(each.name) for each in model.inputs},
        {note.reason: note.rows for note in prediction.refusals},
    )


def file_risks(risks: Table, cohort: Table) -> Candidate:
    """Ready-made risks, in columns such as kidney_failure_5y."""
    outcomes = outcome_columns(cohort)
    columns: dict[Target, str] = {}
    for name in risks.columns:
        if (target := _target(name, outcomes)) and columns.setdefault(target, name) != name:
            raise InputError(f"{risks.name} has two columns for the same risk: {columns[target]} and {name}. Keep one.")
    if not columns:
        raise InputError(f"{risks.name} has no risks. Name each column by its outcome and horizon: kidney_failure_5y.")
    rows, found = _join(risks, cohort), {}
    for target, name in columns.items():
        values = risks.numbers(name)
        risks.refuse((values < 0) | (values > 1), f"{name} is outside 0 to 1", "Give probabilities, not percentages.")
        found[target] = values[rows]
    for early, late in pairwise(sorted(found)):
        if early.outcome == late.outcome and np.sum(found[early] > found[late]) > np.sum(found[early] < found[late]):
            raise InputError(
                f"In {risks.name}, {columns[early]} is mostly above {columns[late]}, but risks rise with time. "
                "Check that the columns are not swapped, and that they hold risks, not survival."
            )
    return Candidate(found)


def _target(column: str, outcomes: Collection[str]) -> Target | None:
    # A header's decimal point has become "_", so the cohort's outcomes settle where the name ends.
    spellings = [*((re.escape(name), "_?(?:y|yrs?|years?)") for name in outcomes), (".+?", "y")]
    for name, ending in spellings:
        if match := re.fullmatch(rf"({name})_(\d+(?:_\d+)?){ending}", column):
            horizon = float(match[2].replace("_", "."))
            return Target(match[1], horizon) if horizon else None
    return None


def _join(risks: Table, cohort: Table) -> Ints:
    """The row of `risks` that belongs to each of the cohort's: by id, and by landmark if both have one."""
    ours, theirs = cohort.ids(), risks.ids()
    if ours is None and theirs is None and len(risks) == len(cohort):
        log.warning("Neither %s nor %s has an id, so their rows are matched in order.", cohort.name, risks.name)
        return np.arange(len(cohort))
    if ours is None or theirs is None:
        lacking = cohort if ours is None else risks
        raise InputError(f"There is no column id in {lacking.name}. Add it: risks are joined to people by their id.")
    landmark = landmark_column(cohort) if landmark_column(cohort) == landmark_column(risks) else None
    if not landmark and read_persons(cohort) is not None:
        raise InputError(
            f"There is no column {landmark_column(cohort)} in {risks.name}. Add it: people have several rows, so "
            "risks are joined to them by id and landmark."
        )
    keys: list[pd.Index[Any]] = []
    for table, ids in ((cohort, ours), (risks, theirs)):
        table.refuse(pd.isna(ids), "id is blank", "Give every row an id: risks are joined to people by it.")
        if landmark:
            read_persons(table)  # refuses a repeated pair
            keys.append(pd.MultiIndex.from_arrays([ids, landmark_years(table).round(6)]))
        else:
            check_ids(table)
            keys.append(pd.Index(ids, dtype=object))
    rows = keys[1].get_indexer(keys[0])
    cohort.refuse(
        rows < 0,
        f"{f'id with {landmark}' if landmark else 'id'} has no match in {risks.name}",
        "Write the ids alike in both (007 is not 7), and give everyone a row; blank risks leave a person out.",
    )
    if len(risks) > len(cohort):
        log.warning("Some rows of %s have an id that the cohort lacks, and are not used.", risks.name)
    return rows


def common_sample(
    cohort: Table, candidates: Mapping[str, Candidate], by: Sequence[str], horizons: Sequence[float] | None = None
) -> Sample:
    """Those with every outcome and a risk from every model. The rest are counted in the result."""
    person = read_persons(cohort)
    predictions, untested = _testable(cohort, candidates, horizons)
    names = dict.fromkeys(target.outcome for risks in predictions.values() for target in risks)
    outcomes = {name: read_outcome(cohort, name) for name in names}
    refuse_contradictions(cohort, outcomes, person)

    reasons = {f"{name} is missing": rows for each in outcomes.values() for name, rows in each.blanks(cohort).items()}
    scored = {}
    for model, risks in predictions.items():
        blank = np.any([np.isnan(each) for each in risks.values()], axis=0)
        scored[model] = count_people(~blank, person)
        refusals = candidates[model].refusals or {"its file leaves a risk blank": blank}
        reasons |= {f"no risk from {model}: {reason}": rows for reason, rows in refusals.items()}
    keep = ~np.any(list(reasons.values()), axis=0)
    left_out = {reason: count_people(rows, person) for reason, rows in reasons.items() if rows.any()}
    why = "; ".join(left_out)
    if not keep.any():
        raise InputError(f"No one in {cohort.name} can be tested: {why}. Use a model that is for these people.")
    if left_out:
        log.warning("Left out %s of the rows, for every model: %s.", rough_share((~keep).sum(), len(keep)), why)
        predictions = {model: {t: each[keep] for t, each in risks.items()} for model, risks in predictions.items()}

    inputs = {variable: column[keep] for each in candidates.values() for variable, column in each.inputs.items()}
    lost = ~keep & ~np.any([np.isnan(each.time) for each in outcomes.values()], axis=0)
    theirs = follow_up_of(outcomes, lost, person) if lost.any() else None
    people = describe_people(cohort.subset(keep), follow_up_of(outcomes, keep, person), inputs, by, left_out, theirs)
    return Sample(people, predictions, untested, scored, keep)


def refuse_unreached(sample: Sample, *, every: bool) -> None:
    """Raise unless the follow-up reaches `every` horizon, or else at least one."""
    timelines = {name: Timeline(follow_up) for name, follow_up in sample.people.outcomes.items()}
    targets = dict.fromkeys(target for risks in sample.predictions.values() for target in risks)
    beyond = [target for target in targets if not timelines[target.outcome].reaches(target.horizon)]
    if len(beyond) >= (1 if every else len(targets)):
        outcome, horizon = beyond[0]
        raise InputError(
            f"Too few people are followed for {outcome_label(outcome)} to {years(horizon)}. The longest usable "
            f"horizon is {years(timelines[outcome].longest_horizon)}. Give shorter --horizons, or follow longer."
        )


def _testable(
    cohort: Table, candidates: Mapping[str, Candidate], horizons: Sequence[float] | None
) -> tuple[Predictions, dict[tuple[str, Target], str]]:
    """The risks that the cohort can test, and why it can't test the others."""
    offered = sorted({target.horizon for each in candidates.values() for target in each.risks})
    if lacking := [horizon for horizon in horizons or () if horizon not in offered]:
        choices = ",".join(f"{horizon:g}" for horizon in offered)
        raise InputError(f"No model gives risks at {years(lacking[0])}. Choose among --horizons {choices}.")
    predictions: Predictions = {}
    untested = {}
    for model, candidate in candidates.items():
        names = list(dict.fromkeys(target.outcome for target in candidate.risks))
        if not any(has_outcome(cohort, name) for name in names):
            read_outcome(cohort, names[0])  # raises, naming the columns that it needs
        predictions[model] = {}
        for name in names:
            if absent := not has_outcome(cohort, name):
                log.warning("%s has no columns for %s, so that risk is not tested.", cohort.name, outcome_label(name))
            for horizon in horizons or sorted(target.horizon for target in candidate.risks if target.outcome == name):
                target = Target(name, horizon)
                if absent:
                    untested[model, target] = f"the cohort has no columns for {outcome_label(name)}"
                elif target not in candidate.risks:
                    untested[model, target] = "the model gives no risk at this horizon"
                else:
                    predictions[model][target] = candidate.risks[target]
        if not predictions[model]:
            raise InputError(f"{model} gives no risk at any of those horizons. Leave it out, or change --horizons.")
    return predictions, untested
