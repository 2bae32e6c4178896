import pickle

import numpy as np
import pandas as pd
import plain_survival as plain
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nephrisk import CauseSpecificCox, CompetingRisksForest, InputError, SuperLearner, aalen_johansen, brier_score

HORIZONS = (1, 2)


@pytest.fixture(
    params=[
        CauseSpecificCox(horizons=HORIZONS),
        CompetingRisksForest(trees=10, min_leaf=40, horizons=HORIZONS),
        SuperLearner(
            [("cox", CauseSpecificCox()), ("forest", CompetingRisksForest(trees=3))], splits=5, horizons=HORIZONS
        ),
    ],
    ids=type,
)
def estimator(request):
    return clone(request.param)


@pytest.fixture(scope="module")
def data():
    columns, time, status = plain.tied_people(0, 600, causes=3)
    X = pd.DataFrame(columns).assign(group=np.array(["x", "y", "z"])[np.arange(600) % 3])
    return X, np.column_stack([time, status])


def test_it_beats_the_null_model_whatever_the_container_or_row_order(estimator, data):
    X, y = data
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    settings = estimator.get_params()
    risks = estimator.fit(X, y).predict(X)
    assert estimator.get_params() == settings
    assert risks.shape == (600, 2)
    null = np.tile(aalen_johansen(*y.T, HORIZONS), (600, 1))
    assert -estimator.score(X, y) < 0.97 * brier_score(*y.T, null, HORIZONS).mean()
    backward = clone(estimator).fit(pl.from_pandas(X[::-1]), pl.DataFrame(y[::-1].copy(), orient="row"))
    assert np.array_equal(pickle.loads(pickle.dumps(backward)).predict(X[["group", "b", "a"]]), risks)
    assert X.b.to_numpy()[0].tobytes() not in pickle.dumps(estimator)


def test_any_cause_can_be_the_target(estimator, data):
    X, y = data
    risks = estimator.set_params(cause=2).fit(X, y).predict(X)
    assert risks.mean(axis=0) == pytest.approx(aalen_johansen(*y.T, HORIZONS, cause=2), abs=0.02)
    assert np.corrcoef(risks[:, 1], X.b)[0, 1] < -0.5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: X.drop(columns="a"), "X lacks a"),
        (lambda X: X.assign(group="new"), "group has a category that was not seen"),
        (lambda X: X.assign(b=np.nan), "b has missing values"),
        (lambda X: X.assign(b=np.inf), "b must hold finite numbers"),
    ],
)
def test_bad_patients_are_refused(data, spoil, message):
    with pytest.raises(InputError, match=message):
        CauseSpecificCox().fit(*data).predict(spoil(data[0]))


def test_it_works_in_a_pipeline_and_a_search(data):
    X, y = data[0][["a", "b"]].to_numpy(), data[1]
    pipeline = make_pipeline(StandardScaler(), CompetingRisksForest(trees=10, horizons=HORIZONS))
    search = GridSearchCV(pipeline, {"competingrisksforest__min_leaf": np.array([1, 30, 400])}, cv=3).fit(X, y)
    assert search.best_params_ == {"competingrisksforest__min_leaf": 30}


def test_survival_data_in_days_as_scikit_survival_holds_them(data):
    X, (time, status) = data[0], data[1].T
    days = np.rec.fromarrays([status > 0, time * 365], names="event,time")
    in_days = CauseSpecificCox(horizons=(365, 730), strata=["group"]).fit(X, days)
    in_years = CauseSpecificCox(horizons=HORIZONS, strata=["group"]).fit(X, np.c_[time, status > 0])
    assert in_days.predict(X) == pytest.approx(in_years.predict(X), abs=1e-9)
    assert list(in_days.coef_) == ["a", "b"]


def test_with_no_seed_the_learners_still_share_their_splits(data):
    twins = [("one", CauseSpecificCox()), ("other", CauseSpecificCox())]
    scores = SuperLearner(twins, splits=5, horizons=HORIZONS, random_state=None).fit(*data).leaderboard_.mean_brier
    assert scores.nunique() == 1


def test_numbers_that_stand_for_categories_are_not_slopes(data):
    X, y = data
    codes = X.assign(group=pd.Categorical(X.group.map({"x": 1, "y": 2, "z": 9})))
    expected = CauseSpecificCox().fit(X, y).predict(X)
    assert CauseSpecificCox().fit(codes, y).predict(codes) == pytest.approx(expected)
    stratified = SuperLearner([("cox", CauseSpecificCox(strata=["group"]))], splits=1, horizons=HORIZONS)
    assert stratified.fit(codes.astype({"group": int}), y).members_[0][2].hazards.shape[1] == 3


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda X, y: CauseSpecificCox().fit(X.assign(id=X.index.astype(str)), y), "id has 600 categories"),
        (lambda X, y: CauseSpecificCox(cause=0).fit(X, y), "cause must be a whole number from 1"),
        (lambda X, y: aalen_johansen(*y.T, [1], cause=0), "cause must be a whole number from 1"),
        (lambda X, y: CauseSpecificCox().fit(X, pd.DataFrame({"t": y[:, 0], "s": "dead"})), "must be numbers"),
        (lambda X, y: SuperLearner([CauseSpecificCox()]).fit(X, y), "name, estimator"),
    ],
)
def test_bad_training_data_and_settings_are_refused(data, fit, message):
    with pytest.raises(InputError, match=message):
        fit(*data)
