from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import nephrisk
from nephrisk.clinical.lab_tests import BLOOD_TESTS, lab_test
from nephrisk.simulate.records.events import Events


@pytest.fixture(scope="module")
def plain():
    return nephrisk.simulate_records(2000, seed=1)


def test_records_have_real_life_mess(plain):
    labs, diagnoses = plain["labs"], plain["diagnoses"]
    assert {"mg/dL", "umol/L", "mg/g", "mg/mmol"} <= set(labs.unit)
    assert {"<3", ">60", "hemolyzed", "trace"} <= set(labs.value)
    assert set(labs.setting) == {"outpatient", "inpatient", "emergency"}
    assert 0.005 < labs.duplicated().mean() < 0.02
    assert {"E11.9", "E119", "250.00", "25000"} <= set(diagnoses.code)
    assert "90935" in set(plain["procedures"].code)
    assert plain["persons"].end_date.notna().mean() > 0.02


@pytest.mark.parametrize("table", ["labs", "diagnoses", "procedures", "kidney_replacement", "visits"])
def test_nothing_is_recorded_before_birth_or_after_death(plain, table):
    rows = plain[table].merge(plain["persons"], on="person_id")
    assert len(rows) == len(plain[table]) > 0
    assert (rows.date >= rows.birth_date).all()
    assert not (rows.date > rows.death_date).any()


def until(tables, day):
    """Plain records as an extract made on that day would have had them."""
    known = {name: table[table.date <= day] for name, table in tables.items() if name != "persons"}
    known["visits"] = known["visits"].assign(end_date=lambda t: t.end_date.where(t.end_date <= day, day))
    persons = tables["persons"][tables["persons"].person_id.isin(known["labs"].person_id)]
    dates = {name: persons[name].where(persons[name] <= day) for name in ("death_date", "end_date", "referred_date")}
    return known | {"persons": persons.assign(**dates)}


@pytest.mark.parametrize(("death", "kidney_failure"), [(5, 0), (0, 5)])
def test_records_up_to_a_day_are_the_same_whatever_happens_after_it(plain, death, kidney_failure):
    other = nephrisk.simulate_records(
        2000, seed=1, shift_from="2016-03-18", death_factor=death, kidney_failure_factor=kidney_failure
    )
    ours, theirs = until(plain, date(2016, 3, 17)), until(other, date(2016, 3, 17))
    for name in plain:
        assert theirs[name].equals(ours[name]), name
        assert not other[name].equals(plain[name])


@pytest.mark.parametrize("last_day", [date(2013, 7, 9), date(2021, 2, 3)])
def test_the_last_day_changes_nothing_before_it(plain, last_day):
    other = nephrisk.simulate_records(2000, seed=1, last_day=last_day)
    assert other["labs"].date.max() == last_day
    short, long = sorted([plain, other], key=lambda tables: len(tables["persons"]))
    for name, table in until(long, short["labs"].date.max()).items():
        assert table.equals(short[name]), name


def test_random_numbers_are_uniform_and_unrelated_across_people_days_purposes_and_seeds():
    person, day = np.divmod(np.arange(40_000), 200)
    draws = [
        Events(seed, person + later_person, day - 100 + later_day).uniform(purpose)
        for seed, later_person, later_day, purpose in [
            (0, 0, 0, "a"),
            (1, 0, 0, "a"),
            (0, 1, 0, "a"),
            (0, 0, 1, "a"),
            (0, 0, 0, "b"),
        ]
    ]
    assert min(kstest(each, "uniform").pvalue for each in draws) > 0.001
    assert np.abs(np.corrcoef(draws) - np.eye(5)).max() < 4 / np.sqrt(40_000)


@pytest.mark.parametrize(("name", "sign"), list(zip(BLOOD_TESTS, [1, 1, 1, -1, 1], strict=True)))
def test_blood_tests_agree_in_both_units_and_follow_the_kidneys(plain, name, sign):
    labs, test = plain["labs"], lab_test(name)
    rows = labs[labs.test.isin([name, *test.loinc])]
    rows = rows.assign(result=rows.value.astype(float) * rows.unit.astype(str).map(test.units))
    assert rows.result.between(*test.possible).all()
    assert 0.3 < rows.person_id.nunique() / 2000 < 0.85
    first, second = rows.groupby("unit", observed=True).result.mean()
    assert first == pytest.approx(second, rel=0.02)
    both = rows.merge(labs[labs.test == "62238-1"].query("value != '>60'"), on=["person_id", "date"])
    assert sign * both.result.corr(both.value_y.astype(float)) > 0.15


def test_omop_rows_point_at_their_own_visits_and_known_concepts():
    omop = nephrisk.simulate_records(300, layout="omop")
    visits = omop["visit_occurrence"].set_index("visit_occurrence_id")
    for table, when, concept in [
        ("measurement", "measurement_date", "measurement_concept_id"),
        ("condition_occurrence", "condition_start_date", "condition_source_concept_id"),
        ("procedure_occurrence", "procedure_date", "procedure_source_concept_id"),
    ]:
        rows = omop[table]
        own = visits.loc[rows.visit_occurrence_id]
        assert list(own.person_id) == list(rows.person_id)
        days = rows[when].to_numpy()
        assert ((own.visit_start_date.to_numpy() <= days) & (days <= own.visit_end_date.to_numpy())).all()
        assert rows[concept].isin([0, *omop["concept"].concept_id]).all()  # 0 is OMOP's "no matching concept"

    hospital, plain = visits[visits.visit_concept_id != 9202], nephrisk.simulate_records(300)["visits"]
    hospital = hospital.assign(setting=hospital.visit_concept_id.map({9201: "inpatient", 9203: "emergency"}))
    columns = ["person_id", "visit_start_date", "visit_end_date", "setting"]
    assert hospital[columns].to_numpy().tolist() == plain.to_numpy().tolist()


@pytest.mark.parametrize("layout", ["plain", "omop"])
@pytest.mark.parametrize("n", [1, 3])
def test_a_few_people_are_enough(tmp_path, layout, n):
    tables = nephrisk.simulate_records(n, out=tmp_path / "records", layout=layout)
    assert len(tables["persons" if layout == "plain" else "person"]) == n


def test_the_command_marks_both_layouts_as_simulated(cli, tmp_path):
    assert cli("simulate", "records", "--n", 50, "--out", tmp_path / "plain").code == 0
    assert (pd.read_csv(tmp_path / "plain" / "persons.csv").simulated == 1).all()
    omop = cli("simulate", "records", "--n", 50, "--layout", "omop", "--format", "parquet", "--out", tmp_path / "omop")
    assert "50 simulated people" in omop.out
    assert "simulated by nephrisk" in pd.read_parquet(tmp_path / "omop" / "cdm_source.parquet").cdm_source_name[0]


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--layout", "fhir", "plain or omop"),
        ("--format", "xlsx", "csv or parquet"),
        ("--n", 10**7, "1 to 500,000"),
        ("--last-day", "2007-12-31", "from 2009-01-01"),
        ("--shift-from", "soon", "YYYY-MM-DD"),
        ("--death-factor", 1.4, "--shift-from"),
        ("--kidney-failure-factor", "nan", "from 0 to 5"),
    ],
)
def test_a_wrong_option_writes_nothing(cli, tmp_path, option, value, message):
    result = cli("simulate", "records", option, value, "--out", tmp_path / "records")
    assert result.code == 2
    assert message in result.err
    assert not any(tmp_path.iterdir())
