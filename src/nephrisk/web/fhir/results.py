"""Laboratory results, each in its test's own unit."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from nephrisk.clinical.lab_tests import DIPSTICK_MG_DL
from nephrisk.web.fhir.chart import Chart
from nephrisk.web.fhir.codes import LAB_TESTS, dipstick_grade, lab_test_of, lab_test_worded
from nephrisk.web.fhir.findings import Moment
from nephrisk.web.fhir.resources import (
    CodeableConcept,
    Component,
    Encounter,
    Observation,
    Period,
    Quantity,
    first_day,
    instant,
    last_day,
)

GRADES = list(DIPSTICK_MG_DL)
NEVER_HAPPENED = ("planned", "cancelled", "entered-in-error")

_FINAL = ("final", "amended", "corrected")
_MISTAKEN = ("cancelled", "entered-in-error")
_OUTPATIENT = ("AMB", "HH", "VR", "FLD", "PRENC", "AMBULATORY", "OUTPATIENT")
_HOSPITAL = ("IMP", "ACUTE", "NONAC", "SS", "EMER", "OBSENC", "INPATIENT", "EMERGENCY")
_IN_HOSPITAL, _NO_SETTING = "from inpatient or emergency care", "from an encounter of unknown class"
_TYPED = re.compile(r"([<>]=?)?\s*([0-9]{1,6}(?:\.[0-9]{1,6})?)\s*([^\W\d].{0,40})?")
_HIGHEST_EGFR_ML_S = 5
_ONGOING = "9999"


@dataclass(frozen=True)
class Result:
    """A dipstick's value is its position in GRADES. With a `fault` there is no value."""

    test: str
    day: date
    reference: str
    value: float = 0.0
    comparator: str = ""
    fault: str = ""
    unfit: str = ""  # why it can't be taken for a final outpatient result


class Results(NamedTuple):
    """Both lists are by date. `unfit` results are never scored, but may show that the others are out of date."""

    outpatient: list[Result]
    unfit: list[Result]
    left_out: Counter[str]  # how many, by reason


def read_results(chart: Chart, tests: Collection[str], moment: Moment) -> Results:
    settings, results, left_out = _Settings(chart), [], Counter[str]()
    for record in chart.observations:
        observation, when = record.resource, record.resource.when
        parts = [(lab_test_of(part.code), part) for part in (observation, *observation.component)]
        coded = [(test, part) for test, part in parts if test in tests]
        parts = coded or [(lab_test_worded(part.code), part) for test, part in parts if test is None]
        wanted = [(test, part) for test, part in parts if test and test in tests]
        if not wanted or (when and moment.past and first_day(when) > moment.day):
            continue
        day = first_day(when) if when and first_day(when) == last_day(when) else None
        valued = [(test, part) for test, part in wanted if _has_value(part)]
        if observation.status in _MISTAKEN or not valued:
            left_out["cancelled or without a value"] += 1
        elif day is None or day > moment.last_result_day:
            left_out["without a full date, or dated in the future"] += 1
        else:
            if observation.status not in _FINAL or observation.modifier_extension:
                reason = "not marked as final"
            else:
                reason = settings.against(observation, day) if coded else "without a LOINC code that is read"
            results += [_read(Result(test, day, record.reference, unfit=reason), part) for test, part in valued]
    results.sort(key=lambda each: each.day)
    left_out.update(each.unfit or "unreadable" for each in results if each.unfit or each.fault)
    return Results([each for each in results if not each.unfit], [each for each in results if each.unfit], left_out)


class _Spans:
    """Spans that include both their ends, and may overlap."""

    def __init__(self, spans: list[tuple[float, float]]) -> None:
        self._starts = sorted(start for start, _ in spans)
        self._ends = list(accumulate((end for _, end in sorted(spans)), max))

    def __contains__(self, time: float) -> bool:
        begun = bisect_right(self._starts, time)
        return begun > 0 and self._ends[begun - 1] >= time


class _Settings:
    """Many results name no encounter, so the days of each stay count too; and its hours, as time zones may differ."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        days: dict[str, list[tuple[float, float]]] = {_IN_HOSPITAL: [], _NO_SETTING: []}
        hours: dict[str, list[tuple[float, float]]] = {reason: [] for reason in days}
        for encounter in (each.resource for each in chart.encounters):
            period, reason = encounter.period or Period(), _setting(encounter)
            if reason and encounter.status not in NEVER_HAPPENED and (start := period.start or period.end):
                end = period.end or (start if encounter.status == "finished" else _ONGOING)
                days[reason].append((first_day(start).toordinal(), last_day(end).toordinal()))
                first, last = instant(start), math.inf if end == _ONGOING else instant(end)
                if first is not None and last is not None:
                    hours[reason].append((first, last))
        self._stays = {reason: (_Spans(days[reason]), _Spans(hours[reason])) for reason in days}

    def against(self, observation: Observation, day: date) -> str:
        """Why a result can't be taken for an outpatient's, if so."""
        time = instant(observation.when)
        for reason, (days, hours) in self._stays.items():
            if day.toordinal() in days or (time is not None and time in hours):
                return reason
        if observation.encounter is None:
            return ""
        encounter = self._chart.resolve(observation.encounter)
        return _setting(encounter) if isinstance(encounter, Encounter) else "from an encounter that was not sent"


def _setting(encounter: Encounter) -> str:
    code = encounter.setting.code.upper() if encounter.setting else ""
    return "" if code in _OUTPATIENT else _IN_HOSPITAL if code in _HOSPITAL else _NO_SETTING


def _has_value(part: Component) -> bool:
    number = part.value_quantity.value if part.value_quantity else part.value_integer
    return number is not None or any(
        (part.value_codeable_concept, part.value_string, part.value_range, part.value_ratio)
    )


def _read(result: Result, part: Component) -> Result:
    test, words = LAB_TESTS[result.test], part.value_codeable_concept or CodeableConcept(text=part.value_string or "")
    if test.name == "dipstick" and (grade := dipstick_grade(words)):
        return replace(result, value=GRADES.index(grade))
    quantity = part.value_quantity or _typed(words.text if part.value_integer is None else str(part.value_integer))
    if quantity is None or quantity.value is None:
        return replace(result, fault="is not a number")
    coded, displayed = (_factor(test.name, spelling[:50]) for spelling in (quantity.code, quantity.unit))
    if coded and displayed and coded != displayed:
        return replace(result, fault="has one unit in its code and another in its text")
    factor = coded or displayed
    if test.name == "egfr" and not (quantity.code or quantity.unit) and quantity.value > _HIGHEST_EGFR_ML_S:
        factor = 1
    if factor is None:
        return replace(result, fault="has no unit that is known")
    value, comparator = quantity.value * factor, quantity.comparator or ""
    if not test.possible[0] <= value <= test.possible[1]:
        return replace(result, fault="is impossible in its unit")
    if test.name == "dipstick":
        protein = value * (test.below if "<" in comparator else 1)
        return replace(result, value=bisect_right(list(DIPSTICK_MG_DL.values()), protein) - 1)
    return replace(result, value=value, comparator=comparator)


def _typed(text: str) -> Quantity | None:
    """A result sent as text, such as ">60" or "<3 mg/g"."""
    parts = _TYPED.fullmatch(text[:80].replace("≥", ">=").replace("≤", "<=").strip())
    return parts and Quantity.model_validate({"comparator": parts[1], "value": float(parts[2]), "unit": parts[3] or ""})


@lru_cache(maxsize=256)
def _factor(test: str, spelling: str) -> float | None:
    unit = LAB_TESTS[test].known_unit(spelling.replace("(173.10*-2.m2)", "1.73m2"))
    return LAB_TESTS[test].units[unit] if unit else None
