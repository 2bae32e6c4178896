"""A folder of CSV or Parquet tables. Text is parsed once, into the workspace, and only the columns asked for."""

import gzip
import logging
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from nephrisk.errors import InputError
from nephrisk.records.site_map import SiteMap
from nephrisk.records.source import Source, Table
from nephrisk.records.workspace import Workspace, file_list, quoted
from nephrisk.tables import column_key
from nephrisk.tables.dates import parse_dates
from nephrisk.tables.delimited import encoding_beyond_head, layout
from nephrisk.tables.spellings import MISSING, TIME_OF_DAY

log = logging.getLogger(__name__)

_READABLE = re.compile(r"\.(parquet|(csv|tsv|txt)(\.gz)?)$", re.IGNORECASE)
_UNREADABLE_DATE = "DATE '0001-01-01'"  # not null, or a misspelled date of death would mean alive


class Folder(Source):
    """A table is one file, or a subfolder of parts."""

    def __init__(self, path: Path, work: Workspace, site_map: SiteMap) -> None:
        super().__init__(work.backend, site_map)
        self._work = work
        self._entries: dict[str, list[Path]] = {}
        for entry in sorted(path.resolve().iterdir()):
            self._entries.setdefault(column_key(entry.name.partition(".")[0]), []).append(entry)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def keep(self, table: Table) -> Table:
        return self._work.keep(table)

    def _files(self, name: str) -> list[Path]:
        entries = [entry for entry in self._entries[name] if entry.is_dir() or _READABLE.search(entry.name)]
        if len(entries) > 1:
            raise InputError(
                f"Both {entries[0].name} and {entries[1].name} could be the table {name}. Remove one, or, if they "
                f"are parts of it, move them into a subfolder named {name}."
            )
        if entries and entries[0].is_dir():
            if (entries[0] / "_delta_log").exists():  # its files include rows that were deleted since
                raise InputError(f"{name} is a Delta table. Read it through Spark, or export it as plain Parquet.")
            entries = _parts(entries[0])
        if len({_is_parquet(entry) for entry in entries}) != 1:
            raise InputError(f"{self._entries[name][0].name} is not all CSV or all Parquet. Save it as one of those.")
        return entries

    def _header(self, name: str) -> Sequence[str]:
        files = self._files(name)
        if _is_parquet(files[0]):
            return self._work.connection.sql(f"FROM {_parquet(files)}").columns
        try:
            headers = [layout(file).header for file in files]
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"The table {name} is not a whole gzip file. Copy or compress it again.") from None
        if len(set(headers)) > 1:
            raise InputError(f"The parts of {name} have different headers. Give each the same one.")
        return headers[0]

    def _select(self, name: str, columns: Mapping[str, str]) -> Table:
        files = self._files(name)
        for other, entries in self._entries.items():
            if re.fullmatch(rf"{name}_?(part_?)?\d+", other):
                log.warning("%s is not read. To read it, move all parts into a subfolder %s.", entries[0].name, name)
        if _is_parquet(files[0]):
            chosen = ", ".join(f"{_name(theirs)} AS {_name(ours)}" for ours, theirs in columns.items())
            query = f"SELECT {chosen} FROM {_parquet(files)}"
        else:
            query = " UNION ALL ".join(f"FROM {self._parsed(file, columns)}" for file in files)
        relation = self._work.connection.sql(query)
        for column, kind in zip(relation.columns, relation.types, strict=True):
            if re.search(r"(^|_)date(time)?$", column) and not str(kind).startswith(("DATE", "TIMESTAMP")):
                query = self._with_dates(query, name, column)
        return self._work.view(query)

    def _parsed(self, file: Path, columns: Mapping[str, str]) -> str:
        found = layout(file)
        cells = {ours: f"c{found.header.index(theirs)}" for ours, theirs in columns.items()}
        chosen = ", ".join(f"nullif(trim({cell}), '') AS {_name(ours)}" for ours, cell in cells.items())
        filled = " OR ".join(f"trim({cell}) <> ''" for cell in cells.values())
        types = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(found.header)))

        def read(text: Path, quote: str) -> str:
            options = (
                f"auto_detect = false, header = true, skip = {found.skip}, delim = {quoted(found.delimiter)}, "
                f"quote = '{quote}', escape = '{quote}', columns = {{{types}}}, hive_partitioning = false, "
                f"compression = '{'gzip' if text.suffix.lower() == '.gz' else 'none'}'"
            )
            try:
                return self._work.stored(
                    f"SELECT {chosen} FROM read_csv({file_list([text])}, {options}) WHERE {filled}"
                )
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
            raise InputError(f"{file.name} is not a whole gzip file. Copy or compress it again.") from None
        except UnicodeError:
            raise InputError(f"{file.name} is not {encoding} text throughout. Save it as CSV UTF-8.") from None
        return copy

    def _with_dates(self, query: str, table: str, column: str) -> str:
        """ISO dates are cast. Others have few distinct spellings, which are read here and joined back."""
        text = f"trim(CAST(t.{_name(column)} AS VARCHAR))"
        iso = f"CASE WHEN {text} LIKE '____-__-__%' THEN TRY_CAST(left({text}, 10) AS DATE) END"
        odd = f"CASE WHEN {iso} IS NULL THEN regexp_replace({text}, {quoted(TIME_OF_DAY)}, '') END"
        found = self._work.connection.execute(f"SELECT DISTINCT {odd} FROM ({query}) t").fetchall()
        spellings = [row[0] for row in found if row[0] is not None]
        if not spellings:
            return f"SELECT t.* REPLACE ({iso} AS {_name(column)}) FROM ({query}) t"
        blank = [spelling.lower() in MISSING for spelling in spellings]
        dates = _dates(spellings, f"{table}.{column}", self.site_map.dates)
        name = _name(f"dates_{self._work.new_file('').name}")
        self._work.connection.from_arrow(pa.table({"odd": spellings, "day": dates, "blank": blank})).create(name)
        date = f"coalesce({iso}, d.day, CASE WHEN NOT d.blank THEN {_UNREADABLE_DATE} END)"
        return f"SELECT t.* REPLACE ({date} AS {_name(column)}) FROM ({query}) t LEFT JOIN {name} d ON {odd} = d.odd"


def _parts(folder: Path) -> list[Path]:
    """Hidden files and folders hold markers, checksums and editors' copies. Any other file may hold rows."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    parts = [file for file in files if all(name[0] not in "._" for name in file.relative_to(folder).parts)]
    if not all(_READABLE.search(part.name) for part in parts):
        raise InputError(
            f"The folder {folder.name} has a file that is not .csv, .tsv, .txt, one of those gzipped, or .parquet. "
            "If it is a part of the table, save it like the others. If not, move it out."
        )
    return parts


def _dates(spellings: list[str], place: str, order: str | None) -> pa.Array:
    readings = dict(zip(["day-first", "month-first"], parse_dates(spellings), strict=True))
    read = ~np.isnat(readings["day-first"]) | ~np.isnat(readings["month-first"])
    fitting = [name for name, dates in readings.items() if not np.isnat(dates[read]).any()]
    if order and fitting and order not in fitting:
        raise InputError(f"Some dates in {place} can only be {fitting[0]}, but --dates says {order}. Check which.")
    if not order and not fitting:
        raise InputError(f"{place} has both day-first and month-first dates. Write them all as YYYY-MM-DD.")
    if not order and len(fitting) == 2 and (readings["day-first"] != readings["month-first"])[read].any():
        raise InputError(
            f"The dates in {place} could be day-first or month-first. Add --dates day-first or --dates month-first."
        )
    return pa.array(readings[order or fitting[0]], pa.date32())


def _name(column: str) -> str:
    return quoted(column, '"')


def _is_parquet(file: Path) -> bool:
    return file.suffix.lower() == ".parquet"


def _parquet(files: list[Path]) -> str:
    return f"read_parquet({file_list(files)}, union_by_name = true)"
