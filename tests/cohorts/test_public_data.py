"""Row counts are those published with each data set."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import nephrisk
from nephrisk.records.history import EMERGENCY, INPATIENT, OUTPATIENT
from nephrisk.records.reading import open_records
from nephrisk.records.site_map import read_site_map

EXAMPLE = Path(__file__).parents[2] / "examples" / "mimic"


def rows_by(column, account):
    return dict(account.groupby(column)["rows"].sum())


@pytest.mark.slow
def test_synthea_omop(shared):
    built = nephrisk.cohort(shared / "data" / "synthea27nj_omop")
    assert rows_by("table", built.account) == {
        "person": 28,
        "measurement": 10_040,
        "condition_occurrence": 470,
        "procedure_occurrence": 1649,
        "observation": 8099,
        "visits": 56 + 13,  # those in hospital
    }
    assert rows_by("item", built.account).items() >= {"creatinine": 229 + 12, "acr": 25, "dipstick": 2 + 2}.items()
    # Its calcium is of whole blood, which the map would have to name.
    assert list(built.account.query("use == 'unusable'")["item"]) == ["calcium"]
    assert not built.simulated


@pytest.mark.slow
def test_other_omop_tables(shared):
    with open_records(shared / "data" / "synthea27nj_omop") as records:
        fetch = records.source.frame
        assert dict(fetch(records.visits())["setting"].value_counts()) == {
            OUTPATIENT: 1722,
            EMERGENCY: 56,
            INPATIENT: 13,
        }
        assert len(fetch(records.labs(["potassium"]).table)) == 229 + 12
        assert [len(fetch(records.dispensings())), len(fetch(records.enrollment()))] == [883, 28]
    with open_records(shared / "data" / "mimic4_demo_omop_nolabs") as records:
        assert 3589912774911670296 in {int(row["person_id"]) for row in records.source.rows(records.persons.table)}
        assert records.source.count(records.visits()) == 852
        assert records.source.count(records.events(["eskd"])) == 14


def test_omop_without_labs_says_so(shared, cli, tmp_path):
    done = cli("cohort", shared / "data" / "mimic4_demo_omop_nolabs", "--out", tmp_path / "cohort.csv")
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert "no table measurement, and so no laboratory results" in done.err


@pytest.mark.slow
def test_mimic_example(shared, tmp_path):
    mimic, records = shared / "data" / "mimic4_demo", tmp_path / "records"
    subprocess.run([sys.executable, EXAMPLE / "to_plain.py", mimic, records], check=True)
    built = nephrisk.cohort(records, site_map=EXAMPLE / "map.toml", entry_start="2100-01-01", study_end="2210-01-01")
    assert rows_by("table", built.account) == {
        "persons": 100,
        "labs": 107_727,
        "diagnoses": 4506,
        "procedures": 722 + 61,
    }
    tests = {"creatinine": 3003 + 5, "acr": 23, "pcr": 11 + 4, "dipstick": 339}
    assert rows_by("item", built.account).items() >= tests.items()
    assert len(built.table) > 0

    labs = pd.read_csv(mimic / "hosp" / "labevents.csv.gz", dtype={"subject_id": str}, parse_dates=["charttime"])
    taken = {
        (row.subject_id, row.charttime.date()) for row in labs.query("itemid == 50912 and hadm_id.isna()").itertuples()
    }
    assert set(zip(built.table["id"], built.table["index_date"], strict=True)) <= taken
    with open_records(records, read_site_map(EXAMPLE / "map.toml")) as opened:
        assert opened.source.count(opened.labs(["potassium"]).table) == 3022 - 3 + 302
