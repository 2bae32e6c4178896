"""What the panel is compared with. Whatever a comparator must learn, it learns from the training people too."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.clinical.variables import Variable
from nephrisk.errors import InputError
from nephrisk.model import Model, load_model, outcome_label
from nephrisk.model.catalog import model_path
from nephrisk.stats.design import FitError
from nephrisk.stats.survival.comparisons import cox_regression
from nephrisk.studies.panel.candidates import Indicator, matrix, prepare
from nephrisk.studies.panel.derivation import Derivation
from nephrisk.studies.panel.people import ACR, EGFR, until
from nephrisk.studies.panel.selection import WeightedSample
from nephrisk.tables import Cohort, Table, has_variable
from nephrisk.tables.missing import enough_to_learn_from
from nephrisk.words import some_of, years

PANEL, ACR_ALONE, CLINICAL, PLAIN_COX = "Panel", "ACR alone", "Clinical variables alone", "Plain Cox model"
VARIABLES_NAMED = 12

Existing: TypeAlias = str | Model  # a column of scores, or a Model


@dataclass(frozen=True)
class Comparator:
    """`rank` gives a number for each person that rises with risk, or NaN; None if the cohort lacks the columns."""

    rank: Callable[[Cohort], Floats | None]
    description: str = ""


def existing_score(table: Table, name: str) -> Existing:
    if name in table:
        table.numbers(name)
        return name
    if (path := model_path(name)) and not path.is_file():
        raise InputError(f"--comparators names {name}, which is no column of {table.name}, and no model. Check it.")
    return load_model(name)


def comparators(
    derivation: Derivation, biomarkers: frozenset[str], scores: Sequence[Existing]
) -> dict[str, Comparator]:
    found = {ACR_ALONE: Comparator(lambda cohort: cohort.values_of(ACR))}
    if biomarkers - {ACR.name, EGFR.name} and (clinical := _clinical(derivation, biomarkers)):
        found[CLINICAL] = clinical
    for score in scores:
        label = derivation.training.table.label(score) if isinstance(score, str) else score.name
        name = f"Existing score: {label}"
        name += f" ({len(found)})" if name in found else ""
        found[name] = _column(derivation, score) if isinstance(score, str) else _model(derivation, score)
    if derivation.chosen:
        with suppress(FitError):
            found[PLAIN_COX] = _plain_cox(derivation)
    return found


def _values(cohort: Cohort, variable: Variable) -> Floats | None:
    """None if no one has it, or if it can't be read."""
    try:
        values = cohort.values_of(variable)
    except InputError:
        return None
    return None if values is None or np.isnan(values).all() else values


def _clinical(derivation: Derivation, biomarkers: frozenset[str]) -> Comparator | None:
    """The LASSO of every clinical candidate, with eGFR and ACR wherever they were named, or if they were not."""
    training = derivation.training
    wanted = dict.fromkeys([*(each for each in training.variables if each.name not in biomarkers), EGFR, ACR])
    known = {each: values for each in wanted if (values := _values(training, each)) is not None}
    own = replace(training, variables=list(known), values={each.name: values for each, values in known.items()})
    candidates = prepare(own, (), derivation.horizon).columns
    variables = list(dict.fromkeys(each.variable for each in candidates))
    # No Model may do without eGFR, but its blanks often are those of a marker, which must not get the credit for them.
    event = derivation.scored(training).event
    if EGFR in variables and enough_to_learn_from(np.isnan(known[EGFR]), [event], None):
        candidates.append(Indicator.of(EGFR))
    if variables in ([], [ACR]):
        return None
    sample = WeightedSample.of(matrix(candidates, own.values), own.outcomes[derivation.outcome], derivation.horizon)
    lasso = sample.lasso(list(range(len(candidates))))

    def rank(cohort: Cohort) -> Floats | None:
        found = {each.name: values for each in variables if (values := _values(cohort, each)) is not None}
        return lasso.predictor(matrix(candidates, found)) if len(found) == len(variables) else None

    labels = [each.label for each in sorted(variables, key=lambda each: each not in (EGFR, ACR))]
    return Comparator(rank, f"The clinical variables are {some_of(labels, VARIABLES_NAMED)}, in a LASSO.")


def _column(derivation: Derivation, name: str) -> Comparator:
    """A score that falls with risk is turned over, or it would be too easy to beat."""
    table, people = derivation.training.table, derivation.scored(derivation.training)
    known = ~np.isnan(scores := table.numbers(name))
    falls = not people[known].gap and people[known].c_statistic(scores[known]).value < 0.5

    def rank(cohort: Cohort) -> Floats | None:
        return cohort.table.numbers(name) * (-1 if falls else 1) if name in cohort.table else None

    return Comparator(rank, f"A lower {table.label(name)} counts as a higher risk, as in training." if falls else "")


def _model(derivation: Derivation, model: Model) -> Comparator:
    """Its risk of the same outcome, or else of its first, at its nearest horizon."""
    outcome = derivation.outcome if derivation.outcome in model.outcomes else next(iter(model.outcomes))
    at = int(np.argmin(np.abs(np.array(model.horizons) - derivation.horizon)))
    model.score(derivation.training.table)  # names any column that it lacks

    def rank(cohort: Cohort) -> Floats | None:
        whole = all(has_variable(cohort.table, each.variable) for each in model.inputs)
        return model.score(cohort.table).risks[outcome][at] if whole else None

    risk = f"{outcome_label(outcome)} within {years(model.horizons[at])}"
    return Comparator(rank, f"{model.name} ranks those whom it is for, by its risk of {risk}.")


def _plain_cox(derivation: Derivation) -> Comparator:
    training, columns = derivation.training, partial(_as_measured, derivation)
    fit = cox_regression(until(training.outcomes[derivation.outcome], derivation.horizon), *columns(training))
    description = "The plain Cox model has the panel’s variables as measured, not logged or clipped."
    return Comparator(lambda cohort: fit.coefficients @ np.array(columns(cohort)), description)


def _as_measured(derivation: Derivation, cohort: Cohort) -> list[Floats]:
    return [
        each.filled(cohort.values) if each.kind == "number" else each.values(cohort.values)
        for each in derivation.chosen
    ]
