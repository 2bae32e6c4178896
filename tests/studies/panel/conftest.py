import pytest

import nephrisk
from nephrisk.simulate.trial import CLINICAL, MARKERS


@pytest.fixture(scope="session")
def study():
    def run(cohort, **options):
        usual = {"outcome": "primary", "horizon": 3, "clinical": CLINICAL, "biomarkers": [*MARKERS], "bootstraps": 0}
        return nephrisk.panel(cohort, **usual | options)

    return run


@pytest.fixture(scope="session")
def _trial():
    return nephrisk.simulate_trial(2711, seed=3)


@pytest.fixture
def trial(_trial):
    return _trial.copy()


@pytest.fixture(scope="session")
def found(study, _trial):
    """With every option."""
    options = {"treatment": "arm", "repeat": "_1y", "secondary": "death,cv_death_or_heart_failure", "bootstraps": 20}
    return study(_trial, outcome="kidney_failure,cv_death", external=nephrisk.simulate_trial(1500, seed=4), **options)
