"""What a result folder holds."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from nephrisk.model import Model
from nephrisk.model.file import FILE_NAME, model_bytes
from nephrisk.tables import write_table


def write_results(folder: Path, tables: Mapping[str, pd.DataFrame], report: str, model: Model | None = None) -> None:
    if model is not None:
        (folder / FILE_NAME).write_bytes(model_bytes(model))
    (folder / "report.html").write_text(report, encoding="utf-8")
    for stem, table in tables.items():
        write_table(table, folder / f"{stem}.csv")
