"""From a file, a frame or one patient's values to a Table."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.tables.formats import RawTable, from_arrow, from_pandas, read_file
from nephrisk.tables.frames import cell_text, from_cells
from nephrisk.tables.recoding import Recoding, recoded
from nephrisk.tables.spellings import CENSORING_FLAGS, column_key
from nephrisk.tables.table import Table
from nephrisk.tables.units import NEED_A_UNIT, TAKE_A_UNIT, check_same_unit, quantity


class ArrowFrame(Protocol):
    """A Polars frame, or any other that hands its columns to Arrow."""

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...


Source: TypeAlias = Location | pd.DataFrame | ArrowFrame | Mapping[str, Any] | Table


def read_table(source: Source, columns: Mapping[str, str] | None = None, recode: Recoding | None = None) -> Table:
    """Read a table. `columns` maps our column names to the table's own.

    `recode` then says what the codes in some columns mean, as in {"status": {"blank": 0}}.
    """
    table = source if isinstance(source, Table) else _read(source)
    table = _renamed(table, columns) if columns else table
    return recoded(table, recode) if recode else table


def separate_patients(columns: Mapping[str, Sequence[Any]]) -> Table:
    """Patients who were sent together, but are each to be read as if alone."""
    cells = [from_cells(values) for values in columns.values()]
    raw = RawTable(list(columns), cells, np.arange(1, len(cells[0]) + 1))
    return replace(_table("the table", raw), separate_patients=True)


def _renamed(table: Table, columns: Mapping[str, str]) -> Table:
    theirs = {column_key(ours): table.find(name) for ours, name in columns.items()}
    for ours, name in columns.items():
        if name not in table:
            raise InputError(f"There is no column {name} in {table.name}. Check --column {ours}={name} (NAME=YOURS).")
        check_same_unit(ours, name)
        if column_key(name) in CENSORING_FLAGS:
            raise InputError(
                f"In {name}, 1 usually means censored, but in {ours} it would mean the event. Add a column that has 1 "
                "for the event and 0 for censored, and use that."
            )
    kept = {key: cells for key, cells in table.cells.items() if key not in theirs.values()}
    if "egfr" in kept and "egfr" in theirs:
        kept.pop("egfr_equation", None)  # it describes the column that is being replaced
    cells = kept | {ours: table.cells[str(key)] for ours, key in theirs.items()}
    headers = {**table.headers, **{column_key(ours): ours for ours in columns}}
    labels = {**table.value_labels, **{ours: table.value_labels.get(str(key), {}) for ours, key in theirs.items()}}
    return replace(table, cells=cells, headers=headers, value_labels=labels)


def _read(source: Any) -> Table:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        table = _table(path.name, read_file(path))
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        return replace(table, digest=partial(str, checksum))
    if isinstance(source, Mapping | pd.Series):
        return replace(_table("the patient's values", _one_patient(source)), one_patient=True)
    if isinstance(source, pd.DataFrame):
        return _table("the table", from_pandas(source))
    if hasattr(source, "__arrow_c_stream__"):
        return _table("the table", from_arrow(pa.table(source)))
    raise InputError(
        f"A {type(source).__name__} is not a table. Give a path, a pandas or Polars frame, or one patient's values."
    )


def _one_patient(values: "Mapping[str, Any] | pd.Series[Any]") -> RawTable:
    header: list[str] = []
    columns = []
    for key, value in values.items():
        name = str(key)
        if pd.api.types.is_list_like(value):
            raise InputError(f"{name} has several values. Give one patient's values, or a frame with a row for each.")
        if column_key(name) in NEED_A_UNIT and not cell_text(value):
            continue
        if column_key(name) in TAKE_A_UNIT:
            name, value = quantity(name, cell_text(value))
        if column_key(name) in map(column_key, header):
            raise InputError(f"{column_key(name)} is given twice. Give it once.")
        header.append(name)
        columns.append(from_cells([value]))
    return RawTable(header, columns, np.array([1]))


def _table(name: str, raw: RawTable) -> Table:
    if not len(raw.row_numbers):
        raise InputError(f"There are no rows in {name}. Give a header, then one row a person.")
    keys = [column_key(text) for text in raw.header]
    positions: dict[str, int] = {}
    for position, key in enumerate(keys):
        if key and positions.setdefault(key, position) != position:
            if not key[0].isalpha():  # a patient's value, which must not be shown
                raise InputError(f"{name} seems to have no header. Its first row must name the columns.")
            raise InputError(
                f"Columns {positions[key] + 1} and {position + 1} of {name} are both called {key}, once case and "
                "punctuation are set aside. Rename or remove one."
            )
    cells = {key: raw.columns[position] for key, position in positions.items()}
    headers = {key: raw.header[position] for key, position in positions.items()}
    labels = {column_key(header): codes for header, codes in raw.value_labels.items()}
    return Table(name, cells, raw.row_numbers, partial(_content_checksum, cells), raw.marks, headers, labels)


def _content_checksum(cells: Mapping[str, pa.Array]) -> str:
    digest = hashlib.sha256()
    for name, column in cells.items():
        digest.update(name.encode() + b"\0")
        if not pa.types.is_nested(column.type):
            digest.update("\0".join(column.cast(pa.large_string()).fill_null("").to_pylist()).encode() + b"\0")
    return digest.hexdigest()
