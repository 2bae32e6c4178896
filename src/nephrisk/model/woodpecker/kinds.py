"""The kinds of predictor. Whoever is at a predictor's lowest risk gets 0 points."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.model.woodpecker.predictors import Line, Points, PublishedPredictor, ToPoints
from nephrisk.model.woodpecker.ratios import ByCategory, Number, Ratio
from nephrisk.stats.plain import require
from nephrisk.stats.terms import Clip, Cut, Log, Sum, Term, rising
from nephrisk.tables.spellings import value_key


class _Stepped(PublishedPredictor):
    by_category: ByCategory | None = None

    @property
    def step(self) -> float:
        return self.by_category.log_ratio() if self.by_category else super().step

    def _published(self, step: str) -> str:
        words = f"{math.exp(self.step):.4g} for each {step}"
        if table := self.by_category:
            pairs = ", ".join(f"{ratio:g} at {at:g}" for at, ratio in zip(table.values, table.ratios, strict=True))
            return f"{words}, by a {table.fit} fit to {pairs}"
        return words


class _Sloped(_Stepped):
    """Points that change evenly from `origin` to `cap`, and stay level beyond them."""

    origin: Number = 0
    cap: Number

    @model_validator(mode="before")
    @classmethod
    def _bounded(cls, given: object) -> object:
        if (
            isinstance(given, dict)
            and given.get("cap", math.inf) == math.inf
            and given.keys() <= cls.model_fields.keys()
        ):
            raise ValueError("the score has no upper bound to scale by. Add cap, the value past which no more counts")
        return given

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        require(self.origin < self.cap, "an origin below the cap. If lower values are worse, give a negative per")
        return self

    def _line(self, name: str, of: str, slope: float, unit: str, *, logged: bool = False) -> Points:
        """`slope` is in points for each `unit`."""
        terms: list[Term] = [Clip(name=f"{name}, capped", of=of, low=self.origin, high=self.cap)]
        low, high, weight = self.origin, self.cap, slope
        if logged:
            terms.append(Log(name=f"{name}, logged", of=terms[0].name, floor=self.origin))
            low, high, weight = math.log(low), math.log(high), slope / math.log(2)
        start = low if slope >= 0 else high
        terms.append(Sum(name=name, of=(terms[-1].name,), weights=(weight,), constant=-weight * start))
        if slope >= 0:
            above = f" above {self.origin:g}" if self.origin else ""
            when = f"each {unit}{above}, up to {self._amount(self.cap)}"
        else:
            when = f"each {'halving' if logged else unit} below {self.cap:g}, down to {self._amount(self.origin)}"
        return Points(tuple(terms), (Line(when, abs(slope)),), abs(weight) * (high - low))


class Continuous(_Sloped):
    kind: Literal["continuous"]
    origin: Number
    per: Number | Literal["doubling"] = 1  # below 0 for a ratio that was published for a fall

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.per != 0, "per other than 0")
        if table := self.by_category:
            require(self.per in (1, "doubling"), "no per with by_category, whose values are in the column's unit")
            fits = self.per == 1 or (table.fit == "log" and table.values[0] > 0)
            require(fits, 'values above 0 and fit = "log" for a ratio per doubling')
        require(self.per != "doubling" or self.origin > 0, "an origin above 0 for a ratio per doubling")
        return self

    @property
    def step(self) -> float:
        return self.by_category.log_ratio(per_doubling=self.per == "doubling") if self.by_category else super().step

    def _per(self, size: float) -> str:
        unit = self.own_unit or "units"
        return {"years": "year", "units": "unit"}.get(unit, unit) if size == 1 else f"{size:g} {unit}"

    def _points(self, name: str, of: str, convert: ToPoints) -> Points:
        if self.per == "doubling":
            return self._line(name, of, convert(self.step), "doubling", logged=True)
        return self._line(name, of, convert(self.step / self.per), self._per(1))

    def published(self) -> str:
        if self.per == "doubling":
            return self._published("doubling")
        return self._published(self._per(self.per) if self.per > 0 else f"{self._per(-self.per)} lower")


class Count(_Sloped):
    kind: Literal["count"]

    def _variable(self) -> Variable:
        own = super()._variable()
        return replace(own, possible=(0, own.possible[1]), whole=True)

    def _points(self, name: str, of: str, convert: ToPoints) -> Points:
        return self._line(name, of, convert(self.step), "one")

    def published(self) -> str:
        return self._published("one")


def _banded(name: str, of: str, cuts: Sequence[float], bands: Sequence[Line]) -> Points:
    """`bands` run from the lowest values to the highest."""
    least = min(band.points for band in bands)
    lines = [Line(band.when, round(band.points - least, 12)) for band in bands]
    term = Cut(name=name, of=of, cuts=tuple(cuts), values=tuple(line.points for line in lines))
    return Points((term,), tuple(sorted(lines, key=lambda line: line.points)), max(term.values))


class YesNo(PublishedPredictor):
    """Yes is a yes in the column, one `level` of sex, or a number `at_least` or `below` a cut."""

    kind: Literal["yes_no"]
    level: str | None = None
    at_least: Number | None = None
    below: Number | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.given("level", "at_least", "below")) <= 1, "only one of level, at_least, below")
        return self

    def check_column(self) -> None:
        if self.level and self.column != "sex":
            raise ValueError('level is only for sex. For other categories use kind = "ordered" with levels')
        require(self.level in (None, *CONCEPTS["sex"].levels), 'level = "female" or "male"')
        super().check_column()

    def _variable(self) -> Variable:
        if self.level:
            return replace(super()._variable(), kind="category", levels=CONCEPTS["sex"].levels)
        return replace(super()._variable(), kind="number" if self.given("at_least", "below") else "yes_no")

    def _sides(self) -> tuple[float, Sequence[str], int]:
        """The cut, what lies on each side of it, and which side is yes."""
        if (cut := self.below if self.at_least is None else self.at_least) is not None:
            return cut, self._between([cut]), int(self.below is None)
        words = self.variable.choices
        return 0.5, words, words.index(self.level or "yes")

    def _points(self, name: str, of: str, convert: ToPoints) -> Points:
        cut, words, yes = self._sides()
        bands = [Line(when, convert(self.step) if side == yes else 0.0) for side, when in enumerate(words)]
        return _banded(name, of, [cut], bands)

    def published(self) -> str:
        _, words, yes = self._sides()
        return f"{math.exp(self.step):.4g} for {words[yes]}"


class Ordered(_Stepped):
    """Each level after the first, or each cut passed, is one step from the reference."""

    kind: Literal["ordered"]
    levels: tuple[str | int, ...] | None = Field(None, min_length=2)
    at_least: tuple[Number, ...] | None = Field(None, min_length=1)
    below: tuple[Number, ...] | None = Field(None, min_length=1)
    ratios: tuple[Ratio, ...] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.given("levels", "at_least", "below")) == 1, "exactly one of levels, at_least, below")
        require(rising(self._cuts()), "cuts that rise for at_least, and fall for below")
        levels = [value_key(str(level)) for level in self.levels or ()]
        require(all(levels) and len(set(levels)) == len(levels), "levels that differ, none of them blank")
        bands = len(self._cuts()) + 1
        require(self.ratios is None or len(self.ratios) == bands, f"{bands} ratios, with the reference's 1 first")
        return self

    def _variable(self) -> Variable:
        own = super()._variable()
        return replace(own, kind="category", levels=tuple(map(str, self.levels))) if self.levels else own

    def _cuts(self) -> tuple[float, ...]:
        if self.levels:
            return tuple(code + 0.5 for code in range(len(self.levels) - 1))
        return self.at_least or (self.below or ())[::-1]

    def _words(self) -> Sequence[str]:
        """The bands, from the reference on."""
        return (self.variable.levels or self._between(self._cuts()))[:: -1 if self.below else 1]

    def _points(self, name: str, of: str, convert: ToPoints) -> Points:
        bands = [
            Line(when, convert(math.log(self.ratios[steps])) if self.ratios else steps * convert(self.step))
            for steps, when in enumerate(self._words())
        ]
        return _banded(name, of, self._cuts(), bands[:: -1 if self.below else 1])

    def published(self) -> str:
        if self.ratios:
            return "; ".join(f"{ratio:g} for {when}" for ratio, when in zip(self.ratios, self._words(), strict=True))
        return self._published("step")


AnyKind: TypeAlias = Annotated[Continuous | Count | YesNo | Ordered, Field(discriminator="kind")]
