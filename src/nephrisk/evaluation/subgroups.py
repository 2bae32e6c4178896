"""Who is tested: their outcomes, their characteristics, and the groups that they fall into."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.stages import ALBUMINURIA_CATEGORIES, STAGES, albuminuria_category, stage
from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.errors import InputError
from nephrisk.evaluation.columns import FEWEST_IN_GROUP, MOST_GROUPS, TABLE_1, optional_values, unchecked_columns
from nephrisk.stats.follow_up import FollowUp
from nephrisk.tables import Table, column_key, is_simulated
from nephrisk.tables.columns import spellings
from nephrisk.tables.outcomes import outcome_columns
from nephrisk.tables.persons import SINCE_INDEX, landmark_column, landmark_years, years_since_index
from nephrisk.words import in_sentence

log = logging.getLogger(__name__)

DESCRIBED = ("age", "sex", "egfr", "acr_mg_g", "diabetes", "cvd")
AGE_CUTS = (65, 75, 85)
AGE_BANDS = ("under 65", "65 to 74", "75 to 84", "85 or over")
SINCE_ENTRY = "years since entry"
TIME_SINCE_ENTRY = Variable(SINCE_INDEX, "Time since entry", unit="years")
ENTRY_CUTS = (0.99, 2.99, 4.99)  # an anniversary may fall just short of a whole number of years
ENTRY_BANDS = ("under 1", "1 to 2", "3 to 4", "5 or more")
ALWAYS_CHECKED = ("sex", "age", "stage", SINCE_ENTRY)
# Columns of numbers that stand for their usual bands.
_BANDS = {"egfr": "stage", "ckd_stage": "stage", "acr_mg_g": "albuminuria", "log_acr": "albuminuria"}
_BANDS[SINCE_INDEX] = SINCE_ENTRY


@dataclass(frozen=True)
class Grouping:
    """A division of everyone into groups. `codes` holds each row's position in `levels`."""

    name: str
    levels: tuple[str, ...]
    codes: Ints

    @classmethod
    def of(cls, name: str, levels: Sequence[str], codes: Floats | Ints, missing: Bools) -> "Grouping":
        return cls(name, (*levels, "(missing)"), np.where(missing, len(levels), codes).astype(np.int16))

    @classmethod
    def by(cls, variable: Variable, column: Floats) -> "Grouping":
        """The levels of a category or a yes/no."""
        return cls.of(variable.name, variable.choices, column, np.isnan(column))

    def groups(self) -> dict[str, Bools]:
        """Who is in each group that has anyone, by the group's name in the tables."""
        return {f"{self.name}: {self.levels[code]}": self.codes == code for code in np.unique(self.codes)}


@dataclass(frozen=True, repr=False)
class People:
    """`values` may hold NaN. `left_out` counts those who are not among them, by reason."""

    outcomes: dict[str, FollowUp]
    values: dict[Variable, Floats]
    bands: dict[str, Grouping]  # of age, stage, albuminuria and time since entry, where known
    groupings: list[Grouping]  # those to check
    left_out: dict[str, int]
    simulated: bool
    described: dict[Variable, Floats] = field(default_factory=dict)  # further values, only for the baseline table
    unchecked: tuple[str, ...] = ()  # the columns that could have made further groupings
    left_out_outcomes: Mapping[str, FollowUp] = field(default_factory=dict)  # of the rows left out, where known

    def __len__(self) -> int:
        """The number of rows."""
        return len(next(iter(self.outcomes.values())))

    @property
    def person(self) -> Ints | None:
        """The person of each row, or None if each row is one person."""
        return next(iter(self.outcomes.values())).person

    def count(self, rows: Bools | None = None) -> int:
        """The number of people who have any of these rows, or any row at all."""
        return next(iter(self.outcomes.values())).people(rows)

    def count_by(self, codes: Ints, levels: int = 0) -> Ints:
        """For each code from 0, the number of people who have a row with it."""
        return people_by(codes, self.person, levels)

    def cells(self, *bands: str) -> list[tuple[dict[str, str], Bools]]:
        """The levels and the rows of each combination of these bands that has anyone. None if a band is unknown."""
        if not self.bands.keys() >= set(bands):
            return []
        chosen = [self.bands[name] for name in bands]
        groups = [[(each.levels[code], each.codes == code) for code in np.unique(each.codes)] for each in chosen]
        found = (zip(*each, strict=True) for each in product(*groups))
        cells = ((dict(zip(bands, levels, strict=True)), np.all(masks, axis=0)) for levels, masks in found)
        return [(levels, inside) for levels, inside in cells if inside.any()]

    def subset(self, keep: Bools, reason: str) -> "People":
        return replace(
            self,
            outcomes={name: follow_up[keep] for name, follow_up in self.outcomes.items()},
            values={variable: column[keep] for variable, column in self.values.items()},
            described={variable: column[keep] for variable, column in self.described.items()},
            left_out_outcomes={},
            bands={name: replace(each, codes=each.codes[keep]) for name, each in self.bands.items()},
            groupings=[replace(each, codes=each.codes[keep]) for each in self.groupings],
            left_out=self.left_out | ({} if keep.all() else {reason: self.count(~keep)}),
        )


def group_words(group: str, colon: str = ": ") -> str:
    """A group's name in the tables, for a reader: "acr_mg_g: missing" is "ACR: missing"."""
    name, found, level = group.partition(": ")
    return (in_sentence(CONCEPTS[name].label) if name in CONCEPTS else name) + (colon + level if found else "")


def describe_people(
    table: Table,
    outcomes: dict[str, FollowUp],
    inputs: Mapping[Variable, Floats],
    by: Sequence[str],
    left_out: dict[str, int],
    left_out_outcomes: Mapping[str, FollowUp] | None = None,
) -> People:
    """The table's people, in the groups that are always checked where it shows them, and by each column in `by`.

    Those are of sex, age band, stage, time since entry and site, and of whether each input is missing.
    """
    values, person = _characteristics(table, inputs), next(iter(outcomes.values())).person
    if all(each.name != SINCE_INDEX for each in values) and (since := _since_entry(table, person)) is not None:
        values[TIME_SINCE_ENTRY] = since
    columns = {variable.name: column for variable, column in values.items()}
    bands = _bands(columns)
    known = bands | {
        variable.name: Grouping.by(variable, column) for variable, column in values.items() if variable.kind != "number"
    }
    usual = [known[name] for name in ALWAYS_CHECKED if name in known] + _by_missing(inputs)
    if "site" in table:
        try:
            usual.append(column_grouping(table, "site", person))
        except InputError as error:
            log.warning("Sites are not checked. %s", error)
    groupings = {each.name: each for each in usual if each.codes.min() < each.codes.max()}
    for name in map(column_key, by):
        ours = known.get(_BANDS.get(name, name))
        is_ours = name not in table or table.find(name) in columns
        grouping = ours if ours and is_ours else column_grouping(table, name, person)
        groupings[grouping.name] = grouping
    others = optional_values(table, (each for each in TABLE_1 if each.name not in columns))
    # A test with few distinct results, such as a dipstick, is still a measurement.
    numbers = [name for each in values if each.kind == "number" for name in spellings(each)]
    return People(
        outcomes,
        values,
        bands,
        list(groupings.values()),
        left_out,
        is_simulated(table),
        described={variable: column for variable, column in others.items() if not np.isnan(column).all()},
        unchecked=unchecked_columns(table, [*groupings, *numbers, *spellings(CONCEPTS["sex"])]),
        left_out_outcomes=left_out_outcomes or {},
    )


def _since_entry(table: Table, person: Ints | None) -> Floats | None:
    """Without an index date, a person enters at their first landmark."""
    years = years_since_index(table)
    if years is None and person is not None and landmark_column(table):
        landmarks = pd.Series(landmark_years(table))
        return (landmarks - landmarks.groupby(person).transform("min")).to_numpy()
    return years


def _by_missing(inputs: Mapping[Variable, Floats]) -> list[Grouping]:
    """Of inputs that are always missing together, the first stands for all."""
    groupings: list[Grouping] = []
    for variable, column in inputs.items():
        missing = np.isnan(column)
        if missing.any() and not any(np.array_equal(missing, each.codes) for each in groupings):
            groupings.append(Grouping(variable.name, ("known", "missing"), missing.astype(np.int16)))
    return groupings


def column_grouping(table: Table, name: str, person: Ints | None = None) -> Grouping:
    """A group for each of a column's values. Rare values are pooled, since one could name a patient."""
    codes, found = pd.factorize(table.text(name))
    name = str(table.find(name))
    if name == table.find("id") or any(name in map(table.find, columns) for columns in outcome_columns(table).values()):
        raise InputError(f"{name} is an outcome or an id, so it can't define groups. Use something known at entry.")
    if len(found) > MOST_GROUPS:
        raise InputError(
            f"{name} in {table.name} has {len(found):,} different values, and a column of groups may have "
            f"{MOST_GROUPS}. Put them into bands or larger groups first."
        )
    rare = people_by(codes + 1, person, len(found) + 1)[1:] < FEWEST_IN_GROUP
    levels = sorted(found[~rare], key=_natural_order)
    positions = [len(levels) if is_rare else levels.index(level) for level, is_rare in zip(found, rare, strict=True)]
    return Grouping.of(name, [*levels, "(rare values)"], np.array([*positions, 0])[codes], codes < 0)


def people_by(codes: Ints, person: Ints | None, levels: int) -> Ints:
    if person is not None:
        width = int(codes.max()) + 1
        codes = pd.unique(person.astype(np.int64) * width + codes) % width
    return np.bincount(codes, minlength=levels)


def _natural_order(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.casefold())


def _characteristics(table: Table, inputs: Mapping[Variable, Floats]) -> dict[Variable, Floats]:
    """The usual characteristics and then the models' other inputs. A column that no model uses stops nothing."""
    named = {variable.name: (variable, column) for variable, column in inputs.items()}
    read = optional_values(table, (CONCEPTS[name] for name in DESCRIBED if name not in named))
    known = {variable.name: (variable, column) for variable, column in read.items()} | named
    return dict(known[name] for name in dict.fromkeys([*DESCRIBED, *named]) if name in known)


def stages(egfr: Floats) -> Grouping:
    return Grouping.of("stage", STAGES[::-1], len(STAGES) - 1 - stage(egfr), np.isnan(egfr))


def _bands(columns: Mapping[str, Floats]) -> dict[str, Grouping]:
    bands = []
    if (age := columns.get("age")) is not None:
        bands.append(Grouping.of("age", AGE_BANDS, np.searchsorted(AGE_CUTS, age, side="right"), np.isnan(age)))
    if (egfr := columns.get("egfr")) is not None:
        bands.append(stages(egfr))
    if (acr := columns.get("acr_mg_g")) is not None:
        bands.append(Grouping.of("albuminuria", ALBUMINURIA_CATEGORIES, albuminuria_category(acr), np.isnan(acr)))
    if (since := columns.get(SINCE_INDEX)) is not None:
        bands.append(Grouping.of(SINCE_ENTRY, ENTRY_BANDS, np.searchsorted(ENTRY_CUTS, since), np.isnan(since)))
    return {each.name: each for each in bands}
