"""What the compiled kernels share. Importing this loads Numba, which prediction never does."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from nephrisk.arrays import Bools
from nephrisk.stats.links import LOG_LIMIT

F = TypeVar("F", bound=Callable[..., Any])
Flags = NDArray[np.uint8]  # 0 or 1. Multiplying by a bool compiles to a branch, which is slow where it is random

# Sums may be reordered, so that they vectorize. NaN and infinity keep their meaning.
_ARITHMETIC = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}
# Compiled code makes no array, so it need not count references to them, which is slow to compile.
_OPTIONS = {**_ARITHMETIC, "_nrt": False, "no_cfunc_wrapper": True}
_LN2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and let other threads run meanwhile."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # nowhere is writable, so each run compiles afresh
        compiled.enable_caching()
    return cast(F, compiled)


def inner(function: F) -> F:
    """Part of a kernel, compiled once however often it is called."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def inlined(function: F) -> F:
    """Part of a kernel that calls other parts. As `inner`, it would have them all optimized once more."""
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))


@inner
def exponentiate(values: NDArray[np.float64]) -> None:
    """`links.bounded_exp` in place, to 1e-13. The compiler can vectorize this, but not a call to `exp`."""
    for i in range(len(values)):
        x = min(max(values[i], -LOG_LIMIT), LOG_LIMIT)
        power = np.floor(x / _LN2 + 0.5)
        rest = x - power * _LN2
        series = 0.0
        for coefficient in _EXP_SERIES:
            series = series * rest + coefficient
        # Adding 2^52 leaves the whole number in the low bits, from where a shift makes it the exponent.
        bits = np.float64(power + (2.0**52 + 1023)).view(np.int64) << 52
        values[i] = series * np.int64(bits).view(np.float64)


@inner
def uniform(stream: np.uint64, draw: int) -> float:
    """Number `draw` of a random stream, from 0 to under 1 (SplitMix64). No state, so no order to keep."""
    z = stream + np.uint64(draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


def subsample(people: int, size: int, stream: np.uint64) -> Bools:
    """Exactly `size` of `people`, each such set being equally likely."""
    chosen = np.empty(people, bool)
    _choose(chosen, size, stream)
    return chosen


@kernel
def _choose(chosen: Bools, size: int, stream: np.uint64) -> None:
    people = len(chosen)
    share, count = size / people, 0
    for i in range(people):
        chosen[i] = uniform(stream, i) < share
        count += chosen[i]
    draw = people
    while count != size:
        drawn = np.int64(uniform(stream, draw) * people)
        draw += 1
        if chosen[drawn] == (count > size):
            chosen[drawn] = not chosen[drawn]
            count += 1 if chosen[drawn] else -1


def streams(seed: int, key: tuple[int, ...], count: int) -> NDArray[np.uint64]:
    """Independent random streams that depend only on the seed and the key."""
    return np.asarray(np.random.SeedSequence(seed, spawn_key=key).generate_state(count, np.uint64), np.uint64)
