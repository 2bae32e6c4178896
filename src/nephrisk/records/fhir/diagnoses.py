"""A chart's diagnoses and treatments, and the code lists that they are in."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nephrisk.clinical.criteria import REPLACEMENT_LISTS
from nephrisk.records.fhir.chart import Chart
from nephrisk.records.fhir.codes import CODE_LISTS, Diagnosis
from nephrisk.records.fhir.dates import end_day, start_day
from nephrisk.records.fhir.encounters import NEVER_HAPPENED, Encounters, period_of
from nephrisk.records.fhir.resources import CodeableConcept, Condition, Encounter, Period
from nephrisk.records.history import PROBLEM_LIST, UNKNOWN
from nephrisk.records.meanings import LEFT_OUT


class Entry(NamedTuple):
    """A diagnosis or a treatment."""

    day: int
    end_day: int
    code: Diagnosis
    reference: str
    setting: int = UNKNOWN
    confirmed: bool = True


class CodeRow(NamedTuple):
    """A row of a History's codes. `lists` has a bit for each of CODE_LISTS."""

    day: int
    end_day: int
    setting: int
    lists: int
    confirmed: bool
    reference: str


def code_rows(conditions: Iterable[Entry], treatments: Iterable[Entry]) -> Iterator[CodeRow]:
    """A record gives a row for its codes, and an unconfirmed one for its wording. Only Conditions show diseases."""
    for entries, wanted in ((conditions, CODE_LISTS), (treatments, REPLACEMENT_LISTS)):
        for each in entries:
            coded = each.code.lists.intersection(wanted)
            for lists, confirmed in ((coded, each.confirmed), (each.code.worded_lists, False)):
                if lists:
                    bits = sum(1 << CODE_LISTS.index(name) for name in lists)
                    yield CodeRow(each.day, each.end_day, each.setting, bits, confirmed, each.reference)


def read_conditions(chart: Chart, encounters: Encounters) -> Iterator[Entry]:
    """Every Condition but the refuted and the mistaken. One that has resolved is still part of the history."""
    for condition, reference in chart.conditions:
        verification = _words(condition.verification_status)
        if condition.code and not verification & {"refuted", "entered-in-error"}:
            setting, start = _made(chart, encounters, condition)
            is_over = _words(condition.clinical_status) & {"inactive", "remission", "resolved"}
            end = condition.abatement_date_time or (start if is_over else None)
            confirmed = not verification & {"unconfirmed", "provisional", "differential"}
            code = chart.codebook.diagnosis(condition.code)
            yield Entry(start_day(start), end_day(end), code, reference, setting, confirmed)


def _made(chart: Chart, encounters: Encounters, condition: Condition) -> tuple[int, str | None]:
    """Where and when a diagnosis was made. An encounter's dates from that, as its onset is the same at every one."""
    onset = condition.onset_date_time or (condition.onset_period or Period()).start
    categories = {word for each in condition.category for word in _words(each)}
    if "encounter-diagnosis" not in categories or "problem-list-item" in categories:
        return PROBLEM_LIST, onset or condition.recorded_date
    encounter = condition.encounter and chart.resolve(condition.encounter)
    if isinstance(encounter, Encounter) and (place := encounters.named(condition.encounter)):
        setting = UNKNOWN if place.setting == LEFT_OUT else place.setting
        return setting, condition.recorded_date or period_of(encounter)[0] or onset
    return UNKNOWN, condition.recorded_date or onset


def _words(status: CodeableConcept | None) -> set[str]:
    return {text.lower() for text in (status.text, *(each.code for each in status.coding))} if status else set()


def read_treatments(chart: Chart) -> Iterator[Entry]:
    """Procedures, and each encounter's types and reasons."""
    for procedure, reference in chart.procedures:
        if procedure.code and procedure.status not in ("preparation", "not-done", "entered-in-error"):
            period = procedure.performed_period or Period()
            start = procedure.performed_date_time or period.start
            end = period.end or (start if procedure.status in ("completed", "stopped") else None)
            code = chart.codebook.diagnosis(procedure.code, is_procedure=True)
            yield Entry(start_day(start), end_day(end), code, reference)
    for visit, reference in chart.encounters:
        if visit.status not in NEVER_HAPPENED:
            start, end = period_of(visit)
            for concept in (*visit.type, *visit.reason_code):
                yield Entry(start_day(start), end_day(end), chart.codebook.diagnosis(concept), reference)
