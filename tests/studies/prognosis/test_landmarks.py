"""Training, testing, recalibrating and predicting on landmark tables."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from landmarked import landmark_table
from reading import first_page

import nephrisk
from nephrisk import InputError
from nephrisk.report import render
from nephrisk.studies.prognosis.learning import Plan, Protocol
from nephrisk.studies.prognosis.report import training_report
from nephrisk.studies.prognosis.training import fit
from nephrisk.tables import read_cohort

ENTRY_MODEL = Path(__file__).parents[2] / "data" / "models" / "v1-entry.nephrisk"
SIX = ["age", "sex", "egfr", "acr_mg_g", "diabetes", "cvd"]


@pytest.fixture(scope="module")
def table():
    return landmark_table(2500)


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """A linear Cox model with the slope, and one without."""
    path = tmp_path_factory.mktemp("library") / "two.toml"
    path.write_text('[[cox]]\nname = "with"\n[[cox]]\nname = "without"\nwithout = ["egfr_slope"]\n')
    return path


@pytest.fixture(scope="module")
def training(table, libraries):
    """The slope tells who will have kidney failure. A third have no ACR until their third year."""
    random = np.random.default_rng(0)
    table = table.assign(
        egfr_slope=random.normal(size=len(table)) - 2 * (table.status == 1),
        acr_mg_g=table.acr_mg_g.mask((table.id.astype(int) % 3 == 0) & (table.years_since_index < 1.5)),
    )
    options = {"splits": 5, "horizons": [5], "jobs": 1, "test_from": "2013-01-01", "exact": True}
    return table, nephrisk.train(table, predictors="history", library=libraries, **options)


def test_counts_are_of_people_and_the_model_is_for_any_day(training):
    table, training = training
    tested, model = training.assessment.out_of_sample, training.model
    assert (tested.people, tested.rows, model.origin.people) == (2500, len(table), 2500)
    assert (model.population.study, model.origin.settings["predictors"]) == ("dynamic", "history")
    assert "on any day" in model.population.description
    checks = tested.checks.query("outcome == 'death'").set_index("group").people
    assert checks["years since entry: 1 to 2"] == table.query("0.5 < years_since_index < 2.5").id.nunique()
    assert checks["acr_mg_g: missing"] == table[table.acr_mg_g.isna()].id.nunique()
    assert training.assessment.later.people == table[table.index_date >= "2013"].id.nunique()
    assert training.assessment.later_against_kfre.rows == table[table.index_date >= "2013"].acr_mg_g.count()


def test_the_first_page_tells_of_rows_reach_and_history(training):
    table, training = training
    summary = first_page(render(training_report(training.fit, training.assessment)))
    never = (table.groupby("id").acr_mg_g.count() == 0).sum()
    assert f"2,500 people ({len(table):,} rows)" in summary
    assert f"scores {never} more people, and {833 - never} others at more of their landmarks" in summary
    assert "whether ACR is missing" in summary
    assert "What history added. In IPA: for kidney failure, a gain (" in summary

    board = training.leaderboard.query("outcome == 'kidney_failure'").set_index("learner").mean_brier
    gain = training.tables()["history"].iloc[0]
    assert (gain.best_with, gain.best_without) == ("with", "without")
    assert gain.gain == pytest.approx((board["without"] - board["with"]) / training.fit.selection.null_brier[0])


def test_a_model_whose_winners_use_no_history_does_not_ask_for_it(table, tmp_path):
    (tmp_path / "one.toml").write_text('[[cox]]\nname = "without"\nwithout = ["egfr_slope"]\n')
    few = pd.Series(4.0, table.index).where(table.index < 30)
    cohort = read_cohort(
        table.assign(egfr_slope=table.index % 7, albumin_g_dl=few, admissions=0),
        SIX,
        extra=["egfr_slope", "albumin_g_dl", "admissions", "calcium_mg_dl"],
    )
    assert (cohort.extra, len(cohort)) == (("egfr_slope",), len(table))
    model = fit(cohort, Plan(np.array([5.0]), tmp_path / "one.toml", Protocol(splits=1), jobs=1)).model
    assert [each.name for each in model.inputs] == SIX


def test_predicted_risks_keep_their_landmark_and_are_joined_by_it(table):
    risks = nephrisk.predict(table, "kfre-uk")
    assert list(risks)[:2] == ["id", "landmark_date"]
    assert (pd.to_datetime(risks.landmark_date) == table.landmark_date).all()
    true = risks[["id", "landmark_date"]].assign(kidney_failure_5y=table.true_kidney_failure_5y)
    tested = nephrisk.evaluate(table, risks={"true": true, "shuffled": true.sample(frac=1, random_state=0)})
    assert (tested.contrasts.estimate.dropna() == 0).all()
    assert tested.metrics.query("group == 'all' and metric == 'oe_ratio'").estimate.iloc[0] == pytest.approx(1, abs=0.2)
    with pytest.raises(InputError, match="no column landmark_date in"):
        nephrisk.evaluate(table, risks=true.drop(columns="landmark_date"))


def test_an_entry_model_is_for_the_first_year_until_it_is_recalibrated(table):
    model = nephrisk.load_model(ENTRY_MODEL)
    for shown in (table, table.drop(columns="years_since_index")):
        risks = model.predict(shown)
        assert (risks.kidney_failure_2y.isna() == (table.years_since_index > 1.5)).all()
    assert "cohort --study dynamic" in risks.note.iloc[-1]

    tested = nephrisk.evaluate(table, model, horizons=[2])
    assert tested.rows == len(table)
    assert "was trained at entry, and is tested here also on days over a year later" in tested.cautions[0]

    local = nephrisk.recalibrate(table, model).model
    assert (local.population.study, local.population.limits) == ("dynamic", model.population.limits)
    assert "first documented" not in local.population.description
    assert local.score(table).scored.all()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "folder", "least"), [("leuven", "leuven_transplant", 23), ("pbcseq", "pbcseq", 36)])
def test_the_example_on_real_cohorts(shared, name, folder, least):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "landmarks.py"))
    cohort = example["COHORTS"][name]
    rows = example["landmark_rows"](cohort, shared / "data" / folder)
    assert example["ipa"](cohort, rows, history=False)[1] >= least
