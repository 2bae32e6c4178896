"""Formulas that no spreadsheet has worked out. A script that writes a workbook leaves their results blank, or 0."""

import io
import re
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from nephrisk.errors import InputError

_WORKBOOK, _PARTS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


def refuse_uncalculated(path: Path, sheet: str) -> None:
    """Calamine gives only the stored results, so an .xlsx file's own XML is searched."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        if not {_WORKBOOK, _PARTS} <= set(archive.namelist()):
            return
        book, parts = (ElementTree.fromstring(archive.read(name)) for name in (_WORKBOOK, _PARTS))
        about = next(each for each in book.iterfind("{*}sheets/{*}sheet") if each.get("name") == sheet)
        link = next(value for key, value in about.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in parts if each.get("Id") == link)
        cells = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if not re.search(rb"[<:]f[\s>/]", cells):
        return
    asks_for_calculation = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    for _, row in ElementTree.iterparse(io.BytesIO(cells)):
        if not row.tag.endswith("}row"):
            continue
        for cell in row.iterfind("{*}c[{*}f]"):
            result = cell.findtext("{*}v")
            is_text = cell.get("t") in ("str", "inlineStr")  # which may rightly be empty
            if (not result and not is_text) or (result == "0" and asks_for_calculation):
                raise InputError(
                    f"Cell {cell.get('r', '')} of {path.name} has a formula whose result is not stored. Open the "
                    "workbook in Excel and save it, or write values in place of formulas."
                )
        row.clear()
