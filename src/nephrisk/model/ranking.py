"""What turns a Model's risks into a list to work down: flags, tenths, and the reasons for a high score."""

import math
from typing import Self

import numpy as np
from pydantic import model_validator

from nephrisk.arrays import Floats, Ints
from nephrisk.model.parts import Input
from nephrisk.stats.plain import Plain, require
from nephrisk.stats.terms import Columns

CONTRIBUTORS = 3
LEAST_CONTRIBUTION = math.log(1.1)


class Flag(Plain):
    """A note for those whose `input` has this `value`. If `urgent`, they get no score, and head a ranked list."""

    input: str
    value: float
    text: str
    urgent: bool = False


class Contributor(Plain):
    """`term` is an input's part of the score, and `average` its mean among the people learned from."""

    input: str
    term: str
    average: float


class Ranking(Plain):
    """People are listed by `term`, from the highest. Someone's tenth is 1 more than the `cuts` that lie below it."""

    term: str
    cuts: tuple[float, ...] = ()
    contributors: tuple[Contributor, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.cuts) in (0, 9) and sorted(self.cuts) == list(self.cuts), "nine cuts in order, or none")
        return self

    @property
    def sources(self) -> list[str]:
        return [self.term, *(each.term for each in self.contributors)]

    def tenths(self, scores: Floats) -> Floats:
        return np.where(np.isnan(scores) | (not self.cuts), np.nan, 1 + np.searchsorted(self.cuts, scores))

    def words(self, inputs: tuple[Input, ...]) -> list[str]:
        """Every reason that `reasons` can give."""
        named = {each.name: each for each in inputs}
        return [text for each in self.contributors for text in _words(named[each.input])]

    def reasons(self, inputs: tuple[Input, ...], columns: Columns) -> Ints:
        """By place and person, what raises the score most above the average: a position in `words`, or -1."""
        named, people = {each.name: each for each in inputs}, len(columns[self.term])
        excess = np.zeros((len(self.contributors) + CONTRIBUTORS, people))
        codes, first = np.zeros(excess.shape, np.int32), 0
        for at, each in enumerate(self.contributors):
            excess[at] = columns[each.term] - each.average
            if optional := named[each.input].if_missing:  # the value that stands in is no fact about the person
                excess[at] *= 1 - columns[optional.indicator]
            codes[at] = first + (0 if named[each.input].kind == "number" else columns[each.input].astype(np.int32))
            first += len(_words(named[each.input]))
        order = np.argsort(-excess, axis=0, kind="stable")[:CONTRIBUTORS]
        enough = np.take_along_axis(excess, order, axis=0) >= LEAST_CONTRIBUTION
        return np.where(enough, np.take_along_axis(codes, order, axis=0), -1)


def _words(each: Input) -> list[str]:
    if each.kind == "yes_no":
        return [f"{each.label}: no", each.label]
    return [f"{each.label}: {level}" for level in each.levels] or [each.label]
