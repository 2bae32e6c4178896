"""Libraries of learners: the two that are built from the predictors, and the user's own."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from nephrisk.stats.design import Design
from nephrisk.stats.plain import Plain, require
from nephrisk.stats.survival.cox import CoxLearner
from nephrisk.stats.survival.forest import ForestLearner
from nephrisk.stats.survival.learners import Learner
from nephrisk.words import listed

FEWEST, MOST = 20, 80  # learners in a default library
MAX_LEARNERS = 500
SPLINE_VALUES = 10  # distinct values that make a number continuous
MAX_PRODUCTS = 30
# The first three always run. The rest fill up the library when there are few ways to write a Cox model.
LEAVES = (15, 50, 150, 10, 25, 35, 75, 100, 250, 20, 30, 40, 60, 125, 200, 300, 400, 500, 12, 45)


class Library(Plain):
    """The tables of a library file: a field for each kind of learner."""

    cox: tuple[CoxLearner, ...] = Field((), max_length=MAX_LEARNERS)
    forest: tuple[ForestLearner, ...] = Field((), max_length=MAX_LEARNERS)

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [learner.name for learner in self.learners]
        require(names, f"at least one {listed([f'[[{kind}]]' for kind, _ in self], 'or')} learner")
        twice = [name for name in names if names.count(name) > 1 or name == "ensemble"]
        require(not twice, f"a different name for each learner, and none called 'ensemble': rename {twice[:1]}")
        return self

    @property
    def learners(self) -> list[Learner]:
        return [learner for _, learners in self for learner in learners]


def _continuous(design: Design) -> list[str]:
    numbers = [name for name, predictor in design.predictors.items() if not predictor.levels]
    varied = [name for name in numbers if len(np.unique(design.columns[name])) >= SPLINE_VALUES]
    return [name for name in varied if len(design.default_knots(name, 3)) == 3]


def quick_library(design: Design) -> list[Learner]:
    splines = dict.fromkeys(_continuous(design), 3)
    return [
        CoxLearner(name="cox linear"),
        *([CoxLearner(name="cox splines", splines=dict(splines))] if splines else []),
        ForestLearner(name="forest leaf 50", trees=50, min_leaf=50),
    ]


def default_library(design: Design, knots: Mapping[str, Sequence[float]] | None = None) -> list[Learner]:
    """Cox models with splines, interactions and strata, and a grid of forests. `knots` are customary ones."""
    unique: dict[str, CoxLearner] = {}
    for learner in _cox_learners(design, knots or {}):
        unique.setdefault(learner.model_dump_json(exclude={"name"}), learner)
    cox = list(unique.values())[: MOST - 6]
    features = len(design.linear_terms(every_level=True))
    usual = round(math.sqrt(features))
    tried = sorted({usual, min(math.ceil(1.5 * usual), features)})
    forests = [
        ForestLearner(name=f"forest leaf {leaf}, {count} per split", min_leaf=leaf, features_per_split=count)
        for leaf in LEAVES
        for count in tried
    ]
    return [*cox, *forests[: max(3 * len(tried), FEWEST - len(cox))]]


def _cox_learners(design: Design, customary: Mapping[str, Sequence[float]]) -> Iterator[CoxLearner]:
    continuous = _continuous(design)
    everything: dict[str, tuple[float, ...] | int] = dict.fromkeys(continuous, 3)
    shapes: dict[str, dict[str, tuple[float, ...] | int]] = {"linear": {}, "splines": everything}
    sizes = range(1, len(continuous)) if len(continuous) <= 3 else [1]
    for names in (names for size in sizes for names in itertools.combinations(continuous[:12], size)):
        shapes[f"spline of {' and '.join(names)}"] = dict.fromkeys(names, 3)
    shapes |= {f"splines with {count} knots": dict.fromkeys(continuous, count) for count in (4, 5)}
    shapes["splines at clinical knots"] = everything | {
        name: tuple(knots)
        for name, knots in customary.items()
        if name in continuous and design.columns[name].min() < knots[0] and knots[-1] < design.columns[name].max()
    }

    pairs = tuple(itertools.combinations(continuous, 2))
    for shape, splines in shapes.items():
        yield CoxLearner(name=f"cox {shape}", splines=splines)
        if len(pairs) <= MAX_PRODUCTS:
            yield CoxLearner(name=f"cox {shape}, continuous interactions", splines=splines, interactions=pairs)
    every_pair = tuple(itertools.combinations(design.predictors, 2))
    products = sum(len(design.linear(a)) * len(design.linear(b)) for a, b in every_pair)
    categories = [name for name, predictor in design.predictors.items() if 2 <= len(predictor.levels) <= 6]
    groupings = [name for name, cut in design.groupings.items() if cut.cuts]
    for shape in ("linear", "splines"):
        if products <= MAX_PRODUCTS:
            yield CoxLearner(name=f"cox {shape}, all interactions", splines=shapes[shape], interactions=every_pair)
        for name in [*groupings, *categories][:6]:
            yield CoxLearner(name=f"cox {shape}, strata of {name}", splines=shapes[shape], strata=(name,))
    for pair in pairs[:6]:
        yield CoxLearner(name=f"cox splines, {' by '.join(pair)}", splines=everything, interactions=(pair,))
