import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reading import first_page
from support import TIED

import nephrisk
from nephrisk import InputError, aalen_johansen

SMALL = (1, 2, 3, 4)
FILES = [TIED / "risks_splines.csv", TIED / "risks_linear.csv"]


@pytest.fixture(scope="module")
def cohort():
    return pd.read_csv(TIED / "cohort.csv")


@pytest.fixture(scope="module")
def risks():
    return pd.read_csv(FILES[1])


@pytest.fixture(scope="module")
def tested():
    return nephrisk.evaluate(TIED / "cohort.csv", risks=FILES)


@pytest.fixture(scope="module")
def simulated():
    """A cohort, and its true 5-year risks of death."""
    cohort = nephrisk.simulate_cohort(6000, seed=3)
    return cohort, pd.DataFrame({"id": cohort.id, "death_5y": cohort.true_death_5y})


def pick(table, **wanted):
    return table[np.all([table[name] == value for name, value in wanted.items()], axis=0)]


def assert_matches_r(evaluation, folder):
    for name, keys in (("metrics", []), ("contrasts", ["reference"])):
        theirs = pd.read_csv(folder / f"{name}.csv")
        theirs = theirs[(theirs[["model", *keys]] != "Null model").all(axis=1)].astype({"horizon": float})
        ours = pick(getattr(evaluation, name), group="all").replace("^risks_", "", regex=True)
        both = theirs.merge(ours, "left", ["model", "outcome", "horizon", "metric", *keys], suffixes=("_r", ""))
        assert len(both) >= 10
        assert_allclose(both.estimate, both.estimate_r, rtol=0, atol=1e-6)
        assert_allclose(both.se[both.se_r.notna()], both.se_r.dropna(), rtol=0.02)


def assert_gaps_are_explained(evaluation):
    for name, table in evaluation.tables().items():
        blank = table.isna().all(axis=1) if name == "baseline" else table.isna().any(axis=1)
        assert (table.note[blank] != "").all(), name
        assert not np.isinf(table.select_dtypes(float)).any(axis=None), name
        assert not table.filter(["people", "events", "referred", "cases_caught"]).isin(SMALL).any(axis=None), name


def test_estimates_and_standard_errors_match_r(tested):
    assert_matches_r(tested, TIED)
    assert_gaps_are_explained(tested)


def test_on_leicester_they_match_r_and_the_sites_fail(shared):
    folder = shared / "reference" / "leicester"
    people = pd.read_csv(shared / "data" / "leicester" / "cohort.csv").query("15 <= egfr < 45")
    evaluation = nephrisk.evaluate(people, "kfre-uk", [folder / file.name for file in FILES])
    assert_matches_r(evaluation, folder)
    kfre = pick(evaluation.metrics, model="kfre-uk", group="all", metric="ipa")
    assert kfre.estimate.round(3).tolist() == [0.135, 0.232]
    assert "too high for site leicester" in evaluation.failures["risks_splines"][0]


def test_a_group_is_scored_as_a_cohort_of_its_own(tested, cohort):
    alone = nephrisk.evaluate(cohort[cohort.egfr < 30], risks=FILES[0], horizons=[1, 2, 3, 4, 5])
    group, expected = (
        pick(table.metrics, model="risks_splines", outcome="death", group=name)[["estimate", "lower", "upper"]]
        for table, name in ((tested, "stage: G4"), (alone, "all"))
    )
    assert_allclose(group, expected, equal_nan=False)


def test_tenths_are_aalen_johansen_risks(tested, cohort, risks):
    table = pick(tested.calibration, model="risks_linear", outcome="death", horizon=5)
    ranked = cohort.assign(risk=risks.death_5y).sort_values("risk")
    assert len(table) == 10
    assert table.people.sum() == 1500
    for row in table.itertuples():
        part = ranked[150 * (row.first_tenth - 1) : 150 * row.last_tenth]
        expected = part.risk.mean(), aalen_johansen(part.death_time_years, part.death, 5)
        assert (row.predicted, row.observed) == pytest.approx(expected)


def test_thresholds_and_net_benefit_worked_by_hand():
    # Of 40 at 25%, 20 have kidney failure and 10 die first; of 60 at 2%, 5 have kidney failure.
    status = np.repeat([1, 2, 0, 1, 0], [20, 10, 10, 5, 55])
    people = pd.DataFrame({"id": range(100), "time_years": np.where(status, 1, 2), "status": status})
    risks = people[["id"]].assign(kidney_failure_2y=np.repeat([0.25, 0.02], [40, 60]))
    evaluation = nephrisk.evaluate(people, risks=risks)
    columns = ["referred", "cases_caught", "sensitivity", "specificity", "ppv", "npv"]
    assert pick(evaluation.thresholds, threshold=0.1)[columns].iloc[0].tolist() == pytest.approx(
        [40, 20, 20 / 25, 55 / 75, 20 / 40, 55 / 60]
    )
    curve = evaluation.decision_curves.set_index("threshold")
    assert curve.net_benefit[[0.02, 0.2, 0.25, 0.26]].tolist() == pytest.approx([0.25 - 0.75 / 49, 0.15, 0.2 / 1.5, 0])
    assert curve.treat_all[0.2] == pytest.approx(0.25 - 0.75 / 4)
    assert evaluation.calibration[["first_tenth", "last_tenth", "people"]].to_numpy().tolist() == [
        [1, 6, 60],
        [7, 10, 40],
    ]
    assert_gaps_are_explained(evaluation)


def test_shares_of_predicted_risks(cohort, risks):
    evaluation = nephrisk.evaluate(cohort, "kfre-original", {"cox": risks}, horizons=[5])
    kfre = nephrisk.load_model("kfre-original").predict(cohort).kidney_failure_5y
    differing = ((kfre - risks.kidney_failure_5y).abs() > 0.1).mean()
    assert evaluation.agreement.share_differing.tolist() == [differing]
    referred = risks[risks.kidney_failure_5y >= 0.05]
    assert pick(evaluation.joint_risks, past="both").people.item() == (referred.death_5y >= 0.4).sum()
    above = [(referred.death_5y >= level).sum() for level in (0.2, 0.3, 0.4)]
    assert evaluation.referred_mortality.people.tolist() == above
    cell = pick(evaluation.risks_by_stage, outcome="death", stage="G3b", albuminuria="A1", age="75 to 84")
    inside = cohort.eval("egfr >= 30 and acr_mg_g < 30 and 75 <= age < 85")
    assert cell["median"].item() == pytest.approx(risks.death_5y[inside].median())
    assert pick(evaluation.baseline, level="male").people.item() == (cohort.sex == "male").sum()


def yes_or_no(died_at, **risks):
    """People who die at these times or, at 9, outlive the study; and each model's risks by horizon."""
    people = pd.DataFrame({"id": range(len(died_at)), "death_time_years": died_at, "death": np.less(died_at, 9)})
    frames = {
        name: people[["id"]].assign(**{f"death_{horizon}y": risk for horizon, risk in own.items()})
        for name, own in risks.items()
    }
    return nephrisk.evaluate(people, risks=frames)


def test_models_that_rank_alike_give_no_small_count_by_subtraction():
    rng = np.random.default_rng(0)
    risk = rng.uniform(0, 0.5, 403)
    died = rng.random(403) < risk
    evaluation = yes_or_no(np.where(died, 1, 9), a={2: risk}, b={2: 1.03 * risk})
    published = evaluation.tables()
    table, (people, events) = (
        published["thresholds"].dropna(subset="npv"),
        published["observed"][["people", "events"]].iloc[0],
    )
    exact = evaluation.thresholds.cases_caught[table.index].to_numpy(int)
    assert len(table) == 6
    assert np.isin(exact[:, None] - exact, SMALL).any()
    # With no censoring, every rate would give its count back. So each is what the rounded counts make it.
    referred, caught = table.referred.to_numpy(float), table.cases_caught.to_numpy(float)
    assert np.array_equal(caught, 5 * np.rint(exact / 5))
    rest = people - events - referred + caught
    rates = [caught / events, rest / (people - events), caught / referred, rest / (people - referred)]
    assert_allclose(table[["sensitivity", "specificity", "ppv", "npv"]].T, rates, atol=5.1e-4)
    both = table.merge(published["decision_curves"], on=["model", "threshold"])
    assert_allclose(
        people * both.net_benefit + (referred - caught) * both.threshold / (1 - both.threshold), caught, atol=0.2
    )


@pytest.mark.parametrize(("events", "has_interval"), [(9, False), (10, True)])
def test_too_few_events_give_no_interval_for_the_ipa_or_a_contrast(events, has_interval):
    risk = np.random.default_rng(0).uniform(0, 0.1, 300)
    evaluation = yes_or_no(np.repeat([1, 9], [events, 300 - events]), a={2: risk}, b={2: risk[::-1]})
    assert evaluation.metrics.estimate.notna().all()
    assert evaluation.metrics.lower.notna().tolist() == [True, has_interval, True, True] * 2
    assert (evaluation.contrasts[["lower", "upper", "p_value"]].notna() == has_interval).all(axis=None)
    assert evaluation.decision_curves.net_benefit.notna().all()
    assert evaluation.tables()["decision_curves"].net_benefit.isna().all()
    assert_gaps_are_explained(evaluation)


def test_true_risks_pass_and_an_average_hides_no_failure(simulated):
    cohort, truth = simulated
    tilted = truth.assign(death_5y=1 - (1 - truth.death_5y) ** np.where(cohort.sex == "male", 1.9, 0.5))
    evaluation = nephrisk.evaluate(cohort, risks={"true": truth, "tilted": tilted, "zero": truth.assign(death_5y=0)})
    assert evaluation.failures["true"] == ()
    assert pick(evaluation.checks, model="tilted", group="all").result.item() == "pass"
    (sentence,) = evaluation.failures["tilted"]
    assert sentence.startswith("The risk of death from any cause is too high for sex male (at 5 years, ")
    assert ", and too low for sex female" in sentence
    assert "too low overall" in evaluation.failures["zero"][0]
    assert_gaps_are_explained(evaluation)


def test_a_group_with_hidden_figures_can_still_fail():
    status = np.repeat([1, 0, 1, 0, 1, 0, 1, 0], [2, 198, 60, 140, 300, 700, 4, 16])
    people = pd.DataFrame({"id": range(1420), "death_time_years": 1, "death": status})
    people["unit"] = np.repeat(["a", "b", "c", "d"], [200, 200, 1000, 20])
    evaluation = nephrisk.evaluate(
        people, risks=people[["id"]].assign(death_1y=np.repeat([0.3, 0.2], [1400, 20])), by="unit"
    )
    assert evaluation.checks.result.tolist() == ["pass", "too high", "pass", "pass", "pass", "not judged"]
    checks = evaluation.tables()["checks"]
    # A pass would put the hidden count within a quarter of the expected one.
    assert checks.result.tolist() == ["pass", "too high", "pass", "pass", "not judged", "not judged"]
    assert checks.events.isna().tolist() == [False, True, False, False, True, True]
    assert evaluation.failures["risks"] == (
        "The risk of death from any cause is too high for unit a (at 1 year; figures hidden).",
    )


def test_gaps_are_marked_with_their_cause(cohort, risks):
    people = cohort.drop(columns=["death", "death_time_years"]).assign(
        unit=np.repeat(["a", "b", "Smith"], [1488, 11, 1])
    )
    people.loc[people.time_years <= 1, "status"] = 2
    people.loc[people.time_years > 4.5, ["time_years", "status"]] = 4.5, 0
    evaluation = nephrisk.evaluate(people, risks=risks, by="unit")
    notes = pick(evaluation.metrics, metric="auc").set_index(["outcome", "horizon", "group"]).note
    assert notes["kidney_failure", 1, "all"] == "no events by this horizon"
    assert notes["kidney_failure", 4, "all"] == ""
    assert "longest usable horizon is 4.5 years" in notes["kidney_failure", 5, "all"]
    assert "too few people" in notes["kidney_failure", 4, "unit: b"]
    assert notes["death", 2, "all"] == "the cohort has no columns for death from any cause"
    assert not any("Smith" in table.to_csv() for table in evaluation.tables().values())
    assert_gaps_are_explained(evaluation)
    with pytest.raises(InputError, match=r"longest usable horizon is 4\.5"):
        nephrisk.evaluate(people, risks=risks, horizons=[2, 5])


@pytest.mark.slow
@pytest.mark.parametrize("people", [1, 4, 25, 120])
def test_tiny_cohorts_give_gaps_and_a_report(cohort, people, tmp_path):
    few = cohort.sort_values("time_years", ascending=False)[:: 1500 // people]
    assert_gaps_are_explained(nephrisk.evaluate(few, "kfre-uk", FILES[0], horizons=[2], out=tmp_path / "out"))


def test_models_are_compared_on_the_same_people_and_the_rest_counted(cohort, risks, caplog):
    people, blanks = cohort.copy(), risks.sample(frac=1, random_state=0)
    people.loc[:9, "egfr"], people.loc[10:11, "status"] = 70, np.nan
    blanks.loc[blanks.id.between(21, 26), "kidney_failure_5y"] = np.nan
    evaluation = nephrisk.evaluate(people, "kfre-uk", {"cox": blanks}, horizons=[5])
    assert evaluation.people == 1482
    assert evaluation.left_out.set_index("reason").people.to_dict() == {
        "status is missing": 2,
        "no risk from kfre-uk: the model is for egfr under 60": 10,
        "no risk from cox: its file leaves a risk blank": 6,
    }
    assert evaluation.tables()["left_out"].people.tolist() == [pd.NA, 10, 5]
    assert "Left out under 10% of the rows, for every model: status is missing; no risk" in caplog.text
    same = nephrisk.evaluate(cohort.drop([*range(12), *range(20, 26)]), "kfre-uk", {"cox": risks}, horizons=[5])
    pd.testing.assert_frame_equal(evaluation.metrics, same.metrics)


def test_any_outcome_and_horizon_with_no_kidney_columns():
    rng = np.random.default_rng(0)
    risk = rng.uniform(0, 0.5, 800)
    happened = rng.random(800) < risk
    people = pd.DataFrame({"k_6_time_years": np.where(happened, 0.2, 0.5), "k_6": happened})
    evaluation = nephrisk.evaluate(people, risks=pd.DataFrame({"k_6_0.5y": risk}))
    brier = pick(evaluation.metrics, outcome="k_6", horizon=0.5, metric="brier").estimate.item()
    assert brier == pytest.approx(np.mean((happened - risk) ** 2))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda risks: risks.assign(death_2y=risks.death_2y * 100), "death_2y is outside 0 to 1 in rows"),
        (lambda risks: risks.assign(id="0" + risks.id.astype(str)), "id has no match"),
        (lambda risks: risks[1:], "id has no match in the table in row"),
        (lambda risks: pd.concat([risks, risks[:1]]), "duplicates"),
        (lambda risks: risks.assign(**{"death_5.0y": 0.3}), "two columns for the same risk"),
        (lambda risks: risks.drop(columns="id"), "no column id"),
        (lambda risks: risks[["id"]].assign(risk=0.1), "has no risks"),
        (lambda risks: risks.assign(death_2y=np.nan), "No one in the table can be tested"),
        (lambda risks: risks[["id"]].assign(stroke_1y=0.1), "The outcome stroke needs stroke_time_years"),
    ],
)
def test_bad_risks_are_refused(cohort, risks, spoil, message):
    with pytest.raises(InputError, match=message):
        nephrisk.evaluate(cohort, risks=spoil(risks))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ()}, "nothing to test"),
        ({"horizons": [3]}, "Choose among --horizons 2,5"),
        ({"by": "region"}, "no column region"),
        ({"by": "status"}, "is an outcome or an id"),
        ({"by": "bmi"}, "Put them into bands"),
    ],
)
def test_bad_options_are_refused(cohort, options, message):
    with pytest.raises(InputError, match=message):
        nephrisk.evaluate(cohort.assign(bmi=cohort.id / 50), **{"models": "kfre-uk"} | options)


def test_a_column_of_groups_may_be_called_all(cohort):
    evaluation = nephrisk.evaluate(cohort.assign(all=cohort.sex), "kfre-uk", by="all", horizons=[5])
    assert {"all", "all: male"} <= set(evaluation.metrics.dropna(subset="estimate").group)


def test_death_before_kidney_failure_is_never_scored_as_death(cohort, risks):
    with pytest.raises(InputError, match="can't be told from status"):
        nephrisk.evaluate(cohort.drop(columns=["death", "death_time_years"]), risks=risks[["id", "death_5y"]])


def test_the_id_may_have_another_name_in_both_tables(cohort, risks):
    people, renamed = (table.rename(columns={"id": "mrn"}) for table in (cohort, risks[::-1]))
    evaluation = nephrisk.evaluate(people, risks=renamed, columns={"id": "mrn"}, horizons=[5])
    assert pick(evaluation.metrics, group="all", metric="auc").estimate.iloc[0] == pytest.approx(0.860557259879809)


def test_models_that_share_a_name_are_told_apart(cohort, tmp_path):
    for name in ("old", "new"):
        nephrisk.load_model("kfre-uk").save(tmp_path / f"{name}.nephrisk")
    models = [tmp_path / "old.nephrisk", tmp_path / "new.nephrisk", "kfre-uk", "kfre-uk"]
    evaluation = nephrisk.evaluate(cohort, models, horizons=[5])
    assert evaluation.models == ("old", "new", "kfre-uk", "kfre-uk (2)")
    assert_gaps_are_explained(evaluation)


@pytest.mark.slow
def test_the_training_cohort_is_known_again_in_any_order_and_unit(cohort, tmp_path):
    model = nephrisk.train(cohort, library=TIED / "library.toml", splits=2, horizons=[2]).model
    same = cohort[::-1].assign(time_months=12 * cohort.time_years).drop(columns="time_years")
    (caution,) = nephrisk.evaluate(same, [model, "kfre-uk"], out=tmp_path / "out").cautions
    assert caution.startswith("super learner learned from this same cohort")
    assert caution in first_page((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    with pytest.raises(InputError, match="recalibrating on it would do harm"):
        nephrisk.recalibrate(same, model)
    assert "learned from this same cohort" in nephrisk.evaluate(cohort[:900], model).cautions[0]
    assert not nephrisk.evaluate(nephrisk.simulate_cohort(900, seed=5), model).cautions


def test_deaths_never_pass_for_censoring_unseen(cohort):
    flags = cohort.drop(columns="death_time_years").assign(status=(cohort.status == 1).astype(int))
    with pytest.raises(InputError, match=r"death is 1 but has no time.* give status 2"):
        nephrisk.evaluate(flags, "kfre-uk")
    assert "No one in this cohort died" in nephrisk.evaluate(flags.drop(columns="death"), "kfre-uk").cautions[0]


def test_a_risks_file_may_spell_years_but_not_fall_with_time(cohort, risks):
    two = risks[["id", "kidney_failure_2y", "kidney_failure_5y"]]
    spelled = two.set_axis(["id", "kidney_failure_2yr", "Kidney failure 5 years"], axis=1)
    pd.testing.assert_frame_equal(*(nephrisk.evaluate(cohort, risks=each).metrics for each in (two, spelled)))
    with pytest.raises(InputError, match="kidney_failure_2y is mostly above kidney_failure_5y"):
        nephrisk.evaluate(cohort, risks=two.set_axis(["id", "kidney_failure_5y", "kidney_failure_2y"], axis=1))


def test_a_result_is_not_a_model(cohort, tested):
    with pytest.raises(InputError, match="Give a result's"):
        nephrisk.evaluate(cohort, tested)
