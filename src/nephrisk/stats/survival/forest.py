"""Random forests for competing risks. With one cause, these are survival forests."""

import math
from collections.abc import Iterator

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.compiled import streams
from nephrisk.stats.design import Design, FitError
from nephrisk.stats.forms import ForestForm
from nephrisk.stats.percentiles import rounded_percentiles
from nephrisk.stats.survival import forest_kernels as kernels
from nephrisk.stats.survival.curves import RiskSets
from nephrisk.stats.survival.follow_up import snap
from nephrisk.stats.survival.learners import ForestLearner
from nephrisk.stats.survival.task import PredictionTask

INTERVALS = 15
MAX_CUTS = 127


class Bins:
    """Every feature, cut once at rounded percentiles into bytes."""

    def __init__(self, design: Design) -> None:
        self.terms = tuple(term for name in design.predictors for term in design.linear(name, every_level=True))
        self.cuts = [_cuts(design.columns[term]) for term in self.terms]
        self.codes = np.empty((len(self.terms), len(design)), np.uint8)
        for row, term, cuts in zip(self.codes, self.terms, self.cuts, strict=True):
            row[:] = np.searchsorted(cuts, design.columns[term], side="right")


def _cuts(values: Floats) -> Floats:
    if np.isin(values, (0, 1)).all():
        return np.array([0.5])
    # Closer together in the tails, where few people carry much of the risk.
    cuts = np.unique(rounded_percentiles(values, np.sin(np.linspace(0, np.pi / 2, MAX_CUTS)) ** 2))
    # Of cuts with no one between them, the first will do.
    below, first = np.unique(np.searchsorted(np.sort(values), cuts), return_index=True)
    return np.asarray(cuts[first[(below > 0) & (below < len(values))]])


class Cells:
    """A problem's outcomes on a coarse time grid, which its forests share."""

    def __init__(self, problem: PredictionTask) -> None:
        edges = [0.0]
        for horizon in problem.horizons:
            pieces = max(1, round(INTERVALS * (horizon - edges[-1]) / problem.horizons[-1]))
            edges += snap(np.linspace(edges[-1], horizon, pieces + 1)[1:]).tolist()
        ends, middles = np.array(edges[1:]), np.convolve(edges, [0.5, 0.5], "valid")
        time = problem.follow_up.time
        status = np.where(time <= ends[-1], problem.follow_up.status, 0).astype(np.int64)
        # Someone censored counts as at risk in an interval if they saw half of it.
        at_risk = np.where(status > 0, np.searchsorted(ends, time) + 1, np.searchsorted(middles, time, side="right"))
        cell = status * (len(ends) + 1) + at_risk
        if cell.max() > kernels.CELL_MASK:
            raise FitError("there are too many causes and horizons for a forest")
        self.members = (np.arange(len(time)) << kernels.CELL_BITS | cell).astype(np.uint64)
        self.uncensored = np.maximum(RiskSets(problem.follow_up).censoring().just_before(middles), 1e-12)
        self.horizon_intervals = np.searchsorted(ends, problem.horizons) + 1


class Forest:
    def __init__(self, learner: ForestLearner, bins: Bins, problem: PredictionTask, cells: Cells) -> None:
        features = len(bins.terms)
        self._learner, self._bins, self._cells = learner, bins, cells
        self._shape = problem.targets, len(problem.horizons)
        self._data = kernels.Data(
            bins.codes,
            np.array([len(cuts) + 1 for cuts in bins.cuts]),
            cells.uncensored,
            cells.horizon_intervals,
            problem.causes,
            problem.targets,
            learner.min_leaf,
            min(learner.features_per_split or round(math.sqrt(features)), features),
        )

    def _trees(self, train: Bools, seed: int) -> Iterator[kernels.Tree]:
        training = self._cells.members[train]
        if len(training) < self._learner.min_leaf:
            raise FitError("there are fewer people than one leaf needs")
        prior = kernels.root_hazards(training, self._data)
        for pair in streams(seed, (), 2 * self._learner.trees).reshape(-1, 2):
            yield kernels.grow(training, prior, self._data, pair)

    def risks(self, train: Bools, people: Ints, seed: int) -> Floats:
        """Fit on `train`, and give the risks of `people` by target cause, horizon and person. No tree is kept."""
        bins = np.ascontiguousarray(self._bins.codes[:, people])
        totals = np.zeros((len(people), math.prod(self._shape)))
        for tree in self._trees(train, seed):
            kernels.add_risks(tree, bins, totals)
        return np.ascontiguousarray(totals.T / self._learner.trees).reshape(*self._shape, -1)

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
