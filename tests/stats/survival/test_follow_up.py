import numpy as np
import pytest

from nephrisk import InputError, aalen_johansen
from nephrisk.stats.follow_up import FollowUp, check_horizons


def test_floating_point_noise_breaks_no_tie():
    # If the censoring came first, the risk would be 1/2; if the event came after the horizon, 0.
    assert aalen_johansen([0.1 + 0.2, 0.3, 1], [1, 0, 0], [0.3]) == pytest.approx([1 / 3])


def test_any_cause_can_be_the_first():
    assert FollowUp.checked([1, 2, 3, 4], [0, 1, 2, 3]).for_cause(3).status.tolist() == [0, 2, 2, 1]


@pytest.mark.parametrize(
    ("time", "status", "message"),
    [
        ([1, 2], [1], "shapes"),
        ([], [], "shapes"),
        ([1, -1], [1, 0], "negative"),
        ([1, np.nan], [1, 0], "missing"),
        ([1, 2], [1, 0.5], "whole numbers"),
        ([1, 2], [1, np.nan], "whole numbers"),
    ],
)
def test_impossible_follow_up_is_refused(time, status, message):
    with pytest.raises(InputError, match=message):
        FollowUp.checked(time, status)


@pytest.mark.parametrize(
    ("horizons", "message"), [([], "above 0"), ([0], "above 0"), ([np.inf], "above 0"), ([5, 2, 2], "each once: 2,5")]
)
def test_horizons_are_never_mended(horizons, message):
    with pytest.raises(InputError, match=message):
        check_horizons(horizons)
