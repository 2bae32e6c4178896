"""The protocol that every learner follows, and all that the super learner knows of any.

A new learner is a subclass of `Learner` and its `Fitter`. A field in `superlearner.library.Library` lets library
files use it, and a subclass of `estimators.SingleLearner` makes it a scikit-learn estimator.
"""

import threading
from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol, Self, TypeVar, cast

from pydantic import Field

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.stats.design import Design
from nephrisk.stats.plain import Plain
from nephrisk.stats.survival.task import PredictionTask

T = TypeVar("T")


class Cache:
    """Values that are each made once, however many threads ask."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = make()
        return cast(T, self._made[key])


class Fitter(Protocol):
    """A learner on one task. Many threads call it at once, and its answers must follow from the arguments alone.

    `train` marks the rows to learn from. Where they can't be learned from, both methods raise FitError.
    """

    def risks(self, train: Bools, rows: Ints, seed: int) -> Floats:
        """Fit, and give the risks of `rows` by target cause, horizon and row."""

    def form(self, train: Bools, seed: int) -> Any:
        """Fit, and give what predicts for new people. For a Model to store it, it must be one of `stats.forms`."""


class Sample(NamedTuple):
    learner: "Learner"
    share: float  # of the whole learner's random fits; under a half


class Learner(Plain):
    """A learner's settings. Only `fitter` has no default."""

    name: str = Field(min_length=1)
    without: tuple[str, ...] = Field((), max_length=1000)  # the predictors that it leaves out

    @abstractmethod
    def fitter(self, design: Design, task: PredictionTask, cache: Cache) -> Fitter:
        """`cache` is shared by all learners and tasks on this design. Raises FitError if no fit can succeed."""

    def terms(self, design: Design) -> list[str]:
        """Define every column that the fitter reads. This is called first, before any thread starts."""
        return design.linear_terms(self.predictors_used(design))

    def predictors_used(self, design: Design) -> list[str]:
        used = design.without(self.without)
        if self.without and not used:
            raise InputError("It leaves out every predictor. Take one out of `without`.")
        return used

    def coefficient_count(self, design: Design) -> int | None:
        """For each cause, to compare with the events. None unless it is a regression.

        Any other learner is taken to smooth, and so has intervals only beside a regression.
        """
        return None

    def variance_terms(self, design: Design) -> list[str]:
        """Columns, besides the predictors, on which the variance of a person's risk depends."""
        return []

    @property
    def cost(self) -> float:
        """Roughly, one split's work in Cox models. It sizes the units of work, and tells the time left."""
        return 1

    def sample(self) -> Sample | None:
        """If it averages many independent random fits: itself with only a few, from which a race estimates its loss."""
        return None

    @property
    def refits(self) -> int:
        """The subsamples from which a winner's intervals come; 50 or more."""
        return 200

    def renamed(self, rename: Callable[[str], tuple[str, float]]) -> Self:
        """With other names for the predictors. `rename` gives the new name, and the factor to the new unit."""
        return self.model_copy(update={"without": tuple(rename(name)[0] for name in self.without)})

    def check_storable(self) -> None:
        """Raise InputError if a model file made with these settings would say too much about a few people."""
