"""Diagnoses, and the things that rule out any risk: dialysis, a transplant and death."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from nephrisk.clinical.criteria import CHRONIC_DAYS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.web.fhir.chart import Chart, Record
from nephrisk.web.fhir.codes import DIAGNOSES, has_icd, is_opaque, known_codes
from nephrisk.web.fhir.findings import Finding, Moment
from nephrisk.web.fhir.resources import CodeableConcept, Condition, Period, first_day, last_day
from nephrisk.web.fhir.results import NEVER_HAPPENED
from nephrisk.words import listed


@dataclass(frozen=True)
class Event:
    """A diagnosis or treatment. Without an `end`, it may still be going on."""

    code: CodeableConcept
    reference: str
    start: date | None
    end: date | None
    confirmed: bool = True

    @classmethod
    def of(
        cls, code: CodeableConcept, reference: str, start: str | None, end: str | None, confirmed: bool = True
    ) -> "Event":
        return cls(code, reference, first_day(start) if start else None, last_day(end) if end else None, confirmed)


def diagnoses(chart: Chart, moment: Moment) -> list[Event]:
    """Every Condition but the refuted and the mistaken. One that has resolved is still part of the history."""
    events = map(_diagnosis, chart.conditions)
    return [each for each in events if each and moment.knows(each.start)]


def _diagnosis(record: Record[Condition]) -> Event | None:
    condition = record.resource
    verification = _status(condition.verification_status)
    if not condition.code or verification & {"refuted", "entered-in-error"}:
        return None
    onset = condition.onset_date_time or (condition.onset_period or Period()).start or condition.recorded_date
    over = _status(condition.clinical_status) & {"inactive", "remission", "resolved"}
    end = condition.abatement_date_time or (onset if over else None)
    confirmed = not verification & {"unconfirmed", "provisional", "differential"}
    return Event.of(condition.code, record.reference, onset, end, confirmed)


def _status(status: CodeableConcept | None) -> set[str]:
    return {text.lower() for text in (status.text, *(each.code for each in status.coding))} if status else set()


def _treatments(chart: Chart) -> Iterator[Event]:
    for record in chart.procedures:
        procedure, period = record.resource, record.resource.performed_period or Period()
        if procedure.code and procedure.status not in ("preparation", "not-done", "entered-in-error"):
            start = procedure.performed_date_time or period.start
            end = period.end or (start if procedure.status in ("completed", "stopped") else None)
            yield Event.of(procedure.code, record.reference, start, end)
    for visit in chart.encounters:
        encounter, period = visit.resource, visit.resource.period or Period()
        end = period.end or (period.start if encounter.status == "finished" else None)
        if encounter.status not in NEVER_HAPPENED:
            codes = encounter.type + encounter.reason_code
            yield from (Event.of(code, visit.reference, period.start, end) for code in codes)


def exclusion(chart: Chart, conditions: list[Event], moment: Moment) -> tuple[str, list[Event]]:
    """Why no Model is for this patient, if so, and the records that show it. Here a doubtful record counts."""
    patient = chart.patient.resource
    if patient.deceased_boolean or (patient.deceased_date_time and moment.knows(first_day(patient.deceased_date_time))):
        return "the patient has died", []
    events = conditions + [each for each in _treatments(chart) if moment.knows(each.start)]

    def showing(name: str) -> list[Event]:
        return [each for each in events if DIAGNOSES[name].is_coded(each.code) or DIAGNOSES[name].is_worded(each.code)]

    if transplant := showing("transplant"):
        return "the record shows a kidney transplant", transplant
    if failure := showing("kidney_failure"):
        return "the record shows dialysis or end-stage kidney disease", failure
    # Dialysis for an acute injury is brief, and long over by the time that CKD can be judged.
    if dialysis := showing("dialysis"):
        last = max(each.end or moment.day for each in dialysis)
        first = min(each.start or last for each in dialysis)
        if moment.days_since(last) <= CHRONIC_DAYS or (last - first).days > CHRONIC_DAYS:
            return "the record shows dialysis", dialysis
    return "", []


def cited(events: list[Event]) -> str:
    """Such as "Condition/7, Condition/9 and 2 more"."""
    names = [each.reference or "a resource without an id" for each in events[:3]]
    return listed(names + [f"{len(events) - 3} more"] * (len(events) > 3))


def has(concept: str, chart: Chart, conditions: list[Event]) -> Finding:
    """Yes, by a code. No, only from a list of diagnoses that can be read."""
    diagnosis, label = DIAGNOSES[concept], CONCEPTS[concept].label.lower()
    coded = [each for each in conditions if diagnosis.is_coded(each.code)]
    if confirmed := [each for each in coded if each.confirmed]:
        first = min(confirmed, key=lambda each: each.start or date.max)
        return Finding("yes", "yes", first.start, (first.reference,))
    need = "a coded list of diagnoses"
    if "Condition" not in chart.listed:
        return Finding(need=need, why="No Condition was sent, which does not show that the patient has none.")
    # An ICD code settles the matter, as those lists are whole.
    unsettled = [each for each in conditions if each.confirmed and not has_icd(each.code)]
    if worded := [each for each in unsettled if diagnosis.is_worded(each.code)]:
        why = f"Worded like {label}, but without a code that is known for it: {cited(worded)}."
        return Finding(need=need, why=f"{why} An ICD coding in the same Condition settles it.")
    if opaque := [each for each in unsettled if is_opaque(each.code)]:
        why = f"Without wording or a code that is known, so it could be any diagnosis: {cited(opaque)}."
        return Finding(need=need, why=f"{why} Send the code's display, or an ICD coding in the same Condition.")
    uncoded = sum(not any(known_codes(each.code)) for each in conditions)
    if uncoded and uncoded == len(conditions):
        return Finding(need=need, why="No diagnosis has an ICD or SNOMED CT code.")
    notes = [f"An unconfirmed diagnosis of {label} is not counted."] * bool(coded)
    notes += [f"Diagnoses without an ICD or SNOMED CT code are not counted ({uncoded})."] * bool(uncoded)
    return Finding("no", "none recorded", notes=tuple(notes))
