"""What a panel writes, by default and with --exact."""

import re

import numpy as np
import pandas as pd
import pytest
from reading import first_page, text

import nephrisk
from nephrisk.report import render
from nephrisk.report.targets import rows
from nephrisk.studies.panel.report import panel_report, summary_lines

OPTIONS = {"treatment": "arm", "repeat": "_1y", "secondary": "heart_failure"}


@pytest.fixture(scope="module")
def small(study):
    """So few that many counts are small. No one is censored, so each risk is a plain share."""
    trial = nephrisk.simulate_trial(420, 1).query("primary == 1 or primary_time_years >= 2")
    return trial, study(trial, horizon=2, **OPTIONS)


def whole_fives(shares, total):
    """Whether each share, of three digits, is a multiple of 5 out of the rounded total."""
    fives = shares.to_numpy(float) * np.rint(total / 5)
    return np.allclose(fives, np.rint(fives), rtol=5e-3, atol=0)


def test_every_count_is_hidden_or_rounded(small):
    for name, table in small[1].tables().items():
        counts = table.filter(regex="(people|events|at_risk)$").astype(float).fillna(0)
        assert (counts % 5 == 0).all(axis=None), name


def test_what_rests_on_a_small_count_is_hidden(small):
    panel = small[1]
    cells = {
        "tiers": ["events"],
        "hazard_ratios": ["group_events", "reference_events"],
        "treatment": ["control_events", "treated_events"],
    }
    for name, counts in cells.items():
        exact, published = panel.frames[name], panel.tables()[name]
        few = exact[counts].isin([1, 2, 3, 4]).any(axis=1)
        assert exact.estimate[few].notna().any(), name
        assert published[few].filter(regex="estimate|lower|upper|p_value|difference").isna().all(axis=None), name


def test_shares_and_curves_move_in_steps_of_five_people(small):
    panel = small[1]
    tables, tiers = panel.tables(), panel.frames["tiers"].set_index(["sample", "tier"])
    for key, curve in tables["kaplan_meier"].dropna(subset="risk").groupby(["sample", "tier"]):
        assert whole_fives(curve.risk, tiers.people[key])
    hidden = tables["kaplan_meier"].merge(
        panel.frames["kaplan_meier"].query("0 < events < 5")[["sample", "tier", "years"]]
    )
    assert len(hidden) > 5
    assert hidden[["risk", "at_risk"]].isna().all(axis=None)
    for key, tier in tables["tiers"].dropna(subset="estimate").groupby(["sample", "tier"]):
        assert whole_fives(tier.estimate, tiers.people[key])
    for sample, events in tiers.events.groupby("sample").sum().items():
        roc = rows(tables["roc"], sample=sample, model="Panel")
        assert len(roc) > 5
        assert whole_fives(roc.sensitivity, events)
        assert not roc.duplicated().any()
        operating = rows(tables["operating_characteristics"], sample=sample, measure="sensitivity")
        assert whole_fives(operating.estimate.dropna(), events)


def test_a_rare_yes_no_does_not_give_its_cases_back(study, trial):
    cases = (trial.primary == 1) & (trial.primary_time_years <= 3)
    trial["spared"] = (~cases & (trial.index % 3 == 0)) | (cases & (cases.cumsum() <= 5))
    panel = study(trial, clinical="age,spared", biomarkers=())
    for name, figure in {"contributions": "odds_ratio", "selection": "bic_change"}.items():
        exact, published = (each[name].set_index("variable") for each in (panel.frames, panel.tables()))
        assert 0 < exact.smallest_cell["spared"] < 5
        assert (pd.isna(exact[figure]["spared"]), pd.isna(published[figure]["spared"])) == (False, True)


def test_exact_gives_the_exact_tables_and_the_same_model(study, small):
    trial, usual = small
    exact = study(trial, horizon=2, exact=True, **OPTIONS)
    tables = exact.tables()
    for name, frame in usual.frames.items():
        if len(frame):
            pd.testing.assert_frame_equal(tables[name], frame[list(tables[name])])
    assert exact.model == usual.model
    assert exact.model.origin.people == 5 * round(usual.frames["samples"].people[0] / 5)


def test_the_model_holds_every_failure_with_its_published_figure(study, trial):
    panel = study(trial[:900], external=nephrisk.simulate_trial(900, 2, signal=False))
    assert tuple(map(str, panel.model.failures)) == panel.failures
    assert any(each.startswith("In the external cohort, the panel ranks people no better") for each in panel.failures)
    operating = panel.tables()["operating_characteristics"].set_index(["sample", "cut", "measure"]).estimate
    (missed,) = panel.missed_targets
    assert f"reaches {operating['training', 'high tier', 'ppv']:.1%} in training, short of the target of 90%" in missed
    assert f"Fails: {missed}" in summary_lines(panel)
    assert missed not in map(str, panel.model.failures_of("primary"))
    only_tiers = panel.model.replace(failures=panel.model.failures[-1:])
    assert only_tiers.predict(trial[:1]).note[0].endswith("; the model has a tier that misses its target")
    assert "failed a test" not in str(only_tiers)


@pytest.mark.slow
@pytest.mark.parametrize("min_count", [0, 20, 1000])
def test_any_min_count_gives_a_report(study, small, min_count):
    panel = study(small[0], horizon=2, bootstraps=20, min_count=min_count, **OPTIONS)
    words = text(render(panel_report(panel))) + " ".join(summary_lines(panel)) + str(panel.model)
    assert not re.search(r"\bnan\b|<NA>", words)
    counts = pd.concat(table.filter(regex="(people|events|at_risk)$").stack() for table in panel.tables().values())
    assert not counts.between(1, min_count - 1).any()


@pytest.mark.slow
def test_the_command_marks_exact_results(cli, small, tmp_path):
    small[0].to_csv(tmp_path / "trial.csv", index=False)
    arguments = ["--outcome", "primary", "--horizon", 2, "--biomarkers", "igfbp7", "--bootstraps", 0, "--exact"]
    assert "not to leave the enclave" in cli("panel", tmp_path / "trial.csv", *arguments, "--out", tmp_path / "r").out
    assert (tmp_path / "r" / "NOT-TO-LEAVE-THE-ENCLAVE.txt").exists()
    assert f"From {round(0.6 * len(small[0]))} SIM" in first_page((tmp_path / "r" / "report.html").read_text("utf-8"))
