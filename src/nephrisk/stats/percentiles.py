"""Rounded percentiles: the only summaries of a column's values that a stored model holds.

`person` numbers each value's person, if some have several. Rows weigh equally, but the extremes are of people.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Floats, Ints

FEWEST_BEYOND = 5  # people on each side of a percentile, so that it is no one's extreme value


def round_to_spread(values: Floats, spread: float, how: np.ufunc = np.rint) -> Floats:
    """To a step of 1, 2 or 5 times a power of ten, near a fiftieth of the spread."""
    if spread <= 0:
        return np.array([float(f"{value:.2g}") for value in values])
    power = math.floor(math.log10(spread / 50))
    step = max(size for size in (1, 2, 5) if size == 1 or size * 10.0**power <= spread / 50) * 10.0**power
    return np.array([round(float(count * step), -power) + 0.0 for count in how(np.round(values / step, 6))])


def _margin(people: int) -> float:
    return min(FEWEST_BEYOND / max(people - 1, 1), 0.25)


def _percentiles(
    values: Floats, shares: ArrayLike, person: Ints | None, distinct: bool = False
) -> tuple[Floats, float]:
    among = np.unique(values) if distinct else values
    margin = _margin(len(among))
    found = np.quantile(among, np.clip(np.r_[0.05, 0.95, 0, 1, shares], margin, 1 - margin))
    if person is not None:
        highest = np.full((2, person.max() + 1), -np.inf)
        np.maximum.at(highest[0], person, -values)
        np.maximum.at(highest[1], person, values)
        highest = highest[:, np.bincount(person) > 0]
        negated_low, high = np.quantile(highest, 1 - _margin(highest.shape[1]), axis=1)
        found = np.clip(found, -negated_low, high)
    return found[4:], float(found[1] - found[0] or found[3] - found[2])


def rounded_percentiles(
    values: Floats, shares: ArrayLike, person: Ints | None = None, *, distinct: bool = False
) -> Floats:
    """With `distinct`, each value counts once, however many rows have it."""
    found, spread = _percentiles(values, shares, person, distinct)
    if values.min() < 0 or spread <= 0:
        return round_to_spread(found, spread)
    # The low values of a skewed column keep a digit or two, or they would all become 0.
    return np.array([round_to_spread(np.array([value]), min(spread, 10 * value))[0] for value in found])


def rounded_range(values: Floats, person: Ints | None = None) -> tuple[float, float]:
    """The 0.1st to the 99.9th percentile, rounded outward."""
    ends, spread = _percentiles(values, [0.001, 0.999], person)
    # On the scale of the whole range, so that the long tail of a skewed column is rounded coarsely too.
    low = round_to_spread(ends[:1], spread, np.floor)
    high = round_to_spread(ends[1:], float(ends[1] - ends[0]), np.ceil)
    return float(low[0]), float(high[0])
