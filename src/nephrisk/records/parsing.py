"""Columns of any type as days, numbers, ids and text, in expressions that every engine evaluates alike.

No cast here can fail on a bad value: an engine's error would end the run, and quote the value in its log.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, TypeAlias

import ibis

from nephrisk.clinical.numbers import COMPARATOR, NUMBER, ODD_CHARACTERS, ORDINARY_CHARACTERS, THOUSANDS_SEPARATORS
from nephrisk.records.history import EPOCH, NEVER, as_day
from nephrisk.records.source import Column, Table

UNREADABLE = -NEVER

Tidy: TypeAlias = Callable[[Column], Column]  # takes off what may stand beside a number, from text in lower case

# Day zero of Excel for Mac, SAS and Stata, and Unix in two time zones. Each stands for a missing date.
_NO_DAYS = [as_day(date(*day)) for day in ((1904, 1, 1), (1960, 1, 1), (1969, 12, 31), (1970, 1, 1))]
_WRAPPER = '^\'|^="|"$'
_POINT, _COMMA = NUMBER["."], NUMBER[","]
_PLAIN = r"^[+-]?[0-9]{1,20}(\.[0-9]{0,30})?$"


def day(column: Column) -> Column:
    """Days since 1970; null if blank, UNREADABLE if no date or before 1850, and NEVER for an open end's date."""
    if column.type().is_temporal():
        dates = column.cast("date")
    else:
        text = column.cast("string")
        iso = text.re_search(r"^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])")
        dates = ibis.cases((iso, text.substr(0, 10).cast("date")), (text != "", ibis.literal(date(1800, 1, 1))))
    return ibis.cases(
        (dates < date(1850, 1, 1), UNREADABLE),
        ((dates > date(2899, 12, 31)) | dates.between(date(2099, 12, 31), date(2099, 12, 31)), NEVER),
        else_=dates.delta(ibis.literal(EPOCH), unit="day"),
    ).cast("int32")


def is_dated(days: Column) -> Column:
    """Whether something can have happened on that day. Many systems put a missing date in 1900 or 1901."""
    return (days.between(_NO_DAYS[0], NEVER - 1) & ~days.isin(_NO_DAYS)).fill_null(False)


def text(column: Column) -> Column:
    """Blank where missing, and without the ".0" of a code that was stored as a number."""
    spelled = column.cast("string")
    return (spelled.re_replace(r"\.0$", "") if column.type().is_floating() else spelled).fill_null("")


def optional(table: Table, name: str, kind: str = "string") -> Column:
    return table[name] if name in table.columns else ibis.null(kind)


def marks(column: Column, rows: Column | None = None, tidy: Tidy | None = None) -> dict[str, Column]:
    """Sums for `decimal_mark`, where each text stands for so many `rows`. `points` can't be thousands separators."""
    body, comma, dot = _bare_number(column, tidy), column.contains(","), column.contains(".")
    shown = {
        "commas": ibis.ifelse(comma, body.re_search(_COMMA) & ~body.re_search(_POINT), False),
        "dots": dot,
        "points": dot & ~column.like("%.___") & ~comma,
    }
    return {
        name: ibis.ifelse(holds, 1 if rows is None else rows, 0).sum().cast("int64") for name, holds in shown.items()
    }


def decimal_mark(sums: Sequence[Mapping[str, Any]]) -> str | None:
    """None if the texts show neither mark, or both."""
    commas, points, dots = (sum(row.get(mark) or 0 for row in sums) for mark in ("commas", "points", "dots"))
    if not commas:
        return "." if dots else None
    return "." if points > 100 * commas else "," if commas > 100 * points else None


def _bare_number(column: Column, tidy: Tidy | None) -> Column:
    plain = column.lower().translate(ODD_CHARACTERS, ORDINARY_CHARACTERS).re_replace(_WRAPPER, "")
    return (tidy(plain) if tidy else plain).re_replace(rf"^\s*{COMPARATOR}\s*|^\s+|\s+$", "")


def number(column: Column, engine: str, mark: str | None = ".", tidy: Tidy | None = None) -> Column:
    """Null if no number. A sign such as "<" is passed over. With no decimal `mark` known, 1,234 and 1.234 are null."""
    if not column.type().is_string():
        value = column.cast("float64")
        return ibis.ifelse(value.isnan(), ibis.null("float64"), value) if column.type().is_floating() else value
    body = _bare_number(column, tidy)
    point, comma = body.re_search(_POINT), body.re_search(_COMMA)
    by_point = (point, body.re_replace(THOUSANDS_SEPARATORS["."], "").cast("float64"))
    by_comma = (comma, body.re_replace(THOUSANDS_SEPARATORS[","], "").replace(",", ".").cast("float64"))
    unsure = (point & comma & body.re_search("[.,]"), ibis.null("float64"))
    careful = ibis.cases(
        *{".": (by_point, by_comma), ",": (by_comma, by_point), None: (unsure, by_point, by_comma)}[mark]
    )

    # Nearly every value is plain, and a cast costs a fraction of the patterns above.
    plain = column.replace(",", ".") if mark == "," else column
    if engine == "DuckDB":
        quick = plain.try_cast("float64")
    else:
        quick = ibis.ifelse(plain.re_search(_PLAIN), plain.cast("float64"), ibis.null("float64"))
    if mark != ".":
        quick = ibis.ifelse(column.contains("."), ibis.null("float64"), quick)
    return ibis.cases((quick.abs() < 1e300, quick), else_=careful)  # DuckDB would cast "nan" and "inf"


def integer(column: Column, engine: str) -> Column:
    """For concept ids and parts of dates, which are far below the 53 bits that a float holds."""
    if column.type().is_integer():
        return column.cast("int64")
    value = number(column, engine)
    return ibis.ifelse(value.abs() < 2.0**53, value.cast("int64"), ibis.null("int64"))


def without_decimals(ids: Column) -> Column:
    """59.0 is 59, in text or as a decimal. With over 15 digits it has been a float, and may have lost some."""
    if not (ids.type().is_string() or ids.type().is_decimal()):
        return ids
    spelled = ids.cast("string")
    whole = spelled.re_search(r"^-?[0-9]{1,15}\.0+$") if ids.type().is_string() else spelled.re_search(r"\.0+$")
    return ibis.cases((~spelled.contains("."), spelled), (whole, spelled.substr(0, spelled.find("."))), else_=spelled)


def same_id(left: Column, right: Column) -> Column:
    """Ids are compared as whole numbers if both are stored so, and otherwise as text."""
    if left.type().is_integer() and right.type().is_integer():
        return left == right
    return left.cast("string") == right.cast("string")


def one_of(column: Column, values: Iterable[Any]) -> Column:
    chosen = sorted(set(values))
    if len(chosen) > 4:
        return column.isin(chosen)
    # The value comes first because Ibis fails on `null == 1`, and an absent column is a null.
    return ibis.or_(*(ibis.literal(value) == column for value in chosen)) if chosen else ibis.literal(False)


def lookup(column: Column, meanings: Mapping[Any, Any], kind: str, otherwise: Any = None) -> Column:
    """Each value's meaning. Spellings are few, so they are read once in Python, not once a row in the engine."""
    groups: dict[Any, list[Any]] = {}
    for spelling, meaning in meanings.items():
        if meaning is not None:
            groups.setdefault(meaning, []).append(spelling)
    return first([(one_of(column, spellings), meaning) for meaning, spellings in groups.items()], kind, otherwise)


def first(branches: Sequence[tuple[Column, Any]], kind: str, otherwise: Any = None) -> Column:
    """The result of the first condition that holds."""
    rest = otherwise if isinstance(otherwise, ibis.Expr) else ibis.literal(otherwise, type=kind)
    return (ibis.cases(*branches, else_=rest) if branches else rest).cast(kind)
