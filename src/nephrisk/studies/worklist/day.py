"""The day of a worklist, and whether the records can give a Model its inputs on it."""

from dataclasses import replace
from datetime import date

from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, EGFR_TESTS
from nephrisk.cohorts.period import FEED_LAG_DAYS, check_day, lagging_feeds, latest_day
from nephrisk.cohorts.reading import KidneyRecords
from nephrisk.errors import InputError
from nephrisk.model import Model
from nephrisk.records.history import as_date, as_day
from nephrisk.words import listed

_STOPPED_SHARE = 0.5  # of the usual results, under which most patients would wrongly seem overdue
_FEWEST_LATER_ROWS = 20  # fewer may just be misdated
_MEND = "Most patients' latest results would be missing. Fix the feed and export the records again, or give --as-of"


def worklist_day(kidney: KidneyRecords, as_of: date | None) -> date:
    """By default, the day of the last lab result. A lab feed that has stopped, wholly or mostly, is refused."""
    last = kidney.lab_feed.span[1]
    if as_of:
        check_day(kidney.lab_feed, as_of)
    else:
        # Not procedures, which may be booked ahead.
        for name, feed in {"deaths": kidney.persons.deaths, "diagnoses": kidney.code_feeds.get("diagnoses")}.items():
            if not feed:
                continue
            later = (feed.days > last + FEED_LAG_DAYS) & (feed.days <= feed.span[1])
            if feed.rows[later].sum() >= _FEWEST_LATER_ROWS:
                raise InputError(
                    f"The lab feed seems to have stopped: its results end on {as_date(last)}, but the {name} go on "
                    f"to {as_date(feed.span[1])}. {_MEND} {as_date(last)}."
                )
    day = as_day(as_of) if as_of else latest_day(kidney.lab_feed)
    feeds = (kidney.lab_feed, kidney.labs.feed(*EGFR_TESTS))
    complete = min(feed.complete_until(min(day, last), share=_STOPPED_SHARE) for feed in feeds)
    if complete < day - FEED_LAG_DAYS:
        raise InputError(
            f"The lab feed seems to have stopped: after {as_date(complete)} it holds under half of its usual results. "
            f"{_MEND} {as_date(complete)}."
        )
    return as_date(day)


def feed_cautions(kidney: KidneyRecords, day: date) -> list[str]:
    last = min(as_day(day), kidney.lab_feed.span[1])
    urine = replace(kidney.labs.feed(*ALBUMINURIA_TESTS), independent=True).complete_until(last, share=_STOPPED_SHARE)
    ends = lagging_feeds(kidney, day) | {"the urine results fall to under half": as_date(urine)}
    late = {why: end for why, end in ends.items() if (day - end).days > FEED_LAG_DAYS}
    cautions = [
        f"The list may lack recent events, and hold people who have died, since {why} on {end}."
        for why, end in late.items()
    ]
    return cautions if kidney.persons.deaths else [*cautions, "The records have no deaths, so the dead may be listed."]


def input_cautions(kidney: KidneyRecords, model: Model) -> list[str]:
    """Refuse a Model that needs what the records never hold. What it can do without gets a caution."""
    held = set(kidney.predictors)
    if kidney.labs.found.isdisjoint(ALBUMINURIA_TESTS):
        held -= {"acr_mg_g", "log_acr_mean"}
    lacking = [each for each in model.inputs if each.concept not in held]
    fix = "If they are there under your own codes, name those in a --map file."
    if needed := [each.name for each in lacking if not each.if_missing]:
        raise InputError(
            f"{model.name} needs {listed(needed)}, which these records lack. {fix} Otherwise add their table (labs, "
            "diagnoses or visits), or use another model."
        )
    names = listed(each.name for each in lacking)
    return [f"The records lack {names}, so everyone is scored as if unmeasured. {fix}"] if lacking else []
