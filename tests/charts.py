"""Small FHIR charts, dated in days before today."""

from datetime import date, timedelta
from itertools import count

CREATININE, EGFR, ACR, PCR, DIPSTICK = "2160-0", "62238-1", "9318-7", "2890-2", "20454-5"
SNOMED, ICD10 = "http://snomed.info/sct", "http://hl7.org/fhir/sid/icd-10-cm"
UNITS = {CREATININE: "mg/dL", EGFR: "mL/min/{1.73_m2}", ACR: "mg/g", PCR: "mg/g"}
SUBJECT = {"reference": "Patient/p1"}

_ids = count()


def ago(days):
    return str(date.today() - timedelta(days=days))


def coded(code, system=SNOMED):
    return {"coding": [{"system": system, "code": code}]}


def resource(kind, **elements):
    whole = {"resourceType": kind, "id": f"r{next(_ids)}", "subject": SUBJECT, **elements}
    return {name: value for name, value in whole.items() if value is not None}


def patient(**elements):
    """A man of exactly 80."""
    return resource("Patient", **{"id": "p1", "subject": None, "gender": "male", "birthDate": ago(29220), **elements})


def lab(code, value, days, unit=None, comparator=None, **elements):
    quantity = {"value": value, "system": "http://unitsofmeasure.org", "code": unit or UNITS.get(code)}
    usual = {
        "status": "final",
        "code": coded(code, "http://loinc.org"),
        "effectiveDateTime": ago(days),
        "valueQuantity": None if value is None else quantity | ({"comparator": comparator} if comparator else {}),
    }
    return resource("Observation", **usual | elements)


def condition(code, system=SNOMED, verification=None, **elements):
    status = verification and coded(verification, "http://terminology.hl7.org/CodeSystem/condition-ver-status")
    return resource("Condition", code=coded(code, system), verificationStatus=status, **elements)


def procedure(code, days, status="completed"):
    return resource("Procedure", code=coded(code), status=status, performedDateTime=ago(days))


def encounter(setting, start=None, end=None, status="finished", **elements):
    period = {name: ago(days) for name, days in (("start", start), ("end", end)) if days is not None}
    return resource("Encounter", status=status, period=period or None, **{"class": {"code": setting}}, **elements)


def bundle(*resources, **elements):
    return {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": r} for r in resources], **elements}


def ckd():
    """The KFRE's worked case: eGFR 30 and ACR 100 mg/g, which give that man 10.4688% at five years."""
    return [lab(EGFR, 33, 200, id="before"), lab(EGFR, 30, 10, id="latest"), lab(ACR, 100, 10, id="acr")]


def hook(observations=None, **prefetch):
    usual = {"patient": patient(), "observations": bundle(*observations or ckd(), type="searchset")}
    return {
        "hook": "patient-view",
        "hookInstance": "d1577c69-dfbe-44ad-ba6d-3e05e953b2ea",
        "context": {"userId": "Practitioner/1", "patientId": "p1"},
        "prefetch": usual | {"conditions": None, "procedures": None, "encounters": None} | prefetch,
    }
