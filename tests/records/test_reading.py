"""Records as people really save them, and what is wrong with them."""

import gzip
import os
import re
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from engines import write_folder
from patients import Patient, diagnosis, lab, plain, table

from nephrisk.errors import InputError
from nephrisk.records.history import NEVER, as_date
from nephrisk.records.reading import Records, open_records
from nephrisk.records.site_map import read_site_map
from nephrisk.tables import is_simulated, read_table

PERSONS = "person_id,birth_date,sex,death_date\n007,1940-03-25,F,\n7,1950-01-13,male,NA\n"
HEADER = "person_id,date,test,value,unit,setting\n"
LABS = HEADER + "007,2020-01-02,creatinine,1.5,mg/dL,outpatient\n7,2020-01-31,2160-0,132.6,µmol/L,Outpatient\n"
CLEAN = [("007", date(2020, 1, 2), 1.5), ("7", date(2020, 1, 31), 1.5)]


def with_ids(records, tests):
    return records.labs(tests).table.join(records.persons.table, "person_number")


def results(folder, files, wanted=("creatinine",), **site_map):
    for name, content in ({"persons.csv": PERSONS} | files).items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with open_records(folder, read_site_map(site_map)) as records:
        rows = records.source.rows(with_ids(records, wanted))
    return sorted((row["person_id"], as_date(row["day"]), round(row["value"], 9)) for row in rows)


def dated(first, second):
    return LABS.replace("2020-01-02", first).replace("2020-01-31", second)


SAVED = {
    "gzipped, in capitals": {"LABS.CSV.gz": gzip.compress(LABS.upper().replace("Μ", "U").encode())},  # noqa: RUF001
    "German Excel": {
        "labs.csv": LABS.replace(",", ";")
        .replace(".", ",")
        .replace("2020-01-02", "02.01.2020 08:15")
        .replace("2020-01-31", "31.01.2020")
        .replace("\n", "\r\n")
        .encode("cp1252")
    },
    "UTF-16 with a title": {
        "labs.txt": ("Lab extract\n\n" + LABS.replace(",", "\t") + "\t\t\t\t\t\n").encode("utf-16")
    },
    "Windows, with its first µ after a megabyte": {
        "labs.csv": LABS.replace("\n7,", "\n" + "7,2020-01-02,sodium,140,mmol/L,outpatient\n" * 30_000 + "7,").encode(
            "cp1252"
        )
    },
    "every cell wrapped": {"labs.csv": HEADER + re.sub("[^,\n]+", r'="\g<0>"', LABS.removeprefix(HEADER))},
    "every cell behind an apostrophe": {"labs.csv": HEADER + re.sub("[^,\n]+", r"'\g<0>", LABS.removeprefix(HEADER))},
    "words with periods, in full width": {
        "labs.csv": LABS.replace("Outpatient", "outpatient.").replace("creatinine,1", "\uff43reatinine.,\uff11"),
        "persons.csv": PERSONS.replace("F", "\uff26").replace("male", "Male."),
    },
    "flags beside the values": {"labs.csv": LABS.replace("1.5", "1.5 H").replace("132.6", "132.6(HH)")},
    "birth dates that settle a death's, and an open end": {
        "labs.csv": LABS,
        "persons.csv": "person_id,birth_date,sex,death_date\n007,25/03/1940,F,01/02/2021\n7,13/01/1950,M,31DEC9999\n",
    },
    "beside Excel's lock": {"labs.csv": LABS, "~$labs.xlsx": "someone"},
    "mixed line ends, and a line of spaces": {"labs.csv": LABS.replace("\n", "\r\n  \n", 1)},
    "in parts, with other dates": {
        "labs/_SUCCESS": "",
        "labs/.checkpoints/a.csv": LABS,
        "labs/a.csv": HEADER + dated("01/02/2020", "").splitlines()[1],
        "labs/b.csv": HEADER + dated("", "1/31/2020").splitlines()[2],
    },
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_saved(tmp_path, name):
    assert results(tmp_path, SAVED[name]) == CLEAN


@pytest.mark.parametrize(
    ("files", "message", "site_map"),
    [
        ({"labs.csv": dated("02/01/2020", "2020-01-31")}, "labs.date could be day-first", {"dates": "day-first"}),
        ({"labs.csv": LABS.replace("mg/dL", "mg%")}, '"mg%" = "..."', {"units": {"creatinine": {"mg%": "mg/dl"}}}),
        ({"labs.csv": LABS.replace("mg/dL", "")}, "No unit", {"units": {"creatinine": {"": "mg/dL"}}}),
        ({"labs.csv": LABS.replace("Outpatient", "GP")}, '"GP" = "..."', {"settings": {"gp": "outpatient"}}),
        ({"labs.csv": LABS.replace("1.5", "high")}, "Text for a number", {"values": {"creatinine": {"High": "1.5"}}}),
        (
            {"labs.csv": LABS.replace("2160-0", "Creatinine (serum)")},
            r'"Creatinine \(serum\)" = "..."',
            {"tests": {"creatinine (serum)": "creatinine"}},
        ),
        (
            {"labs.csv": LABS + "7,2020-01-02,CREA2,90,mg/dL,op\n"},
            "looks like this test",
            {"tests": {"crea2": "ignore"}},
        ),
        ({"labs.csv": LABS.replace("value", "result")}, "no column value", {"columns": {"labs": {"value": "result"}}}),
        ({"labs.csv": LABS, "persons.csv": PERSONS.replace(",F,", ",2,")}, r"\[sexes\]", {"sexes": {"2": "female"}}),
    ],
)
@pytest.mark.slow
def test_the_message_leads_to_the_map_that_mends_it(tmp_path, files, message, site_map):
    with pytest.raises(InputError, match=message):
        results(tmp_path, files)
    assert results(tmp_path, files, **site_map) == CLEAN


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labs.csv": LABS.replace("1.5", "132.6")}, "Impossible value"),
        ({"labs.csv": LABS.replace("007", "07")}, "not among the persons"),
        ({"labs.csv": dated("1900-01-01", "2020-02-30")}, "No readable date"),
        ({"labs.csv": dated("13/01/2020", "01/31/2020")}, "both day-first and month-first"),
        ({"labs.csv": LABS + "007,2020-01-05,creatinine,132.6\n"}, "more or fewer in row 4"),
        ({"labs.csv.gz": gzip.compress(LABS.encode())[:-12]}, "not a whole gzip file"),
        ({"labs.parquet": LABS}, "Parquet file is damaged"),
        ({"labs.csv": LABS, "labs.parquet": ""}, "Remove one"),
        ({"labs.xlsx": ""}, "can't be read as Excel"),
        ({"labs.zip": ""}, "holds no table that can be read"),
        ({"labs/a.csv": LABS, "labs/b.parquet": ""}, "Save them all alike"),
        ({"Labs (1).csv": LABS}, r"Labs \(1\).csv looks like the table labs"),
        ({"labs.csv": LABS, "labs_2018_2019.csv": LABS}, "looks like the table labs"),
        ({"lab.csv": LABS}, "lab.csv looks like the table labs"),
        ({"labs.csv": LABS, "labs_2.csv": LABS}, "labs_2.csv looks like the table labs"),
        ({"labs.csv": dated("43832", "43861")}, r"(?s)Excel's count of days.*labs\.date"),
        ({"labs.csv": LABS.replace("creatinine", "")}, "No test named"),
        ({"labs.csv": LABS.replace("test,value", "a,b")}, r'(?s)test or value.*\ntest = "..."\nvalue = "..."'),
        ({"labs/a.csv": LABS, "labs/b.csv.zip": ""}, "has a file that is not CSV"),
        ({}, "no table labs"),
        ({"labs.csv": LABS, "persons.csv": PERSONS + "007,1941-03-25,F,\n"}, "one row a person"),
        ({"labs.csv": LABS, "persons.csv": PERSONS.replace("NA", "spring 2021")}, "dates of death are unusable"),
    ],
)
def test_faults_are_named_without_a_patients_values(tmp_path, files, message):
    with pytest.raises(InputError, match=message) as refused:
        results(tmp_path, files)
    assert not any(value in str(refused.value) for value in ("007", "132.6", "2020", "2021", "1941"))


def test_one_unusable_row_in_twenty_is_left_out_and_two_stop_the_run(tmp_path, caplog):
    good, bad = "7,2020-01-02,creatinine,1.5,mg/dL,outpatient\n", "7,2020-01-02,creatinine,lost,mg/dL,outpatient\n"
    assert len(results(tmp_path, {"labs.csv": HEADER + good * 19 + bad})) == 19
    assert "text for a number" in caplog.text
    with pytest.raises(InputError, match="More than 5% of the creatinine results"):
        results(tmp_path, {"labs.csv": HEADER + good * 18 + bad * 2})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1,234", "2.5", " <3 ", "1e3", "1 2", "NaN", "inf", "1d"], [2.5, 3, 1000, 1234]),
        (["1.234", "2,5", "≤0,5", "1.234,5"], [0.5, 2.5, 1234, 1234.5]),
        (["1,234", "25"], [25]),
        (["5,6 H", "1.234", "\uff17", "'8", '="9"', "2 low", "3 hours"], [2, 5.6, 7, 8, 9, 1234]),
    ],
)
def test_the_column_settles_its_decimal_mark(engine, values, expected):
    place = engine.load(plain({"1": Patient([lab("acr", 0, value) for value in values])}))
    schemas = [place["schema"]] if "schema" in place else []
    with open_records(place["records"], read_site_map({"max_unusable": 1}), schemas=schemas) as records:
        assert sorted(row["value"] for row in records.source.rows(records.labs(["acr"]).table)) == expected


@pytest.mark.slow
def test_a_long_gzip_file_that_is_cut_short_is_refused(tmp_path):
    rows = "".join(f"7,2020-01-02,creatinine,1.{number},mg/dL,outpatient\n" for number in range(60_000))
    whole = gzip.compress((HEADER + rows).encode(), 1)
    for kept in (len(whole) * 3 // 4, len(whole) - 4):
        with pytest.raises(InputError, match="not a whole gzip file"):
            results(tmp_path, {"labs.csv.gz": whole[:kept]})


def test_a_stray_date_does_not_move_the_start_of_the_feed(tmp_path):
    tables = plain({"1": Patient([lab("acr", day, 30) for day in [-15_000, *range(1500), 9000]])})
    with open_records(write_folder(tables, tmp_path)) as records:
        assert list(map(as_date, records.labs(["acr"]).feed("acr").span)) == [date(2012, 1, 1), date(2016, 2, 8)]


def test_a_slip_in_the_maps_columns_is_not_passed_over(tmp_path, caplog):
    assert results(tmp_path, {"labs.csv": LABS}, columns={"persons": {"end": "left"}}) == CLEAN
    assert "end in [columns.persons] is not read" in caplog.text
    with pytest.raises(InputError, match="no table people"):
        results(tmp_path, {}, columns={"people": {"end_date": "left"}})


def test_a_look_alike_counts_only_where_its_test_would(tmp_path):
    others = "7,2020-01-02,Creatinine POC,2,mg/dL,inpatient\n7,2020-01-02,K,4,mmol/L,outpatient\n"
    (tmp_path / "persons.csv").write_text(PERSONS)
    (tmp_path / "labs.csv").write_text(LABS + others, encoding="utf-8")
    with open_records(tmp_path) as records:
        assert len(records.source.rows(records.labs(["creatinine"], ["outpatient"]).table)) == 2


def test_a_tables_dates_settle_each_other(tmp_path):
    (tmp_path / "persons.csv").write_text("person_id,birth_date,sex,death_date\n7,01/13/1950,M,01/02/2021\n")
    with open_records(tmp_path) as records:
        assert as_date(records.persons.deaths.span[1]) == date(2021, 1, 2)


def spans(folder, *ends):
    (folder / "persons.csv").write_text(PERSONS)
    rows = "".join(f"7,2020-01-01,{end}\n" for end in ends)
    (folder / "enrollment.csv").write_text("person_id,start_date,end_date\n" + rows)
    with open_records(folder) as records:
        return [row["end_day"] for row in records.source.rows(records.enrollment())]


def test_an_open_end_however_it_is_written(tmp_path):
    ends = ["12/31/9999", "99991231", "31DEC9999", "31DEC9999:00:00:00", "12/31/2999", "9999-12-31", "2079-06-06", ""]
    assert spans(tmp_path, *ends) == [NEVER] * len(ends)
    with pytest.raises(InputError, match="No readable end_date"):
        spans(tmp_path, "45123")
    with pytest.raises(InputError, match="End_date before start_date"):
        spans(tmp_path, "2019-12-31")


@pytest.mark.parametrize(
    ("amounts", "expected"),
    [
        ([("1500,5", "30", "90,000"), ("", "NA", "1.200")], [(1500.5, 30, 90), (None, None, 1200)]),
        ([("1500.5", "30", "90,000"), ("nan", "1", "0.5")], [(1500.5, 30, 90000), (None, 1, 0.5)]),
        ([("80 MG", "30 days", "60 tabs"), ("", "(30)", "(60)")], [(80, 30, 60), (None, -30, -60)]),
        ([("", "30", "10 mL")], [(None, 30, 10)]),
        ([("1.000 mg", "30", "2,5 tabs")], [(1000, 30, 2.5)]),
        ([("80", "30", "90,000")], "values of quantity in dispensings"),
        ([("1 g", "30", "90")], "values of daily_dose_mg in dispensings"),
        ([("80", "1 month", "90")], "values of days_supply in dispensings"),
    ],
)
def test_the_amounts_of_dispensings(engine, amounts, expected):
    names = dict.fromkeys(["daily_dose_mg", "days_supply", "quantity"], str)
    rows = [(1, day, "losartan", *each) for day, each in enumerate(amounts)]
    fills = table(rows, person_id=int, date=date, drug=str, **names)
    place = engine.load({"persons": plain({"1": Patient()})["persons"], "dispensings": fills})
    with open_records(place["records"], schemas=[place["schema"]] if "schema" in place else []) as records:
        if isinstance(expected, str):
            with pytest.raises(InputError, match=expected):
                records.dispensings()
        else:
            found = records.source.rows(records.dispensings().order("day").select(*names))
            assert [tuple(row.values()) for row in found] == expected


def test_a_code_of_the_wrong_shape_is_unusable_and_shown_by_its_shape_alone(tmp_path):
    folder = write_folder(plain({"1": Patient([diagnosis(0, "Smith 250.40", "icd10")])}), tmp_path)
    with open_records(folder) as records, pytest.raises(InputError, match=r"look like:\n +AAAAA ###\.##"):
        records.events(["diabetes"])


def test_albumin_alone_is_not_passed_off_as_a_ratio(tmp_path):
    with pytest.raises(InputError, match="is no ratio to creatinine"):
        results(tmp_path, {"labs.csv": HEADER + "7,2020-01-02,acr,30,mg/L,outpatient\n"}, ["acr"])


def test_a_stray_death_does_not_move_the_end_of_the_feed(tmp_path):
    tables = plain({str(day): Patient(died=day) for day in [*range(1500), 25_000]})
    with open_records(write_folder(tables, tmp_path)) as records:
        assert as_date(records.persons.deaths.span[1]) == date(2016, 2, 8)


def test_a_map_of_values_leaves_stored_numbers_alone(tmp_path):
    tables = plain({"1": Patient([lab("creatinine", 0, None), lab("creatinine", 1, None)])})
    tables["labs"] = tables["labs"].set_column(3, "value", pa.array([1.234, None]))
    site_map = read_site_map({"values": {"creatinine": {"": "ignore"}}})
    with open_records(write_folder(tables, tmp_path, "parquet"), site_map) as records:
        assert [row["value"] for row in records.source.rows(records.labs(["creatinine"]).table)] == [1.234]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_map_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "map.toml").write_bytes('[units.creatinine]\r\n"µM" = "µmol/L"\r\n'.encode(encoding))
    assert read_site_map(tmp_path / "map.toml").units == {"creatinine": {"µm": "µmol/L"}}


def test_a_nan_in_parquet_is_missing(tmp_path):
    fills = table(
        [(1, 0, "losartan", 30), (1, 1, "losartan", "nan")], person_id=float, date=date, drug=str, quantity=float
    )
    tables = {"persons": plain({"1": Patient()})["persons"], "dispensings": fills}
    with open_records(write_folder(tables, tmp_path, "parquet")) as records:
        assert [row["quantity"] for row in records.source.rows(records.dispensings().order("day"))] == [30, None]


def test_a_time_with_a_zone_falls_on_its_day_in_utc_wherever_it_is_read(tmp_path, monkeypatch):
    connect = duckdb.connect
    monkeypatch.setattr(duckdb, "connect", lambda *a, **k: connect(*a, **k).execute("SET TimeZone = 'America/Denver'"))
    tables = plain({"1": Patient([lab("acr", 0, 30)])})
    tables["labs"] = tables["labs"].set_column(1, "date", pa.array([datetime(2020, 1, 1, tzinfo=UTC)]))
    with open_records(write_folder(tables, tmp_path, "parquet")) as records:
        assert [as_date(row["day"]) for row in records.source.rows(records.labs(["acr"]).table)] == [date(2020, 1, 1)]


def test_ids_stored_as_floats_are_refused_once_they_have_lost_digits(tmp_path):
    tables = plain({"1": Patient([lab("acr", 0, 30)])})
    tables["labs"] = tables["labs"].set_column(0, "person_id", pa.array([1.0]))
    with open_records(write_folder(tables, tmp_path, "parquet")) as records:
        assert [row["person_id"] for row in records.source.rows(with_ids(records, ["acr"]))] == ["1"]
    tables["labs"] = tables["labs"].set_column(0, "person_id", pa.array([2.0**60]))
    with (
        open_records(write_folder(tables, tmp_path, "parquet")) as records,
        pytest.raises(InputError, match="lost digits"),
    ):
        records.labs(["acr"])


@pytest.mark.slow
def test_code_lists_and_systems_can_be_a_sites_own(tmp_path):
    codes = [diagnosis(0, "C10..", "Read"), diagnosis(1, "E11.9"), diagnosis(2, "250", "DX9")]
    folder = write_folder(plain({"1": Patient(codes)}), tmp_path)
    with open_records(folder) as records, pytest.raises(InputError, match="Unknown code system"):
        records.events(["diabetes"])
    site_map = {"systems": {"dx9": "ICD-9"}, "codes": {"diabetes": {"read": ["C10.."], "icd9": ["250"]}}}
    with open_records(folder, read_site_map(site_map)) as records:
        assert sorted(as_date(row["day"]).day for row in records.source.rows(records.events(["diabetes"]))) == [1, 3]


def test_claims_tables_are_read_only_when_asked_for(tmp_path):
    tables = plain({"1": Patient()})
    tables["persons"] = tables["persons"].append_column("Region", pa.array(["north"]))
    tables["dispensings"] = table([(1, 0, "C09AA03", None)], person_id=int, date=date, drug=str, days_supply=int)
    tables["enrollment"] = table([(1, 0, None)], person_id=int, start_date=date, end_date=date)
    (write_folder(tables, tmp_path) / "labs.csv").write_bytes(b"\0")
    with open_records(tmp_path) as opened:
        records = Records(opened.source, ["region"])
        (person,), (drug,), (span,) = map(
            records.source.rows, [records.persons.table, records.dispensings(), records.enrollment()]
        )
        assert (person["region"], drug["drug"], drug["days_supply"], span["end_day"]) == (
            "north",
            "C09AA03",
            None,
            NEVER,
        )
        assert records.visits() is None


def test_duckdb_loads_no_extension_and_works_in_a_private_folder(tmp_path):
    with open_records(write_folder(plain({"1": Patient()}), tmp_path)) as records:
        settings = dict(records.source.work.connection.sql("SELECT name, value FROM duckdb_settings()").fetchall())
        assert settings["autoinstall_known_extensions"] == settings["autoload_known_extensions"] == "false"
        private = (tmp_path / settings["temp_directory"]).parent
        assert private.stat().st_mode & 0o077 == 0
    assert not private.exists()


def test_the_next_run_removes_a_killed_runs_working_files_but_not_a_live_ones(tmp_path, monkeypatch):
    folder, scratch = write_folder(plain({"1": Patient()}), tmp_path), tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with open_records(folder) as live:
        assert live.source.rows(live.persons.table)
        (own,) = scratch.iterdir()
        ended = subprocess.check_output([sys.executable, "-c", "import os; print(os.getpid())"], text=True).strip()
        killed = shutil.copytree(own, own.with_name(own.name.replace(f"-{os.getpid()}-", f"-{ended}-")))
        assert list(Path(killed).glob("*.parquet"))
        with open_records(folder):
            assert not Path(killed).exists()
        assert live.source.rows(live.persons.table)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("site_map", "message"),
    [
        ({"test": {}}, "unknown name"),
        ({"columns": {"labs": {"value": ""}}}, r"name for value in \[columns.labs\]"),
        ({"tests": {"X": "urea"}}, "not one of the tests"),
        ({"units": {"acr": {"x": "mg/L"}}}, "no unit of acr"),
        ({"systems": {"DX10": "..."}}, "no code system"),
        ({"codes": {"gout": {}}}, "no code list"),
        ({"codes": {"diabetes": {"icd10": ["."]}}}, "none blank"),
        ({"codes": {"diabetes": {"icd9": [250]}}}, "in quotes"),
        ({"codes": {"diabetes": {"icd10": ["E10-F1"]}}}, "must be alike"),
    ],
)
def test_mistakes_in_a_map(site_map, message):
    with pytest.raises(InputError, match=message):
        read_site_map(site_map)


@pytest.mark.parametrize(
    ("message", "text"),
    [("256 KiB", "#" * (2**18 + 1)), ("too deeply", "a = " + "[" * 9000), ("too deeply", "a" + ".a" * 9000 + " = 1")],
    ids=["size", "arrays", "keys"],
)
def test_the_limits_of_a_map_file(tmp_path, message, text):
    (tmp_path / "map.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_site_map(tmp_path / "map.toml")


@pytest.mark.parametrize(("word", "expected"), [("not recorded", False), ("0.0", False), ("No", False), ("yes", True)])
def test_records_are_simulated_where_a_table_would_be(tmp_path, word, expected):
    (tmp_path / "persons.csv").write_text(
        f"person_id,birth_date,sex,death_date,simulated\n7,1950-03-04,F,,{word}\n8,1951-03-04,F,,no\n"
    )
    with open_records(tmp_path) as records:
        assert records.persons.simulated == is_simulated(read_table(tmp_path / "persons.csv")) == expected
