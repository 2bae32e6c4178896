"""The expected inputs were read from the files, and eGFR is worked out here from the published formula."""

import gzip
import json
from datetime import date

import pytest
from charts import bundle
from fhirclient.models.riskassessment import RiskAssessment

from nephrisk import InputError, load_model
from nephrisk.web.fhir import Bundle, IncompleteError, assess, read_chart, risk_assessment


def judge(whole, as_of=None, model="kfre6-original"):
    chart = read_chart([Bundle.model_validate(whole)])
    return assess(load_model(model), chart, as_of and date.fromisoformat(as_of))


def inputs(assessment):
    RiskAssessment(risk_assessment(assessment), strict=True)
    return {concept: finding.value for concept, finding in assessment.findings.items()}


def synthea(shared, name):
    (path,) = (shared / "data/fhir_synthea_ckd").glob(f"{name}_*.json.gz")
    return json.loads(gzip.decompress(path.read_bytes()))


def files(shared, pattern):
    return [json.loads(path.read_bytes()) for path in sorted((shared / "data").glob(pattern))]


def test_betsy(shared):
    betsy = bundle(*files(shared, "fhir_ckd_betsy/*.json"))
    assert inputs(judge(betsy, "2018-10-06")) == {
        "age": pytest.approx(60.91, abs=0.01),
        "sex": "female",
        "egfr": 28,
        "acr_mg_g": 742,
        "diabetes": "yes",
        "hypertension": "yes",
    }
    earlier = judge(betsy, "2018-06-01")
    assert earlier.findings["egfr"].value == pytest.approx((35 + 35 + 33) / 3)
    assert earlier.refusal == "needs an outpatient urine albumin-to-creatinine ratio"
    assert "over a year old" in judge(betsy).reasons[0]
    assert "serum albumin" in judge(betsy, "2018-10-06", "kfre8-original").refusal


@pytest.mark.parametrize(
    ("name", "as_of", "male", "age_at_test", "creatinine", "acr"),
    [
        ("Isaiah", "2021-03-31", True, 67.58, 2.34, 29.17),
        ("Evelyn", "1984-03-01", False, 61.39, 2.47, 21.77),
        ("Coleman", "1981-07-13", True, 65.51, 1.96, 29.19),  # not the 2.5 of his last admission, the day before
    ],
)
def test_synthea_patients_with_a_risk(shared, name, as_of, male, age_at_test, creatinine, acr):
    found = judge(synthea(shared, name), as_of)
    egfr = 141 * (creatinine / (0.9 if male else 0.7)) ** -1.209 * 0.993**age_at_test * (1 if male else 1.018)
    values = inputs(found)
    assert found.risks
    assert values["egfr"] == pytest.approx(egfr, rel=4e-3)
    assert (values["acr_mg_g"], values["diabetes"]) == (pytest.approx(acr, abs=0.005), "yes")
    assert all(reference.startswith("urn:uuid:") for reference in found.findings["egfr"].basis)


@pytest.mark.parametrize(
    ("name", "as_of", "words"),
    [
        *((name, None, "has died") for name in ("Coleman", "Evelyn", "Truman")),
        ("Isaiah", None, "needs an outpatient serum creatinine"),
        ("Truman", "2018-01-26", "the model is for egfr under 60"),
        ("Renea", "2021-03-31", "a repeat outpatient serum creatinine"),  # low for three weeks
        ("Josue", "2021-03-31", "a repeat outpatient serum creatinine"),  # creatinine from 1.6 to 2.4 in 56 days
    ],
)
def test_synthea_patients_without(shared, name, as_of, words):
    found = judge(synthea(shared, name), as_of)
    assert not found.risks
    assert words in found.refusal


def test_hl7_examples(shared):
    roel = bundle(*files(shared, "fhir_hl7_examples/[COP]*-f20?.json"))
    found = judge(roel, "2013-04-05")
    assert (found.findings["egfr"].value, found.refusal) == (60, "the model is for egfr under 60")
    paged, empty = files(shared, "fhir_hl7_examples/Bundle-*.json")
    with pytest.raises(IncompleteError, match="one page"):
        judge(paged)
    with pytest.raises(InputError, match="0 Patient resources"):
        judge(empty)
