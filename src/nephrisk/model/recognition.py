"""How a Model knows its training people when they come back, with no id and no checksum of any one person.

Rows are sorted by their date and by a hash of their inputs, and cut into blocks wherever that hash is a multiple of
USUAL_BLOCK. The cuts depend on the rows alone, so a later or corrected extract still has most of the same blocks.

A sample, or a mixture with strangers, has none of those blocks. So each row's hash also puts it in a group and casts a
vote, and each group's majority is stored. A training row agrees with its group five times in eight, and a stranger
four times in eight. That says next to nothing of one person, but is plain in a thousand.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.model.content import ModelContent
from nephrisk.model.parts import TrainingPeople
from nephrisk.model.population import data_end, entry_days, last_day_of, month_of, start_days
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.stats.percentiles import FEWEST_BEYOND
from nephrisk.tables import Table, has_variable, read_outcome, read_values
from nephrisk.tables.outcomes import fingerprint, outcome_columns

USUAL_BLOCK, LEAST_BLOCK = 16, 20  # rows; a smaller block's could be guessed from its checksum
MOST_BLOCKS = 150  # for each order of the rows
VOTERS = 10  # rows in a group, on average
STANDARD_ERRORS = 4.5  # by which agreement must lead; strangers' does so once in 300,000 tables
# If 1% of the keys repeat, about 2% of strangers have a training row's, and lead by a quarter of that.
LEAST_DISTINCT, CHANCE_LEAD = 0.99, 0.005


def training_people(model: ModelContent, table: Table) -> TrainingPeople:
    rows = _Rows(model, table.whole)
    blocks = [checksum for found in rows.checksums for checksum in sorted(found)[:MOST_BLOCKS]]
    people = TrainingPeople(blocks=tuple(sorted(set(blocks))), votes=tuple(map(_votes, rows.keys)))
    days = pd.Series(entry_days(table))
    days = (days if (ids := table.ids()) is None else days.groupby(np.asarray(ids)).min()).dropna().sort_values()
    if len(days) <= 2 * FEWEST_BEYOND or not (end := data_end(table, model.outcomes)):
        return people
    return people.replace(months=(month_of(days.iloc[FEWEST_BEYOND]), month_of(days.iloc[-1 - FEWEST_BEYOND]), end))


def seen_years(model: ModelContent, table: Table, *, refitting: bool = False) -> Floats | None:
    """How much of each row's follow-up the Model learned from, or None if these are not its people.

    It is negative if none, and infinite where the dates can't say. Once some are known, everyone who entered in the
    same months as the training people counts as one of them. `refitting` a recalibration replaces it, so its people
    count only if they are also the training people.
    """
    origin, rows = model.origin, _Rows(model, table.whole)
    if origin.fingerprint and origin.fingerprint == fingerprint(table):
        return np.full(len(table), np.inf)
    known = [origin.training_people] if origin.training_people and rows.are(origin.training_people) else []
    if known or not refitting:
        known += filter(rows.are, origin.recalibration_people)
    return np.max([_seen_years(people, table) for people in known], axis=0) if known else None


def _seen_years(people: TrainingPeople, table: Table) -> Floats:
    if people.months is None:
        return np.full(len(table), np.inf)
    first, last, end = people.months
    entered = entry_days(table)
    is_new = (entered <= last_day_of(first) - 31) | (entered > last_day_of(last))
    # The half day keeps rounded times on their side.
    seen = (last_day_of(end) + 0.5 - start_days(table)) / DAYS_PER_YEAR
    return np.where(is_new, -np.inf, np.nan_to_num(seen, nan=np.inf))


@dataclass(frozen=True)
class _Rows:
    model: ModelContent
    table: Table

    @cached_property
    def hashes(self) -> np.ndarray:
        variables = [each.variable for each in self.model.inputs if has_variable(self.table, each.variable)]
        columns = read_values(self.table, variables, self.model.population.egfr_equation).columns
        return reduce(_hashed, (columns[name] for name in sorted(columns)), np.zeros(len(self.table), np.uint64))

    @cached_property
    def checksums(self) -> list[set[str]]:
        """Of the blocks in order of date, which new entrants leave whole; and in an order that needs no dates."""
        by_date = self.hashes[np.lexsort([self.hashes, start_days(self.table)])]
        return [_block_checksums(by_date), _block_checksums(np.sort(self.hashes))]

    @cached_property
    def keys(self) -> list[np.ndarray]:
        """Strangers may share their inputs, so each row's go with its date, and again with its time of follow-up."""
        outcomes = sorted(set(self.model.outcomes).intersection(outcome_columns(self.table)))
        times = read_outcome(self.table, outcomes[0]).time if outcomes else np.zeros(len(self.table))
        return [_hashed(self.hashes, start_days(self.table)), _hashed(self.hashes, times)]

    def are(self, people: TrainingPeople) -> bool:
        shares_block = any(not found.isdisjoint(people.blocks) for found in self.checksums)
        return shares_block or any(map(_agree, people.votes, self.keys))


def _hashed(hashes: np.ndarray, column: Floats) -> np.ndarray:
    values = np.nan_to_num(column.round(2), nan=np.inf) + 0.0
    return _mixed(hashes ^ values.astype("<f8").view("<u8"))


def _ballots(keys: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct key's group, and its vote of 1 or -1."""
    group, vote = np.divmod((np.unique(keys) % np.uint64(2 * groups)).astype(int), 2)
    return group, 2 * vote - 1


def _votes(keys: np.ndarray) -> str:
    """Each group's majority, as hexadecimal bits. There are none if strangers would often have the same keys."""
    groups = 8 * (len(keys) // (8 * VOTERS))
    if not groups or len(np.unique(keys)) < LEAST_DISTINCT * len(keys):
        return ""
    return np.packbits(np.bincount(*_ballots(keys, groups), groups) > 0).tobytes().hex()


def _agree(votes: str, keys: np.ndarray) -> bool:
    if not votes:
        return False
    majorities = np.unpackbits(np.frombuffer(bytes.fromhex(votes), np.uint8)).astype(int) * 2 - 1
    group, vote = _ballots(keys, len(majorities))
    return bool(majorities[group] @ vote > STANDARD_ERRORS * np.sqrt(len(vote)) + CHANCE_LEAD * len(vote))


def _mixed(x: np.ndarray) -> np.ndarray:
    """SplitMix64's finalizer. It is written out because stored checksums must outlive any library's version."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return x


def _block_checksums(hashes: np.ndarray) -> set[str]:
    blocks = np.split(hashes.astype("<u8"), np.flatnonzero(hashes % np.uint64(USUAL_BLOCK) == 0))
    large = (block for block in blocks if len(block) >= LEAST_BLOCK and len(set(block.tolist())) >= LEAST_BLOCK)
    return {hashlib.sha256(block.tobytes()).hexdigest()[:12] for block in large}
