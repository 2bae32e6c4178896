"""The cohort's rules, run on simulated records, must find exactly the people whom the simulation put there."""

import numpy as np
import pandas as pd
import pytest

import nephrisk
from nephrisk.simulate.cohort import ENTRY_START, STUDY_END_DAY
from nephrisk.simulate.hazards import outcome_columns
from nephrisk.simulate.people import ALBUMINURIA_SOURCES
from nephrisk.simulate.records.histories import draw_histories

pytestmark = pytest.mark.slow

N, SEED = 20_000, 7


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    def build(layout, file_format):
        folder = tmp_path_factory.mktemp(layout)
        nephrisk.simulate_records(N, SEED, folder, layout=layout, format=file_format)
        return nephrisk.cohort(folder)

    return {"plain": build("plain", "csv"), "omop": build("omop", "parquet")}


@pytest.fixture(scope="module")
def histories():
    return draw_histories(N, np.random.default_rng(SEED))


def test_both_layouts_give_the_same_cohort(built):
    pd.testing.assert_frame_equal(built["plain"].table, built["omop"].table)
    assert (built["omop"].table.simulated == 1).all()


def test_the_cohort_is_shaped_like_the_paper(built, like_table_1):
    cohort = built["plain"].table
    like_table_1(cohort)
    sources = cohort.acr_source.value_counts(normalize=True).to_dict()
    assert sources == pytest.approx({"acr": 0.502, "pcr": 0.048, "dipstick": 0.45}, abs=0.015)
    assert [cohort.lung_disease.mean(), cohort.cancer.mean()] == pytest.approx([0.316, 0.218], abs=0.015)


@pytest.mark.parametrize("layout", ["plain", "omop"])
def test_each_exclusion_takes_the_people_made_for_it(built, histories, layout):
    steps = [
        ["child"],
        ["milder_disease"],
        ["index_before_entry"],
        ["index_after_study"],
        ["left_before_index"],
        ["earlier_transplant", "earlier_stage_5"],
        ["no_albuminuria"],
    ]
    excluded = [count for count in built[layout].flow["excluded"] if count]
    assert excluded == [np.isin(histories.story, stories).sum() for stories in steps]


def test_everyone_has_their_own_predictors_and_outcomes(built, histories):
    h, enters = histories, histories.story == "enters"
    cohort = built["plain"].table.astype({"id": int}).sort_values("id")
    followed = np.minimum(h.leaving_day, STUDY_END_DAY)
    exact = {
        "id": np.arange(N) + 1,
        "index_date": (ENTRY_START + h.index_day).astype(object),
        "sex": np.where(h.people.male, "male", "female"),
        "acr_source": np.array(list(ALBUMINURIA_SOURCES))[h.people.albuminuria_source],
        **{name: getattr(h.people, name) for name in ("diabetes", "cvd", "lung_disease", "cancer")},
    }
    for name, values in exact.items():
        assert list(cohort[name]) == list(values[enters]), name
    for name, values in outcome_columns(*(day - h.index_day for day in (h.failure_day, h.death_day, followed))).items():
        np.testing.assert_allclose(cohort[name], values[enters], atol=1e-9, err_msg=name)

    # Birthdays are whole days, results are rounded, and "<3" counts as 1.5.
    acr = h.people.acr_mg_g[enters]
    np.testing.assert_allclose(cohort.age, h.people.age[enters], atol=0.5 / 365)
    np.testing.assert_allclose(cohort.egfr, h.people.egfr[enters], rtol=0.015)
    np.testing.assert_allclose(cohort.acr_mg_g[acr >= 3], acr[acr >= 3], rtol=0.002, atol=0.05)
    assert (cohort.acr_mg_g[acr < 3] < 3).all()
