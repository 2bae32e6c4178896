"""Random forests for competing risks. With one cause, these are survival forests."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.stats.compiled import streams
from nephrisk.stats.design import Design, FitError
from nephrisk.stats.follow_up import snap
from nephrisk.stats.forms import ForestForm, stack
from nephrisk.stats.percentiles import rounded_percentiles
from nephrisk.stats.survival import forest_kernels as kernels
from nephrisk.stats.survival.curves import RiskSets
from nephrisk.stats.survival.learners import Cache, Learner, Sample
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.terms import Columns

INTERVALS = 15
MAX_CUTS = 127
SMALLEST_STORED_LEAF = 10


class ForestLearner(Learner):
    """A random forest. Unless told, each split tries about the square root of the number of features."""

    kind: Literal["forest"] = "forest"
    trees: int = Field(100, ge=1, le=5000, strict=True)
    min_leaf: int = Field(15, ge=1, le=10**9, strict=True)
    features_per_split: int | None = Field(None, ge=1, strict=True)

    def fitter(self, design: Design, task: PredictionTask, cache: Cache) -> "Forest":
        outcomes = cache.once((BinnedOutcomes, task), lambda: BinnedOutcomes(task, design.people.index))
        terms = tuple(self.terms(design))
        return Forest(self, cache.once((BinnedFeatures, terms), lambda: BinnedFeatures(design, terms)), task, outcomes)

    def terms(self, design: Design) -> list[str]:
        return design.linear_terms(self.predictors_used(design), every_level=True)

    @property
    def cost(self) -> float:
        return self.trees / 2

    def sample(self) -> Sample | None:
        trees = max(self.trees // 20, 2)
        return Sample(self.replace(trees=trees), trees / self.trees) if self.trees >= 10 * trees else None

    @property
    def refits(self) -> int:
        return 50

    def check_storable(self) -> None:
        if self.min_leaf < SMALLEST_STORED_LEAF:
            raise InputError(
                f"{self.name!r} has leaves of under {SMALLEST_STORED_LEAF} people, which a model file must not hold. "
                f"Set min_leaf to {SMALLEST_STORED_LEAF} or more."
            )


class BinnedFeatures:
    """Every feature, cut once at rounded percentiles into bytes."""

    def __init__(self, design: Design, terms: tuple[str, ...]) -> None:
        self.terms = terms
        self.cuts = [_cuts(design.columns[term], design.people.index) for term in self.terms]
        self.codes = np.empty((len(self.terms), design.rows), np.uint8)
        for row, term, cuts in zip(self.codes, self.terms, self.cuts, strict=True):
            row[:] = np.searchsorted(cuts, design.columns[term], side="right")


def _cuts(values: Floats, person: Ints | None) -> Floats:
    if np.isin(values, (0, 1)).all():
        return np.array([0.5])
    # Closer together in the tails, where few people carry much of the risk.
    cuts = np.unique(rounded_percentiles(values, np.sin(np.linspace(0, np.pi / 2, MAX_CUTS)) ** 2, person))
    # Of cuts with no one between them, the first will do.
    below, first = np.unique(np.searchsorted(np.sort(values), cuts), return_index=True)
    return np.asarray(cuts[first[(below > 0) & (below < len(values))]])


class BinnedOutcomes:
    """A task's outcomes on a coarse time grid, which its forests share."""

    def __init__(self, task: PredictionTask, person: Ints | None) -> None:
        edges = [0.0]
        for horizon in task.horizons:
            pieces = max(1, round(INTERVALS * (horizon - edges[-1]) / task.horizons[-1]))
            edges += snap(np.linspace(edges[-1], horizon, pieces + 1)[1:]).tolist()
        ends, middles = np.array(edges[1:]), np.convolve(edges, [0.5, 0.5], "valid")
        time = task.follow_up.time
        status = np.where(time <= ends[-1], task.follow_up.status, 0).astype(np.int64)
        # Someone censored counts as at risk in an interval if they saw half of it.
        at_risk = np.where(status > 0, np.searchsorted(ends, time) + 1, np.searchsorted(middles, time, side="right"))
        cell = status * (len(ends) + 1) + at_risk
        if cell.max() > kernels.CELL_MASK:
            raise FitError("there are too many causes and horizons for a forest")
        self.person = person
        self._order = slice(None) if person is None else np.argsort(person, kind="stable")
        self._members = (np.arange(len(time)) << kernels.CELL_BITS | cell).astype(np.uint64)[self._order]
        self.uncensored = np.maximum(RiskSets(task.follow_up).censoring().just_before(middles), 1e-12)
        self.horizon_intervals = np.searchsorted(ends, task.horizons) + 1

    def members(self, train: Bools) -> kernels.Members:
        return self._members[train[self._order]]


class Forest:
    def __init__(
        self, learner: ForestLearner, bins: BinnedFeatures, task: PredictionTask, outcomes: BinnedOutcomes
    ) -> None:
        features = len(bins.terms)
        self._learner, self._bins, self._outcomes = learner, bins, outcomes
        self._shape = task.targets, len(task.horizons)
        self._data = kernels.Data(
            bins.codes,
            np.array([len(cuts) + 1 for cuts in bins.cuts]),
            outcomes.person,
            outcomes.uncensored,
            outcomes.horizon_intervals,
            task.causes,
            task.targets,
            learner.min_leaf,
            min(learner.features_per_split or round(math.sqrt(features)), features),
        )

    def _trees(self, train: Bools, seed: int) -> Iterator[kernels.Tree]:
        grower = kernels.Grower(self._outcomes.members(train), self._data)
        if grower.people < self._learner.min_leaf:
            raise FitError("there are fewer people than one leaf needs")
        return map(grower.grow, streams(seed, (), 2 * self._learner.trees).reshape(-1, 2))

    def risks(self, train: Bools, rows: Ints, seed: int) -> Floats:
        """No tree is kept."""
        trees = ((tree, 0) for tree in self._trees(train, seed))
        return kernels.mean_risks(trees, self._bins.codes.take(rows, axis=1)).reshape(*self._shape, -1)

    def form(self, train: Bools, seed: int) -> ForestForm:
        trees = list(self._trees(train, seed))
        sizes = [len(tree.feature) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        first_leaves = np.cumsum([0, *(len(tree.leaves) for tree in trees[:-1])])
        feature, cut, child, leaves = (np.concatenate(arrays) for arrays in zip(*trees, strict=True))
        threshold = np.zeros(len(feature))
        for number, cuts in enumerate(self._bins.cuts):
            threshold[feature == number] = cuts[cut[feature == number] - 1]
        return ForestForm(
            terms=self._bins.terms,
            roots=roots,
            feature=feature,
            threshold=threshold,
            child=child + np.where(feature < 0, np.repeat(first_leaves, sizes), np.repeat(roots, sizes)),
            leaves=leaves.reshape(-1, *self._shape),
        )


def compiled_risks(form: ForestForm, columns: Columns) -> Floats:
    """`form.risks`, twice as quick, for a form that `Forest` made."""
    cut, bins = form.walk.first_bin_right, form.walk.bins(stack(columns, form.terms)).astype(np.uint8)
    # Copies, since Numba would compile again for read-only arrays.
    trees = kernels.Tree(form.feature.copy(), cut, form.child.copy(), form.leaves.reshape(len(form.leaves), -1).copy())
    risks = kernels.mean_risks(((trees, root) for root in form.roots.tolist()), bins)
    return np.minimum(risks, 1).reshape(*form.shape, -1)
