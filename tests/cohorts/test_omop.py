"""OMOP's own ways of saying things, on every engine."""

from datetime import date

import pandas as pd
import pytest
from engines import write_folder
from patients import PERIOD, by_id, matches, on, table

import nephrisk
from nephrisk.records.history import INPATIENT, OUTPATIENT, as_date
from nephrisk.records.reading import open_records
from nephrisk.records.site_map import read_site_map

EGFR, ACR, DIPSTICK, URINE_CREATININE = 40764999, 3034485, 3014051, 3017250
ML_MIN, MG_G, MG_MMOL, LESS_THAN = 720870, 8723, 44777612, 4171756
CLINIC, WARD = 1, 2  # visits, whose concepts are known only through concept_ancestor
BIG = 2**63 - 1
PEOPLE = [BIG, BIG - 1, -5, 4, 5, 6, 7, 8, 11, 9, 10]


def measured(
    person, day, concept, number=None, unit=None, *, sign=None, answer=None, source=None, text=None, visit=CLINIC
):
    return (person, day, concept, number, unit, sign, answer, source, text, visit)


def omop():
    measurements = [measured(person, day, EGFR, 40, ML_MIN) for person in PEOPLE for day in (900, 1000)]
    measurements += [measured(person, 10, ACR, 30, MG_G) for person in PEOPLE if person != 5] + [
        measured(BIG, 20, ACR, 3, MG_MMOL, sign=LESS_THAN),
        measured(BIG, 950, EGFR, 90, ML_MIN, visit=WARD),
        measured(BIG, 950, URINE_CREATININE, 0.5, 8840, source="creatinine"),
        measured(BIG - 1, 20, 0, 50, MG_G, source="14959-1"),
        measured(-5, 20, 900, 8, MG_G, text="<8"),
        measured(4, 20, 0, 60, MG_G, source="UACR"),
        measured(5, 20, DIPSTICK, answer=901),
    ]
    conditions = [
        (BIG, 5, 902, None, None, WARD),
        (BIG - 1, 5, 4024659, None, None, WARD),
        (-5, 5, 0, "whatever", 903, CLINIC),
        (4, 5, 0, "I509   ", 0, CLINIC),
        (5, 5, 0, "V420", 904, CLINIC),
    ]
    concepts = [
        (0, "No matching concept", "None", "No matching concept", ""),
        (900, "ACR", "LOINC", "30000-4", ""),
        (901, "1+", "LOINC", "LA11841-6", ""),
        (903, "Heart failure", "ICD9CM", "428.0", ""),
        (904, "Car crash", "ICD10", "V42.0", ""),
        (905, "Monthly care", "CPT4", "90960", ""),
        (907, "lisinopril", "RxNorm", "29046", "Ingredient"),
    ]
    ancestors = [(201820, 902), (201820, 4024659), (9202, 801), (9201, 802), (907, 906)]
    periods = [(7, 0, 1200), (7, 1500, 3000), (8, 0, 1200), (8, 1201, 2500), (9, 0, 999)]
    periods += [(10, 0, 999), (10, 1001, 3000), (11, 0, 500), (11, 1000, 2000)]
    person = {"person_id": int}
    return {
        "person": table(
            [(each, 8507, 1940, *((3, 15) if each == BIG else (None, None))) for each in PEOPLE],
            **person,
            gender_concept_id=int,
            year_of_birth=int,
            month_of_birth=int,
            day_of_birth=int,
        ),
        "death": table([(4, 1500), (4, 1502)], **person, death_date=date),
        "observation_period": table(
            periods, **person, observation_period_start_date=date, observation_period_end_date=date
        ),
        "visit_occurrence": table(
            [(BIG, CLINIC, 801, 0), (BIG, WARD, 802, 5)],
            **person,
            visit_occurrence_id=int,
            visit_concept_id=int,
            visit_start_date=date,
        ),
        "measurement": table(
            measurements,
            **person,
            measurement_date=date,
            measurement_concept_id=int,
            value_as_number=float,
            unit_concept_id=int,
            operator_concept_id=int,
            value_as_concept_id=int,
            measurement_source_value=str,
            value_source_value=str,
            visit_occurrence_id=int,
        ),
        "condition_occurrence": table(
            conditions,
            **person,
            condition_start_date=date,
            condition_concept_id=int,
            condition_source_value=str,
            condition_source_concept_id=int,
            visit_occurrence_id=float,
        ),
        "observation": table([(6, 1100, 905)], **person, observation_date=date, observation_concept_id=int),
        "drug_exposure": table(
            [(4, 10, 906, 30, 60)],
            **person,
            drug_exposure_start_date=date,
            drug_concept_id=int,
            days_supply=int,
            quantity=float,
        ),
        "drug_strength": table(
            [(906, 907, 20, 8576)],
            drug_concept_id=int,
            ingredient_concept_id=int,
            amount_value=float,
            amount_unit_concept_id=int,
        ),
        "concept": table(
            concepts, concept_id=int, concept_name=str, vocabulary_id=str, concept_code=str, concept_class_id=str
        ),
        "concept_ancestor": table(ancestors, ancestor_concept_id=int, descendant_concept_id=int),
    }


EXPECTED = {
    "all 64 bits of an id; an operator; a descendant": (BIG, {"acr_mg_g": 1.5 * 8.84, "diabetes": 1}),
    "a full birth date": (BIG, {"age": (date(2014, 9, 27) - date(1940, 3, 15)).days / 365.25}),
    "a year of birth alone": (4, {"age": (date(2014, 9, 27) - date(1940, 7, 1)).days / 365.25}),
    "LOINC as a source value; diabetes of pregnancy": (BIG - 1, {"acr_mg_g": 50, "diabetes": 0}),
    "a concept from the vocabulary; a sign in the source; a source concept": (-5, {"acr_mg_g": 4, "cvd": 1}),
    "a local code; a padded source code; the first death": (4, {"acr_mg_g": 60, "cvd": 1, "status": 2, "days": 500}),
    "a grade as a concept; a code in its own system": (5, {"acr_mg_g": 66.55975, "status": 0}),
    "ESKD care filed under observation": (6, {"status": 1, "days": 100}),
    "a gap between periods ends follow-up": (7, {"days": 200}),
    "periods that touch are one": (8, {"days": 1500}),
    "someone who is back by the index": (11, {"days": 1000}),
}


@pytest.fixture(scope="module")
def place(engine):
    return engine.load(omop())


@pytest.fixture(scope="module")
def rows(place):
    return by_id(nephrisk.cohort(**place, **PERIOD, site_map={"tests": {"uacr": "acr"}}).table)


@pytest.mark.parametrize("name", EXPECTED)
def test_omop(rows, name):
    person, expected = EXPECTED[name]
    assert matches(rows[str(person)], expected, rel=1e-6), rows[str(person)]


def test_no_entry_while_away_whether_or_not_they_come_back(rows):
    assert set(rows) == set(map(str, PEOPLE[:-2]))


@pytest.mark.slow
def test_drugs_visits_and_enrollment(place):
    with open_records(place["records"], schemas=[place["schema"]] if "schema" in place else []) as records:
        rows = records.source.rows
        assert rows(records.dispensings().select("* EXCLUDE (person_id, person_number, day)")) == [
            {"drug": "lisinopril", "daily_dose_mg": 40, "days_supply": 30, "quantity": 60}
        ]
        assert sorted(row["setting"] for row in rows(records.visits())) == [OUTPATIENT, INPATIENT]
        assert sum(row["end_day"] - row["start_day"] for row in rows(records.enrollment())) == 6198 + 4498


def test_deaths_and_periods_are_not_lost_by_their_ids(tmp_path):
    periods = {"observation_period_start_date": date, "observation_period_end_date": date}
    tables = omop() | {
        "death": table([(4, 1500)], person_id=float, death_date=date),
        "observation_period": table([("0007", 0, 1200)], person_id=str, **periods),
    }
    with open_records(write_folder(tables, tmp_path, "parquet")) as records:
        assert as_date(records.persons.deaths.span[1]) == on(1500)
        with pytest.raises(nephrisk.InputError, match="rows of observation_period are unusable"):
            records.absences()
    tables["death"] = table([("004", 1500)], person_id=str, death_date=date)
    with pytest.raises(nephrisk.InputError, match="rows of death are unusable"):
        nephrisk.cohort(write_folder(tables, tmp_path, "parquet"))


@pytest.mark.slow
def test_periods_that_would_hide_deaths_are_refused(duck):
    tables = omop() | {"death": table([(person, 2900) for person in PEOPLE], person_id=int, death_date=date)}
    periods = [(person, 0, 2890) for person in PEOPLE]
    tables["observation_period"] = table(
        periods, person_id=int, observation_period_start_date=date, observation_period_end_date=date
    )
    site_map = {"tests": {"UACR": "acr"}}
    with pytest.raises(nephrisk.InputError, match='"UACR" ='):
        nephrisk.cohort(**duck.load(tables), **PERIOD)
    with pytest.raises(nephrisk.InputError, match='observation_periods = "ignore"'):
        nephrisk.cohort(**duck.load(tables), **PERIOD, site_map=site_map)
    site_map["observation_periods"] = "ignore"
    assert nephrisk.cohort(**duck.load(tables), **PERIOD, site_map=site_map).table["death"].all()


@pytest.mark.slow
def test_simulated_records_give_one_cohort_in_every_layout(tmp_path):
    built = []
    for layout, suffix in [("plain", "csv"), ("omop", "csv"), ("omop", "parquet")]:
        nephrisk.simulate_records(1500, 1, tmp_path / (layout + suffix), layout=layout, format=suffix)
        built.append(nephrisk.cohort(tmp_path / (layout + suffix), egfr=2021).table)
    assert len(built[0]) > 800
    assert built[0]["simulated"].all()
    assert (built[0]["egfr_2009"] < built[0]["egfr"]).mean() > 0.8
    for other in built[1:]:
        pd.testing.assert_frame_equal(other, built[0])


@pytest.mark.slow
def test_procedures_in_an_unknown_system_are_not_lost_unseen(tmp_path):
    columns = {"procedure_date": date, "procedure_concept_id": int, "procedure_source_value": str}
    tables = omop() | {
        "procedure_occurrence": table([(4, 1500 + n, 0, "M01.3") for n in range(5)], person_id=int, **columns)
    }
    folder = write_folder(tables, tmp_path, "parquet")

    def transplants(**site_map):
        with open_records(folder, read_site_map(site_map)) as records:
            events = records.events(["kidney_transplant"])
            return len(records.source.rows(events.filter("person_id = 4")))

    with pytest.raises(nephrisk.InputError, match=r'(?s)Unknown code system.*"procedure_occurrence" = '):
        transplants()
    assert transplants(systems={"procedure_occurrence": "ignore"}) == 0
    assert (
        transplants(systems={"procedure_occurrence": "opcs4"}, codes={"kidney_transplant": {"opcs4": ["M01.3"]}}) == 5
    )
    tables["procedure_occurrence"] = table([(4, 1500, 0, "5569")], person_id=int, **columns)
    write_folder(tables, tmp_path, "parquet")
    assert transplants(systems={"procedure_occurrence": "icd9"}) == 1
