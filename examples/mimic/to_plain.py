"""Map a hospital's own tables to nephrisk's plain layout: here, those of the MIMIC-IV demo.

python examples/mimic/to_plain.py MIMIC_FOLDER records
nephrisk cohort records --map examples/mimic/map.toml --entry-start 2100-01-01 --study-end 2210-01-01 --out cohort.csv

MIMIC shifts each person's dates by a different amount, so the calendar can't limit entry or follow-up.
"""

import sys
from pathlib import Path

import duckdb

SOURCES = ["patients", "admissions", "transfers", "labevents", "diagnoses_icd", "procedures_icd", "hcpcsevents"]
PLAIN = {
    # Only the year of birth is known. Deaths are known for a year after the last discharge.
    "persons": """
        SELECT subject_id AS person_id, make_date(anchor_year::INT - anchor_age::INT, 7, 1) AS birth_date,
            gender AS sex, dod AS death_date, max(dischtime::DATE) + 365 AS end_date
        FROM patients LEFT JOIN admissions USING (subject_id) GROUP BY ALL""",
    # A test with no admission id may still be from a ward or the emergency room. Some results are only in a comment.
    "labs": r"""
        SELECT subject_id AS person_id, charttime AS date, itemid AS test, valueuom AS unit,
            coalesce(valuenum, nullif(value, '___'), regexp_extract(comments, '^(NEG|TR|[<>]\d+)', 1)) AS value,
            CASE WHEN hadm_id IS NOT NULL THEN 'inpatient' ELSE coalesce((
                SELECT max(if(eventtype = 'ED', 'emergency', 'inpatient')) FROM transfers t
                WHERE t.subject_id = l.subject_id AND charttime BETWEEN intime AND outtime), 'outpatient')
            END AS setting
        FROM labevents l""",
    # Diagnoses have no date of their own, and are certain only by discharge.
    "diagnoses": """
        SELECT subject_id AS person_id, dischtime AS date, icd_code AS code, 'icd' || icd_version AS system,
            'inpatient' AS setting
        FROM diagnoses_icd JOIN admissions USING (subject_id, hadm_id)""",
    "procedures": """
        SELECT subject_id AS person_id, chartdate AS date, icd_code AS code, 'icd' || icd_version AS system
        FROM procedures_icd UNION ALL SELECT subject_id, chartdate, hcpcs_cd, 'cpt' FROM hcpcsevents""",
}

mimic, out = map(Path, sys.argv[1:])
out.mkdir()
with duckdb.connect() as database:
    for name in SOURCES:
        database.read_csv(str(mimic / "hosp" / f"{name}.csv.gz"), all_varchar=True).create_view(name)
    for name, query in PLAIN.items():
        database.sql(query).write_parquet(str(out / f"{name}.parquet"))
