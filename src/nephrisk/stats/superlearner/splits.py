"""The subsamples of people that all learners share. Each follows from the seed and its number, so none is stored."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Bools, Ints
from nephrisk.stats.compiled import streams, subsample
from nephrisk.stats.person_index import PersonIndex

TRAINING_SHARE = 0.632


class Split(NamedTuple):
    """Of rows. All of a person's rows are on one side."""

    train: Bools
    left_out: Ints
    seed: int  # for the learner's own randomness


def training_size(people: int) -> int:
    return min(round(TRAINING_SHARE * people), people - 1)


def split(people: PersonIndex, seed: int, number: int) -> Split:
    stream, learner_seed = streams(seed, (number,), 2)
    train = people.by_row(subsample(people.count, training_size(people.count), stream))
    return Split(train, np.flatnonzero(~train), int(learner_seed))


def times_left_out(people: int, seed: int, lengths: Iterable[int]) -> dict[int, Ints]:
    """How often the first so many splits leave each person out."""
    wanted, counts = set(lengths), np.zeros(people, np.int32)
    found: dict[int, Ints] = {}
    for number in range(max(wanted, default=0)):
        counts += ~subsample(people, training_size(people), streams(seed, (number,), 1)[0])
        if number + 1 in wanted:
            found[number + 1] = counts.copy()
    return found
