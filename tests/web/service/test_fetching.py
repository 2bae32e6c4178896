"""Every FHIR server here is started by the test, on loopback."""

import json
import logging
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from charts import EGFR, bundle, ckd, hook, lab, patient

from nephrisk import InputError
from nephrisk.web.service import fetching

HOOK, TOKEN = "/cds-services/nephrisk", "s3cret-t0ken"
RESULTS = [lab(EGFR, 34, 300), *ckd()]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        ehr, url = self.server, urlsplit(self.path)
        ehr.asked.append(self.path)
        kind, page = url.path.split("/")[2], int(parse_qs(url.query).get("page", [0])[0])
        status, body, headers = 200, patient() if kind == "Patient" else bundle(total=0), {}
        if kind == "Observation":
            body = ehr.page(page)
            if page and ehr.instead:
                status, body, headers = ehr.instead(page)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status if self.headers["Authorization"] == f"Bearer {TOKEN}" else 401)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class Ehr(ThreadingHTTPServer):
    """It gives one result a page. `instead` gives the status, body and headers of the pages after the first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.base, self.asked, self.instead = f"http://127.0.0.1:{self.server_port}/fhir", [], None

    def page(self, number, link=None):
        link = link or (f"{self.base}/Observation?page={number + 1}" if number + 1 < len(RESULTS) else None)
        return bundle(
            *RESULTS[number : number + 1], total=len(RESULTS), link=[{"relation": "next", "url": link}][: bool(link)]
        )

    def handle_error(self, request, address):
        """The service hangs up on answers that it no longer wants."""


@pytest.fixture(scope="module")
def started(connect):
    with Ehr() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.client = connect(fhir_servers=[f"{server.base}/", f"{server.base}2"])
        yield server
        server.shutdown()


@pytest.fixture
def ehr(started, caplog):
    started.asked, started.instead = [], None
    caplog.set_level(logging.DEBUG)
    yield started
    logs = [each.getMessage() for each in caplog.get_records("call")]
    assert not any(TOKEN in text or "p1" in text for text in logs)


@pytest.fixture
def elsewhere():
    """An address that must never be called."""
    with socket.create_server(("127.0.0.1", 0)) as mock:
        yield f"http://127.0.0.1:{mock.getsockname()[1]}/fhir"
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()


def call(ehr, token=TOKEN, **changes):
    """By default with nothing prefetched."""
    offer = {"prefetch": None, "fhirServer": ehr.base, "fhirAuthorization": {"access_token": token, "expires_in": 300}}
    answer = ehr.client.post(HOOK, json=hook() | offer | changes)
    assert TOKEN not in answer.text
    return answer


def refusal(answer):
    assert answer.status_code == 412
    return answer.json()["detail"]


def test_a_whole_chart_is_fetched_page_by_page(ehr, elsewhere, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", elsewhere)
    assert "kidney failure 10.5%" in call(ehr).json()["cards"][0]["summary"]
    assert len(ehr.asked) == 4 + len(RESULTS)
    assert "/fhir/Condition?patient=p1&_count=1000" in ehr.asked


def test_only_what_prefetch_lacks_is_fetched(ehr):
    assert call(ehr, prefetch=hook()["prefetch"]).is_success
    assert not ehr.asked
    assert "10.5%" in call(ehr, prefetch=hook()["prefetch"] | {"observations": ehr.page(0)}).text
    assert ehr.asked == [f"/fhir/Observation?page={page}" for page in (1, 2, 3)]
    assert "10.5%" in call(ehr, prefetch=hook()["prefetch"] | {"observations": bundle(RESULTS[0], total=4)}).text


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (403, {}, "does not let the call's token read them (HTTP 403)"),
        (500, {"diagnostics": TOKEN}, "failed (HTTP 500)"),
        (200, b"<html>Sign in</html>", "no Bundle that can be read"),
        (200, patient(), "no Bundle that can be read"),
        (200, bundle(RESULTS[0]), "fewer results than their total"),
        (200, bundle(*RESULTS, {"resourceType": "OperationOutcome", "issue": [{"code": "too-costly"}]}), "cut short"),
    ],
)
def test_a_page_that_fails_gives_no_risk(ehr, status, body, words):
    ehr.instead = lambda page: (status, body, {})
    assert words in refusal(call(ehr))


def test_a_token_that_is_refused_or_misshapen(ehr):
    assert "refused the call's token (HTTP 401)" in refusal(call(ehr, "expired"))
    assert "characters that no token has" in refusal(call(ehr, f"{TOKEN}\r\nX: y"))


def test_no_other_address_is_called(ehr, elsewhere):
    for server in (elsewhere, f"{ehr.base}/other", None):
        assert "not one that --fhir-server names" in refusal(call(ehr, fhirServer=server))
    assert not ehr.asked
    ehr.instead = lambda page: (302, {}, {"Location": elsewhere})
    assert "redirect, which is never followed" in refusal(call(ehr))
    with_user = ehr.base.replace("//", "//user@")
    for link in (elsewhere, f"{ehr.base}2/x", f"{ehr.base}/../x", f"{ehr.base}/%2e%2e/x", "/x", with_user):
        ehr.asked.clear()
        prefetch = hook()["prefetch"] | {"observations": ehr.page(0, link)}
        assert "is not followed" in refusal(call(ehr, prefetch=prefetch))
        assert not ehr.asked


def test_a_patients_id_stays_an_id(ehr):
    call(ehr, context={"patientId": "7&x=/y"})
    assert "/fhir/Patient/7%26x%3D%2Fy" in ehr.asked


def test_pages_bytes_and_time_are_bounded(ehr, monkeypatch):
    monkeypatch.setattr(fetching, "MOST_PAGES", 12)
    ehr.instead = lambda page: (200, ehr.page(page, f"{ehr.base}/Observation?page={page + 1}"), {})
    assert "over 12 pages" in refusal(call(ehr))
    monkeypatch.setattr(fetching, "MOST_BYTES", 10**6)
    ehr.instead = lambda page: (200, b" " * (10**6 + 1), {})
    assert "over 1 MB" in refusal(call(ehr))
    monkeypatch.setattr(fetching, "MOST_SECONDS", 0.05)
    answered = threading.Event()
    ehr.instead = lambda page: (answered.wait(), {}, {})
    assert "took over 0.05 seconds" in refusal(call(ehr))
    answered.set()


def test_a_server_that_is_down(connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        base = f"http://127.0.0.1:{closed.getsockname()[1]}"
        answer = connect(fhir_servers=[base]).post(HOOK, json=hook() | {"prefetch": None, "fhirServer": base})
    assert "did not answer (ConnectError)" in refusal(answer)


@pytest.mark.parametrize(
    "address", ["ehr.example", "http://ehr.example", "https://a:b@ehr.example", "https://ehr.example?a"]
)
def test_a_server_is_named_by_its_base_address(address):
    with pytest.raises(InputError, match="base address"):
        fetching.FhirServers([address])
