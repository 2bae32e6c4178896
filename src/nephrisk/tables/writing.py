"""Tables that are safe to open in a spreadsheet."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.tables.frames import from_series
from nephrisk.tables.numbers import matches
from nephrisk.tables.spellings import FORMULA

DELIMITERS = {".csv": ",", ".tsv": "\t"}
TABLE_SUFFIXES = (*DELIMITERS, ".parquet")
BATCH_CELLS = 500_000


def check_table_suffix(path: Path) -> None:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"A table can't be written as {path.name}. End the name with .csv, .tsv or .parquet.")


def write_table(frame: pd.DataFrame, path: Location) -> None:
    """Write CSV, TSV or Parquet, by the suffix, without the index. Use it inside `output_file` or `output_folder`."""
    path = Path(path)
    check_table_suffix(path)
    if path.suffix.lower() == ".parquet":
        frame.to_parquet(path, index=False)
        return
    delimiter = DELIMITERS[path.suffix.lower()]
    columns = [from_series(series) for _, series in frame.items()]
    rows = math.ceil(BATCH_CELLS / max(len(columns), 1))
    with path.open("wb") as file:
        file.write(delimiter.join(_cells(pa.array(map(str, frame.columns), pa.large_string())).to_pylist()).encode())
        for start in range(0, len(frame), rows):
            cells = [_cells(column.slice(start, rows)) for column in columns]
            lines = pc.binary_join_element_wise(*cells, _text(delimiter))
            batch = pa.LargeListArray.from_arrays([0, len(lines)], lines)
            file.write(b"\n")
            file.write(pc.binary_join(batch, _text("\n"))[0].as_buffer())
        file.write(b"\n")


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _cells(column: pa.Array) -> pa.Array:
    text = column.cast(pa.large_string()).fill_null("")
    if not pa.types.is_large_string(column.type):
        return text
    encoded = text.dictionary_encode()  # most columns of text have few distinct cells to search
    text = encoded.dictionary
    if np.any(formula := matches(text, f"^{FORMULA}")):
        formula = formula & ~matches(text, r"^-\d+(\.\d+)?([eE][+-]?\d+)?$")
        text = pc.if_else(formula, pc.binary_join_element_wise(_text("'"), text, _text("")), text)
    if np.any(special := matches(text, r'[",;\t\r\n]')):
        quoted = pc.binary_join_element_wise(_text('"'), pc.replace_substring(text, '"', '""'), _text('"'), _text(""))
        text = pc.if_else(special, quoted, text)
    return text.take(encoded.indices)
