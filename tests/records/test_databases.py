"""What is copied from a database, and that it arrives unchanged."""

import ibis
import pandas as pd
import pytest
from patients import PERIOD, Patient, diagnosis, egfr, lab, plain
from pyarrow import parquet

import nephrisk
from nephrisk.records.reading import open_records
from nephrisk.records.site_map import read_site_map

RECORDS = [*egfr({0: 80, 900: 40, 1000: 38, 2500: 30}), lab("acr", 950, 30), diagnosis(5, "E11.9", setting="inpatient")]
PEOPLE = {"7": Patient(RECORDS, died=2000), "12": Patient(RECORDS)}
AWKWARD = ["O'Neil's", "a\\", '"', "{x}", "%s", "$1", "?", "two\nlines", "\\.", "µ"]


def test_only_the_tests_that_are_needed_leave_the_database():
    connection = ibis.duckdb.connect()
    others = [lab("HIV viral load", day, 50) for day in range(7)]
    for name, rows in plain({"7": Patient([*RECORDS, *others])}).items():
        connection.con.from_arrow(rows).create(name)
    with open_records(connection) as records:
        assert records.source.count(records.labs(["egfr", "acr"]).table) == 5
        copies = [parquet.read_table(file) for file in records.source.work.new_file("").parent.glob("*.parquet")]
        (results,) = (each for each in copies if "unit" in each.column_names)
        assert set(results["test"].to_pylist()) == {"egfr", "acr"}
        assert records.account.frame().query("reason == 'not needed'")["rows"].tolist() == [7]
    assert connection.con.sql("SELECT count(*) FROM labs").fetchall() == [(12,)]  # it is left open


def test_spellings_stay_text_in_queries(engine):
    results = [lab(spelling, 900 + at, 30 + at, "mg/g") for at, spelling in enumerate(AWKWARD)]
    place = engine.load(plain({"7": Patient(results)}))
    site_map = read_site_map({"tests": dict.fromkeys(AWKWARD, "acr")})
    with open_records(place["records"], site_map, schemas=[place["schema"]] if "schema" in place else []) as records:
        values = [row["value"] for row in records.source.rows(records.labs(["acr"]).table)]
    assert sorted(values) == list(range(30, 30 + len(AWKWARD)))


@pytest.mark.slow
def test_postgres_types_and_settings_give_the_cohort_of_plain_files(postgres, duck):
    tables = plain(PEOPLE)
    schema = postgres.load(tables)["schema"]
    with postgres.as_owner() as owner:
        owner.execute(
            f"""SET search_path = {schema};
            ALTER TABLE persons ALTER person_id TYPE numeric(18, 1) USING person_id::numeric, ALTER sex TYPE char(10);
            UPDATE persons SET death_date = coalesce(death_date, 'infinity');
            ALTER TABLE labs ALTER person_id TYPE char(8), ALTER date TYPE timestamp USING date + time '23:59',
                ALTER value TYPE numeric USING value::numeric;
            ALTER TABLE diagnoses ALTER person_id TYPE int USING person_id::int, ALTER code TYPE char(7)"""
        )
    url = f"{postgres.url}?options=-cDateStyle%3DGerman&client_encoding=LATIN1"
    expected = nephrisk.cohort(**duck.load(tables), **PERIOD).table
    assert (list(expected["diabetes"]), list(expected["death"])) == ([1, 1], [0, 1])
    pd.testing.assert_frame_equal(nephrisk.cohort(url, schema=schema, **PERIOD).table, expected)
    connection = ibis.connect(postgres.url)
    pd.testing.assert_frame_equal(nephrisk.cohort(connection, schema=schema, **PERIOD).table, expected)
    connection.disconnect()


def results_in(place, tests, **where):
    with open_records(place, **where) as records:
        return sorted(row["value"] for row in records.source.rows(records.labs(tests).table))


def test_a_database_that_ignores_case_loses_no_spelling():
    connection = ibis.duckdb.connect()
    results = [lab(name, 900 + at, 30 + at, "mg/g") for at, name in enumerate(["acr", "ACR", "Acr"])]
    alike = [lab(name, 900, 1, setting="problem_list") for name in ("serum creat", "Serum Creat")]
    for name, rows in plain({"7": Patient([*results, *alike])}).items():
        connection.con.from_arrow(rows).create(name)
    connection.con.execute("ALTER TABLE labs ALTER test TYPE VARCHAR COLLATE NOCASE")
    assert results_in(connection, ["acr", "creatinine"]) == [30, 31, 32]


@pytest.mark.slow
def test_postgres_cells_that_arrow_would_refuse(postgres):
    results = [lab("acr", day, day, "mg/g") for day in range(1, 61)]
    odd = [lab("acr", 61, "NaN", "mg/g"), lab("acr", 62, 5, "x" * 3_000_000)]
    schema = postgres.load(plain({"7": Patient([*results, *odd])}))["schema"]
    with postgres.as_owner() as owner:
        owner.execute(f"ALTER TABLE {schema}.labs ALTER value TYPE numeric(10, 2) USING value::numeric")
    assert results_in(postgres.url, ["acr"], schemas=[schema]) == list(range(1, 61))


@pytest.mark.slow
def test_a_query_that_fails_after_some_rows_stops_the_run_and_leaves_the_connection_usable(postgres):
    schema = postgres.load(plain(PEOPLE))["schema"]
    with postgres.as_owner() as owner:
        owner.execute(
            f"""SET search_path = {schema}; ALTER TABLE diagnoses RENAME TO stored;
            CREATE VIEW diagnoses AS
                SELECT person_id, date + 1 / (person_id::int - 12) AS date, code, system FROM stored;
            GRANT SELECT ON diagnoses TO reader"""
        )
    connection = ibis.connect(postgres.url)
    with pytest.raises(nephrisk.InputError, match=r"PostgreSQL could not run a query \(DivisionByZero\)"):
        nephrisk.cohort(connection, schema=schema, **PERIOD)
    assert connection.table("stored", database=schema).count().execute() == 2
    connection.disconnect()
