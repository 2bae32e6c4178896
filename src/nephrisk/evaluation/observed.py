"""What happened to people, whatever any model said: their risks, overall and by stage, and their rates of events."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from nephrisk.arrays import Floats
from nephrisk.evaluation.baseline import first_rows
from nephrisk.evaluation.curves import observed_cells
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Rows, Target
from nephrisk.evaluation.scores import Group
from nephrisk.evaluation.subgroups import People
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring import Timeline

PER_YEARS = 100


def add_observed(rows: Rows, people: People, horizons: Mapping[str, Sequence[float]]) -> None:
    """For each outcome in `horizons`. Also who was left out, and how they fared."""
    first, cells = first_rows(people), people.cells("stage", "albuminuria", "age")
    for outcome, own in horizons.items():
        follow_up = people.outcomes[outcome]
        _add_risks(rows, "observed", outcome, follow_up, own)
        _add_rate(rows, outcome, follow_up[first])
        if outcome in people.left_out_outcomes:
            _add_risks(rows, "left_out_observed", outcome, people.left_out_outcomes[outcome], own)
        for levels, inside in cells:
            timeline = Timeline(follow_up[inside])
            for horizon in own:
                key = Target(outcome, horizon)._asdict() | levels
                rows.add("observed_by_stage", key, **observed_cells(timeline.at(horizon)))
    for reason, count in people.left_out.items():
        rows.add("left_out", {"reason": reason}, people=count)


def _add_risks(rows: Rows, table: str, outcome: str, follow_up: FollowUp, horizons: Sequence[float]) -> None:
    timeline = Timeline(follow_up)
    for horizon in horizons:
        outcomes = timeline.at(horizon)
        note = Group(EVERYONE, timeline.order, timeline).unjudged(outcomes)
        rows.add(table, Target(outcome, horizon)._asdict(), **({"note": note} if note else observed_cells(outcomes)))


def _add_rate(rows: Rows, outcome: str, follow_up: FollowUp) -> None:
    events, years = np.count_nonzero(follow_up.status == 1), follow_up.time.sum()
    if years:
        lower, upper = rate_limits(np.array(events), years)
        cells = {"events": events, "person_years": years, "rate": PER_YEARS * events / years}
        rows.add("event_rates", {"outcome": outcome}, people=len(follow_up), **cells, lower=lower, upper=upper)


def rate_limits(events: Floats, years: Floats) -> Floats:
    """The exact Poisson 95% limits of the events per 100 person-years."""
    return np.asarray(PER_YEARS * poisson_limits(events) / years)


def poisson_limits(events: Floats, tail: Floats | float = 0.025) -> Floats:
    """Garwood's exact lower and upper limits for a count."""
    return np.array(
        [
            np.where(events == 0, 0, scipy.special.gammaincinv(events, tail)),
            scipy.special.gammaincinv(events + 1, 1 - tail),
        ]
    )
