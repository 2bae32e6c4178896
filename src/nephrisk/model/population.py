"""What a trained Model records of its cohort: the stages and the days that it covers, and when it ends."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.criteria import ENTRY_MODEL_DAYS
from nephrisk.clinical.stages import STAGE_CUTS, STAGES, stage
from nephrisk.errors import InputError
from nephrisk.model.parts import ADULTS, Limit, Population
from nephrisk.stats.percentiles import FEWEST_BEYOND
from nephrisk.tables import Table, read_outcome
from nephrisk.tables.outcomes import PER_YEAR, outcome_columns
from nephrisk.tables.persons import landmark_column, years_since_index
from nephrisk.words import listed

COVERED_PEOPLE = 10  # a stage with fewer is not one that the cohort covers
# When a Model's people are met, in its description.
FIRST_DOCUMENTED = "when that stage is first documented"
AT_ENTRY = "at the point of cohort entry"
ANY_DAY = "on any day of their follow-up"
RECALIBRATED_ON = " It was recalibrated on stage "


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
    return np.zeros(len(table), bool) if years is None else _is_late(years)


def _is_late(years: Floats) -> Bools:
    return np.asarray(np.rint(years * PER_YEAR["days"]) > ENTRY_MODEL_DAYS)


def after_recalibration(population: Population, table: Table) -> Population:
    """A Model that is fitted to later days is no longer only for the time of entry."""
    years = years_since_index(table)
    if not (landmark_column(table) if years is None else _is_late(years).any()):
        return population
    return population.replace(
        description=population.description.replace(FIRST_DOCUMENTED, ANY_DAY).replace(AT_ENTRY, ANY_DAY),
        study="dynamic" if population.study == "prognosis" else population.study,
    )


def within_stages(population: Population, egfr: Floats, person: Ints | None) -> Population:
    """For only the stages of a recalibration's cohort, if that narrows who the Model is for."""
    covered = covered_stages(egfr, person)
    earlier = [each for each in population.limits if each.input == "egfr"]
    ranges = [_closed(*bounds) for each in adult_limits(covered)[1:] for bounds in each.ranges]
    for limit in earlier:
        shared = ((max(a, c), min(b, d)) for a, b in ranges for c, d in (_closed(*each) for each in limit.ranges))
        ranges = [(low, high) for low, high in shared if low < high]
    opened = tuple((None if np.isinf(low) else low, None if np.isinf(high) else high) for low, high in ranges)
    if not opened or opened in [((None, None),), *(each.ranges for each in earlier)]:
        return population
    description = population.description.partition(RECALIBRATED_ON)[0]
    return population.replace(
        description=f"{description}{RECALIBRATED_ON}{stage_names(covered)}, and is for no other.",
        limits=(*(each for each in population.limits if each.input != "egfr"), Limit(input="egfr", ranges=opened)),
    )


def _closed(low: float | None, high: float | None) -> tuple[float, float]:
    return -np.inf if low is None else low, np.inf if high is None else high


def covered_stages(egfr: Floats | None, person: Ints | None = None) -> list[int]:
    """Positions in STAGES. A person counts once in each stage that they are ever in."""
    if egfr is None or np.isnan(egfr).all():
        return []
    known = ~np.isnan(egfr)
    stages = stage(egfr[known])
    counts = np.bincount(stages if person is None else np.unique(person[known] * len(STAGES) + stages) % len(STAGES))
    return [int(position) for position in np.flatnonzero(counts >= min(COVERED_PEOPLE, counts.max()))]


def stage_names(covered: list[int]) -> str:
    return listed((STAGES[position] for position in reversed(covered)), "or")


def adult_limits(covered: list[int]) -> list[Limit]:
    """On age, and on eGFR if any stage is covered."""
    edges = (None, *STAGE_CUTS, None)
    starts = [position for position in covered if position - 1 not in covered]
    ends = [position for position in covered if position + 1 not in covered]
    ranges = tuple((edges[start], edges[end + 1]) for start, end in zip(starts, ends, strict=True))
    return [ADULTS, Limit(input="egfr", ranges=ranges)] if covered else [ADULTS]


def data_end(table: Table, outcomes: Iterable[str] | None = None) -> str:
    """The month in which a cohort's follow-up ends, such as "2021-03", or "" if the table doesn't show it.

    A row's follow-up runs from its `landmark_date`, or else `index_date`, for the longest time of these `outcomes`
    (by default, all). The five people who end last are passed over, so that the month is no one's extreme value.
    """
    try:
        times = [read_outcome(table, name).time for name in outcomes or outcome_columns(table)]
    except InputError:
        return ""
    ends = pd.Series(np.rint(start_days(table) + np.fmax.reduce(times, initial=np.nan) * PER_YEAR["days"]))
    if landmark_column(table) and (ids := table.ids()) is not None:
        ends = ends.groupby(np.asarray(ids)).max()
    last = ends.dropna().nlargest(FEWEST_BEYOND + 1)
    if len(last) <= FEWEST_BEYOND:
        return ""
    return month_of(last.iloc[-1])


def month_of(day: float) -> str:
    return str(np.datetime64(int(day), "D").astype("datetime64[M]"))


def last_day_of(month: str) -> int:
    return int((np.datetime64(month) + 1).astype("datetime64[D]").astype(int)) - 1


def start_days(table: Table) -> Floats:
    """The day from which each row's times run, counted from 1970. NaN where the table doesn't show it."""
    if landmark_column(table) == "landmark":
        return _days(table, "index_date") + table.try_numbers("landmark")[0] * PER_YEAR["days"]
    return _days(table, landmark_column(table) or "index_date")


def entry_days(table: Table) -> Floats:
    """For each row, its person's index date, or else the day of their first row."""
    if "index_date" in table or (ids := table.ids()) is None:
        return _days(table, "index_date")
    return pd.Series(start_days(table)).groupby(np.asarray(ids)).transform("min").to_numpy()


def _days(table: Table, column: str) -> Floats:
    try:
        return table.days(column)
    except InputError:
        return np.full(len(table), np.nan)
