"""CSV and its kin, as people and spreadsheets save them."""

import csv
import gzip
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nephrisk.arrays import Bools, Ints
from nephrisk.errors import InputError
from nephrisk.tables.numbers import IN_DOUBT, Marks, decimal_marks
from nephrisk.tables.spellings import FORMULA
from nephrisk.tables.table import name_rows

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # almost any bytes are Windows-1252, so it comes last
DELIMITERS = (",", ";", "\t", "|")
HEAD_BYTES = 1 << 20
HEAD_ROWS = 300
TITLE_ROWS = 50


@dataclass(frozen=True)
class Layout:
    encoding: str  # "utf-8", "utf-16" or "cp1252"
    delimiter: str
    skip: int  # lines above the header
    header: tuple[str, ...]  # as typed; see `column_key`
    header_lines: int  # more than 1 if a quoted name has a line break
    marks: Marks  # both, if the file mixes them or shows neither and is not comma-separated

    @property
    def decimal(self) -> str | None:
        """The decimal mark, or None if the head of the file doesn't settle it."""
        return next(iter(self.marks)) if len(self.marks) == 1 else None


def layout(path: str | Path) -> Layout:
    """How a delimited file, gzipped or not, is laid out, judged from its head."""
    head = _read(Path(path), HEAD_BYTES)
    if len(head) == HEAD_BYTES and (end := head.rfind(b"\n") + 1):
        head = head[: end + (head[end : end + 1] == b"\0" and end % 2)]  # whole characters, also in UTF-16
    return _layout(head, encoding_of(head, Path(path).name), Path(path).name)


def encoding_of(data: bytes, name: str) -> str:
    """The first of ENCODINGS that fits. The library's own ranking takes "≤" in UTF-8 for three Windows letters."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    return match.encoding.replace("_", "-")


def encoding_beyond_head(path: Path) -> str:
    """For a file whose head is ASCII, and whose first µ may come a million rows later."""
    with _open(path) as file:
        return encoding_of(b"".join(islice((line for line in file if not line.isascii()), HEAD_ROWS)), path.name)


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The header's position: the first row with the most words, since titles have few cells and data has numbers."""

    def words(row: Sequence[str]) -> int:
        count = sum(bool(re.search(r"[^\W\d]", cell)) for cell in row)
        return count + bool(count and not row[0].strip())  # R and pandas leave their row labels unnamed

    counts = [words(row) for row in rows[:TITLE_ROWS]]
    return counts.index(max(counts)) if any(counts) else None


def _open(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _read(path: Path, size: int = -1) -> bytes:
    with _open(path) as file:
        return bytes(file.read(size))


def _split(text: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines before each and after the last."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    rows, lines = [], [0]
    try:
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            lines.append(reader.line_num)
    except csv.Error:  # an unclosed quote, which the full read reports by its row
        pass
    return rows, lines


def _layout(head: bytes, encoding: str, name: str) -> Layout:
    text = head.decode(encoding, errors="ignore").removeprefix("\ufeff")
    if "\0" in text:
        raise InputError(f"{name} is not a text table. Save it as CSV UTF-8, or give it its format's own suffix.")
    candidates = []
    for delimiter in DELIMITERS:
        rows, lines = _split(text, delimiter)
        if (at := find_header(rows)) is not None:
            width = len(rows[at])
            fit = (width > 1, sum(len(row) == width for row in rows[at:]), width)
            candidates.append((fit, delimiter, rows[at:], lines[at], lines[at + 1]))
    if not candidates:
        raise InputError(f"{name} is empty or has no header. Its first row must name the columns.")
    _, delimiter, rows, start, end = max(candidates, key=lambda candidate: candidate[0])
    marks = decimal_marks(pa.array([cell.strip() for row in rows[1:] for cell in row], pa.string()))
    if delimiter != "," and not marks:
        marks = IN_DOUBT
    return Layout(encoding, delimiter, start, tuple(rows[0]), end - start, marks)


def read_delimited(path: Path) -> tuple[Layout, list[pa.Array], Ints]:
    """The layout, every column as text, and each row's number."""
    from pyarrow import csv as arrow_csv

    data = _read(path)
    found = _layout(data[:HEAD_BYTES], encoding_of(data, path.name), path.name)
    if found.encoding != "utf-8":
        data = data.decode(found.encoding).encode()
    if not data.endswith((b"\n", b"\r")):
        data += b"\n"
    skipped: list[int] = []
    ragged: list[int] = []

    def on_uneven_row(row: Any) -> str:
        blank = not row.text.strip(f' \t\r\n\x1a"{found.delimiter}')
        (skipped if blank else ragged).append(row.number - found.header_lines + 1)
        return "skip"

    names = [str(position) for position in range(len(found.header))]
    cells = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, skip_rows=found.skip + found.header_lines, use_threads=False),
        arrow_csv.ParseOptions(
            delimiter=found.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_uneven_row,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
        ),
    ).columns
    if ragged:
        raise InputError(
            f"{path.name} has {len(names)} columns in its header, but more or fewer in {name_rows(np.array(ragged))}. "
            "The file may be cut short, have a note below the table, or have a delimiter in an unquoted cell. "
            "Mend those rows, or export it again."
        )
    first = found.skip + 2
    numbers = np.delete(np.arange(first, first + len(cells[0]) + len(skipped)), np.array(skipped, dtype=int) - first)
    quoted = b'"' in data
    last_cell = cells[-1][-1].as_py() if len(numbers) else None
    if last_cell and last_cell.endswith(("\n", "\r")) and not data[-100:].rstrip().endswith(b'"'):
        raise _unclosed_quote(path, numbers[-1:])
    del data
    columns = []
    while cells:  # one at a time, so that the table is never held twice
        column = cells.pop(0).combine_chunks()
        if quoted and (unclosed := _swallows_rows(column, found)).any():
            raise _unclosed_quote(path, numbers[unclosed])
        if pc.any(pc.starts_with(column, "'")).as_py():
            column = pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1")
        columns.append(column)
    pa.default_memory_pool().release_unused()
    return found, columns, numbers


def _unclosed_quote(path: Path, rows: Ints) -> InputError:
    return InputError(f"{path.name} has an unclosed quote in {name_rows(rows)}. Close it or remove it.")


def _swallows_rows(column: pa.Array, found: Layout) -> Bools:
    """Cells that hold a line as wide as the table."""
    row = rf"[\r\n]([^\r\n]*[{found.delimiter}]){{{min(len(found.header) - 1, 500)}}}"
    return np.asarray(pc.match_substring_regex(column, row).fill_null(False))
