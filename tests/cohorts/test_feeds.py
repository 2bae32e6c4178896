"""Feeds that start late, thin out or stop, and ids and births that were saved badly."""

from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from engines import write_folder
from patients import PERIOD, Patient, egfr, lab, on, plain, procedure, registered

import nephrisk
from nephrisk.records.coverage import Feed, surges
from nephrisk.records.history import as_date, as_day

END = as_day(date(2020, 12, 31))


def feed(a_day, last_months=(), **options):
    """Five years of so many rows a day, of which the last months hold these shares."""
    days = np.arange(as_day(date(2016, 1, 1)), END + 1)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(int)
    shares = np.array([1.0] * 60 + list(last_months))[months - months[-1] - 1]
    rows = np.diff(np.floor(np.cumsum(a_day * shares)), prepend=0).astype(int)
    return Feed(days[rows > 0], rows[rows > 0], **options)


@pytest.mark.parametrize(
    ("rows", "complete"),
    [
        (feed(100), "2020-12-31"),
        (feed(100, [0.86]), "2020-12-31"),
        (feed(100, [0.84]), "2020-11-30"),
        (feed(100, [0.8, 0.5, 0.15]), "2020-09-30"),
        (feed(100, [0.5, 1, 0.5]), "2020-11-30"),
        (feed(100, [0.4] * 30), "2018-06-30"),
        (feed(34, [0.84]), "2020-11-30"),
        (feed(32, [0.84]), "2020-12-31"),  # under 1,000 a month, this could be chance
        (feed(10, [0.8, 0.5, 0.15]), "2020-09-30"),
        (feed(3, [0.5, 0.15]), "2020-12-31"),
        (feed(3, [0.5, 0.15], independent=True), "2020-10-31"),
        (feed(0.1, [0] * 36, independent=True), "2017-12-31"),
    ],
)
def test_where_a_feed_stops_being_complete(rows, complete):
    assert str(as_date(rows.complete_until(END))) == complete


def test_fewer_rows_for_fewer_people_are_complete():
    people = np.where(np.arange(731) < 365, 1000.0, 700)
    assert feed(100, [0.7] * 12).complete_until(END, people) == END


@pytest.mark.parametrize(
    ("stray", "first"), [([-9000] * 4, 0), ([-9000] * 6, -9000), ([-9000, -8999], -9000), ([-730], -730)]
)
def test_a_few_rows_of_one_day_long_before_the_rest_do_not_start_a_feed(stray, first):
    days = np.array([*stray, *range(95)])
    assert Feed(days, np.ones(len(days), int)).span == (first, 94)


@pytest.mark.parametrize(("rows", "beyond"), [(1, 0), (29, 0), (30, 200)])
def test_a_trickle_of_misdated_rows_neither_starts_nor_ends_a_feed(rows, beyond):
    steady = feed(100)
    first, last = steady.span
    strayed = Feed(np.r_[steady.days, first - 200, last + 200], np.r_[steady.rows, rows, rows])
    assert strayed.span == (first - beyond, last + beyond)


@pytest.mark.parametrize(
    ("usual", "then", "quarter", "found"),
    [(30, 100, 8, True), (30, 99, 8, False), (40, 120, 8, True), (40, 119, 8, False), (30, 500, 7, False)],
)
def test_a_surge(usual, then, quarter, found):
    starts = [as_day(date(2010 + at // 4, 1 + at % 4 * 3, 1)) for at in range(12)]
    days = np.repeat(starts, [then if at == quarter else usual for at in range(12)])
    assert surges(days, days, starts[0]) == [starts[quarter]] * found


def test_the_end_of_the_years_that_start_dates_explain_is_no_surge():
    days = np.repeat(np.arange(14_610, 16_000), 5)
    assert surges(days, days[days >= 14_610 + 730], 14_610) == []


def entering(day, *records, **details):
    return Patient([*egfr({day - 100: 40, day: 38}), lab("acr", day, 30), *records], **details)


def with_a_late_hospital(started):
    """Twenty new patients a quarter, and in the fourth year 120 old ones."""
    people = {str(n): entering(100 + round(4.5 * n)) for n in range(500)}
    return plain(people | {f"old {n}": entering(1300, started=started) for n in range(120)})


@pytest.mark.slow
def test_a_hospital_that_joins_late(engine):
    unknown = engine.load(with_a_late_hospital(None))
    with pytest.raises(nephrisk.InputError, match=r"from 2015-04-01.*start_date.*2017-07-01.*--accept-surge"):
        nephrisk.cohort(**unknown)
    known = nephrisk.cohort(**engine.load(with_a_late_hospital(1190))).table["id"]
    assert len(known) > 300
    assert not known.str.startswith("old").any()


@pytest.mark.slow
def test_a_surge_that_is_accepted_or_passed(duck):
    records = duck.load(with_a_late_hospital(None))
    accepted = nephrisk.cohort(**records, accept_surge=True)
    assert accepted.table["id"].str.startswith("old").sum() == 120
    assert "joins the feed" in accepted.cautions[0]
    assert not nephrisk.cohort(**records, entry_start="2017-07-01").table["id"].str.startswith("old").any()


@pytest.mark.slow
def test_follow_up_ends_where_the_deaths_thin_out(engine):
    """Three deaths a day, but only one in six has been registered since October 2019 (day 2830)."""
    days = [day for day in range(1500, 2922) for _ in range(3 if day < 2830 else day % 2)]
    people = {str(n): Patient(died=day) for n, day in enumerate(days)} | {
        "a": entering(100, *egfr({800: 40, 1500: 40, 2200: 40, 2921: 40}))
    }
    records = engine.load(plain(people))
    assert nephrisk.cohort(**records).study_end == date(2019, 9, 30)
    kept = nephrisk.cohort(**records, study_end="2019-12-31")
    assert kept.study_end == date(2019, 12, 31)
    assert any("the deaths stop being complete, on 2019-09-30" in caution for caution in kept.cautions)


@pytest.mark.slow
@pytest.mark.parametrize(("coded", "end"), [([], date(2015, 12, 31)), ([procedure(5, "99213")], on(2900))])
def test_a_registry_that_stops_ends_follow_up_unless_procedures_go_on(duck, coded, end):
    people = {str(day): Patient([registered(day, "dialysis")]) for day in range(0, 1461, 10)}
    people["a"] = entering(100, *coded, *egfr({800: 40, 1500: 40, 2200: 40, 2900: 40}))
    assert nephrisk.cohort(**duck.load(plain(people, registry=True))).study_end == end


@pytest.mark.slow
def test_ids_that_gained_decimals(engine):
    tables = plain({"59": entering(1000), "7.5": entering(1000), "7": entering(1100)})
    ids = [{"59": "59.0", "7": "7.00"}.get(each, each) for each in tables["labs"]["person_id"].to_pylist()]
    tables["labs"] = tables["labs"].set_column(0, "person_id", pa.array(ids))
    assert list(nephrisk.cohort(**engine.load(tables), **PERIOD).table["id"]) == ["59", "7", "7.5"]


@pytest.mark.slow
def test_ids_of_a_decimal_type(tmp_path):
    tables = plain({"59": entering(1000)})
    tables["labs"] = tables["labs"].set_column(0, "person_id", pa.array([Decimal("59.00")] * 3))
    assert list(nephrisk.cohort(write_folder(tables, tmp_path, "parquet"), **PERIOD).table["id"]) == ["59"]


@pytest.mark.slow
@pytest.mark.parametrize(("in_1969", "entered"), [(4, 4), (5, 25)])
def test_a_heap_of_births_on_day_zero(duck, in_1969, entered):
    births = [-15_340] * 20 + [-15_705] * in_1969
    people = {str(n): entering(1000, born=born) for n, born in enumerate(births)}
    assert len(nephrisk.cohort(**duck.load(plain(people)), **PERIOD, max_unusable=1).table) == entered


@pytest.mark.parametrize(
    ("sessions", "registry", "end"),
    [(range(1910, 2000, 3), False, 1880), (range(1900, 2000, 3), False, 2000), (range(1910, 2000, 3), True, 2000)],
    ids=["too short to tell", "confirmed", "a registry would show it"],
)
def test_follow_up_ends_before_any_dialysis_that_is_not_yet_confirmed(duck, sessions, registry, end):
    tests = [*egfr({0: 70, 700: 70, 800: 40, 900: 40, 1500: 40, 2000: 40}), lab("acr", 900, 30)]
    people = {
        "new": Patient([*tests, *(procedure(day, "90935") for day in sessions)]),
        "old": Patient([*tests, registered(1000, "dialysis")]),
    }
    built = nephrisk.cohort(**duck.load(plain(people, registry)))
    assert built.study_end == on(end)
    assert built.table.set_index("id").death_time_years["new"] * 365.25 == pytest.approx(end - 900)


def test_follow_up_that_ends_at_the_last_visit_censors_nobody_early(duck):
    tests = [*egfr({0: 70, 700: 70, 800: 40, 900: 40, 1500: 40}), lab("acr", 900, 30)]
    people = {str(day): Patient([*tests, *egfr({day: 40})], left=day) for day in range(1700, 2001, 10)}
    place = duck.load(plain(people))
    assert (nephrisk.cohort(**place).table.time_years * 365.25).tolist() == pytest.approx([2000 - 365 - 900] * 31)
    assert "at their last visit" in nephrisk.cohort(**place, study_end=on(2000)).cautions[0]
