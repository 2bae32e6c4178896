from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reading import first_page

import nephrisk
from nephrisk import InputError, aalen_johansen
from nephrisk.disclosure import Disclosure, EvaluationResult
from nephrisk.model import Failure, Input, Model, Origin, Outcome, Part, Population, Recalibration
from nephrisk.stats.forms import LinearForm

MODEL = Model(
    name="score",
    population=Population(description="Anyone."),
    inputs=(Input(name="x", label="X", possible=(-10, 10)),),
    horizons=(1, 2),
    parts=(Part(outcomes=("death",), form=LinearForm(score="x", link="cloglog", intercepts=(-2, -2 + np.log(2)))),),
    outcomes={"death": Outcome()},
    origin=Origin(study="published"),
)


def draw(people, slope=0.6, level=-1.5):
    """The yearly hazard is exp(level + slope × x), where MODEL says exp(-2 + x). Over half are censored by 2 years."""
    rng = np.random.default_rng(0)
    x, censored = rng.normal(size=people), rng.uniform(0, 3, people)
    event = rng.standard_exponential(people) / np.exp(level + slope * x)
    return pd.DataFrame({"x": x, "death_time_years": np.minimum(event, censored), "death": event <= censored})


@pytest.fixture(scope="module")
def cohort():
    return draw(30_000)


@pytest.fixture(scope="module")
def result(cohort):
    return nephrisk.recalibrate(cohort, MODEL)


def test_it_finds_the_true_risks(result):
    x = np.array([-1, 0, 1.5])
    risks = result.model.predict(pd.DataFrame({"x": x}))[["death_1y", "death_2y"]]
    assert_allclose(risks, -np.expm1(-np.exp(-1.5 + 0.6 * x)[:, None] * [1, 2]), rtol=0.04)
    assert result.coefficients.slope.tolist() == pytest.approx([0.6, 0.6], abs=0.02)
    assert (result.gain.query("metric == 'ipa'").lower > 0).all()
    assert "recalibrating helps" in result.verdicts[0]
    assert (result.model.name, result.model.origin.people) == ("score-recalibrated", 30_000)
    assert len(result.model.testing.performance) == 8


def test_the_mean_risk_is_the_observed_one_and_a_kfre_loses_its_caveat():
    people = nephrisk.simulate_cohort(4000, seed=1)
    result = nephrisk.recalibrate(people, "kfre-original")
    risks = result.model.predict(people)
    for horizon in (2, 5):
        observed = aalen_johansen(people.time_years, people.status, horizon)
        assert risks[f"kidney_failure_{horizon}y"].mean() == pytest.approx(observed, rel=1e-4)
    assert "overstates" in result.original.population.description
    assert "overstates" not in result.model.population.description


def test_the_new_model_states_and_keeps_to_the_range_that_it_was_recalibrated_on():
    people = nephrisk.simulate_cohort(3000, seed=1).query("50 <= age < 90")
    model = nephrisk.recalibrate(people, "kfre-original").model
    assert model.population.description.endswith("recalibrated on stage G3b or G4, and is for no other.")
    patients = pd.DataFrame({"age": [70, 70, 70, 30], "sex": "male", "egfr": [14, 44.5, 50, 30], "acr_mg_g": 30})
    found = model.predict(patients)
    assert found.kidney_failure_5y.notna().tolist() == [False, True, False, True]
    assert "the model is for egfr 15 to under 45" in found.note[2]
    assert "age is beyond the" in found.note[3]
    again = nephrisk.recalibrate(people.query("egfr < 30"), model).model.population
    assert (again.description.count("recalibrated"), str(again.limits[-1])) == (1, "egfr 15 to under 30")


def test_it_keeps_only_the_horizons_and_outcomes_asked_for():
    both = MODEL.replace(
        parts=(*MODEL.parts, MODEL.parts[0].replace(outcomes=("stroke",))),
        outcomes={"death": Outcome(), "stroke": Outcome()},
        failures=(Failure(text="Too few strokes.", outcome="stroke"),),
    )
    short = draw(900).query("death_time_years < 1.6")
    with pytest.raises(InputError, match="leave it out of the new model, with --outcomes"):
        nephrisk.recalibrate(short, both)
    with pytest.raises(InputError, match="Give shorter --horizons"):
        nephrisk.recalibrate(short, both, outcomes="death")
    with pytest.raises(InputError, match="Choose among --horizons 1,2"):
        nephrisk.recalibrate(short, both, outcomes="death", horizons=[1.5])
    with pytest.raises(InputError, match="--outcomes death,stroke"):
        nephrisk.recalibrate(short, both, outcomes="gout")
    model = nephrisk.recalibrate(short, both, outcomes="death", horizons=[1]).model
    assert (model.parent, model.failures) == (both.id, ())
    risks = model.predict(short)
    assert risks.columns.tolist() == ["death_1y", "note"]
    assert risks.death_1y.mean() == pytest.approx(aalen_johansen(short.death_time_years, short.death, 1), rel=1e-4)


def test_a_second_recalibration_gains_nothing(result, cohort):
    again = nephrisk.recalibrate(cohort, result.model)
    assert_allclose(again.coefficients[["slope", "intercept"]], result.coefficients[["slope", "intercept"]], atol=1e-3)
    # The first was fitted to these very people, so only an honest cross-validation comes out behind it.
    assert (again.gain.query("metric == 'ipa'").difference < 0).all()


@pytest.mark.parametrize("slope", [1, 0.5])
def test_under_100_events_the_slope_is_kept(slope):
    outcome = Outcome(recalibration=Recalibration(slope=slope, intercepts=(0, 0)))
    found = nephrisk.recalibrate(draw(250), MODEL.replace(outcomes={"death": outcome})).coefficients
    assert found.slope.tolist() == [slope, slope]
    assert found.note.str.contains("fewer than 100 events").all()


def test_the_slope_stays_positive():
    found = nephrisk.recalibrate(draw(2000, slope=-0.5), MODEL).coefficients
    assert (found.slope > 0).all()
    assert found.note.str.contains("no better than chance").all()


def test_a_horizon_without_events_borrows_an_intercept():
    found = nephrisk.recalibrate(draw(2000).query("death_time_years > 1 or not death"), MODEL).coefficients
    assert found.intercept[0] == found.intercept[1]
    assert "shares the intercept at 2 years" in found.note[0]


def test_the_order_of_rows_changes_nothing():
    people = draw(600)
    assert nephrisk.recalibrate(people, MODEL).model == nephrisk.recalibrate(people[::-1], MODEL).model


@pytest.mark.slow
def test_competing_risks_stay_coherent_and_intervals_are_kept():
    def without_death(people, seed):
        return nephrisk.simulate_cohort(people, seed).drop(columns=["death", "death_time_years"])

    trained = nephrisk.train(without_death(1500, 1), library="quick", splits=5, horizons=(2, 5), jobs=1).model
    local = without_death(2000, 2).eval("time_years = time_years * 0.7").drop(columns="simulated")
    model = nephrisk.recalibrate(local, trained).model
    risks = model.predict(local.assign(acr_mg_g=90_000, egfr=15))
    assert model.origin.simulated
    assert (risks.kidney_failure_2y_lower < risks.kidney_failure_2y).all()
    assert (risks.filter(regex="_5y$").to_numpy() >= risks.filter(regex="_2y$").to_numpy()).all()
    assert risks.filter(regex="_5y$").sum(axis=1).max() == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(
    ("people", "message"),
    [
        (draw(300, level=-5), "at least 10 people with death from any cause"),
        (draw(300).query("death_time_years < 1.6"), r"longest usable horizon is 1\.5"),
        (draw(300).rename(columns={"death": "status", "death_time_years": "time_years"}), "can't be told from status"),
    ],
)
def test_a_cohort_that_cannot_serve_is_refused(people, message):
    with pytest.raises(InputError, match=message):
        nephrisk.recalibrate(people, MODEL)


def test_the_new_model_names_its_parent_and_the_end_of_its_own_data():
    old = MODEL.replace(origin=Origin(study="published", data_end="1999-01"))
    people = draw(603).assign(index_date="2020-01-15")
    people.loc[:9, ["death_time_years", "death"]] = 3, False
    model = nephrisk.recalibrate(people, old, exact=True).model
    assert (model.parent, model.origin.data_end, model.origin.people) == (old.id, "2023-01", 605)
    assert model.id != old.id
    assert model == nephrisk.recalibrate(people, old).model
    assert nephrisk.recalibrate(draw(603), old).model.origin.data_end == ""


@pytest.mark.slow
def test_it_keeps_the_failures_that_it_cannot_mend_and_the_first_page_lists_them(tmp_path):
    people = draw(4000).assign(
        sex=lambda t: np.where(t.death & (t.index % 3 > 0) | (t.index % 4 == 0), "male", "female")
    )
    tested = nephrisk.evaluate(
        people, MODEL.replace(outcomes={"death": Outcome(recalibration=Recalibration(slope=1, intercepts=(2, 2)))})
    ).published
    mended = (*tested.failures_of("score")[:1], *tested.no_better_than_average("score"))
    assert ["too high overall" in mended[0].text, "less accurate" in mended[1].text] == [True, True]
    few = Failure(text="There were too few events of death from any cause.", outcome="death")
    model = nephrisk.recalibrate(people, MODEL.replace(failures=(*mended, few)), tmp_path).model
    own, kept = model.failures
    assert (own.outcome, "too low for sex male" in own.text) == ("death", True)
    assert (kept.outcome, kept.text) == ("death", f"Before recalibration: {few.text}")
    summary = first_page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert all(each.text in summary for each in model.failures)
    assert kept in nephrisk.recalibrate(people, model).model.failures


def test_the_verdict_needs_the_brier_score_to_agree_as_the_table_does(result):
    exact = result.evaluation.published.exact
    doubtful = exact.contrasts.assign(upper=exact.contrasts.upper.mask(exact.contrasts.metric == "brier", 0.001))
    evaluation = EvaluationResult.of(replace(exact, contrasts=doubtful), Disclosure())
    assert "makes no clear difference" in replace(result, evaluation=evaluation).verdicts[0]
