"""The rule for counts, and the step that applies it to a table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Number
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nephrisk.arguments import whole_number
from nephrisk.arrays import Bools, Floats

STEP = 5
HIDDEN = "hidden to protect a small count"
# The file that marks a folder of exact results.
EXACT_MARK = "NOT-TO-LEAVE-THE-ENCLAVE.txt"
EXACT_NOTICE = """\
These results were made with --exact. No count in the report or the tables is hidden or rounded, so they may identify
people, and must not leave the enclave. For results that may, run the command again without --exact.

A model file holds only published figures, whether or not --exact is given.
"""


class Kind(ABC):
    """What kind of figure a column holds, and so how it is published."""

    written = True  # whether the column appears in the published table

    @abstractmethod
    def publish(self, values: Floats, table: "Draft") -> Floats:
        """The published values, with NaN for those that are hidden."""

    def interval(self, estimate: str = "estimate", lower: str = "lower", upper: str = "upper") -> dict[str, "Kind"]:
        """The kinds of three columns: a figure of this kind, and its limits."""
        return {estimate: self, lower: self, upper: self}


Kinds: TypeAlias = Mapping[str, Kind]


@dataclass(frozen=True)
class Disclosure:
    """The options `--min-count` and `--exact`."""

    min_count: int = 5
    exact: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "min_count", whole_number(self.min_count, "--min-count", 0))

    def __str__(self) -> str:
        """The rule, for the reader of a page or a screen."""
        if self.exact:
            return "EXACT FIGURES: not to leave the enclave. They may identify people."
        hidden = f"Counts under {self.min_count} are hidden, and the others" if self.min_count > 1 else "Counts"
        return f"{hidden} are rounded to the nearest {STEP}, so they may not add up."

    @property
    def for_model(self) -> "Disclosure":
        """The rule for what a Model stores, which `--exact` does not lift."""
        return replace(self, exact=False)

    def is_small(self, counts: ArrayLike) -> Bools:
        """Which counts are hidden. Zero is not one of them, since it describes no one."""
        sizes = np.asarray(counts, dtype=float)
        return np.asarray((sizes > 0) & (sizes < max(self.min_count, 1)) & (not self.exact))

    def rounded(self, counts: ArrayLike) -> Floats:
        """Counts to the nearest 5, or NaN where hidden. None is rounded to 0, or to below `min_count`."""
        sizes = np.asarray(counts, dtype=float)
        if self.exact:
            return sizes
        least = STEP * np.ceil(max(self.min_count, 1) / STEP) * (sizes > 0)
        return np.where(self.is_small(sizes), np.nan, np.maximum(STEP * np.rint(sizes / STEP), least))

    def count(self, count: int) -> int | None:
        """One count as it is published, or None if it is hidden."""
        return None if self.is_small(count) else int(self.rounded(count))

    def text(self, count: int) -> str:
        """One count for a sentence: "about 1,235" or "fewer than 5", or "1,234" under `--exact`."""
        published = self.count(count)
        if published is None:
            return f"fewer than {self.min_count}"
        return f"about {published:,}" if published and not self.exact else f"{published:,}"

    def table(self, exact: pd.DataFrame, kinds: Kinds) -> pd.DataFrame:
        """A table as it is published. `kinds` may name columns that it lacks. Its `note` says what is hidden."""
        if undeclared := [str(name) for name in exact if name not in kinds and _has_numbers(exact[name])]:
            raise TypeError(f"Declare what kind of figure these columns hold: {', '.join(undeclared)}.")
        published = exact.copy()
        if not self.exact:
            draft, hidden = Draft(self, exact), np.zeros(len(exact), bool)
            for name in (name for name in kinds if name in exact):
                values = draft.exact(name)
                draft.published[name] = coarse = kinds[name].publish(values, draft)
                if kinds[name].written:
                    hidden |= np.isnan(coarse) & ~np.isnan(values)
                    whole = pd.api.types.is_integer_dtype(exact[name]) and np.all(np.nan_to_num(coarse) % 1 == 0)
                    published[name] = pd.Series(coarse, exact.index, "Int64" if whole else "float64")
            if "note" in published:
                published["note"] = published["note"].mask(hidden, HIDDEN)
        return published.drop(columns=[name for name in kinds if name in exact and not kinds[name].written])

    def tables(self, exact: Mapping[str, pd.DataFrame], kinds: Mapping[str, Kinds]) -> dict[str, pd.DataFrame]:
        """Several tables, each with the kinds of the same name."""
        return {name: self.table(table, kinds.get(name, {})) for name, table in exact.items()}


DEFAULT_RULE = Disclosure()


class Draft:
    """A table on its way through the step. `published` has the columns that are done, in their declared order."""

    def __init__(self, disclosure: Disclosure, exact: pd.DataFrame) -> None:
        self.disclosure, self.frame = disclosure, exact
        self.published: dict[str, Floats] = {}
        self._numbers: dict[str, Floats] = {}

    def exact(self, source: str | float) -> Floats:
        """The values of a column, of arithmetic on columns, or of a constant."""
        if not isinstance(source, str):
            return np.full(len(self.frame), source, dtype=float)
        if source not in self._numbers:
            if source in self.frame:
                self._numbers[source] = self.frame[source].to_numpy(float, na_value=np.nan)
            else:
                self._numbers[source] = self._evaluate(source, self.exact)
        return self._numbers[source]

    def rounded(self, count: str) -> Floats:
        """A rounded count to work a figure out from, or NaN where there is none.

        Arithmetic is done on the rounded columns: rounding its exact result would say more about them.
        """
        exact = self.exact(count)
        rounded = self.disclosure.rounded(exact) if count in self.frame else self._evaluate(count, self.rounded)
        # However low `min_count` is, 5 can't stand for 1 or 2.
        unfit = (exact < 0) | ((exact > 0) & ((exact < STEP / 2) | (rounded <= 0)))
        return self.hide(np.where(unfit, np.nan, rounded * (exact > 0)), count)

    def _evaluate(self, arithmetic: str, values: Callable[[str], Floats]) -> Floats:
        columns = {name: values(name) for name in arithmetic.split() if name in self.frame}
        return np.asarray(pd.eval(arithmetic, local_dict=columns), dtype=float)

    def hide(self, values: Floats, *counts: str) -> Floats:
        """The values, with NaN wherever one of the counts is small or missing."""
        for count in map(self.exact, counts):
            values = np.where(np.isnan(count) | self.disclosure.is_small(count), np.nan, values)
        return values


def _has_numbers(column: pd.Series) -> bool:
    if column.dtype != object:
        return column.dtype.kind in "iufc" and bool(column.notna().any())
    return any(isinstance(each, Number) and not isinstance(each, bool) for each in column.dropna())
