import re

import duckdb
import pandas as pd
import pytest
from engines import PASSWORD, write_folder
from patients import PERIOD, Patient, diagnosis, egfr, lab, on, plain, procedure

import nephrisk
from nephrisk.tables import read_table

RECORDS = [*egfr({0: 80, 900: 40, 1000: 38, 2500: 30}), lab("acr", 950, 30)]
IDS = ["007", "7", "9223372036854775807", "=1+1", "fv"]
PEOPLE = {name: Patient(RECORDS, died=2000) for name in IDS} | {"untested": Patient()}


def test_command_writes_the_cohort_and_what_goes_beside_it(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    records, out = write_folder(plain(PEOPLE), tmp_path / "records [1]"), tmp_path / "out" / "cohort.csv"
    done = cli("cohort", records, "--out", out)
    assert done.code == 0, done.err
    assert f"Entry from 2014-01-01, study end {on(2000)}" in done.out
    assert list(read_table(out).cells["id"].to_pylist()) == IDS
    assert sorted(path.name for path in out.parent.iterdir()) == [
        "cohort.csv",
        "cohort_account.csv",
        "cohort_flow.csv",
        "cohort_flow.html",
        "cohort_flow.svg",
    ]
    assert list(pd.read_csv(out.parent / "cohort_flow.csv")["remaining"]) == [5] * 9
    assert "<title>From the records to the cohort</title>" in (out.parent / "cohort_flow.svg").read_text()
    assert "<img" in (out.parent / "cohort_flow.html").read_text()
    assert not list(scratch.iterdir())

    again = cli("cohort", records, "--out", out)
    assert (again.code, "--force" in again.err) == (2, True)
    assert "never replaced" in cli("cohort", records, "--out", records / "labs.csv", "--force").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--egfr", "2012"], "2009 or 2021"),
        (["--study-end", "01/02/2020"], "YYYY-MM-DD"),
        (["--dates", "british"], "day-first"),
        (["--max-unusable", "20"], "max_unusable"),
        (["--map", "nowhere.toml"], "no map file"),
        (["--memory", "0"], "gigabytes"),
        (["--entry-start", "2030-01-01"], "nobody can enter"),
    ],
)
def test_bad_options(cli, tmp_path, options, message):
    done = cli("cohort", write_folder(plain(PEOPLE), tmp_path / "records"), "--out", tmp_path / "c.csv", *options)
    assert (done.code, message in done.err) == (2, True), done.err


@pytest.mark.slow
def test_a_duckdb_file_with_labs_alone_gives_blank_diseases_and_cautions(tmp_path):
    with duckdb.connect(path := tmp_path / "records.duckdb") as database:
        for name in ("persons", "labs"):
            database.from_arrow(plain(PEOPLE)[name]).create(name.upper())
    before = path.read_bytes()
    built = nephrisk.cohort(path, **PERIOD)
    assert list(built.table["id"]) == IDS
    assert built.table[["diabetes", "cvd"]].isna().all(axis=None)
    assert any("kidney failure understated" in caution for caution in built.cautions)
    assert path.read_bytes() == before


@pytest.mark.slow
def test_feeds_that_end_early_and_codes_that_never_match_get_cautions(duck):
    people = {str(n): Patient([*RECORDS, diagnosis(0, "DE119", setting="inpatient")], died=2000) for n in range(20)}
    place = duck.load(plain(people))
    for study_end, expected in {2030: [], 2031: ["deaths"], 2531: ["lab results", "deaths"]}.items():
        cautions = nephrisk.cohort(**place, study_end=on(study_end)).cautions
        assert re.findall(r"goes on after the ([a-z ]+) end,", " ".join(cautions)) == expected
    assert any("may not match the built-in lists" in caution for caution in cautions)


@pytest.mark.parametrize("place", ["mysql://me:s3cret@/x", "postgresql:/me:s3cret@/x", "dbname=x password=s3cret"])
def test_a_mistyped_url_is_not_repeated(cli, tmp_path, place):
    done = cli("cohort", place, "--out", tmp_path / "cohort.csv")
    assert (done.code, "s3cret" in done.err + done.out, "postgresql://" in done.err) == (2, False, True)


@pytest.mark.slow
def test_postgres_errors_hold_no_password_and_no_value(postgres, cli, tmp_path):
    def error(url, *options):
        done = cli("cohort", url, "--out", tmp_path / "cohort.csv", *options)
        assert (done.code, "s3cret" in done.err + done.out) == (2, False)
        return done.err

    assert "refused the user name or the password" in error(postgres.url.replace(PASSWORD, "s3cret"))
    assert "no such database" in error(postgres.url + "x")
    assert "%25" in error(postgres.url.replace(PASSWORD, "s3cret%zz"))
    assert "no tables in other" in error(postgres.url, "--schema", "other")
    assert "--schema" in error(postgres.url)

    schema = postgres.load(plain(PEOPLE))["schema"]
    with postgres.as_owner() as owner:
        owner.execute(f"ALTER TABLE {schema}.labs ALTER date TYPE text")
    assert list(nephrisk.cohort(postgres.url, schema=schema).table["id"]) == IDS
    with postgres.as_owner() as owner:
        owner.execute(f"UPDATE {schema}.labs SET date = '2014-02-31' WHERE test = 'acr'")
    said = error(postgres.url, "--schema", schema)
    assert ("labs.date" in said, "02-31" in said) == (True, False)
    with postgres.as_owner() as owner:
        owner.execute(f"REVOKE SELECT ON {schema}.persons FROM reader; GRANT INSERT ON {schema}.persons TO reader")
    assert "Ask for SELECT" in error(postgres.url, "--schema", schema)


def test_columns_of_persons_can_be_kept(duck):
    tables = plain(PEOPLE)
    ids = tables["persons"]["person_id"].to_pylist()
    for name in ("Hospital", "source"):
        tables["persons"] = tables["persons"].append_column(name, [[f"{name} of {each}" for each in ids]])
    built = nephrisk.cohort(**duck.load(tables), **PERIOD, person_columns="hospital,source")
    assert list(built.table["hospital"]) == [f"Hospital of {each}" for each in IDS]
    assert list(built.table["source"]) == [f"source of {each}" for each in IDS]
    assert set(built.table["acr_source"]) == {"acr"}
    for name in [*built.table.columns[:-2], "date_of_death"]:
        with pytest.raises(nephrisk.InputError, match="a name that the cohort uses"):
            nephrisk.cohort(**duck.load(tables), person_columns=name)


@pytest.mark.slow
@pytest.mark.parametrize(("code", "cautioned"), [("90960", False), ("99213", True)])
def test_kidney_failure_without_any_dialysis_gets_a_caution(duck, code, cautioned):
    failing = [*RECORDS, *egfr({1500: 8, 1600: 8}), *(procedure(day, code) for day in range(1700, 1900, 20))]
    built = nephrisk.cohort(**duck.load(plain({str(n): Patient(failing) for n in range(20)})), **PERIOD)
    assert (built.table["status"] == 1).all()
    assert any("starts dialysis" in caution for caution in built.cautions) == cautioned
    assert not built.has_departures


def test_a_registry_under_a_plural_name_is_not_lost(tmp_path):
    folder = write_folder(plain(PEOPLE), tmp_path)
    (tmp_path / "kidney_replacements.csv").write_text("person_id,date,kind\n")
    with pytest.raises(nephrisk.InputError, match="looks like the table kidney_replacement"):
        nephrisk.cohort(folder, **PERIOD)


def test_a_stray_result_under_an_unknown_name_does_not_stop_the_run(duck):
    built = nephrisk.cohort(
        **duck.load(plain({"1": Patient([*RECORDS, ("labs", 5, "UPCR 24", 9, "mg/g", "outpatient")])})), **PERIOD
    )
    assert len(built.table) == 1
    assert built.account.query("use == 'unusable'")[["item", "rows"]].to_numpy().tolist() == [["pcr", 1]]
