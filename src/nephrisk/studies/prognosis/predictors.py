"""From a cohort's columns to a Model's inputs, the learners' predictors, and who the Model is for."""

import logging

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.clinical.albuminuria import ACR_FLOOR_MG_G
from nephrisk.clinical.predictors import LOG_ACR
from nephrisk.clinical.stages import STAGE_CUTS, STAGES, stage
from nephrisk.clinical.variables import Variable
from nephrisk.model import Input, Limit, Population
from nephrisk.model.population import adult_limits, covered_stages, egfr_of, stage_names
from nephrisk.stats.design import Design, Predictor
from nephrisk.stats.percentiles import rounded_range
from nephrisk.stats.terms import Cut, Log, compute
from nephrisk.tables import Cohort

log = logging.getLogger(__name__)

CKD_STAGE = "ckd_stage"
LOG_ACR_TERM = Log(name=LOG_ACR, of="acr_mg_g", floor=ACR_FLOOR_MG_G)


def person_of(cohort: Cohort) -> Ints | None:
    """The person index, which all outcomes share."""
    return next(iter(cohort.outcomes.values())).person


def people_in(cohort: Cohort) -> int:
    return next(iter(cohort.outcomes.values())).people()


def _covered_stages(egfr: Floats | None, person: Ints | None) -> list[int]:
    """Someone counts once in each stage in which they have a row."""
    if egfr is not None and person is not None:
        egfr, person = egfr[~np.isnan(egfr)], person[~np.isnan(egfr)]
        egfr = egfr[np.unique(person * len(STAGES) + stage(egfr), return_index=True)[1]]
    return covered_stages(egfr)


def first_terms(cohort: Cohort) -> list[Log]:
    """The terms that come before any learner's own."""
    return [LOG_ACR_TERM] if LOG_ACR_TERM.of in cohort.values else []


def design_of(cohort: Cohort) -> Design:
    predictors = [
        Predictor(LOG_ACR if each.name == LOG_ACR_TERM.of else each.name, _levels(each)) for each in cohort.variables
    ]
    covered = _covered_stages(cohort.values.get("egfr"), person_of(cohort))
    groupings = []
    if "egfr" in cohort.values and CKD_STAGE not in cohort.values:
        cuts = tuple(STAGE_CUTS[position - 1] for position in covered[1:])
        groupings.append(Cut(name=CKD_STAGE, of="egfr", cuts=cuts, values=tuple(range(len(covered)))))
    return Design(predictors, compute(first_terms(cohort), cohort.values), groupings, person_of(cohort))


def _levels(variable: Variable) -> tuple[str, ...]:
    return ("no", "yes") if variable.kind == "yes_no" else variable.levels


def inputs_of(cohort: Cohort) -> tuple[Input, ...]:
    return tuple(
        Input.of(each, rounded_range(cohort.values[each.name], person_of(cohort)) if each.kind == "number" else None)
        for each in cohort.variables
    )


def population_of(cohort: Cohort) -> Population:
    covered = _covered_stages(egfr_of(cohort), person_of(cohort))
    limits = adult_limits(covered)
    who = f"Adults with CKD stage {stage_names(covered)}" if covered else "Adults with chronic kidney disease"
    for variable in cohort.variables:
        values = cohort.values[variable.name]
        if np.ptp(values) == 0:
            log.warning("%s is the same for everyone, so no Cox model can use it. Leave it out.", variable.name)
            if levels := _levels(variable):
                code = int(values[0])
                words = f"people whose {variable.name} is {levels[code]}"
                limits.append(Limit(input=variable.name, ranges=((code, code + 1),), words=words))
    # Only `nephrisk cohort` is known to enter people when their stage is first documented.
    from_records = "acr_source" in cohort.table
    entry = "when that stage is first documented" if from_records else "at the point of cohort entry"
    return Population(
        description=f"{who}, {entry}, who are not on dialysis and have no kidney transplant.",
        limits=tuple(limits),
        egfr_equation=cohort.egfr_equation,
        study="prognosis" if from_records else None,
    )
