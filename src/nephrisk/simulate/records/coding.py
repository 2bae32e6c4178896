"""Diagnoses and procedures, coded in ICD-9 at first and in ICD-10 later, with and without dots."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools
from nephrisk.clinical.criteria import SETTINGS
from nephrisk.simulate.cohort import ENTRY_START
from nephrisk.simulate.records.histories import Events, Histories, joined, once, repeated, scattered

ICD10_DAY = int((np.datetime64("2015-10-01") - ENTRY_START).astype(int))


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
# Table 1's share of people with each, among those with any.
CARDIOVASCULAR = {
    "heart_failure": 0.57,
    "myocardial_infarction": 0.2,
    "stroke": 0.44,
    "peripheral_vascular_disease": 0.13,
}


def draw_diagnoses(histories: Histories, admissions: Events, rng: np.random.Generator) -> pd.DataFrame:
    """Columns: person, day, name (in DIAGNOSES), system, code and setting."""
    h, people, n = histories, histories.people, len(histories.people)

    def before_index(chosen: Bools) -> Events:
        return once(chosen, rng.integers(h.first_day, h.index_day - 60))

    def after_index(known: Bools) -> Events:
        """Follow-up visits, and new cases."""
        return scattered(h.index_day + 1, h.last_day, np.where(known, 0.3, 0.02), rng)

    in_hospital = rng.random(n) < 0.3
    first_visits = before_index(people.diabetes & ~in_hospital)
    second_visits = first_visits.later(rng.integers(1, 61, len(first_visits.day)))
    ruled_out = before_index(~people.diabetes).some(0.08, rng)
    parts = [
        ("diabetes", before_index(people.diabetes & in_hospital), "inpatient"),
        ("diabetes", joined(first_visits, second_visits, ruled_out, after_index(people.diabetes)), "outpatient"),
        ("hypertension", scattered(h.first_day, h.last_day, 0.15, rng), "outpatient"),
        ("acute_kidney_injury", admissions, "inpatient"),
    ]
    # Scaled so that the likeliest of a person's four conditions is certain.
    chance = rng.random((len(CARDIOVASCULAR), n)) / np.array(list(CARDIOVASCULAR.values()))[:, None]
    cardiovascular = people.cvd & (chance <= np.maximum(chance.min(axis=0), 0.8))
    conditions = dict(zip(CARDIOVASCULAR, cardiovascular, strict=True))
    for name, present in {**conditions, "lung_disease": people.lung_disease, "cancer": people.cancer}.items():
        parts.append((name, before_index(present), "inpatient" if name in CARDIOVASCULAR else "outpatient"))
        parts.append((name, after_index(present), "outpatient"))
    return _coded(h, parts, DIAGNOSES, rng)


def draw_procedures(histories: Histories, admissions: Events, rng: np.random.Generator) -> pd.DataFrame:
    """Columns as for diagnoses, with names from PROCEDURES."""
    acute = admissions.some(0.04, rng)
    starts = histories.failed_by("dialysis")
    months = 1 + (histories.last_day[starts.person] - starts.day) // 30
    parts = [
        ("dialysis_session", repeated(acute, rng.integers(1, 6, len(acute.day)), every=2), "inpatient"),
        ("eskd_monthly_care", repeated(starts, months, every=30), "outpatient"),
        ("kidney_transplant", histories.transplants(), "inpatient"),
    ]
    return _coded(histories, parts, PROCEDURES, rng)


def _coded(
    histories: Histories, parts: list[tuple[str, Events, str]], codes: dict[str, Coded], rng: np.random.Generator
) -> pd.DataFrame:
    events = joined(*(events for _, events, _ in parts))
    sizes = [len(events.day) for _, events, _ in parts]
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
    rows = spellings.take(4 * name + 2 * (events.day >= ICD10_DAY) + rng.integers(2, size=len(name))).assign(
        person=events.person,
        day=events.day,
        setting=pd.Categorical.from_codes(setting, pd.Index(SETTINGS)),
    )
    return rows[histories.on_record(events)].sort_values("day", kind="stable", ignore_index=True)
