import os
from pathlib import Path

import pytest

# Simulated people with many tied times, and R's answers for them.
TIED = Path(__file__).parent / "data" / "tied"


def need(present, what):
    """Skip without something optional, except in CI, where everything must run."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def assert_accessible(page):
    """axe-core finds no fault in a Playwright page, and nothing sticks out of its window."""
    axe = Path(os.environ.get("NEPHRISK_AXE", ""))
    need(axe.is_file(), "NEPHRISK_AXE, the path of axe.min.js from the npm package axe-core")
    page.evaluate(axe.read_text(encoding="utf-8"))
    found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")
    assert found["passes"]
    assert [(each["id"], each["nodes"][0]["html"]) for each in found["violations"]] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
