"""A specification: what a score predicts, for whom, and from which published ratios."""

import math
from dataclasses import replace
from typing import Self

from pydantic import Field, field_validator, model_validator

from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model.parts import Input, Limit
from nephrisk.model.woodpecker.kinds import AnyKind
from nephrisk.model.woodpecker.predictors import PublishedPredictor, as_read
from nephrisk.model.woodpecker.ratios import Entry, Number, Range
from nephrisk.stats.plain import require
from nephrisk.stats.terms import rising
from nephrisk.tables.cohort import NEVER_PREDICTORS
from nephrisk.tables.spellings import column_key
from nephrisk.tables.units import NEED_A_UNIT, usual_columns
from nephrisk.tables.variables import variable_name

MOST_PREDICTORS = 50
LONGEST_HORIZON = 10  # years; studies seldom follow people longer, and more is likelier to mean months
LARGEST_RATIO = 1e6  # between one predictor's ends; more is a slip of unit


class Constants(Entry):
    """What turns x, a person's sum of log ratios, into a risk by the horizon."""

    horizon: Number = Field(gt=0, le=LONGEST_HORIZON)
    linear_slope: Number = Field(gt=0)
    logistic_intercept: Number
    cox_hazard: Number = Field(gt=0)


class Published(Constants):
    """A finished score's constants. Its points are `scale` × the log ratios, rounded as the paper rounds them."""

    scale: Number = Field(gt=0)


class Specification(Entry):
    name: str = Field(min_length=1)
    outcome: str
    population: str = "Adults like those in the studies that the ratios come from."
    source: str = ""
    egfr_equation: Equation | None = None
    limits: dict[str, Range] = Field(default_factory=dict)
    bands: tuple[Number, ...] = Field((2, 3, 4, 5, 6, 7, 8), min_length=1, max_length=20)
    predictors: dict[str, AnyKind] = Field(min_length=1, max_length=MOST_PREDICTORS)
    published: Published | None = None

    @field_validator("outcome")
    @classmethod
    def _as_column(cls, outcome: str) -> str:
        require(column_key(outcome), 'a name, such as "death"')
        return column_key(outcome)

    @field_validator("predictors")
    @classmethod
    def _named(cls, predictors: dict[str, PublishedPredictor]) -> dict[str, PublishedPredictor]:
        named = {}
        for name, each in predictors.items():
            column = column_key(each.column or name)
            concept = CONCEPTS.get(variable_name(column))
            label = concept.label if concept and column.startswith(column_key(name)) else name.replace("_", " ")
            named[name] = each.model_copy(update={"column": column, "label": each.label or label})
        return named

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(rising((0, *self.bands)), "bands that rise from above 0")
        for name, predictor in self.predictors.items():
            try:
                self._check_predictor(predictor)
            except ValueError as error:
                raise ValueError(f"predictors {name}: {error}") from None
        require(self.span > 1e-6, "at least one ratio other than 1, or there is no score")
        known = CONCEPTS | {each.name: each.variable for each in self.inputs}
        numbers = [name for name, variable in known.items() if variable.kind == "number"]
        for name in self.limits:
            if name != column_key(name) or variable_name(name) not in numbers:
                raise ValueError(f"limits {name}: unknown key. Use one of: {', '.join(numbers)}")
        return self

    def _check_predictor(self, predictor: PublishedPredictor) -> None:
        column = predictor.column
        require(column and column not in (*NEVER_PREDICTORS, self.outcome), "a column that is not an outcome or an id")
        if (test := column.removeprefix("log_")) in NEED_A_UNIT:
            columns = " or ".join(f'"{each}"' for each in usual_columns(test))
            raise ValueError(f"{column} has no unit. Give column = {columns}, whichever this entry's numbers are in")
        predictor.check_column()
        first = next(each.variable for each in self.predictors.values() if each.variable.name == variable_name(column))
        same = replace(predictor.variable, label=first.label) == first
        require(same, f"the same type, levels, unit and possible values for {column} as in its first entry")
        if _span(predictor) > math.log(LARGEST_RATIO):
            raise ValueError("it multiplies the risk more than a millionfold. Check its ratio, per, origin and cap")

    @property
    def span(self) -> float:
        """The log ratio of the highest risk to the lowest."""
        return sum(map(_span, self.predictors.values()))

    @property
    def inputs(self) -> tuple[Input, ...]:
        """One for each column, as its first entry describes it, with the range that all its entries studied."""
        found: dict[str, Input] = {}
        for each in self.predictors.values():
            first = found.setdefault(each.variable.name, Input.of(each.variable))
            if each.studied:
                own = [as_read(each.column, bound) for bound in each.studied]
                low, high = first.studied or own
                found[first.name] = first.replace(studied=(max(low, own[0]), min(high, own[1])))
        return tuple(found.values())

    @property
    def input_limits(self) -> list[Limit]:
        return [
            Limit(input=variable_name(name), ranges=((as_read(name, low), as_read(name, high)),))
            for name, (low, high) in self.limits.items()
        ]


def _span(predictor: PublishedPredictor) -> float:
    return predictor.points("", float).most
