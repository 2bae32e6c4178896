"""CSV and its kin, as people and spreadsheets save them. A file of any size is read in blocks of whole rows."""

import codecs
import csv
import gzip
import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nephrisk.arrays import Ints
from nephrisk.errors import InputError
from nephrisk.tables.numbers import IN_DOUBT, Marks, decimal_marks, matches
from nephrisk.tables.table import name_rows

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # almost any bytes are Windows-1252, so it comes last
DELIMITERS = (",", ";", "\t", "|")
BLOCK_SIZE = 1 << 23
HEAD_SIZE = 1 << 20
HEAD_ROWS = 300
TITLE_ROWS = 50
_LAST_LINE = b"\x1a\n"  # put after each block: if it ends up inside a cell, a quote was left open

T = TypeVar("T")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int  # lines above the header
    header: tuple[str, ...]  # as typed; see `column_key`
    header_lines: int  # more than 1 if a quoted name has a line break
    quoted_header: bool
    marks: Marks  # both, if the file mixes them or shows neither and is not comma-separated


class Block(NamedTuple):
    columns: list[pa.Array]  # of text, with null for an empty cell
    row_numbers: Ints


def encoding_of(data: bytes, name: str) -> str:
    """The first of ENCODINGS that fits. The library's own ranking takes "≤" in UTF-8 for three Windows letters."""
    from charset_normalizer import from_bytes

    found = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(found, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    return match.encoding.replace("_", "-")


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The header's position: the first row with the most words, since titles have few cells and data has numbers."""

    def words(row: Sequence[str]) -> int:
        count = sum(bool(re.search(r"[^\W\d]", cell)) for cell in row)
        return count + bool(count and not row[0].strip())  # R and pandas leave their row labels unnamed

    counts = [words(row) for row in rows[:TITLE_ROWS]]
    return counts.index(max(counts)) if any(counts) else None


def read_layout(path: Path) -> Layout:
    """How a delimited file, gzipped or not, is laid out, judged from its head."""
    text = next(_utf8_blocks(path, HEAD_SIZE), b"").decode().removeprefix("\ufeff")
    if "\0" in text:
        raise InputError(f"{path.name} is not a text table. Save it as CSV UTF-8, or give it its format's own suffix.")
    candidates = []
    for delimiter in DELIMITERS:
        rows, lines = _first_rows(text, delimiter)
        if (at := find_header(rows)) is not None:
            width = len(rows[at])
            fit = (width > 1, sum(len(row) == width for row in rows[at:]), width)
            candidates.append((fit, delimiter, rows[at:], lines[at], lines[at + 1]))
    if not candidates:
        raise InputError(f"{path.name} is empty or has no header. Its first row must name the columns.")
    _, delimiter, rows, start, end = max(candidates, key=lambda candidate: candidate[0])
    marks = decimal_marks(pa.array([cell.strip() for row in rows[1:] for cell in row], pa.string()))
    if delimiter != "," and not marks:
        marks = IN_DOUBT
    quoted = '"' in re.split(r"\r\n?|\n", text, maxsplit=end)[start]
    header = tuple(rows[0])
    if {(len(row), row[-1]) for row in rows[1:] if row} == {(len(header) + 1, "")}:
        header += ("",)  # every row but the header ends with a delimiter
    return Layout(delimiter, start, header, end - start, quoted, marks)


def read_delimited(path: Path, layout: Layout, consume: Callable[[Iterator[Block]], T]) -> T:
    """Pass the file's rows to `consume`, which must be able to start again."""
    try:
        return consume(_blocks(path, layout, quoting=True))
    except InputError as error:
        if layout.delimiter != "\t" or layout.quoted_header:
            raise
        try:  # tab-separated files, such as OHDSI's vocabularies, often have quotes that are only text
            return consume(_blocks(path, layout, quoting=False))
        except InputError:
            raise error from None


def _first_rows(text: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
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


def _utf8_blocks(path: Path, size: int) -> Iterator[bytes]:
    """The first block that is not ASCII settles the encoding: a file's first µ may come after a million rows."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as raw:
        wide = raw.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding = "utf-8" if wide else None
        with io.TextIOWrapper(raw, "utf-16" if wide else "latin-1", newline="") as file:  # Latin-1 keeps every byte
            while data := _whole_rows(file, size).encode("utf-8" if wide else "latin-1"):
                if not data.isascii():
                    encoding = encoding or encoding_of(data, path.name)
                    data = data.decode(encoding).encode()
                yield data if data.endswith((b"\n", b"\r")) else data + b"\n"


def _whole_rows(file: io.TextIOWrapper, size: int) -> str:
    """About `size` characters, to the end of a line that is not within quotes. Past a stray quote, any will do."""
    parts = [file.read(size), file.readline()]
    quotes, spare = sum(part.count('"') for part in parts if '"' in part), HEAD_SIZE
    while quotes % 2 and spare > 0 and (line := file.readline()):
        parts.append(line)
        quotes, spare = quotes + line.count('"'), spare - len(line)
    return "".join(parts)


def _blocks(path: Path, layout: Layout, *, quoting: bool) -> Iterator[Block]:
    skip, first_row = layout.skip + layout.header_lines, layout.skip + 2
    for data in _utf8_blocks(path, BLOCK_SIZE):
        columns, blank, ragged = _parse(data + _LAST_LINE, layout, skip, quoting)
        count = len(columns[0]) + len(blank) + len(ragged)
        numbers = first_row + np.delete(np.arange(count), blank + ragged)
        if ragged:
            raise InputError(
                f"{path.name} has {len(columns)} columns in its header, but more or fewer in "
                f"{name_rows(first_row + np.array(ragged))}. The file may be cut short, or have a note below the "
                "table, an unclosed quote, or a delimiter in an unquoted cell. Fix those rows, or export it again."
            )
        if quoting and b'"' in data and (rows := _unclosed_quotes(columns, layout.delimiter)):
            raise InputError(f"{path.name} has an unclosed quote in {name_rows(numbers[rows])}. Close it or remove it.")
        if len(columns) == 1:  # so the last line passed for a row
            columns, numbers = [columns[0][:-1]], numbers[:-1]
        yield Block(columns, numbers)
        skip, first_row = 0, first_row + count - 1


def _parse(data: bytes, layout: Layout, skip: int, quoting: bool) -> tuple[list[pa.Array], list[int], list[int]]:
    """The columns, and the positions of the rows of another width: those that are blank, and the others."""
    from pyarrow import csv as arrow_csv

    blank: list[int] = []
    ragged: list[int] = []

    def on_uneven_row(row: Any) -> str:
        (ragged if row.text.strip(f' \t\r\n\x1a"{layout.delimiter}') else blank).append(row.number - skip - 1)
        return "skip"

    names = [str(position) for position in range(len(layout.header))]
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, skip_rows=skip, use_threads=False, block_size=len(data) + 1),
        arrow_csv.ParseOptions(
            delimiter=layout.delimiter,
            quote_char='"' if quoting else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_uneven_row,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return [column.chunks[0] for column in table.combine_chunks().columns], blank, ragged


def _unclosed_quotes(columns: list[pa.Array], delimiter: str) -> list[int]:
    """The rows with a cell that runs on to the block's end, or that holds the rest of its row and then the next."""
    cell, last, rows = rf"[^{delimiter}\r\n]*", len(columns) - 1, set()
    for position, column in enumerate(columns):
        text = (column.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        if b"\n" in text or b"\r" in text:
            before, after, whole = (
                rf"{cell}([{delimiter}]{cell}){{{min(count, 500)}}}" for count in (position, last - position, last)
            )
            runs_on = matches(column, rf"^{after}[^\r\n]*[\r\n]+({before}$|{whole}[\r\n])")
            ends_block = np.asarray(pc.ends_with(column, _LAST_LINE.decode()).fill_null(False))
            rows.update(np.flatnonzero(runs_on | ends_block).tolist())
    return sorted(rows)
