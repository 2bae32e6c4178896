"""A checked cohort, ready for training."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.egfr import EQUATIONS, Equation
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS, Variable
from nephrisk.errors import InputError
from nephrisk.stats.follow_up import FollowUp, count_people
from nephrisk.tables.columns import has_variable, stated_equations
from nephrisk.tables.missing import enough_to_learn_from, optional_predictors
from nephrisk.tables.outcomes import PER_YEAR, outcome_columns, read_outcome
from nephrisk.tables.persons import follow_up_of, read_persons, refuse_contradictions
from nephrisk.tables.reading import Source, read_table
from nephrisk.tables.recoding import Recoding
from nephrisk.tables.spellings import YES_NO
from nephrisk.tables.table import Table
from nephrisk.tables.values import ZERO_RATIO, Values, read_coded, read_values
from nephrisk.tables.variables import FEWEST_IN_LEVEL, describe_concentration, describe_variable, refuse_rare_category
from nephrisk.words import listed, rough_share

log = logging.getLogger(__name__)

FEWEST_COPIES = 5
NEVER_PREDICTORS = ("id", "status", "death", *(f"{x}time_{unit}" for x in ("", "death_") for unit in PER_YEAR))


@dataclass(frozen=True, repr=False)
class Cohort:
    """The rows that have every value needed. In `values`, NaN is an optional predictor that a row lacks.

    `left_out` counts, for each column, the people who have a row that was left out for lacking it.
    """

    table: Table
    variables: list[Variable]
    values: dict[str, Floats]
    outcomes: dict[str, FollowUp]
    left_out: dict[str, int]
    simulated: bool
    egfr_equation: Equation | None
    extra: tuple[str, ...] = ()  # the predictors that must earn their place
    left_out_outcomes: dict[str, FollowUp] = field(default_factory=dict)  # of the rows left out, where known

    def __len__(self) -> int:
        return len(self.table)

    @property
    def person(self) -> Ints | None:
        """The person index, which all outcomes share."""
        return next(iter(self.outcomes.values())).person

    def people(self) -> int:
        return count_people(np.ones(len(self), bool), self.person)

    def missing(self) -> dict[str, Bools]:
        return {name: np.isnan(column) for name, column in self.values.items()}

    def values_of(self, variable: Variable) -> Floats | None:
        """If the table has it, whether or not it is a predictor. If it is not, a bad cell counts as missing."""
        if variable.name in self.values or not has_variable(self.table, variable):
            return self.values.get(variable.name)
        return read_values(self.table, [variable], self.egfr_equation).columns[variable.name]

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
    extra: Sequence[str] = (),
    keep_missing: bool = False,
) -> Cohort:
    """Refuse impossible data, and leave out rows that lack a predictor or an outcome.

    With `keep_missing`, a row stays if enough people lack what it lacks. `extra` are concepts to add as predictors,
    where the table has them for enough people.
    """
    table = read_table(source, columns, recode)
    person = read_persons(table)
    variables = describe_predictors(table, predictors)
    offered = [CONCEPTS[name] for name in extra if has_variable(table, CONCEPTS[name])]
    values = read_values(table, variables + offered, stated_equation(table))
    outcomes = _default_outcomes(table) if outcomes is None else outcomes
    added = _informative(table, offered, values, outcomes, person)
    if unused := [name for name in extra if CONCEPTS[name] not in added]:
        log.warning("Not used, since too few people have a value, or all have the same: %s.", listed(unused))
    variables += added
    values.columns = {each.name: values.columns[each.name] for each in variables}
    values.missing = {each.name: values.missing[each.name] for each in variables}

    cohort, keep = complete_cohort(table, variables, values, outcomes, person, keep_missing=keep_missing)
    kept, numbers = cohort.table, cohort.values
    for position, variable in enumerate(variables):
        if variable.kind == "category" and (variable := describe_variable(kept, variable.name)) != variables[position]:
            variables[position] = variable  # a level may have gone with the rows left out
            numbers |= read_values(kept, [variable]).columns
        if person is not None and variable.name not in CONCEPTS:
            _refuse_rare_levels(kept, variable, numbers[variable.name], person[keep])
    used = stated_equation(kept) if values.other_equation or "egfr" not in numbers else values.egfr_equation
    names = tuple(each.name for each in added)
    return replace(cohort, variables=variables, values=numbers, egfr_equation=used, extra=names)


def _informative(
    table: Table, variables: list[Variable], values: Values, outcomes: Sequence[str], person: Ints | None
) -> list[Variable]:
    events = [read_outcome(table, name).status == 1 for name in outcomes] if variables else []
    columns = [(each, values.columns[each.name]) for each in variables]
    known = [(each, column) for each, column in columns if enough_to_learn_from(~np.isnan(column), events, person)]
    return [each for each, column in known if np.nanmin(column) < np.nanmax(column)]


def _refuse_rare_levels(table: Table, variable: Variable, codes: Floats, person: Ints) -> None:
    """`describe_variable` counts rows, of which one person may have enough."""
    rare = [code for code in range(len(variable.levels)) if count_people(codes == code, person) < FEWEST_IN_LEVEL]
    refuse_rare_category(table, variable.name, np.isin(codes, rare))


def complete_cohort(
    table: Table,
    variables: list[Variable],
    values: Values,
    outcomes: Sequence[str],
    person: Ints | None = None,
    *,
    keep_missing: bool = False,
) -> tuple[Cohort, Bools]:
    """The rows that have every outcome and every value needed, and which they are."""
    refuse_problems(table, values)
    refuse_children(table, values)
    read = {name: read_outcome(table, name) for name in outcomes}
    refuse_contradictions(table, read, person)
    missing, followed = dict(values.missing), np.ones(len(table), bool)
    for outcome in read.values():
        missing |= outcome.blanks(table)
        followed &= ~np.isnan(outcome.time)
    events = [outcome.status == 1 for outcome in read.values()]
    if optional := keep_missing and optional_predictors(values.columns, missing, events, person):
        shares = ", ".join(f"{name} {rough_share(missing.pop(name).sum(), len(table))}" for name in optional)
        log.warning("Kept the rows that lack these, and the model learns to do without them: %s.", shares)
    keep = complete_rows(table, missing)
    cohort = Cohort(
        table.subset(keep),
        variables,
        {name: column[keep] for name, column in values.columns.items()},
        follow_up_of(read, keep, person),
        {column: count_people(rows, person) for column, rows in missing.items() if rows.any()},
        is_simulated(table),
        egfr_equation=None,
        left_out_outcomes=follow_up_of(read, followed & ~keep, person) if (followed & ~keep).any() else {},
    )
    return cohort, keep


def refuse_problems(table: Table, values: Values) -> None:
    """Raise if any cell holds something unusable, naming each column and its rows. Warn of an ACR of 0."""
    if values.problems:
        found = "; ".join(f"{problem.reason} in {table.rows(problem.rows)}" for problem in values.problems)
        fixes = (problem.fix or "correct those cells, or blank them if unknown" for problem in values.problems)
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
    """Of several, the first, to which the others are then converted."""
    stated = stated_equations(table)
    return next((equation for equation in EQUATIONS if equation in stated), None)


def complete_rows(table: Table, missing: Mapping[str, Bools]) -> Bools:
    keep = ~np.logical_or.reduce([np.zeros(len(table), dtype=bool), *missing.values()])
    left_out = {column: int(rows.sum()) for column, rows in missing.items() if rows.any()}
    shares = ", ".join(f"{column} {rough_share(count, len(keep))}" for column, count in left_out.items())
    if not keep.any():
        raise InputError(f"Every row of {table.name} has a missing value ({shares}). Fill them, or use other columns.")
    if left_out:
        log.warning(
            "Left out %s of the rows, for a missing value: %s.", rough_share(int((~keep).sum()), len(keep)), shares
        )
    return np.asarray(keep)
