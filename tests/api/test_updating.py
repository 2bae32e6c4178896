"""Temporal recalibration, and training people who come back."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reading import first_page
from shifted import TRUE, draw, true_risks

import nephrisk
from nephrisk import InputError
from nephrisk.model import Outcome, Part
from nephrisk.model.narrowing import bare
from nephrisk.model.recognition import seen_years, training_people
from nephrisk.report import render
from nephrisk.report.evaluation import evaluation_report
from nephrisk.stats.forms import LinearForm
from nephrisk.stats.hazards import hazards_of, risks_of
from nephrisk.stats.intervals import Variance
from nephrisk.tables import read_table
from nephrisk.web.calculator import calculator_page

X = pd.DataFrame({"x": [-0.5, 0.5, 1.5]})


def knowing(model, people):
    return model.replace(origin=model.origin.replace(training_people=training_people(model, read_table(people))))


def test_hazards_and_risks_by_hand():
    """Hazards of 0.1 and 0.3 for a year, and then of 0.4 and 0."""
    first, free = -np.expm1(-0.4), np.exp(-0.4)
    risks = np.array([[first / 4, first / 4 + free * first], [first * 3 / 4] * 2])[:, :, None]
    assert_allclose(hazards_of(risks)[:, :, 0], [[0.1, 0.4], [0.3, 0]])
    assert_allclose(risks_of(hazards_of(risks)), risks)


@pytest.mark.slow
def test_one_recent_year_gives_the_new_five_year_risks(tmp_path):
    result = nephrisk.recalibrate(draw(40_000, kidney=0.5, death=1.4), TRUE, since="2020-01-01")
    result.model.save(tmp_path / "new.nephrisk")
    model = nephrisk.load_model(tmp_path / "new.nephrisk")
    kidney, death = true_risks(X.x, 5, kidney=0.5, death=1.4)
    assert_allclose(model.predict(X).kidney_failure_5y, kidney, rtol=0.15)  # three standard errors
    assert_allclose(model.predict(X).death_5y, death, rtol=0.03)
    assert (model.parent, model.origin.data_end) == (TRUE.id, "2020-12")
    assert "Its risks were recalibrated." in calculator_page(model)
    ratios = result.gain.query("metric == 'oe_ratio' and horizon == 1")
    assert_allclose(ratios.recalibrated, 1, atol=0.06)
    assert_allclose(ratios.kept, [0.5, 1.36], atol=0.06)


def test_a_model_with_no_risk_of_death_is_fitted_to_the_risk_that_allows_for_it():
    form = LinearForm(score="x", link="cloglog", intercepts=tuple(np.log([1, 2, 5]) - 3))
    alone = TRUE.replace(parts=(Part(outcomes=("kidney_failure",), form=form),), outcomes={"kidney_failure": Outcome()})
    people = draw(30_000)
    risks = nephrisk.recalibrate(people, alone, since="2020-01-01").model.predict(people)
    # As it stands, it is 38% too high.
    assert risks.kidney_failure_5y.mean() == pytest.approx(true_risks(people.x, 5)[0].mean(), rel=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("since", [None, "2020-01-01"])
def test_intervals_allow_for_the_recalibrations_own_error(since):
    """The original's own variance is next to nothing, so the standard error should be the spread between cohorts."""
    arrays = {"factor": np.full((3, 1, 1), 1e-4), "correction": np.zeros((3, 2)), "limits": np.zeros((3, 2))}
    model = TRUE.replace(
        outcomes=dict.fromkeys(TRUE.outcomes, Outcome(variance=Variance(terms=(), centers=(), **arrays)))
    )
    options = {"since": since, "horizons": [2], "outcomes": "death"}
    found = pd.concat(
        nephrisk.recalibrate(draw(2500, seed=seed), model, **options).model.predict(X) for seed in range(16)
    )
    truth = true_risks(X.x, 2)[1].reindex(found.index)
    assert ((found.death_2y_lower < truth) & (truth < found.death_2y_upper)).mean() > 0.9
    widths = (found.death_2y_upper - found.death_2y_lower).groupby(level=0).mean()
    assert (widths / (2 * 1.96 * found.death_2y.groupby(level=0).std())).between(0.8, 1.6).all()


@pytest.mark.parametrize(
    ("people", "since", "message"),
    [
        (draw(2000).drop(columns="index_date"), "2020-01-01", "no column index_date"),
        (draw(2000), "2021-01-01", "at least 10 people with kidney failure in the follow-up that it may use"),
        (draw(4000).query("index_date > '2018'"), "2020-01-01", "Give --horizons 1,2"),
        (draw(100), "last year", "--since"),
    ],
)
def test_follow_up_that_cannot_serve_is_refused(people, since, message):
    with pytest.raises(InputError, match=message):
        nephrisk.recalibrate(people, TRUE, since=since)


@pytest.mark.parametrize("name", ["v2-optional-periods", "v1-forest"])
def test_dropping_horizons_changes_no_other_risk(name, request):
    folder = request.config.rootpath / "tests/data/models"
    model = nephrisk.load_model(folder / f"{name}.nephrisk")
    whole, narrow = (each.predict(folder / f"{name}.patients.csv") for each in (model, bare(model, model.horizons[:1])))
    assert len(narrow.columns) < len(whole.columns)
    pd.testing.assert_frame_equal(narrow.filter(regex=r"\dy$"), whole[narrow.columns].filter(regex=r"\dy$"))


def test_training_people_are_known_in_a_later_extract_with_other_ids_and_some_corrections():
    trained = draw(4000, last_day="2019-12-31").query("index_date < '2019-07-01'")
    model, later = knowing(TRUE, trained), draw(4000).sample(frac=0.98, random_state=0)
    later = later.assign(id=np.arange(len(later)), x=later.x.mask(later.id % 100 == 0, 0.5))
    seen = seen_years(model, read_table(later))
    is_new = (later.index_date >= "2019-07-01").to_numpy()
    assert (seen[is_new] < 0).all()
    assert_allclose(
        seen[~is_new], (pd.Timestamp("2019-12-31") - later.index_date[~is_new]).dt.days / 365.25, atol=0.002
    )
    assert seen_years(model, read_table(draw(4000, seed=1))) is None
    assert np.isinf(seen_years(model, read_table(trained.drop(columns="index_date")))).all()
    assert not knowing(TRUE, trained[:19]).origin.training_people.blocks


@pytest.mark.parametrize("dropped", [[], ["index_date"]])
def test_a_sample_or_a_mixture_is_known_but_one_person_is_not(dropped):
    rng = np.random.default_rng(0)
    everyone = draw(16_000).drop(columns=dropped).assign(z=rng.uniform(-5, 5, 16_000))
    trained, strangers = everyone[:8000], everyone[8000:]
    model = knowing(TRUE.replace(inputs=(*TRUE.inputs, TRUE.inputs[0].replace(name="z"))), trained)
    model = model.replace(origin=model.origin.replace(training_people=model.origin.training_people.replace(blocks=())))

    def is_known(rows):
        return seen_years(model, read_table(rows)) is not None

    assert is_known(trained.sample(1000, random_state=0))
    assert is_known(pd.concat([trained[:4000], strangers]))
    assert not any(map(is_known, (strangers, strangers[:1000], trained[:20])))


def test_strangers_with_the_same_few_values_are_not_taken_for_the_training_people():
    first, second = (draw(20_000, seed=seed).drop(columns="index_date").round({"x": 0}) for seed in (0, 1))
    assert seen_years(knowing(TRUE, first), read_table(second)) is None


def test_a_published_model_knows_those_on_whom_it_was_recalibrated():
    people = draw(2000)
    local = nephrisk.recalibrate(people, TRUE, horizons=[1], outcomes="death").model
    assert "learned from this same cohort" in nephrisk.evaluate(people, local).cautions[0]
    assert seen_years(local, read_table(draw(2000, seed=1))) is None
    assert seen_years(local, read_table(people), refitting=True) is None


def test_only_what_the_model_has_not_seen_is_scored(tmp_path):
    """Deaths rose in the one year that it hasn't seen, which six years of old follow-up would hide."""
    trained = draw(20_000, last_day="2019-12-31")
    model, later = knowing(TRUE, trained), draw(20_000, death=1.4)
    rival = TRUE.predict(later).filter(regex="id|kidney")
    tested = nephrisk.evaluate(later, model, {"rival": rival})
    ratios = tested.metrics.query("group == 'all' and metric == 'oe_ratio'").dropna(subset="estimate")
    assert ratios.horizon.tolist() == [1, 1, 1]
    assert_allclose(ratios.estimate, [1, 1, 1.36], atol=0.08)
    assert ratios.estimate.iloc[0] == pytest.approx(ratios.estimate.iloc[1])
    assert not tested.cautions
    assert tested.scope in first_page(render(evaluation_report(tested, [model])))
    assert "only new people and follow-up after its data end" in tested.scope

    part = trained[trained.index_date > "2017"]
    assert "learned from this same cohort" in nephrisk.evaluate(part, model, horizons=[1]).cautions[0]
    with pytest.raises(InputError, match="recalibrating on it would do harm"):
        nephrisk.recalibrate(part, model)


@pytest.mark.slow
def test_a_forest_is_not_flattered_by_people_who_come_back(tmp_path):
    (tmp_path / "forest.toml").write_text('[[forest]]\nname = "forest"\ntrees = 30\nmin_leaf = 10')
    noise = np.random.default_rng(5).normal(size=(6000, 3))

    def people(seed, last_day):
        table = draw(6000, last_day=last_day, seed=seed)
        return table.assign(**{f"z{at}": noise[table.id, at] for at in range(3)})

    options = {"predictors": "x,z0,z1,z2", "library": tmp_path / "forest.toml", "splits": 2, "horizons": [1, 2, 3]}
    model = nephrisk.train(people(0, "2019-12-31"), jobs=1, **options).model
    forgetful = model.replace(origin=model.origin.replace(training_people=None))

    def ipa(tested):
        return tested.metrics.query("group == 'all' and metric == 'ipa' and horizon == 1").estimate.iloc[0]

    back = people(0, "2020-12-31")
    honest, flattered = ipa(nephrisk.evaluate(people(1, "2020-12-31"), model)), ipa(nephrisk.evaluate(back, forgetful))
    assert flattered > honest + 0.04
    assert ipa(nephrisk.evaluate(back, model)) < honest + 0.02
    updated = nephrisk.recalibrate(back, model)
    assert ipa(updated.evaluation) < honest + 0.02
    assert "learned from this same cohort" in nephrisk.evaluate(back, updated.model).cautions[0]


def test_everyones_check_has_its_own_error_rate():
    people = draw(2000).assign(sex=lambda t: np.where(t.id % 2, "male", "female"))
    alpha = nephrisk.evaluate(people, TRUE).checks.set_index(["group", "horizon"]).alpha.sort_index()
    assert alpha["all", 5].tolist() == [0.05, 0.05]
    assert_allclose(alpha["all", 1], 0.05 / 6)
    assert alpha.drop("all").sum() == pytest.approx(0.05)
