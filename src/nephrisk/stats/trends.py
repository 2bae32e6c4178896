"""The recent level and slope of a marker that is measured again and again."""

from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Floats, Ints

HALF_LIFE_YEARS, WINDOW_YEARS = 1.0, 3.0
# In years squared: a slope is halved if its results are as telling as two of full weight, 1.4 years apart.
SLOPE_PENALTY = 1.0


class Trend(NamedTuple):
    mean: Floats
    slope: Floats  # a year


def weighted_trend(series: Ints, years: Floats, values: Floats, count: int) -> Trend:
    """For each of `count` series, from its results' `years`, which are 0 for the latest and negative before it.

    A result of the last three years has the weight w = 2^years, and an older one none. The mean is weighted so. The
    slope is a ridge regression's, sum(w dt dy) / (sum(w dt^2) + 1), and so is 0 for a single result. A series with no
    result has NaN for both.
    """
    weights = np.where(years >= -WINDOW_YEARS, np.exp2(years / HALF_LIFE_YEARS), 0)

    def total(each: Floats | float) -> Floats:
        return np.asarray(np.bincount(series, weights * each, count), float)

    weight = np.where((weight := total(1)) > 0, weight, np.nan)
    mean, spread = total(values) / weight, years - (total(years) / weight)[series]
    slope = total(spread * (values - mean[series])) / (total(spread**2) + SLOPE_PENALTY)
    return Trend(mean, np.where(np.isnan(mean), np.nan, slope))
