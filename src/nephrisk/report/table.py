"""A frame as a report's table, in which a missing number is a marked gap with its reason."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pandas as pd

from nephrisk.report.formats import Format


@dataclass(frozen=True)
class Column:
    """The frame's column `name`, under `header`. A column with a `format` holds numbers, and is set to the right."""

    name: str
    header: str
    format: Format | None = None
    _: KW_ONLY
    interval: tuple[str, str] | None = None  # the columns of the lower and upper limits
    why: str = ""  # the column that says why a value is missing, if not the table's


@dataclass(frozen=True)
class Cell:
    """`reason` counts from 1 among the table's reasons for gaps."""

    text: str
    interval: str = ""
    reason: int = 0


@dataclass(frozen=True)
class Row:
    heading: str
    strong: bool
    cells: list[Cell]


@dataclass(frozen=True)
class Table:
    """The keywords but `note` name columns of the frame.

    `group`: a heading is written wherever its value changes. `strong`: true in rows to highlight. `why`: the reason
    for a row's missing values, which becomes a footnote.
    """

    title: str
    frame: pd.DataFrame
    columns: Sequence[Column]
    _: KW_ONLY
    note: str = ""
    group: str = ""
    strong: str = ""
    why: str = ""

    def layout(self) -> tuple[list[Row], list[str]]:
        """The rows as text, and the reasons for their gaps."""
        rows: list[Row] = []
        reasons: list[str] = []
        previous = ""
        for record in self.frame.to_dict("records"):
            heading = str(record[self.group]) if self.group else ""
            strong = bool(self.strong) and not missing(record[self.strong]) and bool(record[self.strong])
            cells = [self._cell(record, column, reasons) for column in self.columns]
            rows.append(Row(heading if heading != previous else "", strong, cells))
            previous = heading
        return rows, reasons

    def _cell(self, record: Mapping[Hashable, Any], column: Column, reasons: list[str]) -> Cell:
        value, write = record[column.name], column.format or str
        if not missing(value):
            limits = [record[name] for name in column.interval or ()]
            if not any(map(missing, limits)):
                return Cell(write(value), f"({write(limits[0])} to {write(limits[1])})" if limits else "")
            reason = self._reason(record, column, reasons)
            return Cell(write(value), "(–)" if reason else "", reason)
        return Cell("–", reason=self._reason(record, column, reasons)) if column.format else Cell("")

    def _reason(self, record: Mapping[Hashable, Any], column: Column, reasons: list[str]) -> int:
        why = column.why or self.why
        reason = record[why] if why else ""
        if missing(reason) or not reason:
            return 0
        if reason not in reasons:
            reasons.append(reason)
        return reasons.index(reason) + 1


def missing(value: Any) -> bool:
    return bool(pd.isna(value)) or (isinstance(value, float) and math.isinf(value))
