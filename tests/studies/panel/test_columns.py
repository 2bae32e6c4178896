"""Columns as a trial names them: in other units, by pattern, and at later visits."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nephrisk.report import render
from nephrisk.studies.panel.columns import expand
from nephrisk.studies.panel.report import panel_report
from nephrisk.tables import read_cohort, read_table


def table_of(*headers):
    return read_table(pd.DataFrame({header: [1] for header in headers}))


@pytest.mark.parametrize(
    ("column", "value", "name", "converted"),
    [
        ("acr_mg_mmol", 10, "acr_mg_g", 88.4),
        ("uACR (mg/mmol)", 10, "acr_mg_g", 88.4),
        ("pcr_mg_mmol", 10, "pcr_mg_g", 88.4),
        ("Albumin (g/L)", 35, "albumin_g_dl", 3.5),
        ("Serum creatinine (µmol/L)", 176.8, "creatinine_mg_dl", 2),
        ("bicarbonate_meq_l", 24, "bicarbonate_mmol_l", 24),
    ],
)
def test_a_predictor_in_another_unit_is_the_same_variable(column, value, name, converted):
    typed, usual = (read_cohort(pd.DataFrame({column: [value]}), [each], []) for each in (column, name))
    assert typed.variables == usual.variables
    assert typed.variables[0].unit
    assert_allclose(typed.values[name], [converted])


def test_the_unit_that_is_named_does_not_change_the_panel(study, trial):
    trial = trial.assign(acr_mg_mmol=trial.pop("acr_mg_g") / 8.84)
    typed, usual = (study(trial, clinical=f"age,{name}", biomarkers=()) for name in ("acr_mg_mmol", "acr_mg_g"))
    assert "acr_mg_g" in typed.variables
    assert typed.model == usual.model


def test_a_repeat_is_found_under_the_files_own_header(study, trial):
    options = {"clinical": "age", "biomarkers": "gdf15,igfbp7"}
    usual = study(trial, repeat="_1y", **options)
    headers = {"gdf15": "MIC-1 (ng/L)", "gdf15_1y": "MIC-1 (ng/L) W52", "igfbp7": "IGFBP7", "igfbp7_1y": "IGFBP7 W52"}
    typed = study(trial.rename(columns=headers), repeat="W52", columns={"gdf15": "MIC-1 (ng/L)"}, **options)
    assert {"gdf15", "igfbp7"} <= set(typed.variables)
    pd.testing.assert_frame_equal(typed.tables()["change"], usual.tables()["change"])


VISITS = ["W52", "week 52", "m12", "12 months", "v2", "Visit 3", "2y", "D365", "follow-up", "post", "EOT", "change"]


@pytest.mark.parametrize("visit", VISITS)
def test_a_pattern_takes_no_later_visit(visit):
    for header in ("NT-proBNP", "GDF 15", "eGFR (mL/min/1.73 m²)"):
        table = table_of(header, later := f"{header} {visit}", "il6")
        assert expand(table, ["*"], [header], "") == (["il6"], [table.find(later)])


@pytest.mark.parametrize(
    ("at_entry", "later"),
    [
        (["gdf15_pre", "il6_bl", "crp_v1"], ["gdf15_post", "il6_12m", "crp_v2"]),
        (["gdf15_ng_l", "eos", "post_menopausal"], ["gdf15_post_ng_l", "delta_gdf15_ng_l", "il6_eot", "crp_week_12"]),
        (["gdf15", "il6", "il6_soluble"], ["gdf15_close_out", "il6_close_out"]),
    ],
)
def test_later_visits_are_known_however_the_first_is_named(at_entry, later):
    assert expand(table_of(*at_entry, *later), ["*"], [], "") == (at_entry, later)


def test_a_marker_from_after_the_event_is_passed_over_with_a_notice(study, trial):
    trial["igfbp7_post"] = trial.igfbp7 * (1 + trial.primary)
    panel = study(trial[:600], clinical=(), biomarkers="igfbp7*")
    assert panel.variables == ("igfbp7",)
    assert "measured after entry: igfbp7_post." in panel.notices[0]


def test_a_pattern_takes_a_family_but_not_one_quantity_twice():
    family = ["il1", "il1b", "il_1_ra", "il10", "il_1", "vitamin", "vitamin_d3", "x_m1", "x_m2"]
    table = table_of(*family, "USUBJID", "il1_w52", "il1_1y", "acr_mg_g", "acr_mg_mmol")
    assert expand(table, ["*"], ["ACR (mg/mmol)"], "_w52") == (family, [])
    assert len(expand(table, ["acr*"], [], "")[0]) == 1


@pytest.mark.slow
def test_the_report_shows_headers_as_typed(study, trial):
    trial = trial.assign(gdf15=trial.gdf15.mask(trial.index < 20)).eval("copy = gdf15 * 2")
    headers = {"gdf15": "GDF-15 (ng/L)", "copy": "GDF-15 (twice)"}
    panel = study(trial.rename(columns=headers), biomarkers="GDF-15 (*),igfbp7", repeat="_1y")
    report = render(panel_report(panel))
    for words in ("GDF-15 (ng/L) is missing", "it duplicates GDF-15 (ng/L)", "short of the target"):
        assert words in report
    assert "gdf_15" not in report
