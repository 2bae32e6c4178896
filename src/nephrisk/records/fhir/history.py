"""One patient's chart as a History, with the resources behind its rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, TypeVar

import numpy as np

from nephrisk.clinical.criteria import CONDITIONS
from nephrisk.errors import InputError
from nephrisk.records.fhir.chart import Chart
from nephrisk.records.fhir.codes import CODE_LISTS
from nephrisk.records.fhir.dates import UNDATED, start_day
from nephrisk.records.fhir.diagnoses import Entry, code_rows, read_conditions, read_treatments
from nephrisk.records.fhir.encounters import Encounters, Stay, place_of
from nephrisk.records.fhir.resources import Clinical, Condition, Encounter, Observation, Patient, Procedure
from nephrisk.records.fhir.results import Result, read_results, wanted_parts
from nephrisk.records.history import (
    NEVER,
    OUTPATIENT,
    REGISTERED_DIALYSIS,
    SIGNS,
    TEST_NUMBERS,
    Codes,
    Events,
    History,
    Results,
    Visits,
    as_day,
)

Kind = TypeVar("Kind", bound=Events)


@dataclass(frozen=True)
class ChartHistory:
    """`results` and `code_references` go row by row with the History's results and codes."""

    history: History
    day: int  # on which to judge it
    results: list[Result]
    code_references: list[str]
    conditions: list[Entry]
    stays: list[Stay]
    left_out: Counter[str]  # how many results are not in the History, by reason


def chart_history(chart: Chart, tests: Collection[str], as_of: date | None = None) -> ChartHistory:
    """The chart as it stood on an earlier day; or today, when every diagnosis and death counts, whatever its date."""
    for each in chart.invalid:
        if could_matter(each, chart, tests):
            raise InputError(f"One {each.resource_type} that could bear on the risk is not valid. {each.fault}")
    day, patient, encounters = as_day(as_of or date.today()), chart.patient.resource, Encounters(chart)
    # It may already be tomorrow in the time zone in which a result is dated.
    results, left_out = read_results(chart, encounters, tests, day if as_of else day + 1, past=bool(as_of))
    day = max(day, results[-1].day) if results else day

    def known(entries: Iterator[Entry]) -> list[Entry]:
        return [each if each.day <= day else each._replace(day=day) for each in entries if each.day <= day or not as_of]

    conditions = known(read_conditions(chart, encounters))
    codes = sorted(code_rows(conditions, known(read_treatments(chart))))
    death = death_day(patient)
    readings = [
        (r.day, TEST_NUMBERS[r.test], r.reading.value, SIGNS[r.reading.comparator], r.place.setting) for r in results
    ]
    history = History(
        birth_day=np.array([birth_day(patient)], float),
        male=np.array([{"female": 0, "male": 1}.get(patient.gender, np.nan)], float),
        death_day=np.array([min(death, day) if patient.deceased_date_time and not as_of else death]),
        results=_events(Results, readings),
        codes=_events(Codes, codes),
        code_lists=(*CODE_LISTS, REGISTERED_DIALYSIS),
        visits=_events(Visits, [(each.day, each.end_day, each.place.setting) for each in encounters.stays]),
    )
    references = [row.reference for row in codes]
    return ChartHistory(history, day, results, references, conditions, encounters.stays, left_out)


def could_matter(resource: Clinical, chart: Chart, tests: Collection[str]) -> bool:
    """Whether, by its codes and wording, a resource could bear on a risk that rests on these tests."""
    if isinstance(resource, Observation):
        return bool(wanted_parts(resource, tests, chart.codebook)[0])
    concepts = [resource.code] if isinstance(resource, Condition | Procedure) and resource.code else []
    if isinstance(resource, Encounter):
        if place_of(resource, chart.codebook).setting != OUTPATIENT:
            return True
        concepts = [*resource.type, *resource.reason_code]
    return any(
        code.lists or code.worded_lists or (isinstance(resource, Condition) and any(map(code.leaves_doubt, CONDITIONS)))
        for code in (chart.codebook.diagnosis(each, is_procedure=isinstance(resource, Procedure)) for each in concepts)
    )


def birth_day(patient: Patient) -> int | None:
    """A bare year counts from 1 July, and a bare month from its 15th."""
    text = patient.birth_date
    return start_day(text + {4: "-07-01", 7: "-15"}.get(len(text), "")) if text else None


def death_day(patient: Patient) -> int:
    if patient.deceased_date_time:
        return start_day(patient.deceased_date_time)
    return UNDATED if patient.deceased_boolean else NEVER


def _events(kind: type[Kind], rows: Sequence[tuple[Any, ...]]) -> Kind:
    """From rows in order of day, which begin with their kind's fields after `person`."""
    columns = [np.array(column) for _, column in zip(fields(kind)[1:], zip(*rows, strict=True), strict=False)]
    return kind(np.zeros(len(rows), np.int64), *columns) if rows else kind.none()
