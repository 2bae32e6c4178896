"""Optional inputs and Cox coefficients by period, on a Model that is small enough to work by hand."""

from math import exp, log

import numpy as np
import pandas as pd
import pytest
from ranked import MODEL as RANKED

from nephrisk import InputError
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model import IfMissing, Input, Model, Origin, Outcome, Part, Population
from nephrisk.stats.forms import CoxForm, CoxPeriod
from nephrisk.stats.terms import Log

ACR = Input.of(CONCEPTS["acr_mg_g"]).replace(if_missing=IfMissing(value=100, indicator="no acr"))
# The first cause's relative hazard is ACR / 100 in the first step, and its square after that. Without an ACR it is 3,
# then 1/2. The second cause's is 1, and later 2 for those without an ACR.
COMPETING = CoxForm(
    terms=("log_acr", "no acr"),
    centers=(log(100), 0),
    coefficients=[[1, log(3)], [0, 0]],
    later_periods=[CoxPeriod(start=1, coefficients=[[2, log(0.5)], [0, log(2)]])],
    hazards=[[[0.1, 0.2, 0.1]], [[0.2, 0.1, 0]]],
    horizon_steps=(2, 3),
)
ALONE = COMPETING.replace(
    coefficients=[[1, log(3)]],
    later_periods=[CoxPeriod(start=1, coefficients=[[2, log(0.5)]]), CoxPeriod(start=2, coefficients=[[0, 0]])],
    hazards=[[[0.1, 0.2, 0.1]]],
)
MODEL = Model(
    name="by hand",
    population=Population(description="Adults."),
    inputs=(Input.of(CONCEPTS["age"]), ACR),
    terms=(Log(name="log_acr", of="acr_mg_g", floor=0.1),),
    horizons=(2, 3),
    parts=(Part(outcomes=("first", "second"), form=COMPETING), Part(outcomes=("alone",), form=ALONE)),
    outcomes=dict.fromkeys(("first", "second", "alone"), Outcome()),
    origin=Origin(study="test"),
)
# At an ACR of 200, the two causes' hazards are (0.2, 0.2), (0.8, 0.1) and (0.4, 0).
FIRST_2Y, SECOND_2Y = ((1 - exp(-0.4)) / 2 + exp(-0.4) * (1 - exp(-0.9)) * share for share in (8 / 9, 1 / 9))
AT_200 = [FIRST_2Y, FIRST_2Y + exp(-1.3) * (1 - exp(-0.4)), SECOND_2Y, SECOND_2Y, 1 - exp(-1), 1 - exp(-1.1)]
# Without one, they are (0.3, 0.2), (0.1, 0.2) and (0.05, 0).
FIRST_2Y = (1 - exp(-0.5)) * 3 / 5 + exp(-0.5) * (1 - exp(-0.3)) / 3
SECOND_2Y = 1 - exp(-0.8) - FIRST_2Y
WITHOUT = [FIRST_2Y, FIRST_2Y + exp(-0.8) * (1 - exp(-0.05)), SECOND_2Y, SECOND_2Y, 1 - exp(-0.4), 1 - exp(-0.5)]


def test_the_risks_are_those_worked_by_hand():
    found = MODEL.predict(pd.DataFrame({"age": 70, "acr_mg_g": [200, None]}))
    np.testing.assert_allclose(found.drop(columns="note"), [AT_200, WITHOUT], rtol=1e-12)
    assert found.note.tolist() == ["", "acr_mg_g is missing, and a urine test would sharpen the risk"]


def test_one_patient_may_leave_the_input_out_but_a_table_needs_its_column():
    np.testing.assert_allclose(MODEL.predict({"age": 70}).drop(columns="note"), [WITHOUT], rtol=1e-12)
    with pytest.raises(InputError, match="no column for acr_mg_g"):
        MODEL.predict(pd.DataFrame({"age": [70, 71], "urine": [200, 300]}))


def test_a_bad_value_is_not_a_missing_one_and_another_test_comes_first():
    patients = {"age": [70, 70, None, 70], "acr_mg_g": ["-5", "lots", None, None], "dipstick": [None] * 3 + ["2+"]}
    found = MODEL.predict(pd.DataFrame(patients))
    assert found.first_2y.isna().tolist() == [True, True, True, False]
    assert found.note[2] == "not scored: age is missing"
    assert found.note[3] == "a dipstick gives only a rough ACR, so the risk is rough"


def test_a_missing_input_is_never_given_as_a_reason_for_a_high_risk():
    optional = IfMissing(value=1, indicator="no diabetes entry")
    inputs = [each.replace(if_missing=optional) if each.name == "diabetes" else each for each in RANKED.inputs]
    patients = pd.DataFrame({"prior": 0, "band": "low", "age": 60, "diabetes": ["yes", None, "no"]})
    found = RANKED.replace(inputs=inputs).predict(patients)
    assert found.event_1y.tolist()[:2] == pytest.approx([1 / (1 + exp(2))] * 2)
    assert found.contributor_1.fillna("").tolist() == ["Diabetes", "", ""]


def test_the_description_tells_of_both():
    assert "acr_mg_g: mg/g; may be missing" in str(MODEL)
    assert "Cox model, 2 terms, coefficients for 3 periods" in str(MODEL)


@pytest.mark.parametrize(
    ("name", "value", "indicator", "words"),
    [
        ("egfr", 30, "x", "never to be optional"),
        ("acr_mg_g", -1, "x", "a possible value"),
        ("diabetes", 0.5, "x", "a possible value"),
        ("acr_mg_g", 1, "age", "names of their own"),
    ],
)
def test_an_unsound_optional_input_is_refused(name, value, indicator, words):
    changed = {**dict(Input.of(CONCEPTS[name])), "if_missing": {"value": value, "indicator": indicator}}
    with pytest.raises(ValueError, match=words):
        MODEL.replace(inputs=(MODEL.inputs[0], changed))


@pytest.mark.parametrize(("starts", "terms"), [([0], 2), ([3], 2), ([2, 1], 2), ([1], 3)])
def test_unsound_periods_are_refused(starts, terms):
    with pytest.raises(ValueError, match=r"periods that start in order|a coefficient for each"):
        ALONE.replace(later_periods=[CoxPeriod(start=start, coefficients=np.zeros((1, terms))) for start in starts])
