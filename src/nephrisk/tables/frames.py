"""Columns from frames and typed files, in the few Arrow types that the rest of the package handles."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def cell_text(value: Any) -> str:
    """A cell of a column that mixes types."""
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return ""
    if isinstance(value, float | np.floating):
        # The added zero keeps 1.234 from ever being taken for a thousand and more.
        return re.sub(r"^(-?[1-9]\d{0,2}\.\d{3})$", r"\g<1>0", str(value).removesuffix(".0"))
    return str(value)


def from_cells(values: Iterable[Any]) -> pa.Array:
    cells = [None if isinstance(value, str) and not value else value for value in values]
    kinds = {type(cell) for cell in cells} - {type(None)}
    if len(kinds) == 1 and kinds != {str}:
        try:
            return simplify(pa.array(cells, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array([cell_text(cell) or None for cell in cells], pa.large_string())


def from_series(series: "pd.Series[Any]") -> pa.Array:
    try:
        return simplify(pa.array(series, from_pandas=True))
    except (pa.ArrowException, OverflowError):
        return from_cells(series)


def largest_exact(column: pa.Array) -> int:
    """Past this, the column's floating-point numbers can't hold every whole number."""
    return 2**24 if pa.types.is_float32(column.type) else 2**53


def has_lost_digits(column: pa.Array) -> bool:
    return bool((pc.max(pc.abs(column)).as_py() or 0) >= largest_exact(column))


def simplify(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    kind = column.type
    if pa.types.is_dictionary(kind):
        return simplify(simplify(column.dictionary).take(column.indices))
    if pa.types.is_float32(kind) or pa.types.is_float16(kind):  # by way of text, so that 1.1 stays 1.1
        wide = column.cast(pa.string()).cast(pa.float64())
        # Numbers too long for their width keep it, so that an id which has lost digits can be refused.
        too_long = pa.types.is_float32(kind) and has_lost_digits(column)
        return column if too_long and pc.all(pc.equal(wide, pc.floor(wide))).as_py() else wide
    if pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):  # unless some have a fraction; databases give ids as 59.0000000000
            column = column.cast(pa.decimal256(76, 0))
    if pa.types.is_timestamp(kind):
        local = pc.local_timestamp(column) if kind.tz else column
        at_midnight = pc.all(pc.equal(pc.floor_temporal(local, unit="day"), local)).as_py() is not False
        return (local.cast(pa.date32()) if at_midnight else local).cast(pa.large_string())
    if pa.types.is_duration(kind):  # as text, which is refused: its count of ticks is in no unit of ours
        return pa.array([cell_text(cell) or None for cell in column.to_pandas()], pa.large_string())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind) or pa.types.is_nested(kind):
        return column
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:  # such as ids stored as raw bytes
        return pa.array([cell_text(cell) or None for cell in column.to_pylist()], pa.large_string())
