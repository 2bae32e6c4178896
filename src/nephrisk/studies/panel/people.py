"""Who learns the panel and who tests it. Nothing about the first depends on the others' values or outcomes."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.errors import InputError
from nephrisk.stats.follow_up import FollowUp, snap
from nephrisk.stats.scoring import Timeline
from nephrisk.studies.panel.inputs import Descriptions
from nephrisk.tables import Cohort, Table, Values, check_ids, is_simulated
from nephrisk.tables.cohort import complete_cohort, describe_predictors, refuse_copies, stated_equation
from nephrisk.tables.spellings import MISSING, YES_NO, column_key, value_key
from nephrisk.tables.values import read_values
from nephrisk.words import years

TRAINING_SHARE = 0.6
MOST_CANDIDATES = 10_000
EGFR, ACR = CONCEPTS["egfr"], CONCEPTS["acr_mg_g"]
CONTROLS = ("placebo", "control", "usual care", "standard care", "untreated", "none")


@dataclass(frozen=True)
class Arms:
    """A column that tells a trial's two arms apart."""

    column: str
    control: str
    treated: str

    @classmethod
    def of(cls, table: Table, column: str, control: str | None) -> "Arms":
        words, codes = table.words(column)
        given = {words[code] for code in np.unique(codes)}
        levels = sorted(given - MISSING)
        if len(levels) == 1 and "none" in given:  # elsewhere it means a missing value
            levels.append("none")
        problem = f"--treatment needs two arms, and {table.label(column)} has {len(levels):,}"
        if len(levels) < 2:
            raise InputError(f"{problem}. Name another column.")
        cells = np.array(words)[codes]
        rarer = [level for level, _ in Counter(cells[np.isin(cells, levels)]).most_common()[2:]]
        fix = "Correct those cells if they are typos. Otherwise join arms, or remove those rows."
        table.refuse(np.isin(cells, rarer), f"{problem}. It is neither of the two commonest", fix)
        if control is None:
            found = [each for each in levels if each in CONTROLS or YES_NO.get(each) == 0]
        else:
            found = [each for each in levels if each == value_key(control)]
        if len(found) != 1:
            raise InputError(f"Say which arm of {column} is the control: --control {' or --control '.join(levels)}.")
        return cls(column_key(column), found[0], levels[1 - levels.index(found[0])])

    def read(self, table: Table) -> Floats:
        """1 if treated, 0 if not, and NaN if unknown."""
        words, codes = table.words(self.column)
        return np.array([{self.control: 0.0, self.treated: 1.0}.get(word, np.nan) for word in words])[codes]


@dataclass(frozen=True, repr=False)
class Split:
    """A cohort's people whose outcome and arm are known, in two parts. They may lack any candidate."""

    training: Cohort
    held_out: Cohort
    biomarkers: frozenset[str]
    values: dict[Variable, Floats]  # of every row of the file


def split_cohort(
    table: Table,
    outcome: str,
    clinical: Sequence[str],
    biomarkers: Sequence[str],
    seed: int,
    arms: Arms | None,
    descriptions: Descriptions | None = None,
) -> Split:
    if not 0 < len(clinical) + len(biomarkers) <= MOST_CANDIDATES:
        raise InputError(f"Name 1 to {MOST_CANDIDATES:,} candidates, with --clinical a,b and --biomarkers c,d.")
    check_ids(table)
    order = shuffled(table, seed)
    first, second = np.split(order, [round(TRAINING_SHARE * len(order))])
    learning = replace(table.subset(np.sort(first)), name=f"the training 60% of {table.name}")
    # A biomarker's values don't shape its description, so every row is checked at once.
    measured, markers = describe_predictors(learning, clinical), describe_predictors(table, (), biomarkers)
    names = frozenset(each.name for each in markers)
    if twice := [each.name for each in measured if each.name in names]:
        raise InputError(f"{twice[0]} is in both --clinical and --biomarkers. Name it once.")
    variables, stated = (descriptions or Descriptions()).applied(measured + markers, table), stated_equation(learning)
    no_arm = {arms.column: np.isnan(arms.read(table))} if arms else {}
    cohort, values, keep = _read(table, variables, outcome, stated, no_arm)
    position = np.cumsum(keep) - 1
    training, held_out = (cohort.subset(position[rows[keep[rows]]]) for rows in (first, second))
    known = read_values(training.table, [EGFR], stated).egfr_equation if EGFR in variables else stated
    return Split(
        replace(training, simulated=is_simulated(learning), egfr_equation=known),
        replace(held_out, egfr_equation=known, left_out={}),
        names,
        {each: values.columns[each.name] for each in variables},
    )


def read_external(table: Table, variables: list[Variable], outcome: str, equation: Equation | None) -> Cohort:
    check_ids(table)
    return replace(_read(table, variables, outcome, equation, {})[0], egfr_equation=equation)


def _read(
    table: Table, variables: list[Variable], outcome: str, equation: Equation | None, missing: dict[str, Bools]
) -> tuple[Cohort, Values, Bools]:
    """The rows that have the outcome and are not `missing`, every row's values, and which rows those are."""
    values = read_values(table, variables, equation)
    # A level that the training people lack is no mistake in the file, but the panel can't score it.
    own_levels = {each.name for each in variables if each.kind == "category" and each.name not in CONCEPTS}
    values.problems = [each for each in values.problems if each.column not in own_levels]
    values.missing = missing
    cohort, keep = complete_cohort(table, variables, values, [outcome])
    if "id" not in table:
        refuse_copies(cohort)
    return cohort, values, keep


def shuffled(table: Table, seed: int) -> Ints:
    """The rows in an order that follows from the seed and the ids alone; for a row without an id, its position."""
    ids = table.ids()
    labels = [None] * len(table) if ids is None else ids
    texts = (f"{seed} row {at}" if label is None else f"{seed} id {label}" for at, label in enumerate(labels))
    return np.argsort(np.frombuffer(b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in texts), "<u8"))


def until(follow_up: FollowUp, horizon: float) -> FollowUp:
    """Follow-up that ends at the horizon."""
    within = follow_up.time <= snap(horizon)
    return FollowUp(np.minimum(follow_up.time, snap(horizon)), follow_up.status * within)


def refuse_unreached(follow_up: FollowUp, horizon: float, who: str) -> None:
    if not len(follow_up):
        raise InputError(f"No one in {who} has the outcome and the panel’s variables. Fill the blank cells.")
    if not (timeline := Timeline(follow_up)).reaches(horizon):
        raise InputError(
            f"Too few people in {who} are followed to {years(horizon)}. The longest usable horizon is "
            f"{years(timeline.longest_horizon)}. Give a shorter --horizon."
        )


def known_egfr(cohort: Cohort) -> Floats | None:
    """None also if it can't be worked out, as where creatinine is a marker and no one's sex is given."""
    try:
        return cohort.values_of(EGFR)
    except InputError:
        return None
