"""A ChartAssessment in words, and as FHIR."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Any, NamedTuple

import pandas as pd

from nephrisk import __version__
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model import Model, outcome_label
from nephrisk.model.description import interval_words, percent
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.web.fhir.assessment import ChartAssessment, Risk
from nephrisk.words import years


def risk_words(risk: Risk) -> str:
    return f"{percent(risk.estimate)} {interval_words(*risk.interval) if risk.interval else ''}".strip()


def input_rows(assessment: ChartAssessment) -> list[tuple[str, str, str]]:
    """The label, value and date of each input that was found."""
    found = {concept: each for concept, each in assessment.findings.items() if each.shown}
    return [(CONCEPTS[concept].label, each.shown, str(each.day or "")) for concept, each in found.items()]


class Credits(NamedTuple):
    """What every answer says of its Model. The id takes a while to work out."""

    model_id: str
    identity: str
    small_print: list[str]


def credits_of(model: Model) -> Credits:
    model_id = model.id
    identity = _identity(model, model_id)
    return Credits(model_id, identity, _small_print(model, identity))


def _identity(model: Model, model_id: str) -> str:
    """What tells one Model from another of the same name."""
    origin = model.origin
    made = " ".join(filter(None, [origin.made, origin.software and f"with {origin.software}"]))
    facts = [f"id {model_id}", origin.source.rstrip("."), origin.period, made and f"made {made}"]
    if any(map(model.is_recalibrated, model.outcomes)):
        facts.append("recalibrated")
    return f"{model.name} ({'; '.join(filter(None, [*facts, f'run by nephrisk {__version__}']))})"


def _small_print(model: Model, identity: str) -> list[str]:
    simulated = ["The model was trained on SIMULATED data. Not for real patients."] if model.origin.simulated else []
    failures = [f"Where it failed in testing: {each}" for each in model.failures]
    who = f"Who the model is for: {model.population.description}"
    texts = [*simulated, who, *failures, f"Model: {identity}", "Research software, not a cleared medical device"]
    return [f"{text.rstrip('.')}." for text in texts]


def risk_assessment(assessment: ChartAssessment, about: Credits | None = None) -> dict[str, Any]:
    about = about or credits_of(assessment.model)
    inputs = [
        f"{label} ({day}): {value}." if day else f"{label}: {value}." for label, value, day in input_rows(assessment)
    ]
    notes = [*inputs, assessment.score, *assessment.notes, *about.small_print]
    cited = dict.fromkeys(reference for each in assessment.findings.values() for reference in each.basis if reference)
    return {
        "resourceType": "RiskAssessment",
        "status": "final",
        "method": {"text": f"nephrisk model {about.identity}"},
        "subject": {"reference": assessment.subject}
        if assessment.subject
        else {"display": "The Patient in the Bundle"},
        "occurrenceDateTime": str(assessment.day),
        **({"basis": [{"reference": reference} for reference in cited]} if cited else {}),
        "prediction": [_prediction(risk, assessment.day) for risk in assessment.risks],
        "note": [{"text": text} for text in notes if text],
    }


def _prediction(risk: Risk, day: date) -> dict[str, Any]:
    # FHIR defines probabilityDecimal as a percentage, and whenRange as the patient's ages.
    return {
        "outcome": {"text": outcome_label(risk.outcome)},
        "probabilityDecimal": round(100 * risk.estimate, 6),
        "whenPeriod": {"start": str(day), "end": str(_after(day, risk.horizon))},
        "rationale": f"Within {years(risk.horizon)}: {risk_words(risk)}. probabilityDecimal is a percentage.",
    }


def _after(day: date, horizon: float) -> date:
    anniversary = (pd.Timestamp(day) + pd.DateOffset(years=int(horizon))).date()
    return anniversary + timedelta(days=round(horizon % 1 * DAYS_PER_YEAR))


def operation_outcome(code: str, errors: Iterable[str], notes: Iterable[str] = ()) -> dict[str, Any]:
    """`code` is one of FHIR's issue types."""
    issues = [{"severity": "error", "code": code, "details": {"text": text}} for text in errors]
    issues += [{"severity": "information", "code": "informational", "details": {"text": text}} for text in notes]
    return {"resourceType": "OperationOutcome", "issue": issues}
