"""The grammar of a number, as people and laboratories write it.

The patterns use only what Python, RE2 (Arrow and DuckDB) and JavaScript read alike.
"""

import re
from typing import NamedTuple

# Characters that stand for ordinary ones, position by position.
ODD_CHARACTERS, ORDINARY_CHARACTERS = "\u00a0\u202f\u2009−０１２３４５６７８９．，", "   -0123456789.,"  # noqa: RUF001
COMPARATORS = {"<=": "<=", ">=": ">=", "≤": "<=", "≥": ">=", "<": "<", ">": ">"}
COMPARATOR = "[<>≤≥]=?"
ABNORMAL_FLAG = r"\s*[(\[]?(hh?|ll?|high|low|a|[*!↑↓]+)[)\]]?\s*$"  # as in "5.6 H", once it is in lower case
THOUSANDS_SEPARATORS = {".": "[, '’]", ",": "[. '’]"}  # by decimal mark


def _written_with(mark: str) -> str:
    # Lengths are bounded so that no cast can overflow: its error would quote the value.
    grouped = f"[1-9][0-9]{{0,2}}({THOUSANDS_SEPARATORS[mark]}[0-9]{{3}}){{1,5}}([{mark}][0-9]*)?"
    plain = f"([0-9]{{1,20}}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE](-[012]?|[+]?0?)[0-9]{{1,2}})?"
    return f"^[+-]?({grouped}|{plain})$"


# A whole cell, by its decimal mark. 1,234 and 1.234 fit both, and differ a thousandfold.
NUMBER = {mark: _written_with(mark) for mark in THOUSANDS_SEPARATORS}

_ORDINARY = str.maketrans(ODD_CHARACTERS, ORDINARY_CHARACTERS)
_RESULT = re.compile(rf"({COMPARATOR})?\s*([+-]?[0-9.,][0-9., '’]*(?:[eE][+-]?[0-9]+)?)\s*(.*)", re.DOTALL)
_LONGEST = 100


class Result(NamedTuple):
    """A result as typed. `comparator` is "", "<", "<=", ">" or ">="; `unit` is whatever follows the number."""

    comparator: str
    number: str
    unit: str


def ordinary(text: str) -> str:
    """With ordinary digits, spaces and signs."""
    return text.translate(_ORDINARY)


def split_result(text: str) -> Result | None:
    """The parts of a text such as "<3 mg/g" or "5.6 H", or None if it doesn't begin with a number."""
    parts = _RESULT.fullmatch(ordinary(text).strip()) if len(text) <= _LONGEST else None
    if parts is None or not readings(number := parts[2].strip()):
        return None
    unit = re.sub(rf"(^|\s){ABNORMAL_FLAG}", "", parts[3], flags=re.IGNORECASE)
    return Result(COMPARATORS.get(parts[1] or "", COMPARATORS.get((parts[1] or "")[:1], "")), number, unit)


def readings(number: str) -> dict[str, float]:
    """What a number means by each decimal mark that it can have been written with."""
    return {
        mark: float(re.sub(THOUSANDS_SEPARATORS[mark], "", number).replace(mark, "."))
        for mark, pattern in NUMBER.items()
        if re.search(pattern, number)
    }


def lone_number(number: str, *, may_be_thousands: bool) -> float | None:
    """A number with no neighbors to settle its decimal mark, or None if it is no number or could be two.

    1,200 could always be two. 1.200 is 1.2, unless the quantity `may_be_thousands`, as an ACR in mg/g may.
    """
    found = readings(number)
    if len(set(found.values())) > 1:
        return None if may_be_thousands or "," in number else found["."]
    return next(iter(found.values()), None)
