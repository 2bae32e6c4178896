import numpy as np
import pandas as pd
import pytest

import nephrisk
from nephrisk import InputError
from nephrisk.model.file import model_bytes
from nephrisk.report import render
from nephrisk.studies.panel.report import panel_report

FEW = {"clinical": "age", "biomarkers": "nt_probnp,igfbp7"}


def terms_of(panel, name):
    return {term.op: term for term in panel.model.terms if term.name.endswith(f"({name})")}


def test_a_result_below_detection_is_half_its_limit_in_training_and_prediction(study, trial):
    low = trial.nt_probnp < 50
    typed = trial.assign(nt_probnp=trial.nt_probnp.astype(str).mask(low, "<50"))
    panel = study(typed, **FEW)
    assert model_bytes(panel.model) == model_bytes(
        study(trial.assign(nt_probnp=trial.nt_probnp.mask(low, 25)), **FEW).model
    )
    one, same = (
        panel.model.predict({"age": 60, "egfr": 50, "igfbp7": 120, "nt_probnp": value}) for value in ("<50", 25)
    )
    assert one.score[0] == same.score[0]


def test_a_zero_is_half_the_least_positive_value_and_outliers_are_clipped(study, trial):
    trial["nt_probnp"] = trial.nt_probnp.mask(trial.nt_probnp < 40, 0)
    terms, logs = terms_of(study(trial, **FEW), "nt_probnp"), np.log(trial.nt_probnp.clip(lower=20))
    reach = 3 * 1.4826 * (logs - logs.median()).abs().median()
    assert terms["log"].floor == 20
    assert (terms["clip"].low, terms["clip"].high) == pytest.approx(logs.median() + np.array([-reach, reach]), abs=0.25)


def test_constant_tied_and_duplicated_markers_follow_stated_rules(study, trial, caplog):
    trial = trial.assign(flat=7, copy=trial.igfbp7 / 29.1, gdf15=trial.gdf15.mask(trial.gdf15 < 3000, 0))
    panel = study(trial, clinical="age", biomarkers="igfbp7,flat,copy,gdf15")
    for words in ("flat is set aside", "copy is set aside: it duplicates igfbp7", "gdf15 is not clipped"):
        assert words in caplog.text
        assert words in " ".join(panel.notices)
    assert set(panel.variables) == {"age", "igfbp7", "gdf15"}
    assert set(terms_of(panel, "gdf15")) == {"log", "scale"}


def test_more_candidates_than_events_or_people(study, caplog):
    panel = study(nephrisk.simulate_trial(300, seed=1, decoys=250), biomarkers="marker_*,igfbp7,nt_probnp")
    assert "more candidates (261) than events," in caplog.text
    assert not [name for name in panel.variables if name.startswith("marker")]
    assert len(panel.tables()["selection"]) == 262


def test_a_score_beyond_the_training_range_is_held_at_its_end_with_a_note(found, trial):
    extreme = trial.iloc[0].to_dict() | (3 * trial[["nt_probnp", "gdf15", "igfbp7", "hs_troponin_t"]].max()).to_dict()
    (row,) = found.model.predict(extreme | {"age": 30}).to_dict("records")
    assert (row["score"], row["tier"]) == (10, "high")
    assert "gdf15 is beyond the training range" in row["note"]
    assert "not scored: gdf15 is impossible" in found.model.predict(extreme | {"gdf15": -1}).note[0]


@pytest.mark.slow
def test_a_yes_no_that_separates_the_outcome_still_gives_a_report(study, trial, tmp_path):
    trial["leak"] = (trial.primary == 1) & (trial.primary_time_years <= 3)
    panel = study(trial, clinical="age,leak", treatment="arm", out=tmp_path / "out", bootstraps=20)
    assert panel.variables == ("leak",)
    assert panel.model.scale.tiers == ("low", "high")


@pytest.mark.parametrize("row", range(4))  # some are among the 60%, and some not
def test_a_negative_concentration_is_refused_by_column_and_row(study, trial, row):
    trial.loc[row, "igfbp7"] = -3.14
    with pytest.raises(InputError, match=r"igfbp7 is negative in row \d") as error:
        study(trial, **FEW)
    assert "3.14" not in str(error.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clinical": "", "biomarkers": ""}, "Name 1 to 10,000 candidates"),
        ({"biomarkers": "gdf15,GDF15"}, "GDF15 is among the predictors twice"),
        ({"biomarkers": "age"}, "age is in both"),
        ({"biomarkers": "il6"}, "no column il6"),
        ({"biomarkers": "il*"}, r"matches il\*"),
        ({"biomarkers": "sex", "clinical": "age"}, "sex is not a concentration"),
        ({"biomarkers": "arm"}, "arm is not a number.*Leave the column out"),
        ({"biomarkers": "simulated", "clinical": ""}, "No candidate varies"),
        ({"clinical": "cv_death"}, "cv_death is an outcome"),
        ({"clinical": "arm", "treatment": "arm"}, "arm is the treatment"),
        ({"outcome": "stroke"}, "needs stroke_time_years"),
        ({"outcome": "CNSR"}, "1 usually means censored"),
        ({"secondary": "stroke"}, "needs stroke_time_years"),
        ({"horizon": 6}, "longest usable horizon is 4"),
        ({"horizon": 0.02}, "needs 20 people with primary"),
        ({"horizon": 1, "repeat": "_1y"}, "more than 1"),
        ({"repeat": "_2y"}, "No candidate has a repeat column"),
        ({"treatment": "age"}, "needs two arms"),
        ({"treatment": "sex"}, "--control female or --control male"),
        ({"control": "placebo"}, "Give that column too"),
        ({"comparators": "kfre"}, "no column of the table, and no model"),
        ({"comparators": "arm"}, "arm is not a number"),
        ({"units": {"gdf15": "ng/L"}}, "--unit names gdf15, which is not a candidate"),
        ({"labels": {"age": "Years"}}, "nephrisk knows the label, unit and range of age"),
        ({"possible": {"igfbp7": "300,50"}}, "a lowest and a highest"),
        ({"possible": {"igfbp7": (100, 300)}}, r"igfbp7 is impossible \(it must be 100 to 300\) in rows"),
        ({"npv": 90}, "between 0 and 1"),
        ({"bootstraps": 3}, "from 20 to"),
    ],
)
def test_mistakes_are_named(study, trial, options, message):
    with pytest.raises(InputError, match=message):
        study(trial, **FEW | options)


@pytest.mark.slow
@pytest.mark.parametrize("spoil", [lambda t: t[:3], lambda t: t.assign(primary=0), lambda t: t.assign(igfbp7=200)])
def test_a_useless_external_cohort_gives_gaps_and_not_errors(study, trial, spoil):
    panel = study(trial[:600], external=spoil(trial[600:900]), clinical=(), biomarkers="igfbp7")
    assert "With under 100 events in the external cohort" in render(panel_report(panel))
    assert panel.tables()["hazard_ratios"].query("sample == 'external'").estimate.isna().all()


def test_every_negative_row_is_named_at_once(study, trial):
    trial.loc[:19, "igfbp7"] = -1
    with pytest.raises(InputError, match="igfbp7 is negative in rows 1, 2, 3 and 17 more of the table"):
        study(trial, **FEW)


def test_people_without_an_arm_are_left_out_of_every_table(study, trial):
    trial = trial[:900].assign(arm=trial.arm.replace("placebo", "None"))
    trial.loc[:1, "arm"], trial.loc[2:62, "igfbp7"] = None, np.nan
    panel = study(trial, treatment="arm", **FEW)
    assert panel.frames["left_out"].people.tolist() == [2, 61]
    published = panel.tables()["left_out"].set_index("reason").people
    assert published.to_dict() == {"igfbp7 is missing": 60, "arm is missing": None}
    arms, samples = panel.frames["treatment"].iloc[0], panel.frames["samples"]
    assert arms.control_people + arms.treated_people == samples.people.sum() == 900 - 63
    assert arms.control_events + arms.treated_events == samples.events.sum()


def test_the_model_is_for_the_training_stages_though_egfr_is_no_candidate(study, trial):
    trial = trial[:900].assign(egfr_equation=2021)
    panel = study(trial, external=trial.assign(egfr=trial.egfr + 20), **FEW)
    patient = {"age": 60, "igfbp7": 120, "nt_probnp": 200}
    notes = [panel.model.predict(patient | {"egfr": egfr}).note[0] for egfr in (29, 30, 89, 90)]
    assert [note.startswith("not scored: the model is for egfr 30 to under 90") for note in notes] == [1, 0, 0, 1]
    assert panel.model.population.egfr_equation == "2021"
    assert [gap for gap in panel.gaps if "eGFR" in gap or "died" in gap] == [
        "The model gives risks only for eGFR 30 to under 90, as in training. "
        "The results in the external cohort include people who are outside that range, or whose eGFR is not known."
    ]


def test_a_cohort_without_deaths_or_egfr_says_what_follows(study, trial):
    bare = trial.loc[:900, ["age", "nt_probnp", "igfbp7", "primary", "primary_time_years"]]
    gaps = " ".join(study(bare.assign(creatinine_mg_dl=1.5), **FEW).gaps)
    assert "No one in the cohort is known to have died" in gaps
    assert "gives no eGFR" in gaps


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda t: t.assign(arm=t.arm.mask(t.index == 6, "placbo")), {"treatment": "arm"}, "has 3.* in row 7 of"),
        (lambda t: t.assign(igfbp7=t.igfbp7.astype(str).mask(t.index == 6, "<LOD")), {}, 'assay, such as "<30".$'),
        (lambda t: t.rename(columns={"gdf15": "GDF15, plasma"}), {"biomarkers": "GDF15, plasma"}, "out the comma"),
        (
            lambda t: pd.concat([t, t[:5]]).drop(columns="id"),
            {},
            "repeat an earlier row in rows 2712, 2713, 2714 and 2 ",
        ),
    ],
)
def test_advice_fits_the_fault(study, trial, spoil, options, message):
    with pytest.raises(InputError, match=message):
        study(spoil(trial), **FEW | options)


@pytest.mark.parametrize("clinical", ["sex", "age,sex", "age,sex,egfr"])
def test_rows_that_are_alike_by_chance_are_kept(study, trial, clinical):
    coarse = trial[["age", "sex", "egfr", "primary"]].round().assign(primary_time_years=3.0 - trial.primary)
    assert coarse.duplicated().sum() > 100
    assert study(coarse, clinical=clinical, biomarkers=()).frames["samples"].people.sum() == len(trial)
