"""What a Model asks of a patient's history."""

import math

from nephrisk.clinical.egfr import USUAL_EQUATION
from nephrisk.clinical.predictors import TRENDS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.features.eligibility import Scope
from nephrisk.features.predictors import PREDICTORS, TESTS_OF
from nephrisk.model.model import Model
from nephrisk.model.parts import Input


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
