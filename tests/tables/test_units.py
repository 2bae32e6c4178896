"""Every unit in the registry, by every way in."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from nephrisk import InputError, load_model, predict_one
from nephrisk.clinical.lab_tests import BLOOD_TESTS, TESTS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.tables import read_table, read_values
from nephrisk.tables.units import TAKE_A_UNIT, unit_columns
from nephrisk.web.service import Access, create_app

MODEL = load_model("kfre8-original")
PATIENT = {
    **{"age": 70, "sex": "male", "egfr": 30, "acr_mg_g": 300},
    **{"albumin_g_dl": 4, "phosphate_mg_dl": 4, "bicarbonate_mmol_l": 24, "calcium_mg_dl": 9},
}
# The column that each test stands in for, and a result in the test's own unit.
RESULTS = {
    "egfr": ("egfr", 24),
    "creatinine": ("egfr", 2.5),
    **dict.fromkeys(("acr", "pcr", "dipstick"), ("acr_mg_g", 100)),
    **{name: (TESTS[name].concept, PATIENT[TESTS[name].concept] - 1) for name in BLOOD_TESTS if name != "hemoglobin"},
}
RISK = "kidney_failure_5y"


def others(test):
    return {name: value for name, value in PATIENT.items() if name != RESULTS[test][0]}


def in_a_table(row):
    return MODEL.predict(pd.DataFrame([row])).iloc[0]


@pytest.fixture(scope="module")
def client():
    return TestClient(create_app(MODEL, Access()), base_url="http://localhost")


def test_only_potassium_is_no_models_input():
    assert TESTS.keys() - {"potassium"} == {*RESULTS, "hemoglobin"} == set(TAKE_A_UNIT)


def test_hemoglobin_in_grams_a_liter():
    values = read_values(read_table(pd.DataFrame({"hemoglobin_g_l": [112]})), [CONCEPTS["hemoglobin_g_dl"]], "2009")
    assert values.columns["hemoglobin_g_dl"] == pytest.approx([11.2])


@pytest.mark.parametrize(("test", "unit"), [(test, unit) for test in RESULTS for unit in TESTS[test].units])
def test_predict_reads_every_unit_that_cohort_reads(client, test, unit):
    rest, result = others(test), RESULTS[test][1]
    own = {"dipstick": "2+"} if test == "dipstick" else {TESTS[test].concept: result}
    expected, value = in_a_table(rest | own)[RISK], result / TESTS[test].units[unit]
    assert 0 < expected != in_a_table(PATIENT)[RISK]
    for given in ({f"{test} ({unit})": value}, {test: f"{value:.12f} {unit}"}):
        assert predict_one(MODEL, **rest, **given)[RISK] == pytest.approx(expected, rel=1e-9)
        assert client.post("/predict", json=rest | given).json()[RISK] == pytest.approx(expected, rel=1e-9)
    assert in_a_table(rest | {f"{test} ({unit})": value})[RISK] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("header", ["ACR (g/g)", "uACR, mg/mg creat", "urine_acr_g_per_g"])
def test_a_ratio_in_grams_is_a_thousand_times_one_in_milligrams(header):
    assert in_a_table(others("acr") | {header: 0.3})[RISK] == pytest.approx(in_a_table(PATIENT)[RISK])


def test_the_command_line_takes_a_rare_unit(cli):
    man = ("predict", "--model", "kfre-uk", "--age", 70, "--sex", "M")
    usual = cli(*man, "--egfr", 30, "--acr", "300 mg/g")
    assert "%" in usual.out
    assert cli(*man, "--egfr", "0.5 mL/s/1.73m2", "--acr", "0.3 g/g").out == usual.out


def test_no_two_units_share_a_column_even_without_underscores():
    columns = [column.replace("_", "") for test in TESTS for column in unit_columns(test)]
    assert len(set(columns)) == sum(len(test.units) for test in TESTS.values())


def test_urine_results_never_pass_for_blood():
    with pytest.raises(InputError, match="Add albumin_g_dl or albumin_g_l, or name yours"):
        in_a_table(others("albumin") | {"albumin_mg_l": 3})
    with pytest.raises(InputError, match="mg/L is no unit of albumin"):
        read_table(pd.DataFrame({"Albumin (mg/L)": [3]}), {"albumin_g_l": "Albumin (mg/L)"})
    urine = {"serum_creatinine_umol_l": [200, None, None], "creatinine_mmol_l": [9, 1.5, 12]}
    found = MODEL.predict(pd.DataFrame(others("egfr") | urine))
    assert list(np.isnan(found[RISK])) == [False, True, True]
    assert "seems to be another test" in found.note[1]


@pytest.mark.parametrize(
    ("ours", "theirs", "right"),
    [
        ("acr_mg_g", "Ratio (mg/mg)", "acr_mg_mg"),
        ("acr_mg_mmol", "Ratio (g/mmol)", "acr_g_mmol"),
        ("egfr", "eGFR (mL/s/1.73 m²)", "egfr_ml_s"),
        ("egfr", "GFR (mL/s/1.73 m²)", "egfr_ml_s"),
    ],
)
def test_column_does_not_take_one_unit_for_another(ours, theirs, right):
    with pytest.raises(InputError, match=f"Give --column {right}="):
        read_table(pd.DataFrame({theirs: [1]}), {ours: theirs})
    assert right in read_table(pd.DataFrame({theirs: [1]}), {right: theirs})
