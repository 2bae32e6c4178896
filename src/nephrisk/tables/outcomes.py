"""Outcomes, from their time and status columns."""

import hashlib
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.stats.follow_up import DAYS_PER_YEAR, FollowUp
from nephrisk.tables.spellings import CENSORING_FLAGS, STATUS, YES_NO, column_key
from nephrisk.tables.table import Table
from nephrisk.tables.values import is_never_zero, read_coded

PER_YEAR = {"years": 1.0, "months": 12.0, "days": DAYS_PER_YEAR}
LONGEST_YEARS = 50
FIRST_EVENTS = ("kidney_failure", "death_before_kidney_failure")
EITHER = "_or_"  # joins the parts of a composite outcome
_EVENT_CODES = YES_NO | {"censored": 0.0, "event": 1.0}
_DEATH_CODES = _EVENT_CODES | {"alive": 0.0, "dead": 1.0, "died": 1.0, "death": 1.0}
NOISE = 1e-6
CALENDAR_SLACK = 0.015  # between units: some count a month as 30 days


@dataclass(frozen=True)
class Outcome:
    """Years, and a status of 0 (censored), 1 (this outcome) or 2 (a competing event). NaN in both if missing."""

    time: Floats
    status: Floats
    columns: tuple[str, ...]  # of the time and of the status, for each part of a composite

    def blanks(self, table: Table) -> dict[str, Bools]:
        """By column, the rows whose outcome it leaves unknown."""
        unknown = np.isnan(self.time)
        return {column: unknown & table.missing(column) for column in self.columns} if unknown.any() else {}

    def follow_up(self, mask: Bools | Ints | None = None) -> FollowUp:
        rows = slice(None) if mask is None else mask
        return FollowUp.checked(self.time[rows], self.status[rows])


class _Times(NamedTuple):
    column: str
    years: Floats
    per_year: float


def outcome_columns(table: Table) -> dict[str, list[str]]:
    """The outcomes that the table has, each with its time columns and then its status column."""
    named = (re.fullmatch(r"(.+?)_?time_?(years|months|days)", column) for column in table.columns)
    names = dict.fromkeys([*FIRST_EVENTS, *(match[1] for match in named if match)])
    found = {name: ([time for time in _time_columns(name) if time in table], _status_column(name)) for name in names}
    return {name: [*times, status] for name, (times, status) in found.items() if times and status in table}


def has_outcome(table: Table, name: str) -> bool:
    return outcome_columns(table).keys() >= set(_parts(table, column_key(name)))


def read_outcome(table: Table, name: str) -> Outcome:
    """The outcome in the columns of that name. Without such columns, a_or_b is the first of the outcomes a and b."""
    name = column_key(name)
    if len(parts := _parts(table, name)) > 1:
        return _composite(table, parts)
    if name in CENSORING_FLAGS:
        raise InputError(f"In {name}, 1 usually means censored. Name an outcome that has 1 for the event.")
    _require(table, name)
    times, status = _read_times(table, name), _read_status(table, name)
    if name in (*FIRST_EVENTS, "death") and {"kidney_failure", "death"} <= outcome_columns(table).keys():
        first_events = _first_events(table)
        status = status if name == "death" else first_events
    if name == "death_before_kidney_failure":
        status = np.where(status > 0, 3 - status, status)
    if name not in (*FIRST_EVENTS, "death"):
        times, status = _end_at_death(table, name, times, status)
    if name != "death":
        _refuse_undated_deaths(table, name, status)
    missing = np.isnan(times.years) | np.isnan(status)
    columns = (times.column, _status_column(name))
    return Outcome(np.where(missing, np.nan, times.years), np.where(missing, np.nan, status), columns)


def _end_at_death(table: Table, name: str, times: _Times, status: Floats) -> tuple[_Times, Floats]:
    """A 0/1 column can only say "censored" for someone who died without the event, and so can never have it."""
    for source, code in (("death", 1), ("kidney_failure", 2)):
        if source in outcome_columns(table):
            last, died = _read_times(table, source), _read_status(table, source) == code
            later, rounding = times.years - last.years, _rounding(times, last)
            table.refuse(
                died & (status == 1) & (later > rounding),
                f"The outcome columns contradict each other: {name} comes after death ({times.column} is later than "
                f"{last.column})",
                f"Correct them: {times.column} is the time of the event, for someone who has it.",
            )
            competes = died & (status == 0) & (later >= -rounding)
            times = times._replace(years=np.where(competes & (later > rounding), last.years, times.years))
            status = np.where(competes, 2, status)
    return times, status


def _refuse_undated_deaths(table: Table, name: str, status: Floats) -> None:
    """With two yes/no flags and one time, every death would pass for censoring, and the risks would be too high."""
    if "death" not in table or "death" in outcome_columns(table):
        return
    if "kidney_failure" in outcome_columns(table) and (_read_status(table.whole, "kidney_failure") == 2).any():
        return
    fix = "Add death_time_years"
    if name in FIRST_EVENTS:
        fix += ", or give status 2 to those who died first"
    table.refuse(
        (read_coded(table, "death", _DEATH_CODES)[0] == 1) & (status == 0),
        f"death is 1 but has no time, and {_status_column(name)} says censored,",
        f"{fix}.",
    )


def fingerprint(table: Table) -> str:
    """A checksum of the first events' times and statuses, by which a cohort is known again in any order or format."""
    if "kidney_failure" not in outcome_columns(table):
        return ""
    outcome = read_outcome(table.whole, "kidney_failure")
    pairs = np.sort((outcome.time.round(6) + 100 * outcome.status)[~np.isnan(outcome.time)])
    return hashlib.sha256(pairs.astype("<f8").tobytes()).hexdigest()


def _parts(table: Table, name: str) -> list[str]:
    return [name] if name in table else name.split(EITHER)


def _composite(table: Table, names: list[str]) -> Outcome:
    """The first event of any part; failing that, a competing event; failing that, the end of the shortest follow-up."""
    parts, typed = [read_outcome(table, name) for name in names], [_read_times(table, name) for name in names]
    times, statuses = np.array([part.time for part in parts]), np.array([part.status for part in parts])
    missing = np.isnan(times).any(axis=0)
    status = np.select([(statuses == code).any(axis=0) for code in (1, 2)], [1.0, 2.0], 0.0)
    time = np.where(statuses == status, times, np.inf).min(axis=0)
    for name, part, own in zip(names, parts, typed, strict=True):
        rounding = np.max([np.broadcast_to(_rounding(own, other), len(table)) for other in typed], axis=0)
        unobserved = ~missing & (part.status == 0) & (time > part.time + rounding)
        # Counting these events overstates the risk, and censoring them understates it if they ended the follow-up.
        table.refuse(
            unobserved & (status == 1),
            f"Follow-up for {name} ends ({own.column}) before the event of another part of {EITHER.join(names)}",
            f"If {name} is known not to have happened by then, give that later time in {own.column}"
            f"{', with status 2 for a death' if name in FIRST_EVENTS else ''}. Otherwise end every part's "
            "follow-up at the same time.",
        )
        time, status = np.where(unobserved, part.time, time), np.where(unobserved, 0, status)
    columns = tuple(column for part in parts for column in part.columns)
    return Outcome(np.where(missing, np.nan, time), np.where(missing, np.nan, status), columns)


def _time_columns(name: str) -> dict[str, float]:
    prefix = "" if name in FIRST_EVENTS else f"{name}_"
    return {f"{prefix}time_{unit}": per_year for unit, per_year in PER_YEAR.items()}


def _status_column(name: str) -> str:
    return "status" if name in FIRST_EVENTS else name


def _require(table: Table, name: str) -> None:
    years, months, days = _time_columns(name)
    lacking = {}
    if not any(column in table for column in (years, months, days)):
        lacking[years] = f"{years} (or {months}, {days})"
    if _status_column(name) not in table:
        lacking[_status_column(name)] = _status_column(name)
    if lacking:
        why = ""
        if name == "death":
            why = " Death from any cause can't be told from status, which stops at kidney failure."
        options = " ".join(f"--column {column}=YOURS" for column in lacking)
        units = f" If yours is in months or days, write {months} or {days} for {years}." if years in lacking else ""
        raise InputError(
            f"The outcome {name} needs {' and '.join(lacking.values())}, which {table.name} lacks.{why} "
            f"Add what is lacking, or name yours: {options}.{units}"
        )


def _read_times(table: Table, name: str) -> _Times:
    found = []
    for column, per_year in _time_columns(name).items():
        if column in table:
            years = table.numbers(column) / per_year
            table.refuse(years < 0, f"{column} is negative", "Give the time from entry, 0 or more.")
            table.refuse(
                years > LONGEST_YEARS,
                f"{column} is over {LONGEST_YEARS} years",
                f"Check its unit: the column may be called {', '.join(_time_columns(name))}.",
            )
            found.append(_Times(column, years, per_year))
    first, *others = found
    for other in others:
        differ = np.abs(first.years - other.years) > _rounding(first, other)
        table.refuse(differ, f"{first.column} and {other.column} disagree", "Keep only the one that is right.")
        np.copyto(first.years, other.years, where=np.isnan(first.years))
    return first


def _read_status(table: Table, name: str) -> Floats:
    column = _status_column(name)
    if name in FIRST_EVENTS:
        meanings = {"0": 0.0, "1": 1.0, "2": 2.0} | STATUS | {w.replace(" ", "_"): s for w, s in STATUS.items()}
        fix = "Code it 0 for censored, 1 for kidney failure and 2 for death before it"
    else:
        meanings = _DEATH_CODES if name == "death" else _EVENT_CODES
        fix = "Code it 0 for censored and 1 for the event"
    fix += f", or say what your codes mean: --recode {column}:YOURS=0,YOURS=1."
    status, unknown = read_coded(table, column, meanings)
    if np.isnan(status).any() and is_never_zero(table, column, meanings):
        table.refuse(
            table.missing(column),
            f"{column} is never 0 (censored), and is missing",
            f"Only those with an event would be left. If a blank means no event, add --recode {column}:blank=0.",
        )
    codes = table.whole.try_numbers(column)[0]
    # A whole cohort with nobody censored is far less likely than one coded as R and Stata code factors.
    used = set(np.unique(codes[~np.isnan(codes)]))
    if len(used) > 1 and used <= {1, 2, 3}:
        table.refuse(~np.isnan(status) | unknown, f"{column} seems to be coded from 1: it is never 0", fix)
    table.refuse(unknown, f"{column} has an unknown code", fix)
    return status


def _rounding(one: _Times, other: _Times) -> Floats | float:
    """How far apart, in years, rounding alone could put the same moment in two columns."""
    steps = _step(one), _step(other)
    if one.per_year != other.per_year:
        return max(steps) + CALENDAR_SLACK * one.years
    return NOISE + (max(steps) / 2 if steps[0] != steps[1] else 0)


def _step(times: _Times) -> float:
    """The last decimal place that the column uses, in years."""
    given = times.years[~np.isnan(times.years)] * times.per_year
    places = next((n for n in range(6) if np.allclose(given, given.round(n), rtol=0, atol=1e-9)), 6)
    return 10.0**-places / times.per_year


def _first_events(table: Table) -> Floats:
    """The statuses, held against the deaths."""
    first, status = _read_times(table, "kidney_failure"), _read_status(table, "kidney_failure")
    last, died = _read_times(table, "death"), _read_status(table, "death")
    later, rounding = last.years - first.years, _rounding(first, last)
    ended_by_death = (status == 0) & (died == 1) & (np.abs(later) <= rounding)
    # A status that is never 2 is a yes/no for kidney failure, and is read as other outcomes are.
    if ended_by_death.any() and not (_read_status(table.whole, "kidney_failure") == 2).any():
        status = np.where(ended_by_death, 2, status)
    contradictions = {
        f"death comes before the first event ({last.column} is less than {first.column})": (
            (died == 1) & (later < -rounding)
        ),
        "status is 2 (death) but death is 0": (status == 2) & (died == 0),
        f"status is 2 (death) but {last.column} is later than {first.column}": (status == 2) & (later > rounding),
        f"status is 0 (censored) but death is 1 by {first.column}": (status == 0) & (died == 1) & (later <= NOISE),
    }
    for reason, rows in contradictions.items():
        table.refuse(
            rows,
            f"The outcome columns contradict each other: {reason}",
            "Correct them: status is the first event, and death is from any cause, also after kidney failure.",
        )
    return status
