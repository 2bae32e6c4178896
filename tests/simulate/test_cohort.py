import numpy as np
import pandas as pd
import pytest

import nephrisk
from nephrisk.simulate.hazards import Hazards
from nephrisk.simulate.people import draw_people
from nephrisk.tables import read_cohort

YEARS = [1, 2, 3, 4, 5]


@pytest.fixture(scope="module", params=[False, True], ids=["curved", "linear"])
def cohort(request):
    return nephrisk.simulate_cohort(300_000, seed=1, linear=request.param)


def test_it_is_shaped_like_the_paper(cohort, like_table_1):
    like_table_1(cohort)


@pytest.mark.parametrize(
    ("outcome", "time", "status", "cause"),
    [
        ("kidney_failure", "time_years", "status", 1),
        ("death_before_kidney_failure", "time_years", "status", 2),
        ("death", "death_time_years", "death", 1),
    ],
)
def test_true_risks_are_observed_in_each_tenth(cohort, outcome, time, status, cause):
    columns = [f"true_{outcome}_{years}y" for years in YEARS]
    errors = []
    for _, tenth in cohort[[time, status, *columns]].groupby(pd.qcut(cohort[columns[-1]], 10), observed=True):
        true = tenth[columns].mean().to_numpy()
        observed = nephrisk.aalen_johansen(tenth[time], tenth[status], YEARS, cause)
        # At least 55% are uncensored at 5 years, which bounds the standard error.
        errors.append((observed - true) / np.sqrt(true * (1 - true) / (0.55 * len(tenth))))
    assert np.abs(errors).max() < 3.5
    assert np.abs(np.mean(errors, axis=0)).max() < 3 / np.sqrt(10)


def test_true_risks_hold_on_whole_days_even_when_both_events_share_one():
    hazards = Hazards(np.full(200_000, 300.0), np.full(200_000, 500.0))
    failure, death = hazards.draw_days(np.random.default_rng(0))
    risks = hazards.risks(1.9 / 365.25)
    assert (failure <= 1).mean() == pytest.approx(risks["kidney_failure"][0], abs=0.004)
    assert (death <= 1).mean() == pytest.approx(risks["death"][0], abs=0.004)


def test_times_are_whole_days_and_the_outcomes_agree(cohort):
    days = cohort[["time_years", "death_time_years"]].to_numpy() * 365.25
    np.testing.assert_allclose(days, days.round(), atol=1e-9)
    assert days.round().min() == 1
    assert (cohort.time_years <= cohort.death_time_years).all()
    others = cohort[cohort.status != 1]
    assert others.time_years.equals(others.death_time_years)
    assert ((others.status == 2) == others.death).all()


@pytest.mark.parametrize("cause", ["kidney_failure", "death"])
def test_only_linear_hazards_are_linear_in_the_four_predictors(cause):
    people = draw_people(2000, np.random.default_rng(0))
    terms = np.c_[np.ones(2000), people.age, people.male, people.egfr, np.log(people.acr_mg_g)]

    def unexplained(linear):
        return np.linalg.lstsq(terms, np.log(getattr(Hazards.of(people, linear), cause)))[1][0] / 2000

    assert unexplained(linear=True) < 1e-20
    assert unexplained(linear=False) > 0.01


def test_the_seed_decides_the_cohort():
    first = nephrisk.simulate_cohort(50, seed=3)
    assert first.equals(nephrisk.simulate_cohort(50, seed=3))
    assert not first.age.equals(nephrisk.simulate_cohort(50, seed=4).age)


@pytest.mark.parametrize("n", [0, -1, 2.5, 10**9])
def test_an_impossible_size_is_refused(n):
    with pytest.raises(nephrisk.InputError, match="whole number from 1 to"):
        nephrisk.simulate_cohort(n)


@pytest.mark.parametrize("name", ["cohort.csv", "cohort.parquet"])
def test_the_command_writes_a_cohort_that_reads_back_as_simulated(cli, tmp_path, name):
    assert cli("simulate", "cohort", "--n", 200, "--seed", 5, "--out", tmp_path / name).code == 0
    read, drawn = read_cohort(tmp_path / name, ["age", "acr_mg_g"]), nephrisk.simulate_cohort(200, seed=5)
    assert (read.simulated, read.egfr_equation) == (True, "2009")
    np.testing.assert_array_equal(read.values["age"], drawn.age)
    np.testing.assert_allclose(read.outcomes["death"].time, drawn.death_time_years, atol=1e-9)
    assert "--force" in cli("simulate", "cohort", "--out", tmp_path / name).err
