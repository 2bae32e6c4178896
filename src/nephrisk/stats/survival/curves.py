"""Kaplan-Meier and Aalen-Johansen curves. At a tied time, events come before censoring."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Floats
from nephrisk.stats.follow_up import FollowUp, check_follow_up, check_times, snap


@dataclass(frozen=True)
class Steps:
    """A step function. `values` starts with its value before the first of `times`."""

    times: Floats
    values: Floats

    def at(self, times: ArrayLike) -> Floats:
        return self.values[np.searchsorted(self.times, snap(times), side="right")]

    def just_before(self, times: ArrayLike) -> Floats:
        return self.values[np.searchsorted(self.times, snap(times), side="left")]


class RiskSets:
    """Who is at risk, and who leaves and why, at each distinct time."""

    def __init__(self, follow_up: FollowUp) -> None:
        self.times, self.position, leaving = np.unique(follow_up.time, return_inverse=True, return_counts=True)
        self.at_risk = np.cumsum(leaving[::-1])[::-1]
        self._status = follow_up.status
        self.censored = self.count(0)
        self.events = leaving - self.censored

    def count(self, status: int) -> Floats:
        return np.bincount(self.position, self._status == status).astype(float)

    def survival(self) -> Steps:
        return Steps(self.times, np.cumprod(np.r_[1.0, 1 - self.events / self.at_risk], dtype=float))

    def incidence(self, cause: int = 1) -> Steps:
        gains = self.survival().values[:-1] * self.count(cause) / self.at_risk
        return Steps(self.times, np.cumsum(np.r_[0.0, gains]))

    def censoring(self) -> Steps:
        """The reverse Kaplan-Meier curve, G: the chance of being uncensored."""
        exposed = np.maximum(self.at_risk - self.events, 1)
        return Steps(self.times, np.cumprod(np.r_[1.0, 1 - self.censored / exposed], dtype=float))


def kaplan_meier(time: ArrayLike, event: ArrayLike, at: ArrayLike) -> Floats:
    """The Kaplan-Meier estimate of survival: the chance of no event, of any cause, by each time in `at`.

    This is survival, not risk: it falls from 1. For a risk, which rises from 0, use `aalen_johansen`. With competing
    events, 1 - S of one cause with the others censored would overstate that risk.

    S(t) is the product, over event times s ≤ t, of 1 - events(s) / at risk(s). Someone censored at s is at risk at s.
    Past the longest follow-up, the last value is carried forward (Kaplan and Meier, J Am Stat Assoc 1958).

    Args:
        time: Each row's time to the event or to censoring, 0 or more.
        event: 0 or False for censoring. Any other whole number is an event.
        at: Times in the same unit, in any order. The result has their shape.
    """
    return RiskSets(check_follow_up(time, event)).survival().at(check_times(at))


def aalen_johansen(time: ArrayLike, status: ArrayLike, at: ArrayLike, cause: int = 1) -> Floats:
    """The Aalen-Johansen estimate of cumulative incidence: the chance of `cause`, before any other, by each time.

    This is a risk, which rises from 0, whereas `kaplan_meier` returns survival, which falls from 1.

    F(t) is the sum, over times s ≤ t, of S(s-) × events of that cause(s) / at risk(s), where S is `kaplan_meier` for
    all causes together. With one cause it is 1 - S. Past the longest follow-up, the last value is carried forward
    (Aalen and Johansen, Scand J Stat 1978;5:141).

    Args:
        time: Each row's time to the first event or to censoring, 0 or more.
        status: 0 for censoring, else the cause, from 1.
        at: Times in the same unit, in any order. The result has their shape.
        cause: The status whose incidence is wanted. All others compete with it.
    """
    return RiskSets(check_follow_up(time, status).for_cause(cause)).incidence().at(check_times(at))
