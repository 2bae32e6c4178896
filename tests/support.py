import os
from pathlib import Path

import pytest

# Simulated people with many tied times, and R's answers for them.
TIED = Path(__file__).parent / "data" / "tied"


def need(present, what):
    """Skip without something optional, except in CI, where everything must run."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
