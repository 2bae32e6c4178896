"""A folder of NDJSON gives what plain records and the service give."""

import gzip
import json
from datetime import date
from itertools import count

import pandas as pd
import pytest
from charts import ACR, CREATININE, EGFR, ICD10, ago, bundle, ckd, coded, condition, encounter, lab, patient, resource
from sources import SETTINGS, parts

import nephrisk
from nephrisk import InputError
from nephrisk.clinical.lab_tests import lab_test
from nephrisk.records.fhir.codes import Codebook
from nephrisk.records.reading import open_records
from nephrisk.records.site_map import read_site_map
from nephrisk.web.fhir import Bundle, assess, read_chart

SYSTEMS = {"icd10": ICD10, "icd9": "http://hl7.org/fhir/sid/icd-9-cm", "cpt": "http://www.ama-assn.org/go/cpt"}


def export(folder, resources):
    folder.mkdir(exist_ok=True)
    for kind in {each["resourceType"] for each in resources}:
        lines = "".join(json.dumps(each) + "\n" for each in resources if each["resourceType"] == kind).encode()
        if kind == "Observation":
            (folder / "Observation.000.ndjson.gz").write_bytes(gzip.compress(lines, 1))
        else:
            (folder / f"{kind}.ndjson").write_bytes(lines)
    return folder


def as_resources(tables):
    """From plain tables. Each row has an Encounter for its setting, and only the visits have periods."""
    ids = count()

    def rows(name):
        return tables[name].astype(object).where(tables[name].notna(), None).itertuples()

    def own(kind, row, **elements):
        return resource(kind, **{"id": str(next(ids)), "subject": {"reference": f"Patient/{row.person_id}"}} | elements)

    def visit(row, **elements):
        return own("Encounter", row, status="finished", **{"class": {"code": SETTINGS[row.setting][0]}}, **elements)

    def within_visit(kind, row, **elements):
        yield (held := visit(row))
        yield own(kind, row, encounter={"reference": f"Encounter/{held['id']}"}, **elements)

    for row in rows("persons"):
        who = {
            "gender": row.sex,
            "birthDate": str(row.birth_date),
            "deceasedDateTime": row.death_date and str(row.death_date),
        }
        yield own("Patient", row, id=str(row.person_id), subject=None, **who)
    for row in rows("visits"):
        yield visit(row, period={"start": str(row.date), "end": str(row.end_date)})
    for row in rows("labs"):
        sign, number = parts(row.value)
        quantity = {"value": number, "unit": row.unit or ""} | ({"comparator": sign} if sign else {})
        value = {"valueString": row.value} if number is None else {"valueQuantity": quantity}
        code = coded(lab_test(row.test).loinc[0], "http://loinc.org")
        yield from within_visit("Observation", row, status="final", code=code, effectiveDateTime=str(row.date), **value)
    for row in rows("diagnoses"):
        made = {"category": [coded("encounter-diagnosis")], "recordedDate": str(row.date)}
        yield from within_visit("Condition", row, code=coded(row.code, SYSTEMS[row.system]), **made)
    for row in rows("procedures"):
        system = "http://www.cms.gov/Medicare/Coding/ICD10" if row.system == "icd10" else SYSTEMS[row.system]
        yield own("Procedure", row, status="completed", code=coded(row.code, system), performedDateTime=str(row.date))


@pytest.mark.slow
def test_simulated_people_give_the_same_worklist_and_cohort_as_plain_records(tmp_path):
    tables = nephrisk.simulate_records(400, seed=1)
    del tables["kidney_replacement"]  # FHIR has no registry, and none of the columns below
    tables["persons"] = tables["persons"][["person_id", "birth_date", "sex", "death_date"]]
    (tmp_path / "plain").mkdir()
    for name, table in tables.items():
        table.to_parquet(tmp_path / "plain" / f"{name}.parquet")
    folders = tmp_path / "plain", export(tmp_path / "fhir", list(as_resources(tables)))
    for run, least in [
        (lambda records: nephrisk.worklist(records, "kfre6-original", as_of="2019-06-30").table, 100),
        (lambda records: nephrisk.cohort(records, study="dynamic").table, 500),
    ]:
        plain, fhir = (run(each).drop(columns="rank", errors="ignore").sort_values(["id", "age"]) for each in folders)
        assert len(plain) > least
        pd.testing.assert_frame_equal(plain.reset_index(drop=True), fhir.reset_index(drop=True), check_exact=True)


def person(name, *resources, **elements):
    """The worked case, with ids of its own."""
    own = [patient(**elements), *ckd(), condition("I10", ICD10, recordedDate=ago(900)), *resources]
    return json.loads(json.dumps(own).replace('"p1"', f'"{name}"').replace("Patient/p1", f"Patient/{name}"))


def test_each_row_of_a_worklist_is_the_services_answer(tmp_path):
    def named(value, test=EGFR):
        return lab(test, value, 3, encounter={"reference": "Encounter/e"})

    site_map = {"tests": {"G7": "egfr"}, "units": {"acr": {"mg/mmolCr.": "mg/mmol"}}, "settings": {"C7": "outpatient"}}
    site_map |= {"values": {"creatinine": {"spoiled": "ignore"}}, "max_unusable": 1}
    charts = {
        "plain": [],
        "mapped": [lab(EGFR, 24, 3) | {"code": coded("G7", "urn:x")}, lab(ACR, 90, 3, "mg/mmolCr.")],
        "mapped-class": [named(24), encounter("C7", 3, 3, id="e")],
        "unknown-class": [lab(EGFR, 24, 3), encounter("C8", 3, 3)],
        "unsent": [named(24), encounter("IMP", 900, 890)],
        "unclosed": [lab(EGFR, 24, 3), encounter("IMP", 5, status="in-progress")],
        "worded": [lab(EGFR, 12, 3) | {"code": {"text": "eGFR"}}],
        "preliminary": [lab(EGFR, 12, 3, status="preliminary")],
        "ambiguous": [lab(CREATININE, None, 3, valueString="1,200 umol/L")],
        "spoiled": [lab(CREATININE, None, 3, valueString="Spoiled")],
        "two-units": [lab(ACR, 0, 3, valueQuantity={"value": 50, "code": "mg/g", "unit": "mg/mmol"})],
        "no-unit": [lab(EGFR, 0, 3, valueQuantity={"value": 24})],
        "undated-diabetes": [condition("E11.9", ICD10)],
        "unconfirmed": [condition("E11.9", ICD10, "provisional", recordedDate=ago(50))],
        "on-dialysis": [resource("Procedure", code={"text": "Hemodialysis"}, performedDateTime=ago(400))],
        "weighed": [lab("29463-7", 70, 3, comparator="=")],
    }
    charts = {name: person(name, *resources) for name, resources in charts.items()}
    folder = export(tmp_path, [each for resources in charts.values() for each in resources])
    model, codebook = nephrisk.load_model("kfre6-original"), Codebook(read_site_map(site_map))
    table = nephrisk.worklist(folder, model, as_of=date.today(), site_map=site_map).table.set_index("id")
    for name, resources in charts.items():
        found = assess(model, read_chart([Bundle.model_validate(bundle(*resources))], codebook=codebook))
        risk = found.risks[-1].estimate if found.risks else float("nan")
        assert table.kidney_failure_5y[name] == pytest.approx(risk, rel=1e-12, nan_ok=True), name
        assert table.action[name] == (found.action or "repeat_test"), name
    assert (table.kidney_failure_5y.isna().sum(), table.kidney_failure_5y.nunique()) == (5, 4)


def test_an_invalid_record_of_a_transplant_still_rules_a_risk_out(tmp_path):
    resources = [*person("a"), *person("b", condition("Z94.0", ICD10, recordedDate="last May"))]
    table = nephrisk.worklist(export(tmp_path, resources), "kfre-uk", max_unusable=1).table.set_index("id")
    assert table.kidney_failure_5y.isna().to_dict() == {"a": False, "b": True}
    assert "transplant" in table.note["b"]


OUTCOME = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "exception"}]}


@pytest.mark.parametrize(
    ("resources", "words"),
    [
        (person("S7531")[1:], "hold no Patient"),
        (person("S7531")[:1], "no creatinine or eGFR"),
        ([*person("S7531"), OUTCOME], "export failed or was cut short"),
        ([*person("S7531"), bundle()], "hold a Bundle"),
        (person("S7531", lab(EGFR, 20, 1, id="latest")), "have one id"),
        ([*person("S7531"), lab(EGFR, 20, 1)], "not among the Patients"),
        (person("S7531", lab(EGFR, "7531", 1)), "Not valid FHIR"),
        (person("S7531", lab(EGFR, 20, 1, encounter={"reference": "Encounter/e"})), "Export Encounter too"),
        (person("S7531", condition("Z94.0", ICD10)), "count from birth"),
        (person("S7531", resource("Condition", code={"text": "Type 2 diabetes"})), "has no code that is listed"),
    ],
)
def test_an_export_that_cannot_be_trusted_is_refused(tmp_path, resources, words):
    with pytest.raises(InputError, match=words) as refusal, open_records(export(tmp_path, resources)) as records:
        assert records.persons
    assert "7531" not in str(refusal.value)


def test_a_file_that_is_cut_short_is_named(tmp_path):
    file = export(tmp_path, person("a")) / "Condition.ndjson"
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"Condition\.ndjson has a line that is not JSON"), open_records(tmp_path):
        pass


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "line"),
    [
        ([lab(EGFR, 20, 1) | {"code": coded("G7", "urn:x") | {"text": "eGFR"}}], r'\[tests\].*\s+"G7" = '),
        (
            [lab(EGFR, 20, 1, encounter={"reference": "Encounter/e"}), encounter("C8", id="e")],
            r'\[settings\].*\s+"c8" = ',
        ),
        ([lab(EGFR, 20, 1, "furlongs")], r'\[units.egfr\].*\s+"furlongs" = '),
    ],
)
def test_a_refusal_gives_the_lines_that_the_map_needs(tmp_path, more, line):
    folder = export(tmp_path, [each for name in "abcde" for each in person(name, *more)])
    with pytest.raises(InputError, match=line):
        nephrisk.worklist(folder, "kfre-original")
