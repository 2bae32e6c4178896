"""A chart's risks by any Model, or why there are none."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from nephrisk.clinical.lab_tests import TESTS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.errors import InputError
from nephrisk.features.predictors import PREDICTORS, TESTS_OF
from nephrisk.model import Input, Model, Prediction
from nephrisk.model.description import score_words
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


def unreadable_inputs(model: Model) -> list[str]:
    """The inputs that name no clinical concept that can be read from FHIR."""

    def readable(each: Input) -> bool:
        concept = CONCEPTS[str(each.concept)] if each.concept in PREDICTORS else None
        return concept is not None and (each.kind, each.unit) == (concept.kind, concept.unit)

    return [each.name for each in model.inputs if not readable(each)]


def loinc_codes(model: Model) -> list[str]:
    return [code for test in _tests(model) for code in TESTS[test].loinc]


def _concepts(model: Model) -> dict[str, str]:
    """The concept behind each input, and behind each other limit on who the Model is for."""
    inputs = {each.name: str(each.concept) for each in model.inputs}
    return inputs | {each.input: each.input for each in model.population.limits if each.input not in inputs}


def _tests(model: Model) -> list[str]:
    return list(dict.fromkeys(test for concept in _concepts(model).values() for test in TESTS_OF.get(concept, ())))


def assess(model: Model, chart: Chart, as_of: date | None = None) -> ChartAssessment:
    """The risks from today, or as they stood on an earlier day."""
    today = date.today()
    if as_of and as_of > today:
        raise InputError("as_of is in the future. Give an earlier day, or leave it out for today.")
    heading = (model, chart.patient.reference, as_of or today)
    equation = model.population.egfr_equation
    found = Findings(chart, _tests(model), None if as_of == today else as_of, equation, _egfr_ceiling(model))
    excluded, records = found.exclusion()
    if excluded:
        return ChartAssessment(*heading, refusal=excluded, reasons=records)

    concepts = _concepts(model)
    findings = {concept: found.of(concept) for concept in concepts.values()}
    prediction = model.score({name: findings[concept].value for name, concept in concepts.items()})
    notes = list(dict.fromkeys([*(note for each in findings.values() for note in each.notes), *found.notes()]))
    # Someone whom the Model is not for is told so, and not sent for tests.
    missing = {f"{name} is missing" for name in concepts}
    refused = [note.reason for note in prediction.refusals if note.reason not in missing]
    if refused:
        return ChartAssessment(*heading, findings, refusal="; ".join(refused), notes=notes)
    if lacking := [each for each in findings.values() if each.need]:
        needs, reasons = dict.fromkeys(each.need for each in lacking), dict.fromkeys(each.why for each in lacking)
        return ChartAssessment(
            *heading, findings, refusal=f"needs {' and '.join(needs)}", reasons=[*reasons], notes=notes
        )
    cautions = [f"Caution: {note.text}." for note in prediction.cautions if note.text != SIMULATED]
    return ChartAssessment(*heading, findings, list(_risks(prediction)), _score(prediction), notes=cautions + notes)


def _egfr_ceiling(model: Model) -> float:
    limits = [each for each in model.population.limits if _concepts(model)[each.input] == "egfr"]
    tops = [max(math.inf if high is None else high for _, high in each.ranges) for each in limits]
    return min(tops, default=math.inf)


def _risks(prediction: Prediction) -> Iterator[Risk]:
    for outcome, risks in prediction.risks.items():
        bounds = prediction.bounds.get(outcome)
        for at, horizon in enumerate(prediction.model.horizons):
            interval = (float(bounds[0][at, 0]), float(bounds[1][at, 0])) if bounds else None
            yield Risk(outcome, horizon, float(risks[at, 0]), interval)


def _score(prediction: Prediction) -> str:
    points = prediction.points
    return "" if points is None else f"Score: {score_words(prediction.model, float(points[0]))}."
