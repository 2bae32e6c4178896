"""The terms of a cohort's predictors, each defined once and shared by all learners."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.errors import InputError
from nephrisk.stats.percentiles import rounded_percentiles
from nephrisk.stats.person_index import PersonIndex
from nephrisk.stats.terms import Cut, Product, Spline, Sum, Term, indicator

# The outer knots' quantiles by number of knots, with the rest evenly between (Harrell, section 2.4.6).
_OUTER_KNOT = {3: 0.10, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}
CENTERING_ROWS = 2_000
EVENTS_PER_TERM = 10  # with fewer, a regression tends to follow chance patterns


class FitError(InputError):
    """One learner can't be fitted to these people. The super learner reports it, and goes on."""


@dataclass(frozen=True)
class Predictor:
    """A column of numbers or, with `levels`, of category codes from 0.

    One that is `extra` must earn its place: a default library has learners with and without all of those. One with
    `marks_missing` is 1 where that other predictor was missing, and holds a constant in its place.
    """

    name: str
    levels: tuple[str, ...] = ()
    extra: bool = False
    marks_missing: str | None = None


class _Columns(dict[str, Floats]):
    """Holds the predictors. A term is worked out when it is asked for, since learners keep their own form of it."""

    terms: dict[str, Term]

    def __missing__(self, name: str) -> Floats:
        term = self.terms[name]
        return term.apply(*(self[source] for source in term.sources))


class Design:
    """`groupings` are further ways to stratify: each cuts a predictor into codes from 0. `person` is as in FollowUp."""

    def __init__(
        self,
        predictors: Sequence[Predictor],
        columns: Mapping[str, Floats],
        groupings: Sequence[Cut] = (),
        person: Ints | None = None,
    ) -> None:
        self.predictors = {predictor.name: predictor for predictor in predictors}
        self.groupings = {cut.name: cut for cut in groupings}
        self.terms: dict[str, Term] = {}
        self.columns = _Columns({name: columns[name] for name in self.predictors})
        self.columns.terms = self.terms
        self.rows = len(next(iter(columns.values())))
        self.people = PersonIndex(self.rows, person)
        self._knots: dict[tuple[str, int], list[float]] = {}

    def _add(self, term: Term) -> str:
        if term.name in self.predictors or self.terms.setdefault(term.name, term) != term:
            raise InputError(f"The name {term.name!r} stands for two different terms. Rename that column.")
        return term.name

    def _predictor(self, name: str) -> Predictor:
        if name not in self.predictors:
            known = ", ".join(self.predictors)
            raise InputError(f"{name!r} is not a predictor. Add it to the predictors, or use one of: {known}.")
        return self.predictors[name]

    def linear(self, name: str, *, every_level: bool = False) -> list[str]:
        """A number itself, or a category's indicators against its first level."""
        levels = self._predictor(name).levels
        if len(levels) <= 2:
            return [name]
        coded = list(enumerate(levels))[0 if every_level else 1 :]
        return [self._add(indicator(f"{name}={level}", name, code)) for code, level in coded]

    def linear_terms(self, names: Iterable[str] | None = None, *, every_level: bool = False) -> list[str]:
        """Of these predictors, or of all."""
        names = self.predictors if names is None else names
        return [term for name in names for term in self.linear(name, every_level=every_level)]

    def without(self, names: Iterable[str]) -> list[str]:
        """The other predictors. One that is left out takes its missing-value indicator with it."""
        gone = {self._predictor(name).name for name in names}
        return [name for name, each in self.predictors.items() if not gone & {name, each.marks_missing}]

    def measured(self, name: str) -> tuple[Floats, Ints | None]:
        """A predictor's values where it was not missing, and the person of each."""
        values, person = self.columns[name], self.people.index
        for each in self.predictors.values():
            if each.marks_missing == name and (known := self.columns[each.name] == 0).any():
                return values[known], None if person is None else person[known]
        return values, person

    def default_knots(self, name: str, count: int) -> list[float]:
        """At Harrell's quantiles. Where a heap, as of zeros, leaves under three, at those of the distinct values."""
        if (name, count) not in self._knots:
            values, person = self.measured(name)
            shares = np.linspace(_OUTER_KNOT[count], 1 - _OUTER_KNOT[count], count)
            knots = np.unique(rounded_percentiles(values, shares, person))
            if len(knots) < 3:
                knots = np.unique(rounded_percentiles(values, shares, person, distinct=True))
            self._knots[name, count] = knots.tolist()
        return self._knots[name, count]

    def spline(self, name: str, knots: int | Sequence[float]) -> list[str]:
        """The non-linear columns of a restricted cubic spline."""
        if self._predictor(name).levels:
            raise InputError(f"{name!r} is a category, so it can't have a spline. Take it out of `splines`.")
        values, _ = self.measured(name)
        if isinstance(knots, int):
            knots = self.default_knots(name, knots)
            if len(knots) < 3:
                raise FitError(f"{name} has too few distinct values for a spline")
        elif knots[0] >= values.max() or knots[-1] <= values.min():
            raise FitError(f"the knots of {name} lie outside its values; give them on its own scale")
        where = "/".join(f"{knot:.12g}" for knot in knots)
        return [
            self._add(Spline(name=f"{name} spline {index + 1} at {where}", of=name, knots=tuple(knots), index=index))
            for index in range(len(knots) - 2)
        ]

    def interaction(self, names: Sequence[str]) -> list[str]:
        """The products of the predictors' linear terms."""
        choices = [self.linear(name) for name in sorted(names)]
        return [self._add(Product(name=" × ".join(terms), of=terms)) for terms in itertools.product(*choices)]

    def stratum(self, names: Sequence[str]) -> tuple[str | None, int]:
        """The column that numbers the combinations of these categories, and how many there are."""
        sizes = []
        for name in names:
            if name in self.groupings:
                sizes.append(len(set(self.groupings[name].values)))
                self._add(self.groupings[name])
            elif self._predictor(name).levels:
                sizes.append(len(self.predictors[name].levels))
            else:
                raise InputError(f"{name!r} is a number, so it can't give strata. Stratify by a category.")
        if len(names) < 2:
            return (names[0], sizes[0]) if names else (None, 1)
        *weights, count = np.cumprod([1.0, *sizes])
        term = Sum(name=f"stratum of {', '.join(names)}", of=tuple(names), weights=tuple(weights))
        return self._add(term), int(count)

    def indicators(self, name: str, count: int) -> list[str]:
        """One for each code of a column but the first."""
        return [self._add(indicator(f"{name} is {code}", name, code)) for code in range(1, count)]

    def center(self, name: str) -> float:
        """A rounded median. It changes no risk, so a few thousand rows will do."""
        some, person = slice(None, None, max(self.rows // CENTERING_ROWS, 1)), self.people.index
        return float(
            rounded_percentiles(self.columns[name][some].copy(), [0.5], None if person is None else person[some])[0]
        )
