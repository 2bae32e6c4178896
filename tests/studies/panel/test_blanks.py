"""People with blanks are kept, and those who can't be scored are compared with the rest."""

import numpy as np
import pandas as pd
import pytest
from reading import text

import nephrisk
from nephrisk.report import render
from nephrisk.simulate.trial import MARKERS
from nephrisk.studies.panel.report import panel_report, summary_lines

FEW = {"clinical": "age", "biomarkers": "nt_probnp,igfbp7,gdf15"}


def held_out_c(panel):
    return panel.frames["c_statistics"].query("sample == 'held out'").estimate.iloc[0]


def had_event(trial):
    return (trial.primary == 1) & (trial.primary_time_years <= 3)


def test_blanks_in_useless_markers_cost_no_one_and_no_accuracy(study):
    trial = nephrisk.simulate_trial(2711, seed=1, decoys=60)
    decoys = trial.filter(like="marker_")
    blanked = trial.assign(**decoys.mask(np.random.default_rng(0).random(decoys.shape) < 0.02))
    assert len(blanked.dropna(subset=decoys.columns)) < 900
    whole, found = (study(each, biomarkers=[*MARKERS, "marker_*"]) for each in (trial, blanked))
    assert found.frames["samples"].people.sum() == 2711
    assert "hs_troponin_t" in found.variables
    assert held_out_c(found) == pytest.approx(held_out_c(whole), abs=0.01)
    assert found.frames["blanks"].people.sum() == pytest.approx(0.02 * 60 * 1627, rel=0.1)


def test_the_panel_learns_the_risk_of_those_who_lack_a_marker(study, trial):
    lacking = trial.index % np.where(had_event(trial), 2, 9) == 0
    trial.loc[lacking, ["nt_probnp", "igfbp7"]] = np.nan
    panel = study(trial, **FEW)
    assert panel.frames["samples"].people.sum() == len(trial)
    assert panel.model.optional == {"nt_probnp is missing": ["nt_probnp", "igfbp7"]}
    assert set(panel.variables) == {"age", "nt_probnp", "igfbp7", "gdf15"}
    found, theirs = panel.model.predict(trial), trial[lacking]
    status = np.where(theirs.primary == 1, 1, 2 * theirs.death)
    observed = nephrisk.aalen_johansen(theirs.primary_time_years, status, 3)
    assert found.primary_3y[lacking].mean() == pytest.approx(observed, abs=0.03)
    assert found.note[lacking].str.contains("nt_probnp is missing").all()
    assert "nt_probnp: missing" in set(panel.tables()["checks"].group)

    formula = panel.tables()["formula"].set_index("variable")
    assert formula.if_blank["igfbp7"] == pytest.approx(trial.igfbp7.median(), rel=0.03)
    usual = panel.model.predict(theirs.fillna(formula.if_blank.dropna()).astype({"age": float})).primary_3y
    odds = [risks / (1 - risks) for risks in (found.primary_3y[lacking], usual)]
    np.testing.assert_allclose(np.log(odds[0] / odds[1]), formula.weight["nt_probnp is missing"])


def test_those_who_lack_what_too_few_lacked_are_left_out_and_compared(study, trial):
    lacking = (had_event(trial) & (trial.index % 20 == 0)) | (trial.index % 150 == 0)
    trial = trial.assign(igfbp7=trial.igfbp7.mask(lacking), death=0).rename(columns={"igfbp7": "IGFBP7"})
    trial = trial.drop(columns=["status", "time_years", "death", "death_time_years"])
    panel = study(trial, **FEW)
    assert panel.frames["left_out"][["reason", "people"]].to_numpy().tolist() == [["igfbp7 is missing", lacking.sum()]]
    assert panel.frames["samples"].people.sum() == len(trial) - lacking.sum()
    assert panel.model.predict(trial).score.isna().equals(lacking)
    risks = [nephrisk.aalen_johansen(own.primary_time_years, own.primary, 3) for _, own in trial.groupby(lacking)]
    assert panel.frames["left_out_outcomes"].estimate.tolist() == pytest.approx(risks)
    others, theirs = panel.tables()["left_out_outcomes"].estimate
    assert (
        f"About {5 * round(lacking.sum() / 5)} people were left out, most often because IGFBP7 is missing. Their risk "
        f"was {theirs:.1%} against the others’ {others:.1%}: they fared differently"
    ) in summary_lines(panel)[0]
    assert panel.frames["baseline_left_out"].query("characteristic == 'nt_probnp'").p_value.max() < 0.05


@pytest.mark.slow
def test_a_marker_that_few_have_is_set_aside_and_the_report_shows_the_blanks(study, trial):
    trial = trial.assign(
        leak=(1 + 9 * had_event(trial)).where(trial.index < 70), gdf15=trial.gdf15.mask(trial.age > 70)
    )
    panel = study(trial, clinical="age", biomarkers="leak,gdf15,igfbp7", repeat="_1y", bootstraps=20)
    assert panel.frames["samples"].people.sum() == len(trial)
    both_times = pd.concat([trial.gdf15, trial.gdf15_1y], axis=1).notna().all(axis=1)
    assert panel.frames["change"].people[0] == both_times.sum()
    words = text(render(panel_report(panel)))
    assert "leak is set aside: too few of the training people have it" in words
    assert "Blanks among the training people" in words
