"""Whose each row is. In a landmark table a person has a row for each of several days, from which its times run."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.stats.follow_up import DAYS_PER_YEAR, FollowUp
from nephrisk.tables.outcomes import FIRST_EVENTS, Outcome
from nephrisk.tables.table import Table

LANDMARK_COLUMNS = ("landmark_date", "landmark")  # the second is in years, from each person's own start
SINCE_INDEX = "years_since_index"
SLACK_YEARS = 0.11  # times that are rounded to a tenth of a year can put one moment this far apart
CONFIRMED_WITHIN_YEARS = 0.5  # kidney failure is dated from its start, but is known only months later


def landmark_column(table: Table) -> str | None:
    return next((name for name in LANDMARK_COLUMNS if name in table), None)


def landmark_years(table: Table) -> Floats:
    """Each row's landmark, in years from an origin that a person's rows share."""
    return _years(table, "landmark_date") if "landmark_date" in table else table.numbers("landmark")


def years_since_index(table: Table) -> Floats | None:
    """How long after the person's index date each row stands, if the table says."""
    if SINCE_INDEX in table:
        years = table.numbers(SINCE_INDEX)
        table.refuse(years < 0, f"{SINCE_INDEX} is negative", "Give the years from index_date to the row's day.")
        return years
    if "landmark_date" in table:
        return landmark_years(table) - _years(table, "index_date") if "index_date" in table else None
    return table.try_numbers("landmark")[0] if "landmark" in table else None


def _years(table: Table, column: str) -> Floats:
    return table.days(column) / DAYS_PER_YEAR


def check_ids(table: Table, fix: str = "Give one row a person") -> None:
    """Raise if two rows have the same id."""
    if (ids := table.ids()) is not None:
        index = pd.Index(ids, dtype=object)
        repeated = index.duplicated(keep=False) & index.notna()
        column = table.find("id")
        fix += "." if column == "id" else ", or name the true id: --column id=YOURS."
        table.refuse(repeated, f"{column} is not unique: there are duplicates", fix)


def read_persons(table: Table) -> Ints | None:
    """Each row's person, numbered from 0, or None if no one has two rows. Only a landmark table may repeat an id."""
    column = landmark_column(table)
    if column is None:
        check_ids(table, "Give one row a person, or add landmark_date, the day from which each row's times run")
        return None
    ids = table.ids()
    if ids is None:
        raise InputError(
            f"{table.name} has {column} but no id, so a person's rows can't be kept together. Add id, or name yours: "
            "--column id=YOURS."
        )
    person, distinct = pd.factorize(ids, sort=True)
    table.refuse(person < 0, "id is blank", "In a landmark table, every row needs its person's id.")
    if len(distinct) == len(table):
        return None
    landmarks = landmark_years(table)
    table.refuse(np.isnan(landmarks), f"{column} is blank", "Give the day from which each row's times run.")
    repeated = pd.DataFrame({"person": person, "landmark": landmarks}).duplicated(keep=False).to_numpy()
    table.refuse(repeated, f"id and {column} together are not unique: there are duplicates", "Keep one row of each.")
    return np.asarray(person)


def follow_up_of(outcomes: Mapping[str, Outcome], rows: Bools, person: Ints | None) -> dict[str, FollowUp]:
    own = None if person is None else person[rows]
    return {name: replace(outcome.follow_up(rows), person=own) for name, outcome in outcomes.items()}


def refuse_contradictions(table: Table, outcomes: Mapping[str, Outcome], person: Ints | None) -> None:
    """Kidney failure and death happen once, so all of a person's rows must tell of the same event."""
    if person is None:
        return
    landmarks = landmark_years(table)
    for name in (name for name in outcomes if name in (*FIRST_EVENTS, "death")):
        outcome = outcomes[name]
        ends = landmarks + outcome.time
        wrong = np.isin(person, person[_contradicting(outcome, landmarks, person)])
        if wrong.any():
            # Of those people's rows, name the ones that differ from most.
            told = pd.DataFrame({"end": ends, "status": outcome.status})
            odd = ((told - told.groupby(person).transform("median")).abs() > SLACK_YEARS / 2).any(axis=1).to_numpy()
            time, status = outcome.columns
            table.refuse(
                wrong & odd if (wrong & odd).any() else wrong,
                f"The outcomes of a person's rows contradict each other ({time} and {status})",
                f"Count each row's time from its own {landmark_column(table)}, so that all lead to the same event, "
                "and give no row after it.",
            )


def _contradicting(outcome: Outcome, landmarks: Floats, person: Ints) -> Bools:
    event, ends = outcome.status > 0, landmarks + outcome.time
    first, cause, told_from = np.full((3, person.max() + 1), np.inf)
    np.minimum.at(told_from, person[event], landmarks[event])
    np.minimum.at(first, person[event], ends[event])
    np.minimum.at(cause, person[event], outcome.status[event])
    later = ends - first[person]
    unconfirmed = event & (outcome.time == 0) & (later <= CONFIRMED_WITHIN_YEARS)
    # Even just before the event, follow-up may be cut at a common length, or by leaving before a later landmark.
    cut = (outcome.time >= np.fmax.reduce(outcome.time)) | (ends < told_from[person])
    missed = (outcome.status == 0) & (later >= -SLACK_YEARS) & ~cut
    return np.asarray(((later > SLACK_YEARS) & ~unconfirmed) | missed | (event & (outcome.status != cause[person])))
