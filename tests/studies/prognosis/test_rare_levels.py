import numpy as np
import pandas as pd
import pytest
from support import TIED

import nephrisk

FOUR = "age,sex,egfr,log_acr"


@pytest.mark.parametrize("library", ["quick", pytest.param("default", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_useless_category_of_50_levels_costs_no_learner_and_little_accuracy(library):
    """5,000 simulated people in 50 groups, one of which has no kidney failure."""
    cohort = pd.read_csv(TIED.parent / "fifty_levels.csv.gz").drop(columns=["death", "death_time_years"])
    wide, usual = (
        nephrisk.train(cohort, predictors=each, library=library, splits=10) for each in (f"{FOUR},eth", FOUR)
    )
    assert wide.leaderboard.mean_brier.notna().all()
    assert wide.fit.selection.winner_ipa.to_numpy() == pytest.approx(usual.fit.selection.winner_ipa, abs=0.005)


def test_a_category_of_many_levels_that_matters_is_used():
    random = np.random.default_rng(0)
    level = random.integers(12, size=600)
    X = pd.DataFrame({"x": random.normal(size=600), "level": pd.Categorical(level)})
    time = random.exponential(np.exp(level % 2 * 2.0))
    found = nephrisk.SuperLearner(splits=2, horizons=[1], n_jobs=1).fit(X, np.c_[np.minimum(time, 2), time < 2])
    assert found.winner_.endswith(", with level")
