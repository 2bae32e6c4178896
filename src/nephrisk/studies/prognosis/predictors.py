"""From a cohort's columns to a Model's inputs, the learners' predictors, and who the Model is for."""

import logging

import numpy as np

from nephrisk.arrays import Bools
from nephrisk.clinical.predictors import LOG_ACR
from nephrisk.clinical.stages import STAGE_CUTS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model import Limit, Population
from nephrisk.model.inputs import LOG_ACR_TERM, indicator_of, inputs_of
from nephrisk.model.parts import filled
from nephrisk.model.population import (
    ANY_DAY,
    AT_ENTRY,
    FIRST_DOCUMENTED,
    adult_limits,
    covered_stages,
    stage_names,
    study_of,
)
from nephrisk.stats.design import Design, Predictor
from nephrisk.stats.terms import Cut, Log, compute
from nephrisk.tables import Cohort
from nephrisk.tables.missing import complete_rows, optional_predictors
from nephrisk.tables.persons import landmark_column

log = logging.getLogger(__name__)

CKD_STAGE = "ckd_stage"
NO_OR_YES = ("no", "yes")
_WHEN = {"prognosis": FIRST_DOCUMENTED, "dynamic": "on any day after an eGFR under 45 has lasted more than 90 days"}


def first_terms(cohort: Cohort) -> list[Log]:
    """The terms that come before any learner's own."""
    return [LOG_ACR_TERM] if LOG_ACR_TERM.of in cohort.values else []


def design_of(cohort: Cohort) -> Design:
    inputs = inputs_of(cohort)
    predictors, indicators = [], []
    for each in inputs:
        name, extra = LOG_ACR if each.name == LOG_ACR_TERM.of else each.name, each.name in cohort.extra
        predictors.append(Predictor(name, each.variable.choices, extra))
        if each.if_missing and each.if_missing.indicator == indicator_of(each.name):
            indicators.append(Predictor(each.if_missing.indicator, NO_OR_YES, extra, marks_missing=name))
    covered = covered_stages(cohort.values.get("egfr"), cohort.person)
    groupings = []
    if "egfr" in cohort.values and CKD_STAGE not in cohort.values:
        cuts = tuple(STAGE_CUTS[position - 1] for position in covered[1:])
        groupings.append(Cut(name=CKD_STAGE, of="egfr", cuts=cuts, values=tuple(range(len(covered)))))
    columns = compute(first_terms(cohort), filled(inputs, cohort.values))
    return Design(predictors + indicators, columns, groupings, cohort.person)


def learnable_rows(cohort: Cohort) -> Bools:
    """In a part of a cohort, too few may lack a predictor for it to stay optional."""
    missing, events = cohort.missing(), [each.status == 1 for each in cohort.outcomes.values()]
    optional = optional_predictors(cohort.values, missing, events, cohort.person)
    return complete_rows(missing, optional)


def population_of(cohort: Cohort) -> Population:
    covered = covered_stages(cohort.values_of(CONCEPTS["egfr"]), cohort.person)
    limits = adult_limits(covered)
    who = f"Adults with CKD stage {stage_names(covered)}" if covered else "Adults with chronic kidney disease"
    for variable in cohort.variables:
        values = cohort.values[variable.name]
        if np.nanmin(values) == np.nanmax(values):
            log.warning("%s is the same for everyone, so no Cox model can use it. Leave it out.", variable.name)
            if levels := variable.choices:
                code = int(np.nanmin(values))
                words = f"people whose {variable.name} is {levels[code]}"
                limits.append(Limit(input=variable.name, ranges=((code, code + 1),), words=words))
    study = study_of(cohort.table)
    when = _WHEN[study] if study else ANY_DAY if landmark_column(cohort.table) else AT_ENTRY
    return Population(
        description=f"{who}, {when}, who are not on dialysis and have no kidney transplant.",
        limits=tuple(limits),
        egfr_equation=cohort.egfr_equation,
        study=study,
    )
