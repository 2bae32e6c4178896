"""What OMOP leaves to each site, as a few people and what should become of them, on every engine."""

from datetime import date

import pytest
from patients import PERIOD, by_id, matches, table

import nephrisk

EGFR, ACR, DIPSTICK, ML_MIN, MG_G = 40764999, 3020682, 3014051, 720870, 8723
OUTPATIENT, INPATIENT, INFARCTION, HISTORY_OF, FAMILY_HISTORY, SUSPECTED = (
    9202,
    9201,
    4329847,
    4214956,
    4167217,
    4219847,
)


def measured(day, concept=EGFR, number=40, unit=ML_MIN, *, visit=None, text=None, sign=None):
    return ("measurement", day, concept, number, unit, visit, text, sign)


def visit(number, concept, start, end):
    return ("visit_occurrence", number, concept, start, end)


def observed(concept, value, code=None):
    return ("observation", 5, concept, value, code)


def diagnosed(status):
    return ("condition_occurrence", 5, INFARCTION, status)


def period(start, end):
    return ("observation_period", start, end)


def died(day):
    return ("death", day)


BEFORE = [measured(900), measured(10, ACR, 30, MG_G)]
ENTERS = [*BEFORE, measured(1000)]
CASES = {
    "a result in no visit is an outpatient's": (ENTERS, {"index": 1000, "acr_mg_g": 30}),
    "unless it is dated within a stay": ([*ENTERS, visit(1, INPATIENT, 995, 1000)], None),
    "a result of a stay that ended 7 days before": (
        [*BEFORE, measured(1000, visit=2), visit(2, INPATIENT, 990, 993)],
        None,
    ),
    "8 days before, the visit is not its own": (
        [*BEFORE, measured(1000, visit=3), visit(3, INPATIENT, 990, 992)],
        {"index": 1000},
    ),
    "nor is another person's": ([*BEFORE, measured(1000, visit=1)], {"index": 1000}),
    "a visit that is listed twice is the stay": (
        [*BEFORE, measured(1000, visit=4), visit(4, OUTPATIENT, 1000, 1000), visit(4, INPATIENT, 1001, 1002)],
        None,
    ),
    "0 beside the source's bound": ([*ENTERS, measured(20, ACR, 0, MG_G, text="<3")], {"acr_mg_g": 1.5}),
    "0 alone": ([*ENTERS, measured(20, ACR, 0, MG_G)], {"acr_mg_g": 30}),
    "0 beside a grade": (
        [measured(900), measured(1000), measured(20, DIPSTICK, 0, 0, text="2+")],
        {"acr_mg_g": 337.4104},
    ),
    "signs that disagree": ([*ENTERS, measured(20, ACR, 3, MG_G, text="<3", sign=4172704)], {"acr_mg_g": 30}),
    "signs that agree": ([*ENTERS, measured(20, ACR, 3, MG_G, text="<3", sign=4171754)], {"acr_mg_g": 1.5}),
    "a history of infarction": ([*ENTERS, observed(HISTORY_OF, INFARCTION)], {"cvd": 1}),
    "a family history": ([*ENTERS, observed(FAMILY_HISTORY, INFARCTION, "Z86.73")], {"cvd": 0}),
    "a suspicion": ([*ENTERS, observed(SUSPECTED, None, "Z86.73")], {"cvd": 0}),
    "a code alone": ([*ENTERS, observed(0, None, "Z86.73")], {"cvd": 1}),
    "a final diagnosis": ([*ENTERS, diagnosed("Final")], {"cvd": 1}),
    "one that was ruled out": ([*ENTERS, diagnosed("Ruled out")], {"cvd": 0}),
    "observed for 730 days before the index": ([*ENTERS, period(270, 3000)], {"index": 1000}),
    "for 729": ([*ENTERS, period(271, 3000)], None),
    "a death 90 days after observation ends": ([*ENTERS, period(0, 1500), died(1590)], {"status": 2, "days": 590}),
    "91 days after": ([*ENTERS, period(0, 1500), died(1591)], {"status": 0, "days": 500}),
    "two dates of death": ([*ENTERS, died(1500), died(1600)], {"days": 500}),
    "a result between them": ([*ENTERS, died(1500), measured(1501), died(1600)], {"days": 600}),
    "a placeholder beside a date of death": ([*ENTERS, died(-15_340), died(1600)], {"days": 600}),
}
COLUMNS = {
    "measurement": {
        "measurement_date": date,
        "measurement_concept_id": int,
        "value_as_number": float,
        "unit_concept_id": int,
        "visit_occurrence_id": int,
        "value_source_value": str,
        "operator_concept_id": int,
    },
    "visit_occurrence": {
        "visit_occurrence_id": int,
        "visit_concept_id": int,
        "visit_start_date": date,
        "visit_end_date": date,
    },
    "observation": {
        "observation_date": date,
        "observation_concept_id": int,
        "value_as_concept_id": int,
        "observation_source_value": str,
    },
    "condition_occurrence": {
        "condition_start_date": date,
        "condition_concept_id": int,
        "condition_status_source_value": str,
    },
    "observation_period": {"observation_period_start_date": date, "observation_period_end_date": date},
    "death": {"death_date": date},
}


def omop(people, years=None):
    persons = [(at, 8532, year) for at, year in enumerate(years or [1940] * len(people))]
    tables = {"person": table(persons, person_id=int, gender_concept_id=int, year_of_birth=int)}
    for name, columns in COLUMNS.items():
        rows = [(at, *row[1:]) for at, own in enumerate(people) for row in own if row[0] == name]
        tables[name] = table(rows, person_id=int, **columns)
    return tables


@pytest.fixture(scope="module")
def built(engine):
    return nephrisk.cohort(**engine.load(omop([records for records, _ in CASES.values()])), **PERIOD)


@pytest.mark.parametrize("name", CASES)
def test_convention(built, name):
    row, expected = by_id(built.table).get(str(list(CASES).index(name))), CASES[name][1]
    assert row is None if expected is None else matches(row, expected, rel=1e-6), row


def test_the_account_counts_what_was_settled(built):
    rows = built.account.set_index("reason")["rows"]
    assert rows["one of several dates: the first that no result follows, or else the last"] == 2
    assert rows["both less than and more than a limit"] == rows["exactly 0, which stands for no measurement"] == 1
    assert rows["suspected or ruled out"].sum() == 2


@pytest.mark.slow
def test_results_are_not_placed_by_visits_of_unknown_kinds(duck):
    with pytest.raises(nephrisk.InputError, match="No known setting"):
        nephrisk.cohort(**duck.load(omop([[*ENTERS, visit(1, 0, 995, 1000)]])), **PERIOD)


@pytest.mark.slow
def test_a_default_year_of_birth_is_none(duck):
    years = [1900, 1901, 0, 9999, 1902]
    cohort = nephrisk.cohort(
        **duck.load(omop([[*ENTERS, visit(1, OUTPATIENT, 5, 5)]] * 5, years)), **PERIOD, max_unusable=1
    )
    assert list(cohort.table["id"]) == ["4"]
