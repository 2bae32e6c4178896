"""The cost of `worklist` on a simulated Bulk FHIR export.

python -m benchmarks.bulk_fhir [--millions 10] [--memory 2.5]

The people are those of benchmarks.cohort. Every result has an Encounter of its own, and the lines are in no order.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.cohort import MACROS, RESULTS_PER_PERSON, RUN_SQL, TABLES, measure
from nephrisk.records.workspace import MEMORY_GB

LAST_DAY = "2019-12-31"  # of the results; some courses of dialysis go on past it
RESOURCES_PER_PERSON = 1 + 2 * RESULTS_PER_PERSON + 5 + 0.4
ELEMENTS = """
CREATE MACRO coded(system, code) AS {coding: [{system: system, code: code}]};
CREATE MACRO meta() AS {versionId: '1', lastUpdated: '2020-01-01T00:00:00Z'};
CREATE MACRO subject(person) AS {reference: 'Patient/' || person};
CREATE MACRO at_nine(day) AS day || 'T09:00:00-05:00';
"""
RESOURCES = {
    "Patient": """person_id AS id, sex AS gender, birth_date AS birthDate, death_date AS deceasedDateTime
        FROM persons""",
    "Observation": """md5('o' || n) AS id, 'final' AS status, subject(person_id) AS subject,
        [coded('http://terminology.hl7.org/CodeSystem/observation-category', 'laboratory')] AS category,
        coded('http://loinc.org', test) AS code, {reference: 'Encounter/' || md5('e' || n)} AS encounter,
        at_nine(date) AS effectiveDateTime, if(number IS NULL, trim(concat(value, ' ', unit)), NULL) AS valueString,
        if(number IS NULL, NULL, {value: number, unit: unit, system: 'http://unitsofmeasure.org', code: unit})
            AS valueQuantity
        FROM (SELECT *, rowid AS n, try_cast(value AS DOUBLE) AS number FROM labs)""",
    "Encounter": """md5('e' || rowid) AS id, 'finished' AS status, subject(person_id) AS subject,
        {system: 'http://terminology.hl7.org/CodeSystem/v3-ActCode', code: if(setting = 'outpatient', 'AMB', 'IMP')}
            AS class,
        [{text: 'Laboratory'}] AS type, {start: at_nine(date), "end": at_nine(date)} AS period
        FROM labs""",
    "Condition": """md5('c' || rowid) AS id, subject(person_id) AS subject, date AS recordedDate,
        coded('http://hl7.org/fhir/sid/icd-10-cm', code) AS code FROM diagnoses""",
    "Procedure": """md5('p' || rowid) AS id, 'completed' AS status, subject(person_id) AS subject,
        coded('http://www.ama-assn.org/go/cpt', code) AS code, date AS performedDateTime FROM procedures""",
}


def write_export(folder, people):
    folder.mkdir()
    sizes = {"people": people, "rows": people * RESULTS_PER_PERSON}
    steps = [f"CREATE TABLE {name} AS {query.format(**sizes)}" for name, query in TABLES.items()]
    steps += [
        f"COPY (SELECT '{kind}' AS resourceType, meta() AS meta, {rest}) TO '{folder / kind}.ndjson' (FORMAT json)"
        for kind, rest in RESOURCES.items()
    ]
    measure("-c", RUN_SQL, folder.parent / "spill", MACROS + ELEMENTS + ";".join(steps))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, default=10)
    parser.add_argument("--memory", type=float, default=MEMORY_GB)
    options = parser.parse_args()
    people = round(options.millions * 1e6 / RESOURCES_PER_PERSON)
    with tempfile.TemporaryDirectory() as scratch:
        export, out = Path(scratch, "export"), Path(scratch, "list")
        write_export(export, people)
        size = sum(file.stat().st_size for file in export.iterdir())
        print(
            f"{people * RESOURCES_PER_PERSON:,.0f} resources of {people:,} people, in {size / 1e9:.1f} GB", flush=True
        )
        command = ["worklist", export, "--model", "kfre-uk", "--as-of", LAST_DAY, "--memory", options.memory]
        seconds, peak = measure("-m", "nephrisk", *command, "--out", out)
        listed = (out / "worklist.csv").read_bytes().count(b"\n") - 1
        print(f"{listed:,} patients listed, in {seconds:.0f} s of CPU time and at most {peak:.2f} GB")


if __name__ == "__main__":
    main()
