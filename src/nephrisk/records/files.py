"""A CSV, Excel, Stata or SAS file as Parquet in the workspace: only the columns asked for, and all as text."""

import gzip
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
from pyarrow import parquet

from nephrisk.clinical.codes import WRAPPED
from nephrisk.errors import InputError
from nephrisk.records.workspace import Workspace, file_list, identifier, quoted
from nephrisk.tables.delimited import encoding_beyond_head, layout
from nephrisk.tables.formats import READERS, Grid, read_file
from nephrisk.tables.frames import cell_text, has_lost_digits


class Files:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._grids: dict[Path, Grid] = {}  # from when a header is asked for, until its columns are

    def header(self, file: Path) -> Sequence[str]:
        if file.suffix.lower() in READERS:
            if file not in self._grids:
                self._grids[file] = read_file(file)
            return tuple(self._grids[file].header)
        try:
            return layout(file).header
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise _not_whole(file) from None

    def stored(self, file: Path, columns: Mapping[str, str]) -> str:
        """The SQL that reads `columns`, given as ours: theirs."""
        header = self.header(file)
        places = {ours: header.index(theirs) for ours, theirs in columns.items()}
        if file not in self._grids:
            return self._parsed(file, places)
        grid, copy = self._grids.pop(file), self._work.new_file(".parquet")
        parquet.write_table(
            pa.table({f"c{at}": _as_text(grid.columns[at], ours, file) for ours, at in places.items()}), str(copy)
        )
        return self._tidied(f"read_parquet({file_list([copy])}, hive_partitioning = false)", places)

    def _tidied(self, rows: str, places: Mapping[str, int]) -> str:
        """Without outer spaces and blank rows. Ids are too many to be unwrapped in Python, as other cells are."""
        cells = {ours: f"trim(c{at})" for ours, at in places.items()}
        filled = " OR ".join(f"{cell} <> ''" for cell in cells.values())
        if cell := cells.get("person_id"):
            raw = f"c{places['person_id']}"
            unwrapped = rf"regexp_replace({cell}, {quoted(WRAPPED)}, '\1\2')"
            cells["person_id"] = (
                f"CASE WHEN starts_with({raw}, '''') OR starts_with({raw}, '=') THEN {unwrapped} ELSE {cell} END"
            )
        chosen = ", ".join(f"nullif({cell}, '') AS {identifier(ours)}" for ours, cell in cells.items())
        return self._work.stored(f"SELECT {chosen} FROM {rows} WHERE {filled}")

    def _parsed(self, file: Path, places: Mapping[str, int]) -> str:
        found = layout(file)
        types = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(found.header)))

        def read(text: Path, quote: str) -> str:
            options = (
                f"auto_detect = false, header = true, skip = {found.skip}, delim = {quoted(found.delimiter)}, "
                f"quote = '{quote}', escape = '{quote}', columns = {{{types}}}, hive_partitioning = false, "
                f"compression = '{'gzip' if text.suffix.lower() == '.gz' else 'none'}'"
            )
            try:
                return self._tidied(f"read_csv({file_list([text])}, {options})", places)
            except (duckdb.InvalidInputException, duckdb.IOException) as error:
                if isinstance(error, duckdb.IOException) and "gzip" not in str(error).lower():
                    raise
                if text == file:
                    return read(self._recoded(file), quote)
                # OHDSI's vocabularies come with tabs, and with quotes that are part of a name.
                if quote and found.delimiter == "\t":
                    return read(text, "")
                line = re.search(r"on Line: (\d+)", str(error))
                raise InputError(
                    f"{file.name} can't be read{f' at line {line[1]}' if line else ''}. A row may have more or fewer "
                    "cells than the header or an unclosed quote, or the file may be cut short. Mend it, or export "
                    "it again."
                ) from None

        return read(file if found.encoding == "utf-8" else self._recoded(file, found.encoding), '"')

    def _recoded(self, file: Path, encoding: str | None = None) -> Path:
        """A copy in UTF-8, with one kind of line end, and nothing on its blank lines."""
        copy = self._work.new_file(".csv")
        opener = gzip.open if file.suffix.lower() == ".gz" else open
        try:
            encoding = encoding or encoding_beyond_head(file)
            with opener(file, "rt", encoding=encoding) as theirs, copy.open("w", encoding="utf-8") as ours:
                ours.writelines(line if line.strip() else "\n" for line in theirs)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise _not_whole(file) from None
        except UnicodeError:
            raise InputError(f"{file.name} is not {encoding} text throughout. Save it as CSV UTF-8.") from None
        return copy


def _not_whole(file: Path) -> InputError:
    return InputError(f"{file.name} is not a whole gzip file. Copy or compress it again.")


def _as_text(column: pa.Array, name: str, file: Path) -> pa.Array:
    if not pa.types.is_floating(column.type):
        return column.cast(pa.large_string())
    if name == "person_id" and has_lost_digits(column):
        raise InputError(f"In {file.name}, person_id is stored as numbers that have lost digits. Export it as text.")
    distinct = column.dictionary_encode()  # Arrow's own cast would write an NDC as 6.8180051703e+10
    return pa.array(map(cell_text, distinct.dictionary.to_pylist()), pa.large_string()).take(distinct.indices)
