import math

import numba
import numpy as np
import plain_survival as plain
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nephrisk.stats.compiled import exponentiate, streams, subsample
from nephrisk.stats.design import FitError
from nephrisk.stats.forms import CoxForm
from nephrisk.stats.survival.cox import CoxLearner
from nephrisk.stats.survival.cox_kernels import BLOCK
from nephrisk.stats.survival.risk_kernels import absolute_risks

LINEAR = CoxLearner(name="linear")
COMPILED_EXPONENTIAL = numba.njit(lambda values: exponentiate(values))
seeds = st.integers(0, 10**6)


def test_five_tied_people_worked_by_hand():
    # Cause 1 takes two tied people (x = 1, 0) of five (x = 1, 0, 1, 0, 0). With r = exp(beta), Efron's likelihood is
    # r / ((2r + 3)(1.5r + 2.5)), which peaks at r² = 7.5 / 3. Cause 2 then takes two (x = 1, 0) of the three left:
    # r / ((r + 2)(0.5r + 1.5)), which peaks at r² = 3 / 0.5. The last is censored. All events fall in month 12.
    data = plain.training_data(
        {"x": [1, 0, 1, 0, 0]}, [0.95, 0.95, 0.99, 0.99, 1], [1, 1, 2, 2, 0], [LINEAR], [0.5, 1], 2
    )
    r1, r2 = math.sqrt(2.5), math.sqrt(6)
    h1, h2 = 1 / (2 * r1 + 3) + 1 / (1.5 * r1 + 2.5), 1 / (r2 + 2) + 1 / (0.5 * r2 + 1.5)
    hazards = np.array([[h1 * r1, h1], [h2 * r2, h2]])
    expected = hazards / hazards.sum(axis=0) * (1 - np.exp(-hazards.sum(axis=0)))

    everyone, fitter = np.ones(5, bool), data.fitter(0, 0)
    form = fitter.form(everyone, 0)
    assert np.exp(form.coefficients[:, 0]) == pytest.approx([r1, r2], abs=1e-9)
    assert form.hazards[:, 0, 11] == pytest.approx([h1, h2], abs=1e-9)
    for risks in (form.risks({"x": np.array([1.0, 0])}), fitter.risks(everyone, np.arange(2), 0)):
        assert risks[:, 1] == pytest.approx(expected, abs=1e-9)
        assert not risks[:, 0].any()


@given(seeds, st.integers(1, 3), st.booleans(), st.sampled_from([4, 365]))
def test_a_warm_started_split_is_the_plain_fit_of_its_own_people(seed, causes, stratified, per_year):
    columns, time, status = plain.tied_people(seed, 150, causes, per_year)
    time[:2], status[:2], columns["group"][:2] = 3, 0, (0, 1)
    learner = CoxLearner(name="cox", strata=("group",) if stratified else ())
    fitter = plain.training_data(columns, time, status, [learner], levels={"group": ("a", "b")}).fitter(0, 0)
    train = subsample(150, 95, streams(seed, (), 1)[0])
    x = np.column_stack(list(columns.values())[: 3 - stratified])
    stratum = columns["group"] * stratified

    fits = [plain.cox(x[train], time[train], status[train] == k + 1, stratum[train]) for k in range(causes)]
    baseline = np.zeros((2, 200, causes))
    for cause, (_, steps) in enumerate(fits):
        for code, moment, step in steps:
            baseline[code, max(math.ceil(moment * 12 - 1e-7), 1) - 1, cause] += step
    people = np.flatnonzero(~train)[:8]
    relative = np.exp(x @ np.array([beta for beta, _ in fits]).T)
    expected = [plain.monthly_risks(baseline[stratum[i], :24] * relative[i], (12, 24))[0] for i in people]
    assert pytest.approx(np.array(expected), abs=1e-6) == fitter.risks(train, people, 0)[0].T


def test_rare_and_common_terms_over_several_blocks_give_the_plain_fit():
    columns, time, status = plain.tied_people(5, 2 * BLOCK + 100, causes=2, per_year=4)
    random = np.random.default_rng(0)
    columns |= {f"x{j}": random.normal(size=len(time)) * (random.random(len(time)) < 0.05 + j % 2) for j in range(5)}
    train, x = random.random(len(time)) < 0.6, np.column_stack(list(columns.values()))
    fitter = plain.training_data(columns, time, status, [LINEAR]).fitter(0, 0)
    expected = [plain.cox(x[train], time[train], status[train] == k, np.zeros(train.sum()))[0] for k in (1, 2)]
    assert fitter.form(train, 0).coefficients == pytest.approx(np.array(expected), abs=1e-6)
    assert fitter.form(train, 0) == plain.training_data(columns, time, status, [LINEAR]).fitter(0, 0).form(train, 0)


@given(seeds, st.integers(1, 3), st.sampled_from([1, 5, 100]))
def test_both_risk_rules_are_the_plain_one_and_stay_probabilities(seed, causes, spread):
    random = np.random.default_rng(seed)
    hazards = random.exponential(0.01, (causes, 2, 24)) * (random.random((causes, 2, 24)) < 0.7)
    x, stratum = random.normal(0, spread, (causes, 600)).clip(-300, 300), random.integers(2, size=600)
    expected = np.stack(
        [plain.monthly_risks(hazards[:, stratum[i]].T * np.exp(x[:, i]), (12, 24)) for i in range(40)], -1
    )
    names = tuple("abc"[:causes])
    form = CoxForm(
        terms=names,
        stratum="s",
        coefficients=np.eye(causes),
        centers=(0,) * causes,
        hazards=hazards,
        horizon_steps=(12, 24),
    )
    stored = form.risks({**dict(zip(names, x, strict=True)), "s": stratum})
    steps = np.zeros(24, np.int64), np.array([12, 24])
    compiled = absolute_risks(np.exp(x)[None], hazards, stratum.astype(np.uint32), *steps, causes)
    assert np.abs(stored[..., :40] - expected).max() < 1e-12
    assert np.abs(stored - compiled).max() < 1e-12
    few = form.risks({**dict(zip(names, x[:, :9], strict=True)), "s": stratum[:9]})  # who take all steps at once
    assert np.abs(few - expected[..., :9]).max() < 1e-12
    assert stored.min() >= 0
    assert (np.diff(stored, axis=1) >= 0).all()
    assert stored.sum(axis=0).max() <= 1 + 1e-12


@given(st.lists(st.floats(-1000, 1000), min_size=1, max_size=70))
def test_the_vectorized_exponential(values):
    found = np.array(values)
    COMPILED_EXPONENTIAL(found)
    assert found == pytest.approx(np.exp(np.clip(values, -300, 300)), rel=1e-13, abs=0)


def test_subsamples_have_the_exact_size_and_favor_no_one():
    draws = np.array([subsample(30, 19, stream) for stream in streams(0, (), 4000)])
    assert (draws.sum(axis=1) == 19).all()
    assert np.abs(draws.mean(axis=0) - 19 / 30).max() < 4 * math.sqrt(0.25 / 4000)


@pytest.fixture
def rare():
    """A marker in six people: two with each cause, and two censored."""
    columns, time, status = plain.tied_people(1, 400)
    marked = np.concatenate([np.flatnonzero((status == k) & (time > 0.5))[:2] for k in (1, 2, 0)])
    columns["marker"] = np.isin(np.arange(400), marked)
    return plain.training_data(columns, time, status, [LINEAR]).fitter(0, 0), marked


def without(people):
    return ~np.isin(np.arange(400), people)


def test_a_column_that_is_constant_in_one_split_is_set_aside_there(rare):
    fitter, marked = rare
    unmarked = plain.training_data(*plain.tied_people(1, 400), [LINEAR]).fitter(0, 0)
    split = without(marked), np.arange(400), 0
    assert fitter.risks(*split) == pytest.approx(unmarked.risks(*split), abs=1e-6)
    assert fitter.form(without([]), 0).coefficients.all()


@pytest.mark.parametrize(
    "extra", [lambda a: 2 * a + 1, lambda a: np.full(len(a), 7.123)], ids=["redundant", "constant"]
)
def test_a_term_that_adds_nothing_is_set_aside(extra):
    columns, time, status = plain.tied_people(1, 400)
    wider = {"a": columns["a"], "extra": extra(columns["a"]), **columns}
    fitter, expected = (plain.training_data(each, time, status, [LINEAR]).fitter(0, 0) for each in (wider, columns))
    split = without(range(100)), np.arange(100), 0
    assert fitter.risks(*split) == pytest.approx(expected.risks(*split), abs=1e-9)
    assert not fitter.form(without([]), 0).coefficients[:, 1].any()


def test_separation_in_one_split_is_named(rare):
    fitter, marked = rare
    fitter.form(without(marked[:1]), 0)
    with pytest.raises(FitError, match="separation: the coefficient of marker"):
        fitter.form(without(marked[:2]), 0)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda columns, time, status: status == 1, "separation: the coefficient of extra"),
        (lambda columns, time, status: -time, "separation: the coefficient of extra"),
    ],
)
def test_a_term_that_cannot_be_estimated_is_named(extra, message):
    columns, time, status = plain.tied_people(1, 400, per_year=10**6)
    with pytest.raises(FitError, match=message):
        plain.training_data({**columns, "extra": extra(columns, time, status)}, time, status, [LINEAR]).fitter(0, 0)


def test_strata_that_would_give_no_risk_are_refused():
    columns, time, status = plain.tied_people(1, 400)
    learners, levels = [CoxLearner(name="strata", strata=("group",))], {"group": ("a", "b")}
    with pytest.raises(FitError, match="a stratum is empty"):
        plain.training_data(columns, time, status, learners, levels=levels).fitter(0, 0).form(columns["group"] == 0, 0)
    status[(columns["group"] == 1) & (status == 1) & (time <= 1)] = 0
    with pytest.raises(FitError, match="no event by the first horizon"):
        plain.training_data(columns, time, status, learners, levels=levels).fitter(0, 0)


def test_the_scale_of_a_column_changes_nothing():
    columns, time, status = plain.tied_people(2, 300)
    shifted = {**columns, "a": columns["a"] * 1e-7, "b": columns["b"] * 1e6 + 1e9}
    everyone = np.ones(300, bool), np.arange(300), 0
    usual, odd = (
        plain.training_data(each, time, status, [LINEAR]).fitter(0, 0).risks(*everyone) for each in (columns, shifted)
    )
    assert odd == pytest.approx(usual, abs=1e-8)
