"""Terms: named columns computed from inputs and earlier terms, by a closed list of operations."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from nephrisk.arrays import Floats
from nephrisk.stats.plain import Plain, require

Columns: TypeAlias = Mapping[str, Floats]


def rising(values: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(values))


class _OfOne(Plain):
    name: str
    of: str

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.of,)


class Log(_OfOne):
    """ln(max(x, floor))"""

    op: Literal["log"] = "log"
    floor: float = Field(gt=0)

    def apply(self, x: Floats) -> Floats:
        return np.log(np.maximum(x, self.floor))


class Clip(_OfOne):
    """x, held between `low` and `high`. Either may be absent."""

    op: Literal["clip"] = "clip"
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.low is None or self.high is None or self.low <= self.high, "low <= high")
        return self

    def apply(self, x: Floats) -> Floats:
        return np.clip(x, -np.inf if self.low is None else self.low, self.high)


class Scale(_OfOne):
    """(x - center) / scale"""

    op: Literal["scale"] = "scale"
    center: float = 0
    scale: float = Field(1, gt=0)

    def apply(self, x: Floats) -> Floats:
        return (x - self.center) / self.scale


class Spline(_OfOne):
    """Non-linear column `index` of a restricted cubic spline, scaled as in Harrell's Regression Modeling Strategies."""

    op: Literal["spline"] = "spline"
    knots: tuple[float, ...]
    index: int = Field(ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(rising(self.knots) and self.index < len(self.knots) - 2, "rising knots, two more than the columns")
        return self

    def apply(self, x: Floats) -> Floats:
        knot, before_last, last = self.knots[self.index], *self.knots[-2:]
        # Past the last knot the cubes cancel; writing the line out avoids losing digits far from the data.
        inside = np.minimum(x, last)
        rise, fall = np.maximum(inside - knot, 0), np.maximum(inside - before_last, 0)
        curve = rise * rise * rise - fall * fall * fall * ((last - knot) / (last - before_last))
        line = (x - inside) * (3 * (last - knot) * (before_last - knot))
        span = last - self.knots[0]
        return np.asarray((curve + line) / (span * span))


class Cut(_OfOne):
    """values[i], where i counts the cuts at or below x."""

    op: Literal["cut"] = "cut"
    cuts: tuple[float, ...]
    values: tuple[float, ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(rising(self.cuts) and len(self.values) == len(self.cuts) + 1, "rising cuts, and one more value")
        return self

    def apply(self, x: Floats) -> Floats:
        return np.array(self.values)[np.searchsorted(self.cuts, x, side="right")]


class _OfMany(Plain):
    name: str
    of: tuple[str, ...] = Field(min_length=1)

    @property
    def sources(self) -> tuple[str, ...]:
        return self.of


class Sum(_OfMany):
    """constant + the sum of weight × x"""

    op: Literal["sum"] = "sum"
    weights: tuple[float, ...]
    constant: float = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.weights) == len(self.of), "one weight for each column")
        return self

    def apply(self, *columns: Floats) -> Floats:
        return np.asarray(sum((w * x for w, x in zip(self.weights, columns, strict=True)), self.constant))


class Product(_OfMany):
    op: Literal["product"] = "product"

    def apply(self, *columns: Floats) -> Floats:
        return np.asarray(np.prod(columns, axis=0))


Term: TypeAlias = Annotated[Log | Clip | Scale | Spline | Cut | Sum | Product, Field(discriminator="op")]


def indicator(name: str, of: str, level: int) -> Cut:
    """1 where a category's code is `level`, else 0."""
    return Cut(name=name, of=of, cuts=(level - 0.5, level + 0.5), values=(0, 1, 0))


def compute(terms: Iterable[Term], inputs: Columns) -> dict[str, Floats]:
    """The inputs and every term, by name."""
    columns = dict(inputs)
    for term in terms:
        columns[term.name] = term.apply(*(columns[source] for source in term.sources))
    return columns


def needed(terms: Sequence[Term], wanted: Iterable[str]) -> tuple[Term, ...]:
    """The terms that the wanted columns rest on, in order."""
    names = set(wanted)
    for term in reversed(terms):
        if term.name in names:
            names.update(term.sources)
    return tuple(term for term in terms if term.name in names)
