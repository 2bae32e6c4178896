"""People who have several rows."""

import uuid

import numpy as np
import pandas as pd
import plain_survival as plain
import polars as pl
import pytest
from sklearn import clone, config_context
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nephrisk import CauseSpecificCox, CompetingRisksForest, InputError, SuperLearner
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.runners import open_runner
from nephrisk.stats.superlearner.selection import Protocol, choose
from nephrisk.stats.superlearner.splits import split
from nephrisk.stats.survival.cox import CoxLearner

PEOPLE = 600
LIBRARY = [
    ("cox", CauseSpecificCox()),
    ("splines", CauseSpecificCox(splines={"a": 4, "b": 4})),
    ("forest", CompetingRisksForest(trees=20, min_leaf=10)),
]


def table(seed=0, rows=PEOPLE):
    columns, time, status = plain.tied_people(seed, rows, per_year=365)
    return pd.DataFrame(columns), np.c_[time, status]


def learner(**settings):
    return SuperLearner(**{"library": LIBRARY, "splits": 10, "race": False, "horizons": (1, 2)} | settings)


@pytest.mark.parametrize("ensemble", [False, True])
def test_repeating_everyone_eight_times_changes_no_score_or_standard_error_if_groups_are_given(ensemble):
    X, y = table()
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(PEOPLE), 8))

    def scores(*data):
        return learner(ensemble=ensemble).fit(*data).leaderboard_.set_index("learner")[["mean_brier", "se"]]

    once = scores(X, y)
    assert (scores(X.iloc[rows], y[rows], rows) / once - 1).abs().to_numpy().max() < 0.08
    leaky = scores(X.iloc[rows], y[rows]) / once
    assert leaky.mean_brier.forest < 0.8  # it has seen the people on whom it is scored
    assert (leaky.se < 0.5).all()


def test_the_leaderboard_is_the_mean_over_rows_with_the_standard_error_of_resampling_people():
    random = np.random.default_rng(0)
    person = random.permutation(np.repeat(np.arange(200), random.geometric(0.25, 200)))
    columns, time, status = plain.tied_people(0, 200)
    columns = {name: values[person] + random.normal(0, 0.2, len(person)) for name, values in columns.items()}
    data = plain.training_data(columns, time[person], status[person], [CoxLearner(name="cox")], person=person)
    with open_runner(data) as runner:
        board = choose(SelectionRun(runner, 0), Protocol(ensemble=True, splits=50)).leaderboard

    task, losses = data.tasks[0], np.full((50, len(person)), np.nan)
    for number, loss in enumerate(losses):
        train, left_out, seed = split(data.people, 0, number)
        assert (len(set(person[train])), len(set(person[left_out]))) == (126, 74)
        errors = task.observed[0][:, left_out] - data.fitter(0, 0).risks(train, left_out, seed)[0]
        loss[left_out] = (task.weights[:, left_out] * errors**2).mean(axis=0)
    losses = np.nanmean(losses, axis=0)
    draws = random.multinomial(200, np.full(200, 1 / 200), 4000)[:, person]
    assert board.mean_brier.tolist() == pytest.approx([losses.mean()] * 2, rel=1e-10)
    assert board.se.tolist() == pytest.approx([np.std(draws @ losses / draws.sum(axis=1))] * 2, rel=0.04)


@pytest.mark.parametrize(
    "ids",
    [
        lambda ids: [f"p{9999 - each}" for each in ids],
        lambda ids: pd.Series(ids + 2**60, index=ids),
        lambda ids: pd.Categorical(ids),
        lambda ids: pl.Series(ids.astype(str)),
        lambda ids: pd.DataFrame({"id": ids / 2}),
        lambda ids: [uuid.UUID(int=int(each)) for each in ids],
        lambda ids: [divmod(each, 7) for each in ids],
        lambda ids: pd.MultiIndex.from_arrays(divmod(ids, 7)),
        lambda ids: ids.astype("datetime64[D]"),
    ],
)
def test_neither_the_ids_nor_the_order_of_the_rows_matter(ids):
    random = np.random.default_rng(0)
    X, y = table()
    person, rows = random.integers(200, size=PEOPLE), random.permutation(PEOPLE)
    X[:300], y[:300] = X.iloc[0].to_numpy(), (0, 0)  # many people share their lowest row
    first = learner(splits=2).fit(X, y, groups=person)
    second = learner(splits=2).fit(X.iloc[rows], y[rows], groups=ids(person[rows]))
    assert first.leaderboard_.equals(second.leaderboard_)
    assert np.array_equal(first.predict(X), second.predict(X))


def test_groups_of_one_row_each_change_nothing():
    X, y = table()
    assert learner().fit(X, y, groups=range(PEOPLE)).leaderboard_.equals(learner().fit(X, y).leaderboard_)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("id", r"one column of ids; its shape is \(\)"),
        (set(range(PEOPLE)), "one column of ids"),
        (np.zeros((PEOPLE, 2)), r"its shape is \(600, 2\)"),
        (range(5), "X has 600 rows, but `groups` has 5"),
        ([[each] for each in range(PEOPLE)], "not lists"),
        ([None, np.nan, " ", *range(PEOPLE - 3)], "no id in 3 of its rows"),
        (pl.Series([None, *range(PEOPLE - 1)]), "no id in 1 of its rows"),
        (["7", *range(PEOPLE - 1)], "differ only in type or in spaces"),
        (np.arange(PEOPLE) % 2, "under 10 different ids"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        learner().fit(*table(), groups=groups)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_pass_through_pipelines_and_cross_validation(routing):
    (X, y), person = table(), np.arange(PEOPLE) // 3
    model = learner(library=LIBRARY[::2], splits=2)
    given = (
        {"params": {"groups": person}} if routing else {"groups": person, "params": {"superlearner__groups": person}}
    )
    with config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline(StandardScaler(), model)
        found = cross_validate(pipeline, X, y, cv=GroupKFold(2), return_estimator=True, return_indices=True, **given)
    rows = found["indices"]["train"][0]
    expected = clone(model).fit(StandardScaler().fit_transform(X.iloc[rows]), y[rows], person[rows])
    assert found["estimator"][0][-1].leaderboard_.equals(expected.leaderboard_)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (CauseSpecificCox(strata=["rare"]), "a stratum has fewer than 10 people"),
        (CompetingRisksForest(min_leaf=61), "fewer people than one leaf needs"),
    ],
)
def test_least_sizes_are_of_people(estimator, message):
    (X, y), person = table(), np.arange(PEOPLE) // 10
    X["rare"] = person < 9
    estimator.set_params(horizons=(1, 2)).fit(X, y)
    with pytest.raises(InputError, match=message):
        estimator.fit(X, y, groups=person)


def test_a_category_for_each_person_is_too_many():
    (X, y), person = table(), np.arange(PEOPLE) // 15
    with pytest.raises(InputError, match="id has 40 categories"):
        CompetingRisksForest().fit(X.assign(id=person.astype(str)), y, groups=person)
