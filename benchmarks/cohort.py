"""The cost of `cohort` and `worklist` on simulated records, beside DuckDB merely sorting the labs by person and date.

python -m benchmarks.cohort [--millions 10 100] [--format parquet|csv] [--commands cohort dynamic worklist]

Each person has 50 results over 12 years, in no order. Ids and values are text, in mixed units. Nearly every result
is one that the cohort needs, and half of the people have kidney disease, so little is thrown away early.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import run
from nephrisk.records.workspace import MEMORY_GB

RESULTS_PER_PERSON = 50
# Each command's words, its --out, and the table in that.
COMMANDS = {
    "cohort": (["cohort"], "cohort.csv", ""),
    "dynamic": (["cohort", "--study", "dynamic"], "landmarks.csv", ""),
    "worklist": (["worklist", "--model", "kfre-uk"], "list", "worklist.csv"),
}
# Uniform from 0 to 1, the same on every run.
MACROS = """
CREATE MACRO u(key, salt) AS (hash(key * 64 + salt) % 1000003) / 1000003;
CREATE MACRO id(person) AS lpad(CAST(person AS VARCHAR), 10, '0');
CREATE MACRO some_day(share) AS DATE '2008-01-01' + CAST(share * 4383 AS INTEGER);
"""
TABLES = {
    "persons": """
        SELECT id(i) AS person_id, DATE '1925-01-01' + CAST(u(i, 1) * 16000 AS INTEGER) AS birth_date,
            if(u(i, 2) < 0.5, 'female', 'male') AS sex,
            if(u(i, 3) < 0.3, some_day(0.5 + u(i, 4) / 2), NULL) AS death_date
        FROM range({people}) t(i)""",
    "labs": """
        WITH drawn AS (
            SELECT i, hash(i) % {people} AS person, u(i, 5) AS time, u(i, 6) AS kind, u(i, 7) < 0.4 AS si,
                if(u(person, 8) < 0.5, 0.8, 0.9 + time * 3 * u(person, 9)) * (0.9 + 0.2 * u(i, 10)) AS creatinine,
                exp(7 * u(i, 11)) AS acr
            FROM range({rows}) t(i))
        SELECT id(person) AS person_id, some_day(time) AS date,
            CASE WHEN kind < 0.8 THEN '2160-0' WHEN kind < 0.9 THEN '9318-7' WHEN kind < 0.95 THEN '20454-5'
                ELSE '2823-3' END AS test,
            CASE WHEN kind < 0.8 THEN CAST(if(si, round(creatinine * 88.4), round(creatinine, 2)) AS VARCHAR)
                WHEN kind < 0.9 THEN if(acr < 3, '<3', CAST(round(if(si, acr / 8.84, acr), 1) AS VARCHAR))
                WHEN kind < 0.95 THEN ['negative', 'trace', '1+', '2+'][1 + i % 4] ELSE '4.4' END AS value,
            CASE WHEN kind < 0.8 THEN if(si, 'umol/L', 'mg/dL') WHEN kind < 0.9 THEN if(si, 'mg/mmol', 'mg/g')
                WHEN kind >= 0.95 THEN 'mmol/L' END AS unit,
            if(u(i, 12) < 0.85, 'outpatient', 'inpatient') AS setting
        FROM drawn""",
    "diagnoses": """
        SELECT id(hash(i) % {people}) AS person_id, some_day(u(i, 13)) AS date,
            if(u(i, 14) < 0.1, ['E11.9', 'I50.9', 'J449', 'C18.9'][1 + i % 4], 'M' || (100 + i % 900)) AS code,
            'icd10' AS system, if(u(i, 15) < 0.8, 'outpatient', 'inpatient') AS setting
        FROM range({people} * 5) t(i)""",
    "procedures": """
        SELECT id(i // 40 * 100) AS person_id, some_day(u(i // 40, 16)) + CAST(i % 40 * 3 AS INTEGER) AS date,
            '90935' AS code, 'cpt' AS system, 'outpatient' AS setting
        FROM range({people} // 100 * 40) t(i)""",
}
# With the cohort's own limit on memory. Skipping all rows but the last makes it sort them all, and write none.
RUN_SQL = f"""
import sys, duckdb
settings = dict(memory_limit="{MEMORY_GB}GB", temp_directory=sys.argv[1], preserve_insertion_order=False)
duckdb.connect(config=settings).execute("SET enable_progress_bar = false;" + sys.argv[2]).fetchall()
"""


def measure(*arguments):
    """CPU seconds and peak gigabytes of Python run with these arguments."""
    cost = run(sys.executable, *arguments, env={})
    return cost.cpu_seconds, cost.gigabytes


def write_records(folder, rows, suffix):
    folder.mkdir()
    for name, query in TABLES.items():
        filled = query.format(rows=rows, people=rows // RESULTS_PER_PERSON)
        measure("-c", RUN_SQL, folder.parent / "spill", f"{MACROS} COPY ({filled}) TO '{folder / name}.{suffix}'")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--commands", choices=COMMANDS, nargs="+", default=list(COMMANDS))
    options = parser.parse_args()
    print("| Lab rows | Command | Rows written | CPU s | Peak GB | Sort, CPU s | Against the sort |")
    print("|---:|---|---:|---:|---:|---:|---:|")
    for millions in options.millions:
        with tempfile.TemporaryDirectory() as scratch:
            rows, records = millions * 1_000_000, Path(scratch, "records")
            write_records(records, rows, options.format)
            sort = f"FROM '{records}/labs.{options.format}' ORDER BY person_id, date OFFSET {rows - 1}"
            sort_seconds, _ = measure("-c", RUN_SQL, Path(scratch, "spill"), sort)
            for name in options.commands:
                words, out, table = COMMANDS[name]
                seconds, peak = measure("-m", "nephrisk", *words, records, "--out", Path(scratch, out))
                written = Path(scratch, out, table).read_bytes().count(b"\n") - 1
                print(
                    f"| {rows:,} | {name} | {written:,} | {seconds:.1f} | {peak:.2f} | {sort_seconds:.1f} "
                    f"| {seconds / sort_seconds:.1f}× |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
