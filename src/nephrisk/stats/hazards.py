"""Between risks and cause-specific hazards that are constant from one horizon to the next.

Arrays are by cause, horizon and row. A period's hazard is its integral: the rate times the period's length.
"""

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.stats.follow_up import FollowUp

LEAST_FREE = 1e-12  # keeps the hazards finite where the risks reach 1
LEAST_HAZARD, MOST_HAZARD = 1e-6, 100.0  # of a recalibration, whose slope must not hang on a forest's zeros


def hazards_of(risks: Floats) -> Floats:
    """The gain in each cause's risk, over the mean chance of being free of all causes during the period."""
    gains = np.maximum(np.diff(risks, axis=1, prepend=0), 0)
    total = np.diff(-np.log(np.maximum(1 - risks.sum(axis=0), LEAST_FREE)), axis=0, prepend=0)
    return np.asarray(np.maximum(total, 0) * gains / np.maximum(gains.sum(axis=0), 1e-300))


def risks_of(hazards: Floats) -> Floats:
    """The inverse of `hazards_of`."""
    total = hazards.sum(axis=0)
    leaving = np.exp(total - total.cumsum(axis=0)) * -np.expm1(-total)
    return np.asarray(np.minimum((hazards * (leaving / np.maximum(total, 1e-300))).cumsum(axis=1), 1))


def period_shares(horizons: Floats, start: Floats | float, stop: Floats | float) -> Floats:
    """By period and row, the share of the period that lies between two times."""
    low, high = np.r_[0, horizons[:-1]][:, None], horizons[:, None]
    return np.asarray(np.maximum(np.minimum(stop, high) - np.maximum(start, low), 0) / (high - low))


def exposure(
    follow_up: FollowUp, horizons: Floats, total: Floats, window: tuple[Floats, Floats], *, competing_stay: bool
) -> tuple[Bools, Floats]:
    """By period and row: whether cause 1 happens within the window of times, and the share of the period at risk.

    With `competing_stay`, a competing event doesn't end the time at risk. That is Fine and Gray's risk set, whose
    hazard follows from the risk of cause 1 alone.

    Risks say nothing of when in a year the events come. Yet where they are high, late events would add time at risk,
    and a true model would seem too high. So each case counts to the mean time of a case in that year of follow-up,
    under the `total` hazard of all causes.
    """
    time, status, (start, stop) = follow_up.time, follow_up.status, window
    until = np.where((status == 2) & competing_stay, stop, np.minimum(time, stop))
    shares = period_shares(horizons, start, until)
    in_period = np.searchsorted(horizons, time) == np.arange(len(horizons))[:, None]
    events = in_period & (status == 1) & (time > start) & (time <= stop)

    period, row = np.nonzero(events)
    edges, year = np.r_[0, horizons], np.maximum(np.ceil(time[row]), 1)
    low, high, length = np.maximum(edges[period], year - 1), np.minimum(edges[period + 1], year), np.diff(edges)[period]
    hazard = np.clip(total[events] * (high - low) / length, LEAST_HAZARD, MOST_HAZARD)
    shares[events] += (low + (high - low) * (1 / hazard - 1 / np.expm1(hazard)) - time[row]) / length
    return events, shares
