import numpy as np
import pytest

from nephrisk.stats.trends import weighted_trend


def test_a_case_worked_by_hand():
    # The first series has weights 1, 1/2 and 1/4, and a result that is too old. Its mean time is -4/7, and its mean
    # (30 + 18 + 11) / 1.75. The weighted sums of dt^2 and of dt dy are 13/14 and -44/7.
    series, years = np.array([0, 0, 0, 0, 2]), np.array([-3.01, -2, -1, 0, 0])
    mean, slope = weighted_trend(series, years, np.array([90.0, 44, 36, 30, 25]), 3)
    assert mean == pytest.approx([59 / 1.75, np.nan, 25], nan_ok=True)
    assert slope == pytest.approx([-44 / 7 / (13 / 14 + 1), np.nan, 0], nan_ok=True)
