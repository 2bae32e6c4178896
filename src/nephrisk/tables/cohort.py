"""A checked cohort, ready for training."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.egfr import EQUATIONS, Equation
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS, Variable
from nephrisk.errors import InputError
from nephrisk.stats.follow_up import FollowUp
from nephrisk.tables.columns import has_variable, stated_equations
from nephrisk.tables.outcomes import PER_YEAR, outcome_columns, read_outcome
from nephrisk.tables.reading import Source, read_table
from nephrisk.tables.recoding import Recoding
from nephrisk.tables.spellings import YES_NO
from nephrisk.tables.table import Table
from nephrisk.tables.values import ZERO_RATIO, Values, read_coded, read_values
from nephrisk.tables.variables import describe_concentration, describe_variable
from nephrisk.words import rough_share

log = logging.getLogger(__name__)

FEWEST_COPIES = 5
NEVER_PREDICTORS = ("id", "status", "death", *(f"{x}time_{unit}" for x in ("", "death_") for unit in PER_YEAR))


@dataclass(frozen=True, repr=False)
class Cohort:
    """People with every value. A row that was left out counts in `left_out` under each column that it lacks."""

    table: Table
    variables: list[Variable]
    values: dict[str, Floats]
    outcomes: dict[str, FollowUp]
    left_out: dict[str, int]
    simulated: bool
    egfr_equation: Equation | None

    def __len__(self) -> int:
        return len(self.table)

    def subset(self, mask: Bools | Ints) -> "Cohort":
        return replace(
            self,
            table=self.table.subset(mask),
            values={name: values[mask] for name, values in self.values.items()},
            outcomes={name: follow_up[mask] for name, follow_up in self.outcomes.items()},
        )


def read_cohort(
    source: Source,
    predictors: Sequence[str],
    outcomes: Sequence[str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    recode: Recoding | None = None,
    egfr_equation: Equation | None = None,
) -> Cohort:
    """Refuse impossible data, and leave out rows that lack a predictor or an outcome."""
    table = read_table(source, columns, recode)
    check_ids(table)
    variables = describe_predictors(table, predictors)
    equation = egfr_equation or stated_equation(table)
    values = read_values(table, variables, equation)
    cohort, _ = complete_cohort(table, variables, values, _default_outcomes(table) if outcomes is None else outcomes)
    kept, numbers = cohort.table, cohort.values
    for position, variable in enumerate(variables):
        if variable.kind == "category" and (variable := describe_variable(kept, variable.name)) != variables[position]:
            variables[position] = variable  # a level may have gone with the rows left out
            numbers |= read_values(kept, [variable]).columns
    used = stated_equation(kept) if values.other_equation or "egfr" not in numbers else values.egfr_equation
    return replace(cohort, variables=variables, values=numbers, egfr_equation=used)


def complete_cohort(
    table: Table, variables: list[Variable], values: Values, outcomes: Sequence[str]
) -> tuple[Cohort, Bools]:
    """The people who have every value and outcome, and which rows they are."""
    refuse_problems(table, values)
    refuse_children(table, values)
    read = {name: read_outcome(table, name) for name in outcomes}
    missing = dict(values.missing)
    for outcome in read.values():
        if (unknown := np.isnan(outcome.time)).any():
            missing |= {column: unknown & table.missing(column) for column in outcome.columns}
    keep, left_out = complete_rows(table, missing)
    numbers = {name: column[keep] for name, column in values.columns.items()}
    follow_up = {name: outcome.follow_up(keep) for name, outcome in read.items()}
    return Cohort(table.subset(keep), variables, numbers, follow_up, left_out, is_simulated(table), None), keep


def refuse_problems(table: Table, values: Values) -> None:
    """Raise if any cell holds something unusable, naming each column and its rows. Warn of an ACR of 0."""
    if values.problems:
        found = "; ".join(f"{problem.reason} in {table.rows(problem.rows)}" for problem in values.problems)
        fixes = (
            problem.fix or "correct those cells, or blank them to leave the rows out" for problem in values.problems
        )
        fix = "; ".join(dict.fromkeys(fixes))
        raise InputError(f"In {table.name}, {found}. {fix[0].upper()}{fix[1:]}.")
    for rows in values.zeros.values():
        log.warning("In %s of %s, %s.", table.rows(rows), table.name, ZERO_RATIO)


def refuse_children(table: Table, values: Values) -> None:
    if "age" not in values.columns and has_variable(table, CONCEPTS["age"]):
        values = read_values(table, [CONCEPTS["age"]])
    if "age" in values.columns:
        children = values.columns["age"] < ADULT_AGE
        table.refuse(children, f"age is under {ADULT_AGE:g}", "These models are for adults: remove those rows.")


def check_ids(table: Table) -> None:
    """Raise if two rows have the same id."""
    if (ids := table.ids()) is not None:
        index = pd.Index(ids, dtype=object)
        repeated = index.duplicated(keep=False) & index.notna()
        column = table.find("id")
        fix = "Give one row a person" + ("." if column == "id" else ", or name the true id: --column id=YOURS.")
        table.refuse(repeated, f"{column} is not unique: there are duplicates", fix)


def refuse_copies(cohort: Cohort) -> None:
    """A person with two rows could both train a model and test it.

    Where rows agree in every column by chance, many of the others agree in all columns but one.
    """
    columns = [*cohort.values.values(), *(each for own in cohort.outcomes.values() for each in (own.time, own.status))]
    cells = np.array([pd.util.hash_array(pd.util.hash_array(each) + np.uint64(at)) for at, each in enumerate(columns)])
    rows = cells.sum(axis=0)
    copies = pd.Index(rows).duplicated()
    if copies.sum() >= FEWEST_COPIES:
        nearly = max(pd.Index((rows - each)[~copies]).duplicated().sum() for each in cells)
        if nearly < min(copies.sum(), (~copies).sum() / 10):
            fix = "Give one row a person. If they are different people, name their ids: --column id=YOURS."
            cohort.table.refuse(copies, "The predictors and outcomes repeat an earlier row", fix)


def is_simulated(table: Table) -> bool:
    """Whether the column `simulated` says anything but no for any row."""
    if "simulated" not in table:
        return False
    flags, other = read_coded(table, "simulated", YES_NO)
    return bool(np.any((flags == 1) | other))


def describe_predictors(table: Table, predictors: Sequence[str], concentrations: Sequence[str] = ()) -> list[Variable]:
    barred = {*NEVER_PREDICTORS, *(column for columns in outcome_columns(table).values() for column in columns)}
    variables: list[Variable] = []
    found = set(map(table.find, barred))
    for position, name in enumerate([*predictors, *concentrations]):
        if name in table and table.find(name) in found:
            raise InputError(f"{name} is an outcome or an id, so it can't be a predictor. Leave it out.")
        variable = (describe_variable if position < len(predictors) else describe_concentration)(table, name)
        if any(variable.name == each.name for each in variables):
            raise InputError(f"{name} is among the predictors twice. Name it once.")
        variables.append(variable)
    return variables


def _default_outcomes(table: Table) -> list[str]:
    if "death" in outcome_columns(table):
        return ["kidney_failure", "death"]
    if "death" in table or any(f"death_time_{unit}" in table for unit in PER_YEAR):
        log.warning("Death from any cause needs both death and death_time_years, and %s has only one.", table.name)
    return ["kidney_failure", "death_before_kidney_failure"]


def stated_equation(table: Table) -> Equation | None:
    stated = list(stated_equations(table))
    return next((equation for equation in EQUATIONS if stated == [equation]), None)


def complete_rows(table: Table, missing: Mapping[str, Bools]) -> tuple[Bools, dict[str, int]]:
    keep = ~np.logical_or.reduce([np.zeros(len(table), dtype=bool), *missing.values()])
    left_out = {column: int(rows.sum()) for column, rows in missing.items() if rows.any()}
    shares = ", ".join(f"{column} {rough_share(count, len(keep))}" for column, count in left_out.items())
    if not keep.any():
        raise InputError(f"Every row of {table.name} has a missing value ({shares}). Fill them, or use other columns.")
    if left_out:
        log.warning(
            "Left out %s of the rows, for a missing value: %s.", rough_share(int((~keep).sum()), len(keep)), shares
        )
    return keep, left_out
