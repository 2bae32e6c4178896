"""Published ratios, as a specification gives them."""

import math
import statistics
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from nephrisk.stats.plain import Plain, require
from nephrisk.stats.terms import rising

Number = Annotated[float, Field(strict=True)]  # so that `true` is not 1


def _positive(ratio: float) -> float:
    require(ratio > 0, "a ratio above 0, where 1 means no effect (give a regression coefficient as log_ratio)")
    return ratio


def _rising(bounds: tuple[float, float]) -> tuple[float, float]:
    require(rising(bounds), "the lower number first")
    return bounds


Ratio = Annotated[Number, AfterValidator(_positive)]
Range = Annotated[tuple[Number, Number], AfterValidator(_rising)]


class Entry(Plain):
    """A table of a specification. A misspelled key is named before the one that it leaves missing."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. Use one of: {', '.join(cls.model_fields)}")
        return given

    def given(self, *keys: str) -> list[str]:
        return [key for key in keys if getattr(self, key, None) is not None]


class ByCategory(Entry):
    """Ratios published for categories, each of which stands at one of `values`."""

    values: tuple[Number, ...]
    ratios: tuple[Ratio, ...]
    fit: Literal["log", "linear"] = "log"

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.values) == len(self.ratios) > 1, "as many ratios as values, and at least two")
        require(rising(self.values), "rising values")
        if self.fit == "linear":
            require(self._slope() > 1, 'ratios that rise by more than 1 a unit for fit = "linear". Use fit = "log"')
        return self

    def _slope(self) -> float:
        return statistics.linear_regression(self.values, self.ratios).slope

    def log_ratio(self, *, per_doubling: bool = False) -> float:
        """For one unit: the least-squares slope of the log ratios.

        The paper's way, "linear", takes the slope of the ratios themselves for the ratio. Below a slope of 1 that
        would turn a harm into a benefit.
        """
        if self.fit == "linear":
            return math.log(self._slope())
        values = [math.log2(value) for value in self.values] if per_doubling else self.values
        return statistics.linear_regression(values, [math.log(ratio) for ratio in self.ratios]).slope
