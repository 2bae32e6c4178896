import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nephrisk.stats.percentiles import rounded_percentiles, rounded_range
from nephrisk.stats.terms import Clip, Cut, Log, Product, Scale, Spline, Sum, compute, needed


def test_each_operation_by_hand():
    terms = [
        Log(name="log", of="x", floor=1),
        Clip(name="clip", of="x", high=2),
        Scale(name="scale", of="x", center=2, scale=2),
        Cut(name="cut", of="x", cuts=(2, 3), values=(5, 6, 7)),
        Sum(name="sum", of=("clip", "cut"), weights=(10, 1), constant=0.5),
        Product(name="product", of=("x", "scale")),
    ]
    found = {name: values.tolist() for name, values in compute(terms, {"x": np.array([0.0, 2, 4])}).items()}
    assert found.pop("log") == pytest.approx([0, 0.693147, 1.386294], abs=1e-6)
    assert found == {
        "x": [0, 2, 4],
        "clip": [0, 2, 2],
        "scale": [-1, 0, 1],
        "cut": [5, 6, 7],
        "sum": [5.5, 26.5, 27.5],
        "product": [0, 0, 4],
    }
    assert [term.name for term in needed(terms, ["sum"])] == ["clip", "cut", "sum"]


@given(st.floats(-50, 50), st.integers(0, 2))
def test_a_spline_is_harrell_s_formula(x, index):
    t = (-3, 0, 1, 4, 10)
    cube = [max(x - knot, 0) ** 3 for knot in t]
    expected = cube[index] - cube[3] * (t[4] - t[index]) / (t[4] - t[3]) + cube[4] * (t[3] - t[index]) / (t[4] - t[3])
    assert Spline(name="s", of="x", knots=t, index=index).apply(np.array([x])) == pytest.approx(
        expected / 13**2, abs=1e-9
    )


@given(st.integers(0, 10**6), st.sampled_from([1e-6, 1, 1e6]))
def test_stored_percentiles_are_near_the_true_ones_but_no_one_s_value(seed, scale):
    values = np.random.default_rng(seed).lognormal(size=201) * scale
    found = rounded_percentiles(values, [0.1, 0.5, 0.9])
    assert found == pytest.approx(np.quantile(values, [0.1, 0.5, 0.9]), abs=0.1 * scale)
    assert not np.isin([*found, *rounded_range(values)], values).any()


def test_a_few_extreme_people_leave_no_trace_in_the_range():
    values = np.linspace(40, 90, 500)
    assert rounded_range(np.r_[values, 117, 118, 119])[1] == 90


def test_the_extremes_that_are_protected_are_people_s_however_many_rows_they_have():
    values = np.r_[np.linspace(40, 90, 500), np.linspace(110, 119, 200), np.linspace(1, 9, 200)]
    person = np.r_[np.arange(500), 600 + np.arange(200) % 5, 700 + np.arange(200) % 5]
    assert rounded_range(values, person) == (40, 90)
    for distinct in (False, True):
        assert rounded_percentiles(values, [0.1, 0.5, 0.9], person, distinct=distinct).tolist() == [40, 65, 90]


def test_a_skewed_column_s_low_percentiles_stay_apart():
    values = np.random.default_rng(0).lognormal(0, 2, 5000)
    assert rounded_percentiles(values, [0.05, 0.2]) == pytest.approx(np.quantile(values, [0.05, 0.2]), rel=0.11)
