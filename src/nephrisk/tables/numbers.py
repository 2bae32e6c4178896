"""Numbers as people write them: decimal commas, thousands separators, and detection limits such as "<3"."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nephrisk.arrays import Bools, Floats
from nephrisk.tables.spellings import MISSING

Marks = frozenset[str]  # the decimal marks that a file or a column is known to use
IN_DOUBT: Marks = frozenset(".,")


class Numbers(NamedTuple):
    values: Floats  # NaN unless the cell is a number
    unreadable: Bools  # neither a number nor missing
    ambiguous: Bools  # such as 1,234, with nothing to tell a decimal mark from a thousands separator


def matches(text: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def _written_with(mark: str) -> str:
    """The pattern of a number whose decimal mark, if it has one, is `mark`."""
    other = "," if mark == "." else "."
    grouped = rf"[1-9]\d{{0,2}}([{other} '’]\d{{3}})+([{mark}]\d*)?"
    return rf"^[+-]?({grouped}|(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?)$"


def decimal_marks(text: pa.Array) -> Marks:
    """The marks shown by cells that can be read only one way."""
    return _shown(matches(text, _written_with(".")), matches(text, _written_with(",")))


def _shown(point: Bools, comma: Bools) -> Marks:
    return frozenset(mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any())


def _floats(column: pa.Array) -> Floats:
    return np.array(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _plain(values: Floats) -> Numbers:
    infinite = np.isinf(values)
    values[infinite] = np.nan
    return Numbers(values, infinite, np.zeros(len(values), dtype=bool))


def parse_numbers(column: pa.Array, file_marks: Marks = frozenset()) -> Numbers:
    """Read a column. Its own cells settle what 1,234 and 1.234 mean; failing that, the rest of its file does."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return _plain(_floats(column))
    text = column.cast(pa.large_string())
    if "," not in file_marks:
        try:
            return _plain(_floats(text))
        except pa.ArrowInvalid:
            pass
    encoded = text.fill_null("").dictionary_encode()
    codes = np.asarray(encoded.indices)
    values, unreadable, ambiguous = _parse_distinct(encoded.dictionary, file_marks)
    return Numbers(values[codes], unreadable[codes], ambiguous[codes])


def _parse_distinct(cells: pa.Array, file_marks: Marks) -> Numbers:
    text = pc.utf8_trim_whitespace(cells)
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.replace_substring_regex(text, r"\pZ", " "), "−", "-")
    point, comma = matches(text, _written_with(".")), matches(text, _written_with(","))
    marks = _shown(point, comma) or file_marks
    ambiguous = np.zeros(len(text), dtype=bool)
    if len(marks) != 1:
        ambiguous = point & comma & matches(text, "[.,]" if marks else ",")
    comma &= ~point | (marks == {","})
    point &= ~comma & ~ambiguous
    values = np.full(len(text), np.nan)
    values[point] = _floats(pc.replace_substring_regex(text.filter(point), "[, '’]", ""))
    values[comma] = _floats(
        pc.replace_substring(pc.replace_substring_regex(text.filter(comma), "[. '’]", ""), ",", ".")
    )
    values[np.isinf(values)] = np.nan
    missing = np.asarray(pc.is_in(pc.utf8_lower(text), pa.array(sorted(MISSING), text.type)))
    return Numbers(values, np.isnan(values) & ~missing & ~ambiguous, ambiguous)


def parse_with_limits(column: pa.Array, file_marks: Marks) -> Numbers:
    """Read laboratory results, in which "<x" counts as x/2 and ">x" as x."""
    if not pa.types.is_large_string(column.type) or not matches(column, "[<>≤≥]").any():
        return parse_numbers(column, file_marks)
    parsed = parse_numbers(pc.replace_substring_regex(column, r"^\s*[<>≤≥]=?\s*([.,]?\d)", r"\1"), file_marks)
    parsed.values[matches(column, r"^\s*[<≤]")] /= 2
    return parsed
