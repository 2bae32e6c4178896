import os
import socket
import ssl
import subprocess
import sys

import httpx2
import pytest
from charts import bundle, ckd, hook, patient

from nephrisk.api import web as api
from nephrisk.web.service import Access, listen

KEY = "k" * 32


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv(api.KEY_VARIABLE, raising=False)


@pytest.fixture
def bound(monkeypatch):
    """The addresses that would have been bound. None is."""
    addresses = []

    def pretend(address, **options):
        addresses.append(address)
        raise PermissionError

    monkeypatch.setattr(socket, "create_server", pretend)
    return addresses


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *((["--host", host], "no authentication is set up") for host in ("0.0.0.0", "::", "", "risk.example")),
        (["--key-file", KEY], "names no file"),
        (["--allow-origin", "*"], "origin in full"),
        (["--trust", "https://ehr.example=keys.json"], "--public-url"),
        (["--trust", "https://ehr.example=keys.json", "--public-url", "https://risk.example"], "no file keys.json"),
        (["--fhir-server", "ehr.example"], "base address"),
        (["--map", "site.toml"], "no map file"),
        (["--tls-key", "key.pem"], "--tls-cert"),
        (["--tls-cert", __file__], "PEM files"),
    ],
)
def test_refusals_come_before_listening(cli, bound, options, words):
    result = cli("serve", "--model", "kfre-uk", *options)
    assert (result.code, bound) == (2, [])
    assert words in result.err
    assert KEY not in result.err


def test_loopback_is_the_default_and_a_key_allows_another_address(cli, bound, monkeypatch):
    cli("serve", "--model", "kfre-uk")
    monkeypatch.setenv(api.KEY_VARIABLE, "")
    assert "32 or more" in cli("serve", "--model", "kfre-uk", "--host", "risk.example").err
    monkeypatch.setenv(api.KEY_VARIABLE, KEY)
    cli("serve", "--model", "kfre-uk", "--host", "risk.example")
    assert bound == [("127.0.0.1", 8000), ("risk.example", 8000)]


def test_a_port_in_use(cli):
    with listen("localhost", 0, Access()) as taken:
        result = cli("serve", "--model", "kfre-uk", "--port", taken.getsockname()[1])
    assert result.code == 2
    assert "Give another --port" in result.err


def test_a_missing_extra_says_what_to_install(cli, monkeypatch):
    monkeypatch.setattr(api, "find_spec", lambda name: None)
    assert 'pip install "nephrisk[serve]"' in cli("serve", "--model", "kfre-uk").err


@pytest.mark.slow
def test_serving_https_with_a_key_logs_nothing(serving, pem, tmp_path):
    (tmp_path / "key").write_text(f"\ufeff{KEY}\r\n", encoding="utf-8")
    options = {"verify": ssl.create_default_context(cafile=pem), "trust_env": False}
    with (
        serving("--model", "kfre-original", "--key-file", tmp_path / "key", "--tls-cert", pem) as server,
        httpx2.Client(base_url=server.url, headers={"authorization": f"Bearer {KEY}"}, **options) as client,
    ):
        assert "10.5%" in client.post("/cds-services/nephrisk", json=hook()).json()["cards"][0]["summary"]
        assert client.post("/fhir/risk-assessment?mrn=7531", json=bundle(patient(), *ckd())).status_code == 422
        assert client.post("/predict", json={"age": [7531]}).status_code == 422
        assert client.get("/cds-services", headers={"authorization": ""}).status_code == 401
    assert server.log == ""


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(serving, rich_model, tmp_path):
    rich_model.save(tmp_path / "model.nephrisk")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    examples = os.environ.get("NEPHRISK_FUZZ_EXAMPLES", "25")
    with serving("--model", tmp_path / "model.nephrisk") as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--checks", checks]
        options = [
            "--max-examples",
            examples,
            "--seed",
            "1",
            "--phases",
            "coverage,fuzzing",
            "--suppress-health-check",
            "all",
        ]
        run = subprocess.run(
            [*command, *options], capture_output=True, text=True, cwd=tmp_path, timeout=600, check=False
        )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert "Tested: 7" in run.stdout
    assert "failed" not in server.log
