"""Metrics and contrasts, for everyone and in each group, with the censoring curve estimated afresh in each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.evaluation.people import Grouping
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row, Rows
from nephrisk.model import years
from nephrisk.stats.disclosure import HIDDEN, hide, is_small, spaced
from nephrisk.stats.scoring import METRICS, Estimate, Outcomes, Timeline, score
from nephrisk.stats.survival.follow_up import FollowUp, snap

CONTRASTED = ("brier", "ipa", "auc")
FEWEST_PEOPLE = 20


@dataclass(frozen=True)
class Group:
    """Some people's follow-up for one outcome. `members` are their positions in the cohort, in order of time."""

    name: str
    members: Ints
    timeline: Timeline
    hidden: dict[float, bool]  # by horizon: whether their figures would give away a small count
    count_hidden: dict[float, bool]  # the same for their number of events

    def unjudged(self, outcomes: Outcomes) -> str:
        """Why nothing can be said of them at a horizon, if so."""
        if outcomes.people < FEWEST_PEOPLE:
            return f"too few people to judge (fewer than {FEWEST_PEOPLE})"
        if not outcomes.reached:
            longest = self.timeline.longest_horizon
            return f"too few people are followed this long; the longest usable horizon is {years(longest)}"
        return ""

    def gap(self, outcomes: Outcomes, horizon: float) -> str:
        """Why they have no scores at a horizon, if so."""
        if reason := self.unjudged(outcomes):
            return reason
        if self.hidden[horizon]:
            return f"fewer than 5 events by this horizon, so {HIDDEN}" if self.name == EVERYONE else HIDDEN
        if not outcomes.events:
            return "no events by this horizon"
        return "" if outcomes.non_events else "no one is known to be free of the event at this horizon"


def groups(follow_up: FollowUp, horizons: list[float], groupings: list[Grouping]) -> Iterator[Group]:
    """Everyone, and then each group."""
    timeline = Timeline(follow_up)
    reached = [horizon for horizon in horizons if timeline.reaches(horizon)]

    def by_horizon(flags: Bools) -> dict[float, bool]:
        return dict.fromkeys(horizons, True) | dict(zip(reached, flags.tolist(), strict=True))

    cases = (follow_up.status == 1) & (follow_up.time <= snap(reached)[:, None])
    events = cases.sum(axis=1)
    shown = spaced(events[::-1], known=[0, len(follow_up)])[::-1]
    yield Group(EVERYONE, timeline.order, timeline, by_horizon(is_small(events)), by_horizon(~shown))
    for grouping in groupings:
        masks = grouping.groups()
        counts = np.array([np.count_nonzero(cases & mask, axis=1) for mask in masks.values()])
        hidden = hidden_groups(np.array([mask.sum() for mask in masks.values()]), counts)
        for (name, mask), flags in zip(masks.items(), hidden, strict=True):
            members = timeline.order[mask[timeline.order]]
            own = Timeline(follow_up[members])
            yield Group(name, members[own.order], own, by_horizon(flags), by_horizon(flags))


def hidden_groups(people: Ints, events: Ints) -> Bools:
    """Which figures to hide, by group and horizon as `events` is, given that everyone's are shown.

    A group's scores give away its number of events, and so the number without one, the number between two horizons,
    and the number in the other groups. Longer horizons are kept in preference to shorter ones.
    """
    hidden = np.zeros(events.shape, bool)
    for at in reversed(range(events.shape[1])):
        now = hide(people - events[:, at], hide(events[:, at], hide(people)))
        for later in range(at + 1, events.shape[1]):
            between, unknown = events[:, later] - events[:, at], now | hidden[:, later]
            if is_small([*between[~unknown], between[unknown].sum()]).any():
                now = hide(between, now)
        hidden[:, at] = now
    return hidden


def add_scores(rows: Rows, key: Row, outcomes: Outcomes, risks: dict[str, Floats], gap: str) -> None:
    """Each model's metrics and each pair's contrasts, or else the `gap` in their place."""
    scores = {model: {} if gap else score(outcomes, each) for model, each in risks.items()}
    for model, found in scores.items():
        for metric in METRICS:
            cells = _cells(found[metric]) if metric in found else {"note": gap or "every predicted risk is 0"}
            rows.add("metrics", key, model=model, metric=metric, **cells)
    for model, reference in combinations(scores, 2):
        for metric in CONTRASTED:
            cells = {"note": gap}
            if not gap:
                contrast = scores[model][metric] - scores[reference][metric]
                cells = _cells(contrast) | {"p_value": contrast.p_value()}
            rows.add("contrasts", key, model=model, reference=reference, metric=metric, **cells)


def _cells(estimate: Estimate) -> Row:
    interval = estimate.interval()
    note = "no interval: the figure does not vary between people" * math.isnan(interval.lower)
    return {**interval._asdict(), "se": estimate.se, "note": note}
