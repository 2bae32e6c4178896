"""Which column holds the ids, and ids that were saved as numbers."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nephrisk.arrays import Bools
from nephrisk.tables.frames import cell_text, largest_exact
from nephrisk.tables.numbers import matches
from nephrisk.tables.spellings import OTHER_IDS

MOST_STUDIES = 50


def id_column(cells: Mapping[str, pa.Array]) -> str | None:
    """The column to read where none is called id."""
    columns = {column.replace("_", ""): column for column in cells}
    for name in OTHER_IDS:
        column = columns.get(name.replace("_", ""))
        if column and not (name == "study_id" and _names_studies(cells[column])):
            return column
    return None


def _names_studies(column: pa.Array) -> bool:
    """In CDISC and in pooled cohorts, a study id is the study's, not a person's number within it."""
    return pa.types.is_nested(column.type) or len(column.unique()) <= min(MOST_STUDIES, len(column) / 3)


def trimmed(column: pa.Array) -> pa.Array:
    """As text, and null where blank."""
    text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def id_texts(column: pa.Array) -> tuple[pa.Array, Bools]:
    """The ids as text, in which 59.0 is 59, and those that have lost digits."""
    if pa.types.is_floating(column.type):
        values = column.to_numpy(zero_copy_only=False)
        inexact = np.abs(values) >= largest_exact(column)
        if not inexact.any() and np.all(np.isnan(values) | (values == np.round(values))):
            column = pa.array(values, from_pandas=True).cast(pa.int64())
        return trimmed(column), inexact
    text = trimmed(column)
    if not pc.ascii_is_alnum(text).false_count:  # as most are, which saves three searches
        return text, np.zeros(len(text), dtype=bool)
    if (short := matches(text, r"^\de\+0\d$")).any():  # as R writes 100000
        written = [cell_text(float(cell)) for cell in text.filter(short).to_pylist()]
        text = pc.replace_with_mask(text, pa.array(short), pa.array(written, text.type))
    inexact = matches(text, r"^\d([.,]\d+)?[eE]\+\d+$")
    # Beside 59.1, as in a family's members, 59.0 is an id in its own right.
    if (decimal := matches(text, r"^-?\d+[.,]0+$")).any() and not matches(text, r"^-?\d+[.,]\d*[1-9]\d*$").any():
        text = pc.replace_substring_regex(text, r"^(-?\d+)[.,]0+$", r"\1")
        inexact = inexact.copy()
        inexact[decimal] = np.abs(np.asarray(text.filter(decimal).cast(pa.float64()))) >= 2**53
    return text, inexact
