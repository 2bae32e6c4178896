"""The published score, and the five commands that take it like any other Model."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nephrisk
from nephrisk.tables.spellings import COMORBIDITIES

PATIENT = {"age": 80, "sex": "male", "egfr": 29, "acr_mg_g": 300, "smoking": "yes", "comorbidities": 2}
SCORE = 3.84 + 0.45 + 0.98 + 1.04 + 0.72 + 0.98
WITHOUT_COUNT = {name: value for name, value in PATIENT.items() if name != "comorbidities"}
CONDITIONS = {names[-1]: "no" for names in COMORBIDITIES} | {"anaemia": "yes", "stroke": "yes"}


def printed_risk(score):
    return (0.009347 * score / 1.229 + 1 / (1 + np.exp(6.81814 - score / 1.229))) / 2


def test_it_is_the_printed_formula(patients):
    risks = nephrisk.predict(patients, "woodpecker")
    assert_allclose(risks.score, patients.by_hand, rtol=1e-13)
    assert_allclose(risks.death_2y, printed_risk(patients.by_hand), rtol=1e-13)
    assert list(risks.note) == [
        "age is beyond the studied range (18 to under 85)" * (age >= 85) for age in patients.age
    ]


@pytest.mark.parametrize(("egfr", "noted"), [(89.9, False), (90, True), (120, True)])
def test_from_90_up_the_risk_is_that_of_stage_2_with_a_note(egfr, noted):
    found = nephrisk.predict_one("woodpecker", **PATIENT | {"egfr": egfr})
    assert found["score"] == pytest.approx(SCORE - 0.98)
    assert found["note"] == "egfr is beyond the studied range (1 to under 90)" * noted


@pytest.mark.parametrize("name", PATIENT)
def test_nothing_that_is_missing_is_guessed(name):
    found = nephrisk.predict_one("woodpecker", **PATIENT | {name: None})
    assert (found["death_2y"], found["score"], found["note"]) == (None, None, f"not scored: {name} is missing")
    with pytest.raises(nephrisk.InputError, match=f"no column for {name}"):
        nephrisk.predict(pd.DataFrame([PATIENT]).drop(columns=name), "woodpecker")


def test_comorbidities_are_counted_only_where_every_one_is_known():
    changes = [{}, {"cancer": None}, {"cancer": "maybe"}, {"comorbidities": 3}, {"comorbidities": 2.5}]
    risks = nephrisk.predict(pd.DataFrame([WITHOUT_COUNT | CONDITIONS | each for each in changes]), "woodpecker")
    assert_allclose(risks.score, [SCORE, np.nan, np.nan, SCORE + 0.49, np.nan])
    assert list(risks.note.str.removeprefix("not scored: ")) == [
        "",
        "cancer is missing",
        "cancer is not yes or no",
        "",
        "comorbidities is not a whole number",
    ]
    with pytest.raises(nephrisk.InputError, match=r"add these as yes or no: cancer, arthritis\.$"):
        nephrisk.predict(pd.DataFrame([WITHOUT_COUNT | CONDITIONS]).drop(columns=["arthritis", "cancer"]), "woodpecker")


def test_a_blank_condition_matters_only_below_the_cap():
    four = WITHOUT_COUNT | CONDITIONS | {"diabetes": "yes", "arthritis": "yes", "cancer": None}
    five = four | {"heart_failure": "yes"}
    none = WITHOUT_COUNT | dict.fromkeys(CONDITIONS, "no")
    risks = nephrisk.predict(pd.DataFrame([none, four, five, WITHOUT_COUNT]), "woodpecker")
    assert_allclose(risks.death_2y, printed_risk(SCORE + np.array([-2 * 0.49, np.nan, 3 * 0.49, np.nan])))
    assert list(risks.note[1:]) == [
        "not scored: cancer is missing",
        "cancer is missing, but more comorbidities would not change the risk",
        "not scored: comorbidities is missing",
    ]


def test_predict(cli):
    typed = ["--age", 80, "--sex", "male", "--egfr", 29, "--acr", "300 mg/g", "--set", "smoking=yes"]
    found = json.loads(cli("predict", "--model", "woodpecker", *typed, "--set", "comorbidities=2", "--json").out)
    assert found == {"death_2y": pytest.approx(printed_risk(SCORE)), "score": pytest.approx(SCORE), "note": ""}
    refused = cli("predict", "--model", "woodpecker", *typed, "--diabetes", "yes")
    assert refused.code == 2
    assert "also needs comorbidities" in refused.err


@pytest.mark.slow
def test_evaluate_and_recalibrate(cli, clinic, tmp_path):
    clinic.to_csv(file := tmp_path / "clinic.csv", index=False)
    for command in ("evaluate", "recalibrate"):
        assert cli(command, file, "--model", "woodpecker", "--out", tmp_path / command).code == 0
    everyone = pd.read_csv(tmp_path / "evaluate" / "checks.csv").set_index("group").loc["all"]
    assert everyone.expected == pytest.approx(printed_risk(clinic.by_hand).mean(), rel=1e-3)
    assert everyone.result == "too low"
    risks = nephrisk.predict(clinic, tmp_path / "recalibrate")
    assert_allclose(risks.score, clinic.by_hand)
    assert np.abs(risks.death_2y - clinic.true_risk).mean() < 0.02


@pytest.mark.slow
def test_serve():
    from fastapi.testclient import TestClient

    from nephrisk.web.service import create_app

    client = TestClient(create_app(nephrisk.load_model("woodpecker")), base_url="http://localhost")
    booleans = {name: answer == "yes" for name, answer in CONDITIONS.items()}
    for patient in (PATIENT, WITHOUT_COUNT | CONDITIONS, WITHOUT_COUNT | booleans):
        assert client.post("/predict", json=patient).json()["death_2y"] == pytest.approx(printed_risk(SCORE))
    unknown = client.post("/predict", json=WITHOUT_COUNT | {"diabetes": "yes"}).json()
    assert unknown == {"death_2y": None, "score": None, "note": "not scored: comorbidities is missing"}
    fraction = client.post("/predict", json=PATIENT | {"comorbidities": 2.5}).json()
    assert (fraction["death_2y"], fraction["note"]) == (None, "not scored: comorbidities is not a whole number")
    fields = client.get("/openapi.json").json()["components"]["schemas"]["PatientValues"]["properties"]
    assert fields["comorbidities"]["description"] == "Comorbidities: a whole number"
    assert "boolean" in fields["stroke"]["type"]
    assert fields["stroke"]["description"].startswith("Yes or no")


@pytest.mark.slow
def test_calculator(chromium, tmp_path):
    nephrisk.calculator("woodpecker", file := tmp_path / "page.html")
    with chromium.new_page() as page:
        page.goto(file.as_uri())
        smoking = "Smoking (daily, or told to stop for hypertension)"
        for group, choice in {"Sex": "Male", smoking: "Yes", "Unit of ACR": "mg/g"}.items():
            page.get_by_role("radiogroup", name=group, exact=True).get_by_role("radio", name=choice, exact=True).check()
        for label, text in {"Age": "80", "eGFR": "29", "ACR": "300", "Comorbidities": "2"}.items():
            page.get_by_role("textbox", name=label, exact=True).fill(text)
        shown = [
            float(page.locator(f"data[data-name={name}]").first.get_attribute("value"))
            for name in ("death_2y", "score")
        ]
        page.get_by_role("textbox", name="eGFR", exact=True).fill("90")
        assert "range that was studied (1 to under 90 mL" in page.locator("#cautions").inner_text()
        page.get_by_role("textbox", name="Comorbidities", exact=True).fill("2,5")
        page.locator("#result").get_by_text("Type a whole number").first.wait_for()
        assert page.locator("data").count() == 0
    assert shown == pytest.approx([printed_risk(SCORE), SCORE])
