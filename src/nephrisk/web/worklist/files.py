"""A worklist's folder: written this week, and read back next week to see who is new."""

import json
import logging
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pandas as pd

from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.model import Model
from nephrisk.tables import read_table, write_table
from nephrisk.web.worklist.page import MOST_SHOWN, worklist_page
from nephrisk.web.worklist.view import View
from nephrisk.web.worklist.workbook import write_workbook

log = logging.getLogger(__name__)

TABLE, ABOUT = "worklist.csv", "worklist.json"
_NOTICE = "worklist.csv, worklist.xlsx and worklist.html hold patients' data. Keep them as you would their records."


def write_list(folder: Path, view: View) -> None:
    """The files that hold patients, which only their owner may read."""
    table, workbook, page = (folder / f"worklist.{suffix}" for suffix in ("csv", "xlsx", "html"))
    for path in (table, workbook, page):
        path.touch(0o600)
    if len(view.table) > MOST_SHOWN:
        log.warning("The page and the workbook hold the %s most urgent patients. %s has all.", f"{MOST_SHOWN:,}", TABLE)
    write_table(view.table, table)
    write_workbook(view, workbook)
    page.write_text(worklist_page(view), encoding="utf-8")
    about = {"notice": _NOTICE, "as_of": str(view.as_of), "model": view.model.id, "model_name": view.model.name}
    (folder / ABOUT).write_text(json.dumps(about, indent=1) + "\n", encoding="utf-8")


class PreviousList:
    """An earlier worklist of the same Model."""

    def __init__(self, folder: Location, model: Model) -> None:
        self._path = Path(folder).expanduser() / TABLE
        try:
            about = json.loads(self._path.with_name(ABOUT).read_bytes())
            self._as_of, made_by = date.fromisoformat(about["as_of"]), f"{about['model_name']} ({about['model']})"
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"--previous takes the folder of an earlier worklist, but {folder} has no readable {ABOUT}."
            ) from None
        if about["model"] != model.id:
            raise InputError(
                f"The --previous list was made by another model, {made_by}, so its actions can't be compared with "
                f"those of {model.name} ({model.id}). Leave out --previous; or first make a list with this model and "
                f"--as-of {self._as_of}, and give that."
            )
        table = read_table(self._path)
        if "action" not in table or (ids := table.ids()) is None:
            raise InputError(f"{self._path} has lost its column id or action. Give the list as it was written.")
        self._actions = pd.Series(table.text("action"), pd.Index(ids).astype(str))

    def compared(self, table: pd.DataFrame, actions: Sequence[str], as_of: date) -> pd.DataFrame:
        """`table` with `new` and `previous_action`. Someone who was not listed had the last of `actions`."""
        if as_of < self._as_of:
            raise InputError(f"The --previous list is of {self._as_of}, which is after this one's day, {as_of}.")
        if as_of == self._as_of:
            log.warning("The --previous list is of the same day, %s. Check that the records are up to date.", as_of)
        if not self._actions.index.is_unique or not self._actions.isin(actions).all():
            raise InputError(f"{self._path} has a repeated id or an unknown action. Give the list as it was written.")
        urgency = {name: position for position, name in enumerate(actions)}
        before = table["id"].map(self._actions).astype("string")
        table = table.assign(new=(table["action"].map(urgency) < before.fillna(actions[-1]).map(urgency)).astype(int))
        table.insert(list(table).index("new") + 1, "previous_action", before)
        return table
