"""A cohort's other columns: those that Table 1 describes, and those by which its people could be grouped."""

import logging
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nephrisk.arrays import Floats
from nephrisk.clinical.egfr import EQUATIONS
from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.errors import InputError
from nephrisk.tables import Table, has_variable, read_values
from nephrisk.tables.cohort import NEVER_PREDICTORS, stated_equation
from nephrisk.tables.outcomes import outcome_columns
from nephrisk.tables.persons import LANDMARK_COLUMNS

log = logging.getLogger(__name__)

MOST_GROUPS = 100
FEWEST_IN_GROUP = 5
MOST_CODES = 20  # a column of numbers with more values is a measurement
_EGFR = CONCEPTS["egfr"]
BY_EQUATION = tuple(
    Variable(f"egfr_{name}", f"eGFR by CKD-EPI {name}", unit=_EGFR.unit, possible=_EGFR.possible) for name in EQUATIONS
)
# With the usual predictors, these make Table 1 of Liu et al. (BMJ 2024).
TABLE_1 = (
    Variable("egfr_equation", "eGFR’s equation", "category", levels=tuple(EQUATIONS)),
    *BY_EQUATION,
    Variable("qualifying_days", "Qualifying period", unit="days"),
    Variable("qualifying_tests", "Qualifying eGFR tests"),
    Variable("acr_source", "Source of ACR", "category", levels=("acr", "pcr", "dipstick")),
    Variable("myocardial_infarction", "Myocardial infarction", "yes_no"),
    Variable("heart_failure", "Heart failure", "yes_no"),
    Variable("stroke_or_tia", "Stroke or TIA", "yes_no"),
    Variable("peripheral_vascular_disease", "Peripheral vascular disease", "yes_no"),
    *(CONCEPTS[name] for name in ("hypertension", "lung_disease", "cancer")),
)


def optional_values(table: Table, variables: Iterable[Variable]) -> dict[Variable, Floats]:
    """Those of the variables that the table has. No model uses them, so a fault in one stops nothing."""
    found = {}
    for variable in (each for each in variables if has_variable(table, each)):
        try:
            read = read_values(table, [variable], stated_equation(table))
        except InputError as error:
            log.warning("%s is not described or checked. %s", variable.label, error)
            continue
        for problem in read.problems:
            log.warning("%s in %s, and counts as missing.", problem.reason, table.rows(problem.rows))
        found[variable] = read.columns[variable.name]
    return found


def unchecked_columns(table: Table, checked: Collection[str]) -> tuple[str, ...]:
    """The headers of the columns that divide people into a few groups, but for those `checked` and the outcomes."""
    outcomes = [column for columns in outcome_columns(table).values() for column in columns]
    passed = {*map(table.find, [*checked, *outcomes, *NEVER_PREDICTORS, *LANDMARK_COLUMNS, "qualifying_tests"])}
    return tuple(table.label(name) for name in table.columns if name not in passed and _has_groups(table, name))


def _has_groups(table: Table, name: str) -> bool:
    cells = table.cells[name]
    if pa.types.is_nested(cells.type) or pa.types.is_temporal(cells.type):
        return False
    if len(pc.unique(cells)) > min(MOST_GROUPS, len(cells) / FEWEST_IN_GROUP):
        return False
    words, codes = table.words(name)
    values = {words[code] for code in np.flatnonzero(np.bincount(codes))}
    is_text = any(letter.isalpha() for value in values - {"na", "nan"} for letter in value)
    return len(values) > 1 and (is_text or len(values) <= MOST_CODES)
