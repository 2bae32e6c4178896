"""Who is a member, what their claims show in one year, and who has hyperkalemia.

Each rule is one query, which any engine can run. Times are whole days, and a span includes both its ends.
"""

from datetime import date
from typing import NamedTuple

import ibis
from ibis import _

from nephrisk.clinical import charlson
from nephrisk.clinical.criteria import CKD_EGFR
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, EGFR_TESTS
from nephrisk.records import NEVER, Labs, as_day
from nephrisk.records.egfr import daily_egfr
from nephrisk.records.source import Column, Table

HIGH_POTASSIUM = 5.0
TESTS = ("potassium", *EGFR_TESTS, *ALBUMINURIA_TESTS)
# The code lists that show each stage, from the mildest, and each condition.
STAGES = (("ckd_stage_1_or_2",), ("ckd_stage_3",), ("ckd_stage_4",), ("ckd_stage_5", "eskd"))
CONDITIONS = {
    "ckd": ("ckd", *(name for names in STAGES for name in names)),
    "eskd": ("eskd",),
    "dialysis": ("dialysis", "eskd_dialysis", "acute_dialysis", "dialysis_claim"),
    "hyperkalemia_claim": ("hyperkalemia",),
    **{
        name: (name,)
        for name in (
            *("hypertension", "hyperlipidemia", "diabetes", "heart_failure", "myocardial_infarction", "stroke_or_tia"),
            *("peripheral_vascular_disease", "atrial_fibrillation", "acute_kidney_injury", "adrenal_insufficiency"),
            *("kidney_transplant", "lung_disease", "cancer"),
        )
    },
    **{
        name: (f"charlson_{name}",) for name in ("complicated_diabetes", "dementia", "peptic_ulcer", "paralysis", "hiv")
    },
    "liver_disease": ("charlson_mild_liver", "charlson_severe_liver"),
    "rheumatic_disease": ("charlson_rheumatic",),
}
CODE_LISTS = tuple(dict.fromkeys(["hospice", *charlson.WEIGHTS, *(n for names in CONDITIONS.values() for n in names)]))


class Period(NamedTuple):
    first: int
    last: int

    @classmethod
    def of(cls, year: int, years: int = 1) -> "Period":
        return cls(as_day(date(year, 1, 1)), as_day(date(year + years, 1, 1)) - 1)

    @property
    def days(self) -> int:
        return self.last - self.first + 1

    def rows(self, table: Table) -> Table:
        return table.filter(table.day.between(self.first, self.last))


def new_days(spans: Table, period: Period) -> Table:
    """The spans (start_day, end_day) in the period, each with the `days` that no earlier one covers.

    `reach` is the last day that an earlier one covers.
    """
    t = spans.filter(spans.start_day <= period.last, spans.end_day >= period.first)
    t = t.select(
        "person_id", start_day=ibis.greatest(t.start_day, period.first), end_day=ibis.least(t.end_day, period.last)
    )
    before = ibis.window(group_by="person_id", order_by=["start_day", "end_day"], rows=(None, -1))
    t = t.mutate(reach=t.end_day.max().over(before).fill_null(-NEVER))
    return t.mutate(days=ibis.greatest(t.end_day - ibis.greatest(t.reach, t.start_day - 1), 0))


def enrollment(spans: Table) -> Table:
    """From `new_days`."""
    return spans.group_by("person_id").agg(enrolled_days=_.days.sum().cast("int32"), enrolled_to=_.end_day.max())


def onsets(results: Table, events: Table, binders: Table, period: Period) -> Table:
    """The `day` of the period on which each member who has hyperkalemia first meets its definition.

    That takes two high results on different days, two claims on different days, one of each, or a potassium binder.
    """
    high = results.filter(Labs.is_test("potassium"), _potassium(results) > HIGH_POTASSIUM)
    kinds = result, claim, binder = range(3)
    parts = zip(kinds, (high, events.filter(events.hyperkalemia), binders), strict=True)
    t = ibis.union(*(period.rows(rows).select("person_id", "day", kind=ibis.literal(kind)) for kind, rows in parts))
    t = t.mutate(first=t.day.min().over(group_by=["person_id", "kind"]))
    t = t.group_by("person_id").agg(
        alone=t.day.min(where=(t.day > t.first) | (t.kind == binder)).fill_null(NEVER),
        result=t.day.min(where=t.kind == result).fill_null(NEVER),
        claim=t.day.min(where=t.kind == claim).fill_null(NEVER),
    )
    return t.select("person_id", day=ibis.least(t.alone, ibis.greatest(t.result, t.claim))).filter(_.day < NEVER)


def conditions(events: Table) -> Table:
    """One code is enough. `coded_stage` is the latest position in STAGES that any code shows, or -1."""

    def shows(names: tuple[str, ...]) -> Column:
        return ibis.or_(*(t[name] for name in names))

    def points(name: str, weight: int) -> Column:
        graver = charlson.CANCELLED_BY.get(name)
        return ibis.ifelse(t[name] & ~t[graver] if graver else t[name], weight, 0).cast("int32")

    t = events.group_by("person_id").agg(**{name: events[name].any() for name in CODE_LISTS})
    return t.select(
        "person_id",
        **{name: shows(names) for name, names in CONDITIONS.items()},
        coded_stage=ibis.cases(*((shows(names), at) for at, names in reversed(list(enumerate(STAGES)))), else_=-1),
        charlson=sum(points(name, weight) for name, weight in charlson.WEIGHTS.items()),
    )


def highest_results(results: Table) -> Table:
    potassium = Labs.is_test("potassium").resolve(results)
    return results.group_by("person_id").agg(
        highest_potassium=_potassium(results).max(where=potassium),
        potassium_tests=results.day.nunique(where=potassium),
        **{name: results.value.max(where=Labs.is_test(name).resolve(results)) for name in ALBUMINURIA_TESTS},
    )


def kidney_function(results: Table, equation: Equation) -> Table:
    """Laboratories report a normal eGFR as ">59" or ">60". A lower limit than that leaves CKD open."""
    t = results.mutate(bound=Labs.is_test("egfr") & _.above).filter(~_.bound | (_.value >= CKD_EGFR - 1))
    t = t.mutate(value=ibis.ifelse(t.bound, ibis.greatest(t.value, CKD_EGFR), t.value))
    t = daily_egfr(t, equation).mutate(last_day=_.day.max().over(group_by="person_id"))
    return t.group_by("person_id").agg(lowest_egfr=t.egfr.min(), last_egfr=t.egfr.max(where=t.day == t.last_day))


def use_of_care(visits: Table) -> Table:
    """Visits are days, however many lines were billed. Inpatient days in a row are one stay."""
    t = visits.select("person_id", "setting", "day").distinct()
    t = t.mutate(gap=t.day - t.day.lag().over(group_by=["person_id", "setting"], order_by="day"))
    return t.group_by("person_id").agg(
        outpatient_visits=t.count(where=t.setting == "outpatient"),
        emergency_visits=t.count(where=t.setting == "emergency"),
        hospital_stays=t.count(where=(t.setting == "inpatient") & (t.gap.fill_null(NEVER) > 1)),
    )


def _potassium(results: Table) -> Column:
    return results.value + ibis.ifelse(results.above, 0.01, 0.0)  # so that ">5.0" is over 5.0
