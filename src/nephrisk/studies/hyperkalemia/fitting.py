"""From the cohort to the chosen regression: the split, the screen and the stepwise selection."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats
from nephrisk.errors import InputError
from nephrisk.stats.logistic.goodness import ChiSquare
from nephrisk.stats.logistic.stepwise import Candidates, Regression
from nephrisk.studies.hyperkalemia.coding import FEWEST_IN_LEVEL, CodedPredictor, code, design, positions
from nephrisk.studies.hyperkalemia.predictors import (
    DEMOGRAPHICS,
    GROUPS,
    NOT_GIVEN,
    OUTCOME,
    PREDICTORS,
    ClaimsPredictor,
    category,
)
from nephrisk.tables import Table, read_table, read_values
from nephrisk.tables.variables import MOST_LEVELS
from nephrisk.words import heading

SCREEN, ENTER, LEAVE = 0.05, 0.01, 0.10
FEWEST_EVENTS = 2 * FEWEST_IN_LEVEL


@dataclass(frozen=True, repr=False)
class Halves:
    """The cohort, with the regression's candidates in the half that is not `held_out`."""

    table: Table
    outcome: Bools
    held_out: Bools
    values: dict[str, Floats]
    coded: dict[str, CodedPredictor]

    @cached_property
    def usable(self) -> list[CodedPredictor]:
        return [each for each in self.coded.values() if not each.unusable]

    @cached_property
    def candidates(self) -> Candidates:
        rows = ~self.held_out
        return Candidates(design(self.usable, self.values, rows), self.outcome[rows], positions(self.usable))

    @cached_property
    def screen(self) -> dict[str, ChiSquare]:
        """Each usable predictor's test on its own."""
        return self.candidates.score_tests(self.candidates.fit([]), list(self.candidates.variables))

    def select(self, groups: Collection[str] = GROUPS) -> Regression:
        passed = [name for name, test in self.screen.items() if test.p_value <= SCREEN]
        own = [name for name in passed if self.coded[name].predictor.group in groups]
        return self.candidates.stepwise(own, enter=ENTER, leave=LEAVE)


def split(members: pd.DataFrame, person_columns: Sequence[str], rng: np.random.Generator) -> Halves:
    """Each half gets half of the cases and half of the others. `members` is in the order of their ids."""
    outcome = members[OUTCOME].to_numpy(bool)
    _require_events(outcome)
    held_out = np.zeros(len(outcome), bool)
    for own in (outcome, ~outcome):
        held_out[rng.permutation(np.flatnonzero(own))[: own.sum() // 2]] = True

    extra = [_person_predictor(name, members[name]) for name in person_columns]
    known = {
        each.name: members[each.name].where(members[each.name].isin(each.variable.levels), NOT_GIVEN) for each in extra
    }
    table = read_table(members.assign(**known))
    predictors = sorted([*PREDICTORS, *extra], key=lambda each: GROUPS.index(each.group))
    values = read_values(table, [each.variable for each in predictors]).columns
    coded = {each.name: code(each, values[each.name][~held_out], outcome[~held_out]) for each in predictors}
    return Halves(table, outcome, held_out, values, coded)


def separating(halves: Halves, chosen: Regression) -> list[str]:
    """The predictors that were left out, or had levels pooled, because some value has only cases or none."""
    names = [name for name, each in halves.coded.items() if each.separates]
    return names + [step.variable for step in chosen.steps if step.action == "separates"]


def _require_events(outcome: Bools) -> None:
    if not len(outcome):
        raise InputError(
            "Nobody is in the cohort. `nephrisk cohort --study hyperkalemia` shows who was left out at each step."
        )
    if not outcome.any():
        raise InputError(
            "Nobody in the cohort has hyperkalemia in the prediction year, so there is nothing to learn from. Check "
            "that the records have that year's potassium results and diagnoses, or use more members."
        )
    if min(outcome.sum(), (~outcome).sum()) < FEWEST_EVENTS:
        raise InputError(
            f"A model needs at least {FEWEST_EVENTS} members with hyperkalemia in the prediction year, and as many "
            "without, and a sound one needs several hundred. Use more members."
        )


def _person_predictor(name: str, column: "pd.Series[str]") -> ClaimsPredictor:
    """The Model lists the levels, and a rare one could name a member, so it counts as not given."""
    people = Counter(column)
    if len(people) > MOST_LEVELS + 1:
        raise InputError(
            f"{name} in persons has {len(people):,} different values, and a predictor may have {MOST_LEVELS}. Put "
            "them into bands or larger groups, or leave it out of --person-columns."
        )
    levels = sorted(level for level, count in people.items() if count >= FEWEST_IN_LEVEL and level != NOT_GIVEN)
    return ClaimsPredictor(category(name, heading(name), *levels, NOT_GIVEN), DEMOGRAPHICS)
