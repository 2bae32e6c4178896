import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nephrisk
from nephrisk.model import Outcome, PointScale, Recalibration
from nephrisk.model.description import score_words

MAN = {"age": 80, "sex": "male", "egfr": 30, "acr_mg_g": 100, "region": "west"}


def risks_of(table):
    return table.drop(columns=["id", "note"], errors="ignore")


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"age": 17.9}, "the model is for age 18 or over"),
        ({"age": 121}, "age is impossible"),
        ({"egfr": 45}, "the model is for egfr 15 to under 45"),
        ({"egfr": 14.9}, "the model is for egfr 15 to under 45"),
        ({"egfr": None}, "egfr is missing"),
        ({"acr_mg_g": -1}, "acr_mg_g is impossible"),
        ({"region": "atlantis"}, "region is a category that the model has not seen"),
    ],
)
def test_someone_who_gets_no_risk_keeps_their_row_and_is_told_why(model, change, note):
    result = model.predict(pd.DataFrame([MAN, MAN | change, MAN]).assign(id=["007", "b", "c"]))
    assert result.id.tolist() == ["007", "b", "c"]
    assert risks_of(result).isna().mean(axis=1).tolist() == [0, 1, 0]
    assert note in result.note[1]
    assert result.note[0] == ""
    assert "atlantis" not in result.note[1]


@pytest.mark.parametrize("change", [{"age": 120}, {"acr_mg_g": 100_000}, {"age": 18, "egfr": 15, "acr_mg_g": 0.01}])
def test_a_value_far_outside_the_training_range_gets_a_risk_and_a_note(model, change):
    row = model.predict(MAN | change).iloc[0]
    assert f"{next(iter(change))} is beyond the training range" in row.note
    for outcome in model.outcomes:
        table = np.array([[row[f"{outcome}_{h}y{end}"] for h in range(1, 6)] for end in ("_lower", "", "_upper")])
        assert (np.diff(table, axis=0, prepend=0, append=1) >= 0).all()
        assert (np.diff(table, axis=1) >= 0).all()


def test_a_missing_predictor_is_named(model, patients):
    with pytest.raises(nephrisk.InputError, match="egfr"):
        model.predict(patients.drop(columns="egfr"))


def test_one_patient_alone_gets_the_answer_that_they_get_in_a_batch(model, patients, monkeypatch):
    whole = model.predict(pl.from_pandas(patients))
    assert list(whole)[:4] == ["id", "kidney_failure_1y", "kidney_failure_1y_lower", "kidney_failure_1y_upper"]
    alone = model.predict(patients.iloc[[700]])
    assert risks_of(alone).iloc[0].tolist() == pytest.approx(risks_of(whole).iloc[700].tolist(), rel=1e-9)
    monkeypatch.setattr("nephrisk.model.prediction.BATCH", 333)
    pd.testing.assert_frame_equal(model.predict(patients), whole, rtol=1e-9)


def test_the_paper_s_two_patients_by_the_kfre():
    man = nephrisk.predict_one("kfre-original", age=80, sex="M", egfr=30, acr="100 mg/g")
    woman = nephrisk.predict_one("kfre-original", age=75, sex="F", egfr=20, acr_mg_mmol=500 / 8.84)
    assert (man["kidney_failure_5y"], woman["kidney_failure_2y"]) == pytest.approx((0.104688, 0.176666), abs=5e-7)


def test_every_kfre_gives_the_worked_cases(shared):
    cases = pd.read_csv(shared / "facts" / "equation_cases.csv")
    checked = set()
    for case in cases[cases.equation.str.startswith("kfre")].itertuples():
        inputs = json.loads(case.inputs)
        variables = next(digit for digit in case.equation if digit.isdigit()).replace("4", "")
        name = f"kfre{variables}-{inputs.pop('calibration').replace('_', '-')}"
        if name in nephrisk.models():
            found = nephrisk.predict_one(name, **inputs)[f"kidney_failure_{inputs['years']}y"]
            assert found == pytest.approx(case.expected, rel=1e-8), case.case_id
            checked.add(name)
    assert checked == {name for name in nephrisk.models() if name.startswith("kfre")}


def test_a_point_scale_gives_a_score_and_a_tier():
    scale = PointScale(term="egfr", cuts=(20, 30), tiers=("high", "middle", "low"))
    model = nephrisk.load_model("kfre-uk").replace(scale=scale)
    result = model.predict(pd.DataFrame([MAN | {"egfr": egfr} for egfr in (19, 20, 30, 70)]))
    assert result.score[:3].tolist() == [19, 20, 30]
    assert result.tier.fillna("none").tolist() == ["high", "middle", "low", "none"]


def test_recalibrated_competing_risks_never_fall_or_pass_one(patients):
    model = nephrisk.train(patients.drop(columns=["death", "death_time_years"]), library="quick", splits=2).model
    wild = Outcome(recalibration=Recalibration(slope=0.3, intercepts=(0, 2, -1, 1, 3)))
    risks = np.array(list(model.replace(outcomes=dict.fromkeys(model.outcomes, wild)).score(patients).risks.values()))
    assert (np.diff(risks, axis=1, prepend=0) >= 0).all()
    assert risks.sum(axis=0).max() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("header", ["uACR (mg/g)", "Urine ACR mg/g"])
def test_acr_under_a_usual_name_outranks_the_dipstick(header):
    patients = pd.DataFrame({"Patient ID": ["a"], "age": 80, "sex": "M", "egfr": 30, header: 100, "dipstick": "3+"})
    (row,) = nephrisk.predict(patients, "kfre-original").itertuples()
    assert (row.id, row.kidney_failure_5y) == ("a", pytest.approx(0.104688, abs=5e-7))


@pytest.mark.parametrize("header", ["ACR result", "Albumin/creatinine ratio", "UPCR result"])
def test_a_better_test_under_an_unknown_name_is_not_passed_over(header):
    patients = pd.DataFrame({"age": [80], "sex": "M", "egfr": 30, header: 100, "dipstick": "3+"})
    with pytest.raises(nephrisk.InputError, match=r"looks like [AP]CR, but is not read"):
        nephrisk.predict(patients, "kfre-original")


@pytest.mark.parametrize(
    "others", [{"uacr_mg_g": 3000}, {"serum_creatinine": 1.8}, {"covid_pcr": "neg", "acr_date": "2026-01-01"}]
)
def test_the_column_that_was_named_wins_over_lookalikes(others):
    man = pd.DataFrame({"age": [80], "sex": "M", "egfr": 30, "mine": 100 / 8.84, **others})
    risks = nephrisk.predict(man, "kfre-original", columns={"acr_mg_mmol": "mine"})
    assert risks["kidney_failure_5y"][0] == pytest.approx(0.104688, abs=5e-7)


@pytest.mark.parametrize("first", ["acr_mg_g", "acr_mg_mmol"])
def test_a_second_acr_column_is_not_passed_over_for_the_dipstick(first):
    men = pd.DataFrame({"age": 80, "sex": "M", "egfr": 30, first: [9, None], "uacr_mg_g": 884, "dipstick": "negative"})
    with pytest.raises(nephrisk.InputError, match=r"uacr_mg_g is not read .* in row 2 "):
        nephrisk.predict(men, "kfre-uk")


def test_columns_that_hold_no_results_are_no_better_test():
    man = pd.DataFrame({"age": [80], "sex": "M", "egfr": 30, "dipstick": "3+"})
    more = man.assign(covid_pcr="neg", acr_missing=1, acr_date="2026-01-01", acr_category="A2")
    assert nephrisk.predict(more, "kfre-uk").equals(nephrisk.predict(man, "kfre-uk"))


def test_one_patients_text_is_not_guessed_at_or_dropped_unseen(caplog):
    man = {"age": "80.125", "sex": "M", "egfr": "29.876"}
    with pytest.raises(nephrisk.InputError, match="decimals or thousands"):
        nephrisk.predict_one("kfre-uk", **man, acr="1.200 mg/g")
    assert nephrisk.predict_one("kfre-uk", **man, acr_mg_g=1.234) == nephrisk.predict_one(
        "kfre-uk", **man, acr="1.2340 mg/g"
    )
    assert "over a limit" in nephrisk.predict_one("kfre-uk", **man, acr=">30 mg/mmol")["note"]
    for given, note in [
        ({"egfr": ">45"}, "egfr is a limit"),
        ({"egfr": ">60"}, "the model is for egfr under 60"),
        ({"egfr": ">60", "egfr_equation": "2021"}, "egfr is a limit"),  # by the 2009 equation, it may be under 60
    ]:
        assert note in nephrisk.predict_one("kfre-uk", **man | given, acr="11.312 mg/mmol")["note"]
    assert not caplog.text
    nephrisk.predict_one("kfre-uk", **man, acr="3 mg/mmol", creatinine="186 umol/L", dipstick="3+", smokes="no")
    assert "Not used: creatinine_umol_l, dipstick and smokes." in caplog.text


def test_a_score_is_never_rounded_into_another_tier():
    model = nephrisk.load_model("kfre-uk").replace(scale=PointScale(term="egfr", cuts=(7.4,), tiers=("low", "high")))
    shown = [score_words(model, score) for score in (7.31, 7.36, 7.3996, 7.4)]
    assert shown == ["7.3 (low)", "7.36 (low)", "7.3996 (low)", "7.4 (high)"]


def test_risks_line_up_with_the_rows_of_a_pandas_frame(model, patients):
    old = patients[patients.age >= 80]
    assert old.assign(risk=model.predict(old).death_5y).risk.tolist() == pytest.approx(
        model.predict(patients).death_5y[old.index].tolist(), nan_ok=True
    )
