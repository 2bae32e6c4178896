import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import TIED

from nephrisk import aalen_johansen, kaplan_meier
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring.timeline import censoring_weights
from nephrisk.stats.survival.curves import RiskSets

# time  at risk  cause 1  cause 2  censored  survival  incidence 1           G
#    0        7        1        0         0       6/7  1/7                   1
#    1        6        0        1         1       5/7  1/7                   4/5  (the death leaves first)
#    2        4        1        0         1     15/28  1/7 + 5/28 = 9/28     4/5 × 2/3 = 8/15
#    3        2        1        0         0     15/56  9/28 + 15/56 = 33/56  8/15
#    4        1        0        0         1     15/56  33/56                 0
TIME, STATUS = [2, 1, 4, 0, 3, 2, 1], [0, 2, 0, 1, 1, 1, 0]


def test_curves_worked_by_hand():
    at = [0, 0.5, 1, 2, 3, 4]
    assert_allclose(kaplan_meier(TIME, STATUS, at), [6 / 7, 6 / 7, 5 / 7, 15 / 28, 15 / 56, 15 / 56])
    assert_allclose(aalen_johansen(TIME, STATUS, at), [1 / 7, 1 / 7, 1 / 7, 9 / 28, 33 / 56, 33 / 56])
    assert_allclose(aalen_johansen(TIME, STATUS, at, cause=2), [0, 0, *[1 / 7] * 4])
    uncensored = RiskSets(FollowUp.checked(TIME, STATUS)).censoring()
    assert_allclose(uncensored.at(at), [1, 1, 4 / 5, 8 / 15, 8 / 15, 0])
    assert_allclose(uncensored.just_before([0, 1, 2]), [1, 1, 4 / 5])


def test_weights_worked_by_hand():
    weights = censoring_weights(FollowUp.checked(TIME, STATUS), np.array([2.0, 3.5]))
    assert_allclose(weights[0], [5 / 4, 1, 5 / 4, 1, 5 / 4, 5 / 4, 0])  # censored at the horizon is event-free at it
    assert_allclose(weights[1], [0, 1, 15 / 8, 1, 15 / 8, 5 / 4, 0])


def test_weights_are_one_without_censoring():
    assert (censoring_weights(FollowUp.checked([1, 2, 2, 5], [1, 2, 1, 1]), np.array([2.0, 9.0])) == 1).all()


@pytest.mark.parametrize(("cause", "name"), [(1, "kidney_failure"), (2, "death_before_kidney_failure")])
def test_aalen_johansen_matches_r(cause, name):
    cohort, expected = pd.read_csv(TIED / "cohort.csv"), pd.read_csv(TIED / "aalen_johansen.csv")
    assert_allclose(aalen_johansen(cohort.time_years, cohort.status, expected.horizon, cause), expected[name], 1e-12)
