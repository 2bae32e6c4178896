import numpy as np
import pytest

from nephrisk import InputError
from nephrisk.stats.design import Design, Predictor
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.superlearner.library import default_library, quick_library
from nephrisk.stats.survival.cox import CoxLearner
from nephrisk.stats.survival.forest import ForestLearner
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.stats.terms import needed

ROWS = 600
NO_YES = ("no", "yes")


@pytest.fixture
def design():
    """b and its extra companion are missing together in most rows."""
    random = np.random.default_rng(0)
    missing = np.arange(ROWS) % 5 > 0
    columns = {name: random.normal(10, 1, ROWS) for name in ("a", "b", "b_mean", "c")}
    columns |= {name: np.where(missing, 0, columns[name]) for name in ("b", "b_mean")}
    columns |= {"flag": random.integers(2, size=ROWS) * 1.0, "no b": missing * 1.0, "no b_mean": missing * 1.0}
    predictors = [
        *(Predictor("a"), Predictor("b"), Predictor("flag", NO_YES), Predictor("no b", NO_YES, marks_missing="b")),
        *(Predictor("b_mean", extra=True), Predictor("c", extra=True)),
        Predictor("no b_mean", NO_YES, extra=True, marks_missing="b_mean"),
    ]
    return Design(predictors, columns)


def data_of(design, learners):
    random = np.random.default_rng(1)
    follow_up = FollowUp.checked(random.exponential(2, ROWS), random.integers(2, size=ROWS))
    return TrainingData(design, [PredictionTask(follow_up, np.array([1.0, 2]))], learners)


def predictors_read(design, form):
    sources = {
        *form.sources,
        *(name for term in needed(list(design.terms.values()), form.sources) for name in term.sources),
    }
    return sources & set(design.predictors)


@pytest.mark.parametrize(("library", "sizes"), [(default_library, range(20, 25)), (quick_library, [8])])
def test_each_learner_stands_with_and_without_the_extra_predictors(design, library, sizes):
    learners = library(design, 2, extras="more")
    data, half = data_of(design, learners), len(learners) // 2
    assert len(learners) in sizes
    assert [each.name.replace("without more", "with more") for each in learners[:half]] == [
        each.name for each in learners[half:]
    ]
    for number, learner in enumerate(learners):
        expected = {"a", "b", "flag", "no b"} if learner.name.endswith("without more") else set(design.predictors)
        form = data.fitter(0, number).form(np.ones(ROWS, bool), 0)
        assert predictors_read(design, form) == set(learner.predictors_used(design)) == expected


def test_an_indicator_is_no_stratum_and_has_no_interactions(design):
    usual = Design(list(design.predictors.values())[:4], design.columns)
    for each in (design, usual):
        cox = [learner for learner in default_library(each, 2) if isinstance(learner, CoxLearner)]
        assert {name for learner in cox for name in learner.strata} == {"flag"}
        assert {name for learner in cox for pair in learner.interactions for name in pair} == {"a", "b", "flag"}


def test_knots_come_from_the_values_that_were_measured(design):
    measured = design.columns["b"][::5]
    assert design.default_knots("b", 3) == pytest.approx(np.quantile(measured, [0.1, 0.5, 0.9]), abs=0.05)


def test_a_predictor_that_is_left_out_takes_its_indicator(design):
    assert ForestLearner(name="f", without=("b", "b_mean")).predictors_used(design) == ["a", "flag", "c"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"without": ["d"]}, "'d' is not a predictor"),
        ({"without": ["a"], "splines": {"a": 3}}, "both uses and leaves out 'a'"),
        ({"without": ["a", "b", "flag", "b_mean", "c"]}, "leaves out every predictor"),
    ],
)
def test_what_cannot_be_left_out_is_refused(design, settings, message):
    with pytest.raises(InputError, match=message):
        data_of(design, [CoxLearner(name="cox", **settings)])
