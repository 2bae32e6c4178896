"""Cells that don't mean what they seem to: blanks, codes, zeros, placeholder dates, and ids saved as numbers."""

import inspect
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nephrisk
from nephrisk import InputError
from nephrisk.api.panel import _external
from nephrisk.model.population import data_end
from nephrisk.studies.panel.columns import renamed
from nephrisk.tables import read_cohort, read_outcome, read_table

DATA = Path(__file__).parent / "data"
CLINIC = pd.read_csv(DATA / "one_or_blank.csv")
OUTCOMES = {"status": "ESRD", "death": "RIP", "time_years": "years", "death_time_years": "years"}
WOMAN = {"age": 70, "sex": "F", "egfr": 25}
RISK = "kidney_failure_5y"


def predict(model="kfre-original", recode=None, **columns):
    return nephrisk.predict(pd.DataFrame(WOMAN | columns), model, recode=recode)


@pytest.mark.parametrize("column", ["acr_mg_g", "acr_mg_mmol", "uacr_g_g", "pcr_mg_g", "pcr_mg_mmol"])
def test_a_ratio_of_zero_is_missing(column):
    risks = predict(**{column: ["0", "0,0", "<3"]})
    assert list(risks[RISK].isna()) == [True, True, False]
    assert list(risks.note.str.contains('not scored: an ACR or PCR of 0 counts as missing .*"<3"')) == [1, 1, 0]


def test_a_lesser_test_stands_in_for_a_zero_and_a_dipstick_of_zero_is_negative():
    risks = predict(acr_mg_g=[0, 0, 300], pcr_mg_g=[500, 0, 0], dipstick_mg_dl=0)
    assert_allclose(risks[RISK], predict(acr_mg_g=[np.exp(5.392), np.exp(2.4738), 300])[RISK])
    assert list(risks.note.str.contains("PCR of 0")) == [True, True, False]
    assert nephrisk.predict_one("kfre-original", **WOMAN, acr="0 mg/mmol")[RISK] is None


def test_cohorts_leave_out_a_ratio_of_zero(caplog):
    people = CLINIC.assign(acr_mg_g=CLINIC.acr_mg_g.where(CLINIC.index >= 10, 0))
    assert read_cohort(people, ["log_acr"], []).left_out == {"acr_mg_g": 10}
    assert "In rows 1, 2, 3 and 7 more of the table, an ACR or PCR of 0" in caplog.text


def test_outcomes_of_one_or_blank_are_refused_until_the_blanks_are_explained(cli, tmp_path):
    named = [word for pair in OUTCOMES.items() for word in ("--column", "=".join(pair))]
    refused = cli("evaluate", DATA / "one_or_blank.csv", "--model", "kfre-original", "--out", tmp_path / "a", *named)
    assert (refused.code, "--recode status:blank=0" in refused.err) == (2, True)
    with pytest.raises(InputError, match="--recode death:blank=0"):
        read_cohort(CLINIC, ["age"], columns=OUTCOMES, recode={"status": {"blank": 0}})
    recode = {"status": {"blank": 0}, "death": {None: "no"}}
    status = read_cohort(CLINIC, ["age"], columns=OUTCOMES, recode=recode).outcomes["kidney_failure"].status
    assert_array_equal(status, CLINIC.ESRD.fillna(2 * CLINIC.RIP).fillna(0))
    assert list(np.bincount(status)) == [29, 33, 38]


@pytest.mark.parametrize("cells", [["dialysis", "death", None], ["krt", "none", "none"], [1, 2, None]])
def test_any_status_without_censoring_has_its_gaps_explained(cells):
    with pytest.raises(InputError, match="never 0"):
        read_outcome(read_table(pd.DataFrame({"time_years": 1, "status": cells})), "kidney_failure")


def test_predictors_of_one_or_blank():
    people = CLINIC.rename(columns={"RIP": "diabetes"})
    with pytest.raises(InputError, match=r"diabetes is never no, but is blank in rows .* --recode diabetes:blank=no"):
        read_cohort(people, ["diabetes"], [])
    assert read_cohort(people, ["diabetes"], [], recode={"diabetes": {"blank": "no"}}).values["diabetes"].mean() == 0.38
    assert len(read_cohort(people, ["diabetes"], [], recode={"diabetes": {"blank": "unknown"}})) == 38
    notes = predict("kfre6-original", acr_mg_g=30, hypertension=0, diabetes=[1, None]).note
    assert list(notes.str.contains("--recode diabetes:blank=no")) == [False, True]


def test_dipsticks_as_numbers(cli, tmp_path):
    pd.DataFrame(WOMAN | {"dipstick": [0, 2, 4, None]}).to_csv(tmp_path / "a.csv", index=False)
    command = ["predict", tmp_path / "a.csv", "--model", "kfre-original", "--out", tmp_path / "risks.csv", "--force"]
    assert "as in --recode dipstick:0=negative," in cli(*command).err
    assert cli(*command, "--recode", "dipstick:0=negative,1=trace", "--recode", "dipstick:2=1+, 4=3+").code == 0
    expected = predict(dipstick=["negative", "1+", "3+", None])[RISK]
    assert_allclose(pd.read_csv(tmp_path / "risks.csv")[RISK], expected, rtol=1e-5)
    for wrong in ("dipstick=0", "dipstick:0", "dipstick:0=trace,0=1+", "stick:0=trace"):
        assert cli(*command, "--recode", wrong).code == 2


def test_each_cell_is_recoded_once_and_the_others_stay(saved, caplog):
    def cells(codes):
        return list(
            saved("n,x\n1,1\n2,2.0\n3,\n4,NA\n5,-\n6,unknown\n7,-9\n", recode={"X": codes}).column("x").tolist()
        )

    assert cells({1: 2, 2: 3, -9: "blank"}) == ["2", "3", None, "NA", "-", "unknown", None]
    assert cells({"blank": 0, "na": 5}) == ["1", "2.0", "0", "5", "0", "unknown", "-9"]
    assert cells({"-": "negative"})[2:5] == [None, "NA", "negative"]
    assert not caplog.text
    cells({7: 0})
    assert "changes nothing" in caplog.text


def test_a_stata_label_is_recoded_by_its_word_or_its_number(tmp_path):
    labels = {"status": {1: "Well", 2: "RRT", 3: "Deceased"}}
    pd.DataFrame({"status": [1, 2, 3], "time_years": 1}).to_stata(tmp_path / "a.dta", value_labels=labels)
    table = read_table(tmp_path / "a.dta", recode={"status": {1: 0, "rrt": 1, 3: 2}})
    assert list(read_outcome(table, "kidney_failure").status) == [0, 1, 2]


def test_whatever_takes_columns_takes_recode():
    functions = [getattr(nephrisk, name) for name in nephrisk.__all__ if name.islower()] + [nephrisk.Model.predict]
    taken = [inspect.signature(each).parameters for each in functions]
    assert {"recode" in each for each in taken if "columns" in each} == {True}


def test_a_panel_recodes_its_repeats_and_an_external_cohort_in_the_same_layout():
    theirs, columns, recode = pd.DataFrame({"x": [1], "x_1y": [1]}), {"cvd": "x"}, {"cvd": {1: 0}}
    table = renamed(read_table(theirs), columns, recode, "_1y")
    assert table.numbers("cvd") == table.numbers("cvd_1y") == _external(theirs, columns, recode).numbers("cvd") == 0
    assert _external(pd.DataFrame({"cvd": [1]}), columns, recode).numbers("cvd") == 1


def test_a_redcap_export_has_ids_that_repeat():
    with pytest.raises(InputError, match="record_id is not unique"):
        nephrisk.evaluate(DATA / "redcap.csv", "kfre-original")
    assert list(nephrisk.predict(DATA / "redcap.csv", "kfre-original").id[:3]) == ["1", "1", "2"]


def test_the_id_under_other_names():
    def found(**columns):
        return read_table(pd.DataFrame({"age": range(6), **columns})).find("id")

    each = list("abcdef")
    assert [found(**{name: each}) for name in ("MRN", "PatientID", "Study ID")] == ["mrn", "patientid", "study_id"]
    assert found(record_id=each, mrn=each) == "mrn"
    assert found(STUDYID="A", USUBJID=each, SUBJID=each) == "usubjid"
    assert found(study_id=list("aaabbb")) is None


def ids(*cells):
    return list(read_table(pd.DataFrame({"id": cells})).ids())


def test_ids_saved_as_numbers():
    for cells in ([59.0, 0.0], ["59.0", "0"], ["59,00", "0,00"], [Decimal("59.0000000000"), Decimal("0E-10")]):
        assert ids(*cells, None) == ["59", "0", None]
    assert ids("99999", "1e+05", "12E3", "007") == ["99999", "100000", "12E3", "007"]
    assert ids("59.0", "59.1", "59.10") == ["59.0", "59.1", "59.10"]
    assert ids(Decimal("9007199254740993.0")) == ["9007199254740993"]
    for lost in ("1.23457E+11", "1e+16", "9007199254740992.0"):
        with pytest.raises(InputError, match="too long to be exact in row 2"):
            ids("1", lost)


@pytest.mark.parametrize(
    "day",
    ["1899-12-30", "1900-01-01", "1901-01-01", "1960-01-01", "1969-12-31", "1970-01-01", "2099-12-31", "31DEC9999"],
)
def test_a_placeholder_date_is_missing(day):
    people = pd.DataFrame({"index_date": ["2015-03-01", day] * 10, "time_years": 1, "status": 0})
    assert list(map(str, read_table(people).dates("index_date")[:2])) == ["2015-03-01", "NaT"]
    assert data_end(read_table(people)) == "2016-02"


def test_a_day_zero_among_others_is_real():
    assert not np.isnat(read_table(pd.DataFrame({"day": ["1970-01-01", "1970-03-05"]})).dates("day")).any()


def test_studies_leave_out_a_ratio_of_zero():
    people = CLINIC.assign(acr_mg_g=CLINIC.acr_mg_g.where(CLINIC.index >= 10, 0), comorbidities=1)
    recode = {"status": {"blank": 0}, "death": {"blank": 0}}
    left_out = nephrisk.evaluate(people, "kfre-original", columns=OUTCOMES, recode=recode).left_out
    assert [("PCR of 0" in row.reason, row.people) for row in left_out.itertuples()] == [(True, 10)]
    adapted = nephrisk.woodpecker(population=people.assign(diabetes=0, smoking=0), rate=0.1, horizon=2)
    assert list(adapted.patients.left_out.values()) == [10]
