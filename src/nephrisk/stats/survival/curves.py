"""Kaplan-Meier and Aalen-Johansen curves. At a tied time, events come before censoring."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Floats
from nephrisk.stats.survival.follow_up import FollowUp, snap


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
    """The chance of having had no event, of any cause, by each time in `at`."""
    return RiskSets(FollowUp.checked(time, event)).survival().at(at)


def aalen_johansen(time: ArrayLike, status: ArrayLike, at: ArrayLike, cause: int = 1) -> Floats:
    """The chance of having had `cause`, before any other, by each time in `at`."""
    return RiskSets(FollowUp.checked(time, status).for_cause(cause)).incidence().at(at)
