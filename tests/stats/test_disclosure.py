from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nephrisk.stats.disclosure import count_text, hide, rounded, rounded_part, spaced


@pytest.mark.parametrize(
    ("counts", "hidden"),
    [
        ([0, 5, 90], []),
        ([3, 40, 90], [0, 1]),  # the total would give the 3 away
        ([3, 4, 90], [0, 1]),
        ([1, 1, 0, 90, 40], [0, 1, 4]),  # two that add up to 2 are 1 each
        ([2, 0], [0, 1]),
    ],
)
def test_hiding(counts, hidden):
    assert np.flatnonzero(hide(counts)).tolist() == hidden


@given(st.lists(st.integers(0, 12), min_size=1, max_size=6))
def test_subtraction_never_gives_a_small_count(counts):
    counts, hidden = np.array(counts), hide(counts)
    assert not np.isin(counts[~hidden], (1, 2, 3, 4)).any()
    assert hidden.all() or counts[hidden].sum() not in (1, 2, 3, 4)


def test_earlier_totals_are_preferred():
    assert spaced([50, 48, 3, 40, 50, 97], known=[0, 100]).tolist() == [True, False, False, True, True, False]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=8))
def test_no_two_shown_totals_are_close(totals):
    shown = [(0, 0), *np.array(totals)[spaced(totals, known=[(0, 0)])]]
    assert not any(np.isin(np.abs(np.subtract(a, b)), (1, 2, 3, 4)).any() for a, b in combinations(shown, 2))


def test_counts_in_words_and_grids():
    assert [count_text(count) for count in (0, 1, 4, 5, 1234)] == ["0", "fewer than 5", "fewer than 5", "5", "1,234"]
    assert rounded([5, 7, 8, 102]).tolist() == [5, 5, 10, 100]


def test_a_rounded_part_keeps_none_and_all_and_stays_clear_of_both():
    assert rounded_part([0, 5, 7, 8, 17, 18, 23], 23).tolist() == [0, 5, 5, 10, 15, 18, 23]
