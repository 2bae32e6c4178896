"""A simulated region's rates, and what the cohort's rules find in its records."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import nephrisk
from nephrisk.simulate.cohort import ENTRY_START, STUDY_END_DAY
from nephrisk.simulate.hazards import NEVER, outcome_columns
from nephrisk.simulate.records.course import Shift, draw_course
from nephrisk.simulate.records.labs import draw_labs
from nephrisk.simulate.records.population import CARDIOVASCULAR, day_of, draw_population

pytestmark = pytest.mark.slow

N, SEED = 20_000, 7


def course_of(n, **shift):
    return draw_course(draw_population(n, SEED, STUDY_END_DAY), STUDY_END_DAY, Shift(**shift))


def first_chronic(course, limit, least=0):
    """By person, one test at a time: the day and eGFR of the first that is over 90 days into a run below the limit."""
    found, since, tests = {}, {}, course.tests
    for person, day, egfr in zip(tests.events.person.tolist(), tests.events.day.tolist(), tests.egfr, strict=True):
        if egfr >= limit:
            since.pop(person, None)
        elif day - since.setdefault(person, day) > 90 and egfr >= least:
            found.setdefault(person, (day, egfr))
    return pd.DataFrame(found.values(), index=list(found), columns=["day", "egfr"])


def events_and_years(course, year, among=slice(None)):
    """Treated and untreated kidney failures, deaths before them, and the person-years at risk, in a calendar year."""
    start, end = day_of(date(year, 1, 1)), day_of(date(year + 1, 1, 1))
    first, last = course.people.first_tests.day, np.minimum(course.failure_day, course.last_day)
    ends = (start <= last) & (last < end) & (first < last)
    failed, treated = last == course.failure_day, last == np.minimum(course.dialysis_day, course.transplant_day)
    events = np.array([treated, failed & ~treated, ~failed & (last == course.death_day)]) & ends
    days = np.maximum(np.minimum(last, end) - np.maximum(first, start), 0)
    return events[:, among].sum(axis=1), days[among].sum() / 365.25


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    def build(layout, file_format, **options):
        folder = tmp_path_factory.mktemp(layout)
        nephrisk.simulate_records(N, SEED, folder, layout=layout, format=file_format)
        return nephrisk.cohort(folder, **options)

    plain = build("plain", "csv")
    # OMOP has no registry of dialysis, so its own end would be sooner.
    return {"plain": plain, "omop": build("omop", "parquet", study_end=plain.study_end)}


@pytest.fixture(scope="module")
def course():
    return course_of(N)


@pytest.fixture(scope="module")
def large():
    return course_of(80_000)


def test_both_layouts_give_the_same_cohort(built):
    pd.testing.assert_frame_equal(built["plain"].table, built["omop"].table)
    assert (built["omop"].table.simulated == 1).all()


def test_the_cohort_is_shaped_like_the_paper(built, like_table_1):
    cohort = built["plain"].table
    like_table_1(cohort)
    sources = cohort.acr_source.value_counts(normalize=True).to_dict()
    assert sources == pytest.approx({"acr": 0.502, "pcr": 0.048, "dipstick": 0.45}, abs=0.015)
    assert [cohort.lung_disease.mean(), cohort.cancer.mean()] == pytest.approx([0.316, 0.218], abs=0.015)


def test_the_cohort_has_those_who_qualify_with_their_own_predictors_and_outcomes(built, course):
    index = first_chronic(course, 45, least=15).sort_index()
    labs = draw_labs(course)
    urine = labs[labs.assay.str.match("acr|pcr|dipstick")]
    tested = urine.person[(index.day.reindex(urine.person).to_numpy() - urine.day).between(0, 1095)]
    replaced = np.minimum(course.dialysis_day, course.transplant_day)[index.index]
    stage_5 = first_chronic(course, 15).day.reindex(index.index, fill_value=NEVER)
    adult = index.day - course.people.birth_day[index.index] >= 18 * 365.25
    index = index[adult & (index.day >= 0) & (index.day < np.minimum(replaced, stage_5)) & index.index.isin(tested)]

    cohort = built["plain"].table.astype({"id": int}).sort_values("id")
    who, day = index.index.to_numpy(), index.day.to_numpy()
    exact = {
        "id": who + 1,
        "index_date": (ENTRY_START + day).astype(object),
        "sex": np.where(course.people.male[who], "male", "female"),
        "cvd": np.any([course.onset_day[name][who] <= day for name in CARDIOVASCULAR], axis=0),
        **{name: course.onset_day[name][who] <= day for name in ("lung_disease", "cancer")},
    }
    for name, values in exact.items():
        assert list(cohort[name]) == list(values), name
    ends = (days[who] - day for days in (course.failure_day, course.death_day, course.last_day))
    for name, values in outcome_columns(*ends).items():
        np.testing.assert_allclose(cohort[name], values, atol=1e-9, err_msg=name)
    np.testing.assert_allclose(cohort.age, (day - course.people.birth_day[who]) / 365.25, atol=0.5 / 365)
    np.testing.assert_allclose(cohort.egfr, index.egfr, rtol=0.015)  # creatinine is rounded

    # Diabetes needs a second code, which comes within 60 days.
    days_diabetic = day - course.onset_day["diabetes"][who]
    assert cohort.diabetes[days_diabetic >= 60].all()
    assert not cohort.diabetes[days_diabetic < 0].any()


def test_current_patients_have_steady_rates_and_a_third_lack_a_urine_test(large):
    index, tests = first_chronic(large, 45).day, large.tests
    for year in range(2010, 2020):
        day = day_of(date(year, 1, 1))
        recent = (day - 365 <= tests.events.day) & (tests.events.day < day)
        egfr = pd.Series(tests.egfr[recent]).groupby(tests.events.person[recent]).last()
        at_risk = np.minimum(large.last_day, large.failure_day)[egfr.index] >= day
        egfr = egfr[at_risk & (egfr < 60) & (index.reindex(egfr.index) < day)]
        (treated, untreated, deaths), years = events_and_years(large, year, egfr.index)
        # The leanest year has about 100 kidney failures and 900 deaths, so standard errors of 10% and 3%.
        assert 100 * (treated + untreated) / years == pytest.approx(1.3, rel=0.25)
        assert 100 * deaths / years == pytest.approx(11.5, rel=0.1)
        assert 0.01 < (egfr < 15).mean() < 0.04

    labs = draw_labs(large)
    urine = labs[labs.assay.str.match("acr|pcr|dipstick") & labs.day.between(day - 1095, day)]
    tested = egfr.index.isin(urine.person)
    assert 1 - tested.mean() == pytest.approx(1 / 3, abs=0.03)
    diabetic = large.onset_day["diabetes"][egfr.index] < day
    assert tested[diabetic].mean() > tested[~diabetic].mean() + 0.03


def test_new_people_come_steadily_and_no_feed_thins_at_the_end(large):
    _, first = np.unique(large.tests.events.person, return_index=True)
    by_quarter = np.histogram(large.tests.events.day[first], np.arange(0, STUDY_END_DAY, 91))[0]
    assert by_quarter.max() < 1.02 * by_quarter.min()
    for days in (large.tests.events.day, large.death_day):
        by_month = np.histogram(days, STUDY_END_DAY + 0.5 - 30 * np.arange(13, -1, -1))[0]
        assert by_month[-1] > 0.9 * np.median(by_month[:-1])


@pytest.mark.parametrize(("death", "kidney_failure"), [(1.4, 0.5), (0.7, 2)])
def test_a_shift_changes_the_rates_by_its_factors(large, death, kidney_failure):
    shifted = course_of(80_000, day=day_of(date(2018, 1, 1)), death=death, kidney_failure=kidney_failure)
    for year in (2018, 2019):
        before, after = (np.divide(*events_and_years(course, year)) for course in (large, shifted))
        assert after[2] / before[2] == pytest.approx(death, rel=0.08)
        assert after[:2].sum() / before[:2].sum() == pytest.approx(kidney_failure, rel=0.2)
        if kidney_failure < 1:  # of about 120 failures by eGFR a year, so with a standard error near 0.05
            assert after[1] / before[1] == pytest.approx(kidney_failure, abs=0.15)
