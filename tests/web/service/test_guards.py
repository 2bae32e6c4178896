import asyncio
import json
import socket
import time
import uuid

import jwt
import pytest
from charts import hook
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from fastapi import HTTPException, Request
from jwt.algorithms import ECAlgorithm, RSAAlgorithm

from nephrisk import InputError
from nephrisk.model import Model
from nephrisk.web.service import Access, bodies, tokens

KEY = "k" * 32
JSON = {"content-type": "application/json"}
ISSUER, PUBLIC = "https://ehr.example", "https://risk.example/ckd"
SIGNER, STRANGER = (ec.generate_private_key(ec.SECP384R1()) for _ in range(2))


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:8000", "LOCALHOST", "127.0.0.1:80", "[::1]:8000", "[::1]")),
        *((host, 400) for host in ("rebound.example", "localhost.example", "127.0.0.1.example:8000", "")),
    ],
)
def test_without_authentication_only_loopback_names_are_answered(client, host, status):
    assert client.get("/", headers={"host": host}).status_code == status


def test_cross_origin_calls_are_off_unless_allowed(client, connect):
    ehr, other = {"origin": "https://ehr.example"}, {"origin": "https://other.example"}
    preflight = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    assert client.post("/predict", json={}, headers=ehr).status_code == 403
    assert "access-control-allow-origin" not in client.options("/predict", headers=ehr | preflight).headers
    allowing = connect(key=KEY, origins=["https://EHR.example/"])
    assert allowing.options("/predict", headers=ehr | preflight).headers["access-control-allow-origin"] == ehr["origin"]
    bearer = {"authorization": f"Bearer {KEY}"}
    assert allowing.post("/predict", json={}, headers=ehr | bearer).status_code == 200
    assert allowing.post("/predict", json={}, headers=other | bearer).status_code == 403


def test_a_key_guards_everything_but_health(connect):
    client = connect(key=KEY)
    paths = {*client.app.openapi()["paths"], "/openapi.json"} - {"/health"}
    for headers in (
        {},
        {"authorization": "Bearer"},
        {"authorization": f"Bearer {KEY}x"},
        {"authorization": b"Basic \xff"},
    ):
        assert {
            client.request(how, path, headers=headers).status_code for path in paths for how in ("GET", "POST")
        } == {401}
    assert client.get("/health").status_code == 200
    assert client.get("/cds-services", headers={"authorization": f"bearer {KEY}", "host": "risk.example"}).is_success
    page = client.get("/")
    assert page.headers["www-authenticate"].startswith("Basic")
    assert page.headers["content-type"].startswith("text/html")
    assert "give the key as the password" in page.text
    assert client.get("/", auth=("anyone", KEY)).status_code == 200
    assert client.get("/cds-services", auth=("anyone", KEY)).status_code == 401


def key_set(folder, *keys):
    path = folder / "jwks.json"
    path.write_text(json.dumps({"keys": keys}))
    return {ISSUER: path}


@pytest.fixture(scope="module")
def trusting(connect, tmp_path_factory):
    public = ECAlgorithm.to_jwk(SIGNER.public_key(), as_dict=True) | {"kid": "one"}
    return connect(issuers=key_set(tmp_path_factory.mktemp("keys"), public), public_url=f"{PUBLIC}/")


def signed(key=SIGNER, algorithm="ES384", header=None, life=300, **changes):
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": f"{PUBLIC}/cds-services", "exp": now + life, "iat": now, "jti": str(uuid.uuid4())}
    claims = {name: value for name, value in (claims | changes).items() if value is not None}
    return {"authorization": f"Bearer {jwt.encode(claims, key, algorithm, {'kid': 'one'} | (header or {}))}"}


def test_a_token_works_once(trusting):
    token = signed(aud=[f"{PUBLIC}/cds-services/nephrisk"])
    assert trusting.post("/cds-services/nephrisk", json=hook(), headers=token).status_code == 200
    assert "used before" in trusting.post("/cds-services/nephrisk", json=hook(), headers=token).text


def test_an_rsa_key_without_alg_takes_rs384(connect, tmp_path):
    private = rsa.generate_private_key(65537, 2048)
    issuers = key_set(tmp_path, RSAAlgorithm.to_jwk(private.public_key(), as_dict=True) | {"kid": "one"})
    assert connect(issuers=issuers, public_url=PUBLIC).get("/cds-services", headers=signed(private, "RS384")).is_success


@pytest.mark.parametrize(
    "changes",
    [
        {"key": STRANGER},
        {"key": None, "algorithm": "none"},
        {"key": "s" * 48, "algorithm": "HS384"},
        {"header": {"kid": "two"}},
        {"iss": "https://other.example"},
        {"aud": f"{PUBLIC}/predict"},
        {"life": -120},
        {"life": 86_400},
        {"exp": [1]},
        {"jti": ["a"]},
        *({claim: None} for claim in ("iss", "aud", "exp", "iat", "jti")),
    ],
)
def test_bad_tokens(trusting, changes):
    assert trusting.get("/cds-services", headers=signed(**changes)).status_code == 401


def test_a_tokens_key_address_is_not_called(trusting):
    with socket.create_server(("127.0.0.1", 0)) as mock:
        token = signed(STRANGER, header={"kid": "two", "jku": f"http://127.0.0.1:{mock.getsockname()[1]}/jwks"})
        assert trusting.get("/cds-services", headers=token).status_code == 401
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()


def test_expired_tokens_are_forgotten(monkeypatch):
    memory, now = tokens.Tokens({}), time.time()
    memory._spend((ISSUER, "a"), int(now) + 10)
    monkeypatch.setattr(tokens.time, "time", lambda: now + 20)
    memory._spend((ISSUER, "b"), int(now) + 30)
    assert memory._seen == {(ISSUER, "b")}


@pytest.mark.parametrize(
    "key", [ECAlgorithm.to_jwk(SIGNER, as_dict=True) | {"kid": "one"}, {"kty": "oct", "k": "c2VjcmV0", "kid": "one"}, 5]
)
def test_only_public_keys_are_trusted(tmp_path, key):
    with pytest.raises(InputError, match="not a JWK Set of public keys"):
        Access(issuers=key_set(tmp_path, key), public_url=PUBLIC)


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{}", {"content-type": "text/plain"}, 415),
        (b'{"age": 7531', JSON, 400),
        (b'{"age": NaN}', JSON, 400),
        (b'{"id": "\\ud800"}', JSON, 400),
        ("{}".encode("utf-16"), JSON, 400),
        (b"", JSON, 422),
        (b"\xef\xbb\xbf{}", JSON, 200),
        (b'{"x": ' + b"[" * 63 + b"]" * 63 + b"}", JSON, 200),
        (b'{"x": ' + b"[" * 64 + b"]" * 64 + b"}", JSON, 413),
        (b'{"y": "\\\\", "x": "\\"' + b"[" * 99 + b'"}', JSON, 200),
        (b'{"x": [' + b"{}," * 300_000 + b"{}]}", JSON, 413),
        (b"{}", JSON | {"content-length": "10000001"}, 413),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bodies(client, body, headers, status):
    answer = client.post("/predict", content=body, headers=headers)
    assert answer.status_code == status
    assert "7531" not in answer.text


def test_a_body_of_unstated_length_is_bounded_too(client):
    assert client.post("/predict", content=iter([b" " * bodies.MOST_BYTES, b"{}"]), headers=JSON).status_code == 413


def test_a_body_that_never_arrives(monkeypatch):
    monkeypatch.setattr(bodies, "SECONDS_TO_SEND", 0.01)
    scope = {"type": "http", "headers": [(b"content-type", b"application/json")]}
    with pytest.raises(HTTPException, match="408"):
        asyncio.run(bodies.read_body(Request(scope, lambda: asyncio.sleep(5))))


def test_a_failure_logs_its_place_and_not_its_text(client, monkeypatch, caplog):
    def fail(self, patients):
        raise KeyError(patients)

    monkeypatch.setattr(Model, "score", fail)
    answer = client.post("/predict", json={"id": "Smith"})
    assert answer.status_code == 500
    assert "KeyError, at " in caplog.text
    assert "Smith" not in caplog.text + answer.text
