"""A worklist as a workbook, in which ids and notes stay text."""

from datetime import datetime
from pathlib import Path

from xlsxwriter import Workbook

from nephrisk.model.parts import risk_column
from nephrisk.web.worklist.page import MOST_SHOWN, notices
from nephrisk.web.worklist.view import View

_OPTIONS = {"in_memory": True}  # else patients' rows would pass through the temporary folder
_WIDTHS = {"action": 28, "previous_action": 28, "note": 90}


def write_workbook(view: View, path: Path) -> None:
    """The intervals are left to worklist.csv and the page."""
    model = view.model
    risks = {risk_column(outcome, horizon) for outcome in model.outcomes for horizon in model.horizons}
    limits = [f"{name}_{side}" for name in risks for side in ("lower", "upper")]
    table = view.table.head(MOST_SHOWN).drop(columns=limits, errors="ignore")
    with Workbook(path, _OPTIONS) as book:
        book.set_properties({"title": view.title, "created": datetime.fromisoformat(str(view.as_of))})
        sheet, about = book.add_worksheet("Worklist"), book.add_worksheet("About")
        sheet.write_row(0, 0, table.columns, book.add_format({"bold": True, "bottom": 1}))
        for at, (name, column) in enumerate(table.items()):
            style = "0.0%" if name in risks else "0.0" if column.dtype.kind == "f" else "General"
            style = book.add_format({"num_format": "yyyy-mm-dd" if str(name).endswith("_date") else style})
            sheet.set_column(at, at, _WIDTHS.get(str(name), max(len(str(name)) + 4, 12)))
            write = sheet.write_number if column.dtype.kind in "if" else sheet.write_string
            write = sheet.write_datetime if str(name).endswith("_date") else write
            cells = column.dropna()
            for row, value in zip(cells.index.tolist(), cells.tolist(), strict=True):
                write(row + 1, at, value, style)
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
        lines = [f"{view.title}, {view.as_of}. Patients' data: keep it as you would their records.", *notices(view)]
        lines += [f"Model: {model.name} ({model.id}). {model.population.description}"]
        for row, line in enumerate([*lines, *(f"{name}: {action.rule}" for name, action in view.actions.items())]):
            about.write_string(row, 0, line)
        about.set_column(0, 0, 140, book.add_format({"text_wrap": True}))
        if view.simulated or model.origin.simulated or model.failures:
            about.activate()
