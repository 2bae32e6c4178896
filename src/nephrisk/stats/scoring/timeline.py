"""Rows in order of time, in which a censoring-weighted mean and its influence function take two running sums."""

import math
from functools import cached_property

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.follow_up import FollowUp, snap
from nephrisk.stats.scoring.estimate import Estimate

# Where the chance of being uncensored is lower, a few people's weights would decide every score.
LEAST_UNCENSORED = 0.05


class Timeline:
    """Follow-up sorted by time, with events before censoring. `order` holds each row's position as given.

    Tied censorings are taken one at a time, which changes neither the reverse Kaplan-Meier curve G nor its influence.
    """

    def __init__(self, follow_up: FollowUp) -> None:
        # The bits of times that are 0 or more sort as the times do, and the sign's bit makes room for the status.
        self.order = np.argsort(follow_up.time.view(np.uint64) << 1 | (follow_up.status == 0))
        self.follow_up = follow_up[self.order]
        self.at_risk = np.arange(len(follow_up), 0, -1, dtype=float)
        self.hazard = (self.follow_up.status == 0) / self.at_risk
        self.uncensored = np.cumprod(np.r_[1.0, 1 - self.hazard])  # G on reaching each row
        self._reach = float(self.follow_up.time[np.count_nonzero(self.uncensored[:-1] >= LEAST_UNCENSORED) - 1])

    @cached_property
    def person(self) -> Ints | None:
        """Each row's person, numbered from 0 without gaps. None if each row is one person."""
        person = self.follow_up.person
        return None if person is None else (np.cumsum(np.bincount(person) > 0) - 1)[person]

    def reaches(self, horizon: float) -> bool:
        """Whether someone is still followed then, with G at or above LEAST_UNCENSORED just before it."""
        return float(snap(horizon)) <= self._reach

    @property
    def longest_horizon(self) -> float:
        """The last that it reaches, rounded down so as not to be a patient's exact time."""
        return math.floor(self._reach * 10) / 10

    def at(self, horizon: float) -> "Outcomes":
        return Outcomes(self, float(snap(horizon)))


class Outcomes:
    """What is known at a horizon, in the timeline's order.

    `weights` are 1/G(T-) after any event by the horizon t, 1/G(t-) if known event-free at t, else 0. `cases` holds
    them for those with cause 1 by the horizon, and `controls` for all others, including those with a competing event.

    Arrays are by row, and rows weigh equally. `people`, `events` and `non_events` count the people who have any row,
    any case and any control, so that someone with several rows may be among both of the last two.
    """

    def __init__(self, timeline: Timeline, horizon: float) -> None:
        follow_up = timeline.follow_up
        time, status = follow_up.time, follow_up.status
        self._timeline = timeline
        self._before = before = int(np.searchsorted(time, horizon))
        self.rows, self.people = len(time), follow_up.people()
        self.person = timeline.person
        self.uncensored = float(timeline.uncensored[before])
        self.reached = timeline.reaches(horizon)
        self.weights = np.empty(self.rows)
        np.divide(status[:before] > 0, timeline.uncensored[:before], out=self.weights[:before])
        self.weights[before:] = 1 / self.uncensored if before < self.rows else 0
        self.is_case = (status == 1) & (time <= horizon)
        self.events = follow_up.people(self.is_case)
        self.cases = self.weights * self.is_case
        self.controls = self.weights - self.cases
        self.non_events = follow_up.people(self.controls > 0)

    def by_person(self, influence: Floats) -> Floats:
        """Rows' influence summed within people, and scaled so that the mean is the same."""
        if self.person is None:
            return influence
        return np.asarray(np.bincount(self.person, influence) * (self.people / self.rows))

    def mean(self, weighted: Floats) -> Estimate:
        """The mean of weight × f, allowing for the estimation of G. `weighted` is overwritten.

        A row's influence is weight × f - mean + ∫ q(s) dM(s), where M is its censoring martingale before the horizon,
        and q(s) is the mean of weight × f among those followed past s.
        """
        before, total = self._before, float(weighted.sum())
        at_risk, hazard = self._timeline.at_risk[:before], self._timeline.hazard[:before]
        steps = np.cumsum(weighted[:before])
        np.subtract(total, steps, out=steps)
        steps *= hazard
        steps /= np.maximum(at_risk - 1, 1)  # q × the hazard
        weighted -= total / self.rows
        weighted[:before] += steps * at_risk
        weighted[before:] -= steps.sum()
        weighted[:before] -= np.cumsum(steps, out=steps)
        return Estimate(total / self.rows, self.by_person(weighted), "logit")

    @cached_property
    def observed(self) -> Estimate:
        """The Aalen-Johansen risk of cause 1."""
        return self.mean(self.cases.copy())


def censoring_weights(follow_up: FollowUp, horizons: Floats) -> Floats:
    """By horizon and row, in the order given."""
    timeline, weights = Timeline(follow_up), np.empty((len(horizons), len(follow_up)))
    for row, horizon in zip(weights, horizons, strict=True):
        row[timeline.order] = timeline.at(horizon).weights
    return weights
