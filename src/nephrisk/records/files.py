"""A CSV, Excel, Stata or SAS file as Parquet in the workspace: only the columns asked for, and all as text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from nephrisk.clinical.codes import WRAPPED
from nephrisk.errors import InputError
from nephrisk.records.workspace import Workspace
from nephrisk.tables.delimited import Block, Layout, read_delimited, read_layout
from nephrisk.tables.formats import READERS, Grid, explain_read_errors, read_file
from nephrisk.tables.frames import cell_text, has_lost_digits


class Files:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._opened: dict[Path, Grid | Layout] = {}  # from when a header is asked for, until its columns are

    def header(self, file: Path) -> Sequence[str]:
        if file not in self._opened:
            with explain_read_errors(file):
                self._opened[file] = read_file(file) if file.suffix.lower() in READERS else read_layout(file)
        return tuple(self._opened[file].header)

    def to_parquet(self, file: Path, columns: Mapping[str, str]) -> Path:
        """A copy of `columns`, given as ours: theirs, without outer spaces and blank rows."""
        header = self.header(file)
        opened, copy = self._opened.pop(file), self._work.new_file(".parquet")
        schema = pa.schema(dict.fromkeys(columns, pa.large_string()))

        def write(blocks: Iterable[Block | Grid]) -> Path:
            repetitive = [name for name in columns if name != "person_id"]
            with parquet.ParquetWriter(str(copy), schema, use_dictionary=repetitive, write_statistics=False) as writer:
                for block in _explained(blocks, file):
                    cells = [_tidied(block.columns[header.index(columns[name])], name, file) for name in columns]
                    table, filled = pa.table(cells, schema=schema), reduce(pc.or_, map(pc.is_valid, cells))
                    writer.write_table(table.filter(filled) if filled.false_count else table, row_group_size=2**18)
            return copy

        return write([opened]) if isinstance(opened, Grid) else read_delimited(file, opened, write)


def _explained(blocks: Iterable[Block | Grid], file: Path) -> Iterator[Block | Grid]:
    """Only errors in reading are put down to the file: a full disk is not."""
    with explain_read_errors(file):
        yield from blocks


def _tidied(column: pa.Array, name: str, file: Path) -> pa.Array:
    if pa.types.is_floating(column.type):
        if name == "person_id" and has_lost_digits(column):
            raise InputError(
                f"In {file.name}, person_id is stored as numbers that have lost digits. Export it as text."
            )
        distinct = column.dictionary_encode()  # Arrow's own cast would write an NDC as 6.8180051703e+10
        column = pa.array(map(cell_text, distinct.dictionary.to_pylist()), pa.large_string()).take(distinct.indices)
    text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    # Ids are too many to be unwrapped one by one in Python, as other cells are.
    if name == "person_id" and any(pc.starts_with(text, mark).true_count for mark in "'="):
        text = pc.replace_substring_regex(text, WRAPPED, r"\1\2")
    empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(empty, None, text) if empty.true_count else text
