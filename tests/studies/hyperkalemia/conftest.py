import pytest

import nephrisk


@pytest.fixture(scope="session")
def small_plan(tmp_path_factory):
    """A few thousand simulated members: their `truth`, and the folder of their claims."""
    folder = tmp_path_factory.mktemp("plan") / "claims"
    return nephrisk.simulate_claims(6000, 1, folder, years=2, format="parquet")["truth"], folder


@pytest.fixture(scope="session")
def members(small_plan):
    return nephrisk.cohort(small_plan[1], study="hyperkalemia", baseline_year=2016)
