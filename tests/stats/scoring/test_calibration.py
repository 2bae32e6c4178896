import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring import Timeline
from nephrisk.stats.scoring.calibration import Share, smooth_calibration


@pytest.mark.parametrize("events", [0, 3, 40])
def test_without_censoring_the_limits_are_clopper_and_pearsons(events):
    outcomes = Timeline(FollowUp.checked(np.ones(40), np.arange(40) < events)).at(1)
    exact = binomtest(events, 40).proportion_ci(0.99)
    assert Share.observed(outcomes).interval(0.01)[1:] == pytest.approx(exact, rel=0.06)  # n - 1 in the variance


def test_an_estimated_expectation_widens_the_ratio():
    share = Share(0.2, 1e6)  # all but exact
    assert share.over(0.1, 0.05) == pytest.approx((2, 2, 2), abs=0.01)
    assert share.over(0.1, 0.05, 0.3**2) == pytest.approx(2 * np.exp([0, -1.96 * 0.3, 1.96 * 0.3]), rel=1e-3)


def test_the_smooth_curve_finds_a_known_miscalibration_under_censoring():
    rng = np.random.default_rng(0)
    predicted, censored = rng.uniform(0.02, 0.6, 40_000), rng.uniform(0, 2, 40_000)
    event = rng.standard_exponential(40_000) / -np.log1p(-(0.1 + predicted**2))
    timeline = Timeline(FollowUp.checked(np.minimum(event, censored), event <= censored))
    at = np.array([0.1, 0.3, 0.5])
    observed, lower, upper = smooth_calibration(timeline.at(1), predicted[timeline.order], at)
    assert_allclose(observed, 0.1 + at**2, atol=0.012)
    assert_allclose(upper - lower, 0.018, atol=0.01)
