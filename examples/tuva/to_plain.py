"""Map US claims to nephrisk's plain layout: here, those in the Tuva Project's input layout, as in its demo data.

python examples/tuva/to_plain.py TUVA_FOLDER claims [--no-drugs]
nephrisk cohort claims --study hyperkalemia --baseline-year 2018 --features-only --drug-map ndc.csv --out members.csv

Drugs come as NDCs, which need your own map. Without one, give --no-drugs and leave out --drug-map. No one
with CKD in the demo data is enrolled for all of 2018, so for those data add --max-gap 180.
"""

import argparse
from pathlib import Path

import duckdb

SETTING = """
    CASE WHEN ltrim(bill_type_code, '0') LIKE '11_' OR place_of_service_code = '21' THEN 'inpatient'
        WHEN revenue_center_code LIKE '045_' OR revenue_center_code = '0981' OR place_of_service_code = '23'
            THEN 'emergency'
        ELSE 'outpatient' END"""
PLAIN = {
    "persons": """
        SELECT patient_id AS person_id, max(birth_date) AS birth_date, max(gender) AS sex,
            max(death_date) AS death_date, arg_max(state, enrollment_start_date) AS region
        FROM eligibility GROUP BY ALL""",
    "enrollment": """
        SELECT patient_id AS person_id, enrollment_start_date AS start_date, enrollment_end_date AS end_date
        FROM eligibility""",
    # Every line repeats its claim's 25 diagnoses.
    "diagnoses": r"""
        SELECT DISTINCT patient_id AS person_id, claim_start_date AS date, code, diagnosis_code_type AS system
        FROM (UNPIVOT medical_claim ON COLUMNS('^diagnosis_code_\d+$') INTO NAME field VALUE code)""",
    # Dialysis and hospice care often show only in a claim's own fields, so those count as codes too.
    "procedures": r"""
        SELECT patient_id AS person_id, claim_start_date AS date, code, system FROM (
            UNPIVOT medical_claim ON hcpcs_code AS cpt, revenue_center_code AS revenue, bill_type_code AS bill_type,
                place_of_service_code AS place_of_service INTO NAME system VALUE code)
        UNION SELECT patient_id, claim_start_date, code, procedure_code_type
        FROM (UNPIVOT medical_claim ON COLUMNS('^procedure_code_\d+$') INTO NAME field VALUE code)""",
    # A row for each day of a stay, so that doctors' claims during it don't look like new stays. A laboratory's
    # claim is no visit.
    "visits": f"""
        SELECT DISTINCT patient_id AS person_id, {SETTING} AS setting, unnest(generate_series(
            claim_start_date::DATE, if(setting = 'inpatient', claim_end_date, claim_start_date)::DATE, INTERVAL 1 DAY
        ))::DATE AS date
        FROM medical_claim WHERE place_of_service_code IS DISTINCT FROM '81'""",
    "dispensings": """
        SELECT patient_id AS person_id, dispensing_date AS date, ndc_code AS drug, quantity, days_supply
        FROM pharmacy_claim""",
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("tuva", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--no-drugs", action="store_true")
options = parser.parse_args()
options.out.mkdir()
with duckdb.connect() as database:
    for name in ("eligibility", "medical_claim", "pharmacy_claim"):
        database.read_csv(str(options.tuva / f"{name}.csv*"), all_varchar=True).create_view(name)
    for name, query in PLAIN.items():
        if not (name == "dispensings" and options.no_drugs):
            database.sql(query).write_parquet(str(options.out / f"{name}.parquet"))
