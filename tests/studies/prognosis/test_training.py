import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import TIED

import nephrisk
from nephrisk import InputError
from nephrisk.model.file import model_bytes
from nephrisk.stats.person_index import PersonIndex
from nephrisk.stats.superlearner.splits import split

LINEAR = '[[cox]]\nname = "linear"\n'
MAN = {"age": 80, "sex": "male", "egfr": 30, "acr_mg_g": 100}


@pytest.fixture
def cohort():
    return pd.read_csv(TIED / "cohort.csv")


@pytest.fixture
def train(tmp_path):
    def run(cohort, library=LINEAR, splits=2, **options):
        (tmp_path / "library.toml").write_text(library)
        return nephrisk.train(cohort, library=tmp_path / "library.toml", splits=splits, **options)

    return run


def test_the_same_seed_gives_the_same_file_whatever_the_row_order_or_jobs(cohort):
    def file(table, **options):
        return model_bytes(nephrisk.train(table, library="quick", splits=20, **options).model)

    first = file(cohort, jobs=1)
    assert file(pl.from_pandas(cohort.sample(frac=1, random_state=1)), jobs=3) == first
    assert file(cohort, seed=1) != first


@pytest.mark.slow
def test_the_default_library_finds_the_true_risks():
    cohort = nephrisk.simulate_cohort(4000, seed=1)
    training = nephrisk.train(cohort, predictors=6, splits=20)
    risks = training.model.predict(cohort)
    assert 20 <= training.leaderboard.learner.nunique() <= 80
    assert training.leaderboard.query("selected").outcome.tolist() == ["kidney_failure", "death"]
    assert (risks.kidney_failure_5y - cohort.true_kidney_failure_5y).abs().mean() < 0.01
    assert (risks.death_5y - cohort.true_death_5y).abs().mean() < 0.03
    assert risks.note.str.contains("simulated").all()
    assert "SIMULATED" in str(training.model)


def test_without_all_cause_death_both_risks_come_from_one_learner(cohort, train):
    training = train(cohort.drop(columns=["death", "death_time_years"]), (TIED / "library.toml").read_text(), 20)
    board = training.leaderboard.merge(training.fit.selection[["outcome", "null_brier"]])
    mean_ipa = (1 - board.mean_brier / board.null_brier).groupby(board.learner).mean()
    assert [(part.outcomes, part.learner) for part in training.model.parts] == [
        (("kidney_failure", "death_before_kidney_failure"), mean_ipa.idxmax())
    ]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: table.status == 1, "separation: the coefficient of marker"),
        (lambda table: table.index.isin(table.groupby("status").head(1).index), "on split"),
    ],
    ids=["separation", "separation in a split"],
)
def test_a_learner_that_fails_is_reported_and_the_run_goes_on(cohort, train, caplog, spoil, cause):
    library = LINEAR + '[[forest]]\nname = "forest"\ntrees = 3'
    training = train(cohort.assign(marker=spoil(cohort)), library, 20, predictors="age,egfr,marker")
    board = training.leaderboard.query("outcome == 'kidney_failure'").set_index("learner")
    assert cause in board.note.linear
    assert board.selected.to_dict() == {"forest": True, "linear": False}
    assert "learner 'linear' failed" in caplog.text


def test_a_model_of_men_alone_gives_a_woman_no_risk(cohort):
    model = nephrisk.train(cohort.assign(sex="male"), library="quick", splits=2).model
    assert model.predict(MAN | {"sex": "female"}).note[0] == "not scored: the model is for people whose sex is male"


def cut_short_but_for_one(table):
    table = table.drop(columns=["death", "death_time_years"])
    cut = (table.time_years > 4.99) & (table.index != table.time_years.idxmax())
    return table.assign(time_years=table.time_years.mask(cut, 4.99), status=table.status.mask(cut, 0))


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda t: t.assign(status=t.status + 1), {}, "status"),
        (lambda t: t.assign(time_years=t.time_years - 0.01), {}, "time_years is negative"),
        (lambda t: t.drop(columns="acr_mg_g"), {}, "acr_mg_g"),
        (lambda t: t, {"horizons": [5, 1, 1]}, "rising order, each once: 1,5"),
        (lambda t: t, {"horizons": [0, 1]}, "above 0"),
        (lambda t: t, {"horizons": [1, 12]}, r"longest usable horizon is 8\.\d years"),
        (cut_short_but_for_one, {}, r"longest usable horizon is 4\.9 years"),
        (lambda t: t.assign(age=8), {"predictors": "egfr"}, "age is under 18"),
        (lambda t: t, {"splits": 5.0}, "splits must be a whole number"),
        (lambda t: t, {"horizons": "1,2"}, "Horizons must be numbers"),
        (
            lambda t: t[(t.status != 1) | (t.time_years > 1.6)],
            {},
            "No one has kidney failure by the horizon of 1 year,",
        ),
        (lambda t: t[t.status != 1], {}, "No one has the outcome kidney failure"),
        (lambda t: t[:30], {}, "at least 50 people"),
        (lambda t: t, {"splits": 0}, "splits must be a whole number from 1"),
        (lambda t: t, {"jobs": 0}, "jobs must be 1 or more"),
        (lambda t: t, {"site": "sex"}, "sex is a predictor"),
        (lambda t: t.assign(site="one"), {"site": "site"}, "needs 2 to 50 sites"),
        (lambda t: t, {"test_from": "01/02/2015"}, "YYYY-MM-DD"),
        (lambda t: t.assign(index_date="2015-01-01"), {"test_from": "2015-01-01"}, "No one's index_date is before"),
        (lambda t: t, {"library": "[[cox]]\nname = 'a'\nsplnes = {}"}, "cox 1 splnes: unknown key"),
        (lambda t: t, {"library": "[[cox]]\nname = 'a'\nsplines = {age = 2}"}, "spline of age to have a number"),
        (lambda t: t, {"library": "[[cox]]\nname = 'a'\nsplines = {bmi = 3}"}, "'a': 'bmi' is not a predictor"),
        (lambda t: t, {"library": "[[cox]]\nname = 'a'\nsplines = {log_acr = [30, 300, 600]}"}, "its own scale"),
        (lambda t: t, {"library": "[[cox]]\nname = 'a'\nstrata = ['age']"}, "'age' is a number"),
        (lambda t: t, {"library": "[[forest]]\nname = 'a'\nmin_leaf = 9"}, "min_leaf to 10 or more"),
        (lambda t: t, {"library": LINEAR * 2}, "a different name for each learner"),
        (lambda t: t, {"library": "cox = " + "[" * 9999}, "nested too deeply"),
        (lambda t: t, {"library": "[[cox]"}, "not valid TOML"),
        (lambda t: t, {"library": "# nothing"}, "at least one"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cohort, train, spoil, options, message):
    with pytest.raises(InputError, match=message):
        train(spoil(cohort), **options)


def test_an_event_at_time_zero_counts(cohort, train):
    at_once = cohort.assign(time_years=cohort.time_years.mask((cohort.status == 1) & (cohort.time_years <= 1), 0))
    risks = train(at_once, horizons=[0.01, 1]).model.predict(cohort)
    assert risks["kidney_failure_0.01y"].mean() == pytest.approx(21 / 1500, rel=0.1)


@pytest.mark.slow
def test_each_site_is_predicted_by_a_model_of_the_others(cohort, train):
    cohort["site"] = np.array(["A", "B", "C"])[cohort.id % 3]
    fit = train(cohort, site="site").fit
    at_b = fit.cohort.table.text("site") == "B"
    expected = train(cohort[cohort.site != "B"]).model.score(fit.cohort.table.subset(at_b)).risks
    for outcome, risks in fit.sites.risks.items():
        assert risks[:, at_b] == pytest.approx(expected[outcome], abs=1e-5)


@pytest.mark.slow
def test_later_entrants_are_predicted_by_a_model_of_the_earlier(cohort, train):
    cohort["index_date"] = np.where(cohort.id % 3, "2014-12-31", "2015-01-01")
    training = train(cohort, test_from="2015-01-01")
    later = training.fit.later
    expected = train(cohort[cohort.id % 3 > 0]).model.score(later.cohort.table).risks
    assert (len(later.cohort), training.model.origin.people) == (500, 1500)
    for outcome, risks in later.risks.items():
        assert risks == pytest.approx(expected[outcome], abs=1e-9)


def test_too_few_events_are_pointed_out(cohort, train, caplog):
    training = train(cohort, LINEAR + "splines = {age = 5, egfr = 5}")
    assert training.fit.events_per_term.too_few.tolist() == [True, False]
    assert "There are too few events of kidney failure" in caplog.text


@pytest.mark.slow
def test_rows_with_no_site_or_date_still_train_the_same_model(cohort, train):
    known = cohort.id % 5 > 0
    cohort["site"] = pd.Series(np.where(cohort.id % 2, "A", "B")).where(known)
    cohort["index_date"] = pd.Series(np.where(cohort.id % 2, "2014-12-31", "2015-01-01")).where(known)
    fit = train(cohort, site="site", test_from="2015-01-01", seed=np.int64(0)).fit
    assert fit.model.parts == train(cohort).model.parts
    assert (len(fit.later.cohort), np.isnan(fit.sites.risks["death"][0]).sum()) == (600, 300)


def test_one_split_s_ipa_is_against_the_null_model_of_the_same_people(cohort, train):
    fit = train(cohort, splits=1, horizons=[1]).fit
    outcome = fit.cohort.outcomes["kidney_failure"]
    cases = (outcome.status == 1) & (outcome.time <= 1)  # no one is censored before then
    expected = np.square(cases - cases.mean())[split(PersonIndex(len(cohort)), 0, 0).left_out].mean()
    assert fit.selection.null_brier[0] == pytest.approx(expected)


def test_awkward_predictors_keep_the_cox_models(cohort):
    random = np.random.default_rng(0)
    cohort["pack_years"] = random.gamma(2, 10, len(cohort)).round() * (random.random(len(cohort)) < 0.4)
    cohort["ckd_stage"] = np.where(cohort.egfr < 30, "G4", "G3b")
    board = nephrisk.train(cohort, predictors="age,egfr,pack_years,ckd_stage", library="quick", splits=2).leaderboard
    assert board.mean_brier.notna().all()


def test_a_refused_run_leaves_no_checkpoint(cohort, train, tmp_path):
    with pytest.raises(InputError, match="no learner could be fitted"):
        train(cohort.assign(marker=cohort.status == 1), out=tmp_path / "out", predictors="age,marker")
    assert [path.name for path in tmp_path.iterdir()] == ["library.toml"]


def test_people_who_stand_twice_are_refused_even_without_ids(cohort, train):
    with pytest.raises(nephrisk.InputError, match="repeat an earlier row in rows 1501, 1502"):
        train(pd.concat([cohort, cohort[:200]]).drop(columns="id"))


@pytest.mark.slow
def test_knots_are_in_the_unit_that_the_library_names(cohort, train):
    table = cohort.assign(albumin_g_l=np.random.default_rng(0).integers(25, 50, len(cohort)))
    risks = [
        train(table, f"[[cox]]\nname = 'a'\nsplines = {{{knots}}}", predictors="age,albumin_g_l").model.predict(table)
        for knots in ("albumin_g_l = [30, 35, 45]", "albumin_g_dl = [3, 3.5, 4.5]")
    ]
    pd.testing.assert_frame_equal(*risks)
