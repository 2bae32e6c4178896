"""What a stretch of claims shows. Each rule takes a `History.window`, and gives a value for each of its people."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical import charlson, drugs
from nephrisk.clinical.criteria import CKD_EGFR
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, TESTS
from nephrisk.features import results
from nephrisk.records.history import (
    EMERGENCY,
    INPATIENT,
    NEVER,
    OUTPATIENT,
    PHARMACY,
    TEST_NUMBERS,
    Events,
    History,
    Results,
    Spans,
    sort_key,
    starts_of,
    take,
)

HIGH_POTASSIUM = 5.0
LEAST_TREATED_DAYS = 91
_ROUNDING = 0.995  # 62 tablets for 31 days is two a day, whatever the last digit says
# The code lists that show each stage, from the mildest, and each condition.
STAGES = (("ckd_stage_1_or_2",), ("ckd_stage_3",), ("ckd_stage_4",), ("ckd_stage_5", "eskd"))
CONDITIONS = {
    "ckd": ("ckd", *(name for names in STAGES for name in names)),
    "dialysis": ("dialysis", "dialysis_status", "eskd_dialysis", "acute_dialysis", "dialysis_claim"),
    "hyperkalemia_claim": ("hyperkalemia",),
    **{
        name: (name,)
        for name in (
            *("hypertension", "hyperlipidemia", "diabetes", "heart_failure", "myocardial_infarction", "stroke_or_tia"),
            *("peripheral_vascular_disease", "atrial_fibrillation", "acute_kidney_injury", "adrenal_insufficiency"),
            *("kidney_transplant", "lung_disease", "cancer", "eskd"),
        )
    },
    **{
        name: (f"charlson_{name}",) for name in ("complicated_diabetes", "dementia", "peptic_ulcer", "paralysis", "hiv")
    },
    "liver_disease": ("charlson_mild_liver", "charlson_severe_liver"),
    "rheumatic_disease": ("charlson_rheumatic",),
}
CODE_LISTS = tuple(dict.fromkeys(["hospice", *charlson.WEIGHTS, *(n for names in CONDITIONS.values() for n in names)]))

Columns = dict[str, NDArray[Any]]


def _count(window: History, events: Events, among: Bools) -> Ints:
    return np.bincount(events.person[among], minlength=len(window))


def _highest(window: History, events: Events, values: Floats) -> Floats:
    highest = np.full(len(window), np.nan)
    np.fmax.at(highest, events.person, values)
    return highest


def days_covered(window: History, spans: Spans) -> Floats:
    """Days that several spans cover count once."""
    new_days = spans.end_day - np.maximum(spans.covered_before(), spans.day - 1)
    return np.asarray(np.bincount(spans.person, np.maximum(new_days, 0), len(window)), float)


def has_code(window: History, *lists: str) -> Bools:
    return _count(window, window.codes, window.is_coded(*lists) & window.codes.confirmed) > 0


def conditions(window: History) -> Columns:
    """One code is enough. `coded_stage` is the latest position in STAGES that any code shows, or -1."""
    has = {name: has_code(window, name) for name in charlson.WEIGHTS}
    has |= {milder: has[milder] & ~has[graver] for milder, graver in charlson.CANCELLED_BY.items()}
    return {
        **{name: has_code(window, *lists) for name, lists in CONDITIONS.items()},
        "coded_stage": np.max([np.where(has_code(window, *lists), at, -1) for at, lists in enumerate(STAGES)], axis=0),
        "charlson": np.sum([has[name] * weight for name, weight in charlson.WEIGHTS.items()], axis=0),
    }


def potassium(window: History) -> tuple[Results, Floats]:
    """The readable results, and the values to compare with a limit."""
    tests = results.adult_results(window, "potassium")
    tests = tests[~np.isnan(tests.value)]
    return tests, tests.value + np.where(tests.sign > 0, 0.01, 0)  # so that ">5.0" is over 5.0


def _is_fill(window: History, *classes: str) -> Bools:
    return np.asarray(window.fills.classes & sum(1 << drugs.CLASSES.index(name) for name in classes) != 0)


def hyperkalemia_day(window: History) -> Ints:
    """The day of a second high result, a second claim, the later of one of each, or a potassium binder; or NEVER.

    Two results, or two claims, must be of different days.
    """
    tests, values = potassium(window)
    evidence = tests[values > HIGH_POTASSIUM], window.codes[window.is_coded("hyperkalemia") & window.codes.confirmed]
    firsts = [each.first_day(len(window), starts_of(each.person)) for each in evidence]
    seconds = [each.first_day(len(window), starts_of(each.key) & ~starts_of(each.person)) for each in evidence]
    binder = window.fills.first_day(len(window), _is_fill(window, "potassium_binder"))
    return np.asarray(np.min([np.maximum(*firsts), *seconds, binder], axis=0))


def egfrs(window: History, equation: Equation) -> tuple[results.DailyResults, Floats]:
    """Each day's eGFR, and what it counts as. Any bound but a normal or a very low one leaves CKD open, and is NaN."""
    daily = results.daily_egfr(window, equation)
    normal = np.isinf(daily.high) & results.is_normal(daily)
    known = normal | (daily.low == daily.high) | (daily.high <= TESTS["egfr"].highest_below)
    known |= (daily.test == TEST_NUMBERS["creatinine"]) & ~np.isnan(daily.low)  # its bound counts as its value
    egfr = np.where(np.isinf(daily.high), daily.low, daily.high)
    return daily, np.where(known, np.where(normal, np.maximum(egfr, CKD_EGFR), egfr), np.nan)


def laboratory(window: History, equation: Equation) -> Columns:
    """From results in any setting. `acr_mg_g` is the highest ACR, else that of the highest PCR, else dipstick."""
    window = results.in_any_setting(window)
    tests, values = potassium(window)
    acr = np.full(len(window), np.nan)
    for name in ALBUMINURIA_TESTS:
        urine = results.adult_results(window, name)
        highest = results.as_acr(TEST_NUMBERS[name], _highest(window, urine, results.counted_values(urine)))
        acr = np.where(np.isnan(acr), highest, acr)
    daily, egfr = egfrs(window, equation)
    return {
        "highest_potassium": _highest(window, tests, values),
        "potassium_tests": _count(window, tests, starts_of(tests.key)),
        "acr_mg_g": acr,
        "lowest_egfr": -_highest(window, daily, -egfr),
        "last_egfr": take(egfr, daily.latest(window.on(NEVER), ~np.isnan(egfr)), np.nan),
    }


def _visit_days(window: History, setting: int, days_apart: int = 1) -> Ints:
    visits = window.visits[window.visits.setting == setting]
    return _count(window, visits, visits.gaps() >= days_apart)


def use_of_care(window: History) -> Columns:
    """Visits are days, however many lines were billed. Inpatient days in a row are one stay."""
    return {
        "outpatient_visits": _visit_days(window, OUTPATIENT),
        "emergency_visits": _visit_days(window, EMERGENCY),
        "hospital_stays": _visit_days(window, INPATIENT, days_apart=2),
    }


def is_with_sacubitril(window: History) -> Bools:
    """Which fills are of the valsartan in that combination. OMOP has a row for each ingredient."""
    fills = window.fills
    is_valsartan = fills.ingredient == list(drugs.MAXIMUM_MG).index("valsartan")
    return np.asarray(is_valsartan & np.isin(fills.key, fills.key[_is_fill(window, "arni")]))


def medicines(window: History, last_day: Ints) -> Columns:
    """Whether each class was dispensed; whether any RAAS inhibitor was at its labelled maximum; and adherence."""
    fills = window.fills
    maximum = np.array([*drugs.MAXIMUM_MG.values(), np.nan])[np.minimum(fills.ingredient, len(drugs.MAXIMUM_MG))]
    share = fills.dose / np.where(is_with_sacubitril(window), drugs.VALSARTAN_WITH_SACUBITRIL_MG, maximum)
    share = _highest(window, fills, share)
    return {
        **{name: _count(window, fills, _is_fill(window, name)) > 0 for name in drugs.CLASSES},
        "full_dose": np.where(np.isnan(share), np.nan, share >= _ROUNDING),
        "days_covered": _adherence(window, last_day),
        "pharmacy_days": _visit_days(window, PHARMACY),
    }


def _adherence(window: History, last_day: Ints) -> Floats:
    """The Pharmacy Quality Alliance's proportion of days covered by RAS antagonists, for those it can be measured in.

    A fill of the same ingredient starts when the earlier supply ends. So it ends at the supply so far, plus the
    latest that any fill so far began after the supply before it: a running maximum, which needs no loop.
    """
    fills = window.fills[_is_fill(window, *drugs.RAS_ANTAGONISTS) & (window.fills.ingredient >= 0)]
    first = fills.first_day(len(window), starts_of(fills.person))
    measurable = (_count(window, fills, starts_of(fills.key)) > 1) & (first <= last_day - LEAST_TREATED_DAYS)
    measurable &= _count(window, fills, np.isnan(fills.supply)) == 0

    order = np.lexsort((fills.day, fills.ingredient, fills.person))
    person, supply = fills.person[order], np.nan_to_num(fills.supply[order]).astype(np.int64)
    begins = starts_of(person) | starts_of(fills.ingredient[order])
    series, before = begins.cumsum() - 1, supply.cumsum() - supply
    before -= before[begins][series]
    offset = sort_key(series, 0)
    start = before + np.maximum.accumulate(offset + fills.day[order] - before) - offset
    spans = Spans.of({"person": person, "day": start, "end_day": np.minimum(start + supply - 1, last_day[person])})
    return days_covered(window, spans) / np.where(measurable, last_day + 1 - first, np.nan)
