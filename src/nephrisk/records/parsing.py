"""A table's columns, of any type, as days, numbers, ids and text. A column that it lacks is null, or blank.

No cast here can fail on a bad value, which would end the run.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from nephrisk.clinical.numbers import COMPARATOR, NUMBER, ODD_CHARACTERS, ORDINARY_CHARACTERS, THOUSANDS_SEPARATORS
from nephrisk.records.history import EPOCH, NEVER, as_day
from nephrisk.records.sql import Sql, Table, first, identifier, literal, one_of
from nephrisk.tables.dates import DAYS_ZERO, FIRST_REAL

UNREADABLE = -NEVER

Tidy: TypeAlias = Callable[[Sql], Sql]  # takes off what may stand beside a number, from text in lower case

_WRAPPER = '^\'|^="|"$'


def type_of(table: Table, name: str) -> str:
    """DuckDB's name for it, or "integer" for whole numbers of any size."""
    found = table.types[table.columns.index(name)].id if name in table.columns else "null"
    return "integer" if found.endswith(("int", "integer")) else found


def is_text(table: Table, name: str) -> bool:
    return type_of(table, name) in ("varchar", "enum")


def is_float(table: Table, name: str) -> bool:
    return type_of(table, name) in ("float", "double")


def optional(table: Table, name: str) -> Sql:
    return identifier(name) if name in table.columns else "NULL"


def matches(column: Sql, pattern: str) -> Sql:
    return f"regexp_matches({column}, {literal(pattern)})"


def replaced(column: Sql, pattern: str, replacement: str = "") -> Sql:
    return f"regexp_replace({column}, {literal(pattern)}, {literal(replacement)}, 'g')"


def day(table: Table, name: str) -> Sql:
    """Days since 1970; null if blank, UNREADABLE if no date or before 1850, and NEVER for an open end's date."""
    return days_since_epoch(f"{optional(table, name)}::DATE")


def days_since_epoch(dates: Sql) -> Sql:
    # Other days in the next centuries are real, since de-identified records are shifted there.
    open_end = f"{dates} > DATE '2899-12-31' OR {dates} IN (DATE '2079-06-06', DATE '2099-12-31')"
    return first([(f"{dates} < DATE '1850-01-01'", UNREADABLE), (open_end, NEVER)], "INT", f"{dates} - DATE '{EPOCH}'")


def is_dated(days: Sql) -> Sql:
    """Whether something can have happened on that day. Many systems put a missing date in 1900 or 1901."""
    is_zero = one_of(days, map(as_day, DAYS_ZERO))
    return f"coalesce({days} BETWEEN {as_day(FIRST_REAL)} AND {NEVER - 1} AND NOT {is_zero}, false)"


def text(table: Table, name: str) -> Sql:
    """Blank where missing, and without the ".0" of a code that was stored as a number."""
    spelled = f"{optional(table, name)}::VARCHAR"
    spelled = replaced(spelled, r"\.0$") if is_float(table, name) else spelled
    return f"coalesce({spelled}, '')"


def is_spelled(table: Table, name: str, keys: Iterable[str]) -> Sql:
    """Whether the column's text is one of these, in any case, and with any spaces around it."""
    return one_of(replaced(f"lower({text(table, name)})", r"^\s+|\s+$"), keys)


def marks(column: Sql, rows: Sql = "1", tidy: Tidy | None = None) -> dict[str, Sql]:
    """Sums for `decimal_mark`, where each text stands for so many `rows`. `points` can't be thousands separators."""
    body, comma, dot = _bare_number(column, tidy), f"contains({column}, ',')", f"contains({column}, '.')"
    shown = {
        "commas": f"if({comma}, {matches(body, NUMBER[','])} AND NOT {matches(body, NUMBER['.'])}, false)",
        "dots": dot,
        "points": f"{dot} AND {column} NOT LIKE '%.___' AND NOT {comma}",
    }
    return {name: f"sum(if({holds}, {rows}, 0))::BIGINT" for name, holds in shown.items()}


def decimal_mark(sums: Sequence[Mapping[str, Any]]) -> str | None:
    """None if the texts show neither mark, or both."""
    commas, points, dots = (sum(row.get(mark) or 0 for row in sums) for mark in ("commas", "points", "dots"))
    if not commas:
        return "." if dots else None
    return "." if points > 100 * commas else "," if commas > 100 * points else None


def _bare_number(column: Sql, tidy: Tidy | None) -> Sql:
    plain = f"translate(lower({column}), {literal(ODD_CHARACTERS)}, {literal(ORDINARY_CHARACTERS)})"
    plain = replaced(plain, _WRAPPER)
    return replaced(tidy(plain) if tidy else plain, rf"^\s*{COMPARATOR}\s*|^\s+|\s+$")


def number(table: Table, name: str, mark: str | None = ".", tidy: Tidy | None = None) -> Sql:
    """Null if no number. A sign such as "<" is passed over. With no decimal `mark` known, 1,234 and 1.234 are null."""
    column = optional(table, name)
    if not is_text(table, name):
        return f"nullif({column}::DOUBLE, 'nan'::DOUBLE)"
    column = f"{column}::VARCHAR"
    body = _bare_number(column, tidy)
    point, comma = (matches(body, NUMBER[each]) for each in ".,")
    by_point = (point, f"{replaced(body, THOUSANDS_SEPARATORS['.'])}::DOUBLE")
    by_comma = (comma, f"replace({replaced(body, THOUSANDS_SEPARATORS[','])}, ',', '.')::DOUBLE")
    unsure = (f"{point} AND {comma} AND {matches(body, '[.,]')}", "NULL")
    careful = {".": [by_point, by_comma], ",": [by_comma, by_point], None: [unsure, by_point, by_comma]}[mark]

    # Nearly every value is plain, and a cast costs a fraction of the patterns above.
    plain = f"replace({column}, ',', '.')" if mark == "," else column
    quick = f"TRY_CAST({plain} AS DOUBLE)"
    if mark != ".":
        quick = f"if(contains({column}, '.'), NULL, {quick})"
    is_finite = f"abs({quick}) < 1e300"  # DuckDB would cast "nan" and "inf"
    return first([(is_finite, quick), (f"{column} IS NULL", "NULL"), *careful], "DOUBLE")


def integer(table: Table, name: str) -> Sql:
    """For concept ids and parts of dates, which are far below the 53 bits that a float holds."""
    return f"TRY_CAST({number(table, name) if is_text(table, name) else optional(table, name)} AS BIGINT)"


def without_decimals(table: Table, name: str) -> Sql:
    """59.0 is 59, in text or as a decimal. With over 15 digits it has been a float, and may have lost some."""
    if not (is_text(table, name) or type_of(table, name) == "decimal"):
        return identifier(name)
    spelled = f"{identifier(name)}::VARCHAR"
    whole = matches(spelled, r"^-?[0-9]{1,15}\.0+$" if is_text(table, name) else r"\.0+$")
    branches = [(f"NOT contains({spelled}, '.')", spelled), (whole, f"split_part({spelled}, '.', 1)")]
    return first(branches, "VARCHAR", spelled)


def same_id(left: Table, own: str, right: Table, other: str) -> Sql:
    """For `join`. Ids are compared as whole numbers if both are stored so, and otherwise as text."""
    cast = "" if type_of(left, own) == type_of(right, other) == "integer" else "::VARCHAR"
    return f"l.{own}{cast} = r.{other}{cast}"
