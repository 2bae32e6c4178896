"""The current patients in a batch of histories, with their inputs, risks, actions and notes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.actions import Trigger
from nephrisk.clinical.criteria import CHRONIC_DAYS, CKD_EGFR, CONDITIONS, FAILURE_EGFR
from nephrisk.clinical.lab_tests import BLOOD_TESTS, TESTS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.cohorts import rows
from nephrisk.features import kidney_failure
from nephrisk.features.eligibility import (
    Scope,
    current_value,
    doubts_of,
    has_been_low,
    is_held_back,
    outside_study,
    past_prediction,
)
from nephrisk.features.predictors import TESTS_OF, diagnosis_day, measurement
from nephrisk.features.results import daily_egfr, is_normal
from nephrisk.model import Model
from nephrisk.model.actions import actions, has_high_risk_of_death, is_urine_due
from nephrisk.model.from_history import DOUBT_WORDS, NO_RISK, TEST_WORDS, concepts_of, measured_concepts, scope_of
from nephrisk.model.prediction import NOT_SCORED, PAST_ENTRY, Note, Prediction, joined_notes
from nephrisk.records.flow import EVERYONE, Entrants
from nephrisk.records.history import History, PersonDays, take
from nephrisk.tables import read_table

UNDATED = "No usable birth date or dates of follow-up"


def current_patients(
    history: History, day: int, model: Model, own: Sequence[str], triggers: Mapping[str, Trigger]
) -> tuple[Entrants, PersonDays]:
    """`own` are the columns that come from `persons`. Dates are day numbers, and `action` a position in ACTIONS."""
    scope, at = scope_of(model), history.on(day)
    remaining = {EVERYONE: len(history)}
    for step, rule in _not_current(history, scope).items():
        at = at.where(~rule(at))
        remaining[step] = len(at.day)

    concepts = concepts_of(model)
    names = dict.fromkeys(["age", "sex", "egfr", "acr_mg_g", *concepts.values()])
    values = {name: current_value(history, at, name, scope.equation) for name in names}
    values["sex"] = np.array([*CONCEPTS["sex"].levels, None])[np.nan_to_num(values["sex"], nan=2).astype(int)]
    inputs = pd.DataFrame({name: values[concept] for name, concept in concepts.items()})
    # A batch may have no current patient, and a table can't be read without a row.
    prediction = model.score(inputs if len(inputs) else read_table(inputs.reindex([0])).subset(np.zeros(1, bool)))
    doubted = doubts_of(history, at, measured_concepts(model), scope)
    refusals = [*_refusals(history, at, model, doubted), *(note for note in prediction.refusals if not note.lacking)]
    scored = prediction.scored & ~np.any([np.zeros_like(at.day), *(note.rows for note in refusals)], axis=0)
    cautions = [Note(note.text, note.rows & scored) for note in _cautions(prediction)]
    cautions.append(Note("a urine test is due", is_urine_due(history, at) & ~np.isnan(values["acr_mg_g"])))
    risks = {outcome: np.where(scored, risk, np.nan) for outcome, risk in prediction.risks.items()}
    columns: dict[str, Any] = {
        **rows.details(history, at, own),
        "action": actions(model, history, at, risks, doubted, triggers),
        **({"high_risk_of_death": has_high_risk_of_death(model, risks).astype(int)} if "death" in risks else {}),
        **{name: np.where(scored, risk, np.nan) for name, risk in prediction.risk_columns().items()},
        **_inputs(history, at, scope, values),
        "note": joined_notes([*refusals, *cautions], len(at.day)),
    }
    return Entrants(columns, remaining), at


def _not_current(history: History, scope: Scope) -> dict[str, Callable[[PersonDays], Bools]]:
    """Only certain kidney failure takes someone off the list. A doubtful sign of it leaves them on, without a risk."""

    def failed(at: PersonDays) -> Bools:
        by_egfr = kidney_failure.first_chronic_day(history, FAILURE_EGFR, scope.equation)
        return np.asarray(np.minimum(by_egfr, kidney_failure.kidney_replacement(history).known)[at.person] <= at.day)

    def recovered(at: PersonDays) -> Bools:
        daily = daily_egfr(history, scope.equation)
        return take(is_normal(daily), daily.latest(at, daily.counts), False)

    return {
        UNDATED: lambda at: ~history.details["dated"][at.person],
        f"No eGFR below {scope.chronic_egfr:g} for more than {CHRONIC_DAYS} days": (
            lambda at: ~has_been_low(history, at, scope)
        ),
        "Has died": lambda at: history.death_day[at.person] <= at.day,
        "Has left the region": lambda at: kidney_failure.last_day_present(history, at) < at.day,
        "In kidney failure": failed,
        f"The latest eGFR is {CKD_EGFR} or more": recovered,
    }


def _refusals(history: History, at: PersonDays, model: Model, doubted: Mapping[str, Ints]) -> Iterator[Note]:
    """Why the history allows no risk, with the test that would mend it."""
    scope, unexplained = scope_of(model), np.ones(len(at.day), bool)
    for name, holds in (past_prediction(history, at, scope.equation) | outside_study(history, at, scope)).items():
        yield Note(NOT_SCORED + (PAST_ENTRY if name == "past_entry" else NO_RISK[name]), holds & unexplained)
        unexplained = unexplained & ~holds
    sexless = np.isnan(history.male[at.person])
    yield Note(f"{NOT_SCORED}the sex is not recorded as female or male (needs it in the records)", sexless)
    optional = {each.concept for each in model.inputs if each.if_missing}
    for concept, found in doubted.items():
        named = TEST_WORDS[concept]
        stands = is_held_back({concept: found}) if concept in optional else True
        for doubt, words in DOUBT_WORDS.items():
            why = words.phrase.format(**named._asdict())
            yield Note(f"{NOT_SCORED}{why} (needs {named.test})", (found == doubt) & stands & ~sexless)


def _cautions(prediction: Prediction) -> Iterator[Note]:
    """Most patients lack several optional blood tests, and a note on each would bury the others."""
    blood = {TESTS[name].concept for name in BLOOD_TESTS}
    names = {each.name for each in prediction.model.inputs if each.concept in blood}
    yield from (note for note in prediction.own_cautions if note.lacking not in names)
    if lacking := [note.rows for note in prediction.own_cautions if note.lacking in names]:
        yield Note("scored without some optional blood tests", np.any(lacking, axis=0))


def _inputs(history: History, at: PersonDays, scope: Scope, values: Mapping[str, Floats]) -> dict[str, Any]:
    """Each input and its date. The eGFR is the last that is known, even if it is too old to be scored."""
    columns: dict[str, Any] = {}
    for name, value in values.items():
        columns[name] = value
        if name in TESTS_OF:
            daily, latest = measurement(history, at, name, scope.equation)
            if name == "egfr":
                latest = daily.latest(at, daily.counts)
                columns[name] = take(daily.value, latest, np.nan)
            is_dated = latest >= 0 if name == "egfr" else ~np.isnan(value)
            columns[f"{name}_date"] = np.where(is_dated, daily.days(latest), np.nan)
        elif name in CONDITIONS:
            columns[f"{name}_date"] = np.where(value == 1, diagnosis_day(history, name)[at.person], np.nan)
        if name == "acr_mg_g":
            columns["acr_source"] = np.where(np.isnan(value), "", rows.acr_source(history, at, scope.equation))
    referred = history.details["referred_day"][at.person]
    return columns | {"referred_date": np.where(referred <= at.day, referred, np.nan)}
