import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import nephrisk
from nephrisk.tables import read_cohort

NUMBERS = ["age", "egfr", "acr_mg_g"]
SIX = ["age", "sex", "egfr", "acr_mg_g", "diabetes", "cvd"]
OUTCOMES = ["time_years", "status", "death_time_years", "death"]


@pytest.fixture(scope="module")
def real():
    return nephrisk.simulate_cohort(10_000, seed=2)


@pytest.fixture(scope="module")
def copy(real):
    return nephrisk.synthetic_copy(real, predictors=6)


def numeric(cohort):
    return cohort[SIX].assign(sex=cohort.sex == "male").astype(float)


def test_it_keeps_the_predictors_joint_distribution(real, copy):
    for name in ("age", "egfr"):
        assert ks_2samp(real[name], copy[name]).statistic < 0.025
    for cut in (5, 30, 300, 1000):
        assert (copy.acr_mg_g < cut).mean() == pytest.approx((real.acr_mg_g < cut).mean(), abs=0.015)
    correlations = [numeric(cohort).corr("spearman") for cohort in (real, copy)]
    np.testing.assert_allclose(*correlations, atol=0.04)
    assert correlations[1].loc["diabetes", "acr_mg_g"] > 0.15


def test_it_keeps_dependence_that_no_correlation_shows():
    rng = np.random.default_rng(0)
    site, x = rng.choice(["north", "south", "west"], 6000), rng.uniform(-1, 1, 6000)
    y = np.select([site == "north", site == "south"], [x, -x], 2 * x**2) + rng.normal(0, 0.2, 6000)
    real = pd.DataFrame({"y": y, "site": site, "x": x})
    copy = nephrisk.synthetic_copy(real, predictors="y,site,x")

    def told_apart(other):
        both = pd.get_dummies(pd.concat([real, other[list(real)]]))
        source = np.repeat([0, 1], 6000)
        tree = DecisionTreeClassifier(min_samples_leaf=50, random_state=0).fit(both[::2], source[::2])
        return roc_auc_score(source[1::2], tree.predict_proba(both[1::2])[:, 1])

    assert told_apart(copy) < 0.55
    assert told_apart(real.assign(x=rng.permutation(x))) > 0.75


def test_the_real_outcomes_and_row_order_play_no_part(real, copy):
    blind = real.sort_values("time_years")[[*SIX, "egfr_equation"]]
    assert nephrisk.synthetic_copy(blind, predictors=6).equals(copy)


def test_its_outcomes_are_unrelated_to_its_predictors(copy):
    for outcome in (copy.status == 1, copy.death, copy.time_years):
        assert numeric(copy).corrwith(outcome.astype(float)).abs().max() < 0.035


def test_it_holds_no_real_value_id_or_other_column(real, copy):
    assert list(copy) == ["id", *SIX, *OUTCOMES, "egfr_equation", "simulated"]
    for name in ["id", *NUMBERS]:
        assert not copy[name].isin(real[name]).any()


def test_the_most_extreme_people_leave_no_trace(real):
    def copied(scale):
        people = real[:500].copy()
        people.loc[people.acr_mg_g.nlargest(10).index, "acr_mg_g"] *= scale
        return nephrisk.synthetic_copy(people, n=5000)

    assert copied(1).equals(copied(9))
    assert copied(1).acr_mg_g.max() < real.acr_mg_g[:500].nlargest(10).min()


def test_rare_levels_are_left_out_and_counts_stay_whole(real, caplog):
    people = real[:600].assign(site=np.repeat(["city", "island"], [594, 6]), stays=np.arange(600) % 4)
    with caplog.at_level("INFO", "nephrisk"):
        copy = nephrisk.synthetic_copy(people, predictors="age,site,stays", n=3000)
    assert set(copy.site) == {"city"}
    assert set(copy.stays) == {0, 1, 2, 3}
    assert "'site'" in caplog.text
    assert "island" not in caplog.text


def test_the_command_writes_a_simulated_cohort_from_other_columns(cli, real, tmp_path):
    theirs = real[:300].assign(acr_mg_mmol=real.acr_mg_g / 8.84).drop(columns=["acr_mg_g", "simulated"])
    theirs.rename(columns={"age": "years"}).to_csv(tmp_path / "real.csv", index=False)
    out = tmp_path / "copy.csv"
    assert cli("simulate", "copy", tmp_path / "real.csv", "--out", out, "--n", 2000, "--column", "age=years").code == 0
    read = read_cohort(out, ["age", "sex", "egfr", "acr_mg_g"])
    assert (len(read), read.simulated, list(read.outcomes)) == (2000, True, ["kidney_failure", "death"])
    assert np.median(read.values["acr_mg_g"]) == pytest.approx(real.acr_mg_g[:300].median(), rel=0.15)


def test_the_cohort_is_never_replaced_by_its_copy(cli, real, tmp_path):
    real[:200].to_csv(path := tmp_path / "real.csv", index=False)
    before = path.read_bytes()
    assert cli("simulate", "copy", path, "--out", path, "--force").code == 2
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("size", "predictors", "message"),
    [
        (99, "4", "at least 100 people"),
        (500, "age,status", "outcome or an id"),
        (500, "age,id", "outcome or an id"),
        (200, "age,clinic", "Too many values of 'clinic'"),
    ],
)
def test_what_could_identify_people_or_unblind_is_refused(real, size, predictors, message):
    people = real[:size].assign(clinic=[f"clinic {row % 25}" for row in range(size)])
    with pytest.raises(nephrisk.InputError, match=message):
        nephrisk.synthetic_copy(people, predictors=predictors)


@pytest.mark.slow
def test_a_model_can_be_trained_on_it(cli, real, tmp_path):
    nephrisk.synthetic_copy(real[:1000], tmp_path / "copy.csv", predictors=6)
    options = ["--predictors", 6, "--library", "quick", "--splits", 3, "--jobs", 1]
    trained = cli("train", tmp_path / "copy.csv", *options, "--out", tmp_path / "draft")
    assert trained.code == 0, trained.err
    assert "simulated" in cli("models", tmp_path / "draft" / "model.nephrisk").out.lower()
