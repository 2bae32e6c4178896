"""The same records as plain tables or as OMOP CDM 5.4."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from nephrisk.arrays import Bools, Ints
from nephrisk.clinical.criteria import SETTINGS
from nephrisk.simulate.cohort import ENTRY_START, STUDY_END_DAY
from nephrisk.simulate.records.coding import DIAGNOSES, PROCEDURES, Coded
from nephrisk.simulate.records.histories import LAST_DAY, Histories, joined
from nephrisk.simulate.records.labs import ASSAYS, Assay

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
    histories: Histories
    labs: pd.DataFrame
    diagnoses: pd.DataFrame
    procedures: pd.DataFrame


def plain_tables(records: Records) -> dict[str, pd.DataFrame]:
    h, labs = records.histories, records.labs
    assays = _assays(labs)
    dialysis, transplants = h.failed_by("dialysis"), h.transplants()
    replaced = joined(dialysis, transplants)

    def dated(person: ArrayLike, day: ArrayLike, **columns: object) -> pd.DataFrame:
        return pd.DataFrame({"person_id": np.asarray(person) + 1, "date": _dates(day), **columns})

    def coded(rows: pd.DataFrame) -> pd.DataFrame:
        return dated(rows["person"], rows["day"], **{name: rows[name] for name in ("code", "system", "setting")})

    return {
        "persons": pd.DataFrame(
            {
                "person_id": np.arange(len(h.people)) + 1,
                "birth_date": _dates(h.birth_day),
                "sex": np.where(h.people.male, "male", "female"),
                "death_date": _dates(h.death_day, _known_dead(h)),
                "end_date": _dates(h.leaving_day, h.leaving_day < np.minimum(h.death_day, LAST_DAY)),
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
            *replaced, kind=np.repeat(["dialysis", "transplant"], [len(dialysis.day), len(transplants.day)])
        ),
    }


def omop_tables(records: Records) -> dict[str, pd.DataFrame]:
    h = records.histories
    ids = np.arange(len(h.people)) + 1
    births = pd.DatetimeIndex(ENTRY_START + h.birth_day)
    dead = _known_dead(h)
    visits, (lab_visit, diagnosis_visit, procedure_visit) = _visits(records.labs, records.diagnoses, records.procedures)
    concepts = _concepts()
    return {
        "cdm_source": pd.DataFrame(
            {
                "cdm_source_name": ["Records simulated by nephrisk"],
                "cdm_source_abbreviation": "simulated",
                "cdm_holder": "nephrisk",
                "source_release_date": _dates([LAST_DAY]),
                "cdm_release_date": _dates([LAST_DAY]),
                "cdm_version": "5.4",
                "cdm_version_concept_id": 756265,
                "vocabulary_version": "excerpt",
            }
        ),
        "concept": concepts,
        "person": pd.DataFrame(
            {
                "person_id": ids,
                "gender_concept_id": np.where(h.people.male, MALE, FEMALE),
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
                "observation_period_start_date": _dates(h.first_day),
                "observation_period_end_date": _dates(np.minimum(h.last_day, h.leaving_day)),
                "period_type_concept_id": EHR,
            }
        ),
        "death": pd.DataFrame({"person_id": ids[dead], "death_date": _dates(h.death_day[dead])}),
        "visit_occurrence": visits,
        "measurement": _measurements(records.labs, lab_visit),
        "condition_occurrence": _occurrences(records.diagnoses, diagnosis_visit, "Condition", DIAGNOSES, concepts),
        "procedure_occurrence": _occurrences(records.procedures, procedure_visit, "Procedure", PROCEDURES, concepts),
    }


LAYOUTS = {"plain": plain_tables, "omop": omop_tables}


def _known_dead(histories: Histories) -> Bools:
    return histories.death_day <= np.minimum(histories.leaving_day, STUDY_END_DAY)


def _dates(days: ArrayLike, known: Bools | None = None) -> pd.arrays.ArrowExtensionArray:
    dates = pa.array(ENTRY_START + np.asarray(days), mask=None if known is None else ~known)
    return pd.arrays.ArrowExtensionArray(dates)


def _assays(labs: pd.DataFrame) -> pd.DataFrame:
    """Each row's Assay."""
    assays = pd.DataFrame(list(ASSAYS.values()), columns=list(Assay._fields))
    assays = assays.astype({"test": "category", "unit": "category", "loinc": "category", "unit_concept_id": "Int64"})
    return assays.take(labs["assay"].cat.codes.to_numpy()).reset_index(drop=True)


def _visits(*tables: pd.DataFrame) -> tuple[pd.DataFrame, list[Ints]]:
    """One visit for each person, day and setting; and the visit ids of each table's rows."""
    keys = ["person", "day", "setting"]
    rows = pd.concat([table[keys] for table in tables], ignore_index=True)
    visit = rows.groupby(keys, observed=True).ngroup().to_numpy()
    first = rows.take(np.unique(visit, return_index=True)[1])
    visits = pd.DataFrame(
        {
            "visit_occurrence_id": np.arange(len(first)) + 1,
            "person_id": first["person"].to_numpy() + 1,
            "visit_concept_id": np.array([VISIT_CONCEPTS[name] for name in SETTINGS])[first["setting"].cat.codes],
            "visit_start_date": _dates(first["day"]),
            "visit_end_date": _dates(first["day"]),
            "visit_type_concept_id": EHR,
        }
    )
    return visits, np.split(visit + 1, np.cumsum([len(table) for table in tables[:-1]]))


def _measurements(labs: pd.DataFrame, visit: Ints) -> pd.DataFrame:
    assays = _assays(labs)
    value, distinct = pd.factorize(labs["value"])
    number = pd.to_numeric(pd.Series(distinct).str.lstrip("<>"), errors="coerce").to_numpy(float)
    operator = pd.array([OPERATOR_CONCEPTS.get(text[0]) for text in distinct], dtype="Int64")
    return pd.DataFrame(
        {
            "measurement_id": np.arange(len(labs)) + 1,
            "person_id": labs["person"] + 1,
            "measurement_concept_id": assays["concept_id"],
            "measurement_date": _dates(labs["day"]),
            "measurement_type_concept_id": EHR,
            "operator_concept_id": operator[value],
            "value_as_number": number[value],
            "value_as_concept_id": pd.Series(index=labs.index, dtype="Int64"),
            "unit_concept_id": assays["unit_concept_id"],
            "visit_occurrence_id": visit,
            "measurement_source_value": assays["loinc"],
            "unit_source_value": assays["unit"],
            "value_source_value": labs["value"],
        }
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
