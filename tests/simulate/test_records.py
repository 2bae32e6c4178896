import pandas as pd
import pytest

import nephrisk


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


@pytest.mark.parametrize("table", ["labs", "diagnoses", "procedures", "kidney_replacement"])
def test_nothing_is_recorded_before_birth_or_after_death(plain, table):
    rows = plain[table].merge(plain["persons"], on="person_id")
    assert len(rows) == len(plain[table]) > 0
    assert (rows.date >= rows.birth_date).all()
    assert not (rows.date > rows.death_date).any()


def test_omop_rows_point_at_their_own_visits_and_known_concepts():
    omop = nephrisk.simulate_records(300, layout="omop")
    visits = omop["visit_occurrence"].set_index("visit_occurrence_id")
    for table, date, concept in [
        ("measurement", "measurement_date", "measurement_concept_id"),
        ("condition_occurrence", "condition_start_date", "condition_source_concept_id"),
        ("procedure_occurrence", "procedure_date", "procedure_source_concept_id"),
    ]:
        rows = omop[table]
        own = visits.loc[rows.visit_occurrence_id]
        assert (list(own.person_id), list(own.visit_start_date)) == (list(rows.person_id), list(rows[date]))
        assert rows[concept].isin(omop["concept"].concept_id).all()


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
    [("--layout", "fhir", "plain or omop"), ("--format", "xlsx", "csv or parquet"), ("--n", 10**7, "1 to 500,000")],
)
def test_a_wrong_option_writes_nothing(cli, tmp_path, option, value, message):
    result = cli("simulate", "records", option, value, "--out", tmp_path / "records")
    assert result.code == 2
    assert message in result.err
    assert not any(tmp_path.iterdir())
