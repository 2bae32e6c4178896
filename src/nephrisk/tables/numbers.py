"""Numbers as people write them: decimal commas, thousands separators, and detection limits such as "<3"."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.numbers import COMPARATOR, NUMBER, THOUSANDS_SEPARATORS, lone_number, ordinary
from nephrisk.tables.spellings import MISSING

Marks = frozenset[str]  # the decimal marks that a file or a column is known to use
IN_DOUBT: Marks = frozenset(".,")


class Numbers(NamedTuple):
    values: Floats  # NaN unless the cell is a number
    unreadable: Bools  # neither a number nor missing
    ambiguous: Bools  # such as 1,234, with nothing to tell a decimal mark from a thousands separator


def matches(text: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def decimal_marks(text: pa.Array) -> Marks:
    """The marks shown by cells that can be read only one way."""
    return _shown(matches(text, NUMBER["."]), matches(text, NUMBER[","]))


def _shown(point: Bools, comma: Bools) -> Marks:
    return frozenset(mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any())


def _floats(column: pa.Array) -> Floats:
    if pa.types.is_int64(column.type) or pa.types.is_float64(column.type):
        return np.array(column.to_numpy(zero_copy_only=False), float)
    return np.array(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _plain(values: Floats) -> Numbers:
    infinite = np.isinf(values)
    values[infinite] = np.nan
    return Numbers(values, infinite, np.zeros(len(values), dtype=bool))


def parse_numbers(
    column: pa.Array, file_marks: Marks = frozenset(), *, limits: bool = False, lone: bool = False
) -> Numbers:
    """Read a column. Its own cells settle what 1,234 and 1.234 mean; failing that, the rest of its file does.

    With `lone`, no cell settles another, and `file_marks` only say whether 1.234 may be thousands.
    With `limits`, "<x" counts as x/2 and ">x" as x.
    """
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return _plain(_floats(column))
    text = column.cast(pa.large_string())
    if "," not in file_marks:
        with suppress(pa.ArrowInvalid):
            return _plain(_floats(text))
    encoded = text.fill_null("").dictionary_encode()
    cells = pc.utf8_trim_whitespace(encoded.dictionary)
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pa.array(map(ordinary, pc.replace_substring_regex(cells, r"\pZ", " ").to_pylist()), cells.type)
    bare = pc.replace_substring_regex(cells, rf"^{COMPARATOR}\s*([.,]?\d)", r"\1") if limits else cells
    parsed = _parse_distinct(bare, file_marks, lone)
    if limits:
        parsed.values[matches(cells, "^[<≤]")] /= 2
    return Numbers(*(each[np.asarray(encoded.indices)] for each in parsed))


def _parse_distinct(text: pa.Array, file_marks: Marks, lone: bool) -> Numbers:
    point, comma = matches(text, NUMBER["."]), matches(text, NUMBER[","])
    marks = frozenset() if lone else _shown(point, comma) or file_marks
    ambiguous = np.zeros(len(text), dtype=bool)
    if lone:
        both = text.filter(point & comma).to_pylist()
        ambiguous[point & comma] = [lone_number(cell, may_be_thousands="," in file_marks) is None for cell in both]
    elif len(marks) != 1:
        ambiguous = point & comma & matches(text, "[.,]" if marks else ",")
    comma &= ~point | (marks == {","})
    point &= ~comma & ~ambiguous
    values = np.full(len(text), np.nan)
    for mark, cells in ((".", point), (",", comma)):
        digits = pc.replace_substring_regex(text.filter(cells), THOUSANDS_SEPARATORS[mark], "")
        values[cells] = _floats(pc.replace_substring(digits, mark, "."))
    missing = np.asarray(pc.is_in(pc.utf8_lower(text), pa.array(sorted(MISSING), text.type)))
    return Numbers(values, np.isnan(values) & ~missing & ~ambiguous, ambiguous)
