"""A kind of learner that the package knows nothing of, defined here alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from support import TIED

import nephrisk
from nephrisk.stats.design import Design, FitError
from nephrisk.stats.forms import ForestForm
from nephrisk.stats.superlearner.library import Library
from nephrisk.stats.survival.estimators import SingleLearner
from nephrisk.stats.survival.learners import Learner
from nephrisk.stats.survival.task import PredictionTask


class Threshold(Learner):
    """The Aalen-Johansen risks below and above a value of one predictor."""

    of: str
    at: float

    def fitter(self, design, task, cache):
        return ThresholdFitter(self, design, task)

    def coefficient_count(self, design):
        return 1

    def variance_terms(self, design):
        return design.spline(self.of, 3)

    @property
    def refits(self):
        return 63

    def renamed(self, rename):
        name, factor = rename(self.of)
        return self.replace(of=name, at=self.at * factor)


@dataclass
class ThresholdFitter:
    learner: Threshold
    design: Design
    task: PredictionTask

    def form(self, train, seed):
        of, at, task = self.learner.of, self.learner.at, self.task
        high = self.design.columns[of] >= at
        sides = [task.follow_up[train & side] for side in (~high, high)]
        if not all(sides):
            raise FitError("everyone is on one side")
        causes = range(1, task.targets + 1)
        leaves = [[nephrisk.aalen_johansen(each.time, each.status, task.horizons, k) for k in causes] for each in sides]
        nodes = {"feature": [0, -1, -1], "threshold": [at, 0, 0], "child": [1, 0, 1]}
        return ForestForm(terms=(of,), roots=[0], leaves=leaves, **nodes)

    def risks(self, train, rows, seed):
        return self.form(train, seed).risks(self.design.columns)[:, :, rows]


class ThresholdEstimator(SingleLearner):
    horizons, cause = (1, 2), 1

    def learner(self, name):
        return Threshold(name=name, of="egfr", at=25)


class WithThresholds(Library):
    threshold: tuple[Threshold, ...] = ()


LIBRARY = """
threshold = [{name = "albumin", of = "albumin_g_l", at = 35}, {name = "no one", of = "age", at = 200}]
forest = [{name = "stump", trees = 1, min_leaf = 900}]
"""


@pytest.fixture
def cohort():
    return pd.read_csv(TIED / "cohort.csv")


def test_a_library_file_can_list_it_and_it_makes_a_whole_model(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr("nephrisk.studies.prognosis.libraries.Library", WithThresholds)
    (tmp_path / "library.toml").write_text(LIBRARY)
    cohort["albumin_g_l"], refits = (cohort.egfr + 10).round(), []
    training = nephrisk.train(
        cohort,
        predictors="age,albumin_g_l",
        library=tmp_path / "library.toml",
        splits=3,
        progress=lambda stage, done, total: refits.append((done, total)) if "intervals" in stage else None,
    )
    board = training.leaderboard.query("outcome == 'kidney_failure'").set_index("learner")
    assert board.selected.albumin
    assert board.note["no one"] == "failed: on split 1, everyone is on one side"
    assert (63, 63) in refits
    assert training.fit.events_per_term.winner_terms[0] == 1
    assert any("spline" in term for term in training.model.outcomes["kidney_failure"].variance.terms)

    training.model.save(tmp_path / "model.nephrisk")
    low = cohort[cohort.albumin_g_l < 35]
    risks = nephrisk.load_model(tmp_path / "model.nephrisk").predict(low)
    assert np.allclose(risks.kidney_failure_5y, nephrisk.aalen_johansen(low.time_years, low.status, 5))
    assert (risks.kidney_failure_5y_lower < risks.kidney_failure_5y).all()


def test_it_is_an_estimator_alone_and_in_a_library(cohort):
    X, y, low = cohort[["egfr"]], cohort[["time_years", "status"]], cohort[cohort.egfr < 25]
    expected = nephrisk.aalen_johansen(low.time_years, low.status, (1, 2))
    best = nephrisk.SuperLearner([("new", ThresholdEstimator())], splits=2, horizons=(1, 2))
    for estimator in (ThresholdEstimator(), best):
        assert np.allclose(estimator.fit(X, y).predict(low), expected)
