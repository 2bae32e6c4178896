"""A task's events on the time steps of a Cox model's baseline hazards, and within periods of follow-up."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.follow_up import snap
from nephrisk.stats.survival.cox_fit import event_groups
from nephrisk.stats.survival.cox_kernels import Groups
from nephrisk.stats.survival.learners import Cache
from nephrisk.stats.survival.task import PredictionTask

MAX_STEPS = 360


def step_ends(horizons: Floats) -> Floats:
    """Twelfths of the time unit and the horizons. Past 30 units, as with days, the steps are longer."""
    per_unit = min(12, MAX_STEPS / horizons[-1])
    return np.union1d(
        snap(np.arange(1, int(horizons[-1] * per_unit + 1e-6) + 1) / per_unit).clip(max=horizons[-1]), horizons
    )


class Period(NamedTuple):
    """One cause's events in some steps. Their risk sets are whole, so this is the Cox model of split follow-up."""

    start: int
    groups: Groups
    cells: Ints  # by group: its stratum and step


class EventSteps:
    """Within one set of strata. A task's Cox learners share it. One more step holds all after the last horizon."""

    def __init__(self, task: PredictionTask, stratum: Floats, strata: int) -> None:
        self._follow_up, self._ends, self._periods = task.follow_up, step_ends(task.horizons), Cache()
        self._step = np.searchsorted(self._ends, task.follow_up.time).astype(np.int16)
        self.stratum, self.strata, self.count = stratum.astype(np.uint32), strata, len(self._ends)
        self.horizon_steps = np.searchsorted(self._ends, task.horizons) + 1

    def periods(self, cause: int, cuts: Sequence[float], fewest: int) -> list[Period]:
        """Cut at the steps nearest to `cuts`, and ending at the last horizon.

        A period in which under `fewest` people have the event joins the next, or if it is the last, the one before.
        If only one is left, it takes all of the follow-up, as in an ordinary Cox model.
        """
        stops, edges = {int(np.abs(self._ends - cut).argmin()) + 1 for cut in cuts}, [0]
        for stop in sorted({*stops, self.count}):
            if self._follow_up.people(self._events(cause, edges[-1], stop)) >= fewest:
                edges.append(stop)
        edges = [*edges[:-1], self.count] if len(edges) > 2 else [0, self.count + 1]
        return [self._period(cause, start, stop) for start, stop in pairwise(edges)]

    def _events(self, cause: int, start: int, stop: int) -> Bools:
        return np.asarray((self._follow_up.status == cause) & (self._step >= start) & (self._step < stop))

    def _period(self, cause: int, start: int, stop: int) -> Period:
        def make() -> Period:
            events = self._events(cause, start, stop)
            groups, times = event_groups(self._follow_up.time, events, self.stratum, self.strata)
            stratum = np.repeat(np.arange(self.strata), np.diff(groups.starts))
            return Period(start, groups, stratum * (self.count + 1) + np.searchsorted(self._ends, times))

        return self._periods.once((cause, start, stop), make)

    def hazards(self, period: Period, jumps: Floats) -> Floats:
        """The baseline hazard by stratum and step, which is 0 outside the period."""
        summed = np.bincount(period.cells, jumps, self.strata * (self.count + 1))
        return summed.reshape(self.strata, -1)[:, :-1].astype(float)
