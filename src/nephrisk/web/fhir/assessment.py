"""A chart's risks by any Model, or why there are none."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

import numpy as np

from nephrisk.clinical.actions import ACTIONS, Trigger
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS
from nephrisk.errors import InputError
from nephrisk.features.eligibility import doubts_of
from nephrisk.model import Model, Prediction
from nephrisk.model.actions import actions
from nephrisk.model.description import score_words
from nephrisk.model.from_history import concepts_of, measured_concepts, model_tests, scope_of
from nephrisk.model.prediction import SIMULATED
from nephrisk.records.fhir.chart import Chart
from nephrisk.web.fhir.findings import Finding, Findings


class Risk(NamedTuple):
    outcome: str
    horizon: float
    estimate: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class ChartAssessment:
    """Without `risks`, `refusal` says why in a phrase, and `reasons` add to it. `findings` are by concept."""

    model: Model
    subject: str
    day: date
    findings: dict[str, Finding] = field(default_factory=dict)
    risks: list[Risk] = field(default_factory=list)
    score: str = ""
    refusal: str = ""
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    action: str = ""  # one of ACTIONS, as on a worklist; none for someone who is past any risk
    concerns_kidneys: bool = True  # False for someone who has no sign of kidney disease now


def chart_tests(model: Model) -> list[str]:
    """The Model's own tests, and with an eGFR the urine tests too, on which the action rests."""
    tests = model_tests(model)
    return list(dict.fromkeys([*tests, *ALBUMINURIA_TESTS])) if "egfr" in tests else tests


def assess(model: Model, chart: Chart, as_of: date | None = None) -> ChartAssessment:
    """The risks from today, or as they stood on an earlier day."""
    today = date.today()
    if as_of and as_of > today:
        raise InputError("as_of is in the future. Give an earlier day, or leave it out for today.")
    tests, names_equation = chart_tests(model), model.population.egfr_equation is not None
    found = Findings(chart, tests, None if as_of == today else as_of, scope_of(model), names_equation)
    assessment = _assessment((model, chart.patient.reference, as_of or today), found)
    if "egfr" not in tests:
        return assessment
    action = "" if found.is_past_prediction() else _action(assessment, found, chart.codebook.site_map.actions)
    return replace(assessment, action=action, concerns_kidneys=found.concerns_kidneys())


def _action(assessment: ChartAssessment, found: Findings, triggers: Mapping[str, Trigger]) -> str:
    model = assessment.model
    estimates = [each.estimate for each in assessment.risks] or [np.nan] * len(model.outcomes) * len(model.horizons)
    risks = dict(zip(model.outcomes, np.reshape(estimates, (len(model.outcomes), -1, 1)), strict=True))
    doubted = doubts_of(found.history, found.at, measured_concepts(model), scope_of(model))
    return list(ACTIONS)[int(actions(model, found.history, found.at, risks, doubted, triggers)[0])]


def _assessment(heading: tuple[Model, str, date], found: Findings) -> ChartAssessment:
    model, (excluded, records) = heading[0], found.exclusion()
    if excluded:
        return ChartAssessment(*heading, refusal=excluded, reasons=records)

    concepts = concepts_of(model)
    findings = {concept: found.of(concept) for concept in concepts.values()}
    prediction = model.score({name: findings[concept].value for name, concept in concepts.items()})
    notes = list(dict.fromkeys([*(note for each in findings.values() for note in each.notes), *found.notes()]))
    # Someone whom the Model is not for is told so, and not sent for tests.
    refused = [note.reason for note in prediction.refusals if not note.lacking]
    if refused:
        return ChartAssessment(*heading, findings, refusal="; ".join(refused), notes=notes)
    optional = {concepts[each.name] for each in model.inputs if each.if_missing}
    without = [name for name, each in findings.items() if name in optional and each.only_missing]
    notes = [*dict.fromkeys(findings.pop(name).why for name in without), *notes]
    if lacking := [each for each in findings.values() if each.need]:
        needs, reasons = dict.fromkeys(each.need for each in lacking), dict.fromkeys(each.why for each in lacking)
        return ChartAssessment(
            *heading, findings, refusal=f"needs {' and '.join(needs)}", reasons=[*reasons], notes=notes
        )
    cautions = [f"Caution: {note.text}." for note in prediction.cautions if note.text != SIMULATED]
    return ChartAssessment(*heading, findings, list(_risks(prediction)), _score(prediction), notes=cautions + notes)


def _risks(prediction: Prediction) -> Iterator[Risk]:
    for outcome, risks in prediction.risks.items():
        bounds = prediction.bounds.get(outcome)
        for at, horizon in enumerate(prediction.model.horizons):
            interval = (float(bounds[0][at, 0]), float(bounds[1][at, 0])) if bounds else None
            yield Risk(outcome, horizon, float(risks[at, 0]), interval)


def _score(prediction: Prediction) -> str:
    points = prediction.points
    return "" if points is None else f"Score: {score_words(prediction.model, float(points[0]))}."
