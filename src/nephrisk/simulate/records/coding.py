"""Diagnoses and procedures, coded in ICD-9 at first and in ICD-10 later, with and without dots."""

from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from nephrisk.clinical.criteria import SETTINGS
from nephrisk.simulate.records.course import Course
from nephrisk.simulate.records.events import Events, joined
from nephrisk.simulate.records.population import day_of

ICD10_DAY = day_of(date(2015, 10, 1))


class Coded(NamedTuple):
    """One thing's codes. Where we know no standard OMOP concept it is 0, as for any unmapped code."""

    earlier: tuple[str, str]  # system and code, before ICD10_DAY
    later: tuple[str, str]
    concept_id: int = 0
    snomed: str = ""


def _icd(icd9: str, icd10: str, concept_id: int = 0, snomed: str = "") -> Coded:
    return Coded(("icd9", icd9), ("icd10", icd10), concept_id, snomed)


DIAGNOSES = {
    "diabetes": _icd("250.00", "E11.9", 201826, "44054006"),
    "heart_failure": _icd("428.9", "I50.9", 316139, "84114007"),
    "myocardial_infarction": _icd("410.91", "I21.9", 4329847, "22298006"),
    "stroke": _icd("434.91", "I63.9", 381316, "230690007"),
    "peripheral_vascular_disease": _icd("443.9", "I73.9"),
    "lung_disease": _icd("493.90", "J45.909", 317009, "195967001"),
    "cancer": _icd("153.9", "C18.9", 197500, "93761005"),
    "hypertension": _icd("401.9", "I10", 320128, "59621000"),
    "acute_kidney_injury": _icd("584.9", "N17.9"),
}
PROCEDURES = {
    "dialysis_session": Coded(("cpt", "90935"), ("cpt", "90935"), 4120120, "302497006"),
    "eskd_monthly_care": Coded(("cpt", "90960"), ("cpt", "90960")),
    "kidney_transplant": Coded(("icd9", "55.69"), ("icd10", "0TY00Z0")),
}


def draw_diagnoses(course: Course) -> pd.DataFrame:
    """Columns: person, day, name (in DIAGNOSES), system, code and setting."""
    people, visits, emergencies = course.people, course.tests.events, course.emergencies
    admissions, diabetes = emergencies.events[emergencies.nights > 0], people.once(course.onset_day["diabetes"])
    ruled_out = people.first_tests[~people.conditions["diabetes"]].some("diabetes ruled out", 0.08)
    parts = [
        ("diabetes", joined(ruled_out, diabetes.on(diabetes.day + 1 + diabetes.integers("again", 60))), "outpatient"),
        ("acute_kidney_injury", emergencies.events[emergencies.injured], "inpatient"),
    ]
    for name, onset_day in course.onset_day.items():
        follow_up = visits[course.has(name, visits)].some(f"coded {name}", 0.1)
        parts.append((name, joined(people.once(onset_day), follow_up), "outpatient"))
        parts.append((name, admissions[course.has(name, admissions)].some(f"coded {name}", 0.4), "inpatient"))
    return _coded(course, parts, DIAGNOSES)


def draw_procedures(course: Course) -> pd.DataFrame:
    """Columns as for diagnoses, with names from PROCEDURES."""
    visits, nights, _, acute, _ = course.emergencies
    starts = course.people.once(course.dialysis_day)
    months = 1 + (course.last_day[starts.person] - starts.day) // 30
    parts = [
        ("dialysis_session", visits[acute].repeated(np.minimum(1 + nights[acute] // 2, 5), every=2), "inpatient"),
        ("eskd_monthly_care", starts.repeated(months, every=30), "outpatient"),
        ("kidney_transplant", course.people.once(course.transplant_day), "inpatient"),
    ]
    return _coded(course, parts, PROCEDURES)


def _coded(course: Course, parts: list[tuple[str, Events, str]], codes: dict[str, Coded]) -> pd.DataFrame:
    events = joined(*(events for _, events, _ in parts))
    sizes = [len(events) for _, events, _ in parts]
    name = np.repeat([list(codes).index(name) for name, _, _ in parts], sizes)
    setting = np.repeat([SETTINGS.index(setting) for _, _, setting in parts], sizes)
    spellings = pd.DataFrame(
        [
            (label, system, spelling)
            for label, coded in codes.items()
            for system, code in (coded.earlier, coded.later)
            for spelling in (code, code.replace(".", ""))
        ],
        columns=["name", "system", "code"],
        dtype="category",
    )
    rows = spellings.take(4 * name + 2 * (events.day >= ICD10_DAY) + events.integers("dot", 2)).assign(
        person=events.person,
        day=events.day.astype(np.int16),
        setting=pd.Categorical.from_codes(setting, pd.Index(SETTINGS)),
    )
    return rows[course.on_record(events)].sort_values("day", kind="stable", ignore_index=True)
