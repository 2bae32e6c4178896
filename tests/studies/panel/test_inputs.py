"""Labels, units, impossible values, and who the panel is for."""

import pytest

import nephrisk
from nephrisk import InputError

PATIENT = {"age": 60, "bmi": 30, "systolic_bp": 150, "egfr": 50}
PATIENT |= {"nt_probnp": 400, "hs_troponin_t": 20, "igfbp7": 140, "gdf15": 3100}


@pytest.mark.parametrize(
    ("name", "impossible", "possible"),
    [("bmi", [-30, 0, 3, 300], [13, 70]), ("hs_troponin_t", [-1, 0.02, "<0.006", 15_000], [0, 1, "<3", 1000])],
)
def test_an_impossible_value_gets_no_score(found, name, impossible, possible):
    for value in impossible + possible:
        row = found.model.predict(PATIENT | {name: value}).iloc[0]
        assert row.note.startswith(f"not scored: {name} is impossible") == (value in impossible), value
        assert row[["score", "tier"]].isna().all() == (value in impossible)


@pytest.mark.parametrize(("name", "factor"), [("hs_troponin_t", 1e-3), ("hs_troponin_t", 0.1), ("nt_probnp", 1e3)])
def test_a_file_in_another_unit_gets_no_scores(found, trial, name, factor):
    risks = found.model.predict(trial.assign(**{name: trial[name] * factor}))
    assert risks.score.isna().all()
    assert risks.note.str.startswith(f"not scored: {name} seems to be in another unit").all()


def test_a_file_of_the_sickest_or_the_healthiest_is_scored(found, trial):
    for rows in (trial.nlargest(30, "hs_troponin_t"), trial.nsmallest(30, "hs_troponin_t")):
        assert found.model.predict(rows).score.notna().all()


def test_an_external_cohort_in_another_unit_is_refused(study, trial):
    with pytest.raises(InputError, match="igfbp7 seems to be in another unit"):
        study(trial[:600], clinical=(), biomarkers="igfbp7", external=trial.assign(igfbp7=trial.igfbp7 / 1000))


def test_a_blank_egfr_does_not_get_round_the_limit(found):
    assert "egfr" not in found.variables
    notes = [found.model.predict(PATIENT | {"egfr": egfr}).note[0].split(";")[0] for egfr in (20, None, "<15", ">60")]
    assert notes == [
        "not scored: the model is for egfr 30 to under 90",
        "not scored: egfr is missing",
        "not scored: the model is for egfr 30 to under 90",
        "not scored: egfr is a limit, not a value (give the exact eGFR, or the creatinine in its place)",
    ]
    assert len({found.model.predict(PATIENT | {"egfr": egfr}).score[0] for egfr in (30, 89)}) == 1


@pytest.mark.slow
def test_labels_and_units_reach_the_report_and_the_model(cli, trial, tmp_path):
    trial.to_csv(tmp_path / "trial.csv", index=False)
    arguments = ["--outcome", "primary", "--horizon", 3, "--clinical", "age,bmi", "--biomarkers", "hs_trop*"]
    arguments += ["--label", "hs_troponin_t=Troponin <T>", "--unit", "HS troponin T=ng/L", "--bootstraps", 0]
    arguments += ["--possible", "bmi=10,90", "--out", tmp_path / "out"]
    assert cli("panel", tmp_path / "trial.csv", *arguments).code == 0
    report = (tmp_path / "out" / "report.html").read_text("utf-8")
    for words in ("Troponin &lt;T&gt;, ng/L", "No unit was given for bmi (--unit)", "--possible bmi=10,90"):
        assert words in report
    inputs = {each.name: each for each in nephrisk.load_model(tmp_path / "out").inputs}
    assert (inputs["hs_troponin_t"].label, inputs["hs_troponin_t"].unit) == ("Troponin <T>", "ng/L")
    assert inputs["bmi"].possible == (10, 90)


def test_a_slip_in_the_cohort_is_left_out_and_does_not_set_the_range(study, trial):
    trial.loc[:2, "bmi"] = 3
    panel = study(trial, clinical="age,bmi", biomarkers="igfbp7")
    ((reason, people),) = panel.frames["left_out"][["reason", "people"]].to_numpy()
    assert (reason.split(" (")[0], people) == ("bmi is impossible", 3)
