"""What every kind of predictor has: a column, a unit, a published ratio, and the points that it gives."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple, Self, TypeAlias

from pydantic import Field, model_validator

from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.model.woodpecker.ratios import Entry, Number, Range, Ratio
from nephrisk.stats.plain import require
from nephrisk.stats.terms import Scale, Term
from nephrisk.tables.spellings import column_key
from nephrisk.tables.variables import UNIT_OF, variable_name

ToPoints: TypeAlias = Callable[[float], float]  # from a log ratio
SLACK = 1e-12  # relative: more than converting a unit can lose, and less than any measurement shows


class Line(NamedTuple):
    """A line of the table for use by hand."""

    when: str
    points: float


@dataclass(frozen=True)
class Points:
    """The last of `terms` holds a person's points, from 0 to `most`."""

    terms: tuple[Term, ...]
    lines: tuple[Line, ...]
    most: float


def as_read(column: str, bound: float, side: int = -1) -> float:
    """A bound in the column's unit, in the unit that a Model reads. A value at the bound falls above it, or below."""
    return bound * UNIT_OF[column].factor * (1 + side * SLACK) if column in UNIT_OF else bound


class PublishedPredictor(Entry):
    column: str = ""  # the specification fills in this and the label, from the entry's name
    label: str = ""
    unit: str = ""
    citation: str = Field(min_length=1)
    measure: Literal["hazard", "odds"] = "hazard"
    ratio: Ratio | None = None
    log_ratio: Number | None = None
    possible: Range | None = None
    studied: Range | None = None

    @model_validator(mode="after")
    def _one_ratio(self) -> Self:
        ways = [key for key in ("ratio", "log_ratio", "by_category", "ratios") if key in type(self).model_fields]
        require(len(self.given(*ways)) == 1, f"exactly one of {', '.join(ways)}")
        return self

    @property
    def step(self) -> float:
        """The log ratio for one step."""
        return math.log(self.ratio) if self.ratio else self.log_ratio or 0

    @property
    def variable(self) -> Variable:
        """What is read from a patient. A quantity that nephrisk knows is read in its concept's unit."""
        known = CONCEPTS.get(variable_name(self.column), self._variable())
        if not self.possible:
            return known
        return replace(
            known, possible=(as_read(self.column, self.possible[0]), as_read(self.column, self.possible[1], 1))
        )

    @property
    def own_unit(self) -> str:
        """That of the entry's cuts, origin, cap and ranges."""
        return UNIT_OF[self.column].name if self.column in UNIT_OF else self.variable.unit

    def check_column(self) -> None:
        """Raise unless the entry suits what nephrisk knows its column to hold."""
        own, known = self._variable(), self.variable
        require(known.kind == "number" or not self.given("possible", "studied"), "a range only for a number")
        hints = {
            "number": 'is a number: give at_least or below, or use kind = "continuous"',
            "yes_no": 'is yes or no: use kind = "yes_no", without level, at_least or below',
            "category": f'is a category: use kind = "yes_no" with a level, {" or ".join(known.levels)}',
        }
        if own.kind != known.kind or own.levels != known.levels:
            raise ValueError(f"{self.column} {hints[known.kind]}")
        if self.unit and column_key(self.unit) != column_key(self.own_unit):
            units = {
                column_key(unit.name): column
                for column, unit in reversed(UNIT_OF.items())
                if unit.concept == known.name
            }
            other = units.get(column_key(self.unit))
            raise ValueError(
                f"{self.column} is read in {self.own_unit or 'no unit'}. "
                + (
                    f'For cuts in {self.unit}, give column = "{other}"'
                    if other
                    else "Convert this entry's cuts, ranges and ratio to that, and leave out unit"
                )
            )

    def _variable(self) -> Variable:
        return Variable(self.column, self.label, unit=self.unit)

    def _amount(self, value: float) -> str:
        return f"{value:g} {self.own_unit}".strip()

    def _between(self, cuts: Sequence[float]) -> list[str]:
        """The bands of rising cuts, in words."""
        inner = [f"{low:g} to under {self._amount(high)}" for low, high in pairwise(cuts)]
        bands = [f"under {self._amount(cuts[0])}", *inner, f"{self._amount(cuts[-1])} or over"]
        label = self.variable.label
        return bands if label == self.label else [f"{label} {words}" for words in bands]

    def points(self, name: str, convert: ToPoints) -> Points:
        unit = UNIT_OF.get(self.column)
        if unit is None:
            return self._points(name, self.column, convert)
        # The slack keeps a value that is at a cut from falling just under it.
        converted = Scale(name=f"{name}, in {unit.name}", of=unit.concept, scale=unit.factor * (1 - SLACK))
        found = self._points(name, converted.name, convert)
        return replace(found, terms=(converted, *found.terms))

    @abstractmethod
    def _points(self, name: str, of: str, convert: ToPoints) -> Points:
        """`of` is the input or term that holds the value in the entry's own unit."""

    @abstractmethod
    def published(self) -> str:
        """The ratio, in words."""
