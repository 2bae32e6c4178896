"""Whatever should shake a reader's trust in a risk goes with it."""

import pandas as pd
import pytest

import nephrisk
from nephrisk.model import Failure
from nephrisk.model.description import describe_patient, interval_words

MAN = {"age": 80, "sex": "male", "egfr": 30, "acr_mg_g": 100, "region": "west"}


@pytest.mark.parametrize(
    ("outcome", "named"), [("death", "death from any cause"), ("", "kidney failure and of death from any cause")]
)
def test_a_failure_goes_with_the_risks_and_names_its_outcome(model, outcome, named, tmp_path, caplog):
    model = model.replace(failures=[Failure(text="It is unreliable.", outcome=outcome)])
    warning = f"the model failed a test of its risk of {named}"
    nephrisk.predict(pd.DataFrame([MAN, MAN | {"age": 5}]), model, tmp_path / "risks.csv")
    assert pd.read_csv(tmp_path / "risks.csv").note.tolist() == [warning, "not scored: the model is for age 18 or over"]
    assert caplog.text.count("failed a test") == caplog.text.count("It is unreliable.") == 1
    assert warning in str(model).partition("For:")[0]
    shown = describe_patient(model.score(MAN))
    assert "Risk of death from any cause (failed a test)" in shown
    assert ("Risk of kidney failure (failed a test)" in shown) == (not outcome)


def test_only_those_scored_from_a_dipstick_or_a_limit_are_told_so():
    urine = {
        "acr_mg_g": ["300", ">300", None, None, None],
        "pcr_mg_g": [None, None, ">500", None, None],
        "dipstick": ["2+", None, None, "2+", None],
        "dipstick_mg_dl": [None, None, None, None, 100],
    }
    notes = nephrisk.predict(pd.DataFrame(urine).assign(age=80, sex="male", egfr=30), "kfre-uk").note
    assert [note.rpartition(" is ")[2] for note in notes] == ["", "a minimum", "a minimum", "rough", "rough"]


def test_a_range_of_whole_numbers_covers_the_fractions_of_its_last(model):
    inputs = [each.replace(trained=(15, 43)) if each.name == "egfr" else each for each in model.inputs]
    notes = model.replace(inputs=inputs).predict(pd.DataFrame([MAN | {"egfr": each} for each in (43.99, 44)])).note
    assert notes.tolist() == ["", "egfr is beyond the training range (15 to 43)"]


def test_an_interval_that_only_repeats_its_risk_is_left_out():
    assert interval_words(0.0001, 0.0009) == interval_words(0.9995, 1) == ""
    assert interval_words(0.0001, 0.002) == "(95% interval under 0.1% to 0.2%)"
