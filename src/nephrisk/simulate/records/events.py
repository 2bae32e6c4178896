"""Days in people's lives, and the chance that belongs to each."""

from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.records.history import ranges

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Events:
    """Who, as a position in the population, and on which day, counted from ENTRY_START.

    A random number here is a hash of the seed, the person, the day and the name of its purpose. With one stream of
    numbers, a later event would change how many are used, and so change what is drawn for earlier days.
    """

    seed: int
    person: Ints
    day: Ints

    def __len__(self) -> int:
        return len(self.day)

    def __getitem__(self, chosen: Bools | Ints) -> "Events":
        return Events(self.seed, self.person[chosen], self.day[chosen])

    def on(self, day: Ints) -> "Events":
        return Events(self.seed, self.person, day)

    def repeated(self, times: Ints, every: int) -> "Events":
        """Each event as a series, `every` days apart."""
        series, step = ranges(0, times)
        return Events(self.seed, self.person[series], self.day[series] + every * step)

    def uniform(self, purpose: str) -> Floats:
        """Between 0 and 1, and never either."""
        bits = _mixed(self._key + np.uint64(crc32(purpose.encode()) * _GOLDEN_RATIO % 2**64))
        return np.asarray(((bits >> 12).view(np.int64) + 0.5) * 2.0**-52)

    def normal(self, purpose: str) -> Floats:
        return np.asarray(ndtri(self.uniform(purpose)))

    def exponential(self, purpose: str) -> Floats:
        return np.asarray(-np.log(self.uniform(purpose)))

    def integers(self, purpose: str, below: int) -> Ints:
        return (below * self.uniform(purpose)).astype(np.int64)

    def choice(self, purpose: str, shares: list[float]) -> Ints:
        """A position in `shares`."""
        return np.searchsorted(np.cumsum(shares)[:-1], self.uniform(purpose))

    def chance(self, purpose: str, share: Floats | float) -> Bools:
        return self.uniform(purpose) < share

    def some(self, purpose: str, share: Floats | float) -> "Events":
        return self[self.chance(purpose, share)]

    @cached_property
    def _key(self) -> NDArray[np.uint64]:
        return _mixed(_mixed(((self.person << 32) + self.day).view(np.uint64)) + np.uint64(self.seed))


def joined(*parts: Events) -> Events:
    return Events(parts[0].seed, np.concatenate([p.person for p in parts]), np.concatenate([p.day for p in parts]))


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finalizer, in place: each bit of the result depends on every bit given."""
    bits ^= bits >> 30
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> 27
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> 31
    return bits
