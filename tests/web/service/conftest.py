import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi.testclient import TestClient

from nephrisk import load_model
from nephrisk.model import Model, Origin, Outcome, Part, PointScale
from nephrisk.stats.forms import LinearForm
from nephrisk.stats.intervals import Variance
from nephrisk.web.service import Access, create_app


@pytest.fixture(scope="session")
def connect():
    def client(model="kfre-original", **access):
        return TestClient(create_app(load_model(model), Access(**access)), base_url="http://localhost")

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
