"""CDS Hooks: discovery, and a patient-view service that works from prefetched data alone."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from fastapi import APIRouter, HTTPException
from fastapi.responses import JSONResponse

from nephrisk.errors import InputError
from nephrisk.model import Model, outcome_label
from nephrisk.model.description import marked_outcome, percent
from nephrisk.records.fhir.resources import AnyResource, Element, Patient, Resource
from nephrisk.web.fhir import Bundle, Chart, ChartAssessment, IncompleteError, assess, read_chart
from nephrisk.web.fhir.assessment import loinc_codes
from nephrisk.web.fhir.output import input_rows, risk_words, small_print
from nephrisk.web.service.bodies import JsonRoute
from nephrisk.web.service.failures import Failure, documented
from nephrisk.words import years

SERVICE = "nephrisk"
LONGEST_SUMMARY = 139

_TYPES = {
    "patient": "Patient",
    "observations": "Observation",
    "conditions": "Condition",
    "procedures": "Procedure",
    "encounters": "Encounter",
}


class Context(Element):
    patient_id: str


class Prefetch(Element):
    """A key that is absent was not fetched. One that is null was, and the patient has no such data."""

    patient: AnyResource | None = None
    observations: AnyResource | None = None
    conditions: AnyResource | None = None
    procedures: AnyResource | None = None
    encounters: AnyResource | None = None


class HookRequest(Element):
    """`fhirServer` and `fhirAuthorization` are passed over: the service calls no address."""

    hook: Literal["patient-view"]
    hook_instance: str
    context: Context
    prefetch: Prefetch | None = None


def router(model: Model) -> APIRouter:
    routes = APIRouter(route_class=JsonRoute, tags=["CDS Hooks"])
    templates = _templates(model)
    outcomes = " and ".join(map(outcome_label, model.outcomes))
    service = {
        "hook": "patient-view",
        "id": SERVICE,
        "title": f"Risk of {outcomes}",
        "description": " ".join([f"Gives the risk of {outcomes}, by {model.name}.", *small_print(model)]),
        "prefetch": templates,
        "usageRequirements": "Send every prefetch key, with all pages of its results. No FHIR server is called.",
    }
    failures = documented()
    failures[412] = {"description": "Prefetched data are missing or partial.", "model": Failure}

    @routes.get("/cds-services", summary="Discovery")
    async def discover() -> dict[str, Any]:
        return {"services": [service]}

    @routes.post(f"/cds-services/{SERVICE}", responses=failures, summary="The patient-view card")
    async def patient_view(call: HookRequest) -> JSONResponse:
        """One card: the risks and their inputs, or why there is no risk and which test is needed."""
        try:
            chart = _chart(call.prefetch or Prefetch(), templates)
        except IncompleteError as error:
            raise HTTPException(412, str(error)) from None
        if chart.patient.resource.id != call.context.patient_id.removeprefix("Patient/"):
            raise InputError("The prefetched Patient is not the one in context.patientId. Send that patient's data.")
        return JSONResponse({"cards": [card(assess(model, chart))]})

    return routes


def _templates(model: Model) -> dict[str, str]:
    search = "?patient={{context.patientId}}&_count=1000"
    templates = {key: kind + search for key, kind in _TYPES.items()} | {"patient": "Patient/{{context.patientId}}"}
    if codes := loinc_codes(model):
        templates["observations"] += "&code=" + ",".join(f"http://loinc.org|{code}" for code in codes)
    else:
        del templates["observations"]
    return templates


def _chart(prefetch: Prefetch, keys: Iterable[str]) -> Chart:
    given: dict[str, Resource | None] = {key: getattr(prefetch, key) for key in keys}

    def fetched(key: str, value: Resource | None) -> bool:
        if value is None:
            return key in prefetch.model_fields_set and key != "patient"
        return isinstance(value, Bundle) or (key == "patient" and isinstance(value, Patient))

    if absent := [key for key, value in given.items() if not fetched(key, value)]:
        raise IncompleteError(
            f"These were not prefetched: {', '.join(absent)}. The service calls no FHIR server, so send every "
            "prefetch key that /cds-services lists."
        )
    return read_chart(filter(None, given.values()), searched=[_TYPES[key] for key in given])


def card(assessment: ChartAssessment) -> dict[str, Any]:
    model, risks = assessment.model, assessment.risks
    if risks:
        last = [each for each in risks if each.horizon == model.horizons[-1]]
        figures = ", ".join(f"{marked_outcome(model, each.outcome)} {percent(each.estimate)}" for each in last)
        summary = f"Risk within {years(model.horizons[-1])}: {figures}"
        header = ["Within", *(marked_outcome(model, name).capitalize() for name in model.outcomes)]
        rows = [[years(at), *(risk_words(each) for each in risks if each.horizon == at)] for at in model.horizons]
        blocks = [_table(header, rows), _text(assessment.score)]
    else:
        summary = f"No risk estimate: {assessment.refusal}"
        blocks = [_text(text) for text in (f"{summary}.", *assessment.reasons)]
    if inputs := input_rows(assessment):
        blocks.append(_table(["Input", "Value", "Date"], inputs))
    blocks.append("\n".join(f"- {_text(note)}" for note in assessment.notes))
    blocks.append(_text(" ".join(small_print(model))))
    if model.origin.simulated:
        summary = f"SIMULATED model, not for real patients. {summary}"
    if len(summary) > LONGEST_SUMMARY:  # cut between words, never within a figure
        summary = summary[: LONGEST_SUMMARY - 1].rpartition(" ")[0] + "…"
    return {
        "summary": summary,
        "indicator": "info",
        "source": {"label": f"nephrisk: {model.name}"},
        "detail": "\n\n".join(filter(None, blocks)),
    }


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(_text, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _text(words: str) -> str:
    """Words that stay words in Markdown."""
    return re.sub(r"[\\`*_\[\]<>|~#&]", r"\\\g<0>", " ".join(words.split()))
