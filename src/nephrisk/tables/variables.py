"""What kind of variable a column holds."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Bools, Ints
from nephrisk.clinical.lab_tests import TESTS
from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.errors import InputError
from nephrisk.tables.spellings import MISSING_TEXT, SPECIMENS, YES_NO, column_key
from nephrisk.tables.table import Table
from nephrisk.tables.units import NEED_A_UNIT, unit_columns, usual_columns

MOST_LEVELS = 50
FEWEST_IN_LEVEL = 5
ALBUMINURIA_NAMES = ("log_acr", "acr")


class Unit(NamedTuple):
    """A column's unit, with the factor that leads to its concept's."""

    concept: str
    name: str
    factor: float


UNIT_OF = {
    specimen + column: Unit(test.concept, unit, test.units[unit])
    for name, test in TESTS.items()
    for column, unit in unit_columns(name).items()
    for specimen in ("", *SPECIMENS.get(name, ()))
    if test.concept and column != name
}


def variable_name(column: str) -> str:
    """What a Model calls a column's variable: acr_mg_g for ACR (mg/mmol), whose values are converted when read."""
    key = column_key(column)
    return UNIT_OF[key].concept if key in UNIT_OF else key


def describe_variable(table: Table, name: str) -> Variable:
    """The concept of that name, or else a number, a yes/no or a category, as the column shows."""
    key = _key(table, name)
    if key in CONCEPTS:
        return CONCEPTS[key]
    label = table.label(key)
    values, unreadable = table.try_numbers(key)
    numeric = ~np.isnan(values)
    if not numeric.any() and not unreadable.any():
        raise InputError(f"The column {key} of {table.name} is empty. Fill it, or leave it out.")
    zero_or_one = bool(np.isin(values[numeric], (0, 1)).all())
    if not unreadable.any():
        return Variable(key, label, "yes_no") if zero_or_one else Variable(key, label, whole=key == "comorbidities")
    words, codes = table.words(key)
    yes_no = np.array([word in YES_NO for word in words])[codes]
    if zero_or_one and yes_no[unreadable].all():
        return Variable(key, label, "yes_no")
    if numeric.sum() > unreadable.sum() and not _are_grades(words, codes[numeric | unreadable]):
        table.refuse(unreadable, f"{key} is mostly numbers, but is not a number", "Correct those cells, or blank them.")
    people: Counter[str] = Counter()
    for word, count in zip(words, np.bincount(codes, minlength=len(words)), strict=True):
        if count and word not in MISSING_TEXT:
            people[word] += int(count)
    if len(people) > MOST_LEVELS:
        raise InputError(
            f"{key} in {table.name} has {len(people):,} different values, and a category may have {MOST_LEVELS}. "
            "Group them, or leave the column out."
        )
    refuse_rare_category(table, key, np.array([0 < people[word] < FEWEST_IN_LEVEL for word in words])[codes])
    return Variable(key, label, "category", levels=tuple(sorted(people)))


def refuse_rare_category(table: Table, name: str, rows: Bools) -> None:
    table.refuse(
        rows,
        f"{name} has a category of fewer than {FEWEST_IN_LEVEL} people",
        "Its name would go into the model file. Correct it if it is a typo, or merge it with another.",
    )


def describe_concentration(table: Table, name: str) -> Variable:
    """The concept of that name, or else a laboratory result: 0 or more, and perhaps given as "<5"."""
    key = _key(table, name)
    if key in CONCEPTS:
        if CONCEPTS[key].kind != "number":
            raise InputError(f"{name} is not a concentration. Name it among the clinical variables.")
        return CONCEPTS[key]
    values, unreadable = table.try_numbers(key, limits=True)
    if np.isnan(values).all():
        fix = f"Leave the column out. If it is the id, give --column id={key}; if a category, name it in --clinical."
    else:
        fix = 'Correct those cells. For a result below detection, give the limit of the assay, such as "<30".'
    table.refuse(unreadable, f"{key} is not a number", fix)
    table.refuse(
        values < 0,
        f"{key} is negative",
        "A concentration can't be: correct those cells. If the column is already on a log scale, name it among the "
        "clinical variables, which are not logged.",
    )
    if np.isnan(values).all():
        raise InputError(f"The column {key} of {table.name} is empty. Fill it, or leave it out.")
    return Variable(key, table.label(key), possible=(0, Variable.possible[1]), detection_limits=True)


def _key(table: Table, name: str) -> str:
    key = variable_name(name)
    if key not in CONCEPTS and key not in table:
        for header in map(table.label, table.columns):
            if key in map(column_key, header.split(",")):
                raise InputError(f'Commas separate names. For "{header}", leave out the comma: "{column_key(header)}".')
    if key in ALBUMINURIA_NAMES:
        return "acr_mg_g"
    if key in NEED_A_UNIT:  # one patient's value of that name is read as a number and a unit
        columns = usual_columns(key)
        raise InputError(
            f"{key} needs its unit in its name: {' or '.join(columns)}. Rename the column, or give --column "
            f"{columns[0]}=YOURS, and use that name."
        )
    return key


def _are_grades(words: list[str], codes: Ints) -> bool:
    """Whether the cells are labels such as 2, 3a, 3b, 4, rather than measurements with some typos."""
    used = [words[code] for code in np.unique(codes)]
    return all(re.fullmatch(r"\d[a-z+]?", word) for word in used)
