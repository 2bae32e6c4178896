"""CDS Hooks: discovery, and a patient-view service."""

from collections.abc import Awaitable, Mapping
from typing import Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from nephrisk.clinical.lab_tests import TESTS
from nephrisk.errors import InputError
from nephrisk.model import Model, outcome_label
from nephrisk.records.fhir.chart import is_partial
from nephrisk.records.fhir.codes import Codebook
from nephrisk.records.fhir.resources import AnyResource, Element, Patient, Resource
from nephrisk.records.site_map import SiteMap
from nephrisk.web.fhir import Bundle, IncompleteError, assess, read_chart
from nephrisk.web.fhir.assessment import chart_tests
from nephrisk.web.fhir.output import Credits
from nephrisk.web.service.bodies import JsonRoute, off_loop
from nephrisk.web.service.cards import card
from nephrisk.web.service.failures import Failure, documented
from nephrisk.web.service.fetching import FhirServers, next_link

SERVICE = "nephrisk"

_PATIENT_ID = "{{context.patientId}}"
_BYTES_AN_ENTRY = 700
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


class Authorization(Element, alias_generator=None):
    access_token: str = ""


class HookRequest(Element):
    """`fhirServer` is called only if the service was started with that address."""

    hook: Literal["patient-view"]
    hook_instance: str
    context: Context
    prefetch: Prefetch | None = None
    fhir_server: str | None = None
    fhir_authorization: Authorization | None = None


def router(model: Model, about: Credits, codebook: Codebook, servers: FhirServers) -> APIRouter:
    routes = APIRouter(route_class=JsonRoute, tags=["CDS Hooks"])
    # The templates may have to be typed in by hand, so they leave out the code system.
    templates, queries = (_queries(model, codebook.site_map, system) for system in ("", "http://loinc.org%7C"))
    outcomes = " and ".join(map(outcome_label, model.outcomes))
    service = {
        "hook": "patient-view",
        "id": SERVICE,
        "title": f"Risk of {outcomes}",
        "description": " ".join([f"Gives the risk of {outcomes}, by {model.name}.", *about.small_print]),
        "prefetch": templates,
        "usageRequirements": "Send fhirServer and fhirAuthorization, with which what prefetch lacks is fetched."
        if servers
        else "Send every prefetch key, with all pages of its results. No FHIR server is called.",
    }
    failures = documented()
    failures[412] = {"description": "Part of the chart is missing, and could not be fetched.", "model": Failure}

    def cards(call: HookRequest, given: Mapping[str, Resource | None]) -> JSONResponse:
        chart = read_chart(filter(None, given.values()), [_TYPES[key] for key in given], codebook)
        if chart.patient.resource.id != call.context.patient_id.removeprefix("Patient/"):
            raise InputError(
                "The Patient that was given is not the one in context.patientId. Send that patient's data."
            )
        assessment = assess(model, chart)
        return JSONResponse({"cards": [card(assessment, about)] if assessment.concerns_kidneys else []})

    async def cards_after_fetching(call: HookRequest, given: dict[str, Any], lacking: list[str]) -> JSONResponse:
        patient = quote(call.context.patient_id.removeprefix("Patient/"), safe="")
        token = call.fhir_authorization.access_token if call.fhir_authorization else ""
        asked = {key: queries[key].replace(_PATIENT_ID, patient) for key in lacking}
        first_pages = {key: given[key] for key in lacking if _is_first_page(given[key])}
        given |= await servers.fetch(call.fhir_server or "", token, asked, first_pages)
        entries = sum(len(each.entry) for each in given.values() if isinstance(each, Bundle))
        return await off_loop(entries * _BYTES_AN_ENTRY, lambda: cards(call, given))

    @routes.get("/cds-services", summary="Discovery")
    async def discover() -> dict[str, Any]:
        return {"services": [service]}

    @routes.post(f"/cds-services/{SERVICE}", response_model=None, responses=failures, summary="The patient-view card")
    def patient_view(request: Request, body: HookRequest) -> JSONResponse | Awaitable[JSONResponse]:
        """A card with the action and the risks, or why there is no risk. None for someone without kidney disease."""
        prefetch = body.prefetch or Prefetch()
        given = {key: getattr(prefetch, key) for key in templates}
        lacking = [key for key in given if key not in prefetch.model_fields_set or not _is_whole(key, given[key])]
        if not lacking:
            return cards(body, given)
        if not servers:
            raise IncompleteError(
                f"These were not prefetched, or not with all their pages: {', '.join(lacking)}. Send every prefetch "
                "key that /cds-services lists, or start the service with --fhir-server, so that it can fetch them."
            )
        return cards_after_fetching(body, given, lacking)

    return routes


def _queries(model: Model, site_map: SiteMap, system: str) -> dict[str, str]:
    search = f"?patient={_PATIENT_ID}&_count=1000"
    queries = {key: kind + search for key, kind in _TYPES.items()} | {"patient": f"Patient/{_PATIENT_ID}"}
    if not (tests := chart_tests(model)):
        del queries["observations"]
    elif set(tests).isdisjoint(site_map.tests.values()):
        queries["observations"] += "&code=" + ",".join(system + code for test in tests for code in TESTS[test].loinc)
    else:  # a map may name a test by its wording, for which there is no search
        queries["observations"] += "&category=laboratory"
    return queries


def _is_whole(key: str, value: Resource | None) -> bool:
    if isinstance(value, Bundle):
        return not is_partial(value)
    return isinstance(value, Patient) if key == "patient" else value is None


def _is_first_page(value: Resource | None) -> bool:
    return isinstance(value, Bundle) and bool(next_link(value)) and not value.has_link("previous", "prev")
