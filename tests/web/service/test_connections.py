"""The service in a thread, on loopback, with short limits."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx2
import pytest
import uvicorn
from charts import bundle, ckd, hook, patient

from nephrisk import load_model
from nephrisk.web.service import Access, assessments, bodies, configure, connections, create_app, listen

UNFINISHED = [
    b"",
    b"GET /health HTTP/1.1\r\nHost: loc",
    b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{",
    b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\nGET /hea",
]


@pytest.fixture(scope="module")
def app():
    return create_app(load_model("kfre-original"))


@contextmanager
def running(app, *tls):
    server = uvicorn.Server(configure(app, *tls))

    def serve():
        with asyncio.Runner(loop_factory=connections.Loop) as runner:
            runner.run(server.serve([listener]))

    with listen("127.0.0.1", 0, Access()) as listener, ThreadPoolExecutor() as pool, ExitStack() as stack:
        address = listener.getsockname()
        pool.submit(serve)
        stack.callback(setattr, server, "should_exit", True)

        def connect(sent=b""):
            connection = stack.enter_context(socket.create_connection(address, timeout=20))
            connection.sendall(sent)
            return connection

        yield connect, stack.enter_context(httpx2.Client(base_url=f"http://127.0.0.1:{address[1]}", trust_env=False))


def is_closed(connection):
    """Raises if it is still open after the socket's timeout."""
    with suppress(ConnectionResetError):
        while connection.recv(65536):
            pass
    return True


def test_idle_and_unfinished_connections_are_closed(app, monkeypatch, pem, caplog):
    assert connections.SECONDS_TO_SHAKE_HANDS + connections.SECONDS_TO_WAIT < 30
    monkeypatch.setattr(connections, "SECONDS_TO_WAIT", 0.1)
    monkeypatch.setattr(connections, "SECONDS_TO_SHAKE_HANDS", 0.1)
    with running(app) as (connect, _):
        assert all(map(is_closed, [connect(sent) for sent in UNFINISHED]))
    with running(app, pem) as (connect, _):
        assert is_closed(connect())
    assert not caplog.text


def test_the_longest_idle_connection_makes_room(app, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 5)
    with running(app) as (connect, client):
        first, *_ = [connect(sent) for sent in UNFINISHED[:3] * 4]
        assert client.get("/health").is_success
        assert is_closed(first)


def test_a_large_bundle_holds_up_no_other_call_and_is_not_cut_off(app, monkeypatch):
    begun, released, assess = threading.Event(), threading.Event(), assessments.assess

    def slowly(*arguments):
        begun.set()
        released.wait(30)
        return assess(*arguments)

    monkeypatch.setattr(assessments, "assess", slowly)
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 3)
    large = bundle(patient(), *ckd(), padding=" " * bodies.HEAVY_BYTES)
    with running(app) as (connect, client), ThreadPoolExecutor() as pool:
        answer = pool.submit(client.post, "/fhir/risk-assessment", json=large, timeout=30)
        assert begun.wait(30)
        for _ in range(4):
            connect()
        try:
            assert client.get("/health").is_success
            assert client.post("/cds-services/nephrisk", json=hook()).is_success
        finally:
            released.set()
        assert answer.result().is_success
