"""Who is on the list on day 1000, and with which action. The risks are the UK KFRE's, worked out here."""

import math
from dataclasses import replace

import pandas as pd
import pytest
from patients import Patient, diagnosis, egfr, lab, on, plain, procedure

import nephrisk
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model.parts import IfMissing, Input
from nephrisk.studies.worklist.forecast import forecast

DAY = 1000


def kfre(egfr, acr, years):
    score = -0.2201 * (26_000 / 365.25 / 10 - 7.036) - 0.2467 * 0.5642
    score += -0.5567 * (egfr / 5 - 7.222) + 0.4510 * (math.log(acr) - 5.137)
    return 1 - {2: 0.9878, 5: 0.9570}[years] ** math.exp(score)


def acr_for(risk, egfr, years):
    """The ACR at which the risk is just this."""
    return math.exp(math.log(math.log(1 - risk) / math.log(1 - kfre(egfr, 1, years))) / 0.4510)


def steady(level, acr=10, *records, last=990, urine=990, **details):
    tests = [*egfr({last - 200: level, last: level}), *([lab("acr", urine, acr)] if acr else [])]
    return Patient([*tests, *records], **details)


def sexless(creatinine):
    return Patient([lab("creatinine", day, creatinine) for day in (790, 990)], sex="U")


ACTIONS = {
    "over 40% in 2 years": (steady(12, acr_for(0.4001, 12, 2)), "prepare_kidney_replacement"),
    "under 40%": (steady(12, acr_for(0.3999, 12, 2)), "multidisciplinary_care"),
    "over 10% in 2 years": (steady(20, acr_for(0.1001, 20, 2)), "multidisciplinary_care"),
    "under 10%": (steady(20, acr_for(0.0999, 20, 2)), "refer"),
    "over 5% in 5 years": (steady(30, acr_for(0.0501, 30, 5)), "refer"),
    "under 5%": (steady(30, acr_for(0.0499, 30, 5)), "none"),
    "referred that day": (steady(20, 100, referred=DAY), "none"),
    "referred the day after": (steady(20, 100, referred=DAY + 1), "refer"),
    "G5 at a low risk": (steady(14.9, 0.2), "multidisciplinary_care"),
    "G4 at a low risk": (steady(15, 0.2), "none"),
    "a urine test of 365 days": (steady(40, urine=DAY - 365), "none"),
    "of 366": (steady(40, urine=DAY - 366), "test_due"),
    "an eGFR of 365 days": (steady(40, last=DAY - 365), "none"),
    "died the day after": (steady(40, died=DAY + 1), "none"),
    "left that day": (steady(40, left=DAY), "none"),
    "two acute injuries, long ago": (steady(40, 10, procedure(100, "G0491"), procedure(500, "G0491")), "none"),
    "an eGFR of 59.9": (steady(59.9), "none"),
}
UNSCORED = {
    "no urine test": (steady(20, None), "test_due", "needs an outpatient urine albumin"),
    "G5 with no urine test": (steady(14, None), "multidisciplinary_care", "needs an outpatient urine albumin"),
    "an overdue eGFR of 30": (steady(30, last=DAY - 366), "test_due", "over a year old (needs an outpatient serum"),
    "an overdue eGFR of 29.9": (steady(29.9, last=DAY - 366), "repeat_test", "over a year old"),
    "a sudden fall": (steady(40, 10, *egfr({995: 26})), "repeat_test", "suddenly fallen"),
    "worse in hospital": (steady(40, 10, lab("egfr", 995, 9, setting="emergency")), "repeat_test", "in hospital"),
    "urine tests that disagree": (steady(40, 10, lab("dipstick", 995, "3+")), "repeat_test", "disagree"),
    "an unreadable eGFR": (steady(40, 10, lab("egfr", 995, "lost")), "repeat_test", "can't be read"),
    "one recent dialysis": (steady(40, 10, procedure(950, "90935")), "repeat_test", "shows dialysis"),
    "no sex, and a reported eGFR": (steady(14, sex="U"), "multidisciplinary_care", "sex is not recorded"),
    "no sex, and creatinine": (sexless(3), "repeat_test", "sex is not recorded"),
    "a lone code for ESKD": (steady(40, 10, diagnosis(500, "N18.6")), "risk_unknown", "end-stage"),
}
NOT_LISTED = {
    "90 days below 60": (Patient(egfr({900: 40, 990: 40})), "No eGFR below 60 for more than 90 days"),
    "an eGFR of 50 or 67, by sex": (sexless(1.1), "No eGFR below 60 for more than 90 days"),
    "died that day": (steady(40, died=DAY), "Has died"),
    "left the day before": (steady(40, left=DAY - 1), "Has left the region"),
    "a transplant": (steady(40, 10, procedure(DAY, "50360")), "In kidney failure"),
    "long under 10": (steady(9), "In kidney failure"),
    "recovered": (steady(40, 10, *egfr({995: 60})), "The latest eGFR is 60 or more"),
    "recovered, by a limit": (steady(40, 10, *egfr({995: ">59"})), "The latest eGFR is 60 or more"),
}
PEOPLE = {name: patient for name, (patient, *_) in (ACTIONS | UNSCORED | NOT_LISTED).items()}


def listed(engine, people=PEOPLE, model="kfre-uk", **options):
    return nephrisk.worklist(**engine.load(plain(people)), model=model, as_of=on(DAY), max_unusable=1, **options)


@pytest.fixture(scope="module")
def built(engine):
    return listed(engine)


def test_actions(built):
    rows = built.table.set_index("id")
    assert rows["action"].to_dict() == {name: action for name, (_, action, *_) in (ACTIONS | UNSCORED).items()}
    for name in ACTIONS:
        row = rows.loc[name]
        assert row["kidney_failure_2y"] == pytest.approx(kfre(row["egfr"], row["acr_mg_g"], 2))
    assert (rows.loc["of 366", "acr_mg_g_date"], rows.loc["of 366", "egfr_date"]) == (on(DAY - 366), on(990))
    assert rows.loc["of 366", "note"] == "a urine test is due"


def test_those_without_a_risk_stay_with_the_reason(built):
    rows = built.table.set_index("id")
    for name, (_, _, words) in UNSCORED.items():
        assert rows.loc[name].filter(like="kidney_failure").isna().all()
        assert rows.loc[name, "note"].startswith("not scored: ")
        assert words in rows.loc[name, "note"]
    assert rows.loc["an overdue eGFR of 30", ["egfr", "egfr_date"]].tolist() == [30, on(DAY - 366)]


def test_follow_up_that_ends_with_the_export_or_the_last_visit_is_no_departure(engine):
    people = {str(number): steady(40, left=990) for number in range(21)} | {"moved": steady(40, left=989)}
    assert sorted(listed(engine, people).table["id"]) == sorted(map(str, range(21)))
    people = {str(number): steady(40, last=990 - number, left=990 - number) for number in range(20)}
    with pytest.raises(nephrisk.InputError, match="Most living people seem to have left"):
        listed(engine, people)


@pytest.mark.slow
def test_a_list_of_nobody(duck, tmp_path):
    people = {"dead": steady(40, died=995), "unborn": steady(12, born=None)}
    built = listed(duck, people, out=tmp_path / "list")
    assert (len(built.table), built.flow["excluded"].sum()) == (0, 2)
    page = (tmp_path / "list" / "worklist.html").read_text()
    assert "Nobody is a current patient" in page
    assert "however ill they are" in page


def test_a_batch_without_a_current_patient(duck, monkeypatch):
    monkeypatch.setattr("nephrisk.records.batches.PEOPLE_A_BATCH", 1)
    rows = listed(duck, {"a": steady(40, died=995), "b": steady(20, 100), "c": Patient()}).table
    assert rows[["id", "action"]].to_numpy().tolist() == [["b", "refer"]]
    assert rows["kidney_failure_2y"][0] == pytest.approx(kfre(20, 100, 2))


@pytest.mark.slow
def test_missing_blood_tests_share_one_note(duck):
    model, usual = nephrisk.load_model("kfre-uk"), {"albumin_g_dl": 4, "calcium_mg_dl": 9}
    optional = [
        Input.of(CONCEPTS[name]).replace(if_missing=IfMissing(value=value, indicator=f"no {name}"))
        for name, value in usual.items()
    ]
    people = {"both": steady(40, 10, lab("albumin", 990, 4), lab("calcium", 990, 9)), "neither": steady(40)}
    rows = listed(duck, people, model.replace(inputs=(*model.inputs, *optional))).table.set_index("id")
    assert rows["note"].to_dict() == {"both": "", "neither": "scored without some optional blood tests"}


def test_the_others_are_counted(built):
    counted = built.flow.set_index("step")["excluded"]
    steps = [step for _, step in NOT_LISTED.values()]
    assert counted[counted > 0].to_dict() == {step: steps.count(step) for step in steps}


def test_the_order_is_by_action_then_the_unscored_then_risk(built):
    rows = built.table.to_dict("records")
    keys = [(list(built.actions).index(row["action"]), -round(row["kidney_failure_2y"], 12)) for row in rows]
    keys = [(action, -2 if math.isnan(risk) else risk) for action, risk in keys]
    assert keys == sorted(keys)
    assert [row["rank"] for row in rows] == list(range(1, len(rows) + 1))


def test_nothing_dated_later_changes_the_list(duck):
    later = [*egfr({1001: 5, 1100: 5}), lab("acr", 1001, 3000), procedure(1001, "50360"), diagnosis(1001, "N18.6")]
    people = {
        name: replace(each, records=[*each.records, *later], died=each.died or 1200) for name, each in PEOPLE.items()
    }
    first, second = listed(duck), listed(duck, people)
    assert second.table.equals(first.table)
    assert (second.results["egfr"].points == first.results["egfr"].points).all()


def test_a_site_sets_its_own_thresholds(duck):
    people = {"low": steady(29.9, 1), "at 30": steady(30, 1), "heavy": steady(55, 300), "lighter": steady(55, 299)}
    people |= {"G5": steady(14, 0.2), "high": steady(20, acr_for(0.2, 20, 2))}
    own = {"refer": {"egfr": 30, "acr_mg_g": 300}, "prepare_kidney_replacement": {"risk": 0.19}}
    assert listed(duck, people, site_map={"actions": own}).table.set_index("id")["action"].to_dict() == {
        "high": "prepare_kidney_replacement",
        "G5": "multidisciplinary_care",
        **dict.fromkeys(["low", "heavy"], "refer"),
        **dict.fromkeys(["at 30", "lighter"], "none"),
    }


@pytest.mark.parametrize("own", [{"refer": {"risk": 5}}, {"refer": {"gfr": 30}}, {"call": {"risk": 0.1}}, {"refer": 1}])
def test_a_slip_in_the_thresholds_is_refused(tmp_path, own):
    with pytest.raises(nephrisk.InputError, match="In the map, at actions"):
        nephrisk.worklist(tmp_path, "kfre-uk", site_map={"actions": own})


def test_an_entry_model_leaves_later_patients_on_the_list_without_a_risk(duck):
    kfre = nephrisk.load_model("kfre-uk")
    model = kfre.replace(population=kfre.population.replace(study="prognosis"))
    people = {"366 days": steady(40, 10, *egfr({543: 40, 634: 40})), "367": steady(40, 10, *egfr({542: 40, 633: 40}))}
    rows = listed(duck, people, model).table
    assert rows["id"].tolist() == ["367", "366 days"]
    table = nephrisk.cohort(**duck.load(plain(people)), study="dynamic", as_of=on(DAY)).table
    assert table["id"][model.predict(table)["kidney_failure_2y"].isna()].tolist() == ["367"]
    assert rows["kidney_failure_2y"].isna().tolist() == [True, False]
    assert "--study dynamic" in rows["note"][0]


def test_the_forecast_is_the_sum_of_the_risks(duck):
    people = {str(number): steady(12, acr_for(0.5, 12, 2)) for number in range(100)} | {"unscored": steady(12, None)}
    row = listed(duck, people).forecast.iloc[0]
    # Of 100 fair coins, 40 to 60 fall heads 96% of the time.
    assert row[["horizon", "people", "expected", "lower", "upper"]].tolist() == pytest.approx([2, 100, 50, 40, 61])


@pytest.mark.parametrize(("ratio", "limits"), [(0.8, [32, 61]), (1.2, [40, 73])])
def test_the_forecast_reaches_what_the_models_test_implies(ratio, limits):
    figure = {"outcome": "kidney_failure", "horizon": 1, "metric": "oe_ratio"}
    figure |= dict.fromkeys(("estimate", "lower", "upper"), ratio)
    model = nephrisk.load_model("kfre-uk").replace(testing={"method": "", "performance": [figure]})
    row = forecast(pd.DataFrame({"kidney_failure_2y": [0.5] * 100}), model).iloc[0]
    assert row[["expected", "lower", "upper"]].tolist() == [50, *limits]
