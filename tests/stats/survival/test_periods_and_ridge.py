import math

import numpy as np
import pandas as pd
import plain_survival as plain
import pytest
from sklearn.model_selection import KFold, cross_val_score

from nephrisk import CauseSpecificCox, InputError
from nephrisk.stats.survival.cox import CoxLearner


@pytest.mark.parametrize(("causes", "stratified", "ridge"), [(1, False, 0), (2, True, 0), (2, False, 7), (1, True, 7)])
def test_periods_and_a_ridge_give_the_plain_fits_to_split_follow_up(causes, stratified, ridge):
    columns, time, status = plain.tied_people(causes, 500, causes)  # many events are at 0, and at the cuts
    learner = CoxLearner(name="cox", strata=("group",) if stratified else (), periods=(0.5, 1.26, 9), ridge=ridge)
    data = plain.training_data(columns, time, status, [learner], targets=causes, levels={"group": ("a", "b")})
    train, people = np.arange(500) % 3 > 0, np.arange(0, 30, 3)
    x, stratum = np.column_stack(list(columns.values())[: 3 - stratified]), columns["group"] * stratified
    penalty = ridge * np.square([columns["a"].std(), columns["b"].std(), 1])[: 3 - stratified]

    hazards = np.zeros((len(people), 24, causes))
    for cause in range(causes):
        for start, stop in ((-1, 0.5), (0.5, 1.25), (1.25, 2)):
            rows = train & (time > start)
            event = (status == cause + 1) & (time <= stop)
            beta, steps = plain.cox(x[rows], np.minimum(time, stop)[rows], event[rows], stratum[rows], penalty)
            for code, moment, step in steps:
                month = max(math.ceil(moment * 12), 1) - 1
                hazards[:, month, cause] += step * np.exp(x[people] @ beta) * (stratum[people] == code)
    expected = np.stack([plain.monthly_risks(each, (12, 24)) for each in hazards], axis=-1)
    form = data.fitter(0, 0).form(train, 0)
    assert [each.start for each in form.later_periods] == [6, 15]
    assert data.fitter(0, 0).risks(train, people, 0) == pytest.approx(expected, abs=1e-6)
    assert form.risks(data.design.columns)[..., people] == pytest.approx(expected, abs=1e-6)


@pytest.fixture(scope="module")
def fading():
    """x raises the hazard of cause 1 by e until time 1, and lowers it by as much after. Cause 2 is rare."""
    random = np.random.default_rng(0)
    x, draws = random.normal(size=4000), random.exponential(5, (2, 4000))
    time = np.where(draws[0] < np.exp(x), draws[0] * np.exp(-x), 1 + draws[1] * np.exp(x))
    status = np.where(time > 3, 0, np.where(np.arange(4000) < 25, 2, 1))
    return pd.DataFrame({"x": x}), np.c_[np.minimum(time, 3), status]


def test_periods_find_an_effect_that_changes_and_those_with_few_events_merge(fading):
    found = CauseSpecificCox(periods=np.array([1, 2]), horizons=(1, 3)).fit(*fading).coef_.x
    assert found[1].to_dict() == pytest.approx({0: 1, 1: -1, 2: -1}, abs=0.15)
    ordinary = CauseSpecificCox(horizons=(1, 3)).fit(*fading).coef_.x
    assert found[2].tolist() == pytest.approx([ordinary[2]] * 3)


def test_an_empty_period_joins_its_neighbor(fading):
    X, y = fading
    y = np.c_[y[:, 0], (y[:, 1] == 1) & ((y[:, 0] <= 1) | (y[:, 0] > 1.5)) & (y[:, 0] < 2.5)]
    merged, asked = (CauseSpecificCox(periods=cuts, horizons=(1, 3)).fit(X, y) for cuts in ([1, 1.5, 2.5], [1]))
    assert merged.form_ == asked.form_


def test_a_ridge_survives_separation_whichever_level_is_first_and_however_often_rows_repeat():
    columns, time, status = plain.tied_people(0, 300, causes=1, per_year=10**6)
    level = np.where(status == 0, np.arange(300) % 4, np.arange(300) % 3)  # no one at level 3 has the event
    X, y = pd.DataFrame({"a": columns["a"], "level": np.array(list("wxyz"))[level]}), np.c_[time, status]
    with pytest.raises(InputError, match="separation"):
        CauseSpecificCox(horizons=[2]).fit(X, y)
    ridge = CauseSpecificCox(ridge=1, horizons=[2])
    x = np.c_[X.a, np.eye(4)[level]]
    expected, _ = plain.cox(x, time, status == 1, np.zeros(300), np.array([x[:, 0].var(), 4, 4, 4, 4]))
    assert ridge.fit(X, y).coef_.to_numpy()[0] == pytest.approx(expected, abs=1e-6)
    twice = np.tile(np.arange(300), 2)
    assert ridge.fit(X.iloc[twice], y[twice], groups=twice).coef_.to_numpy()[0] == pytest.approx(expected, abs=0.01)


def test_a_flag_that_one_person_has_is_set_aside_in_the_fold_without_them(caplog):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=60), "flag": 0})
    y = pd.DataFrame({"time": random.exponential(3, 60), "status": random.choice(2, 60, p=[0.3, 0.7])})
    middle = np.argsort(y.time)[30]
    X.loc[middle, "flag"] = y.loc[middle, "status"] = 1
    flagged, bare = (cross_val_score(CauseSpecificCox(horizons=(2,)), each, y, cv=KFold(5)) for each in (X, X[["x"]]))
    assert np.isfinite(flagged).all()
    assert flagged[middle // 12] == pytest.approx(bare[middle // 12])
    assert caplog.text.count("set aside: flag.") == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"periods": [2, 1]}, "rising times above 0"), ({"periods": 3}, "periods"), ({"ridge": -1}, "ridge")],
)
def test_bad_settings_are_refused(fading, settings, message):
    with pytest.raises(InputError, match=message):
        CauseSpecificCox(horizons=(1, 3), **settings).fit(*fading)
