from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nephrisk.evaluation.scores import _hidden_in_parts, hidden_groups


def test_a_longer_horizon_is_kept_in_preference():
    events = np.array([[10, 12], [20, 40], [30, 90]])
    assert hidden_groups(np.full(3, 500), events).tolist() == [[True, False], [True, False], [False, False]]


@settings(max_examples=300)
@given(arrays(int, (4, 4), elements=st.sampled_from([0, 1, 3, 6, 9, 20, 50]), fill=st.nothing()))
def test_no_small_count_follows_from_the_groups_shown_and_the_totals(pieces):
    # The last column holds everyone in the group.
    totals = pieces.cumsum(axis=1)
    hidden = hidden_groups(totals[:, -1], totals[:, :-1])
    totals, hidden = np.c_[np.zeros(4, int), totals], np.c_[np.zeros(4, bool), hidden, np.zeros(4, bool)]
    for first, second in set(combinations(range(5), 2)) - {(0, 4)}:
        between, unknown = totals[:, second] - totals[:, first], hidden[:, first] | hidden[:, second]
        derived = [*between[~unknown], between[unknown].sum() * (not unknown.all())]
        assert not np.isin(derived, (1, 2, 3, 4)).any()


@settings(max_examples=200)
@given(arrays(int, (2, 4, 3), elements=st.sampled_from([0, 2, 6, 9, 20, 50, 70]), fill=st.nothing()))
def test_no_small_count_of_the_rest_follows_from_a_part_and_the_whole(pieces):
    part, rest = np.roll(pieces.cumsum(axis=2), 1, axis=2)  # people first, then events by two horizons
    hidden = _hidden_in_parts([part, rest])
    for counts in (part, rest):
        assert not np.isin(counts[:, 1:][~hidden], (1, 2, 3, 4)).any()
        assert not np.isin(np.diff(counts[:, 1:])[~hidden.any(axis=1)], (1, 2, 3, 4)).any()
        assert not np.isin((counts[:, 1:] * hidden).sum(axis=0)[~hidden.all(axis=0)], (1, 2, 3, 4)).any()
