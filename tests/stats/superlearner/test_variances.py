from dataclasses import replace

import numpy as np
import plain_survival as plain
import pytest

from nephrisk.stats.links import cloglog
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.runners import open_runner
from nephrisk.stats.superlearner.selection import Protocol, choose
from nephrisk.stats.superlearner.variances import fit_variances
from nephrisk.stats.survival.cox import CoxLearner
from nephrisk.stats.survival.forest import ForestLearner
from nephrisk.stats.terms import compute

PEOPLE = 1_000
LINEAR, SPLINES = CoxLearner(name="linear"), CoxLearner(name="splines", splines={"a": 3, "b": 3})
BLIND = CoxLearner(name="blind", without=("a",))
STUMPS = ForestLearner(name="stumps", trees=5, min_leaf=60, features_per_split=2)


def chosen(learners, log_hazard, seed=0):
    random = np.random.default_rng(seed)
    columns = {"a": random.normal(size=PEOPLE), "b": random.normal(size=PEOPLE)}
    time = random.exponential(3 * np.exp(-log_hazard(**columns)))
    data = plain.training_data(columns, np.minimum(time, 6), time < 6, learners)
    with open_runner(data, 1) as runner:
        return data, choose(SelectionRun(runner, 0), Protocol(10))


def squared_errors(data, choice):
    (variance,) = fit_variances(data, choice)
    columns = compute(data.design.terms.values(), data.design.columns)
    return variance.standard_errors(columns, choice.form.risks(columns)[0]) ** 2, columns


def test_a_near_tie_adds_its_squared_gap_and_a_clear_loser_adds_nothing():
    data, choice = chosen([LINEAR, SPLINES, BLIND], lambda a, b: a + b / 2)
    assert (choice.name, list(choice.rivals)) == ("linear", [1])
    (both, columns), (chance, _) = squared_errors(data, choice), squared_errors(data, replace(choice, rivals={}))
    gaps = cloglog(choice.rivals[1].risks(columns)[0]) - cloglog(choice.form.risks(columns)[0])
    assert both.mean() == pytest.approx((chance + gaps**2).mean(), rel=0.03)
    assert both.mean() > 1.15 * chance.mean()
    assert np.corrcoef((both - chance)[-1], gaps[-1] ** 2)[0, 1] > 0.9


def test_a_rival_reads_no_predictor_that_the_winner_does_without():
    _, choice = chosen([LINEAR, BLIND], lambda a, b: b, seed=2)
    assert (choice.name, choice.rivals) == ("blind", {})


def test_a_forest_s_intervals_allow_for_its_smoothing():
    """Stumps win for the jump, and flatten the slope. Chance error alone misses that."""

    def log_hazard(a, b):
        return 3 * (abs(a) > 0.7) - 2 + b / 3

    data, choice = chosen([SPLINES, STUMPS], log_hazard)
    assert (choice.name, list(choice.rivals)) == ("stumps", [0])
    squares, columns = squared_errors(data, choice)
    truth = np.log(data.tasks[0].horizons[:, None] / 3) + log_hazard(columns["a"], columns["b"])
    assert np.mean(np.abs(cloglog(choice.form.risks(columns)[0]) - truth) < 1.96 * np.sqrt(squares)) > 0.9


def test_a_forest_with_no_regression_beside_it_has_no_intervals():
    assert fit_variances(*chosen([STUMPS], lambda a, b: a)) == [None]
