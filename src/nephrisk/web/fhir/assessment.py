"""A chart's risks by any Model, or why there are none."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from nephrisk.clinical.egfr import USUAL_EQUATION
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.errors import InputError
from nephrisk.model import Input, Model, Prediction
from nephrisk.model.description import score_words
from nephrisk.model.prediction import SIMULATED
from nephrisk.stats.survival.follow_up import DAYS_PER_YEAR
from nephrisk.web.fhir import history, labs
from nephrisk.web.fhir.chart import Chart
from nephrisk.web.fhir.codes import BLOOD_TESTS, DIAGNOSES, LOINC, TESTS_OF, is_opaque
from nephrisk.web.fhir.findings import Finding, Moment
from nephrisk.web.fhir.resources import Patient, first_day, last_day
from nephrisk.web.fhir.results import Results, read_results

_READABLE = {"age", "sex", *TESTS_OF, *DIAGNOSES} & set(CONCEPTS)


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
        concept = CONCEPTS[str(each.concept)] if each.concept in _READABLE else None
        return concept is not None and (each.kind, each.unit) == (concept.kind, concept.unit)

    return [each.name for each in model.inputs if not readable(each)]


def loinc_codes(model: Model) -> list[str]:
    return [code for test in _tests(model) for code in LOINC[test]]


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
    moment = Moment(as_of or today, past=as_of not in (None, today))
    heading = (model, chart.patient.reference, moment.day)
    conditions = history.diagnoses(chart, moment)
    excluded, records = history.exclusion(chart, conditions, moment)
    if excluded:
        return ChartAssessment(
            *heading, refusal=excluded, reasons=[f"See {history.cited(records)}."] if records else []
        )

    results = read_results(chart, _tests(model), moment)
    concepts = _concepts(model)
    findings = {each: _find(each, model, chart, moment, results, conditions) for each in concepts.values()}
    prediction = model.score({name: findings[concept].value for name, concept in concepts.items()})
    notes = [note for each in findings.values() for note in each.notes]
    notes += [f"Left out: {count} result{'s' * (count > 1)} {reason}." for reason, count in results.left_out.items()]
    notes = list(dict.fromkeys([*notes, *_unchecked(chart, conditions)]))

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


def _find(
    concept: str, model: Model, chart: Chart, moment: Moment, results: Results, conditions: list[history.Event]
) -> Finding:
    patient = chart.patient.resource
    if concept in BLOOD_TESTS:
        return labs.blood_test(concept, results.outpatient, moment)
    if concept == "acr_mg_g":
        return labs.albuminuria(results, moment)
    if concept in DIAGNOSES:
        return history.has(concept, chart, conditions)
    birth = _birth(patient)
    if concept != "age" and patient.gender not in CONCEPTS["sex"].levels:
        return Finding(need="the patient's sex", why="The patient's gender is not recorded as female or male.")
    if concept == "sex":
        return Finding(patient.gender, patient.gender)
    if birth is None:
        return Finding(need="the patient's birth date", why="No birth date is recorded.")
    if concept == "age":
        age = moment.days_since(birth) / DAYS_PER_YEAR
        exact = patient.birth_date and patient.birth_date.startswith(str(birth))
        return Finding(age, f"{age:.1f} years", notes=() if exact else ("Age is from a birth date that has no day.",))
    equation = model.population.egfr_equation
    days, unfit = (
        labs.daily_egfr(each, birth, patient.gender == "male", equation or USUAL_EQUATION)
        for each in (results.outpatient, results.unfit)
    )
    return labs.unless_worse_since(labs.egfr(results.outpatient, days, moment, equation, _egfr_ceiling(model)), unfit)


def _birth(patient: Patient) -> date | None:
    """A bare year or month counts from its middle."""
    if patient.birth_date is None:
        return None
    first = first_day(patient.birth_date)
    return first + (last_day(patient.birth_date) - first) // 2


def _egfr_ceiling(model: Model) -> float:
    limits = [each for each in model.population.limits if _concepts(model)[each.input] == "egfr"]
    tops = [max(math.inf if high is None else high for _, high in each.ranges) for each in limits]
    return min(tops, default=math.inf)


def _unchecked(chart: Chart, conditions: list[history.Event]) -> Iterator[str]:
    if "Condition" not in chart.listed:
        yield "No Condition was sent, so dialysis and a transplant are not ruled out."
    if opaque := [each for each in conditions if is_opaque(each.code)]:
        yield f"Without wording or a known code, so not ruled out as dialysis or a transplant: {history.cited(opaque)}."
    if "Encounter" not in chart.listed:
        yield "No Encounter was sent, so results that name none are taken for an outpatient's."


def _risks(prediction: Prediction) -> Iterator[Risk]:
    for outcome, risks in prediction.risks.items():
        bounds = prediction.bounds.get(outcome)
        for at, horizon in enumerate(prediction.model.horizons):
            interval = (float(bounds[0][at, 0]), float(bounds[1][at, 0])) if bounds else None
            yield Risk(outcome, horizon, float(risks[at, 0]), interval)


def _score(prediction: Prediction) -> str:
    points = prediction.points
    return "" if points is None else f"Score: {score_words(prediction.model, float(points[0]))}."
