"""The kinds of figure that a table may hold.

A figure that follows from counts is moved to where the rounded counts would put it. Rounding it on a grid of its own
would not do: an estimate and its two limits, each rounded apart, often leave only one count that fits all three.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Literal

import numpy as np
import scipy

from nephrisk.arrays import Floats
from nephrisk.disclosure.rule import Draft, Kind


class _Plain(Kind):
    def publish(self, values: Floats, table: Draft) -> Floats:
        return values


class _Count(Kind):
    def publish(self, values: Floats, table: Draft) -> Floats:
        return table.disclosure.rounded(values)


class _Unpublished(Kind):
    written = False

    def publish(self, values: Floats, table: Draft) -> Floats:
        return np.full(len(values), np.nan)


PLAIN = _Plain()  # a number that counts no one: a horizon, a threshold, a rank, a Model's coefficient
COUNT = _Count()
UNPUBLISHED = _Unpublished()  # a column that is there only for others to rest on


class Digits(Kind):
    """A figure to so many significant digits, hidden where one of the `counts` is small."""

    def __init__(self, digits: int, *counts: str) -> None:
        self.digits, self.counts = digits, counts

    def publish(self, values: Floats, table: Draft) -> Floats:
        return significant(table.hide(values, *self.counts), self.digits)


class Decimals(Digits):
    """A figure to so many decimals, hidden where one of the `counts` is small."""

    def publish(self, values: Floats, table: Draft) -> Floats:
        return np.round(table.hide(values, *self.counts), self.digits) + 0.0  # never -0.0


class PValue(Kind):
    """Rounded up to one digit and to 0.0001 at least, so that it stays on its side of 0.05, 0.01 and 0.001."""

    def __init__(self, *counts: str) -> None:
        self.counts = counts

    def publish(self, values: Floats, table: Draft) -> Floats:
        values = np.maximum(table.hide(values, *self.counts), 1e-4)
        unit = 10 ** np.floor(np.log10(values))
        return significant(np.ceil(np.round(values / unit, 9)) * unit, 1)


@dataclass(frozen=True)
class Share(Kind):
    """`count` out of `total`, perhaps weighted for censoring, and divided by `over`. It moves in steps of five people.

    It is hidden where the count, the total or the rest is small. `alpha` is the error rate of its interval.
    """

    count: str
    total: str
    _: KW_ONLY
    over: str | float = 1.0
    alpha: str | float = 0.05
    limit: Literal["", "lower", "upper"] = ""

    def interval(self, estimate: str = "estimate", lower: str = "lower", upper: str = "upper") -> dict[str, Kind]:
        return {estimate: self, lower: replace(self, limit="lower"), upper: replace(self, limit="upper")}

    def publish(self, values: Floats, table: Draft) -> Floats:
        over = table.exact(self.over)
        return significant(self.moved(values * over, table) / over, 3)

    def moved(self, shares: Floats, table: Draft) -> Floats:
        """The odds change as those of the plain share do when its counts are rounded."""
        count, total, alpha = table.exact(self.count), table.exact(self.total), table.exact(self.alpha)
        before, after = self._plain(count, total, alpha), self._plain(*self.rounded(table), alpha)
        with np.errstate(invalid="ignore"):
            moved = scipy.special.expit(
                scipy.special.logit(shares) - scipy.special.logit(before) + scipy.special.logit(after)
            )
        at_an_end = (shares <= 0) | (shares >= 1) | (before <= 0) | (before >= 1)
        return np.where(np.isnan(after), np.nan, np.where(at_an_end, shares, moved))

    def rounded(self, table: Draft) -> tuple[Floats, Floats]:
        total, rest = table.rounded(self.total), table.exact(self.total) - table.exact(self.count)
        count = np.where(rest == 0, total, table.rounded(self.count))
        # Rounding must not make everyone out of nearly everyone.
        unfit = np.isnan(total) | table.disclosure.is_small(rest) | ((rest != 0) & (count >= total))
        return np.where(unfit, np.nan, count), total

    def _plain(self, count: Floats, total: Floats, alpha: Floats) -> Floats:
        """The unweighted share, or its Clopper-Pearson limit."""
        if self.limit == "lower":
            return np.where(count == 0, 0, scipy.special.betaincinv(count, total - count + 1, alpha / 2))
        if self.limit == "upper":
            return np.where(count == total, 1, scipy.special.betaincinv(count + 1, total - count, 1 - alpha / 2))
        return count / np.maximum(total, 1)


@dataclass(frozen=True)
class Rate(Kind):
    """A figure in proportion to `count`, such as events per person-year. It moves in steps of five events."""

    count: str

    def interval(self, estimate: str = "estimate", lower: str = "lower", upper: str = "upper") -> dict[str, Kind]:
        raise TypeError("A rate's limits would give its count back. Make them Derived, from the published columns.")

    def publish(self, values: Floats, table: Draft) -> Floats:
        return significant(values * table.rounded(self.count) / np.maximum(table.exact(self.count), 1), 3)


@dataclass(frozen=True)
class ObservedOverExpected(Kind):
    """A score in proportion to the `observed` risk, whose counts are those of `share`, with a log-scale interval."""

    observed: str
    share: Share
    part: Literal["estimate", "lower", "upper", "se"] = "estimate"
    digits: ClassVar[int] = 3

    def interval(self, estimate: str = "estimate", lower: str = "lower", upper: str = "upper") -> dict[str, Kind]:
        return {estimate: self, lower: replace(self, part="lower"), upper: replace(self, part="upper")}

    def publish(self, values: Floats, table: Draft) -> Floats:
        risk, counts = table.exact(self.observed), (table.exact(self.share.count), table.exact(self.share.total))
        with np.errstate(invalid="ignore", divide="ignore"):
            before = self.size(risk) * self._spread(*counts)
            after = self.size(self.share.moved(risk, table)) * self._spread(*self.share.rounded(table))
            return significant(values * after / before, self.digits)

    def size(self, risk: Floats) -> Floats:
        return risk

    def _spread(self, events: Floats, people: Floats) -> Floats:
        """A plain share's limit or standard error over its estimate. That ratio, too, would give the events back."""
        error = np.sqrt(1 / events - 1 / people)
        margin = np.exp(scipy.special.stdtrit(2 * events, 0.975) * error)
        return np.asarray({"estimate": 1.0, "lower": 1 / margin, "upper": margin, "se": error}[self.part])


class Brier(ObservedOverExpected):
    """A Brier score, to two digits. Over 1 - IPA it is p(1 - p), so it moves with the published risk p as well."""

    digits = 2

    def size(self, risk: Floats) -> Floats:
        return risk * (1 - risk)


@dataclass(frozen=True)
class Derived(Kind):
    """Worked out afresh from the published values of the columns that are declared before it."""

    function: Callable[[Mapping[str, Floats]], Floats]

    def publish(self, values: Floats, table: Draft) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.where(np.isnan(values), np.nan, significant(self.function(table.published), 4))


@dataclass(frozen=True)
class ByRow(Kind):
    """A kind for each value of another column, such as the name of a metric."""

    column: str
    kinds: Mapping[str, Kind]

    def interval(self, estimate: str = "estimate", lower: str = "lower", upper: str = "upper") -> dict[str, Kind]:
        each = {value: kind.interval(estimate, lower, upper) for value, kind in self.kinds.items()}
        return {
            name: ByRow(self.column, {value: kinds[name] for value, kinds in each.items()})
            for name in (estimate, lower, upper)
        }

    def publish(self, values: Floats, table: Draft) -> Floats:
        labels, published = table.frame[self.column].to_numpy(), np.full(len(values), np.nan)
        for label in dict.fromkeys(labels[~np.isnan(values)]):
            if label not in self.kinds:
                raise TypeError(f"Declare what kind of figure the rows hold whose {self.column} is {label}.")
            own = labels == label
            published[own] = self.kinds[label].publish(np.where(own, values, np.nan), table)[own]
        return published


def significant(values: Floats, digits: int) -> Floats:
    return np.array([float(f"{value:.{digits}g}") + 0.0 for value in values])
