"""What to fit: the settings of a Cox model or a forest."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from nephrisk.stats.plain import Plain, require
from nephrisk.stats.terms import rising

Name = Annotated[str, Field(min_length=1)]


class CoxLearner(Plain):
    """Cause-specific Cox models on every predictor that they don't stratify by."""

    kind: Literal["cox"] = "cox"
    name: Name
    splines: dict[str, tuple[float, ...] | Annotated[int, Field(strict=True)]] = Field(default_factory=dict)
    interactions: tuple[tuple[str, ...], ...] = Field((), max_length=200)
    strata: tuple[str, ...] = Field((), max_length=6)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, knots in self.splines.items():
            fine = 3 <= knots <= 7 if isinstance(knots, int) else 3 <= len(knots) <= 20 and rising(knots)
            require(fine, f"the spline of {name} to have a number of knots from 3 to 7, or 3 to 20 rising knots")
            computable = isinstance(knots, int) or all(knot == 0 or 1e-30 < abs(knot) < 1e30 for knot in knots)
            require(computable, f"the knots of {name} to be on its own scale")
        for names in self.interactions:
            require(2 <= len(set(names)) == len(names) <= 3, "each interaction to name 2 or 3 different predictors")
        require(len(set(self.strata)) == len(self.strata), "each of the strata once")
        return self


class ForestLearner(Plain):
    """A random forest. Unless told, each split tries about the square root of the number of features."""

    kind: Literal["forest"] = "forest"
    name: Name
    trees: int = Field(100, ge=1, le=5000, strict=True)
    min_leaf: int = Field(15, ge=1, le=10**9, strict=True)
    features_per_split: int | None = Field(None, ge=1, strict=True)


Learner: TypeAlias = CoxLearner | ForestLearner
