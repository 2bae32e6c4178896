from functools import partial

import numpy as np
import plain_survival as plain
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nephrisk import aalen_johansen
from nephrisk.stats.compiled import streams
from nephrisk.stats.survival import forest_kernels as kernels
from nephrisk.stats.survival.forest import ForestLearner, compiled_risks

seeds = st.integers(0, 10**6)


def gray_scores(last, status, uncensored):
    """Each person's observed minus expected events. `last` counts the intervals in which they were at risk."""
    scores = np.zeros(len(last))
    for t in range(len(uncensored)):
        weights = (last > t) + ((status > 1) & (last <= t)) * uncensored[t] / uncensored[np.maximum(last - 1, 0)]
        events = (status == 1) & (last == t + 1)
        if events.any():
            scores += events - events.sum() * weights / weights.sum()
    return scores


def plain_hazards(last, status, causes, prior, weight):
    return np.array(
        [
            [
                (((status == k + 1) & (last == t + 1)).sum() + weight * h) / ((last > t).sum() + weight)
                for t, h in enumerate(row)
            ]
            for k, row in zip(range(causes), prior, strict=True)
        ]
    )


@given(seeds, st.integers(1, 3), st.integers(5, 20))
def test_a_tree_is_what_its_people_give_by_the_plain_rules(seed, causes, min_leaf):
    columns, time, status = plain.tied_people(seed, 200, causes, per_year=50)
    del columns["a"], columns["b"]
    random = np.random.default_rng(seed)
    # With no more cuts than are tried, and every feature tried, the best split is known.
    columns |= {name: random.integers(kernels.CUTS_TRIED + 1, size=200) for name in "cd"}
    learner = ForestLearner(name="forest", min_leaf=min_leaf, features_per_split=3)
    forest = plain.training_data(columns, time, status, [learner]).fitter(0, 0)
    data, training, pair = forest._data, forest._outcomes.members(np.ones(200, bool)), streams(seed, (), 2)
    grower = kernels.Grower(training, data)
    prior, tree = grower.prior, grower.grow(pair)

    members = grower.draw(pair[0]).astype(np.int64)
    bins = data.bins[:, members >> kernels.CELL_BITS]
    status, last = np.divmod(members & kernels.CELL_MASK, len(data.uncensored) + 1)

    def statistic(inside, left):
        if min(left.sum(), (~left).sum()) < min_leaf:
            return -1
        return gray_scores(last[inside], status[inside], data.uncensored)[left].sum() ** 2 / left.sum() / (~left).sum()

    def visit(node, inside, prior, shrinkage):
        hazards = plain_hazards(
            last[inside], status[inside], data.causes, prior, kernels.PRIOR_PEOPLE + shrinkage * inside.sum()
        )
        assert inside.sum() >= min_leaf
        if tree.feature[node] < 0:
            survival = np.cumprod(np.r_[1, 1 - hazards.sum(axis=0)])[:-1]
            expected = np.cumsum(survival * hazards[0])[data.horizon_intervals - 1]
            assert tree.leaves[tree.child[node]] == pytest.approx(expected, rel=1e-6)
            return
        left = bins[tree.feature[node]] < tree.cut[node]
        best = max(statistic(inside, row[inside] < cut) for row in bins for cut in range(1, row.max() + 1))
        assert statistic(inside, left[inside]) == pytest.approx(best, abs=1e-12)
        scores = gray_scores(last[inside], status[inside], data.uncensored)
        chi_square = (inside.sum() - 1) * np.corrcoef(scores, left[inside])[0, 1] ** 2
        for side, people in enumerate((left, ~left)):
            visit(tree.child[node] + side, inside & people, hazards, (kernels.CHANCE / max(chi_square, 1e-3)) ** 3)

    visit(0, np.ones(len(members), bool), prior, 0)


@given(seeds)
def test_repeating_everyone_grows_the_same_trees(seed):
    columns, time, status = plain.tied_people(seed, 200, per_year=50)
    columns["b"] = columns["b"].round()  # so that percentiles don't turn on interpolation
    columns["a"] = columns["a"].round()
    learner, rows = ForestLearner(name="forest", trees=3, min_leaf=20), np.tile(np.arange(200), 4)
    once = plain.training_data(columns, time, status, [learner]).fitter(0, 0)
    repeated = {name: values[rows] for name, values in columns.items()}
    four_times = plain.training_data(repeated, time[rows], status[rows], [learner], person=rows).fitter(0, 0)
    expected = once.risks(np.ones(200, bool), np.arange(200), seed)
    assert four_times.risks(np.ones(800, bool), np.arange(200), seed) == pytest.approx(expected, rel=1e-5)


@given(seeds)
def test_trees_take_whole_people_and_every_leaf_has_enough_of_them(seed):
    random = np.random.default_rng(seed)
    person = random.permutation(np.repeat(np.arange(150), random.geometric(0.2, 150)))
    columns, time, status = plain.tied_people(seed, len(person))
    columns["a"] = columns["a"] / 4 + random.normal(size=150)[person]  # someone's rows are alike, but not the same
    data = plain.training_data(columns, time, status, [ForestLearner(name="f", trees=1, min_leaf=10)], person=person)
    forest, everyone = data.fitter(0, 0), np.ones(len(person), bool)
    members = kernels.Grower(forest._outcomes.members(everyone), forest._data).draw(streams(seed, (), 1)[0])
    rows = members.astype(np.int64) >> kernels.CELL_BITS
    assert len(set(person[rows])) == 95
    assert np.isin(person, person[rows]).sum() == len(rows)

    tree, leaves = forest.form(everyone, seed), {}
    for row in rows:
        node = 0
        while tree.feature[node] >= 0:
            node = tree.child[node] + (columns[tree.terms[tree.feature[node]]][row] >= tree.threshold[node])
        leaves.setdefault(node, set()).add(person[row])
    assert len(leaves) == len(tree.leaves)
    assert min(map(len, leaves.values())) >= 10
    assert sum(map(len, leaves.values())) > 95  # some people are in several leaves


@given(seeds, st.integers(1, 2))
def test_the_stored_forest_gives_the_kernel_s_risks(seed, targets):
    columns, time, status = plain.tied_people(seed, 300)
    data = plain.training_data(columns, time, status, [ForestLearner(name="forest", trees=5)], targets=targets)
    train, forest = np.arange(300) < 200, data.fitter(0, 0)
    stored = forest.form(train, seed).risks(data.design.columns)
    assert np.abs(stored - forest.risks(train, np.arange(300), seed)).max() < 1e-6


def test_a_forest_finds_two_groups_aalen_johansen_risks():
    columns, time, status = plain.tied_people(0, 20_000, per_year=365)
    group = columns["a"] > 0
    forest = plain.training_data({"group": group}, time, status, [ForestLearner(name="forest")], targets=2).fitter(0, 0)
    risks = forest.form(np.ones(len(time), bool), 0).risks({"group": np.array([0.0, 1])})
    for code in (0, 1):
        expected = [aalen_johansen(time[group == code], status[group == code], [1, 2], cause) for cause in (1, 2)]
        assert risks[:, :, code] == pytest.approx(np.array(expected), abs=0.003)


def test_a_leaf_without_events_does_not_say_zero():
    columns, time, status = plain.tied_people(0, 2000)
    status[(columns["a"] < 0) & (status == 1)] = 0
    forest = plain.training_data(columns, time, status, [ForestLearner(name="forest")]).fitter(0, 0)
    assert forest.form(np.ones(2000, bool), 0).leaves.min() > 0


@pytest.mark.parametrize("min_leaf", [1, 100, 200])  # deep trees, shallow ones, and lone leaves
@pytest.mark.parametrize("people", [1, 1501, 8200])
def test_both_predictions_follow_each_tree_as_stored_also_on_a_threshold(min_leaf, people):
    columns, time, status = plain.tied_people(1, 400)
    learner = ForestLearner(name="forest", trees=12, min_leaf=min_leaf)
    form = plain.training_data(columns, time, status, [learner]).fitter(0, 0).form(np.ones(400, bool), 0)
    columns["a"] = np.r_[form.threshold[form.feature == 0], columns["a"]][:400]
    x = np.array([np.resize(columns[term], people) for term in form.terms])
    node = form.roots[:, None].repeat(people, axis=1)
    while (splits := form.feature[node] >= 0).any():
        node = np.where(splits, form.child[node] + (x[form.feature[node], range(people)] >= form.threshold[node]), node)
    expected = form.leaves[form.child[node]].mean(axis=0, dtype=float).transpose(1, 2, 0)
    for predict in (form.risks, partial(compiled_risks, form)):
        assert np.allclose(predict(dict(zip(form.terms, x, strict=True))), expected, rtol=1e-12, atol=0)
