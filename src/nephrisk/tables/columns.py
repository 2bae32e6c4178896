"""Which of a table's columns can hold a variable."""

import re

import numpy as np

from nephrisk.arrays import Bools
from nephrisk.clinical.egfr import EQUATIONS
from nephrisk.clinical.lab_tests import resembled_test
from nephrisk.clinical.variables import Variable
from nephrisk.errors import InputError
from nephrisk.tables.spellings import A_RESULT, COMORBIDITIES, MISSING, SPECIMENS
from nephrisk.tables.table import Table
from nephrisk.tables.units import TEST_OF, unit_columns, usual_columns
from nephrisk.words import listed


def spellings(variable: Variable, *, usual: bool = False) -> list[str]:
    """The columns that can hold a variable, best first. With `usual`, none in a rare unit."""
    columns = usual_columns if usual else unit_columns
    if variable.name == "sex":
        return ["sex", "male", "female"]
    if variable.name == "egfr":
        return [*(["egfr"] if usual else unit_columns("egfr")), *columns("creatinine")]
    if variable.name == "acr_mg_g":
        return [*columns("acr"), *columns("pcr"), "dipstick", *([] if usual else unit_columns("dipstick"))]
    if counts_comorbidities(variable):
        return [variable.name, *(column for names in COMORBIDITIES for column in names)]
    return list(columns(TEST_OF[variable.name])) if variable.name in TEST_OF else [variable.name]


def counts_comorbidities(variable: Variable) -> bool:
    return (variable.name, variable.kind) == ("comorbidities", "number")


def lacking_comorbidities(table: Table) -> list[str]:
    return [columns[0] for columns in COMORBIDITIES if not any(column in table for column in columns)]


def has_variable(table: Table, variable: Variable) -> bool:
    if counts_comorbidities(variable):
        return variable.name in table or not lacking_comorbidities(table)
    by_equation = [f"egfr_{equation}" for equation in EQUATIONS] if variable.name == "egfr" else []
    return any(column in table for column in spellings(variable) + by_equation)


def stated_equations(table: Table) -> dict[str, Bools]:
    """The rows whose egfr the table puts down to each equation: "2009", "2021" or "other"."""
    if "egfr_equation" not in table:
        return {}
    words, codes = table.words("egfr_equation")
    names = np.array(["" if w in MISSING else next((e for e in EQUATIONS if e in w), "other") for w in words])
    stated = {name: (names == name)[codes] for name in (*EQUATIONS, "other")}
    return {name: rows for name, rows in stated.items() if rows.any()}


def outranked(table: Table, test: str) -> dict[str, str]:
    """Columns such as uacr_mg_g that another of the same test keeps from being read, with our name for each."""
    names = {start + column: column for column in unit_columns(test) for start in SPECIMENS[test]}
    return {other: ours for other, ours in names.items() if other in table.cells and table.find(ours) != other}


def refuse_overlooked(table: Table) -> None:
    """A lesser test must not stand in for a better one that is there under another name."""
    for test in ("acr", "pcr"):
        if any(column in table for column in (test, *unit_columns(test))):
            return
        for found in table.columns:
            if resembled_test(found, is_column=True) == test and _holds_results(table, found):
                columns = usual_columns(test)
                raise InputError(
                    f"{found} in {table.name} looks like {test.upper()}, but is not read by that name. If it is, call "
                    f"it {listed(columns, 'or')}, as with --column {columns[0]}={found}. If not, rename it, as with "
                    f"--column other={found}."
                )


def _holds_results(table: Table, column: str) -> bool:
    """Not dates, categories or a flag."""
    numbers = {word for word in table.whole.words(column)[0] if re.fullmatch(A_RESULT, word)}
    return bool(numbers - {"0", "1"})
