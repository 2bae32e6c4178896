"""A chart's laboratory results, each in its test's own unit."""

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from nephrisk.clinical.lab_tests import DIPSTICK_MG_DL, TESTS, LabTest
from nephrisk.clinical.numbers import lone_number, split_result
from nephrisk.records.fhir.chart import Chart
from nephrisk.records.fhir.codes import Codebook, dipstick_grade, worded_test
from nephrisk.records.fhir.dates import DAY_LENGTH, start_day
from nephrisk.records.fhir.encounters import Encounters, Place
from nephrisk.records.fhir.resources import CodeableConcept, Component, Observation
from nephrisk.records.history import UNKNOWN
from nephrisk.records.meanings import LEFT_OUT
from nephrisk.records.site_map import IGNORE, key
from nephrisk.tables.spellings import MISSING

NO_FULL_DATE = "without a full date, or dated in the future"
NOT_CODED = "without a LOINC code that is read"
_NO_VALUE, _IGNORED = "cancelled or without a value", "ignored by the map"
_ZERO = "of exactly 0, which stands for no measurement"
_FINAL = ("final", "amended", "corrected")
_MISTAKEN = ("cancelled", "entered-in-error")
_HIGHEST_EGFR_ML_S = 5
_LONGEST_TEXT = 200


class Written(NamedTuple):
    """A result as the laboratory gave it, with its `number` or else its `text`."""

    number: float | None = None
    comparator: str = ""
    unit: str = ""
    text: str = ""


class Reading(NamedTuple):
    """With a `fault`, which says why in a phrase, there is no value."""

    written: Written
    value: float = math.nan
    comparator: str = ""
    fault: str = ""


class Result(NamedTuple):
    day: int
    test: str
    reference: str
    reading: Reading
    place: Place
    code: CodeableConcept


def wanted_parts(
    observation: Observation, tests: Collection[str], codebook: Codebook
) -> tuple[list[tuple[str, Component]], bool]:
    """The Observation or its components, where they are of these tests; and whether that is known by a code."""
    if not observation.component and (own := codebook.test(observation.code)):  # as most are
        return [(own, observation)] if own in tests else [], True
    parts = [(codebook.test(part.code), part) for part in (observation, *observation.component)]
    if coded := [(test, part) for test, part in parts if test and test in tests]:
        return coded, True
    worded = [(worded_test(part.code), part) for test, part in parts if test is None]
    return [(test, part) for test, part in worded if test and test in tests], False


def read_results(
    chart: Chart, encounters: Encounters, tests: Collection[str], last: int, past: bool
) -> tuple[list[Result], Counter[str]]:
    """The results up to the `last` day, in order of day; and how many others are left out, by reason."""
    results, left_out, codebook = [], Counter[str](), chart.codebook
    for observation, reference in chart.observations:
        parts, is_coded = wanted_parts(observation, tests, codebook)
        when = observation.when
        if not parts or (past and start_day(when) > last):
            continue
        place = encounters.of_result(when, observation.encounter)
        if place.setting != LEFT_OUT and not is_coded:
            place = Place(UNKNOWN, NOT_CODED)
        elif place.setting != LEFT_OUT and (observation.status not in _FINAL or observation.modifier_extension):
            place = Place(UNKNOWN, "not marked as final")
        for test, part in parts:
            reading = _NO_VALUE if observation.status in _MISTAKEN else _read(TESTS[test], part, codebook)
            if isinstance(reading, str) or place.setting == LEFT_OUT:
                left_out[reading if isinstance(reading, str) else _IGNORED] += 1
            elif len(when or "") < DAY_LENGTH or start_day(when) > last:
                left_out[NO_FULL_DATE] += 1
            else:
                results.append(Result(start_day(when), test, reference, reading, place, part.code))
    return sorted(results, key=lambda each: each.day), left_out


def _read(test: LabTest, part: Component, codebook: Codebook) -> Reading | str:
    """Or why it is left out."""
    quantity, words = part.value_quantity, part.value_codeable_concept
    number = quantity.value if quantity else part.value_integer
    units = [unit[:_LONGEST_TEXT] for unit in (quantity.code, quantity.unit) if unit] if quantity else []
    text = (next(iter(words.words), "") if words else part.value_string or "")[:_LONGEST_TEXT]
    if meanings := codebook.site_map.values.get(test.name):
        given = key(text or ("" if number is None else str(number).removesuffix(".0")))
        if mapped := next((ours for theirs, ours in meanings.items() if key(theirs) == given), None):
            number, words, text = None, None, mapped
    if text == IGNORE:
        return _IGNORED
    if test.name == "dipstick" and (grade := dipstick_grade(words or CodeableConcept(text=text))):
        return Reading(Written(text=grade), DIPSTICK_MG_DL[grade])
    comparator: str = (quantity.comparator or "") if quantity else ""
    if number is None and (typed := split_result(text)):
        comparator, units = typed.comparator, [typed.unit] if typed.unit else units
        factor = codebook.unit_factor(test.name, next(iter(units), "")) or 1
        number = lone_number(typed.number, may_be_thousands=1000 * factor <= test.possible[1])
    if number is not None:
        return _converted(test, number, comparator, units, codebook)
    if part.data_absent_reason and any(each.code == "masked" for each in part.data_absent_reason.coding):
        return Reading(Written(text="withheld"), fault="was withheld")  # it exists, so an older one can't stand in
    has_value = key(text) not in MISSING if text else (words and words.coding) or part.value_range or part.value_ratio
    return Reading(Written(text=text), fault="is not a number") if has_value else _NO_VALUE


def _converted(test: LabTest, number: float, comparator: str, units: list[str], codebook: Codebook) -> Reading | str:
    if number == 0:
        return Reading(Written(text="negative"), 0) if test.name == "dipstick" else _ZERO
    factors = {codebook.unit_factor(test.name, unit): unit for unit in units or [""]}
    if LEFT_OUT in factors:
        return _IGNORED
    known = {factor: unit for factor, unit in factors.items() if factor and factor > 0}
    if test.name == "egfr" and not (known or units) and number > _HIGHEST_EGFR_ML_S:
        known = {1: test.unit}
    if len(known) != 1:
        fault = "has one unit in its code and another in its text" if known else "has no unit that is known"
        return Reading(Written(number, comparator, " or ".join(known.values() or units[:1])), fault=fault)
    ((factor, unit),) = known.items()
    if not test.possible[0] <= number * factor <= test.possible[1]:
        return Reading(Written(number, comparator, unit), fault="is impossible in its unit")
    return Reading(Written(number, comparator, unit), number * factor, comparator)
