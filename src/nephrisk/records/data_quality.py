"""What became of every row, and the stop when too many are of no use."""

import json
import logging
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from nephrisk.errors import InputError
from nephrisk.words import capital, rough_share

log = logging.getLogger(__name__)

FEWEST_TO_QUOTE = 5  # a text that so many rows share is no patient's own


@dataclass(frozen=True)
class RowStatus:
    """Rows are left out by a rule, and unusable by a fault. `advice` tells the user what to do about the fault."""

    use: Literal["used", "left out", "unusable"]
    reason: str
    advice: str = ""


USED = RowStatus("used", "as recorded")
IGNORED = RowStatus("left out", "ignored by the map")
NO_PERSON = RowStatus(
    "unusable",
    "id not among the persons",
    "Export every table with the same ids, as text, so that none loses its leading zeros or its last digits.",
)
DATE_ADVICE = (
    "as YYYY-MM-DD, with all four digits of the year. A number such as 45123 is Excel's count of days: format the "
    "column as dates, and save it again."
)
NO_DATE = RowStatus("unusable", "no readable date", f"Write the column below {DATE_ADVICE}")


class DataQuality:
    def __init__(self, max_unusable: float) -> None:
        self._max_unusable = max_unusable
        self._counts: dict[tuple[str, str], Mapping[RowStatus, int]] = {}

    def enter(self, table: str, item: str, counts: Mapping[RowStatus, int]) -> None:
        self._counts[table, item] = counts

    def has_used(self, tables: Collection[str]) -> bool:
        """Whether any row of these tables was used. An OMOP database has every table, filled or not."""
        entries = [counts for (table, _), counts in self._counts.items() if table in tables]
        return any(rows for counts in entries for status, rows in counts.items() if status.use == "used")

    def is_too_many(self, counts: Mapping[RowStatus, int]) -> bool:
        used, unusable = (sum(n for status, n in counts.items() if status.use == use) for use in ("used", "unusable"))
        return unusable > self._max_unusable * (used + unusable)

    def check(self, what: str, counts: Mapping[RowStatus, int], advice: Mapping[RowStatus, str] | None = None) -> None:
        """Stop if too large a share of `what` is unusable. `advice` adds to the advice for a status."""
        faults = Counter({status: rows for status, rows in counts.items() if status.use == "unusable" and rows})
        if not faults:
            return
        if not self.is_too_many(counts):
            log.warning("Some %s are unusable and left out: %s.", what, "; ".join(sorted(f.reason for f in faults)))
            return
        lines = [f"More than {self._max_unusable * 100:g}% of the {what} are unusable."]
        judged = sum(rows for status, rows in counts.items() if status.use != "left out")
        for status, rows in faults.most_common():
            lines.append(f"- {capital(status.reason)}: {rough_share(rows, judged)}. {status.advice}")
            lines.extend(f"    {line}" for line in (advice or {}).get(status, "").splitlines())
        lines.append("To go on without these rows, raise --max-unusable, a share from 0 to 1.")
        raise InputError("\n".join(lines))

    def frame(self) -> pd.DataFrame:
        order = ["used", "left out", "unusable"]
        rows = [
            (table, item, status.use, status.reason, counts[status])
            for (table, item), counts in self._counts.items()
            for status in sorted(counts, key=lambda status: (order.index(status.use), status.reason))
            if counts[status]
        ]
        return pd.DataFrame(rows, columns=["table", "item", "use", "reason", "rows"])


def commonest(spellings: Mapping[str, int], most: int = 6) -> list[str]:
    """Spellings that are safe to show. A rare one with digits could be an id or a value in the wrong column."""
    return [
        spelling
        for spelling, rows in Counter(spellings).most_common()
        if spelling.isprintable()
        and len(spelling) <= 60
        and (rows >= FEWEST_TO_QUOTE or (len(spelling) <= 20 and not any(map(str.isdigit, spelling))))
    ][:most]


def map_lines(section: str, spellings: Mapping[str, int], choices: str, names: Mapping[str, str] | None = None) -> str:
    """The lines of a map file that would give these spellings a meaning. `names` say what a spelling stands for."""
    lines = []
    for text in commonest(spellings) or ["your spelling"]:
        name = (names or {}).get(text, text)
        remark = f"  # {name[:80]}" if name and name != text and name.isprintable() else ""
        lines.append(f'{json.dumps(text, ensure_ascii=False)} = "..."{remark}')
    return "\n".join([f"[{section}]  # {choices} or ignore", *lines])
