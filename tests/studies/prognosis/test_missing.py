"""Training on people who lack a predictor."""

import numpy as np
import pandas as pd
import pytest
from reading import first_page
from support import TIED

import nephrisk
from nephrisk import InputError
from nephrisk.report import render
from nephrisk.studies.prognosis.learning import Plan, Protocol
from nephrisk.studies.prognosis.report import training_report
from nephrisk.studies.prognosis.training import fit
from nephrisk.tables import read_cohort

FOUR = ["age", "sex", "egfr", "acr_mg_g"]
MAN = {"age": 80, "sex": "male", "egfr": 30}


@pytest.fixture(scope="module")
def cohort():
    return pd.read_csv(TIED / "cohort.csv")


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    (library := tmp_path_factory.mktemp("library") / "linear.toml").write_text('[[cox]]\nname = "linear"\n')
    return Plan(np.array([2.0, 5]), library, Protocol(splits=1), jobs=1)


def blanked(table, rows, *columns):
    return table.assign(**{name: table[name].mask(rows) for name in columns})


def fitted(table, plan, predictors=FOUR):
    return fit(read_cohort(table, predictors, keep_missing=True), plan).model


def test_the_risks_are_those_of_an_indicator_and_any_constant_made_by_hand(cohort, plan):
    lacking = cohort.id % 5 < 2
    table = blanked(cohort.assign(acr_mg_g=cohort.acr_mg_g + 0.0123), lacking, "acr_mg_g")
    by_hand = table.assign(acr_mg_g=table.acr_mg_g.fillna(7), lacking=lacking)
    model = fitted(table, plan)
    found, expected = model.predict(table), fitted(by_hand, plan, [*FOUR, "lacking"]).predict(by_hand)
    np.testing.assert_allclose(found[["kidney_failure_5y", "death_2y"]], expected[["kidney_failure_5y", "death_2y"]])
    assert (found.note.str.contains("a urine test would sharpen") == lacking).all()
    assert model.inputs[3].if_missing.value == pytest.approx(table.acr_mg_g.median(), rel=0.1)
    assert model.inputs[3].if_missing.value not in set(table.acr_mg_g)
    assert nephrisk.predict_one(model, **MAN)["death_5y"] > 0
    with pytest.raises(InputError, match=r"no column for acr_mg_g.*leave its cells blank"):
        model.predict(table.drop(columns="acr_mg_g"))
    with pytest.raises(InputError, match="looks like ACR"):
        model.predict(MAN | {"albumin_creatinine_ratio": 300})


@pytest.mark.parametrize(
    ("column", "cases", "others", "kept"),
    [("acr_mg_g", 10, 40, True), ("acr_mg_g", 10, 39, False), ("acr_mg_g", 9, 400, False), ("egfr", 20, 400, False)],
)
def test_a_predictor_is_optional_if_50_people_with_10_events_lack_it(cohort, column, cases, others, kept):
    chosen = [*cohort.query("status == 1").id[:cases], *cohort.query("status == 2").id[:others]]
    table = blanked(cohort, cohort.id.isin(chosen), column)
    twice = pd.concat([table.assign(landmark=0), table.assign(landmark=0.01)])  # rows are not people
    for each in (table, twice):
        assert read_cohort(each, FOUR, keep_missing=True).left_out == ({} if kept else {column: cases + others})


def test_people_who_are_left_out_anyway_do_not_make_a_predictor_optional(cohort):
    table = blanked(blanked(cohort, cohort.id <= 500, "acr_mg_g"), cohort.id <= 480, "age")
    assert read_cohort(table, FOUR, keep_missing=True).left_out == {"age": 480, "acr_mg_g": 500}


def test_inputs_that_were_always_missing_together_are_scored_only_so(cohort, plan):
    table = cohort.assign(smoking=np.array(["never", "former", "current"])[cohort.id % 3])
    model = fitted(blanked(table, cohort.id % 5 < 2, "acr_mg_g", "smoking"), plan, [*FOUR, "smoking"])
    patients = pd.DataFrame(MAN | {"acr_mg_g": [30, None, 3000], "smoking": ["never", None, None]})
    found = model.predict(patients)
    assert found.death_5y.notna().tolist() == [True, True, False]
    assert found.note[2] == "not scored: the model needs acr_mg_g and smoking together, or none of them"


@pytest.mark.slow
def test_the_first_page_compares_those_left_out_and_says_who_else_is_scored(cohort, plan):
    lacking = (cohort.id % 2 == 0) & ((cohort.status == 2) | (cohort.id % 3 == 0))
    table = blanked(cohort, lacking, "acr_mg_g")
    kept, dropped = (
        nephrisk.train(table, library=plan.library, splits=1, horizons=[5], jobs=1, exact=True, missing=missing)
        for missing in ("keep", "drop")
    )
    summary = first_page(render(training_report(dropped.fit, dropped.assessment)))
    theirs, ours = (kaplan_meier_risk(cohort[rows], 5) for rows in (lacking, ~lacking))
    assert f"{lacking.sum()} people (acr_mg_g is missing)" in summary
    assert f"{theirs:.1%} against {ours:.1%} for death from any cause within 5 years" in summary
    assert "They fared differently" in summary
    assert not dropped.model.optional

    assert f"scores {lacking.sum()} more people" in kept.assessment.kfre_note
    assert (kept.assessment.out_of_sample.people, kept.assessment.against_kfre.people) == (1500, (~lacking).sum())
    checks = kept.tables()["checks"].query("outcome == 'death'").set_index("group")
    assert checks.people[["acr_mg_g: known", "acr_mg_g: missing"]].tolist() == [(~lacking).sum(), lacking.sum()]
    tested = nephrisk.evaluate(table[1:], [kept.model, "kfre-uk"])
    theirs = tested.left_out_observed.query("outcome == 'death'").observed.item()
    assert theirs == pytest.approx(kaplan_meier_risk(cohort[1:][lacking[1:]], 5))
    assert tested.scored.people.tolist() == [1499, (~lacking[1:]).sum()]


def kaplan_meier_risk(table, horizon):
    deaths = table.query("death == 1 and death_time_years <= @horizon").death_time_years.value_counts()
    return 1 - np.prod([1 - count / (table.death_time_years >= time).sum() for time, count in deaths.items()])


def test_later_entrants_who_lack_what_earlier_ones_had_are_not_scored(cohort, plan):
    later = cohort.id % 2 == 0
    table = blanked(cohort, later & (cohort.id % 3 > 0), "acr_mg_g")
    table["index_date"] = np.where(later, "2016-01-01", "2014-01-01")
    found = fit(read_cohort(table, FOUR, keep_missing=True), plan, test_from="2015-01-01").later
    assert (np.isnan(found.risks["death"][0]) == np.isnan(found.cohort.values["acr_mg_g"])).all()


@pytest.mark.slow
def test_on_leicester_with_40_percent_of_acrs_blanked(shared):
    table = pd.read_csv(shared / "data" / "leicester" / "cohort.csv").query("15 <= egfr < 45")
    table = blanked(table, table.id % 10 < 4, "acr_mg_g", "acr_mg_mmol")
    folds = [(table.id // 10) % 5 == fold for fold in range(5)]  # the last digit decides who lacks an ACR
    models = [nephrisk.train(table[~fold], library="quick", splits=20, jobs=1).model for fold in folds]
    risks = pd.concat([model.predict(table[fold]) for model, fold in zip(models, folds, strict=True)])
    tested = nephrisk.evaluate(table, risks={"ours": risks}, horizons=[5], by="albuminuria")
    metrics = tested.metrics.query("outcome == 'kidney_failure'").set_index(["group", "metric"]).estimate
    assert tested.people == len(table) == 8522
    assert metrics["all", "ipa"] >= 0.25
    assert 0.85 <= metrics["albuminuria: (missing)", "oe_ratio"] <= 1.18
