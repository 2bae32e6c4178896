"""Generated patients have the same inputs, on any day, whether they come as plain records, OMOP or FHIR."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from patients import DAY_0, PERIOD, Patient, diagnosis, lab, matches, on, plain, procedure, visit
from sources import fhir, omop

import nephrisk
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.features.eligibility import Doubt, Scope, doubts, past_prediction
from nephrisk.features.predictors import predictor
from nephrisk.model import IfMissing, Input
from nephrisk.records import batches, source
from nephrisk.records.fhir.codes import CODE_LISTS
from nephrisk.records.fhir.history import chart_history
from nephrisk.records.history import REGISTERED_DIALYSIS, PersonDays, as_day
from nephrisk.records.reading import open_records
from nephrisk.records.site_map import read_site_map
from nephrisk.web.fhir import Bundle, assess, read_chart

TESTS = ["creatinine", "egfr", "acr", "pcr", "dipstick", "albumin"]
MEASURED = ["egfr", "acr_mg_g", "albumin_g_dl"]
INPUTS = ["age", "sex", *MEASURED, "diabetes", "hypertension", "cvd"]
ASKED = [91, 200, 465, 466, 1195, 1196]
DAYS = st.sampled_from([0, 0, 1, 90, 91, 91, 93, 100, 100, 101, 190, 200, 460, 731, 1000, 1190])
SETTING = st.sampled_from(["outpatient"] * 8 + ["inpatient", "emergency"])
KIDNEY = st.sampled_from(
    [("egfr", value, "usual") for value in (30, 31, 33, 44.5, 18, 9, 9.5, 70, ">60", "<60", "<15", "lost")]
    + [("creatinine", 2.1, "mg/dL"), ("creatinine", 190, "umol/L"), ("creatinine", ">9", "mg/dL")]
)
OTHER = st.sampled_from(
    [("acr", value, "mg/g") for value in (30, 700, "<3", ">300", "lost")]
    + [("acr", 11, "mg/mmol"), ("acr", 11, "mg/L"), ("pcr", 0.3, "g/g"), ("pcr", 2000, "mg/g")]
    + [("dipstick", "NEG", None), ("dipstick", "++", None), ("dipstick", "<30", "mg/dL")]
    + [("albumin", 35, "g/L"), ("albumin", "<2", "g/dL")]
)
CODE = st.sampled_from(["E11.9"] * 6 + ["I10", "I10", "I50.9", "I50.9", "N18.6", "Z94.0"])


@st.composite
def patients(draw):
    def some(*parts, least=0, most):
        return draw(st.lists(st.tuples(DAYS, *parts), min_size=least, max_size=most))

    tests = some(KIDNEY, SETTING, least=3, most=8) + some(OTHER, SETTING, least=1, most=5)
    records = [lab(test, day, value, unit, setting) for day, (test, value, unit), setting in tests]
    codes = some(CODE, SETTING | st.just("problem_list"), most=3)
    records += [diagnosis(day, code, setting=setting) for day, code, setting in codes]
    # In OMOP and FHIR, what was done in hospital has a stay.
    records += [visit(row[1], row[1], row[-1]) for row in records if row[-1] in ("inpatient", "emergency")]
    records += [visit(day, day + days) for day, days in some(st.sampled_from([0, 9]), most=1)]
    records += [procedure(day, "90935") for day, treated in some(st.integers(0, 5), most=2) if treated == 5]
    born, died = draw(st.sampled_from([-25_000] * 5 + [-6500])), draw(st.sampled_from([None] * 5 + [465]))
    return Patient(records, born, draw(st.sampled_from(["female", "male"])), died)


@pytest.fixture(scope="module")
def drawn():
    people = []

    @settings(max_examples=200)
    @given(patients())
    def collect(patient):
        people.append(patient)

    collect()
    return dict(enumerate(people))


def inputs(history, days):
    """By name, then person and day."""
    person, day = np.meshgrid(np.arange(len(history)), as_day(DAY_0) + np.array(days), indexing="ij")
    at = PersonDays(person.ravel(), day.ravel())
    found = {name: predictor(history, at, name, "2021") for name in INPUTS}
    found |= {f"doubt of {name}": doubts(history, at, name, Scope("2021", 45)).doubt for name in MEASURED}
    found |= past_prediction(history, at, "2021")
    return {name: values.reshape(person.shape).astype(float) for name, values in found.items()}


def from_records(place):
    lists, schemas = [*CODE_LISTS, REGISTERED_DIALYSIS], [place["schema"]] if "schema" in place else []
    with open_records(place["records"], read_site_map({"max_unusable": 1}), schemas=schemas) as records:
        tables = {"results": records.labs(TESTS).recorded, "codes": records.events(lists)}
        histories = list(records.histories(lists, [], **tables, visits=records.visits(only_stays=True)))
    order = np.argsort(np.concatenate([history.details["id"] for history in histories]).astype(int))
    parts = [inputs(history, ASKED) for history in histories]
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def chart_of(patient):
    return read_chart([Bundle.model_validate(fhir(patient))])


@pytest.fixture(scope="module")
def from_charts(drawn):
    """One day at a time, from a chart that holds nothing later."""
    found = [
        inputs(chart_history(chart, TESTS, on(day)).history, [day])
        for chart in map(chart_of, drawn.values())
        for day in ASKED
    ]
    return {name: np.reshape([each[name] for each in found], (len(drawn), len(ASKED))) for name in found[0]}


@pytest.mark.parametrize("layout", [plain, omop])
def test_every_source_gives_the_same_inputs(engine, drawn, from_charts, layout, monkeypatch):
    monkeypatch.setattr(batches, "PEOPLE_A_BATCH", 64)  # so that batches, and an engine's parts, end within the data
    monkeypatch.setattr(source, "PEOPLE_A_BATCH", 64)
    monkeypatch.setattr(source, "ROWS_AT_A_TIME", 500)
    found = from_records(engine.load(layout(drawn)))
    for name, expected in from_charts.items():
        assert_allclose(found[name], expected, rtol=1e-12, err_msg=name)


def test_the_patients_reach_every_rule(from_charts):
    assert {*from_charts["doubt of egfr"].flat, *from_charts["doubt of acr_mg_g"].flat} == set(Doubt)
    assert all(len(np.unique(values)) > 1 for values in from_charts.values())


@pytest.mark.parametrize("study", [None, "dynamic"])
def test_the_worklist_has_the_services_answers(duck, drawn, study):
    model = nephrisk.load_model("kfre-original")
    if study:
        *others, acr = model.inputs
        optional = acr.replace(if_missing=IfMissing(value=50, indicator="no_acr"))
        inputs = (*others, optional, Input.of(CONCEPTS["egfr_slope"]), Input.of(CONCEPTS["diabetes"]))
        model = model.replace(inputs=inputs, population=model.population.replace(study=study))
    low = [lab("egfr", -200, 40), lab("egfr", -100, 40)]
    people = {number: replace(each, records=[*low, *each.records], born=-25_000) for number, each in drawn.items()}
    listed = nephrisk.worklist(**duck.load(plain(people)), model=model, as_of=on(200), max_unusable=1).table
    rows = listed.set_index("id")[["kidney_failure_2y", "kidney_failure_5y"]].dropna()
    assert 20 <= len(rows) <= len(listed) - 20
    for number, patient in people.items():
        chart = replace(chart_of(patient), listed=frozenset(["Condition"]))
        expected = rows.loc[str(number)].tolist() if str(number) in rows.index else []
        assert [risk.estimate for risk in assess(model, chart, on(200)).risks] == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
def test_the_service_has_the_inputs_of_the_cohorts(duck, drawn):
    def entering(patient):
        tests = [lab("egfr", -100, 40), lab("creatinine", 1000, 2.2), lab("dipstick", 900, "1+")]
        return replace(patient, records=[*tests, *patient.records], born=-25_000, died=None)

    people = {number: entering(patient) for number, patient in drawn.items()}
    first, second = (
        nephrisk.cohort(**duck.load(layout(people)), **PERIOD, max_unusable=1).table for layout in (plain, omop)
    )
    assert first.equals(second)
    kfre = nephrisk.load_model("kfre-original")
    model = kfre.replace(inputs=(*kfre.inputs, Input.of(CONCEPTS["diabetes"]), Input.of(CONCEPTS["cvd"])))
    scored = 0
    for row in first.itertuples():
        chart = replace(chart_of(people[int(row.id)]), listed=frozenset(["Condition"]))
        if (found := assess(model, chart, row.index_date)).risks:
            scored += 1
            yes_no = {name: ["no", "yes"][getattr(row, name)] for name in ("diabetes", "cvd")}
            expected = {"age": row.age, "sex": row.sex, "egfr": row.egfr, "acr_mg_g": row.acr_mg_g, **yes_no}
            assert matches({name: each.value for name, each in found.findings.items()}, expected, rel=1e-8)
    assert scored >= 20
