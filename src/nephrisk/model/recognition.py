"""How a Model knows its training people when they come back, with no id and no checksum of any one person.

Rows are sorted by their date and by a hash of their inputs, and cut into blocks wherever that hash is a multiple of
USUAL_BLOCK. The cuts depend on the rows alone, so a later or corrected extract still has most of the same blocks.
"""

import hashlib

import numpy as np
import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.model.content import ModelContent
from nephrisk.model.parts import TrainingPeople
from nephrisk.model.population import data_end, entry_days, last_day_of, month_of, start_days
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.stats.percentiles import FEWEST_BEYOND
from nephrisk.tables import Table, has_variable, read_values
from nephrisk.tables.outcomes import fingerprint

USUAL_BLOCK, LEAST_BLOCK = 16, 20  # rows; a smaller block's could be guessed from its checksum
MOST_BLOCKS = 150  # for each order of the rows


def training_people(model: ModelContent, table: Table) -> TrainingPeople:
    blocks = [checksum for found in _checksums(model, table.whole) for checksum in sorted(found)[:MOST_BLOCKS]]
    people = TrainingPeople(blocks=tuple(sorted(set(blocks))))
    days = pd.Series(entry_days(table))
    days = (days if (ids := table.ids()) is None else days.groupby(np.asarray(ids)).min()).dropna().sort_values()
    if len(days) <= 2 * FEWEST_BEYOND or not (end := data_end(table, model.outcomes)):
        return people
    return people.replace(months=(month_of(days.iloc[FEWEST_BEYOND]), month_of(days.iloc[-1 - FEWEST_BEYOND]), end))


def after_update(model: ModelContent, table: Table) -> TrainingPeople | None:
    """A Model that is updated on its own people has now learned from the later ones too, and from later follow-up."""
    people = model.origin.training_people
    if not (people and people.months) or seen_years(model, table) is None:
        return people
    old, new = people.months, training_people(model, table).months or people.months
    return people.replace(months=(min(old[0], new[0]), max(old[1], new[1]), max(old[2], new[2])))


def seen_years(model: ModelContent, table: Table) -> Floats | None:
    """How much of each row's follow-up the Model learned from, or None if these are not its people.

    It is negative if none, and infinite where the dates can't say. Once any block is known, everyone who entered in
    the same months as the training people counts as one of them.
    """
    people, everything = model.origin.training_people, np.full(len(table), np.inf)
    if model.origin.fingerprint and model.origin.fingerprint == fingerprint(table):
        return everything
    if people is None or all(found.isdisjoint(people.blocks) for found in _checksums(model, table.whole)):
        return None
    if people.months is None:
        return everything
    first, last, end = people.months
    entered = entry_days(table)
    is_new = (entered <= last_day_of(first) - 31) | (entered > last_day_of(last))
    # The half day keeps rounded times on their side.
    seen = (last_day_of(end) + 0.5 - start_days(table)) / DAYS_PER_YEAR
    return np.where(is_new, -np.inf, np.nan_to_num(seen, nan=np.inf))


def _checksums(model: ModelContent, table: Table) -> list[set[str]]:
    """Of the blocks in order of date, which new entrants leave whole; and in an order that needs no dates."""
    variables = [each.variable for each in model.inputs if has_variable(table, each.variable)]
    columns = read_values(table, variables, model.population.egfr_equation).columns
    hashes = np.zeros(len(table), np.uint64)
    for name in sorted(columns):
        values = np.nan_to_num(columns[name].round(2), nan=np.inf) + 0.0
        hashes = _mixed(hashes ^ values.astype("<f8").view("<u8"))
    return [_block_checksums(hashes[np.lexsort([hashes, start_days(table)])]), _block_checksums(np.sort(hashes))]


def _mixed(x: np.ndarray) -> np.ndarray:
    """SplitMix64's finalizer. It is written out because stored checksums must outlive any library's version."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return x


def _block_checksums(hashes: np.ndarray) -> set[str]:
    blocks = np.split(hashes.astype("<u8"), np.flatnonzero(hashes % np.uint64(USUAL_BLOCK) == 0))
    large = (block for block in blocks if len(block) >= LEAST_BLOCK and len(set(block.tolist())) >= LEAST_BLOCK)
    return {hashlib.sha256(block.tobytes()).hexdigest()[:12] for block in large}
