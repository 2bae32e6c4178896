"""What a result folder holds."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nephrisk.model import Model
from nephrisk.model.file import FILE_NAME, model_bytes
from nephrisk.report import Page, render
from nephrisk.report.repeat import Run, repeat_section
from nephrisk.tables import write_table


def write_results(
    folder: Path, tables: Mapping[str, pd.DataFrame], page: Page, run: Run, model: Model | None = None
) -> None:
    if model is not None:
        (folder / FILE_NAME).write_bytes(model_bytes(model))
    report = render(replace(page, sections=[*page.sections, repeat_section(run)]))
    (folder / "report.html").write_text(report, encoding="utf-8")
    for stem, table in tables.items():
        write_table(table, folder / f"{stem}.csv")


def file_name(source: object, placeholder: str) -> str:
    """An input as a report names it: without its folders, or by the placeholder if it is no file. Blank if absent."""
    if not isinstance(source, str | os.PathLike):
        return "" if source is None else placeholder
    path = Path(source).absolute()
    return f"{path.parent.name}/{path.name}" if path.name == FILE_NAME else path.name


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
