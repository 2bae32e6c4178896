"""Libraries of learners: the two that are built from the predictors, and the user's own."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from nephrisk.arrays import Floats
from nephrisk.stats.design import Design
from nephrisk.stats.plain import Plain, require
from nephrisk.stats.survival.cox import CoxLearner
from nephrisk.stats.survival.forest import ForestLearner
from nephrisk.stats.survival.learners import Learner
from nephrisk.words import listed

FEWEST = 20  # learners in a default library
MAX_LEARNERS = 500
SPLINE_VALUES = 10  # distinct values that make a number continuous
MAX_PRODUCTS = 30
# The first three always run. The rest fill up the library when there are few ways to write a Cox model.
LEAVES = (15, 50, 150, 10, 25, 35, 75, 100, 250, 20, 30, 40, 60, 125, 200, 300, 400, 500, 12, 45)
FEWEST_TREES = 25
LARGE_ROWS = 100_000
MANY_LEVELS = 10
RARE_SHARE = 0.05
MILD_RIDGE, STRONG_RIDGE = 1, 10
PERIOD_SHARES = (0.2, 0.4, 0.7)  # of the last horizon; effects change fastest early on
CONTINUOUS, ALL = "continuous interactions", "all interactions"
EXTRAS = "the extra predictors"

Splines: TypeAlias = dict[str, tuple[float, ...] | int]
Pairs: TypeAlias = tuple[tuple[str, str], ...]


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


def quick_library(design: Design, last_horizon: float, extras: str = EXTRAS) -> list[Learner]:
    """Three Cox models and a forest; twice, if some predictors are `extra`, which the names then call `extras`."""

    def learners(menu: _Menu) -> list[Learner]:
        cox = [menu.cox("linear"), menu.cox("splines"), menu.cox("splines", ridge=MILD_RIDGE, by_period=True)]
        return [*_distinct(cox), menu.forest(50, trees=50)]

    return _with_and_without(design, last_horizon, {}, _extra(design), extras, learners)


def default_library(
    design: Design, last_horizon: float, knots: Mapping[str, Sequence[float]] | None = None, extras: str = EXTRAS
) -> list[Learner]:
    """Cox models with splines, interactions, strata, periods and ridges, and forests. `knots` are customary ones.

    Some predictors must earn their place: those that are `extra`, which the learners' names call `extras`, or else
    any category of many levels. A short list of learners then stands twice, with and without them.
    """
    optional = _extra(design)
    if not optional:
        optional = [name for name, each in design.predictors.items() if len(each.levels) > MANY_LEVELS]
        extras = listed(optional) if optional else ""
    learners = _short_list if 0 < len(optional) < len(design.predictors) else _full_grid
    return _with_and_without(design, last_horizon, knots or {}, optional, extras, learners)


def _extra(design: Design) -> list[str]:
    return [name for name, each in design.predictors.items() if each.extra]


def _with_and_without(
    design: Design,
    last_horizon: float,
    knots: Mapping[str, Sequence[float]],
    optional: list[str],
    called: str,
    learners: Callable[["_Menu"], list[Learner]],
) -> list[Learner]:
    if not optional or not design.without(optional):
        return learners(_Menu(design, last_horizon, knots, [], []))
    return [
        learner.model_copy(update={"name": f"{learner.name}, {word} {called}"})
        for word, without in (("without", optional), ("with", []))
        for learner in learners(_Menu(design, last_horizon, knots, optional, without))
    ]


class _Menu:
    """The named ways to write a learner that leaves out `without`.

    A predictor that is `optional` has at most a spline of three knots. Neither it nor a missing-value indicator
    has interactions or gives strata.
    """

    def __init__(
        self,
        design: Design,
        last_horizon: float,
        customary: Mapping[str, Sequence[float]],
        optional: list[str],
        without: list[str],
    ) -> None:
        self._without, self._periods = tuple(without), tuple(share * last_horizon for share in PERIOD_SHARES)
        used = design.without(without)
        usual = [name for name in design.without(optional) if not design.predictors[name].marks_missing]
        splines: Splines = {name: 3 for name in used if _is_continuous(design, name)}
        continuous = [name for name in usual if name in splines]
        self.shapes = _shapes(design, splines, continuous, customary)

        of_numbers = tuple(itertools.combinations(continuous, 2))
        self.interactions: dict[str, Pairs] = {f"{a} by {b}": ((a, b),) for a, b in of_numbers[:6]}
        for name, pairs in ((CONTINUOUS, of_numbers), (ALL, tuple(itertools.combinations(usual, 2)))):
            if 0 < sum(len(design.linear(a)) * len(design.linear(b)) for a, b in pairs) <= MAX_PRODUCTS:
                self.interactions[name] = pairs
        self.strata = [name for name, cut in design.groupings.items() if cut.cuts and cut.of in usual]
        self.strata += [name for name in usual if 2 <= len(design.predictors[name].levels) <= 6]

        features = design.linear_terms(used, every_level=True)
        root = round(math.sqrt(len(features)))
        self.features_per_split = sorted({root, min(math.ceil(1.5 * root), len(features))})
        # Without a ridge, a rare level that has no event in one split would remove the learner.
        self._least_ridge = MILD_RIDGE if any(_is_rare(design.columns[term]) for term in features) else 0
        self._growth = max(design.rows // LARGE_ROWS, 1)

    def cox(
        self, shape: str, interactions: str = "", *, stratum: str = "", ridge: float = 0, by_period: bool = False
    ) -> CoxLearner:
        """Interactions of which there are none, or too many, are left out."""
        pairs, ridge = self.interactions.get(interactions, ()), max(ridge, self._least_ridge)
        words = [f"cox {shape if self.shapes[shape] else 'linear'}"]
        if pairs:
            words.append(interactions)
        if stratum:
            words.append(f"strata of {stratum}")
        if by_period:
            words.append("by period")
        if ridge:
            words.append(f"ridge {ridge:g}")
        return CoxLearner(
            name=", ".join(words),
            without=self._without,
            splines=self.shapes[shape],
            interactions=pairs,
            strata=(stratum,) if stratum else (),
            periods=self._periods if by_period else (),
            ridge=ridge,
        )

    def forest(self, leaf: int, features_per_split: int | None = None, trees: int = 100) -> ForestLearner:
        """On a large table, leaves are larger, and so steady enough for fewer trees."""
        leaf *= self._growth
        return ForestLearner(
            name=f"forest leaf {leaf}" + (f", {features_per_split} per split" if features_per_split else ""),
            without=self._without,
            trees=max(trees // self._growth, FEWEST_TREES),
            min_leaf=leaf,
            features_per_split=features_per_split,
        )


def _is_continuous(design: Design, name: str) -> bool:
    if design.predictors[name].levels or len(np.unique(design.measured(name)[0])) < SPLINE_VALUES:
        return False
    return len(design.default_knots(name, 3)) == 3


def _is_rare(values: Floats) -> bool:
    """Whether nearly every row has the same value."""
    return bool(np.mean(values != np.median(values)) < RARE_SHARE)


def _shapes(
    design: Design, splines: Splines, continuous: list[str], customary: Mapping[str, Sequence[float]]
) -> dict[str, Splines]:
    shapes: dict[str, Splines] = {"linear": {}, "splines": splines}
    sizes = range(1, len(continuous)) if len(continuous) <= 3 else [1]
    for names in (names for size in sizes for names in itertools.combinations(continuous[:12], size)):
        shapes[f"spline of {' and '.join(names)}"] = dict.fromkeys(names, 3)
    for count in (4, 5):
        shapes[f"splines with {count} knots"] = splines | dict.fromkeys(continuous, count)
    clinical = shapes["splines at clinical knots"] = dict(splines)
    for name in continuous:
        values, knots = design.measured(name)[0], customary.get(name)
        if knots and values.min() < knots[0] and knots[-1] < values.max():
            clinical[name] = tuple(knots)
    return shapes


def _distinct(learners: Iterable[CoxLearner]) -> list[CoxLearner]:
    unique: dict[str, CoxLearner] = {}
    for learner in learners:
        unique.setdefault(learner.model_dump_json(exclude={"name"}), learner)
    return list(unique.values())


def _penalized(menu: _Menu) -> list[CoxLearner]:
    return [
        menu.cox("linear", ridge=MILD_RIDGE, by_period=True),
        menu.cox("splines", ridge=MILD_RIDGE, by_period=True),
        menu.cox("splines with 4 knots", CONTINUOUS, ridge=MILD_RIDGE, by_period=True),
        menu.cox("splines", CONTINUOUS, ridge=MILD_RIDGE),
        menu.cox("splines", ALL, ridge=STRONG_RIDGE),
    ]


def _short_list(menu: _Menu) -> list[Learner]:
    cox = [menu.cox(shape, ridge=MILD_RIDGE) for shape in ("linear", "splines")]
    cox += [menu.cox("linear", ridge=STRONG_RIDGE), *_penalized(menu)]
    cox += [menu.cox("splines", stratum=name, ridge=MILD_RIDGE) for name in menu.strata[:1]]
    cox = _distinct(cox)
    return [*cox, *(menu.forest(leaf) for leaf in LEAVES[: max(2, FEWEST // 2 - len(cox))])]


def _full_grid(menu: _Menu) -> list[Learner]:
    cox = [menu.cox(shape, interactions) for shape in menu.shapes for interactions in ("", CONTINUOUS)]
    for shape in ("linear", "splines"):
        cox += [menu.cox(shape, ALL), *(menu.cox(shape, stratum=name) for name in menu.strata[:6])]
    cox += [menu.cox("splines", name) for name in menu.interactions]
    cox = _distinct([*cox, *_penalized(menu)])
    forests = [menu.forest(leaf, count) for leaf in LEAVES for count in menu.features_per_split]
    return [*cox, *forests[: max(3 * len(menu.features_per_split), FEWEST - len(cox))]]
