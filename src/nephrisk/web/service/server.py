"""Listening, and serving until stopped."""

import asyncio
import gc
import os
import socket
import ssl
import sys
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.web.service.access import Access, is_loopback
from nephrisk.web.service.connections import Connection, Loop


def listen(host: str, port: int, access: Access) -> socket.socket:
    if not (is_loopback(host) or access.authenticated):
        raise InputError(
            "Other machines could reach that address, and no authentication is set up. Give a key (--key-file, or "
            "NEPHRISK_KEY) or an EHR's public keys (--trust), or leave out --host."
        )
    host = "127.0.0.1" if host.lower() == "localhost" else host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "There is no such address"
        raise InputError(f"Can't listen on {host}, port {port}. {reason}. Give another --port or --host.") from None
    # Otherwise each answer's body waits about 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def configure(app: FastAPI, certificate: Location | None = None, private_key: Location | None = None) -> uvicorn.Config:
    if private_key and not certificate:
        raise InputError("--tls-key needs its certificate. Give --tls-cert too.")
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,  # an address can hold a patient's id
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        http=Connection,
        backlog=256,  # so many are accepted at once, before any can make room
        timeout_graceful_shutdown=5,
        ssl_certfile=certificate,
        ssl_keyfile=private_key,
    )
    try:
        config.load()
    except (ssl.SSLError, FileNotFoundError):
        raise InputError("--tls-cert and --tls-key must be PEM files of a certificate and its private key.") from None
    return config


def run(config: uvicorn.Config, listener: socket.socket) -> None:
    gc.freeze()  # or each full collection walks every imported module, while all callers wait
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    gc.set_threshold(50_000)  # a chart is many objects, which are freed without the collector
    sys.setswitchinterval(0.001)  # a call waits this long for a large Bundle's thread, each time that it pauses
    try:
        with suppress(KeyboardInterrupt), asyncio.Runner(loop_factory=Loop) as runner:
            runner.run(uvicorn.Server(config).serve([listener]))
    finally:
        sys.setswitchinterval(interval)
        gc.set_threshold(*thresholds)
        gc.unfreeze()
