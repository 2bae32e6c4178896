"""Patients drawn by Hypothesis, crowded around every limit. All go to an engine at once, as a query takes seconds."""

from collections import Counter
from dataclasses import replace
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from patients import PERIOD, Patient, by_id, diagnosis, lab, matches, plain, procedure
from per_patient import cohort_row

import nephrisk

AT_INDEX = ["index", "age", "sex", "egfr", "egfr_2021", "acr_mg_g", "acr_source", "diabetes", "cvd"]
AT_INDEX += ["qualifying_days", "qualifying_tests", "heart_failure"]
OUTPATIENT_MOSTLY = st.sampled_from(["outpatient"] * 5 + ["inpatient"])
EGFR = st.sampled_from(
    [("egfr", value) for value in (30, 44.5, 15, 9.5, 9.5, 10, 14.5, 45, 70)]
    + [("creatinine", value) for value in (2.1, 3.5, 9, 1.3, 0.6)]
)
URINE = st.sampled_from(
    [("acr", value) for value in (30, 700, "<3", ">300")]
    + [("pcr", value) for value in (20, 300, 2000)]
    + [("dipstick", grade) for grade in ("negative", "trace", "2+")]
)


@st.composite
def patients(draw):
    start = draw(st.sampled_from([0, 0, 0, 500, -92, 2850]))

    def series(first, gaps, what, least, most):
        steps = draw(st.lists(st.tuples(st.sampled_from(gaps), what, OUTPATIENT_MOSTLY), min_size=least, max_size=most))
        days = accumulate([gap for gap, _, _ in steps], initial=start + draw(st.sampled_from(first)))
        return [(day, what, setting) for day, (_, what, setting) in zip(days, steps, strict=False)]

    tests = series([0], [91, 90, 0, 1, 45, 200], EGFR, 2, 6) + series([0, 91, -1004, -1005], [0, 0, 1, 91], URINE, 1, 4)
    tests += series([400, 1000], [91, 90, 45], st.sampled_from([("egfr", 9.5), ("creatinine", 9), ("egfr", 10)]), 0, 4)
    treatments = st.sampled_from(["90935"] * 12 + ["90960", "G0491", "50360"])
    codes = st.sampled_from(["E11.9", "E11.9", "I50.9", "N18.6"])
    records = [lab(test, day, value, setting=setting) for day, (test, value), setting in tests]
    records += [
        procedure(day, code)
        for day, code, _ in series(
            [300, 600, 0, 60, 91], [30, 30, 30, 30, 1, 31], treatments, draw(st.sampled_from([5, 0])), 7
        )
    ]
    records += [
        diagnosis(d, code, setting=s) for d, code, s in series([-700, 0, 91], [0, 1, 91, 730, 731], codes, 0, 3)
    ]
    ends = st.sampled_from([None] * 5 + [start + 90, start + 91, start + 300, start + 400, 3000, 3001])
    born = draw(st.sampled_from([-25_000, -25_000, -15_000, start - 6574]))
    return Patient(records, born, draw(st.sampled_from(["female", "male"])), draw(ends), draw(ends))


@pytest.fixture(scope="module")
def drawn():
    """Each patient as drawn; and each who has an index, cut off on that day and given another's future."""
    people = []

    @settings(max_examples=500)
    @given(patients())
    def collect(patient):
        people.append(patient)

    collect()
    everyone = {f"{number:04}": patient for number, patient in enumerate(people)}
    for (name, patient), other in zip(list(everyone.items()), reversed(people), strict=True):
        if isinstance(row := cohort_row(patient), dict):
            past = [record for record in patient.records if record[1] <= row["index"]]
            future = [record for record in other.records if record[1] > row["index"]]
            everyone[f"{name} cut off"] = replace(patient, records=past, died=None, left=None)
            everyone[f"{name} with another future"] = replace(patient, records=past + future, died=row["index"] + 1)
    return everyone


@pytest.fixture(scope="module")
def built(engine, drawn):
    return nephrisk.cohort(**engine.load(plain(drawn)), **PERIOD)


def test_queries_agree_with_the_per_patient_version(drawn, built):
    rows, expected = by_id(built.table), {name: cohort_row(patient) for name, patient in drawn.items()}
    for name, row in expected.items():
        if isinstance(row, int):
            assert name not in rows, drawn[name]
        else:
            assert matches(rows[name], row, rel=1e-9), (drawn[name], row, rows[name])
    steps = Counter(row for row in expected.values() if isinstance(row, int))
    assert list(built.flow["excluded"]) == [steps[step] for step in range(9)]
    assert all(steps[step] for step in range(3, 9)), "the draw must reach every exclusion"
    assert built.table["status"].value_counts().reindex([0, 1, 2]).min() >= 10


def test_the_qualifying_run_and_the_parts_of_cardiovascular_disease(duck):
    run = [lab("egfr", day, value) for day, value in {0: 40, 20: 50, 30: 40, 60: 12, 130: 12, 150: 40, 160: 40}.items()]
    others = [
        lab("egfr", 70, 30, setting="inpatient"),
        lab("acr", 0, 30),
        diagnosis(9, "I50.9"),
        diagnosis(151, "I21.9"),
    ]
    (row,) = nephrisk.cohort(**duck.load(plain({"a": Patient(run + others)})), **PERIOD).table.to_dict("records")
    assert matches(
        row, {"qualifying_days": 120, "qualifying_tests": 4, "heart_failure": 1, "myocardial_infarction": 0}, 0
    )


def test_nothing_after_the_index_changes_entry_or_predictors(built):
    rows = by_id(built.table)
    entered = [name for name in rows if name.isdigit()]
    assert len(entered) > 30
    for name in entered:
        for twin in (f"{name} cut off", f"{name} with another future"):
            assert [rows[twin][column] for column in AT_INDEX] == [rows[name][column] for column in AT_INDEX]
