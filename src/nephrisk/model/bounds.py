"""An eGFR that is reported only as a bound, such as ">60", where its exact value would change nothing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.criteria import CKD_EGFR
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model.content import ModelContent
from nephrisk.tables import Table, Values
from nephrisk.tables.columns import stated_equations
from nephrisk.tables.values import EGFR_COLUMNS, IS_A_LIMIT, InvalidCells


def settle_bounds(model: ModelContent, table: Table, values: Values) -> None:
    """Where every eGFR within a bound gets the same risk, or none, one of them stands in for it."""
    if "egfr" in values.columns:
        values.problems = [each for each in _unsettled(model, table, values) if each.rows.any()]


def _unsettled(model: ModelContent, table: Table, values: Values) -> Iterator[InvalidCells]:
    for problem in values.problems:
        if problem.column in EGFR_COLUMNS and problem.reason.endswith(IS_A_LIMIT):
            low, high = _span(table, problem.column)
            settled = problem.rows & _by_own_equation(model, table, problem.column) & _is_settled(model, low, high)
            values.columns["egfr"][settled] = low[settled]
            values.bounds["egfr"] = values.bounds.get("egfr", False) | settled
            values.used.add(problem.column)
            yield replace(problem, rows=problem.rows & ~settled)
        else:
            yield problem


def _by_own_equation(model: ModelContent, table: Table, column: str) -> Bools:
    """A bound by another equation would move when it was converted."""
    own = model.population.egfr_equation
    if own and column == "egfr":
        return np.asarray(~np.any([rows for name, rows in stated_equations(table).items() if name != own], axis=0))
    return np.asarray(own is None or column == f"egfr_{own}")


def _span(table: Table, column: str) -> tuple[Floats, Floats]:
    """The lowest and highest eGFR that each bound allows."""
    least, most = CONCEPTS["egfr"].possible
    value, over = table.try_numbers(column, limits=True)[0], table.begins(column, "[>≥]")  # "<x" is read as x/2
    strict = ~table.begins(column, "([≤≥]|[<>]=)")
    low = np.where(strict & (value == CKD_EGFR - 1), CKD_EGFR, value)  # laboratories write 60 or more as ">59"
    high = np.where(strict, np.nextafter(2 * value, 0), 2 * value)
    return np.where(over, low, least), np.where(over, most, high)


def _is_settled(model: ModelContent, low: Floats, high: Floats) -> Bools:
    def is_flat(stretches: list[tuple[float, float]]) -> Bools:
        return np.asarray(np.all([low <= high, *((high < start) | (end <= low) for start, end in stretches)], axis=0))

    limits = [each for each in model.population.limits if each.input == "egfr"]
    edges = [(edge, edge) for each in limits for pair in each.ranges for edge in pair if edge is not None]
    excluded = np.any([each.excludes(low) for each in limits], axis=0)
    return np.asarray(is_flat(edges) & (excluded | is_flat(model.stretches("egfr"))))
