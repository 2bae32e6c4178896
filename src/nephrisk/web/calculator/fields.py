"""The form's questions, from a Model's inputs."""

from dataclasses import dataclass
from typing import Literal

from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G
from nephrisk.clinical.lab_tests import TESTS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model import Flag, Input, Limit, Model
from nephrisk.tables.units import TEST_OF, usual_units
from nephrisk.words import capital

Pairs = tuple[tuple[str, float], ...]

# What `nephrisk cohort` counts. A cohort that came ready-made may have counted something else.
_DIAGNOSES = {
    "cvd": "heart failure, myocardial infarction, stroke or TIA, or peripheral vascular disease; not angina alone",
    "lung_disease": "COPD, asthma, bronchiectasis or a dust disease of the lung",
    "cancer": "any cancer but non-melanoma skin cancer",
}
_HINTS = {name: f"Unless the model’s makers say otherwise: {words}." for name, words in _DIAGNOSES.items()}


@dataclass(frozen=True)
class Entry:
    """One way to answer: a number in one of `units`, or one of `choices`."""

    label: str
    units: Pairs = ()  # each with the factor that leads to the first
    possible: tuple[float, float] | None = None  # in the first unit
    choices: Pairs = ()  # each with its value
    via: Literal["creatinine", "pcr", "dipstick"] | None = None
    detection_limits: bool = False  # whether "<3" may be typed
    hint: str = ""


@dataclass(frozen=True)
class Field:
    input: Input
    title: str
    entries: tuple[Entry, ...]
    optional: str  # why it is asked, if the Model doesn't use it
    limits: tuple[Limit, ...]
    flags: tuple[Flag, ...]


def fields_of(model: Model) -> list[Field]:
    asked = {each.name: (each, "") for each in model.inputs}
    for limit in model.population.limits:
        if limit.input not in asked:
            asked[limit.input] = Input.of(CONCEPTS[limit.input]), "Optional: checks that the model applies."
    if "egfr" in asked:
        for name in ("age", "sex"):
            asked.setdefault(name, (Input.of(CONCEPTS[name]), "Needed only with creatinine."))
    titles = {"egfr": "Kidney function", "acr_mg_g": "Protein in the urine"}
    return [
        Field(
            each,
            titles.get(name, each.label),
            _entries(each, model),
            optional,
            tuple(worded(limit, each) for limit in model.population.limits if limit.input == name),
            tuple(flag.replace(text=f"{capital(flag.text)}.") for flag in model.flags if flag.input == name),
        )
        for name, (each, optional) in asked.items()
    ]


def worded(limit: Limit, each: Input) -> Limit:
    """With words that use the input's label and unit."""
    label = each.label.lower() if each.label[1:].islower() else each.label  # an abbreviation keeps its case
    words = str(limit.replace(input=label))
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
        return (
            Entry(each.label, _units("acr"), each.possible, detection_limits=True, hint=albumin),
            Entry("PCR", _units("pcr"), TESTS["pcr"].possible, via="pcr", detection_limits=True, hint=protein),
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
