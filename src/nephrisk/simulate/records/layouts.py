"""The same records as plain tables or as OMOP CDM 5.4."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from nephrisk.arrays import Ints
from nephrisk.clinical.criteria import SETTINGS
from nephrisk.simulate.cohort import ENTRY_START
from nephrisk.simulate.hazards import NEVER
from nephrisk.simulate.records.coding import DIAGNOSES, PROCEDURES, Coded
from nephrisk.simulate.records.course import Course
from nephrisk.simulate.records.events import joined
from nephrisk.simulate.records.labs import ASSAYS, Assay
from nephrisk.simulate.records.population import CLINICS, FIRST_DAY

MALE, FEMALE = 8507, 8532
EHR = 32817  # the type concept of every row
VISIT_CONCEPTS = {"outpatient": 9202, "inpatient": 9201, "emergency": 9203}
OPERATOR_CONCEPTS = {"<": 4171756, ">": 4172704}
FIRST_LOCAL_CONCEPT = 2_000_000_001  # OMOP leaves ids above two billion to each site
VOCABULARIES = {
    "Condition": {"icd9": "ICD9CM", "icd10": "ICD10CM"},
    "Procedure": {"icd9": "ICD9Proc", "icd10": "ICD10PCS", "cpt": "CPT4"},
}


@dataclass(frozen=True)
class Records:
    course: Course
    labs: pd.DataFrame
    diagnoses: pd.DataFrame
    procedures: pd.DataFrame


def plain_tables(records: Records) -> dict[str, pd.DataFrame]:
    course, people, labs = records.course, records.course.people, records.labs
    assays, visits = _assays(labs, "test", "unit"), _hospital_visits(course)
    dialysis, transplants = people.once(course.dialysis_day), people.once(course.transplant_day)
    replaced = joined(dialysis, transplants)

    def dated(person: ArrayLike, day: ArrayLike, **columns: object) -> pd.DataFrame:
        return pd.DataFrame({"person_id": np.asarray(person) + 1, "date": _dates(day), **columns}, copy=False)

    def coded(rows: pd.DataFrame) -> pd.DataFrame:
        return dated(rows["person"], rows["day"], **{name: rows[name] for name in ("code", "system", "setting")})

    return {
        "persons": pd.DataFrame(
            {
                "person_id": np.arange(len(people)) + 1,
                "birth_date": _dates(people.birth_day),
                "sex": np.where(people.male, "male", "female"),
                "death_date": _dates(course.death_day),
                "end_date": _dates(np.where(course.death_day == NEVER, course.leaving_day, NEVER)),
                "clinic": np.array(list(CLINICS))[people.first_tests.choice("clinic", list(CLINICS.values()))],
                "referred_date": _dates(course.referral_day),
                "simulated": 1,
            }
        ),
        "labs": dated(
            labs["person"],
            labs["day"],
            test=assays["test"],
            value=labs["value"],
            unit=assays["unit"],
            setting=labs["setting"],
        ),
        "diagnoses": coded(records.diagnoses),
        "procedures": coded(records.procedures),
        "kidney_replacement": dated(
            replaced.person, replaced.day, kind=np.repeat(["dialysis", "transplant"], [len(dialysis), len(transplants)])
        ).sort_values("date", kind="stable", ignore_index=True),
        "visits": dated(visits["person"], visits["day"], end_date=_dates(visits["end_day"]), setting=visits["setting"]),
    }


def omop_tables(records: Records) -> dict[str, pd.DataFrame]:
    course, people = records.course, records.course.people
    ids = np.arange(len(people)) + 1
    births = pd.DatetimeIndex(ENTRY_START + people.birth_day)
    dead = course.death_day < NEVER
    visits, (lab_visit, diagnosis_visit, procedure_visit) = _visits(records)
    concepts = _concepts()
    return {
        "cdm_source": pd.DataFrame(
            {
                "cdm_source_name": ["Records simulated by nephrisk"],
                "cdm_source_abbreviation": "simulated",
                "cdm_holder": "nephrisk",
                "source_release_date": _dates([course.end_day]),
                "cdm_release_date": _dates([course.end_day]),
                "cdm_version": "5.4",
                "cdm_version_concept_id": 756265,
                "vocabulary_version": "excerpt",
            }
        ),
        "concept": concepts,
        "person": pd.DataFrame(
            {
                "person_id": ids,
                "gender_concept_id": np.where(people.male, MALE, FEMALE),
                "year_of_birth": births.year,
                "month_of_birth": births.month,
                "day_of_birth": births.day,
                "race_concept_id": 0,
                "ethnicity_concept_id": 0,
            }
        ),
        "observation_period": pd.DataFrame(
            {
                "observation_period_id": ids,
                "person_id": ids,
                "observation_period_start_date": _dates(np.maximum(people.birth_day, FIRST_DAY)),
                "observation_period_end_date": _dates(course.last_day),
                "period_type_concept_id": EHR,
            }
        ),
        "death": pd.DataFrame({"person_id": ids[dead], "death_date": _dates(course.death_day[dead])}),
        "visit_occurrence": visits,
        "measurement": _measurements(records.labs, lab_visit),
        "condition_occurrence": _occurrences(records.diagnoses, diagnosis_visit, "Condition", DIAGNOSES, concepts),
        "procedure_occurrence": _occurrences(records.procedures, procedure_visit, "Procedure", PROCEDURES, concepts),
    }


LAYOUTS = {"plain": plain_tables, "omop": omop_tables}


def _dates(days: ArrayLike) -> pd.arrays.ArrowExtensionArray:
    """Blank for NEVER."""
    days = np.asarray(days, np.int32)
    since_1970 = pa.array(days + np.int32(ENTRY_START.astype(int)), mask=days == NEVER)
    return pd.arrays.ArrowExtensionArray(since_1970.cast(pa.date32()))


def _assays(labs: pd.DataFrame, *fields: str) -> pd.DataFrame:
    """These fields of each row's Assay."""
    assays = pd.DataFrame(list(ASSAYS.values()), columns=list(Assay._fields))
    assays = assays.astype({"test": "category", "unit": "category", "loinc": "category", "unit_concept_id": "Int32"})
    return assays[list(fields)].take(labs["assay"].cat.codes.to_numpy()).reset_index(drop=True)


def _hospital_visits(course: Course) -> pd.DataFrame:
    """Stays and emergency visits. Columns: person, day, end_day and setting."""
    (stays, ends), emergencies = course.stays, course.emergencies.events
    visits = joined(emergencies, stays)
    setting = np.repeat([SETTINGS.index("emergency"), SETTINGS.index("inpatient")], [len(emergencies), len(stays)])
    columns = {
        "person": visits.person,
        "day": visits.day,
        "end_day": np.r_[emergencies.day, ends],
        "setting": pd.Categorical.from_codes(setting, pd.Index(SETTINGS)),
    }
    return pd.DataFrame(columns).sort_values("day", kind="stable", ignore_index=True)


def _visits(records: Records) -> tuple[pd.DataFrame, list[Ints]]:
    """The hospital's visits, and one for each person's day with outpatient rows; and the visit of each table's rows."""
    tables, hospital = [records.labs, records.diagnoses, records.procedures], _hospital_visits(records.course)

    def key(rows: pd.DataFrame) -> Ints:
        """Sorts by person, setting and day."""
        person_setting = rows["person"].to_numpy() * len(SETTINGS) + rows["setting"].cat.codes.to_numpy()
        return np.asarray(person_setting * NEVER + (rows["day"].to_numpy() - FIRST_DAY))

    outpatient = pd.concat([rows.loc[rows["setting"] == "outpatient", ["person", "day", "setting"]] for rows in tables])
    outpatient = outpatient[~pd.Index(key(outpatient)).duplicated()]
    visits = pd.concat([hospital, outpatient.assign(end_day=outpatient["day"])])
    visits = visits.sort_values("day", kind="stable", ignore_index=True)
    order = np.argsort(key(visits), kind="stable")
    keys = key(visits)[order]
    table = pd.DataFrame(
        {
            "visit_occurrence_id": np.arange(len(visits)) + 1,
            "person_id": visits["person"] + 1,
            "visit_concept_id": np.array([VISIT_CONCEPTS[name] for name in SETTINGS])[visits["setting"].cat.codes],
            "visit_start_date": _dates(visits["day"]),
            "visit_end_date": _dates(visits["end_day"]),
            "visit_type_concept_id": EHR,
        }
    )
    return table, [order[np.searchsorted(keys, key(rows), side="right") - 1] + 1 for rows in tables]


def _measurements(labs: pd.DataFrame, visit: Ints) -> pd.DataFrame:
    assays = _assays(labs, "concept_id", "unit_concept_id", "loinc", "unit")
    value, distinct = pd.factorize(labs["value"])
    number = pd.to_numeric(pd.Series(distinct).str.lstrip("<>"), errors="coerce").to_numpy(float)
    operator = pd.array([OPERATOR_CONCEPTS.get(text[0]) for text in distinct], dtype="Int32")
    return pd.DataFrame(
        {
            "measurement_id": np.arange(len(labs)) + 1,
            "person_id": labs["person"] + 1,
            "measurement_concept_id": assays["concept_id"],
            "measurement_date": _dates(labs["day"]),
            "measurement_type_concept_id": EHR,
            "operator_concept_id": operator[value],
            "value_as_number": number[value],
            "value_as_concept_id": pd.Series(index=labs.index, dtype="Int32"),
            "unit_concept_id": assays["unit_concept_id"],
            "visit_occurrence_id": visit,
            "measurement_source_value": assays["loinc"],
            "unit_source_value": assays["unit"],
            "value_source_value": labs["value"],
        },
        copy=False,
    )


def _occurrences(
    rows: pd.DataFrame, visit: Ints, domain: str, codes: dict[str, Coded], concepts: pd.DataFrame
) -> pd.DataFrame:
    local = concepts[(concepts["domain_id"] == domain) & (concepts["concept_id"] >= FIRST_LOCAL_CONCEPT)]
    source = dict(zip(local["concept_code"].str.replace(".", ""), local["concept_id"], strict=True))
    prefix = domain.lower()
    return pd.DataFrame(
        {
            f"{prefix}_occurrence_id": np.arange(len(rows)) + 1,
            "person_id": rows["person"] + 1,
            f"{prefix}_concept_id": rows["name"].map(lambda name: codes[name].concept_id).astype(np.int64),
            "condition_start_date" if domain == "Condition" else "procedure_date": _dates(rows["day"]),
            f"{prefix}_type_concept_id": EHR,
            "visit_occurrence_id": visit,
            f"{prefix}_source_value": rows["code"],
            f"{prefix}_source_concept_id": rows["code"]
            .map(lambda code: source[code.replace(".", "")])
            .astype(np.int64),
        }
    )


def _concepts() -> pd.DataFrame:
    """The tests and codes in use, under our own names. ICD and CPT codes have local concept ids."""
    standard = {a.concept_id: (a.loinc, "Measurement", "LOINC", "Lab Test", "S", a.loinc) for a in ASSAYS.values()}
    del standard[0]
    local = []
    for domain, codes in {"Condition": DIAGNOSES, "Procedure": PROCEDURES}.items():
        for name, coded in codes.items():
            if coded.concept_id:
                standard[coded.concept_id] = (name, domain, "SNOMED", domain, "S", coded.snomed)
            for system, code in dict.fromkeys([coded.earlier, coded.later]):
                local.append((name, domain, VOCABULARIES[domain][system], domain, None, code))
    rows = [(key, *row) for key, row in [*standard.items(), *enumerate(local, FIRST_LOCAL_CONCEPT)]]
    columns = ["concept_name", "domain_id", "vocabulary_id", "concept_class_id", "standard_concept", "concept_code"]
    return pd.DataFrame(rows, columns=["concept_id", *columns]).assign(
        valid_start_date="1970-01-01", valid_end_date="2099-12-31"
    )
