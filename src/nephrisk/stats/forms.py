"""Fitted forms, as plain data. Each turns named columns into risks by cause, horizon and person, in NumPy alone."""

from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from nephrisk.arrays import Floats
from nephrisk.stats.links import bounded_exp, inverse_cloglog, inverse_logit
from nephrisk.stats.plain import Float32Array, Float64Array, Int32Array, Plain, require
from nephrisk.stats.terms import Columns, rising
from nephrisk.stats.tree_walk import TreeWalk

_FEW_PEOPLE = 16

MAX_TREE_DEPTH = 60


def stack(columns: Columns, names: tuple[str, ...]) -> Floats:
    """The named columns as the rows of a matrix."""
    people = len(next(iter(columns.values())))
    return np.array([columns[name] for name in names]).reshape(len(names), people)


class CoxPeriod(Plain):
    """A period of follow-up with coefficients of its own. It lasts until the next one starts."""

    start: int  # how many steps come before it
    coefficients: Float64Array  # cause × term


class CoxForm(Plain):
    """Cause-specific Cox models, which share their terms and strata."""

    kind: Literal["cox"] = "cox"
    terms: tuple[str, ...]
    stratum: str | None = None
    coefficients: Float64Array  # cause × term
    centers: tuple[float, ...]  # the terms' values at which the baseline hazards hold
    hazards: Float64Array  # cause × stratum × step; a step is a month, or its part up to a horizon
    horizon_steps: tuple[int, ...]  # how many steps lead to each horizon
    later_periods: tuple[CoxPeriod, ...] = Field((), max_length=20)  # `coefficients` hold until the first of these

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.hazards.ndim == 3 and self.hazards.size, "hazards by cause, stratum and step")
        causes, strata, steps = self.hazards.shape
        shapes = {each.shape for each in self._period_coefficients}
        require(shapes == {(causes, len(self.terms))}, "a coefficient for each cause and term")
        require(rising(self._period_edges), "periods that start in order, within the steps")
        require(len(self.centers) == len(self.terms), "a center for each term")
        require(((self.hazards >= 0) & (self.hazards < 1e150)).all(), "hazards of 0 or more")
        require(rising((0, *self.horizon_steps)) and self.horizon_steps[-1:] == (steps,), "steps up to each horizon")
        require(self.stratum is not None or strata == 1, "a term that gives the stratum")
        return self

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.hazards), len(self.horizon_steps)

    @property
    def sources(self) -> tuple[str, ...]:
        return self.terms if self.stratum is None else (*self.terms, self.stratum)

    @property
    def _period_coefficients(self) -> list[Floats]:
        return [self.coefficients, *(each.coefficients for each in self.later_periods)]

    @property
    def _period_edges(self) -> tuple[int, ...]:
        return 0, *(each.start for each in self.later_periods), self.hazards.shape[2]

    def risks(self, columns: Columns) -> Floats:
        """In a step with hazards a_k that sum to a, cause k gains S (a_k / a) (1 - exp(-a)).

        Someone in a stratum that was not fitted gets NaN.
        """
        centered = stack(columns, self.terms) - np.array(self.centers)[:, None]
        relative = np.array([bounded_exp(each @ centered) for each in self._period_coefficients])
        risks = np.full((*self.shape, centered.shape[1]), np.nan)
        for stratum in range(self.hazards.shape[1]):
            people = slice(None) if self.stratum is None else columns[self.stratum] == stratum
            risks[:, :, people] = self._accumulate(self.hazards[:, stratum], relative[:, :, people])
        return risks

    def _accumulate(self, baseline: Floats, relative: Floats) -> Floats:
        """`baseline` is by cause and step, and `relative` by period, cause and person."""
        ends = np.array(self.horizon_steps) - 1
        period = np.repeat(np.arange(len(relative)), np.diff(self._period_edges))  # of each step
        if len(baseline) == 1:
            within = [(baseline[0] * (period == at)).cumsum()[ends] for at in range(len(relative))]
            risks = np.einsum("ph,pci->chi", np.negative(within), relative)
            return np.asarray(np.negative(np.expm1(risks, out=risks), out=risks))  # in place, which is much quicker
        if relative.shape[2] <= _FEW_PEOPLE:  # all steps at once
            each = baseline[:, :, None] * relative[period].swapaxes(0, 1)
            total = np.maximum(each.sum(axis=0), 1e-300)
            leaving = -np.expm1(-total)
            leaving[1:] *= np.exp(-total[:-1].cumsum(axis=0))
            return np.asarray(np.minimum((each * (leaving / total)).cumsum(axis=1)[:, ends], 1))
        survival, risk, kept = np.ones(relative.shape[2]), np.zeros_like(relative[0]), []
        for step, hazard in enumerate(baseline.T):
            if hazard.any():
                each = hazard[:, None] * relative[period[step]]
                total = np.maximum(each.sum(axis=0), 1e-300)
                leaving = survival * -np.expm1(-total)
                risk = risk + each * (leaving / total)
                survival -= leaving
            if step in ends:
                kept.append(risk)
        return np.asarray(np.minimum(np.stack(kept, axis=1), 1))


class ForestForm(Plain):
    """Trees whose leaves hold risks, which are averaged.

    A node sends a person to node `child` if their term is below `threshold`, else to `child + 1`. At a leaf,
    `feature` is -1 and `child` is a row of `leaves`.
    """

    kind: Literal["forest"] = "forest"
    terms: tuple[str, ...] = Field(min_length=1)
    roots: Int32Array
    feature: Int32Array
    threshold: Float64Array
    child: Int32Array
    leaves: Float32Array  # leaf × cause × horizon
    _walk: TreeWalk | None = None  # as a `cached_property`, it would change what pydantic writes

    @model_validator(mode="after")
    def _check(self) -> Self:
        nodes, leaves = self.feature.size, self.leaves
        require(self.feature.shape == self.threshold.shape == self.child.shape == (nodes,), "one entry for each node")
        require(self.roots.ndim == 1 and self.roots.size and leaves.ndim == 3 and leaves.size, "roots and leaves")
        require(((self.roots >= 0) & (self.roots < nodes)).all(), "roots among the nodes")
        require(((self.feature >= -1) & (self.feature < len(self.terms))).all(), "features among the terms")
        limit = np.where(self.feature < 0, len(leaves), nodes - 1)
        require(((self.child >= 0) & (self.child < limit)).all(), "children among the nodes and leaves")
        require((np.diff(leaves, prepend=0) >= 0).all(), "risks from 0 that never fall with time")
        require((leaves.sum(axis=1, dtype=float) <= 1 + 1e-6).all(), "risks that add up to at most 1")
        level, seen = self.roots, 0
        for _ in range(MAX_TREE_DEPTH + 1):
            seen += level.size
            require(seen <= nodes, "trees that share no node")
            left = self.child[level[self.feature[level] >= 0]]
            level = np.concatenate([left, left + 1])
        require(not level.size, f"trees at most {MAX_TREE_DEPTH} deep")
        return self

    @property
    def shape(self) -> tuple[int, int]:
        return self.leaves.shape[1], self.leaves.shape[2]

    @property
    def sources(self) -> tuple[str, ...]:
        return self.terms

    @property
    def walk(self) -> TreeWalk:
        self._walk = self._walk or TreeWalk(self.feature, self.threshold, self.child, len(self.terms))
        return self._walk

    def risks(self, columns: Columns) -> Floats:
        x, leaves = stack(columns, self.terms), self.leaves.reshape(len(self.leaves), -1)
        total = np.zeros((x.shape[1], leaves.shape[1]))
        for people, reached in self.walk.leaves_reached(self.roots, x):
            total[people] += leaves.take(reached, axis=0).sum(axis=0, dtype=float)
        risks = total.reshape(-1, *self.shape)
        risks /= np.maximum(risks[:, :, -1].sum(axis=1), len(self.roots))[:, None, None]  # float32 can pass 1
        return risks.transpose(1, 2, 0)


class LinearForm(Plain):
    """One risk: the link's inverse of a score plus the horizon's intercept, held in 0..1."""

    kind: Literal["linear"] = "linear"
    score: str
    link: Literal["identity", "logit", "cloglog"]
    intercepts: tuple[float, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(sorted(self.intercepts) == list(self.intercepts), "intercepts that never fall with time")
        return self

    @property
    def shape(self) -> tuple[int, int]:
        return 1, len(self.intercepts)

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.score,)

    def risks(self, columns: Columns) -> Floats:
        x = np.array(self.intercepts)[None, :, None] + columns[self.score]
        if self.link == "identity":
            return np.asarray(np.clip(x, 0, 1))
        return inverse_logit(x) if self.link == "logit" else inverse_cloglog(x)


SingleForm: TypeAlias = Annotated[CoxForm | ForestForm | LinearForm, Field(discriminator="kind")]


class MixForm(Plain):
    """A weighted mean of other forms' risks, for the causes that they all give."""

    kind: Literal["mix"] = "mix"
    weights: tuple[float, ...]
    members: tuple[SingleForm, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.weights) == len(self.members), "a weight for each member")
        require(min(self.weights) >= 0 and abs(sum(self.weights) - 1) < 1e-9, "weights of 0 or more that add up to 1")
        require(len({member.shape[1] for member in self.members}) == 1, "the same horizons in each member")
        return self

    @property
    def shape(self) -> tuple[int, int]:
        return min(member.shape for member in self.members)

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for member in self.members for name in member.sources))

    def risks(self, columns: Columns) -> Floats:
        causes = self.shape[0]
        parts = [w * member.risks(columns)[:causes] for w, member in zip(self.weights, self.members, strict=True)]
        return np.asarray(np.minimum(np.sum(parts, axis=0), 1))


Form: TypeAlias = Annotated[CoxForm | ForestForm | LinearForm | MixForm, Field(discriminator="kind")]
