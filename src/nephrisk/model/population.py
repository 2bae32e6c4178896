"""What a trained Model records of its cohort: the eGFR stages that it covers, and the month in which it ends."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.clinical.stages import STAGE_CUTS, STAGES, stage
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS
from nephrisk.errors import InputError
from nephrisk.model.parts import Limit
from nephrisk.stats.percentiles import FEWEST_BEYOND
from nephrisk.tables import Cohort, Table, has_variable, read_outcome, read_values
from nephrisk.tables.outcomes import PER_YEAR, outcome_columns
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


def data_end(table: Table, outcomes: Iterable[str] | None = None) -> str:
    """The month in which a cohort's follow-up ends, such as "2021-03", or "" if the table doesn't show it.

    A row's follow-up runs from its `landmark_date`, or else `index_date`, for the longest time of these `outcomes`
    (by default, all). The five people who end last are passed over, so that the month is no one's extreme value.
    """
    start = "landmark_date" if "landmark_date" in table else "index_date"
    try:
        dates = table.dates(start)
        times = [read_outcome(table, name).time for name in outcomes or outcome_columns(table)]
    except InputError:
        return ""
    days = (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    ends = pd.Series(days + np.rint(np.fmax.reduce(times, initial=np.nan) * PER_YEAR["days"]))
    if start == "landmark_date" and (ids := table.ids()) is not None:
        ends = ends.groupby(np.asarray(ids)).max()
    last = ends.dropna().nlargest(FEWEST_BEYOND + 1)
    if len(last) <= FEWEST_BEYOND:
        return ""
    return str(np.datetime64(int(last.iloc[-1]), "D").astype("datetime64[M]"))
