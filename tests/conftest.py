import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from engines import duck, engine, postgres, spark  # noqa: F401
from hypothesis import HealthCheck, settings
from support import need

from nephrisk.cli import main

settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference answers, which is kept outside the repository."""
    folder = Path(os.environ.get("NEPHRISK_SHARED", Path(__file__).parents[2] / "shared"))
    need((folder / "data").is_dir(), "the public data in ../shared")
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command in this process; gives its exit `code`, `out` and `err`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["nephrisk", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="module")
def chromium():
    """The system's Chromium, driven by Playwright. Not for the session: its event loop would block other tests'."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    need(path and find_spec("playwright"), "Playwright, and Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser
