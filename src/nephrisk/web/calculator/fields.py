"""The form's questions, from a Model's inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G
from nephrisk.clinical.lab_tests import BLOOD_TESTS, TESTS
from nephrisk.clinical.predictors import TRENDS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model import Flag, Input, Limit, Model
from nephrisk.tables.units import TEST_OF, usual_units
from nephrisk.words import capital, in_sentence

Pairs = tuple[tuple[str, float], ...]

# What `nephrisk cohort` counts. A cohort that came ready-made may have counted something else.
_DIAGNOSES = {
    "cvd": "heart failure, myocardial infarction, stroke or TIA, or peripheral vascular disease; not angina alone",
    "lung_disease": "COPD, asthma, bronchiectasis or a dust disease of the lung",
    "cancer": "any cancer but non-melanoma skin cancer",
}
_HINTS = {name: f"Unless the model’s makers say otherwise: {words}." for name, words in _DIAGNOSES.items()}
_TITLES = {"egfr": "Kidney function", "acr_mg_g": "Protein in the urine"}
# The page shows a mean of logarithms as an ACR, and the slope is flatter than a line drawn through a few results.
_TREND_LABELS = {"log_acr_mean": "Recent mean ACR", "egfr_slope": "Smoothed eGFR slope"}

_NEEDED = ""
_MAY_BE_MISSING = "Optional: leave it blank if it is not known."
_FOR_A_LIMIT = "Optional: checks that the model applies."
_BY_NEED = (_NEEDED, _MAY_BE_MISSING, _FOR_A_LIMIT)


@dataclass(frozen=True)
class Entry:
    """One way to answer: a number in one of `units`, or one of `choices`."""

    label: str
    units: Pairs = ()  # each with the factor that leads to the first
    possible: tuple[float, float] | None = None  # in the first unit
    choices: Pairs = ()  # each with its value
    via: Literal["creatinine", "pcr", "dipstick"] | None = None
    detection_limits: bool = False  # whether "<3" may be typed
    never_zero: bool = False  # a laboratory reports "<3", so 0 is someone's way of writing "unknown" or "too low"
    hint: str = ""


@dataclass(frozen=True)
class Field:
    input: Input
    title: str
    entries: tuple[Entry, ...]
    optional: str  # why it need not be answered
    limits: tuple[Limit, ...]
    familiar: tuple[float, float] | None  # beyond this there is a caution
    flags: tuple[Flag, ...]
    may_be_missing: bool  # whether the Model uses it, but can do without
    folded: bool  # whether it is out of sight until asked for
    trends: tuple["Field", ...]  # the inputs that are worked out from its earlier results, and never asked


def fields_of(model: Model) -> list[Field]:
    """In the form's order, with the folded ones last."""
    asked = {each.name: (each, _MAY_BE_MISSING if each.if_missing else _NEEDED) for each in model.inputs}
    for limit in model.population.limits:
        if limit.input not in asked:
            asked[limit.input] = Input.of(CONCEPTS[limit.input]), _FOR_A_LIMIT
    trends: dict[str, list[Field]] = {}
    for name, (source, _) in TRENDS.items():
        if name in asked:
            trend, optional = asked.pop(name)
            trend = trend.replace(label=_TREND_LABELS.get(name, trend.label))
            trends.setdefault(source, []).append(_field(trend, optional, model))
            each, own = asked.get(source, (Input.of(CONCEPTS[source]), optional))
            asked[source] = each, min(own, optional, key=_BY_NEED.index)
    if "egfr" in asked:
        for name in ("age", "sex"):
            asked.setdefault(name, (Input.of(CONCEPTS[name]), "Needed only with creatinine."))
    fields = (_field(each, optional, model, trends.get(name, ())) for name, (each, optional) in asked.items())
    return sorted(fields, key=lambda field: field.folded)


def _field(each: Input, optional: str, model: Model, trends: Sequence[Field] = ()) -> Field:
    may_be_missing = optional == _MAY_BE_MISSING
    return Field(
        each,
        _TITLES.get(each.name, each.label),
        _entries(each, model),
        optional,
        tuple(worded(limit, each) for limit in model.population.limits if limit.input == each.name),
        each.familiar,
        tuple(flag.replace(text=f"{capital(flag.text)}.") for flag in model.flags if flag.input == each.name),
        may_be_missing,
        may_be_missing and TEST_OF.get(each.name) in BLOOD_TESTS,
        tuple(trends),
    )


def worded(limit: Limit, each: Input) -> Limit:
    """With words that use the input's label and unit."""
    words = str(limit.replace(input=in_sentence(each.label)))
    start = words.removesuffix(" or over")
    return limit.replace(words=limit.words or f"{start} {each.unit}".strip() + words[len(start) :])


def _units(test: str) -> Pairs:
    units = {unit: TESTS[test].units[unit] for unit in usual_units(test)}
    if set(units.values()) == {1}:
        return ((" or ".join(units), 1),)
    return tuple(units.items())


def _entries(each: Input, model: Model) -> tuple[Entry, ...]:
    if each.kind != "number":
        levels = each.levels or (CONCEPTS["sex"].levels if each.name == "sex" else ("no", "yes"))
        choices = tuple((capital(level), code) for code, level in enumerate(levels))
        return (Entry(each.label, choices=choices, hint=_HINTS.get(str(each.concept), "")),)
    if each.name == "acr_mg_g":
        grades = tuple((capital(grade), acr) for grade, acr in DIPSTICK_ACR_MG_G.items())
        albumin, protein = (f"Urine {what}-to-creatinine ratio." for what in ("albumin", "protein"))
        ratio = partial(Entry, detection_limits=True, never_zero=True)
        return (
            ratio(each.label, _units("acr"), each.possible, hint=albumin),
            ratio("PCR", _units("pcr"), TESTS["pcr"].possible, via="pcr", hint=protein),
            Entry("Dipstick", choices=grades, via="dipstick", hint="A dipstick gives only a rough ACR."),
        )
    if each.name == "egfr":
        equation = model.population.egfr_equation
        hint = f"By CKD-EPI {equation}. If unsure, give creatinine." if equation else ""
        return (
            Entry(each.label, ((each.unit, 1),), each.possible, hint=hint),
            Entry("Creatinine", _units("creatinine"), TESTS["creatinine"].possible, via="creatinine", hint="In serum."),
        )
    units = _units(TEST_OF[each.name]) if each.name in TEST_OF else ((each.unit, 1),)
    return (Entry(each.label, units, each.possible, detection_limits=each.detection_limits),)
