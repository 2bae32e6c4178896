"""One patient's chart as a History, with the resources behind its rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nephrisk.clinical.criteria import REPLACEMENT_LISTS
from nephrisk.clinical.diagnosis_words import is_worded
from nephrisk.records.fhir.chart import Chart
from nephrisk.records.fhir.codes import CODE_LISTS, lists_of, wording
from nephrisk.records.fhir.encounters import NEVER_HAPPENED, period_of, setting_of, stays
from nephrisk.records.fhir.resources import CodeableConcept, Condition, Encounter, Period, first_day, last_day
from nephrisk.records.fhir.results import Result, read_results
from nephrisk.records.history import (
    NEVER,
    PROBLEM_LIST,
    REGISTERED_DIALYSIS,
    SIGNS,
    TEST_NUMBERS,
    UNKNOWN,
    Codes,
    Events,
    History,
    Results,
    Visits,
    as_day,
)

UNDATED = -NEVER
_WORDED_LISTS = ("kidney_transplant", "eskd", "dialysis")
Kind = TypeVar("Kind", bound=Events)


class Entry(NamedTuple):
    """A diagnosis or a treatment."""

    day: int
    end_day: int
    code: CodeableConcept
    reference: str
    setting: int = UNKNOWN
    confirmed: bool = True


@dataclass(frozen=True)
class ChartHistory:
    """`results` and `code_references` go row by row with the History's results and codes."""

    history: History
    day: int  # on which to judge it
    results: list[Result]
    code_references: list[str]
    conditions: list[Entry]
    left_out: Counter[str]  # how many results are not in the History, by reason


def chart_history(chart: Chart, tests: Collection[str], as_of: date | None = None) -> ChartHistory:
    """The chart as it stood on an earlier day; or today, when every diagnosis and death counts, whatever its date."""
    day, patient = as_day(as_of or date.today()), chart.patient.resource
    # It may already be tomorrow in the time zone in which a result is dated.
    results, left_out = read_results(chart, tests, day if as_of else day + 1, past=bool(as_of))
    day = max([day, *(each.day for each in results)])

    def known(entries: Iterator[Entry]) -> list[Entry]:
        return [each._replace(day=min(each.day, day)) for each in entries if each.day <= day or not as_of]

    conditions = known(_conditions(chart))
    codes = sorted(_codes(conditions, known(_treatments(chart))))
    death_day = UNDATED if patient.deceased_boolean else NEVER
    if patient.deceased_date_time:
        death_day = min(death_day, _start(patient.deceased_date_time), NEVER if as_of else day)
    readings = [(r.day, TEST_NUMBERS[r.test], r.reading.value, SIGNS[r.reading.comparator], r.setting) for r in results]
    history = History(
        birth_day=np.array([_birth_day(patient.birth_date)], float),
        male=np.array([{"female": 0, "male": 1}.get(patient.gender, np.nan)], float),
        death_day=np.array([death_day]),
        results=_events(Results, readings),
        codes=_events(Codes, codes),
        code_lists=(*CODE_LISTS, REGISTERED_DIALYSIS),
        visits=_events(Visits, sorted((_start(start), _end(end), setting) for setting, start, end in stays(chart))),
    )
    return ChartHistory(history, day, results, [row[-1] for row in codes], conditions, left_out)


def _events(kind: type[Kind], rows: Sequence[tuple[Any, ...]]) -> Kind:
    """From rows in order of day, which begin with their kind's fields after `person`."""
    columns = [np.array(column) for _, column in zip(fields(kind)[1:], zip(*rows, strict=True), strict=False)]
    return kind(np.zeros(len(rows), np.int64), *columns) if rows else kind.none()


def _start(text: str | None) -> int:
    return max(min(as_day(first_day(text)), NEVER), UNDATED) if text else UNDATED


def _end(text: str | None) -> int:
    return min(as_day(last_day(text)), NEVER) if text else NEVER


def _birth_day(text: str | None) -> float:
    """A bare year counts from 1 July, and a bare month from its 15th."""
    return _start(text + {4: "-07-01", 7: "-15"}.get(len(text), "")) if text else np.nan


def _codes(conditions: list[Entry], treatments: list[Entry]) -> Iterator[tuple[int, int, int, int, bool, str]]:
    """A record gives a row for its codes, and an unconfirmed one for its wording. Only Conditions show diseases."""
    for entries, wanted in ((conditions, CODE_LISTS), (treatments, REPLACEMENT_LISTS)):
        for each in entries:
            coded, text = lists_of(each.code).intersection(wanted), wording(each.code)
            worded = {name for name in _WORDED_LISTS if text and is_worded(name, text)}
            for lists, confirmed in ((coded, each.confirmed), (worded - coded, False)):
                if lists:
                    bits = sum(1 << CODE_LISTS.index(name) for name in lists)
                    yield each.day, each.end_day, each.setting, bits, confirmed, each.reference


def _conditions(chart: Chart) -> Iterator[Entry]:
    """Every Condition but the refuted and the mistaken. One that has resolved is still part of the history."""
    for record in chart.conditions:
        condition = record.resource
        verification = _words(condition.verification_status)
        if condition.code and not verification & {"refuted", "entered-in-error"}:
            setting, start = _made(chart, condition)
            is_over = _words(condition.clinical_status) & {"inactive", "remission", "resolved"}
            end = condition.abatement_date_time or (start if is_over else None)
            confirmed = not verification & {"unconfirmed", "provisional", "differential"}
            yield Entry(_start(start), _end(end), condition.code, record.reference, setting, confirmed)


def _made(chart: Chart, condition: Condition) -> tuple[int, str | None]:
    """Where and when a diagnosis was made. An encounter's dates from that, as its onset is the same at every one."""
    onset = condition.onset_date_time or (condition.onset_period or Period()).start
    categories = {word for each in condition.category for word in _words(each)}
    if "encounter-diagnosis" not in categories or "problem-list-item" in categories:
        return PROBLEM_LIST, onset or condition.recorded_date
    encounter = condition.encounter and chart.resolve(condition.encounter)
    if isinstance(encounter, Encounter):
        return setting_of(encounter), condition.recorded_date or period_of(encounter)[0] or onset
    return UNKNOWN, condition.recorded_date or onset


def _words(status: CodeableConcept | None) -> set[str]:
    return {text.lower() for text in (status.text, *(each.code for each in status.coding))} if status else set()


def _treatments(chart: Chart) -> Iterator[Entry]:
    for record in chart.procedures:
        procedure, period = record.resource, record.resource.performed_period or Period()
        if procedure.code and procedure.status not in ("preparation", "not-done", "entered-in-error"):
            start = procedure.performed_date_time or period.start
            end = period.end or (start if procedure.status in ("completed", "stopped") else None)
            yield Entry(_start(start), _end(end), procedure.code, record.reference)
    for visit in chart.encounters:
        if (codes := visit.resource.type + visit.resource.reason_code) and visit.resource.status not in NEVER_HAPPENED:
            start, end = period_of(visit.resource)
            yield from (Entry(_start(start), _end(end), code, visit.reference) for code in codes)
