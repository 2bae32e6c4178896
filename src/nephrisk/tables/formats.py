"""One reader for each file format."""

import logging
import math
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nephrisk.arrays import Ints
from nephrisk.errors import InputError
from nephrisk.tables.delimited import TITLE_ROWS, encoding_of, find_header, read_delimited
from nephrisk.tables.frames import cell_text, from_cells, from_series, simplify
from nephrisk.tables.numbers import IN_DOUBT, Marks, matches
from nephrisk.tables.spellings import column_key, value_key

log = logging.getLogger(__name__)

EXCEL_ROWS = (2**16, 2**20)  # the most in .xls, and in .xlsx
_STATISTIC = r"n|count|mean|median|average|sd|std|min(imum)?|max(imum)?|\d+%|q[13]"
XPORT_ZERO = 16.0**-65  # what pandas makes of a zero in a SAS transport file

SAS_DAYS_TO_1970 = 3653
_SAS_DATE = re.compile(rb"DATE|YYMMDD|MMDDYY|DDMMYY|[BE]8601D|IS8601D")


class Grid(NamedTuple):
    header: list[str]
    columns: list[pa.Array]
    row_numbers: Ints
    marks: Marks = frozenset()


def from_pandas(frame: pd.DataFrame) -> Grid:
    header, columns = list(map(str, frame.columns)), [from_series(series) for _, series in frame.items()]
    for name in frame.index.names:
        if name is not None and name not in frame.columns:
            header.append(str(name))
            columns.append(from_series(frame.index.get_level_values(str(name)).to_series()))
    return Grid(header, columns, np.arange(1, len(frame) + 1))


def from_arrow(table: pa.Table) -> Grid:
    return Grid(table.column_names, [simplify(column) for column in table.columns], np.arange(1, len(table) + 1))


def _without_blank_rows(grid: Grid) -> Grid:
    blank = np.ones(len(grid.row_numbers), dtype=bool)
    for column in grid.columns:
        if not blank.any():
            return grid
        text = pc.utf8_trim_whitespace(column.filter(blank).cast(pa.large_string()))
        blank[blank] = np.asarray(pc.equal(text, "").fill_null(True))
    return Grid(grid.header, [column.filter(~blank) for column in grid.columns], grid.row_numbers[~blank], grid.marks)


def _text(path: Path) -> Grid:
    layout, columns, row_numbers = read_delimited(path)
    return _without_blank_rows(Grid(list(layout.header), columns, row_numbers, layout.marks))


def _parquet(path: Path) -> Grid:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        return from_arrow(file.read())


def _excel(path: Path) -> Grid:
    """Of the sheets that show, the one with the most numbers, since the others are usually notes or a code book."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    sheets: dict[str, Grid] = {}
    with CalamineWorkbook.from_path(path) as book:
        for position, about in enumerate(book.sheets_metadata):
            sheet = book.get_sheet_by_index(position, load_merged_cells=False)
            if about.visible != SheetVisibleEnum.Visible or not sheet.height:
                continue
            rows = sheet.to_python(skip_empty_area=False)
            if len(rows) in EXCEL_ROWS:
                raise InputError(f"{path.name} fills its sheet, so rows may be cut off. Export it as CSV instead.")
            top = [[cell_text(cell) for cell in row] for row in rows[:TITLE_ROWS]]
            if (at := find_header(top)) is not None:
                columns = [from_cells(cells) for cells in zip(*rows[at + 1 :], strict=True)]
                # Numbers that Excel left as text are often in another country's style.
                sheets[about.name] = Grid(top[at], columns, np.arange(at + 2, len(rows) + 1), IN_DOUBT)
    if not sheets:
        raise InputError(f"{path.name} is empty or has no header. Its first row must name the columns.")
    name = max(sheets, key=lambda name: _numbers_in(sheets[name])) if len(sheets) > 1 else next(iter(sheets))
    if any(_is_more_of(sheets[name], other) for each, other in sheets.items() if each != name):
        raise InputError(f"{path.name} has several sheets with the same columns. Save the rows to use as one sheet.")
    if len(sheets) > 1:
        log.warning("%s has several sheets. Only %r, which has the most numbers, is read.", path.name, name)
    return _without_blank_rows(sheets[name])


def _is_more_of(sheet: Grid, other: Grid) -> bool:
    """Whether `other` seems to hold more people. A sheet of units has no numbers, and a summary names its rows."""
    own, theirs = (list(map(column_key, each.header)) for each in (sheet, other))
    shared = set(own).intersection(theirs) - {""}
    if 2 * len(shared) <= len(set(own) - {""}) or not _numbers_in(other):
        return False
    labels = [value_key(cell) for cell in other.columns[0].cast(pa.large_string()).drop_null().to_pylist()]
    return 2 * sum(bool(re.fullmatch(_STATISTIC, label)) for label in labels) <= len(labels)


def _numbers_in(grid: Grid) -> int:
    return sum(int(matches(column.cast(pa.large_string()), r"^[\d<>]").sum()) for column in grid.columns)


def _stata(path: Path) -> Grid:
    return from_pandas(pd.read_stata(path))


def _count_xport_rows(path: Path, reader: Any) -> None:
    """The format stores no count. pandas ignores a row cut short, and can take a short row's blanks for padding."""
    records = path.read_bytes()[reader.record_start :]
    reader.nobs = math.ceil(len(records.rstrip(b" ")) / reader.record_length)
    if reader.nobs * reader.record_length > len(records):
        raise EOFError


def _sas(path: Path) -> Grid:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
        warnings.filterwarnings("error", "xport file may be corrupted")
        with pd.read_sas(path, encoding=None, iterator=True) as reader:
            if path.suffix.lower() == ".xpt":
                _count_xport_rows(path, reader)
            frame = reader.read()
            # In a transport file, only a column's format shows that it counts days or seconds since 1960.
            forms = {at: field["nform"].upper() for at, field in enumerate(getattr(reader, "fields", ()))}
    columns = []
    for at, (_, series) in enumerate(frame.items()):
        if series.dtype == float and _SAS_DATE.match(form := forms.get(at, b"")):
            days = series.to_numpy() // (86_400 if re.search(rb"TIME|AMPM|8601D[TNZ]", form) else 1)
            columns.append(from_series(pd.Series((days - SAS_DAYS_TO_1970).astype("datetime64[D]"))))
        elif series.dtype == object:
            encoding = encoding_of(b"\n".join(series.dropna().unique()), path.name)
            columns.append(from_cells(cell.decode(encoding) if isinstance(cell, bytes) else None for cell in series))
        else:
            columns.append(from_series(series.mask(series == XPORT_ZERO, 0.0) if series.dtype == float else series))
    return Grid(list(map(str, frame.columns)), columns, np.arange(1, len(frame) + 1))


READERS: dict[str, tuple[str, Callable[[Path], Grid]]] = {
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", _parquet)),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), ("Excel", _excel)),
    ".dta": ("Stata", _stata),
    **dict.fromkeys((".xpt", ".sas7bdat"), ("SAS", _sas)),
}


def read_file(path: Path) -> Grid:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the table's file.")
    kind, reader = READERS.get(path.suffix.lower(), ("CSV", _text))
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the name and the folder.")
    if path.suffix.lower() in (".rda", ".rdata", ".rds", ".sav"):
        raise InputError(f"R's and SPSS's own files, such as {path.name}, are not read. Export the table as CSV.")
    try:
        return reader(path)
    except (InputError, MemoryError):
        raise
    except PermissionError:
        raise InputError(f"You may not read {path}. Check its permissions, or close it in other programs.") from None
    except Exception:  # each library fails in its own ways, and may quote a patient's row
        raise InputError(
            f"{path.name} can't be read as {kind}: it is damaged, cut short or in another format. Export it again as "
            "CSV, TSV, Parquet, Excel, Stata or SAS, with that format's suffix."
        ) from None
