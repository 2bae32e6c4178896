"""Which columns a pattern means, and which hold the measurements repeated at one year."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import combinations

from nephrisk.errors import InputError
from nephrisk.tables import Recoding, Table, column_key, read_table
from nephrisk.tables.cohort import NEVER_PREDICTORS
from nephrisk.tables.outcomes import outcome_columns
from nephrisk.tables.variables import variable_name

USUAL_REPEAT = "_1y"
_PERIOD = "(?:w|wk|weeks?|m|mo|months?|y|yr|years?|days?)"
_AT_ENTRY = re.compile(rf"b|bl|base|baseline|pre|entry|screening|(?:v|visit|t)_?[01]|(?:{_PERIOD}|d)_?0|0_?{_PERIOD}")
# These mean "later" at the end of any name.
_PLAINLY_LATER = (
    r"post(?:_?(?:treatment|baseline|dose|tx))?|eot|end_of_(?:treatment|study|trial)|fu|follow_?up"
    r"|(?:wk|week|month)_?[1-9]\d*|w[1-9]\d+"
)
# These do beside a column of the same name without them. d3 is more often a vitamin than a day.
_LATER = re.compile(
    rf"{_PLAINLY_LATER}|(?:{_PERIOD}|v|visit|t)_?\d+|d\d\d+|\d+_?{_PERIOD}|eos|end|exit|final|last|after|repeat"
    r"|on_treatment|delta|diff|p?chg|(?:(?:pct|percent)_)?change(?:_from_baseline)?"
)
LONGEST_PHRASE = 4  # words


def expand(table: Table, names: Sequence[str], taken: Sequence[str], repeat: str) -> tuple[list[str], list[str]]:
    """The names, with those that hold a * replaced by the columns that match; and the matches that seem to be later.

    A pattern passes over those, what is named anyway or `taken`, in any unit, and ids, outcomes and repeats.
    """
    fixed = [*NEVER_PREDICTORS, "simulated", *(name for each in outcome_columns(table).values() for name in each)]
    barred = {variable_name(table.find(name) or name) for name in (*fixed, *names, *taken) if "*" not in name}
    later = later_columns(table) if any("*" in name for name in names) else set()
    found, passed_over = [], []
    for name in names:
        if "*" not in name:
            found.append(name)
            continue
        pattern = column_key(name.replace("*", "anytext")).replace("anytext", "*")
        matching = [
            column
            for column in table.columns
            if fnmatchcase(column, pattern)
            and variable_name(column) not in barred
            and not column.endswith((repeat or USUAL_REPEAT, USUAL_REPEAT))
        ]
        passed_over += [column for column in matching if column in later]
        matches = {variable_name(column): column for column in matching if column not in later}
        if not matches:
            problem = f"No other column of {table.name} matches {name}, and is measured at entry"
            raise InputError(f"{problem}. Check its spelling, or name the columns in full.")
        barred.update(matches)
        found += matches.values()
    return found, passed_over


def later_columns(table: Table) -> set[str]:
    """Those whose names say that they were measured after entry, which would give the outcome away."""
    plain = {*table.columns, *table.headers}
    at_entry = {column: rest for column in plain for phrase, rest in _phrases(column) if _AT_ENTRY.fullmatch(phrase)}
    entry_stems = set(at_entry.values())
    found, by_ending = set(), defaultdict(set)
    for column in table.columns:
        for phrase, rest in _phrases(column):
            twin, ends = rest in plain, column.endswith(f"_{phrase}")
            has_first = twin or (rest in entry_stems and column not in at_entry)
            if (has_first and _LATER.fullmatch(phrase)) or (ends and re.fullmatch(_PLAINLY_LATER, phrase)):
                found.add(column)
            elif ends and twin and not _AT_ENTRY.fullmatch(phrase):
                by_ending[phrase].add(column)
    # Whatever its words, an ending that makes a second copy of several columns marks a second set of results.
    return found.union(*(columns for columns in by_ending.values() if len(columns) > 1))


def _phrases(column: str) -> Iterator[tuple[str, str]]:
    """Each short run of a name's words, with the name that is left without it."""
    words = column.split("_")
    for start, end in combinations(range(len(words) + 1), 2):
        if end - start <= min(LONGEST_PHRASE, len(words) - 1):
            yield "_".join(words[start:end]), column_key("_".join(words[:start] + words[end:]))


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
