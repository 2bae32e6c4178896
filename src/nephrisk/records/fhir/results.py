"""A chart's laboratory results, each in its test's own unit."""

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from nephrisk.clinical.lab_tests import DIPSTICK_MG_DL, TESTS, LabTest
from nephrisk.clinical.numbers import lone_number, split_result
from nephrisk.records.fhir.chart import Chart
from nephrisk.records.fhir.codes import coded_test, dipstick_grade, worded_test
from nephrisk.records.fhir.encounters import StayHours, setting_of
from nephrisk.records.fhir.resources import CodeableConcept, Component, Encounter, Observation, first_day, last_day
from nephrisk.records.history import OUTPATIENT, UNKNOWN, as_day

_FINAL = ("final", "amended", "corrected")
_MISTAKEN = ("cancelled", "entered-in-error")
_HIGHEST_EGFR_ML_S = 5


class Reading(NamedTuple):
    """With a `fault`, which says why in a phrase, there is no value."""

    value: float = math.nan
    comparator: str = ""
    fault: str = ""


class Result(NamedTuple):
    """`why_unknown` is a phrase, if its setting is UNKNOWN for another reason than its encounter's class."""

    day: int
    test: str
    reference: str
    reading: Reading
    setting: int
    why_unknown: str


def read_results(chart: Chart, tests: Collection[str], last: int, past: bool) -> tuple[list[Result], Counter[str]]:
    """The results up to the `last` day, in order of day; and how many others are left out, by reason."""
    hours, results, left_out = StayHours(chart), [], Counter[str]()
    for record in chart.observations:
        observation, when = record.resource, record.resource.when
        parts = [(coded_test(part.code), part) for part in (observation, *observation.component)]
        coded = [(test, part) for test, part in parts if test in tests]
        parts = coded or [(worded_test(part.code), part) for test, part in parts if test is None]
        wanted = [(test, part) for test, part in parts if test and test in tests]
        if not wanted or (when and past and as_day(first_day(when)) > last):
            continue
        day = as_day(first_day(when)) if when and first_day(when) == last_day(when) else None
        valued = [(test, part) for test, part in wanted if _has_value(part)]
        valued, with_values = [each for each in valued if not _is_zero(*each)], len(valued)
        if observation.status in _MISTAKEN or not with_values:
            left_out["cancelled or without a value"] += 1
        elif not valued:
            left_out["of exactly 0, which stands for no measurement"] += 1
        elif day is None or day > last:
            left_out["without a full date, or dated in the future"] += 1
        else:
            place = _place(chart, observation, hours) if coded else (UNKNOWN, "without a LOINC code that is read")
            results += [Result(day, test, record.reference, _read(TESTS[test], part), *place) for test, part in valued]
    return sorted(results, key=lambda each: each.day), left_out


def _place(chart: Chart, observation: Observation, hours: StayHours) -> tuple[int, str]:
    if observation.status not in _FINAL or observation.modifier_extension:
        return UNKNOWN, "not marked as final"
    setting = hours.setting_at(observation.when)
    if setting != OUTPATIENT or observation.encounter is None:
        return setting, ""
    encounter = chart.resolve(observation.encounter)
    if isinstance(encounter, Encounter):
        return setting_of(encounter), ""
    return UNKNOWN, "from an encounter that was not sent"


def _has_value(part: Component) -> bool:
    number = part.value_quantity.value if part.value_quantity else part.value_integer
    return number is not None or any(
        (part.value_codeable_concept, part.value_string, part.value_range, part.value_ratio)
    )


def _is_zero(test: str, part: Component) -> bool:
    typed = split_result(part.value_string or "")
    number = part.value_quantity.value if part.value_quantity else part.value_integer
    return test != "dipstick" and (lone_number(typed.number, may_be_thousands=False) if typed else number) == 0


def _read(test: LabTest, part: Component) -> Reading:
    if test.name == "dipstick" or not part.value_quantity:
        words = part.value_codeable_concept or CodeableConcept(text=part.value_string or "")
        if test.name == "dipstick" and (grade := dipstick_grade(words)):
            return Reading(DIPSTICK_MG_DL[grade])
    if quantity := part.value_quantity:
        return _converted(test, quantity.value, quantity.comparator or "", quantity.code, quantity.unit)
    if typed := split_result(words.text if part.value_integer is None else str(part.value_integer)):
        factor = test.units.get(test.known_unit(typed.unit) or "", 1)
        value = lone_number(typed.number, may_be_thousands=1000 * factor <= test.possible[1])
        return _converted(test, value, typed.comparator, typed.unit)
    return _converted(test, None, "")


def _converted(test: LabTest, value: float | None, comparator: str, *units: str) -> Reading:
    if value is None:
        return Reading(fault="is not a number")
    factors = {test.units[unit] for unit in map(test.known_unit, units) if unit}
    if test.name == "egfr" and not any(units) and value > _HIGHEST_EGFR_ML_S:
        factors = {1}
    if len(factors) != 1:
        return Reading(
            fault="has one unit in its code and another in its text" if factors else "has no unit that is known"
        )
    value *= factors.pop()
    if not test.possible[0] <= value <= test.possible[1]:
        return Reading(fault="is impossible in its unit")
    return Reading(value, comparator)
