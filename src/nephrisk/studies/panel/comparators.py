"""What the panel is compared with. Each comparator is learned from the training people too."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.stats.design import FitError
from nephrisk.stats.survival.comparisons import cox_regression
from nephrisk.studies.panel.candidates import matrix
from nephrisk.studies.panel.derivation import Derivation
from nephrisk.studies.panel.people import Split, acr_of, until
from nephrisk.tables import Cohort, has_variable, read_values

PANEL, ACR_ALONE, CLINICAL, PLAIN_COX = "Panel", "ACR alone", "Clinical variables alone", "Plain Cox model"

# A number for each person that rises with risk, or NaN; None if the cohort lacks the columns.
Comparator: TypeAlias = Callable[[Cohort], Floats | None]


def comparators(derivation: Derivation, split: Split) -> dict[str, Comparator]:
    found: dict[str, Comparator] = {ACR_ALONE: acr_of}
    if any(each.variable.name not in split.biomarkers for each in derivation.candidates) and split.biomarkers:
        found[CLINICAL] = _clinical(derivation, split)
    if derivation.chosen:
        with suppress(FitError):
            found[PLAIN_COX] = _plain_cox(derivation, split.training)
    return found


def _clinical(derivation: Derivation, split: Split) -> Comparator:
    """The LASSO of every clinical candidate."""
    columns = [at for at, each in enumerate(derivation.candidates) if each.variable.name not in split.biomarkers]
    lasso, candidates = derivation.sample.lasso(columns), [derivation.candidates[at] for at in columns]
    variables = list(dict.fromkeys(each.variable for each in candidates))

    def rank(cohort: Cohort) -> Floats | None:
        if not all(has_variable(cohort.table, each) for each in variables):
            return None
        lacking = [each for each in variables if each.name not in cohort.values]
        values = cohort.values | read_values(cohort.table, lacking, split.training.egfr_equation).columns
        unknown = np.isnan([values[each.name] for each in variables]).any(axis=0)
        return np.where(unknown, np.nan, lasso.predictor(matrix(candidates, values)))

    return rank


def _plain_cox(derivation: Derivation, training: Cohort) -> Comparator:
    """The panel's variables as they were measured: not logged or clipped."""

    def columns(cohort: Cohort) -> list[Floats]:
        return [
            cohort.values[each.name] if each.variable.kind == "number" else each.values(cohort.values)
            for each in derivation.chosen
        ]

    fit = cox_regression(until(training.outcomes[derivation.outcome], derivation.horizon), *columns(training))
    return lambda cohort: fit.coefficients @ np.array(columns(cohort))
