"""Formulas that no spreadsheet has worked out. A script that writes a workbook leaves their results blank, or 0."""

import io
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import olefile
from xlsxwriter.utility import xl_rowcol_to_cell

from nephrisk.errors import InputError

_WORKBOOK, _PARTS, _CONTENT = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "content.xml"
# Types of record in an .xls file, and the first and last bytes of a result that is "".
_FORMULA, _END, _SHEET, _RECALC_ID = 0x0006, 0x000A, 0x0085, 0x01C1
_EMPTY_TEXT = (3, b"\xff\xff")


def refuse_uncalculated(path: Path, position: int) -> None:
    """Calamine gives only the stored results, so the file itself is searched. `position` is among all its sheets."""
    cell = None
    if olefile.isOleFile(str(path)):
        cell = _in_xls(path, position)
    elif is_zipfile(path):
        with ZipFile(path) as archive:
            if {_WORKBOOK, _PARTS} <= set(archive.namelist()):
                cell = _in_xlsx(archive, position)
            elif _CONTENT in archive.namelist():
                cell = _in_ods(archive, position)
    if cell is not None:
        raise InputError(
            f"{f'Cell {cell}' if cell else 'A cell'} of {path.name} has a formula whose result is not stored. Open the "
            "workbook in Excel and save it, or write values in place of formulas."
        )


def _in_xls(path: Path, position: int) -> str | None:
    """A result may rightly be blank or 0, but only where a program has calculated the workbook, and says so."""
    with olefile.OleFileIO(str(path)) as file:
        if not file.exists("Workbook"):
            return None
        data = file.openstream("Workbook").read()
    workbook = list(_records(data, 0))
    if any(kind == _RECALC_ID for kind, _ in workbook):
        return None
    start = [int.from_bytes(body[:4], "little") for kind, body in workbook if kind == _SHEET][position]
    for kind, body in _records(data, start):
        if kind == _FORMULA and (body[6:14] == bytes(8) or (body[6], body[12:14]) == _EMPTY_TEXT):
            return str(xl_rowcol_to_cell(*struct.unpack_from("<HH", body)))
    return None


def _records(data: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """The type and body of each record of one part of an .xls workbook."""
    while (header := struct.unpack_from("<HH", data, at))[0] != _END:
        kind, size = header
        yield kind, data[at + 4 : at + 4 + size]
        at += 4 + size


def _in_ods(archive: ZipFile, position: int) -> str | None:
    if b":formula=" not in (content := archive.read(_CONTENT)):
        return None
    sheet = ElementTree.fromstring(content).findall("{*}body/{*}spreadsheet/{*}table")[position]
    for cell in sheet.iterfind(".//{*}table-cell"):
        names = {name.rpartition("}")[2] for name in cell.attrib}
        if "formula" in names and "value-type" not in names and not len(cell):
            return ""
    return None


def _in_xlsx(archive: ZipFile, position: int) -> str | None:
    book, parts = (ElementTree.fromstring(archive.read(name)) for name in (_WORKBOOK, _PARTS))
    link = next(value for key, value in book.findall("{*}sheets/{*}sheet")[position].items() if key.endswith("}id"))
    target = next(each.attrib["Target"] for each in parts if each.get("Id") == link)
    cells = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if not re.search(rb"[<:]f[\s>/]", cells):
        return None
    asks_for_calculation = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    for _, row in ElementTree.iterparse(io.BytesIO(cells)):
        if not row.tag.endswith("}row"):
            continue
        for cell in row.iterfind("{*}c[{*}f]"):
            result = cell.findtext("{*}v")
            is_text = cell.get("t") in ("str", "inlineStr")  # which may rightly be empty
            if (not result and not is_text) or (result == "0" and asks_for_calculation):
                return cell.get("r", "")
        row.clear()
    return None
