"""The command, its report, and its Model in the rest of nephrisk."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import nephrisk
from nephrisk.report import render
from nephrisk.studies.panel.report import panel_report
from nephrisk.web.service import create_app

RISK = "kidney_failure_or_cv_death_3y"
PATIENT = {
    "age": 60,
    "egfr": 50,
    "bmi": 30,
    "systolic_bp": 150,
    "nt_probnp": 400,
    "hs_troponin_t": "<6",
    "igfbp7": 140,
    "gdf15": 3100,
}


def test_the_command_writes_a_model_that_predicts_one_patient_as_in_a_batch(cli, trial, tmp_path):
    trial.rename(columns={"age": "Years old", "nt_probnp": "NT-proBNP"}).to_csv(tmp_path / "trial.csv", index=False)
    arguments = ["--outcome", "primary", "--horizon", 3, "--clinical", "age,sex", "--biomarkers", "NT-proBNP, IGFBP*"]
    arguments += ["--column", "age=Years old", "--bootstraps", 0, "--out", tmp_path / "out"]
    run = cli("panel", tmp_path / "trial.csv", *arguments)
    assert run.code == 0
    assert "about 1,625 SIMULATED people and 6 candidates" in run.out
    assert "NT-proBNP" in run.out
    assert "nt_probnp" not in (tmp_path / "out" / "report.html").read_text()
    assert {"model.nephrisk", "report.html", "tiers.csv", "selection.csv"} <= {
        p.name for p in (tmp_path / "out").iterdir()
    }
    model = nephrisk.load_model(tmp_path / "out" / "model.nephrisk")
    batch = model.predict(trial)
    assert list(batch) == ["id", "primary_3y", "score", "tier", "note"]
    pd.testing.assert_frame_equal(model.predict(trial.iloc[7].to_dict()), batch[7:8].reset_index(drop=True))
    assert "--force" in cli("panel", tmp_path / "trial.csv", *arguments).err


def test_the_report_has_every_part(found):
    page = render(panel_report(found))
    parts = ["Wilcoxon", "The selection path", "New information", "How often each candidate", "ROC curves: external"]
    parts += ["Operating characteristics", "Hazard ratios", "Events over time", "ACR alone", "The score by ACR"]
    parts += ["Cv death or heart failure", "P for interaction", "The change and later events", "SIMULATED"]
    parts += [
        "The distribution of the score",
        "effect over the score",
        "at one year, in percent",
        "What the panel asks",
    ]
    parts += ["Adults with eGFR in stage G2, G3a or G3b", "mg/g or over"]
    assert [part for part in parts if part not in page] == []


def test_evaluate_and_recalibrate_take_the_composite_as_training_did(found):
    external = nephrisk.simulate_trial(1500, seed=4)
    auc = nephrisk.evaluate(external, found.model).metrics.query("group == 'all' and metric == 'auc'")
    own = found.frames["c_statistics"].query("sample == 'external' and model == 'Panel'")
    np.testing.assert_allclose(*(each[["estimate", "lower", "upper"]] for each in (auc, own)))
    before, after = found.model.predict(PATIENT), nephrisk.recalibrate(external, found.model).model.predict(PATIENT)
    assert after.score[0] == before.score[0]
    assert after[RISK][0] == pytest.approx(before[RISK][0], abs=0.05)


def test_the_service_gives_the_same_answer(found):
    with TestClient(create_app(found.model), base_url="http://localhost") as client:
        answer = client.post("/predict", json=PATIENT).json()
    assert answer == found.model.predict(PATIENT).iloc[0].to_dict()


@pytest.mark.slow
def test_the_calculator_gives_the_same_answer(found, chromium, tmp_path):
    nephrisk.calculator(found.model, tmp_path / "panel.html")
    page = chromium.new_page()
    page.goto((tmp_path / "panel.html").as_uri())
    for each in found.model.inputs:
        page.get_by_role("textbox", name=each.label).fill(str(PATIENT[each.name]))
    page.keyboard.press("Enter")
    expected, text = found.model.predict(PATIENT).iloc[0], page.inner_text("body")
    assert f"{expected.score:.1f}" in text
    assert expected.tier in text.lower()
    for label, value, scored in (("hs_troponin_t", "0", True), ("hs_troponin_t", "0.02", False), ("eGFR", "", False)):
        page.get_by_role("textbox", name="hs_troponin_t").fill("20")
        page.get_by_role("textbox", name=label).fill(value)
        page.keyboard.press("Enter")
        assert bool(page.locator("data[data-name=score]").count()) == scored
