"""Pieces of DuckDB's SQL. Whatever comes from users' files enters a query through `literal` or `identifier`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import duckdb

Table: TypeAlias = duckdb.DuckDBPyRelation
Sql: TypeAlias = str  # an expression for a column, which can stand inside another without brackets


def identifier(name: str) -> Sql:
    return '"' + name.replace('"', '""') + '"'


def literal(value: str | float | None) -> Sql:
    if isinstance(value, str):
        quoted = "'" + value.replace("'", "''") + "'"
        return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted
    if isinstance(value, float):
        return f"'{value}'::DOUBLE"  # else it would be read as a decimal, and rounded twice
    return "NULL" if value is None else f"({value})"


def one_of(column: Sql, values: Iterable[Any]) -> Sql:
    chosen = ", ".join(map(literal, sorted(set(values))))
    return f"({column} IN ({chosen}))" if chosen else "false"


def any_of(conditions: Iterable[Sql]) -> Sql:
    return f"({' OR '.join(conditions) or 'false'})"


def first(branches: Sequence[tuple[Sql, Sql | int]], kind: str, otherwise: Sql | int = "NULL") -> Sql:
    """The result of the first condition that holds."""
    cases = " ".join(f"WHEN {holds} THEN {result}" for holds, result in branches)
    return f"(CASE {cases} ELSE {otherwise} END)::{kind}" if cases else f"({otherwise})::{kind}"


def lookup(column: Sql, meanings: Mapping[Any, Any], kind: str, otherwise: Sql | int = "NULL") -> Sql:
    """Each value's meaning. Spellings are few, so they are read once in Python, not once a row by DuckDB."""
    groups: dict[Any, list[Any]] = {}
    for spelling, meaning in meanings.items():
        if meaning is not None:
            groups.setdefault(meaning, []).append(spelling)
    return first([(one_of(column, groups[meaning]), literal(meaning)) for meaning in groups], kind, otherwise)


def _named(columns: Mapping[str, Sql | int]) -> list[str]:
    return [f"{column} AS {identifier(name)}" for name, column in columns.items()]


def select(table: Table, /, *kept: str, **columns: Sql | int) -> Table:
    """A new column can use those before it, by any name that `table` doesn't have."""
    return table.project(", ".join([*map(identifier, kept), *_named(columns)]))


def mutate(table: Table, /, **columns: Sql | int) -> Table:
    return select(table, *(name for name in table.columns if name not in columns), **columns)


def drop(table: Table, *columns: str) -> Table:
    return select(table, *(name for name in table.columns if name not in columns))


def summarize(table: Table, by: Sequence[str] = (), /, **columns: Sql) -> Table:
    groups = [*map(identifier, by)]
    return table.aggregate(", ".join([*groups, *_named(columns)]), ", ".join(groups))


def tally(table: Table, /, *kept: str, **columns: Sql) -> Table:
    """The number of rows, `n`, with each combination of these columns."""
    return summarize(select(table, *kept, **columns), [*kept, *columns], n="count(*)")


def join(left: Table, right: Table, on: Sql, *columns: str, how: Literal["left", "semi", "anti"] = "left") -> Table:
    """`left`, with these columns of `right`. In `on`, the tables are `l` and `r`."""
    joined = left.set_alias("l").join(right.set_alias("r"), on, how)
    return joined.project(", ".join(["l.*", *(f"r.{identifier(name)}" for name in columns)]))
