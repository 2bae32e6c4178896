import copy
import json
import re
import socket
from datetime import date

import pandas as pd
import pytest
from charts import (
    ACR,
    DIPSTICK,
    EGFR,
    ICD10,
    ago,
    bundle,
    ckd,
    coded,
    condition,
    encounter,
    hook,
    lab,
    patient,
    procedure,
)
from fhirclient.models.fhirabstractbase import FHIRValidationError
from fhirclient.models.operationoutcome import OperationOutcome
from fhirclient.models.riskassessment import RiskAssessment
from hypothesis import given, settings
from hypothesis import strategies as st

from nephrisk import __version__, load_model
from nephrisk.model import Failure, IfMissing, Input, Model, Origin, PointScale
from nephrisk.web.service import predictions

MAN = {"age": 80, "sex": "male", "egfr": 30, "acr_mg_g": 100}
FHIR, HOOK = "/fhir/risk-assessment", "/cds-services/nephrisk"


def test_the_calculator_and_health_but_no_page_that_loads_from_elsewhere(client):
    assert "<html" in client.get("/").text
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


@pytest.mark.parametrize(
    "man",
    [
        MAN,
        {"Age": "80", "male": True, "eGFR": 30.0, "acr": "100 mg/g", "ward": ["ignored"]},
        MAN | {"acr_mg_g": None, "acr_mg_mmol": 100 / 8.84},
        MAN | {"acr_mg_g": None, "uacr_mg_g": 100, "dipstick": "trace"},
        MAN | {"creatinine_mg_dl": 9, "acr_date": "2024-01-01", "egfr_date": "2024-01-01", "created_at": "noon"},
    ],
)
def test_one_patient(client, man):
    answer = client.post("/predict", json=man)
    assert answer.json()["kidney_failure_5y"] == pytest.approx(0.104688, abs=1e-6)
    assert answer.headers["cache-control"] == "no-store"


def test_an_acr_of_zero_is_missing(client):
    answer = client.post("/predict", json=MAN | {"acr_mg_g": 0}).json()
    assert (answer["kidney_failure_5y"], '"<3"' in answer["note"]) == (None, True)


def test_many_patients_get_what_predict_gives(connect, rich_model):
    man = MAN | {"diabetes": True, "hypertension": "no"}
    others = [
        {"egfr": None, "creatinine_umol_l": 190},
        {"age": 9},
        {"acr_mg_g": "<3"},
        {"diabetes": None},
        {"egfr": 900},
    ]
    patients = [man | change | {"id": f"0{at}"} for at, change in enumerate([{}, *others])]
    client = connect(rich_model)
    answers = client.post("/predict/batch", json={"patients": patients}).json()["predictions"]
    assert [each["death_5y"] is None for each in answers] == [False, False, True, False, True, True]
    for one, answer in zip(patients, answers, strict=True):
        row = rich_model.predict(one).iloc[0]
        assert answer == pytest.approx({key: None if pd.isna(value) else value for key, value in row.items()})
        assert answer == pytest.approx(client.post("/predict", json=one).json())
    assert client.post("/predict/batch", json={"patients": []}).json() == {"predictions": []}


@pytest.mark.parametrize("neighbor", [2.5, "2,5"])
def test_a_risk_does_not_depend_on_the_rest_of_the_batch(client, neighbor):
    def first(**acr):
        patients = [MAN | {"acr_mg_g": None} | acr, MAN | {"acr_mg_g": neighbor}]
        return client.post("/predict/batch", json={"patients": patients})

    for name, text in [("acr_mg_g", "1,200"), ("acr_mg_g", ">1.200"), ("acr", "1,200 mg/g"), ("acr", "1.200 mg/g")]:
        own, other = first(**{name: text}).json()["predictions"]
        assert own["kidney_failure_5y"] is None
        assert own["note"].startswith("not scored: acr_mg_g has a comma or point that could mark either")
        assert other == client.post("/predict", json=MAN | {"acr_mg_g": 2.5}).json()
    for text, note in [("", "is missing"), ("pending", "is not a number")]:
        assert first(acr=text).json()["predictions"][0]["note"] == f"not scored: acr_mg_g {note}"
    exact = first(acr_mg_g=1.234, id="1.200").json()["predictions"][0]
    assert exact["id"] == "1.200"
    assert exact["kidney_failure_5y"] == load_model("kfre-original").predict(MAN | {"acr_mg_g": 1.234}).iloc[0, 1]


def test_another_patients_dipstick_does_not_make_a_dash_negative(client):
    patients = [MAN | {"acr_mg_g": None, "dipstick": grade} for grade in ("-", "++")]
    answers = client.post("/predict/batch", json={"patients": patients}).json()["predictions"]
    assert answers == [client.post("/predict", json=each).json() for each in patients]


def test_an_optional_input_may_be_left_out_but_not_misnamed(connect):
    kfre = load_model("kfre8-original")
    stand_ins = {"acr_mg_g": 100, "albumin_g_dl": 4}
    inputs = [
        each.replace(if_missing=IfMissing(value=stand_ins[each.name], indicator=f"no {each.name}"))
        if each.name in stand_ins
        else each
        for each in kfre.inputs
    ]
    client = connect(kfre.replace(inputs=inputs))
    man = {"age": 80, "sex": "male", "egfr": 30, "phosphate_mg_dl": 4, "bicarbonate_mmol_l": 24, "calcium_mg_dl": 9}
    answer = client.post("/predict", json=man).json()
    assert answer["kidney_failure_5y"] == pytest.approx(kfre.predict(man | stand_ins).kidney_failure_5y[0])
    assert re.search("acr_mg_g is missing, and [a-z ]+ would sharpen the risk", answer["note"])
    for name, test in [("last_uacr", "acr"), ("last_upcr", "pcr"), ("albumin_level", "albumin")]:
        assert f"looks like {test}" in client.post("/predict", json=man | {name: 35}).text
    assert client.post("/predict", json=man | {"acr_mg_g": 35, "last_upcr": 35}).status_code == 200


def test_an_absent_input_is_a_note(client):
    answer = client.post("/predict", json={"age": 80, "sex": "male", "egfr": 30}).json()
    assert answer == {"kidney_failure_2y": None, "kidney_failure_5y": None, "note": "not scored: acr_mg_g is missing"}


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/predict", MAN | {"acr_mg_g": None, "acr": 7531}, "needs a number and its unit"),
        ("/predict", MAN | {"acr_mg_g": None, "last_uacr": 7531, "dipstick": "trace"}, "call it acr_mg_g or"),
        ("/predict", MAN | {"acr_mg_g": None, "albCreatRatio": 7531, "pcr_mg_g": 50}, "looks like acr"),
        ("/predict", MAN | {"acr_mg_g": None, "acrMgG": 7531, "dipstick": "trace"}, "looks like acr"),
        ("/predict", MAN | {"acr_mg_g": None, "pcr_g_day": 7531, "dipstick": "trace"}, "looks like pcr"),
        ("/predict", MAN | {"egfr": None, "gfr": 7531, "creatinine_mg_dl": 2}, "looks like egfr"),
        *(
            ("/predict", MAN | {"acr_mg_g": None, "last_uacr": result, "dipstick": "trace"}, "looks like acr")
            for result in ("7531 H", {"value": 7531, "unit": "mg/g"}, [7531])
        ),
        ("/predict", MAN | {"egfr": True}, "body.egfr"),
        ("/predict", MAN | {"sex": 7531}, "body.sex"),
        ("/predict", MAN | {"AGE": 7531}, "age is given twice"),
        ("/predict/batch", {"patients": [MAN, {"age": [7531]}]}, "body.patients.1.age"),
        ("/predict/batch", {"patients": [{}] * 10_001}, "at most 10000"),
        (FHIR, bundle(patient(birthDate="7531-02-30")), "birthDate"),
        (FHIR, bundle(patient(), lab(EGFR, "7531", 1)), "valueQuantity.value"),
        (FHIR, patient(id="7531"), "resourceType"),
        (f"{FHIR}?asof=7531-01-01", bundle(patient()), "The only parameter is as_of"),
        (f"{FHIR}?as_of=7531-13-01", bundle(patient()), "not a day"),
        (HOOK, hook() | {"context": {"patientId": "7531"}}, "not the one in context.patientId"),
        (HOOK, hook() | {"hook": "7531"}, "patient-view"),
    ],
)
def test_mistakes_are_named_and_not_repeated(client, path, body, words):
    answer = client.post(path, json=body)
    assert answer.status_code == 422
    assert words in answer.text
    assert "7531" not in answer.text


def test_a_model_without_concepts_gets_json_alone(connect, caplog):
    kfre = load_model("kfre-uk")
    extra = Input(name="model_config", label="Marker", possible=(0, 9))
    client = connect(Model(**dict(kfre) | {"inputs": (*kfre.inputs, extra)}))
    assert "FHIR and CDS Hooks are off" in caplog.text
    assert "model_config" in client.get("/openapi.json").json()["info"]["description"]
    assert client.get("/cds-services").status_code == client.post(FHIR, json={}).status_code == 404
    assert client.post("/predict", json=MAN | {"model_config": 1}).json()["kidney_failure_5y"] > 0


def test_a_risk_assessment(client):
    body = json.dumps(bundle(patient(), *ckd()))
    answer = client.post(FHIR, content=body, headers={"content-type": "application/fhir+json"})
    assert answer.headers["content-type"] == "application/fhir+json"
    assessment = RiskAssessment(answer.json(), strict=True)
    assert assessment.subject.reference == "Patient/p1"
    assert {each.reference for each in assessment.basis} == {
        f"Observation/{id_}" for id_ in ("before", "latest", "acr")
    }
    five_years = assessment.prediction[1]
    assert five_years.probabilityDecimal == pytest.approx(10.4688, abs=1e-4)
    assert (date.fromisoformat(five_years.whenPeriod.end.as_json()) - date.today()).days in (1825, 1826, 1827)
    with pytest.raises(FHIRValidationError):  # the check can fail
        RiskAssessment(answer.json() | {"basis": "Observation/acr"}, strict=True)


def test_a_risk_assessment_tells_which_model_it_is_from_and_keeps_the_score_in_its_tier(connect):
    kfre = load_model("kfre-original")
    model = kfre.replace(
        name="super learner",
        origin=Origin(study="prognosis", source="Northtown", made="2026-03", software="nephrisk 0.0.9"),
        population=kfre.population.replace(description="Adults with eGFR < 60"),
        scale=PointScale(term="egfr", cuts=(30,), tiers=("medium", "high")),
    )
    chart = bundle(patient(), *ckd(), lab(EGFR, 29.96, 1))
    answer = connect(model).post(FHIR, json=chart).json()
    assert answer["method"]["text"] == (
        f"nephrisk model super learner (id {model.id}; Northtown; "
        f"made 2026-03 with nephrisk 0.0.9; run by nephrisk {__version__})"
    )
    notes = [each["text"] for each in answer["note"]]
    assert {"Score: 29.96 (medium).", "Who the model is for: Adults with eGFR < 60."} <= set(notes)


def test_as_of(client):
    assert client.post(FHIR, params={"as_of": ago(3)}, json=bundle(patient(), *ckd())).json()[
        "occurrenceDateTime"
    ] == ago(3)


@pytest.mark.parametrize(
    ("body", "code"),
    [(bundle(patient()), "business-rule"), (bundle(patient(), total=9), "incomplete"), ([], "invalid")],
)
def test_a_refusal_is_an_operation_outcome(client, body, code):
    answer = client.post(FHIR, json=body)
    assert answer.status_code == 422
    assert OperationOutcome(answer.json(), strict=True).issue[0].code == code


def card_of(answer):
    (card,) = answer.json()["cards"]
    assert len(card["summary"]) < 140
    assert all((card["source"]["label"], card["detail"]))
    return card


def test_discovery_asks_for_what_the_service_needs(client):
    (service,) = client.get("/cds-services").json()["services"]
    assert (service["hook"], service["id"]) == ("patient-view", "nephrisk")
    assert set(service["prefetch"]) == set(hook()["prefetch"])
    assert all("{{context.patientId}}" in template for template in service["prefetch"].values())
    assert "2160-0," in service["prefetch"]["observations"]
    assert len(service["prefetch"]["observations"]) < 450


def test_the_card_gives_risks_and_dated_inputs(client):
    card = card_of(client.post(HOOK, json=hook()))
    assert card["summary"] == "Risk within 5 years: kidney failure 10.5%. Refer to a kidney specialist"
    assert f"| ACR | 100 mg/g | {ago(10)} |" in card["detail"]
    assert "| 2 years | 3.5% |" in card["detail"]


def test_the_card_names_the_risk_that_failed_and_calls_a_dipsticks_rough(connect):
    failed = load_model("kfre-original").replace(failures=[Failure(text="Too high.", outcome="kidney_failure")])
    chart = [*ckd()[:2], lab(DIPSTICK, None, 10, valueString="2+")]
    card = card_of(connect(failed).post(HOOK, json=hook(chart)))
    assert card["summary"].startswith("Risk within 5 years: kidney failure (failed a test) ")
    assert ("Kidney failure: Too high." in card["detail"], "the risk is rough" in card["detail"]) == (True, True)


def test_the_card_says_which_test_is_needed(client):
    card = card_of(client.post(HOOK, json=hook(ckd()[:2])))
    assert card["summary"] == "No risk estimate: needs an outpatient urine albumin-to-creatinine ratio. Test due"
    assert "%" not in card["detail"]


def test_a_long_list_of_needs_fits_the_summary(connect):
    card = card_of(connect("kfre8-original").post(HOOK, json=hook(ckd()[:1])))
    assert card["summary"].endswith("… Repeat the test")
    assert "serum calcium" in card["detail"]


def test_intervals_scores_and_simulated_origins_are_shown(connect, rich_model):
    client = connect(rich_model)
    card = card_of(client.post(HOOK, json=hook(conditions=bundle(condition("38341003")))))
    assert card["summary"].startswith("SIMULATED")
    assert "(95% interval " in card["detail"]
    assert r"(\<b\>\[high\](x)\</b\>)" in card["detail"]
    assert "| Diabetes | none recorded |" in card["detail"]
    assessment = RiskAssessment(client.post(FHIR, json=bundle(patient(), *ckd(), condition("38341003"))).json())
    assert len(assessment.prediction) == 4
    assert any("SIMULATED" in note.text for note in assessment.note)


@pytest.mark.parametrize("key", hook()["prefetch"])
def test_412_without_each_prefetch(client, key):
    failed = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}
    absent = hook()
    del absent["prefetch"][key]
    paged = bundle(link=[{"relation": "next", "url": "urn:x"}])
    for instead in ({}, {key: failed}, {key: condition("38341003")}):
        call = hook() | {"prefetch": absent["prefetch"] | instead}
        answer = client.post(HOOK, json=call)
        assert (answer.status_code, key in answer.text) == (412, True)
    assert client.post(HOOK, json=hook() | {"prefetch": absent["prefetch"] | {key: paged}}).status_code == 412


def test_no_address_in_a_request_is_called(client):
    with socket.create_server(("127.0.0.1", 0)) as mock:
        url = f"http://127.0.0.1:{mock.getsockname()[1]}"
        offer = {"fhirServer": url, "fhirAuthorization": {"access_token": "t", "token_type": "Bearer"}}
        linked = lab(EGFR, 20, 1, encounter={"reference": f"{url}/Encounter/1"})
        calls = [hook() | {"prefetch": None}, hook(conditions=bundle(link=[{"relation": "next", "url": url}]))]
        statuses = [client.post(HOOK, json=call | offer).status_code for call in (*calls, hook([*ckd(), linked]))]
        assert statuses == [412, 412, 200]
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


FULL = hook(
    [*ckd(), lab("2160-0", 2, 50), lab("2890-2", 200, 1), lab("5804-0", 30, 1, "mg/dL")],
    conditions=bundle(condition("44054006", onsetDateTime=ago(900))),
    procedures=bundle(procedure("302497006", 900)),
    encounters=bundle(encounter("IMP", 300, 290)),
)
ODD = [None, "", "<", 0, -1, 1e308, 10**400, True, [], {}, "0001", "0001-01-01", "9999-12-31", "2020-02", ago(0), "\0"]


@pytest.mark.slow
@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, 400), st.sampled_from(ODD)), min_size=1, max_size=2))
def test_damaged_charts_cause_no_server_error(client, changes):
    call = copy.deepcopy(FULL)
    spots = list(places(call["prefetch"]))
    for at, value in changes:
        holder, key = spots[at % len(spots)]
        holder[key] = value
    assert client.post(HOOK, json=call).status_code in (200, 412, 422)
    answer = client.post(FHIR, json=bundle(*call["prefetch"].values()))
    assert answer.status_code in (200, 422)
    (RiskAssessment if answer.is_success else OperationOutcome)(answer.json(), strict=True)


@pytest.mark.parametrize(
    ("changes", "others"),
    [
        ({}, {"creatinine_date": "2026-01-01", "scr": 1.8, "pcr_g_g": 0.3, "gfr_last_year": 50}),
        ({"acr_mg_g": None, "dipstick": "1+"}, {"covid_pcr": "neg", "acr_category": "A2", "acr_date": "2026-01-01"}),
        ({"egfr": 30.125}, {"egfr": "30.125"}),
    ],
)
def test_fields_that_change_nothing_are_not_refused(client, changes, others):
    plain = client.post("/predict", json=MAN | changes).json()
    assert plain["kidney_failure_5y"] > 0
    batch = {"patients": [MAN | changes | others, MAN | {"egfr": "30,5"}]}
    assert client.post("/predict/batch", json=batch).json()["predictions"][0] == pytest.approx(plain)


def course(egfr, acr=100):
    return [lab(EGFR, egfr, 200), lab(EGFR, egfr, 10), lab(ACR, acr, 10)]


@pytest.mark.parametrize(
    ("results", "action", "indicator"),
    [
        (course(55, 10), "No new action", "info"),
        (course(30), "Refer to a kidney specialist", "info"),
        (course(20, 300), "Multidisciplinary care", "warning"),
        (course(12, 3000), "Prepare for kidney replacement", "warning"),
        ([*ckd(), lab(EGFR, 15, 1)], "Repeat the test", "warning"),
    ],
)
def test_a_card_has_the_worklists_action_one_topic_and_the_models_id(client, results, action, indicator):
    card, model_id = card_of(client.post(HOOK, json=hook(results))), load_model("kfre-original").id
    assert (card["summary"].rpartition(". ")[2], card["indicator"]) == (action, indicator)
    assert card["source"]["topic"]["code"] == "nephriskKidneyRisk"
    assert model_id in card["source"]["label"]
    assert model_id in card["detail"]


@pytest.mark.parametrize(
    ("results", "diagnosis", "summary"),
    [
        ([*ckd(), lab(EGFR, 60, 1)], "N18.4", None),
        *(([lab(EGFR, limit, 1, comparator=">")], "I10", None) for limit in (59, 60)),
        ([lab(ACR, 100, 1)], "I10", None),
        ([lab(ACR, 100, 1)], "N18.4", "needs an outpatient serum creatinine. Test due"),
        ([lab(ACR, 100, 1)], "Z99.2", "the record shows dialysis"),
        ([lab(EGFR, 59, 1)], "I10", "Repeat the test"),
        ([lab(EGFR, 70, 50), lab("2160-0", 2, 1, "furlongs")], "I10", "Repeat the test"),
    ],
)
def test_there_is_no_card_without_a_sign_of_kidney_disease(client, results, diagnosis, summary):
    answer = client.post(HOOK, json=hook(results, conditions=bundle(condition(diagnosis, ICD10))))
    assert card_of(answer)["summary"].endswith(summary) if summary else answer.json() == {"cards": []}


def test_a_sites_map_gives_its_tests_and_thresholds(connect):
    client = connect(site_map={"tests": {"UA7": "acr"}, "actions": {"refer": {"risk": 0.2}}})
    assert client.get("/cds-services").json()["services"][0]["prefetch"]["observations"].endswith("category=laboratory")
    results = [*ckd()[:2], lab(ACR, 100, 10) | {"code": coded("UA7", "urn:local")}]
    assert card_of(client.post(HOOK, json=hook(results)))["summary"].endswith("10.5%. No new action")
    assert client.post(FHIR, json=bundle(patient(), *results)).is_success


def test_diagnoses_that_were_all_withheld_give_no_card(client):
    warning = {"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": "suppressed"}]}
    answer = client.post(HOOK, json=hook(conditions=bundle(warning, total=0)))
    assert (answer.status_code, "withheld" in answer.text) == (412, True)


def test_an_answers_size_is_bounded(connect, monkeypatch):
    monkeypatch.setattr(predictions, "MOST_VALUES", 12)  # an id, two risks and a note for each
    client = connect()
    assert client.post("/predict/batch", json={"patients": [MAN] * 3}).is_success
    assert "at most 3 items" in client.post("/predict/batch", json={"patients": [MAN] * 4}).text
