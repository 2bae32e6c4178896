import datetime
import ipaddress
import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from fastapi.testclient import TestClient

from nephrisk import load_model
from nephrisk.model import Model, Origin, Outcome, Part, PointScale
from nephrisk.records.site_map import read_site_map
from nephrisk.stats.forms import LinearForm
from nephrisk.stats.intervals import Variance
from nephrisk.web.service import Access, create_app


@pytest.fixture(scope="session")
def connect():
    def client(model="kfre-original", site_map=None, fhir_servers=(), **access):
        app = create_app(
            load_model(model), Access(**access), site_map=read_site_map(site_map), fhir_servers=fhir_servers
        )
        return TestClient(app, base_url="http://localhost")

    return client


@pytest.fixture(scope="session")
def client(connect):
    return connect()


@pytest.fixture(scope="session")
def rich_model():
    """Two outcomes, intervals, a point scale, simulated origins, and a name that is markup."""
    kfre = load_model("kfre6-original")
    variance = Variance(
        terms=(), centers=(), factor=np.full((2, 1, 1), 0.1), correction=np.zeros((2, 2)), limits=np.zeros((2, 2))
    )
    death = Part(outcomes=("death",), form=LinearForm(score="linear_predictor", link="logit", intercepts=(-1, 0)))
    changes = {
        "parts": (*kfre.parts, death),
        "outcomes": {"kidney_failure": Outcome(variance=variance), "death": Outcome()},
        "scale": PointScale(term="linear_predictor", cuts=(0,), tiers=("low", "<b>[high](x)</b>")),
        "origin": Origin(study="prognosis", simulated=True),
    }
    return Model(**dict(kfre) | changes)


@pytest.fixture(scope="session")
def serving():
    """`nephrisk serve` on a free loopback port. Afterwards, `log` is all else that it wrote."""

    @contextmanager
    def serve(*options):
        command = [sys.executable, "-m", "nephrisk", "serve", "--port", "0", *map(str, options)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            try:
                first = process.stdout.readline()
                assert first.startswith("Serving"), first
                server = SimpleNamespace(url=re.search(r"https?://\S+", first)[0])
                yield server
            finally:
                process.terminate()
            server.log = process.stdout.read()

    return serve


@pytest.fixture
def pem(tmp_path):
    """A certificate for 127.0.0.1, with its key."""
    path = tmp_path / "server.pem"
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.datetime.now(),
    )
    day = datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    encoding = serialization.Encoding.PEM
    private = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.add_extension(loopback, False).sign(key, hashes.SHA256()).public_bytes(encoding) + private)
    return path
