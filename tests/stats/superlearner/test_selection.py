import numpy as np
import plain_survival as plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from nephrisk import InputError
from nephrisk.stats.design import FitError
from nephrisk.stats.superlearner import ensemble, race
from nephrisk.stats.superlearner.library import default_library
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.runners import open_runner
from nephrisk.stats.superlearner.selection import Protocol, choose
from nephrisk.stats.superlearner.splits import split
from nephrisk.stats.superlearner.variances import fit_variances
from nephrisk.stats.survival.cox import CoxLearner
from nephrisk.stats.survival.forest import ForestLearner

LINEAR, SPLINES = CoxLearner(name="linear"), CoxLearner(name="splines", splines={"a": 3})
FOREST, STUMP = ForestLearner(name="forest", trees=10, min_leaf=30), ForestLearner(name="stump", trees=1, min_leaf=300)
PEOPLE = 600


def data_of(learners, targets=1):
    return plain.training_data(*plain.tied_people(3, PEOPLE), learners, targets=targets)


def chosen(data, *protocol, jobs=None, **more):
    with open_runner(data, jobs) as runner:
        return choose(SelectionRun(runner, 0, seed=1), Protocol(*protocol, **more))


def plain_score(data, weights, splits, target=0):
    drawn, task = [split(data.people, 1, number) for number in range(splits)], data.tasks[0]
    risks = [sum(w * data.fitter(0, k).risks(*each)[target] for k, w in weights.items()) for each in drawn]
    return plain.loo_bootstrap(risks, [each.left_out for each in drawn], task.observed[target], task.weights)


@pytest.mark.parametrize("splits", [2, 23])
def test_the_leaderboard_is_the_plain_leave_one_out_bootstrap(splits):
    data = data_of([LINEAR, FOREST], targets=2)
    board = chosen(data, splits, race=False).leaderboard.set_index(["target", "learner"])
    for target in (0, 1):
        for number, learner in enumerate(data.learners):
            expected = plain_score(data, {number: 1}, splits, target)
            assert board.mean_brier[target, learner.name] == pytest.approx(expected, rel=1e-12)
    assert (board.splits == splits).all()


def test_racing_drops_the_hopeless_at_twenty_splits_and_keeps_the_winner():
    raced, full = (chosen(data_of([STUMP, LINEAR, SPLINES]), 100, race=each) for each in (True, False))
    assert raced.leaderboard.set_index("learner").splits.stump == 20
    assert (raced.name, raced.form, raced.brier) == (full.name, full.form, full.brier)
    assert raced.adjusted_brier >= raced.brier


def test_a_few_trees_give_a_whole_forest_s_loss_without_bias():
    data = data_of([ForestLearner(name="forest", trees=40, min_leaf=10)])
    whole, estimated = (race.score_splits(data, 0, 1, 0, 0, 60, sampled) for sampled in (False, True))
    few = race.score_splits(data_of([ForestLearner(name="few", trees=4, min_leaf=10)]), 0, 1, 0, 0, 60)
    for field in (0, 1):
        assert abs(estimated[field].sum() - whole[field].sum()) < (few[field].sum() - whole[field].sum()) / 4


def test_a_forest_that_outlasts_the_first_cut_is_scored_in_full():
    learners = [STUMP, FOREST.replace(trees=20)]
    raced, full = (chosen(data_of(learners), 30, race=each) for each in (True, False))
    assert (raced.name, raced.form, raced.brier) == ("forest", full.form, full.brier)


@pytest.mark.parametrize(("gap", "noise", "stays"), [(1e-3, 1e-2, True), (1e-2, 1e-3, False), (1e-6, 1e-5, False)])
def test_a_learner_stays_in_the_race_while_it_could_win_by_more_than_a_trifle(gap, noise, stays):
    criteria = 0.8 + np.array([np.zeros(20), gap + noise * np.tile([-1, 1], 10)])
    assert race.still_close(criteria).tolist() == [True, stays]


def test_jobs_change_nothing():
    one, three = (chosen(data_of([FOREST, LINEAR, SPLINES]), 50, ensemble=True, jobs=jobs) for jobs in (1, 3))
    assert one.leaderboard.equals(three.leaderboard)
    assert one.form == three.form
    assert all(np.array_equal(*pair) for pair in zip(one.refits, three.refits, strict=True))


def failing_on(data, learner, number):
    fitter, unlucky = data.fitter(0, learner), split(data.people, 1, number).train
    risks = fitter.risks

    def failing(train, *rest):
        if np.array_equal(train, unlucky):
            raise FitError("a stratum is empty")
        return risks(train, *rest)

    fitter.risks = failing
    return data


@pytest.mark.parametrize("number", [0, 55, 150], ids=["at once", "late in the race", "in the refits"])
def test_when_the_leader_fails_those_that_it_beat_come_back(number):
    choice = chosen(failing_on(data_of([STUMP, LINEAR]), 1, number), 60)
    board = choice.leaderboard.set_index("learner")
    assert (choice.name, board.splits.stump) == ("stump", 60)
    assert board.note.linear == f"failed: on split {number + 1}, a stratum is empty"
    assert np.isnan(board.mean_brier.linear)


def test_when_no_learner_can_be_fitted_it_says_why():
    with pytest.raises(InputError, match=r"no learner could be fitted: linear \(on split 3, a stratum is empty\)"):
        chosen(failing_on(data_of([LINEAR]), 0, 2), 10)


def test_the_ensemble_has_the_loss_that_it_claims_and_no_member_beats_it():
    data = failing_on(data_of([STUMP, LINEAR, FOREST, SPLINES]), 0, 40)
    choice = chosen(data, 50, ensemble=True)
    assert choice.brier[0] == pytest.approx(plain_score(data, choice.weights, 50), rel=1e-10)
    assert choice.brier[0] <= min(plain_score(data, {k: 1}, 50) for k in (1, 2, 3)) + 1e-12
    assert choice.adjusted_brier >= choice.brier
    assert choice.leaderboard.set_index("learner").note.stump.startswith("failed: on split 41")


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_simplex_weights_are_those_of_a_general_optimizer(seed, size):
    residuals = np.random.default_rng(seed).normal(0.5, 1, (size, 8))
    quadratic = residuals @ residuals.T
    simplex = {"bounds": [(0, 1)] * size, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
    best = minimize(lambda w: w @ quadratic @ w, np.full(size, 1 / size), tol=1e-12, **simplex)
    assert ensemble.simplex_minimum(quadratic) == pytest.approx(best.x, abs=2 * ensemble.SMALLEST_WEIGHT)


def test_out_of_sample_risks_owe_nothing_to_a_person_s_own_outcome():
    columns, time, status = plain.tied_people(3, PEOPLE)
    before = chosen(plain.training_data(columns, time, status, [LINEAR]), 1).refits.out_of_sample
    time[0], status[0] = 0.25, 1
    moved = np.abs(chosen(plain.training_data(columns, time, status, [LINEAR]), 1).refits.out_of_sample - before)
    assert moved[..., 0].max() < 1e-6 < 1e-4 < moved[..., 1:].mean()


def test_an_ordinary_cox_model_s_standard_errors_are_the_textbook_ones():
    columns, time, status = plain.tied_people(4, 800, causes=1, per_year=20)
    data = plain.training_data(columns, time, status, [LINEAR])
    choice = chosen(data, 1)
    (variance,) = fit_variances(data, choice)
    found = variance.standard_errors(data.design.columns, choice.form.risks(data.design.columns)[0])[1]

    # var(log H(t | x)) = sum of squared steps / H² + (x - m)' I⁻¹ (x - m), where m is the risk sets' weighted mean.
    x, one = np.column_stack(list(columns.values())), np.zeros(800)
    beta, steps = plain.cox(x, time, status == 1, one)
    moments, sizes = np.array([(moment, size) for _, moment, size in steps if moment <= 2]).T
    weights = (time >= moments[:, None]) * np.exp(x @ beta)
    away = x - sizes @ (weights @ x / weights.sum(axis=1, keepdims=True)) / sizes.sum()
    inverse = np.linalg.inv(plain.efron(x, time, status == 1, one, beta)[1])
    expected = np.sqrt(sizes @ sizes / sizes.sum() ** 2 + (away @ inverse * away).sum(axis=1))
    assert np.mean(found / expected) == pytest.approx(1, abs=0.1)  # 200 refits give each to about 5%
    assert np.corrcoef(found, expected)[0, 1] > 0.9


@pytest.mark.parametrize(("numbers", "categories"), [(0, 1), (1, 0), (1, 1), (3, 1), (3, 3), (8, 2), (40, 10)])
def test_the_default_library_has_20_to_80_different_learners(numbers, categories):
    random = np.random.default_rng(0)
    columns = {f"x{j}": random.normal(size=200) for j in range(numbers)}
    levels = {f"c{j}": ("no", "yes") for j in range(categories)}
    columns |= {name: random.integers(2, size=200) for name in levels}
    library = default_library(plain.training_data(columns, np.ones(200), np.ones(200), [], levels=levels).design, 5)
    assert 20 <= len(library) <= 80
    assert (
        len({each.name for each in library})
        == len({each.model_dump_json(exclude={"name"}) for each in library})
        == len(library)
    )
