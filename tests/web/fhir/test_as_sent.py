"""Charts as EHRs send them. The people in data/fhir are invented."""

import json
from datetime import date
from pathlib import Path

import pytest
from charts import ACR, CREATININE, EGFR, ICD10, ago, bundle, ckd, coded, condition, encounter, lab, patient, resource

from nephrisk import InputError, load_model
from nephrisk.records.fhir.codes import Codebook
from nephrisk.records.site_map import read_site_map
from nephrisk.web.fhir import Bundle, IncompleteError, assess, read_chart

KFRE, KFRE6 = load_model("kfre-original"), load_model("kfre6-original")
EPIC, TABLE_4 = "urn:oid:1.2.840.114350.1.72.1.7.7.10.696784.13260", "http://terminology.hl7.org/CodeSystem/v2-0004"
SUPPRESSED = {"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": "suppressed"}]}


def judge(*resources, model=KFRE, **site_map):
    whole = Bundle.model_validate(bundle(patient(), *ckd(), *resources))
    return assess(model, read_chart([whole], codebook=Codebook(read_site_map(site_map))))


def egfr(*resources, **site_map):
    """30, unless a later result counts."""
    found = judge(*resources, **site_map)
    assert found.risks
    return found.findings["egfr"].value


def case(name):
    return json.loads((Path(__file__).parents[2] / f"data/fhir/{name}.json").read_bytes())


def in_2024(whole, model=KFRE):
    return assess(model, read_chart([Bundle.model_validate(whole)]), date(2024, 7, 1))


@pytest.mark.parametrize(
    "name",
    ["unclosed-encounter", "unrelated-observation", "encounter-class-13", "encounter-class-o", "withheld-conditions"],
)
def test_the_cases_get_their_risks(name):
    assert [round(100 * each.estimate, 1) for each in in_2024(case(name)).risks] == [12.5, 34.2]


@pytest.mark.parametrize("model", [KFRE, KFRE6])
def test_a_withheld_list_is_noted_and_never_read_as_none(model):
    whole = case("withheld-conditions")
    found = in_2024(whole, model)
    assert found.risks
    assert "withheld some records (Condition)" in " ".join(found.notes)
    search = whole["entry"][-1]["resource"]
    search |= {"entry": search["entry"][1:], "total": 0}
    with pytest.raises(IncompleteError, match="withheld"):
        in_2024(whole, model)


def test_epics_warnings():
    def warning(number):
        return SUPPRESSED | {"issue": [{"severity": "warning", "code": "processing", "details": coded(number)}]}

    assert egfr(bundle(warning("4101")), bundle(warning("4119"))) == 30
    for withheld in (bundle(warning("59205")), SUPPRESSED):  # the second stands among all the resources
        with pytest.raises(IncompleteError, match="withheld"):
            judge(withheld)
    assert egfr(SUPPRESSED, condition("I10", ICD10)) == 30


def at_a_visit(system, code, kind=None):
    visit = encounter("", id="e", type=kind and [{"text": kind}]) | {"class": {"system": system, "code": code}}
    return visit, lab(EGFR, 25, 3, encounter={"reference": "Encounter/e"})


@pytest.mark.parametrize(
    ("system", "code", "kind", "counts"),
    [
        *((EPIC, code, None, code in ("4", "5", "13")) for code in ("3", "4", "5", "10", "13")),
        *((TABLE_4, code, None, code == "O") for code in "OIER"),
        *((system, code, None, False) for system, code in [(TABLE_4, "13"), (EPIC, "O"), ("urn:x", "5"), ("", "O")]),
        *((EPIC, "13", kind, False) for kind in ("Emergency", "ED", "Hospital admission", "Hospital Encounter")),
        *((EPIC, "13", kind, True) for kind in ("Office Visit", "Pre-Admission Testing", "Emergency follow-up")),
        (EPIC, "4", "Hospital Encounter", True),
        *(("", "AMB", kind, False) for kind in ("Emergency room admission", "Postoperative inpatient admission")),
        *(("", "AMB", kind, False) for kind in ("Emergency admission after a fall", "Admitted", "Patient admitted")),
        *(("", "AMB", kind, True) for kind in ("Seen and not admitted", "Non-admitted care", "Pre-admitted")),
        *(("", "AMB", kind, True) for kind in ("Post-hospitalization visit", "Review after admission")),
    ],
)
def test_a_class_counts_within_its_system_unless_the_type_says_otherwise(system, code, kind, counts):
    assert egfr(*at_a_visit(system, code, kind)) == (25 if counts else 30)


def test_a_sites_own_classes():
    visit = at_a_visit("urn:local", "C7", "Day ward")
    assert egfr(*visit, settings={"C7": "outpatient"}) == egfr(*visit, settings={"urn:local|C7": "outpatient"}) == 25
    assert egfr(*visit, settings={"urn:other|C7": "outpatient"}) == 30
    assert egfr(*visit, settings={"C7": "outpatient", "Day ward": "inpatient"}) == 30
    assert egfr(*at_a_visit(EPIC, "13", "Emergency"), settings={"13": "outpatient"}) == 30
    assert "Left out: 1 result ignored by the map." in judge(*visit, settings={"C7": "ignore"}).notes


def test_a_sites_own_tests_units_values_and_codes():
    local = lab(EGFR, 25, 3, "local units") | {"code": coded("GFR-7", "urn:local")}
    assert egfr(local) == 30
    assert egfr(local, tests={"gfr-7": "egfr"}, units={"egfr": {"Local Units": "mL/min"}}) == 25
    assert egfr(lab(CREATININE, 3, 3), tests={CREATININE: "ignore"}) == 30
    spoiled = lab(CREATININE, None, 3, valueString="Haemolysed")
    assert not judge(spoiled).risks
    assert egfr(spoiled, values={"creatinine": {"haemolysed": "ignore"}}) == 30
    own = {"systems": {"urn:read": "read"}, "codes": {"diabetes": {"read": ["C10F."]}}}
    found = judge(condition("C10F.", "urn:read"), model=KFRE6, **own)
    assert found.findings["diabetes"].value == "yes"


@pytest.mark.parametrize(
    ("setting", "began", "expected"), [("EMER", 10, 30), ("EMER", 11, 25), ("IMP", 11, 30), ("IMP", 2000, 25)]
)
def test_an_encounter_that_was_never_closed(setting, began, expected):
    later = [lab(ACR, 100, 20), lab(EGFR, 30, 20), lab(EGFR, 25, 3)]
    found = judge(*later, encounter(setting, began, status="unknown", id="open"))
    assert found.findings["egfr"].value == expected
    assert ("followed: Encounter/open." in " ".join(found.notes)) == (began < 2000)


def test_a_result_whose_encounter_was_not_sent_is_placed_by_the_stays_that_were():
    def result(**more):
        return lab(EGFR, 25, 3, encounter={"reference": "Encounter/not-sent", **more})

    old = encounter("IMP", 900, 890)
    assert egfr(result(), old) == 25
    assert "1 result from an encounter that was not sent." in " ".join(judge(result(), old).notes)
    assert egfr(result()) == egfr(result(), encounter("IMP", 4, 2)) == egfr(result(display="Emergency"), old) == 30
    assert egfr(result(), bundle(old, SUPPRESSED)) == 30


@pytest.mark.parametrize(
    ("invalid", "matters"),
    [
        (lab("29463-7", "70", 5), False),
        (lab("85354-9", None, 5, component=[{"code": coded("8480-6"), "valueQuantity": {"value": "x"}}]), False),
        (lab("29463-7", 70, 5, status=None), False),
        (condition("M10.9", ICD10, onsetDateTime="spring"), False),
        (resource("Procedure", code={"text": "Colonoscopy"}, performedDateTime="2021-02-30"), False),
        (encounter("AMB") | {"period": {"start": 5}}, False),
        (lab(EGFR, 25, 3, comparator="="), True),
        (lab("1-1", None, 5, component=[{"code": coded(EGFR, "http://loinc.org"), "valueInteger": "9"}]), True),
        (condition("Z99.2", ICD10, onsetDateTime="spring"), True),
        (resource("Procedure", code={"text": "Hemodialysis"}, performedDateTime="2021-02-30"), True),
        (encounter("IMP") | {"period": {"start": 5}}, True),
    ],
)
def test_an_invalid_resource_stops_the_risk_only_if_it_could_bear_on_it(invalid, matters):
    if matters:
        with pytest.raises(InputError, match=f"One {invalid['resourceType']} that could bear on the risk is not valid"):
            judge(invalid)
    else:
        assert egfr(invalid) == 30


@pytest.mark.parametrize(
    "unit",
    "ml/min/1.73sq.m ML/MIN/1.73SQMETER ml/min/1.73squaremeters ml/min/1.73msq ml/min/1.73me2 ml/min/1.73/m2 "  # noqa: SIM905
    "ml/min/1.73^2 mL/min/BSA ml/min/sa ml/min/m2 mL/minute {mL/min/1.73m2} mL/min/1.73.m2 mL/min/{1.73}m".split(),
)
def test_spellings_of_the_unit_of_egfr(unit):
    assert egfr(lab(EGFR, 25, 3, unit)) == 25


@pytest.mark.parametrize(
    ("code", "title"),
    [
        ("I12.0", "Hypertensive chronic kidney disease with stage 5 chronic kidney disease or end stage renal disease"),
        ("I13.2", "Hypertensive heart and CKD with heart failure and with stage 5 CKD, or end stage renal disease"),
        ("I13.2", "Hyp hrt & chr kdny dis w hrt fail and w stg 5 chr kdny/ESRD"),
    ],
)
def test_stage_5_or_end_stage_shows_neither(code, title):
    titled = resource("Condition", code={"coding": [{"system": ICD10, "code": code, "display": title}], "text": title})
    assert egfr(titled) == 30
    assert "end-stage" in judge(titled, condition("N18.6", ICD10, recordedDate=ago(5))).refusal
    assert "end-stage" in judge(titled | {"code": titled["code"] | {"text": "Hypertension with ESRD"}}).refusal
