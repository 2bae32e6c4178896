import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nephrisk.stats.person_index import lexical_order


@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(1, 4))
def test_rows_are_sorted_as_numpy_sorts_them_with_ties_and_missing_values(seed, rows, count):
    keys = np.random.default_rng(seed).choice([0, 1, 2.5, np.nan], (count, rows))
    assert np.array_equal(keys[:, lexical_order(list(keys))], keys[:, np.lexsort(keys[::-1])], equal_nan=True)
