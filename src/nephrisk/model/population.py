"""Who a trained Model is for: adults, in the eGFR stages that its cohort covers."""

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.clinical.stages import STAGE_CUTS, STAGES, stage
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS
from nephrisk.model.parts import Limit
from nephrisk.tables import Cohort, has_variable, read_values
from nephrisk.words import listed

COVERED_PEOPLE = 10  # a stage with fewer is not one that the cohort covers


def egfr_of(cohort: Cohort) -> Floats | None:
    """Each person's eGFR, or NaN, if the table has it, whether or not it is a predictor."""
    if "egfr" in cohort.values or not has_variable(cohort.table, CONCEPTS["egfr"]):
        return cohort.values.get("egfr")
    return read_values(cohort.table, [CONCEPTS["egfr"]], cohort.egfr_equation).columns["egfr"]


def covered_stages(egfr: Floats | None) -> list[int]:
    """Positions in STAGES."""
    if egfr is None or np.isnan(egfr).all():
        return []
    counts = np.bincount(stage(egfr[~np.isnan(egfr)]))
    return [int(position) for position in np.flatnonzero(counts >= min(COVERED_PEOPLE, counts.max()))]


def stage_names(covered: list[int]) -> str:
    return listed((STAGES[position] for position in reversed(covered)), "or")


def adult_limits(covered: list[int]) -> list[Limit]:
    """On age, and on eGFR if any stage is covered."""
    edges = (None, *STAGE_CUTS, None)
    starts = [position for position in covered if position - 1 not in covered]
    ends = [position for position in covered if position + 1 not in covered]
    ranges = tuple((edges[start], edges[end + 1]) for start, end in zip(starts, ends, strict=True))
    adults = Limit(input="age", ranges=((ADULT_AGE, None),))
    return [adults, Limit(input="egfr", ranges=ranges)] if covered else [adults]
