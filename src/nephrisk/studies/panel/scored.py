"""Some people with their scores, and the figures that every analysis takes from them. None gives away a small count."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.evaluation.rows import Row
from nephrisk.stats.design import FitError
from nephrisk.stats.disclosure import HIDDEN, SMALLEST, hide
from nephrisk.stats.scoring import Estimate, Outcomes, Timeline
from nephrisk.stats.scoring.calibration import Share
from nephrisk.stats.scoring.metrics import auc
from nephrisk.stats.survival.comparisons import cox_regression
from nephrisk.stats.survival.follow_up import FollowUp

UNREACHED = "too few people are followed to the horizon"
FEW_EVENTS = f"fewer than {SMALLEST} people in a group have the event, or fewer than {SMALLEST} don't"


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
        return FEW_EVENTS if not len(self) or min(self.event.sum(), self.weights @ ~self.event) < SMALLEST else ""

    def observed(self) -> Share | None:
        """Their Aalen-Johansen risk at the horizon, if enough of them are followed to it or to an event."""
        known = len(self) and (self.outcomes.reached or self.follow_up.status[self.timeline.order[-1]] > 0)
        return Share.observed(self.outcomes) if known else None

    def c_statistic(self, marker: Floats | None = None) -> Estimate:
        return auc(self.outcomes, (self.risks if marker is None else marker)[self.timeline.order])

    def c_cells(self) -> Row:
        return {"note": self.gap} if self.gap else self.c_statistic().interval()._asdict()

    def hidden(self, groups: Sequence[Bools]) -> Bools:
        """Which of the groups that make up these people may not have their figures shown."""
        events, others = (
            np.array([np.count_nonzero(each & own) for each in groups]) for own in (self.event, ~self.event)
        )
        return hide(events, hide(others, hide(events)))

    def count_cells(self, hidden: bool = False) -> Row:
        if hidden or self.hidden([np.ones(len(self), bool)])[0]:
            return {"note": HIDDEN} | ({"people": len(self)} if len(self) >= SMALLEST else {})
        return {"people": len(self), "events": int(self.event.sum())}


def ratio_cells(follow_up: FollowUp, column: Floats | Bools, *adjusted_for: ArrayLike) -> Row:
    """The hazard ratio per unit of `column`, or of those for whom it is true against the rest."""
    event = follow_up.status == 1
    sides = [event[column == side] for side in (True, False)] if column.dtype == bool else [event]
    if min(side.sum() for side in sides) < SMALLEST:
        return {"note": FEW_EVENTS}
    try:
        fit = cox_regression(follow_up, column, *adjusted_for)
    except FitError:
        return {"note": "the Cox model could not be fitted"}
    return fit.ratio(0)._asdict() | {"p_value": fit.wald(0).p_value}
