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


class Periods(NamedTuple):
    """A fit for each cause's events in some steps. Risk sets are whole, so this is the Cox model of split follow-up."""

    groups: Groups
    cells: Ints  # by fit and group: the cause, stratum and step
    starts: Ints  # the steps at which any cause's coefficients change, from 0
    fits: Ints  # by start and cause


class EventSteps:
    """Within one set of strata. A task's Cox learners share it. One more step holds all after the last horizon."""

    def __init__(self, task: PredictionTask, stratum: Floats, strata: int) -> None:
        self._follow_up, self._ends, self._periods = task.follow_up, step_ends(task.horizons), Cache()
        self._causes, self._step = task.causes, np.searchsorted(self._ends, task.follow_up.time).astype(np.int16)
        self.stratum, self.strata, self.count = stratum.astype(np.uint32), strata, len(self._ends)
        self.horizon_steps = np.searchsorted(self._ends, task.horizons) + 1

    def periods(self, cuts: Sequence[float], fewest: int) -> Periods:
        """Cut at the steps nearest to `cuts`, and ending at the last horizon.

        A period in which under `fewest` people have the event joins the next, or if it is the last, the one before.
        If only one is left, it takes all of the follow-up, as in an ordinary Cox model.
        """
        stops = sorted({self.count, *(int(np.abs(self._ends - cut).argmin()) + 1 for cut in cuts)})
        spans = tuple(
            (cause, *span)
            for cause in range(1, self._causes + 1)
            for span in pairwise(self._edges(cause, stops, fewest))
        )
        return self._periods.once(spans, lambda: self._made(spans))

    def _edges(self, cause: int, stops: list[int], fewest: int) -> list[int]:
        edges = [0]
        for stop in stops:
            if self._follow_up.people(self._events(cause, edges[-1], stop)) >= fewest:
                edges.append(stop)
        return [*edges[:-1], self.count] if len(edges) > 2 else [0, self.count + 1]

    def _events(self, cause: int, start: int, stop: int) -> Bools:
        return np.asarray((self._follow_up.status == cause) & (self._step >= start) & (self._step < stop))

    def _made(self, spans: tuple[tuple[int, int, int], ...]) -> Periods:
        events = [self._events(*span) for span in spans]
        groups, times = event_groups(self._follow_up.time, events, self.stratum, self.strata)
        starts = np.unique([start for _, start, _ in spans])
        cells, fits = np.zeros((len(spans), groups.starts.max()), np.int64), np.empty((len(starts), self._causes), int)
        for k, (cause, start, _) in enumerate(spans):
            stratum = (cause - 1) * self.strata + np.repeat(np.arange(self.strata), np.diff(groups.starts[k]))
            cells[k, : len(stratum)] = stratum * (self.count + 1) + np.searchsorted(self._ends, times[k])
            fits[starts >= start, cause - 1] = k  # until a later period writes over it
        return Periods(groups, cells, starts, fits)

    def hazards(self, periods: Periods, jumps: Floats) -> Floats:
        """The baseline hazards by cause, stratum and step."""
        summed = np.bincount(periods.cells.ravel(), jumps.ravel(), self._causes * self.strata * (self.count + 1))
        return summed.reshape(self._causes, self.strata, -1)[:, :, :-1].astype(float, order="C")
