"""The patients of `patients`, as OMOP tables and as FHIR Bundles."""

from datetime import date
from itertools import count

from charts import ICD10, bundle, coded, resource
from patients import on, table

# Each test's LOINC code and OMOP concept.
TESTS = {
    "creatinine": ("2160-0", 3016723),
    "egfr": ("62238-1", 40764999),
    "acr": ("9318-7", 3034485),
    "pcr": ("2890-2", 3001582),
    "dipstick": ("20454-5", 3014051),
    "albumin": ("1751-7", 0),
}
# Each setting's FHIR class and OMOP concept.
SETTINGS = {"outpatient": ("AMB", 9202), "inpatient": ("IMP", 9201), "emergency": ("EMER", 9203)}
OPERATORS = {"<": 4171756, ">": 4172704}
EHR, PROBLEM_LIST = 32817, 32840


def parts(value):
    """A result's comparator and number. A dipstick's grade has neither."""
    text = str(value)
    number = text.lstrip("<>")
    return (text.removesuffix(number), float(number)) if number.replace(".", "").isdigit() else ("", None)


def omop(patients):
    """`patients` is by id, which is a whole number."""
    visits, measurements, conditions, procedures = [], [], [], []

    def visit(person, day, end, setting):
        if setting in SETTINGS:
            visits.append((person, len(visits) + 1, SETTINGS[setting][1], day, end))
            return len(visits)
        return None

    for person, patient in patients.items():
        for day, end, setting in patient.rows("visits"):
            visit(person, day, end, setting)
        for day, test, value, unit, setting in patient.rows("labs"):
            (loinc, concept), (sign, number) = TESTS[test], parts(value)
            own = visit(person, day, day, setting)
            measurements.append((person, day, concept, loinc, number, OPERATORS.get(sign), value, unit, own))
        for day, code, _, setting in patient.rows("diagnoses"):
            kind = PROBLEM_LIST if setting == "problem_list" else EHR
            conditions.append((person, day, 0, code, kind, visit(person, day, day, setting)))
        procedures += [(person, day, 0, code) for day, code, _, _ in patient.rows("procedures")]
    people = [(id_, 8507 if p.sex == "male" else 8532, *on(p.born).timetuple()[:3]) for id_, p in patients.items()]
    key = {"person_id": int}
    return {
        "person": table(people, **key, gender_concept_id=int, year_of_birth=int, month_of_birth=int, day_of_birth=int),
        "death": table([(id_, p.died) for id_, p in patients.items() if p.died is not None], **key, death_date=date),
        "visit_occurrence": table(
            visits, **key, visit_occurrence_id=int, visit_concept_id=int, visit_start_date=date, visit_end_date=date
        ),
        "measurement": table(
            measurements,
            **key,
            measurement_date=date,
            measurement_concept_id=int,
            measurement_source_value=str,
            value_as_number=float,
            operator_concept_id=int,
            value_source_value=str,
            unit_source_value=str,
            visit_occurrence_id=int,
        ),
        "condition_occurrence": table(
            conditions,
            **key,
            condition_start_date=date,
            condition_concept_id=int,
            condition_source_value=str,
            condition_type_concept_id=int,
            visit_occurrence_id=int,
        ),
        "procedure_occurrence": table(
            procedures, **key, procedure_date=date, procedure_concept_id=int, procedure_source_value=str
        ),
    }


def fhir(patient):
    death = None if patient.died is None else str(on(patient.died))
    who = {"gender": patient.sex, "birthDate": str(on(patient.born)), "deceasedDateTime": death}
    resources, ids = [resource("Patient", id="p1", subject=None, **who)], count()

    def encounter(day, end, setting):
        name, period = f"e{next(ids)}", {"start": str(on(day)), "end": str(on(end))}
        elements = {"id": name, "status": "finished", "period": period, "class": {"code": SETTINGS[setting][0]}}
        resources.append(resource("Encounter", **elements))
        return {"reference": f"Encounter/{name}"}

    for day, end, setting in patient.rows("visits"):
        encounter(day, end, setting)
    for day, test, value, unit, setting in patient.rows("labs"):
        sign, number = parts(value)
        quantity = {"value": number, "unit": unit} | ({"comparator": sign} if sign else {})
        result = {"valueString": value} if number is None else {"valueQuantity": quantity}
        result |= {"effectiveDateTime": str(on(day)), "encounter": encounter(day, day, setting)}
        resources.append(
            resource("Observation", status="final", code=coded(TESTS[test][0], "http://loinc.org"), **result)
        )
    for day, code, _, setting in patient.rows("diagnoses"):
        made = {"category": [coded("problem-list-item")], "recordedDate": str(on(day))}
        if setting != "problem_list":
            made = {"category": [coded("encounter-diagnosis")], "encounter": encounter(day, day, setting)}
        resources.append(resource("Condition", code=coded(code, ICD10), **made))
    for day, code, _, _ in patient.rows("procedures"):
        done = {"status": "completed", "performedDateTime": str(on(day))}
        resources.append(resource("Procedure", code=coded(code, "http://www.ama-assn.org/go/cpt"), **done))
    return bundle(*resources)
