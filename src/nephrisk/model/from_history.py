"""What a Model asks of a patient's history."""

import math
from typing import NamedTuple

from nephrisk.clinical import criteria
from nephrisk.clinical.criteria import CHRONIC_DAYS
from nephrisk.clinical.egfr import USUAL_EQUATION
from nephrisk.clinical.predictors import TRENDS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.features.eligibility import Doubt, Scope
from nephrisk.features.predictors import PREDICTORS, TESTS_OF
from nephrisk.model.model import Model
from nephrisk.model.parts import Input

# Why a Model is not for someone, by the names that `past_prediction` and `outside_study` give.
NO_RISK = {
    "death": "the patient has died",
    "transplant": "the record shows a kidney transplant",
    "end_stage": "the record shows dialysis or end-stage kidney disease",
    "dialysis": "the record shows dialysis",
    "low_egfr": f"the record shows kidney failure: eGFR under {criteria.FAILURE_EGFR} for over {CHRONIC_DAYS} days",
    "past_entry": "the model is for the year after stage G3b or G4 is first documented, which has passed",
    "never_low": f"the model is for those whose eGFR has been under {criteria.ENTRY_EGFR} for over {CHRONIC_DAYS} days",
}


class ResultWords(NamedTuple):
    name: str  # what the results are called
    test: str  # the test to ask for
    age: str = "a year"  # beyond which a result is too old


class DoubtWords(NamedTuple):
    """Templates, which take a ResultWords' fields. The sentence also takes details of the patient's results."""

    phrase: str  # for a worklist's note
    sentence: str  # for the service


# By measured predictor.
TEST_WORDS = {
    **{concept: ResultWords(name, f"an outpatient serum {name}") for concept, (name, *_) in TESTS_OF.items()},
    "egfr": ResultWords("creatinine or eGFR", "an outpatient serum creatinine"),
    "acr_mg_g": ResultWords("ACR, PCR or dipstick", "an outpatient urine albumin-to-creatinine ratio", "3 years"),
}
_FALL, _INJURY = f"{criteria.SUDDEN_FALL:.0%} or more", "so this could be acute kidney injury."
DOUBT_WORDS = {
    Doubt.UNREADABLE: DoubtWords("the latest {name} can't be read", "The latest {name}, of {day}, {fault}."),
    Doubt.MISSING: DoubtWords("there is no outpatient {name}", "There is no usable outpatient {name}."),
    Doubt.TOO_OLD: DoubtWords(
        "the latest {name} is over {age} old", "The latest outpatient {name}, of {day}, is over {age} old."
    ),
    Doubt.BOUND: DoubtWords(
        "the latest eGFR is only a bound, such as <60", "The result of {day} is a limit, not a value."
    ),
    Doubt.NOT_CHRONIC: DoubtWords(
        f"the eGFR has been low again for {CHRONIC_DAYS} days or less",
        f"Outpatient eGFR is not shown to have stayed under {{limit:g}} for more than {CHRONIC_DAYS} days, {_INJURY} "
        "The low results date from {day}.",
    ),
    Doubt.SUDDEN_FALL: DoubtWords(
        f"the eGFR has suddenly fallen by {_FALL}", f"eGFR has fallen by {_FALL} since {{day}}, {_INJURY}"
    ),
    Doubt.WORSE_SINCE: DoubtWords(
        f"a later eGFR in hospital is lower by {_FALL}",
        f"A later result, of {{day}}, shows a fall in eGFR of {_FALL}, {_INJURY}",
    ),
    Doubt.DISAGREES: DoubtWords(
        "the urine tests disagree",
        "A later urine test, of {day}, clearly disagrees with that of {used}: its ACR is {acr}.",
    ),
}


def unreadable_inputs(model: Model) -> list[str]:
    """The inputs that name no clinical concept that a history can show."""

    def readable(each: Input) -> bool:
        concept = CONCEPTS[str(each.concept)] if each.concept in PREDICTORS else None
        return concept is not None and (each.kind, each.unit) == (concept.kind, concept.unit)

    return [each.name for each in model.inputs if not readable(each)]


def concepts_of(model: Model) -> dict[str, str]:
    """The concept behind each input, and behind each other limit on who the Model is for."""
    inputs = {each.name: str(each.concept) for each in model.inputs}
    return inputs | {each.input: each.input for each in model.population.limits if each.input not in inputs}


def measured_concepts(model: Model) -> list[str]:
    """Those of TESTS_OF on which its inputs rest."""
    measured = (TRENDS[concept][0] if concept in TRENDS else concept for concept in concepts_of(model).values())
    return [concept for concept in dict.fromkeys(measured) if concept in TESTS_OF]


def model_tests(model: Model) -> list[str]:
    return [test for concept in measured_concepts(model) for test in TESTS_OF[concept]]


def scope_of(model: Model) -> Scope:
    population = model.population
    limits = [each for each in population.limits if concepts_of(model)[each.input] == "egfr"]
    tops = [max(math.inf if high is None else high for _, high in each.ranges) for each in limits]
    study = population.study if population.study in ("prognosis", "dynamic") else None
    return Scope(population.egfr_equation or USUAL_EQUATION, min(tops, default=math.inf), study)
