"""Anyone's estimator in a library."""

import pickle
import threading

import numpy as np
import pandas as pd
import plain_survival as plain
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nephrisk import CauseSpecificCox, CompetingRisksForest, InputError, SuperLearner, aalen_johansen

HORIZONS = (1, 2)
SECRET = "71.25"


@pytest.fixture
def data():
    columns, time, status = plain.tied_people(0, 400, causes=3)
    return pd.DataFrame(columns), pd.DataFrame({"years": time, "how": status})


def fit(library, *data, **settings):
    return SuperLearner(list(library.items()), **{"splits": 3, "horizons": HORIZONS} | settings).fit(*data)


class Halves:
    """The Aalen-Johansen risks on each side of 0. It owes nothing to scikit-learn."""

    def __init__(self, column, spoil=None):
        self.column, self.spoil = column, spoil

    def fit(self, X, y):
        assert not hasattr(self, "risks")
        high, y = np.asarray(X[self.column]) > 0, np.asarray(y)
        self.risks = np.array([aalen_johansen(*y[side].T, HORIZONS) for side in (~high, high)])

    def predict(self, X):
        risks = self.risks[1 * (np.asarray(X[self.column]) > 0)]
        return self.spoil(risks) if self.spoil else risks


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
def test_it_can_win_predict_and_be_pickled(data, frame):
    X, y = map(frame, data)
    library = {"a": Halves("a"), "b": Halves("b"), "stump": CompetingRisksForest(trees=1, min_leaf=200)}
    model = pickle.loads(pickle.dumps(fit(library, X, y)))
    alone = Halves("a")
    alone.fit(X, y)
    assert model.winner_ == "a"
    assert model.predict(X[["b", "group", "a"]]) == pytest.approx(alone.predict(X))
    assert not hasattr(library["a"], "risks")
    assert data[0].b.to_numpy()[0].tobytes() not in pickle.dumps(model)


def test_an_ensemble_mixes_it_with_ours(data):
    X, y = data
    X["a"] = np.sign(X.a - 0.01) * np.random.default_rng(0).lognormal(size=400)  # so that a slope fits poorly
    model = fit({"halves": Halves("a"), "cox": CauseSpecificCox()}, X, y, ensemble=True)
    weights, alone = model.leaderboard_.set_index("learner").weight, Halves("a")
    alone.fit(X, y)
    cox = CauseSpecificCox(horizons=HORIZONS).fit(X, y)
    assert 0.02 < weights.halves < 0.98
    assert model.predict(X) == pytest.approx(weights.halves * alone.predict(X) + weights.cox * cox.predict(X))


def test_our_estimator_in_a_pipeline_scores_as_it_does_alone_for_any_cause(data):
    library = {"cox": CauseSpecificCox(), "scaled": make_pipeline(StandardScaler(), CauseSpecificCox())}
    board = fit(library, *data, cause=3).leaderboard_
    assert board.iloc[0][["mean_brier", "se"]].tolist() == pytest.approx(board.iloc[1][["mean_brier", "se"]].tolist())


class Spy(BaseEstimator):
    seen = ()

    def fit(self, X, y, groups=None):
        self.seen.append((X.copy(), y, groups, threading.get_ident()))
        X.iloc[:, 0] = 0.0
        return self

    def predict(self, X):
        return np.full((len(X), 2), 0.2)


def test_it_gets_the_user_s_own_rows_codes_and_ids(data, monkeypatch):
    monkeypatch.setattr(Spy, "seen", [])
    X, y = (each.set_axis(np.arange(400)[::-1] * 2) for each in data)
    X = X.assign(b=X.b.mask(X.b > 1), text=X.index.astype(str), kind=pd.Categorical(X.group), day=pd.Timestamp(0))
    ids, before = pd.Series([f"p{each // 4}" for each in range(400)], X.index), X.copy()
    model = fit({"spy": Spy(), "cox": CauseSpecificCox()}, X, y, ids, cause=2)
    assert X.equals(before)
    assert [len(each[0]) for each in Spy.seen] == [252, 252, 252, 400]
    assert len({each[3] for each in Spy.seen}) == 1
    for rows, outcomes, groups, _ in Spy.seen:
        pd.testing.assert_frame_equal(rows, X.loc[rows.index])
        pd.testing.assert_frame_equal(outcomes, y.loc[rows.index])
        pd.testing.assert_series_equal(groups, ids.loc[rows.index])
        assert (groups.value_counts() == 4).all()
    assert "text has 252 categories" in model.leaderboard_.note[1]
    assert model.predict(X).shape == (400, 2)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_inside_of_pipelines_and_searches(data, routing):
    forest = CompetingRisksForest(trees=2, min_leaf=30)
    library = {
        "pipeline": make_pipeline(SimpleImputer(), forest),
        "search": GridSearchCV(CauseSpecificCox(), {"interactions": [()]}, cv=GroupKFold(2)),
    }
    with config_context(enable_metadata_routing=routing):
        board = fit(library, *data, np.arange(400) // 10).leaderboard_.set_index("learner")
    assert board.note.to_dict() == {
        "search": "",
        "pipeline": "failed: on split 1, there are fewer people than one leaf needs",
    }


class Noisy(BaseEstimator):
    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.risk_ = y.iloc[:, 1].eq(1).sample(50, random_state=self.random_state).mean()

    def predict(self, X):
        return np.full(len(X), self.risk_)


def test_the_seed_decides_the_result_whatever_the_threads_or_row_order(data):
    X, y = data
    X.loc[::7, "b"] = np.nan
    first = fit({"noisy": Noisy()}, X, y, horizons=[1])
    second = fit({"noisy": Noisy()}, X[::-1], y[::-1], horizons=[1], n_jobs=3)
    assert first.leaderboard_.equals(second.leaderboard_)
    assert np.array_equal(first.predict(X), second.predict(X))


def quoting(_):
    raise KeyError(SECRET)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda risks: risks.T, "gave shape (2, 147), not (147, 2)"),
        (lambda risks: risks[:, 0], "gave shape (147,), not (147, 2)"),
        (lambda risks: None, "gave shape ()"),
        (lambda risks: risks * np.nan, "missing risks"),
        (lambda risks: risks * 0 + float(SECRET), "outside 0 to 1"),
        (lambda risks: -risks, "outside 0 to 1"),
        (lambda risks: np.full(risks.shape, f"age {SECRET}"), "as numbers raised ValueError"),
        (quoting, "on split 1, its predict raised KeyError"),
    ],
)
def test_bad_predictions_fail_that_learner_alone_and_quote_nothing(data, spoil, cause):
    model = fit({"bad": Halves("a", spoil), "cox": CauseSpecificCox()}, *data)
    bad = model.leaderboard_.set_index("learner").loc["bad"]
    assert (model.winner_, cause in bad.note, SECRET in bad.note) == ("cox", True, False)
    assert np.isnan([bad.mean_brier, bad.se]).all()


@pytest.mark.parametrize("ensemble", [False, True])
def test_a_winner_that_fails_only_on_everyone_gives_way(data, ensemble):
    library = {"a": Halves("a", lambda risks: quoting(risks) if len(risks) == 400 else risks)}
    model = fit(library | {"b": Halves("b")}, *data, ensemble=ensemble)
    assert [name for name, *_ in model.members_] == ["b"]
    assert model.leaderboard_.set_index("learner").note.a.startswith("failed: on everyone")


def test_failures_of_all_or_in_later_use_are_errors_by_name(data):
    with pytest.raises(InputError, match=r"no learner could be fitted: bad \(on split 1, its fit raised KeyError"):
        fit({"bad": Halves(SECRET)}, *data)
    model = fit({"picky": Halves("a", lambda risks: risks if len(risks) > 1 else 9 + risks)}, *data)
    with pytest.raises(InputError, match="Learner 'picky' failed: its predict gave risks outside 0 to 1"):
        model.predict(data[0][:1])
    for wrong in (Halves, StandardScaler()):
        with pytest.raises(InputError, match="'wrong' is not an estimator"):
            fit({"wrong": wrong}, *data)


def test_a_subclass_of_ours_that_predicts_in_its_own_way_is_run_as_written(data):
    class Doubtful(CauseSpecificCox):
        def predict(self, X):
            return super().predict(X) / 10

    assert fit({"own": Doubtful()}, *data).predict(data[0]).max() <= 0.1
