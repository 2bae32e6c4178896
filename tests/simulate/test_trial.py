import numpy as np
import pandas as pd
import pytest

from nephrisk import aalen_johansen, simulate_trial
from nephrisk.simulate.trial import MARKERS, PLANTED, TREATMENT_RATIO
from nephrisk.stats.survival.comparisons import cox_regression
from nephrisk.studies.panel.people import until
from nephrisk.tables import read_outcome, read_table


def test_the_first_year_follows_the_planted_hazards():
    trial = simulate_trial(60_000, seed=1)
    columns = {name: np.log(trial[name]) if name in MARKERS else trial[name] for name in (*PLANTED, "igfbp1", "egfr")}
    follow_up = until(read_outcome(read_table(trial), "primary").follow_up(), 1)
    fit = cox_regression(follow_up, *(each / each.std() for each in columns.values()), trial.arm == "treated")
    truth = [*PLANTED.values(), 0, 0, np.log(TREATMENT_RATIO)]
    assert np.abs((fit.coefficients - truth) / np.sqrt(fit.covariance.diagonal())).max() < 3
    assert aalen_johansen(trial.primary_time_years, trial.primary, 3) == pytest.approx(0.27, abs=0.02)


def test_the_command_writes_a_trial_whose_outcomes_agree(cli, tmp_path):
    assert cli("simulate", "trial", "--n", 500, "--decoys", 2, "--out", tmp_path / "trial.csv").code == 0
    trial = pd.read_csv(tmp_path / "trial.csv")
    assert trial.arm.value_counts().to_dict() == {"placebo": 250, "treated": 250}
    assert trial.marker_2.notna().all()
    assert trial.gdf15_1y[trial.death_time_years <= 1].isna().all()
    primary, parts = (read_outcome(read_table(trial), name) for name in ("primary", "kidney_failure_or_cv_death"))
    np.testing.assert_equal([primary.time, primary.status], [parts.time, parts.status])
