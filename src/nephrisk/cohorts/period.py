"""The days between which the records can be trusted to show who enters, and what becomes of them."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from nephrisk.clinical.criteria import CHRONIC_DAYS, DIALYSIS_GAP_DAYS
from nephrisk.clinical.lab_tests import EGFR_TESTS
from nephrisk.cohorts.reading import KidneyRecords
from nephrisk.errors import InputError
from nephrisk.records.coverage import LOOKBACK_DAYS, Feed, surges
from nephrisk.records.history import as_date, as_day
from nephrisk.records.sql import Table, join

FEED_LAG_DAYS = 30
CONFIRMING_DAYS = CHRONIC_DAYS + DIALYSIS_GAP_DAYS
UNCONFIRMED = f"without a registry, dialysis can take {CONFIRMING_DAYS} days to show as lasting"
_LAST_VISITS = "most living people's follow-up ends within the last year, as if at their last visit"
_LEAVING_DAYS, _FEWEST_LEAVERS = 365, 20


def default_start(kidney: KidneyRecords) -> date:
    return (pd.Timestamp(as_date(kidney.lab_feed.span[0])) + pd.DateOffset(years=2)).date()


def _ends(kidney: KidneyRecords, end: int, lag: int, longest: float = np.inf) -> dict[str, int]:
    """The feeds that stop short of `end`, in words, and when. The last lab result or death may be `lag` days before."""
    steady = {
        name: feed for name, feed in {"lab results": kidney.lab_feed, "deaths": kidney.persons.deaths}.items() if feed
    }
    ends = {f"the {name} end": feed.span[1] for name, feed in steady.items() if feed.span[1] < end - lag}
    last = min([end, *(feed.span[1] for feed in steady.values())])
    complete = {name: feed.complete_until(last) for name, feed in (steady | kidney.code_feeds).items()}
    return ends | {
        f"the {name} stop being complete": day for name, day in complete.items() if 0 < last - day <= longest
    }


def default_end(kidney: KidneyRecords, longest: float = np.inf) -> tuple[date, str]:
    """The last day on which every feed is complete, and why. A shortfall of over `longest` days counts as real."""
    ends = _ends(kidney, kidney.lab_feed.span[1] + 1, lag=0, longest=longest)
    why = min(ends, key=ends.__getitem__)
    return as_date(ends[why]), f"where {why}"


def failures_end(kidney: KidneyRecords, complete: date) -> date:
    """The last day up to which the records, if they are `complete` to that day, show every kidney failure."""
    return complete - timedelta(CONFIRMING_DAYS) if kidney.has_unconfirmed_dialysis(as_day(complete)) else complete


def lagging_feeds(kidney: KidneyRecords, day: date) -> dict[str, date]:
    """The feeds that stop well short of a day, in words, and when."""
    return {why: as_date(end) for why, end in _ends(kidney, as_day(day), FEED_LAG_DAYS).items()}


def _early_ends(kidney: KidneyRecords, complete: date) -> dict[str, date]:
    """Why records that are `complete` to a day still don't show every outcome up to it, and the day to which they do.

    Follow-up that ends with each person's last visit censors the living sooner than the dying, but not a year before.
    """
    last = as_date(kidney.lab_feed.span[1])
    ends = {UNCONFIRMED: failures_end(kidney, complete)}
    if _departures(kidney, last)[1]:
        ends[_LAST_VISITS] = last - timedelta(_LEAVING_DAYS)
    return {why: day for why, day in ends.items() if day < complete}


def study_end(kidney: KidneyRecords) -> tuple[date, str]:
    """The last day on which every outcome is on record, and why."""
    complete, why = default_end(kidney)
    early = [(day, f"since {reason}") for reason, day in _early_ends(kidney, complete).items()]
    return min(early, default=(complete, why))


def end_cautions(kidney: KidneyRecords, end: date) -> list[str]:
    """For an end that the user chose."""
    early = _early_ends(kidney, default_end(kidney)[0])
    return [
        f"The study goes on after {why}, on {day}, so risks may be understated. Check --study-end."
        for why, day in lagging_feeds(kidney, end).items()
    ] + [
        f"Outcomes after {day} may be wrong, since {why}. Check --study-end." for why, day in early.items() if day < end
    ]


def latest_day(labs: Feed) -> int:
    """That of the last result. One that is dated after today is a mistake."""
    return min(labs.span[1], as_day(date.today()))


def check_day(labs: Feed, day: date) -> None:
    """Refuse a day of which the lab results can say nothing."""
    first, last = labs.span
    if not first <= as_day(day) <= last + FEED_LAG_DAYS:
        raise InputError(
            f"The lab results span {as_date(first)} to {as_date(last)}, and say nothing of {day}. Give an --as-of "
            f"within them, or up to {FEED_LAG_DAYS} days after. If the feed has stopped, export the records again."
        )


def settle_departures(kidney: KidneyRecords, day: date) -> None:
    """Before the histories are read for who is present on a day. Follow-up that ends with the export, or with each
    person's last visit, is no departure, and would take nearly everyone away."""
    kidney.absences, most_have_left = _departures(kidney, day)
    if most_have_left:
        raise InputError(
            f"Most living people seem to have left in the year to {day}, and would be missing. If their follow-up "
            "merely ends with their last visit, leave end_date in persons blank; or, for OMOP, put "
            'observation_periods = "ignore" in a --map file. If they did leave, put observation_periods = "use".'
        )


def _departures(kidney: KidneyRecords, day: date) -> tuple[Table, bool]:
    """The absences that don't just begin with the export, and whether most of the living left in the year to `day`."""
    source, persons, away, at = kidney.records.source, kidney.persons.table, kidney.absences, as_day(day)
    living = persons.filter(f"death_day > {at}")
    absent = away.filter(f"{at} BETWEEN day AND end_day")
    left = Feed.of(source, join(absent, living, "l.person_number = r.person_number", how="semi"))
    if not left:
        return away, False
    present, is_recent = source.count(living) - left.rows.sum(), left.days > at - _LEAVING_DAYS
    commonest = left.days[left.rows.argmax()]
    if left.rows.max() > max(present, 1) and commonest > kidney.lab_feed.span[1] - FEED_LAG_DAYS:
        away = away.filter(f"day != {commonest}")
        present, is_recent = present + left.rows.max(), is_recent & (left.days != commonest)
    are_most = left.rows[is_recent].sum() >= max(present, _FEWEST_LEAVERS)
    return away, bool(are_most) and source.site_map.observation_periods != "use"


def surge_cautions(kidney: KidneyRecords, start: date, end: date, *, accepted: bool) -> list[str]:
    """Once the histories have been read. A source that joins late supplies its old patients as if they were new."""
    first, unexplained = np.concatenate(kidney.first_egfr_days), np.concatenate(kidney.unexplained_days)
    found = surges(first, unexplained, kidney.labs.feed(*EGFR_TESTS).span[0])
    days = [as_date(day) for day in found if as_day(start) - LOOKBACK_DAYS < day <= as_day(end)]
    if not days:
        return []
    surge = (
        f"In the quarter from {days[0]}, over three times as many people as usual had their first eGFR, as when a "
        "hospital or laboratory joins the feed. Their long-standing kidney disease looks newly documented."
    )
    if not accepted:
        raise InputError(
            f"{surge} Give each person's start_date in persons (in OMOP, the start of their observation period): the "
            "day from which their records are complete. Or start entry two years after the last such quarter, with "
            f"--entry-start {as_date(as_day(days[-1]) + LOOKBACK_DAYS + 92)}. If they really are new, add "
            "--accept-surge."
        )
    return [surge]
