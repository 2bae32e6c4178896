"""Against a FHIR search engine and a validator that others wrote. The test starts them, on loopback."""

import os
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest
from charts import CREATININE, EGFR, ICD10, bundle, ckd, condition, encounter, hook, lab, patient
from support import need

pytestmark = pytest.mark.slow

TOKEN, PAGE_SIZE = "s3cret-t0ken", "2"
MODULES = Path(os.environ.get("NEPHRISK_NODE_MODULES", Path(__file__).parents[3] / ".peers" / "node_modules"))
# The results that give the worked case are on the last pages.
CHART = [patient(), *(lab(EGFR, 34, days) for days in range(300, 305)), *ckd(), condition("E11.9", ICD10)]


@pytest.fixture(scope="module")
def medplum():
    node = shutil.which("node")
    need(node and (MODULES / "@medplum/fhir-router").is_dir(), "Node.js and @medplum/fhir-router, as .ci/run installs")
    command = [node, Path(__file__).with_name("medplum_server.cjs"), TOKEN, PAGE_SIZE]
    environment, headers = os.environ | {"NODE_PATH": str(MODULES)}, {"authorization": f"Bearer {TOKEN}"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            base = process.stdout.readline().strip()
            assert base.startswith("http://127.0.0.1:")
            with httpx2.Client(base_url=base, headers=headers, trust_env=False, timeout=60) as client:
                yield client
        finally:
            process.terminate()


def test_a_card_from_a_chart_that_is_fetched(medplum, serving):
    others = [
        lab("29463-7", 70, 1, "kg"),
        lab(CREATININE, 9, 1, subject={"reference": "Patient/p2"}),
        encounter("AMB", 10),
    ]
    for each in (*CHART, *others):
        medplum.put(f"{each['resourceType']}/{each['id']}", json=each).raise_for_status()
    base = str(medplum.base_url)
    with (
        serving("--model", "kfre-original", "--fhir-server", base) as server,
        httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as client,
    ):
        templates = client.get("/cds-services").json()["services"][0]["prefetch"]
        first_pages = {k: medplum.get(v.replace("{{context.patientId}}", "p1")).json() for k, v in templates.items()}
        assert (len(first_pages["observations"]["entry"]), first_pages["observations"]["total"]) == (2, 8)

        def call(prefetch, token):
            offer = {"prefetch": prefetch, "fhirServer": base, "fhirAuthorization": {"access_token": token}}
            return client.post("/cds-services/nephrisk", json=hook() | offer)

        for prefetch in (None, first_pages):
            (card,) = call(prefetch, TOKEN).json()["cards"]
            assert card["summary"] == "Risk within 5 years: kidney failure 10.5%. Refer to a kidney specialist"
        assert call(first_pages, "expired").status_code == 412
    assert server.log == ""


def test_its_validator_accepts_our_resources(medplum, connect, rich_model):
    client = connect(rich_model)
    assessment = client.post("/fhir/risk-assessment", json=bundle(*CHART)).json()
    refusal = client.post("/fhir/risk-assessment", json=bundle(patient())).json()
    assert (assessment["resourceType"], refusal["resourceType"]) == ("RiskAssessment", "OperationOutcome")
    for each in (assessment, refusal):
        assert medplum.post("$validate", json=each).json() == []
    assert medplum.post("$validate", json=assessment | {"basis": "Observation/acr"}).is_error  # the check can fail
