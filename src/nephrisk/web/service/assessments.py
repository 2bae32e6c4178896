"""FHIR: a patient's Bundle in, a RiskAssessment out."""

import re
from contextlib import suppress
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Body, Request

from nephrisk.errors import InputError
from nephrisk.model import Model
from nephrisk.records.fhir.codes import Codebook
from nephrisk.web.fhir import Bundle, assess, operation_outcome, read_chart, risk_assessment
from nephrisk.web.fhir.output import Credits
from nephrisk.web.service.bodies import JsonRoute
from nephrisk.web.service.failures import FhirResponse, documented

_DAY = "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"
_AS_OF = {
    "name": "as_of",
    "in": "query",
    "description": "Judge the chart as it stood on this day, not today.",
    "schema": {"type": "string", "pattern": _DAY},
}


def router(model: Model, about: Credits, codebook: Codebook) -> APIRouter:
    routes = APIRouter(route_class=JsonRoute, responses=documented(fhir=True), tags=["FHIR R4"])

    @routes.post(
        "/fhir/risk-assessment",
        response_class=FhirResponse,
        summary="A RiskAssessment from a Bundle",
        openapi_extra={"parameters": [_AS_OF]},
    )
    def assess_bundle(
        request: Request, body: Annotated[Bundle, Body(media_type=FhirResponse.media_type)]
    ) -> FhirResponse:
        """`probabilityDecimal` is a percentage. With no risk to give, the answer is 422 and an OperationOutcome."""
        if set(request.query_params) - {"as_of"}:  # a misspelled as_of would be taken for today
            raise InputError("The only parameter is as_of, as in ?as_of=2024-06-30. Leave out any other.")
        as_of = request.query_params.get("as_of")
        assessment = assess(model, read_chart([body], codebook=codebook), None if as_of is None else _day(as_of))
        if assessment.risks:
            return FhirResponse(risk_assessment(assessment, about))
        errors = [f"No risk estimate: {assessment.refusal}.", *assessment.reasons]
        return FhirResponse(operation_outcome("business-rule", errors, assessment.notes), 422)

    return routes


def _day(text: str) -> date:
    with suppress(ValueError):
        if re.fullmatch(_DAY, text):
            return date.fromisoformat(text)
    raise InputError("as_of is not a day in the calendar. Write it as YYYY-MM-DD.")
