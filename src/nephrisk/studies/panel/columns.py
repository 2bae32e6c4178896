"""Which columns a pattern means, and which hold the measurements repeated at one year."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from nephrisk.errors import InputError
from nephrisk.tables import Recoding, Table, column_key, read_table
from nephrisk.tables.cohort import NEVER_PREDICTORS
from nephrisk.tables.outcomes import outcome_columns
from nephrisk.tables.variables import variable_name

USUAL_REPEAT = "_1y"
_PERIOD = "w|wk|weeks?|m|mo|months?|y|yr|years?|days?"
# d3 is more often a vitamin than a day.
_AT_A_VISIT = re.compile(rf"(.+?)_((?:{_PERIOD}|v|visit)_?\d+|d\d\d+|\d+_?(?:{_PERIOD})|fu|follow_?up)")


def expand(table: Table, names: Sequence[str], taken: Sequence[str], repeat: str) -> list[str]:
    """The names, with those that hold a * replaced by the columns that match.

    A pattern passes over what is named anyway or `taken`, in any unit, and over ids, outcomes and repeat measurements.
    """
    fixed = [*NEVER_PREDICTORS, "simulated", *(name for each in outcome_columns(table).values() for name in each)]
    barred = {variable_name(table.find(name) or name) for name in (*fixed, *names, *taken) if "*" not in name}
    found = []
    for name in names:
        if "*" not in name:
            found.append(name)
            continue
        pattern = column_key(name.replace("*", "anytext")).replace("anytext", "*")
        matches = {
            variable_name(column): column
            for column in table.columns
            if fnmatchcase(column, pattern)
            and variable_name(column) not in barred
            and not column.endswith((repeat or USUAL_REPEAT, USUAL_REPEAT))
        }
        if not matches:
            raise InputError(f"No other column of {table.name} matches {name}. Check its spelling, or leave it out.")
        _refuse_later_visits(table, name, matches.values(), repeat)
        barred.update(matches)
        found += matches.values()
    return found


def _refuse_later_visits(table: Table, pattern: str, columns: Iterable[str], repeat: str) -> None:
    for column in columns:
        if (later := _AT_A_VISIT.fullmatch(column)) and column_key(later[1]) in table.headers:
            hint = "" if repeat else f" If that visit is at one year, --repeat {later[2]} sets its columns aside."
            raise InputError(
                f"{pattern} matches {table.label(column)}, which seems to be measured after entry, and so can't be a "
                f"predictor. Name the candidates one by one, or remove such columns.{hint}"
            )


def repeats(table: Table, suffix: str) -> Table:
    """The columns that end in the suffix, under their names without it."""
    cells = {column_key(name.removesuffix(suffix)): each for name, each in table.cells.items() if name.endswith(suffix)}
    return replace(table, name=f"the {suffix} columns of {table.name}", cells=cells)


def renamed(table: Table, columns: Mapping[str, str], recode: Recoding, suffix: str) -> Table:
    """With `columns` and `recode` applied to their repeats as well."""
    later = {column_key(name.removesuffix(suffix)): name for name in table.columns if suffix and name.endswith(suffix)}
    own = {ours: table.find(theirs) or "" for ours, theirs in columns.items()}
    also = {column_key(ours) + suffix: later[theirs] for ours, theirs in own.items() if theirs in later}
    table = read_table(table, also | dict(columns), recode)
    repeated = {name + suffix: codes for name, codes in recode.items() if suffix and name + suffix not in recode}
    return read_table(table, recode={name: codes for name, codes in repeated.items() if name in table})
