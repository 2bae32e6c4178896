"""FHIR: a patient's Bundle in, a RiskAssessment out."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request

from nephrisk.errors import InputError
from nephrisk.model import Model
from nephrisk.web.fhir import Bundle, assess, operation_outcome, read_chart, risk_assessment
from nephrisk.web.service.bodies import JsonRoute
from nephrisk.web.service.failures import FhirResponse, documented

AsOf = Annotated[
    str | None,
    Query(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$", description="Judge the chart as it stood on this day, not today."),
]


def router(model: Model) -> APIRouter:
    routes = APIRouter(route_class=JsonRoute, responses=documented(fhir=True), tags=["FHIR R4"])

    @routes.post("/fhir/risk-assessment", response_class=FhirResponse, summary="A RiskAssessment from a Bundle")
    async def assess_bundle(
        request: Request, bundle: Annotated[Bundle, Body(media_type=FhirResponse.media_type)], as_of: AsOf = None
    ) -> FhirResponse:
        """`probabilityDecimal` is a percentage. With no risk to give, the answer is 422 and an OperationOutcome."""
        if set(request.query_params) - {"as_of"}:  # a misspelled as_of would be taken for today
            raise InputError("The only parameter is as_of, as in ?as_of=2024-06-30. Leave out any other.")
        assessment = assess(model, read_chart([bundle]), _day(as_of))
        if assessment.risks:
            return FhirResponse(risk_assessment(assessment))
        errors = [f"No risk estimate: {assessment.refusal}.", *assessment.reasons]
        return FhirResponse(operation_outcome("business-rule", errors, assessment.notes), 422)

    return routes


def _day(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise InputError("as_of is not a day in the calendar. Write it as YYYY-MM-DD.") from None
