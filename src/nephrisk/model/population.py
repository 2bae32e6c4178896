"""What a trained Model records of its cohort: the stages and the days that it covers, and when it ends."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.stages import STAGE_CUTS, STAGES, stage
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS
from nephrisk.errors import InputError
from nephrisk.model.parts import Limit, Population
from nephrisk.stats.percentiles import FEWEST_BEYOND
from nephrisk.tables import Cohort, Table, has_variable, read_outcome, read_values
from nephrisk.tables.outcomes import PER_YEAR, outcome_columns
from nephrisk.tables.persons import landmark_column, years_since_index
from nephrisk.words import listed

COVERED_PEOPLE = 10  # a stage with fewer is not one that the cohort covers
ENTRY_YEARS = 1.003  # a Model trained at entry is for the first year, which may have 366 days
# When a Model's people are met, in its description.
FIRST_DOCUMENTED = "when that stage is first documented"
AT_ENTRY = "at the point of cohort entry"
ANY_DAY = "on any day of their follow-up"


def study_of(table: Table) -> Literal["prognosis", "dynamic"] | None:
    """Which study of `nephrisk cohort` made the table, if any."""
    stated = set(table.text("study")) if "study" in table else set()
    if stated == {"dynamic"}:
        return "dynamic"
    # Entry cohorts did not always have the column.
    at_entry = stated == {"prognosis"} or "acr_source" in table
    return "prognosis" if at_entry and not landmark_column(table) else None


def past_entry(population: Population, table: Table) -> Bools:
    """The rows that stand too long after their index date for a Model trained at entry."""
    years = years_since_index(table) if population.study == "prognosis" else None
    return np.zeros(len(table), bool) if years is None else years > ENTRY_YEARS


def after_recalibration(population: Population, table: Table) -> Population:
    """A Model that is fitted to later days is no longer only for the time of entry."""
    years = years_since_index(table)
    if not (landmark_column(table) if years is None else (years > ENTRY_YEARS).any()):
        return population
    return population.replace(
        description=population.description.replace(FIRST_DOCUMENTED, ANY_DAY).replace(AT_ENTRY, ANY_DAY),
        study="dynamic" if population.study == "prognosis" else population.study,
    )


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
        waited = table.numbers("landmark") if landmark_column(table) == "landmark" else 0
    except InputError:
        return ""
    days = (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    ends = pd.Series(days + np.rint((waited + np.fmax.reduce(times, initial=np.nan)) * PER_YEAR["days"]))
    if landmark_column(table) and (ids := table.ids()) is not None:
        ends = ends.groupby(np.asarray(ids)).max()
    last = ends.dropna().nlargest(FEWEST_BEYOND + 1)
    if len(last) <= FEWEST_BEYOND:
        return ""
    return str(np.datetime64(int(last.iloc[-1]), "D").astype("datetime64[M]"))
