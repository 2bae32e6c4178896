"""Some people with their scores, and the figures that every analysis takes from them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.evaluation.rows import Row
from nephrisk.stats.design import FitError
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.percentiles import rounded_percentiles
from nephrisk.stats.scoring import LEAST_UNCENSORED, Estimate, Outcomes, Timeline
from nephrisk.stats.scoring.calibration import Share
from nephrisk.stats.scoring.metrics import auc
from nephrisk.stats.survival.comparisons import cox_regression

UNREACHED = "too few people are followed to the horizon"
NO_EVENTS = "in some group, no one has the event or no one is known to be without it"
NO_FIT = "the Cox model could not be fitted"


@dataclass(frozen=True, repr=False)
class Scored:
    """`follow_up` ends at the horizon."""

    follow_up: FollowUp
    horizon: float
    risks: Floats
    scores: Floats

    def __len__(self) -> int:
        return len(self.follow_up)

    def __getitem__(self, people: Bools | Ints) -> "Scored":
        return Scored(self.follow_up[people], self.horizon, self.risks[people], self.scores[people])

    @cached_property
    def event(self) -> Bools:
        return np.asarray(self.follow_up.status == 1)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.follow_up)

    @cached_property
    def outcomes(self) -> Outcomes:
        """In the timeline's order."""
        return self.timeline.at(self.horizon)

    @cached_property
    def weights(self) -> Floats:
        """For censoring, in the people's own order."""
        return self.outcomes.weights[np.argsort(self.timeline.order)]

    @property
    def gap(self) -> str:
        """Why they have no C-statistic, if so."""
        if len(self) and not self.outcomes.reached:
            return UNREACHED
        return "" if len(self) and self.outcomes.events and self.outcomes.non_events else NO_EVENTS

    def observed(self) -> Share | None:
        """Their Aalen-Johansen risk at the horizon, if enough of them are followed to it or to an event."""
        known = len(self) and self.outcomes.uncensored >= LEAST_UNCENSORED
        return Share.observed(self.outcomes) if known else None

    def c_statistic(self, marker: Floats | None = None) -> Estimate:
        return auc(self.outcomes, (self.risks if marker is None else marker)[self.timeline.order])

    def c_cells(self) -> Row:
        return {"note": self.gap} if self.gap else self.c_statistic().interval()._asdict()

    @property
    def counts(self) -> Row:
        return {"people": len(self), "events": int(self.event.sum())}

    def counts_as(self, prefix: str) -> Row:
        return {f"{prefix}_{name}": count for name, count in self.counts.items()}


def hazard_ratio(follow_up: FollowUp, column: Floats | Bools, *adjusted_for: ArrayLike) -> Row:
    """Per unit of `column`, or of those for whom it is true against the rest, with the events on each side."""
    event = follow_up.status == 1
    sides = [event[column == 1], event[column == 0]] if column.dtype == bool else [event, event]
    counts = {"group_events": sides[0].sum(), "reference_events": sides[1].sum()}
    if not all(counts.values()):
        return {"note": NO_EVENTS}
    try:
        fit = cox_regression(follow_up, column, *adjusted_for)
    except FitError:
        return {"note": NO_FIT}
    return counts | fit.ratio(0)._asdict() | {"p_value": fit.wald(0).p_value}


def smallest_cell(groups: Floats | Ints, event: Bools) -> int:
    """The fewest people in a cell of groups by outcome, among the cells that have anyone."""
    return int(np.unique(2 * groups + event, return_counts=True)[1].min())


def quantile_groups(values: Floats, count: int) -> dict[str, Bools]:
    """Tertiles or quartiles, with rounded bounds, named by their ranges. Ties can make them fewer."""
    known = ~np.isnan(values)
    bounds = np.unique(rounded_percentiles(values[known], np.arange(1, count) / count))
    texts = [f"{bound:,g}".replace("-", "−") for bound in bounds]
    names = [f"under {texts[0]}", *(f"{a} to under {b}" for a, b in pairwise(texts)), f"{texts[-1]} or over"]
    codes = np.where(known, np.searchsorted(bounds, values, side="right"), -1)
    return {name: codes == code for code, name in enumerate(names) if code in codes}
