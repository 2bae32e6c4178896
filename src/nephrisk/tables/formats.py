"""One reader for each file format."""

import gzip
import logging
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nephrisk.arrays import Ints
from nephrisk.errors import InputError
from nephrisk.tables.delimited import TITLE_ROWS, find_header, read_delimited, read_layout
from nephrisk.tables.frames import cell_text, from_cells, from_series, simplify
from nephrisk.tables.numbers import IN_DOUBT, Marks, matches
from nephrisk.tables.spellings import FORMULA, column_key, value_key

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

log = logging.getLogger(__name__)

EXCEL_ROWS = (2**16, 2**20)  # the most in .xls, and in .xlsx
_STATISTIC = r"n|count|mean|median|average|sd|std|min(imum)?|max(imum)?|\d+%|q[13]"

# In SAS and Stata, only a column's display format shows that it counts time since 1960. pyreadstat knows too few.
_TICKS_PER_DAY = {
    r"DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YEAR)|(B|E|IS)8601(D[NTXZ]|LX)": 86_400,
    r"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(WEEK|WORD)DAT[EX]|(B|E|IS)8601DA|DATE|DAY|DOWNAME|JULDAY|JULIAN"
    r"|MINGUO|MONNAME|MONTH|MONYY|NENGO|QTRR?|WEEKDAY|WEEKV|YEAR|YYMON|%-?t?d.*": 1,
    r"%-?t[cC].*": 86_400_000,
}
_DAYS_FROM_1960_TO_1970 = 3653


@dataclass(frozen=True)
class RawTable:
    header: list[str]
    columns: list[pa.Array]
    row_numbers: Ints
    marks: Marks = frozenset()
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by header, the code of each label


def from_pandas(frame: pd.DataFrame) -> RawTable:
    header, columns = list(map(str, frame.columns)), [from_series(series) for _, series in frame.items()]
    for name in frame.index.names:
        if name is not None and name not in frame.columns:
            header.append(str(name))
            columns.append(from_series(frame.index.get_level_values(str(name)).to_series()))
    return RawTable(header, columns, np.arange(1, len(frame) + 1))


def from_arrow(table: pa.Table) -> RawTable:
    return RawTable(table.column_names, [simplify(column) for column in table.columns], np.arange(1, len(table) + 1))


def _without_blank_rows(raw: RawTable) -> RawTable:
    blank = np.ones(len(raw.row_numbers), dtype=bool)
    for column in raw.columns:
        if not blank.any():
            return raw
        text = pc.utf8_trim_whitespace(column.filter(blank).cast(pa.large_string()))
        blank[blank] = np.asarray(pc.equal(text, "").fill_null(True))
    return replace(raw, columns=[column.filter(~blank) for column in raw.columns], row_numbers=raw.row_numbers[~blank])


def _text(path: Path) -> RawTable:
    layout = read_layout(path)
    blocks = read_delimited(path, layout, list)
    columns = []
    for _ in layout.header:  # one at a time, so that the table is never held twice
        column = pa.concat_arrays([block.columns.pop(0) for block in blocks])
        if pc.any(pc.starts_with(column, "'")).as_py():
            column = pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1")
        columns.append(column)
    pa.default_memory_pool().release_unused()
    row_numbers = np.concatenate([block.row_numbers for block in blocks])
    return _without_blank_rows(RawTable(list(layout.header), columns, row_numbers, layout.marks))


def _parquet(path: Path) -> RawTable:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        return from_arrow(file.read())


def _excel(path: Path) -> RawTable:
    """Of the sheets that show, the one with the most numbers, since the others are usually notes or a code book."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    from nephrisk.tables.formulas import refuse_uncalculated

    sheets: dict[str, RawTable] = {}
    with _workbook(path) as book:
        names = book.sheet_names
        for position, about in enumerate(book.sheets_metadata):
            if about.visible != SheetVisibleEnum.Visible or about.typ != SheetTypeEnum.WorkSheet:
                continue
            sheet = book.get_sheet_by_index(position, load_merged_cells=False)
            if not sheet.height:
                continue
            rows = sheet.to_python(skip_empty_area=False)
            if len(rows) in EXCEL_ROWS:
                raise InputError(f"{path.name} fills its sheet, so rows may be cut off. Export it as CSV instead.")
            top = [[cell_text(cell) for cell in row] for row in rows[:TITLE_ROWS]]
            if (at := find_header(top)) is not None:
                columns = [_excel_column(cells) for cells in zip(*rows[at + 1 :], strict=True)]
                # Numbers that Excel left as text are often in another country's style.
                sheets[about.name] = RawTable(top[at], columns, np.arange(at + 2, len(rows) + 1), IN_DOUBT)
    if not sheets:
        raise InputError(f"{path.name} is empty or has no header. Its first row must name the columns.")
    name = max(sheets, key=lambda name: _numbers_in(sheets[name])) if len(sheets) > 1 else next(iter(sheets))
    if any(_is_more_of(sheets[name], other) for each, other in sheets.items() if each != name):
        raise InputError(f"{path.name} has several sheets with the same columns. Save the rows to use as one sheet.")
    if len(sheets) > 1:
        log.warning("%s has several sheets. Only %r, which has the most numbers, is read.", path.name, name)
    refuse_uncalculated(path, names.index(name))
    return _without_blank_rows(sheets[name])


def _workbook(path: Path) -> "CalamineWorkbook":
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    with suppress(CalamineError), path.open("rb") as file:
        return CalamineWorkbook.from_filelike(file)  # by its content, whatever its suffix
    try:
        return CalamineWorkbook.from_path(path)  # only this way tells why
    except PasswordError:
        raise InputError(f"{path.name} is locked with a password. Save a copy that has none.") from None


def _excel_column(cells: Sequence[Any]) -> pa.Array:
    """Excel keeps 15 digits. Longer numbers are written to show that, so that they are refused as ids."""
    return from_cells(f"{cell:.14e}" if type(cell) is float and 1e15 <= cell < 2**53 else cell for cell in cells)


def _is_more_of(sheet: RawTable, other: RawTable) -> bool:
    """Whether `other` seems to hold more people. A sheet of units has no numbers, and a summary names its rows."""
    own, theirs = (list(map(column_key, each.header)) for each in (sheet, other))
    shared = set(own).intersection(theirs) - {""}
    if 2 * len(shared) <= len(set(own) - {""}) or not _numbers_in(other):
        return False
    labels = [value_key(cell) for cell in other.columns[0].cast(pa.large_string()).drop_null().to_pylist()]
    return 2 * sum(bool(re.fullmatch(_STATISTIC, label)) for label in labels) <= len(labels)


def _numbers_in(raw: RawTable) -> int:
    return sum(int(matches(column.cast(pa.large_string()), r"^[\d<>]").sum()) for column in raw.columns)


def _stata(path: Path) -> RawTable:
    """Before Stata 14, text was in any encoding, and later versions keep the bytes of files that they take over."""
    import pyreadstat

    frame, about = pyreadstat.read_dta(path, disable_datetime_conversion=True, encoding="LATIN1")  # keeps every byte
    for name, kind in about.readstat_variable_types.items():
        if kind == "string":
            frame[name] = [text if text.isascii() else _decoded(text) for text in frame[name].tolist()]
    for name, labels in about.variable_value_labels.items():
        about.variable_value_labels[name] = {code: _decoded(label) for code, label in labels.items()}
    raw = _from_readstat(frame, about)
    labels = {_decoded(name): codes for name, codes in raw.value_labels.items()}
    return replace(raw, header=list(map(_decoded, raw.header)), value_labels=labels)


def _decoded(text: str) -> str:
    """From Latin-1. pyreadstat gives long strings (strL) as UTF-8 whatever it is told, and those stay as they are."""
    for encoding in ("utf-8", "cp1252"):
        with suppress(UnicodeError):
            return text.encode("latin-1").decode(encoding)
    return text


def _sas(path: Path) -> RawTable:
    import pyreadstat

    return _from_readstat(*pyreadstat.read_sas7bdat(path, disable_datetime_conversion=True))


def _sas_transport(path: Path) -> RawTable:
    """The format declares neither its encoding nor its number of rows, so pyreadstat reads whatever bytes follow."""
    import pyreadstat

    data = path.read_bytes()
    if data.startswith(b"**COMPRESSED**"):
        raise InputError(f"{path.name} was made by PROC CPORT, which only SAS reads. Give the .sas7bdat file instead.")
    if len(re.findall(rb"HEADER RECORD\*{7}MEMB(?:ER|V8)  HEADER RECORD", data)) > 1:
        raise InputError(f"{path.name} holds two or more data sets. Export the one to use as a file of its own.")
    try:
        frame, about = pyreadstat.read_xport(path, disable_datetime_conversion=True)
    except UnicodeDecodeError:
        frame, about = pyreadstat.read_xport(path, disable_datetime_conversion=True, encoding="WINDOWS-1252")
    end = data.index(b"HEADER RECORD*******OBS") + 80 + len(frame) * sum(about.variable_storage_width.values())
    if len(data) % 80 or data[end:].strip(b" \0"):  # whole files are padded to lines of 80 bytes
        raise EOFError
    return _from_readstat(frame, about)


def _from_readstat(frame: Any, about: Any) -> RawTable:
    columns, value_labels = [], {}
    for name, series in frame.items():
        display = (about.original_variable_types[name] or "").rstrip("0123456789.")
        ticks = next((n for formats, n in _TICKS_PER_DAY.items() if re.fullmatch(formats, display, re.IGNORECASE)), 0)
        kind = about.readstat_variable_types[name]
        if ticks and kind != "string":
            days = series.to_numpy(float) // ticks - _DAYS_FROM_1960_TO_1970
            columns.append(simplify(pa.array(days.astype("datetime64[D]"), from_pandas=True)))
        elif labels := about.variable_value_labels.get(name):
            columns.append(from_cells(labels.get(code, code) for code in series))
            value_labels[name] = {value_key(label): cell_text(code) for code, label in labels.items()}
        else:
            columns.append(from_series(series.astype("float32") if kind == "float" else series))
    return RawTable(list(frame.columns), columns, np.arange(1, len(frame) + 1), value_labels=value_labels)


READERS: dict[str, tuple[str, Callable[[Path], RawTable]]] = {
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", _parquet)),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), ("Excel", _excel)),
    ".dta": ("Stata", _stata),
    ".sas7bdat": ("SAS", _sas),
    ".xpt": ("SAS", _sas_transport),
}


def read_file(path: Path) -> RawTable:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the table's file.")
    kind, reader = READERS.get(path.suffix.lower(), ("CSV", _text))
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the name and the folder.")
    if path.suffix.lower() in (".rda", ".rdata", ".rds", ".sav"):
        raise InputError(f"R's and SPSS's own files, such as {path.name}, are not read. Export the table as CSV.")
    with explain_read_errors(path, kind):
        return reader(path)


@contextmanager
def explain_read_errors(path: Path, kind: str = "CSV") -> Iterator[None]:
    """Each library fails in its own ways, and may quote a patient's row."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError:
        raise InputError(f"You may not read {path}. Check its permissions, or close it in other programs.") from None
    except Exception as error:
        if kind == "CSV" and isinstance(error, gzip.BadGzipFile | EOFError | zlib.error):
            raise InputError(f"{path.name} is not a whole gzip file. Copy or compress it again.") from None
        if isinstance(error, UnicodeError):
            raise InputError(f"{path.name} is not text in one encoding throughout. Save it as CSV UTF-8.") from None
        raise InputError(
            f"{path.name} can't be read as {kind}: it is damaged, cut short or in another format. Export it again as "
            "CSV, TSV, Parquet, Excel, Stata or SAS, with that format's suffix."
        ) from None
