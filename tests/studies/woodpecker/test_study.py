"""Adapting a score, and testing it."""

import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ttest_1samp

import nephrisk
from nephrisk.model.woodpecker import PAPER, read_score
from nephrisk.studies.woodpecker.adapting import in_fives, likely_points
from nephrisk.studies.woodpecker.report import summary_lines


def test_the_papers_rate_and_mean_give_its_printed_constants():
    result = nephrisk.woodpecker(rate=0.0318, horizon=2, mean_score=3.402 * 1.229)
    found, printed = result.adaptation.constants, read_score(PAPER).specification.published
    assert (round(found.linear_slope, 6), round(found.cox_hazard, 6)) == (printed.linear_slope, printed.cox_hazard)
    # The printed rate and mean are rounded, so the intercept agrees only this far.
    assert found.logistic_intercept == pytest.approx(printed.logistic_intercept, abs=2e-4)


def fivefold(rows):
    """A population whose counts need no rounding."""
    return pd.concat([rows] * 5, ignore_index=True).drop(columns="id", errors="ignore")


@pytest.mark.parametrize("expression", ["linear", "logistic", "cox", "combined"])
def test_the_four_expressions(patients, expression):
    rate, mean = 0.7, patients.by_hand.mean()
    relative = np.exp((patients.by_hand - mean) / 1.229)
    linear, logistic = np.minimum(rate * patients.by_hand / mean, 1), rate * relative / (1 - rate + rate * relative)
    by_hand = {"linear": linear, "logistic": logistic, "cox": 1 - (1 - rate) ** relative}
    by_hand["combined"] = (linear + logistic) / 2
    assert linear.max() == 1
    for anchor in ({"population": fivefold(patients)}, {"mean_score": mean}):
        model = nephrisk.woodpecker(rate=rate, horizon=5, expression=expression, **anchor).model
        assert_allclose(model.predict(patients).death_5y, by_hand[expression])


def test_the_default_recovers_the_true_risks_whatever_the_order_of_the_rows(patients):
    results = [
        nephrisk.woodpecker(population=rows, rate=patients.true_risk.mean(), horizon=2)
        for rows in (fivefold(patients), fivefold(patients)[::-1])
    ]
    assert_allclose(results[0].model.predict(patients).death_2y, patients.true_risk, rtol=1e-9)
    assert results[0].model == results[1].model
    assert results[0].assessment is None
    assert "by the matched expression" in str(results[0].model)


@pytest.mark.parametrize("subset", ["age > 0", "age < 50", "by_hand > 6"])
def test_the_mean_and_sd_of_the_scores_give_the_right_average_risk(patients, subset):
    some = patients.query(subset)
    given = {"rate": some.true_risk.mean(), "horizon": 2, "mean_score": some.by_hand.mean()}
    result = nephrisk.woodpecker(**given, score_sd=some.by_hand.std())
    assert_allclose(result.model.predict(some).death_2y, some.true_risk, rtol=0.03)
    assert result.failures == []


@pytest.mark.parametrize(("mean", "sd"), [(5, 1.4), (1, 0.9), (0.5, 2), (9.5, 1), (5, 4.9)])
def test_the_scores_that_stand_for_patients_have_their_mean_and_sd(mean, sd):
    points = likely_points(10, mean, sd)
    assert (points.mean(), points.std()) == pytest.approx((mean, sd), rel=0.01)
    assert 0 <= points.min() < points.max() <= 10


def test_a_typical_sd_is_stated_and_the_papers_expressions_say_how_far_off_they_are(patients):
    given = {"rate": 0.08, "horizon": 2, "mean_score": patients.by_hand.mean()}
    usual, papers = nephrisk.woodpecker(**given), nephrisk.woodpecker(**given, expression="logistic")
    assert usual.model.predict(patients).death_2y.mean() == pytest.approx(0.08, rel=0.1)
    assert (
        f"an assumed SD of {0.21 * (11.89 - given['mean_score']):.2f}, the mean risk is about 8.0%"
        in (summary_lines(usual)[1])
    )
    assert papers.model.predict(patients).death_2y.mean() / 0.08 == pytest.approx(1.45, abs=0.1)
    assert "the mean risk is about 1.4 times the rate" in papers.model.failures[0].text


def test_the_ratio_for_comorbidities_is_credited_to_the_paper_itself():
    row = nephrisk.woodpecker(rate=0.1, horizon=2, mean_score=4).sources.iloc[-1]
    assert row.ratio == "1.492 for each one"
    assert re.match("PMC5932311’s own figure.*Tonelli.*derives 1.33", row.citation)


def test_an_egfr_given_as_a_bound_is_scored_where_it_settles_the_stage(clinic, patients, caplog):
    def reported(frame):
        return frame.assign(egfr=frame.egfr.astype(str).mask(frame.egfr >= 60, ">60").mask(frame.egfr < 15, "<15"))

    exact, bounded = (
        nephrisk.woodpecker(population=each, rate=0.1, horizon=2) for each in (patients, reported(patients))
    )
    assert bounded.model.id == exact.model.id

    bounds = {">59": 60, "≥90": 90, "<15": 14, "<10": 9, "≤15": None, "<60": None, ">45": None, ">900": None}
    same = patients.iloc[[0] * len(bounds)].reset_index(drop=True)
    found, expected = (exact.model.predict(same.assign(egfr=list(each))) for each in (bounds, bounds.values()))
    assert_allclose(found.death_2y, expected.death_2y)
    assert found.note.str.contains("its exact value would not change the risk").tolist() == [True] * 4 + [False] * 4

    nephrisk.predict_one(exact.model, **same.iloc[0, :6].to_dict() | {"egfr": "<15"})
    assert "Not used" not in caplog.text

    # The values that stand in for bounds describe no one.
    baseline = nephrisk.evaluate(reported(clinic), exact.model, exact=True).baseline
    (median,) = baseline[baseline.characteristic.str.startswith("eGFR")]["median"].dropna()
    assert median == clinic.egfr[clinic.egfr.between(15, 59)].median()


def test_people_with_a_missing_value_are_left_out_and_counted(patients, caplog):
    blanked = patients.assign(
        smoking=patients.smoking.mask(patients.index < 50), sex=patients.sex.mask(patients.index < 2)
    )
    result = nephrisk.woodpecker(population=blanked, rate=0.1, horizon=2)
    assert result.patients.left_out == {"sex is missing": 2, "smoking is missing": 50}
    assert result.tables()["left_out"].people.tolist() == [pd.NA, 50]
    assert "left out: sex is missing; smoking is missing. " in caplog.text
    assert result.model == nephrisk.woodpecker(population=patients[50:], rate=0.1, horizon=2).model


@pytest.mark.parametrize("expression", ["matched", "combined"])
def test_the_constants_give_back_only_rounded_counts(patients, expression):
    def adapted(smokers):
        rows = patients.iloc[[0] * 40].drop(columns="id", errors="ignore").assign(smoking=np.arange(40) < smokers)
        result = nephrisk.woodpecker(population=rows, rate=0.1, horizon=2, expression=expression)
        return result.model.id, result.tables()["mean_risks"].to_csv(), result.curves.to_csv()

    assert adapted(0) == adapted(2) != adapted(3)
    assert adapted(8) == adapted(12) != adapted(13)


def test_the_constants_hold_no_ones_exact_score_and_cost_little(patients):
    points = np.linspace(1, 9, 20).round(1) + 0.01
    assert in_fives(points).tolist() == [1.8, 3.9, 6.1, 8.2]
    for people, error in ((40, 0.1), (400, 0.01), (4000, 0.001)):
        model = nephrisk.woodpecker(population=patients[:people], rate=0.1, horizon=2).model
        assert model.predict(patients[:people]).death_2y.mean() == pytest.approx(0.1, rel=error)


def test_an_edited_copy_cannot_pass_for_the_published_score(tmp_path):
    text = PAPER.read_text(encoding="utf-8")
    (path := tmp_path / "spec.toml").write_text(
        re.sub(r"(?m)^(log_)?ratio = .*", "ratio = 1.1", text, count=1), encoding="utf-8"
    )
    with pytest.raises(nephrisk.InputError, match=r"Delete \[published\]"):
        nephrisk.woodpecker(path, rate=0.1, horizon=2, mean_score=4)


def test_those_with_points_from_each_predictor_are_counted(patients):
    rows = patients.assign(smoking=patients.index < 3)
    found = nephrisk.woodpecker(population=rows, rate=0.1, horizon=2).tables()["with_points"].set_index("predictor")
    counts = {"Age": 4000, "CKD stage": (rows.egfr < 60).sum(), "Proteinuria": (rows.acr_mg_g >= 300).sum()}
    assert found.people[list(counts)].tolist() == [5 * round(count / 5) for count in counts.values()]
    assert found.filter(like="Smoking", axis=0)[["people", "share"]].isna().all(axis=None)


def test_bands_allow_for_censoring(clinic):
    middles = np.sort(clinic.by_hand)[2::5]
    rate = np.interp(middles, *clinic.sort_values("by_hand")[["by_hand", "true_risk"]].T.to_numpy()).mean()
    result = nephrisk.woodpecker(population=clinic, rate=rate, horizon=2)
    bands = result.assessment.bands.set_index(["group", "score"])
    for group, rows in {"all": clinic, "stage: 3": clinic.query("30 <= egfr < 60")}.items():
        top = rows[rows.by_hand.round(9) > 6].sort_values("death_time_years")
        hazards = (top.death * (top.death_time_years <= 2)) / np.arange(len(top), 0, -1)
        found = bands.loc[group, "over 6"]
        assert (found.people, found.observed) == (len(top), pytest.approx(1 - (1 - hazards).prod()))
        assert found.matched == pytest.approx(top.true_risk.mean())
        limits = ttest_1samp(top.true_risk, 0).confidence_interval()
        assert (found.matched_lower, found.matched_upper) == pytest.approx(limits)
    for ranking, area in result.assessment.auc.set_index("ranking").auc.items():
        curve = result.tables()["roc"].set_index("ranking").loc[ranking]
        assert np.trapezoid(curve.sensitivity, 1 - curve.specificity) == pytest.approx(area, abs=0.003)
    assert list(result.assessment.auc.ranking) == ["The score", "Age alone", "Comorbidities alone"]
    assert (result.assessment.auc.gain_lower[1:] > 0).all()
    assert result.model.failures == ()
    assert "too low overall" in nephrisk.woodpecker(population=clinic, rate=0.05, horizon=2).model.failures[0].text


def test_bands_are_published_from_rounded_counts(clinic):
    people = clinic[:600].assign(death_time_years=lambda rows: rows.death_time_years.where(rows.death == 1, 3))
    result = nephrisk.woodpecker(population=people, rate=0.2, horizon=2)
    exact, published = result.assessment.bands, result.tables()["bands"].astype({"people": float, "events": float})
    small = exact.events.between(1, 4) | (exact.people - exact.events).between(1, 4)
    assert 3 < small.sum() < len(exact) - 3
    assert published.loc[small, ["observed", "lower", "upper"]].isna().all(axis=None)
    assert published.events.isna().equals(exact.events.between(1, 4))
    shown = published.dropna(subset="observed")
    assert_allclose(shown[["people", "events"]], 5 * (exact.loc[shown.index, ["people", "events"]] / 5).round())
    assert_allclose(shown.observed, shown.events / shown.people, rtol=5e-3)  # three digits


@pytest.mark.slow
def test_exact_changes_the_tables_and_not_the_model(clinic):
    options = {"population": clinic[:603], "rate": 0.02, "horizon": 2}
    usual, exact = nephrisk.woodpecker(**options), nephrisk.woodpecker(**options, exact=True)
    pd.testing.assert_frame_equal(exact.tables()["bands"], usual.assessment.bands)
    assert exact.tables()["with_points"].people.tolist() == list(usual.patients.with_points.values())
    assert exact.model == usual.model
    assert "about 605 of the people" in exact.model.testing.method
    assert list(map(str, exact.model.failures)) == usual.failures
    assert exact.failures != usual.failures
    assert nephrisk.woodpecker(**options, min_count=50).tables()["bands"].people.min() >= 50


def test_the_data_end_with_the_populations_follow_up(clinic):
    dated = clinic[:300].assign(index_date="2015-01-01", death_time_years=clinic.death_time_years.clip(upper=2.2))
    assert nephrisk.woodpecker(population=dated, rate=0.2, horizon=2).model.origin.data_end == "2017-03"


def test_a_model_holds_its_failures_without_outcomes(patients):
    result = nephrisk.woodpecker(population=patients.assign(acr_mg_g=30), rate=0.1, horizon=2)
    (failure,) = result.model.failures
    assert result.failures == [str(failure)]
    assert "Proteinuria gives the same points to all" in failure.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate": 3.18}, "not a percentage. For 3.18%, give --rate 0.0318"),
        ({"rate": "0.5%"}, "give --rate 0.005"),
        *(({"rate": rate}, "between 0 and 1") for rate in (0, -0.1, 100, np.nan, "high")),
        *(({"horizon": horizon}, "--horizon is in years") for horizon in (0, 12, 36, 730, np.nan)),
        *(({"mean_score": mean}, "--mean-score is in points") for mean in (0, 12, np.nan)),
        ({"mean_score": None}, "Give either"),
        ({"population": "patients.csv"}, "Give either"),
        *(({"score_sd": sd}, "can have one from 0 to 5.62") for sd in (-1, 6, np.nan)),
        ({"mean_score": None, "population": "patients.csv", "score_sd": 1}, "--score-sd is for --mean-score"),
        ({"expression": "probit"}, "must be matched, linear"),
    ],
)
def test_bad_options(changes, message):
    with pytest.raises(nephrisk.InputError, match=message):
        nephrisk.woodpecker(**{"rate": 0.1, "horizon": 2, "mean_score": 4} | changes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="smoking"), "no column for smoking.*--column smoking=YOURS"),
        (lambda rows: rows.assign(smoking="former"), 'smoking is not yes or no in rows.*use kind = "ordered"'),
        (lambda rows: rows.assign(smoking=None), "Fewer than 20.*smoking is missing"),
        (lambda rows: rows.assign(id=1), "id is not unique"),
    ],
)
def test_bad_populations(patients, change, message):
    with pytest.raises(nephrisk.InputError, match=message):
        nephrisk.woodpecker(population=change(patients), rate=0.1, horizon=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "horizon", "words"),
    [
        (lambda rows: rows, 2, "Observed and predicted risk, by score"),
        (lambda rows: rows.assign(simulated="yes", age=rows.age.mask(rows.index < 9)), 2, "SIMULATED DATA"),
        (lambda rows: rows, 10, "the longest usable horizon"),
        (lambda rows: rows[:22], 2, "Hidden to protect a small count"),
        (lambda rows: rows.assign(death=0), 2, "no events by this horizon"),
        (lambda rows: rows.assign(death=None), 2, "has not been tested"),
        (lambda rows: rows.drop(columns="death_time_years"), 2, "has not been tested"),
    ],
)
def test_the_command_writes_a_whole_result(cli, clinic, tmp_path, change, horizon, words):
    change(clinic).rename(columns={"smoking": "Smoker"}).to_csv(file := tmp_path / "clinic.csv", index=False)
    options = ["--population", file, "--rate", 0.2, "--horizon", horizon, "--column", "smoking=Smoker"]
    out = tmp_path / "out"
    assert cli("woodpecker", *options, "--out", out).code == 0
    assert words in (out / "report.html").read_text(encoding="utf-8")
    risks = nephrisk.predict(change(clinic), out)
    expected = nephrisk.woodpecker(population=change(clinic).filter(regex="^(?!death)"), rate=0.2, horizon=horizon)
    assert_allclose(risks[f"death_{horizon}y"], expected.model.predict(change(clinic))[f"death_{horizon}y"])
    assert (out / "specification.toml").read_bytes() == PAPER.read_bytes()


@pytest.mark.slow
def test_without_egfr_there_are_no_stages(clinic, tmp_path):
    (path := tmp_path / "spec.toml").write_text(
        'name = "<b>"\noutcome = "Death"\n[predictors.smoking]\nkind = "yes_no"\nratio = 1.8\ncitation = "<script>"'
    )
    population = clinic[["smoking", "death", "death_time_years"]]
    result = nephrisk.woodpecker(path, population=population, rate=0.2, horizon=2, out=tmp_path / "out")
    assert list(result.assessment.bands.group) == ["all"] * 2
    assert list(result.assessment.evaluation.checks.group) == ["all", "risks: in the top tenth"]
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in report
    assert "<script>" not in report


@pytest.mark.slow
def test_the_example_reproduces_the_paper_on_nhanes(shared):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "woodpecker_nhanes.py"))
    cohort, auc, papers, ours, later, later_ckd, stages, means = example["run"](shared / "data" / "nhanes").values()
    assert cohort.to_dict("records") == [{"people": 5079, "deaths": 160}]
    assert list(auc.auc) == [0.824, 0.782, 0.729]
    assert list(ours.people) == [346, 872, 1068, 1265, 924, 604]
    predicted = ["logistic", "linear", "combined"]
    assert_allclose(ours[predicted], papers[predicted], atol=0.1, rtol=0)
    stage_3 = stages.set_index(["group", "score"]).loc["stage: 3", "over 6"]
    # The paper's combined column, which has its own constants.
    assert_allclose(stage_3.filter(like="published"), [13.40, 12.94, 13.87], rtol=0.02)
    assert_allclose(means["own SD"], 1, atol=0.1)
    assert_allclose(means["typical SD"][~means.cohort.str.contains("65")], 1, atol=0.1)
    # From an analysis of the same files that did not use nephrisk.
    for table, expected in ((later, (14161, 488, "0.832", "4.58%")), (later_ckd, (3691, 325, "0.714", "8.52%"))):
        published = table.iloc[0]
        assert (published.people, published.deaths, published.AUC[:5], published.predicted) == expected


def test_a_composite_outcome_is_tested_from_its_parts(clinic, tmp_path):
    (path := tmp_path / "spec.toml").write_text(
        'name = "x"\noutcome = "stroke_or_death"\n[predictors.smoking]\nkind = "yes_no"\nratio = 1.8\ncitation = "x"'
    )
    population = clinic[["smoking", "death", "death_time_years"]].assign(
        stroke=0, stroke_time_years=clinic.death_time_years
    )
    result = nephrisk.woodpecker(path, population=population, rate=0.2, horizon=2)
    assert result.assessment.bands.events.sum() == clinic.death[clinic.death_time_years <= 2].sum()
