"""Small records of invented people that once gave a wrong cohort, each with its right result."""

from datetime import date
from pathlib import Path

import pytest

import nephrisk

RECORDS = Path(__file__).parents[1] / "data" / "records"
PERIOD = {"entry_start": "2014-01-01", "study_end": "2020-01-01"}


def built(name, **options):
    return nephrisk.cohort(RECORDS / name, **PERIOD | options)


def rows_of(cohort, item, reason):
    return cohort.account.query("item == @item and reason.str.contains(@reason)")["rows"].sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("acr-zero", {"acr_mg_g": 1200}),
        ("omop-concept-quotes", {"cvd": 1}),
        ("omop-history-of", {"cvd": 1}),
        ("omop-suspected-diagnosis", {"cvd": 0}),
        ("omop-unit-g-per-l", {"acr_mg_g": 337.4104}),
        ("omop-two-death-dates", {"status": 1, "time_years": 3.0}),
    ],
)
def test_the_one_person_enters(name, expected):
    (row,) = built(name).table[list(expected)].to_dict("records")
    assert row == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["omop-repeated-visit-id", "omop-test-within-stay"])
def test_a_test_in_hospital_is_no_index(name):
    cohort = built(name)
    assert cohort.table.empty
    assert rows_of(cohort, "creatinine", "") == 2


@pytest.mark.slow
def test_an_operator_that_contradicts_the_source_value():
    with pytest.raises(nephrisk.InputError, match="Both less than and more than a limit"):
        built("omop-operator-conflict")
    assert rows_of(built("omop-operator-conflict", max_unusable=1), "acr", "both less than") == 1


@pytest.mark.slow
def test_a_concept_that_is_named_as_creatinine_stops_the_run_until_it_is_mapped():
    with pytest.raises(nephrisk.InputError, match=r'"37392176" = "\.\.\."  # Serum creatinine level'):
        built("omop-snomed-labs")
    (row,) = built("omop-snomed-labs", site_map={"tests": {"37392176": "creatinine"}}).table.itertuples()
    assert (row.status, round(row.time_years, 2)) == (1, 1.92)


def test_a_placeholder_date_does_not_start_the_feed():
    cohort = nephrisk.cohort(RECORDS / "placeholder-date-1901")
    assert (cohort.entry_start, len(cohort.table)) == (date(2017, 1, 10), 0)
