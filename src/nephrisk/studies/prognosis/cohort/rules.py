"""Who enters the cohort, on which day, with which predictors, and what became of them (Liu et al., BMJ 2024).

Each rule is one query, which any engine can run. All times are whole days; a day that never came is NEVER.
"""

from collections.abc import Mapping

import ibis
from ibis import _

from nephrisk.clinical.criteria import ALBUMINURIA_DAYS, CHRONIC_DAYS, CONDITIONS
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, EGFR_TESTS
from nephrisk.records import NEVER, Labs
from nephrisk.records.egfr import egfr_of
from nephrisk.records.source import Column, Table

ENTRY_EGFR, STAGE_G5_EGFR, FAILURE_EGFR = 45, 15, 10
DIALYSIS_GAP_DAYS = 30
DIABETES_DAYS = 730
CODE_LISTS = (
    "diabetes",
    *(name for names in CONDITIONS.values() for name in names),
    *("kidney_transplant", "dialysis", "eskd_dialysis", "eskd", "acute_dialysis"),
)
# In order: each person is counted under the first that applies.
EXCLUSIONS = (
    "No usable birth date, sex or dates of follow-up",
    "No outpatient creatinine or eGFR as an adult",
    "No eGFR of 15 to 44 after more than 90 days below 45",
    "Index before the start of entry: not newly documented",
    "Index after the study's end",
    "Died or left before the index",
    "Kidney replacement, or eGFR below 15 for more than 90 days, by the index",
    "No albuminuria result in the three years to the index",
)

_BY_DAY = {"group_by": "person_id", "order_by": "day"}


def low_spans(results: Table, equation: Equation) -> Table:
    """Everyone with an eGFR, and whether their low results span enough days for a run. Only those need sorting."""
    t = results.filter(Labs.is_test(*EGFR_TESTS))
    t = t.select("person_id", low_day=ibis.ifelse(egfr_of(t, equation) < ENTRY_EGFR, t.day, ibis.null("int32")))
    return t.group_by("person_id").agg(may_enter=_.low_day.max() - _.low_day.min() > CHRONIC_DAYS)


def runs(daily: Table) -> Table:
    """For those who have an index test: its day, and the days on which runs below 15 and 10 passed 90 days.

    A run has lasted more than 90 days when the latest test that is so old came after the last one at or above the
    limit. So one sort serves all three limits.
    """
    limits = (ENTRY_EGFR, STAGE_G5_EGFR, FAILURE_EGFR)
    so_far, long_ago = ibis.cumulative_window(**_BY_DAY), ibis.window(range=(None, -CHRONIC_DAYS - 1), **_BY_DAY)
    t = daily.mutate(
        old_test=_.day.max().over(long_ago),
        **{f"broken_{limit}": ibis.ifelse(_.egfr >= limit, _.day, -NEVER).max().over(so_far) for limit in limits},
    )
    t = t.filter(t.old_test > t[f"broken_{ENTRY_EGFR}"])
    firsts = t.group_by("person_id").agg(
        index_day=t.day.min(where=t.egfr >= STAGE_G5_EGFR),
        stage_g5_day=_first(t, t.old_test > t[f"broken_{STAGE_G5_EGFR}"]),
        low_egfr_day=_first(t, t.old_test > t[f"broken_{FAILURE_EGFR}"]),
    )
    return firsts.filter(firsts.index_day.notnull())


def albuminuria(results: Table) -> Table:
    """From results with their `index_day`: the median of the latest day of the best test. Of grades, the lower."""
    t = results.filter(Labs.is_test(*ALBUMINURIA_TESTS), (_.index_day - _.day).between(0, ALBUMINURIA_DAYS))
    rank = ibis.cases(*((Labs.is_test(name), at) for at, name in enumerate(ALBUMINURIA_TESTS))).cast("int32")
    t = t.select("person_id", "value", source=rank, choice=rank * NEVER - t.day)
    t = t.mutate(best=_.choice.min().over(group_by="person_id")).filter(_.choice == _.best)
    t = t.mutate(
        place=ibis.row_number().over(group_by="person_id", order_by="value"),
        n=_.value.count().over(group_by="person_id"),
    )
    offset = 2 * t.place + 1 - t.n  # 0 at the middle one; -1 and 1 at the middle two
    middle = offset.between(-1, ibis.ifelse(t.source == ALBUMINURIA_TESTS.index("dipstick"), 0, 1))
    return t.filter(middle).group_by("person_id").agg(albuminuria=_.value.mean(), source=_.source.min())


def diabetes(events: Table) -> Table:
    """The day of one inpatient code, or of the second of two others on different days within two years."""
    t = events.filter(events.diabetes).group_by("person_id", "day").agg(inpatient=_.inpatient.any())
    t = t.mutate(gap=_.day - _.day.lag().over(**_BY_DAY))
    return t.group_by("person_id").agg(diabetes_day=_first(t, t.inpatient | (t.gap <= DIABETES_DAYS)))


def first_codes(events: Table) -> Table:
    """The day of the first code for each condition, and for a transplant."""
    lists = {**CONDITIONS, "transplant": ("kidney_transplant",)}
    days = {f"{name}_day": _first(events, ibis.or_(*(events[each] for each in names))) for name, names in lists.items()}
    return events.group_by("person_id").agg(**days)


def coded_dialysis(events: Table) -> Table:
    """The day on which dialysis proved to be maintenance, and the first day of that series of treatments."""
    t = events.filter(_.dialysis | _.eskd_dialysis | _.eskd | _.acute_dialysis).group_by("person_id", "day")
    t = t.agg(
        treated=(_.dialysis | _.eskd_dialysis).any(),
        eskd=(_.eskd_dialysis | _.eskd).any(),
        acute=_.acute_dialysis.any(),
    )
    t = t.filter(t.treated & ~t.acute).mutate(gap=_.day - _.day.lag().over(**_BY_DAY))
    starts = ibis.ifelse((t.gap <= DIALYSIS_GAP_DAYS).fill_null(False), -NEVER, t.day)
    t = t.mutate(start=starts.max().over(ibis.cumulative_window(**_BY_DAY)))
    t = t.filter(t.eskd | (t.day - t.start > CHRONIC_DAYS))
    return t.group_by("person_id").agg(confirmed_day=t.day.min(), replacement_day=t.start.min())


def replacement(events: Table, registry: Table | None, registers_dialysis: bool) -> Table:
    """As `coded_dialysis`, with a registry's rows. One of transplants alone leaves dialysis to the codes."""
    if registry is None:
        return coded_dialysis(events)
    t = registry.select("person_id", confirmed_day="day", replacement_day="day")
    t = t if registers_dialysis else ibis.union(t, coded_dialysis(events).cast(t.schema()))
    return t.group_by("person_id").agg(confirmed_day=_.confirmed_day.min(), replacement_day=_.replacement_day.min())


def departure(departures: Table) -> Table:
    """From departures with their `index_day`: the first from which they had not come back by then."""
    return departures.group_by("person_id").agg(departure_day=_.day.min(where=_.back_day > _.index_day))


def exclusions(t: Table, entry_start: int, study_end: int) -> Mapping[str, Column]:
    reasons = (
        ~t.usable,
        ~t.tested.fill_null(False),
        t.index_day == NEVER,
        t.index_day < entry_start,
        t.index_day > study_end,
        ibis.least(t.death_day, t.departure_day) < t.index_day,
        ibis.least(t.confirmed_day, t.transplant_day, t.stage_g5_day) <= t.index_day,
        t.albuminuria.isnull(),
    )
    return dict(zip(EXCLUSIONS, reasons, strict=True))


def baseline_and_outcomes(t: Table, study_end: int) -> Mapping[str, Column]:
    last_day = ibis.least(t.death_day, t.departure_day, study_end)
    failure_day = ibis.least(t.low_egfr_day, t.transplant_day, ibis.greatest(t.replacement_day, t.index_day))
    died = t.death_day == last_day
    return {
        "age_days": t.index_day - t.birth_day,
        **{name: t[f"{name}_day"] <= t.index_day for name in ("diabetes", *CONDITIONS)},
        "days": ibis.least(failure_day, last_day) - t.index_day,
        "status": ibis.cases((failure_day <= last_day, 1), (died, 2), else_=0),
        "death_days": last_day - t.index_day,
        "death": died,
    }


def _first(table: Table, holds: Column) -> Column:
    return table.day.min(where=holds)
