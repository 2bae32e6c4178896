"""Metrics and contrasts, for everyone and in each group, with the censoring curve estimated afresh in each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row, Rows
from nephrisk.evaluation.subgroups import People
from nephrisk.stats.disclosure import HIDDEN, hide, is_small, spaced
from nephrisk.stats.scoring import METRICS, Estimate, Outcomes, Timeline, score
from nephrisk.stats.survival.follow_up import snap
from nephrisk.words import years

CONTRASTED = ("brier", "ipa", "auc")
FEWEST_PEOPLE = 20
# With fewer, the intervals of the IPA and of contrasts held the truth in as little as 90% of simulated cohorts.
FEWEST_EVENTS_FOR_INTERVAL = 10
NO_INTERVAL = f"no interval: it needs {FEWEST_EVENTS_FOR_INTERVAL} people with the event, and as many without"
GUIDELINE_HORIZONS = (2, 5)


@dataclass(frozen=True)
class Group:
    """Some people's follow-up for one outcome. `members` are their positions in the cohort, in order of time."""

    name: str
    members: Ints
    timeline: Timeline
    hidden: dict[float, bool]  # by horizon: whether their figures would give away a small count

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
            return HIDDEN + " of events, by this horizon or between two figures" * (self.name == EVERYONE)
        if not outcomes.events:
            return "no events by this horizon"
        return "" if outcomes.non_events else "no one is known to be free of the event at this horizon"


def groups(people: People, outcome: str, horizons: list[float], within: People | None = None) -> Iterator[Group]:
    """Everyone, and then each group. `within` is a larger cohort that holds them, whose own figures are published."""
    follow_up = people.outcomes[outcome]
    timeline = Timeline(follow_up)
    reached = [horizon for horizon in horizons if timeline.reaches(horizon)]
    reached.sort(key=lambda horizon: (horizon not in GUIDELINE_HORIZONS, -horizon))  # those to keep come first

    def counts(at: list[float], name: str | None = None) -> list[Ints]:
        """Their own, and those of the rest of `within`, which subtraction would give."""
        own = event_counts(people, outcome, at, name)
        return [own] if within is None else [own, event_counts(within, outcome, at, name) - own]

    totals = np.concatenate(counts(reached)).T
    kept = spaced(totals[1:], known=[0 * totals[0], totals[0]])
    shown = [horizon for horizon, keep in zip(reached, kept, strict=True) if keep][::-1]

    def by_horizon(flags: Bools) -> dict[float, bool]:
        return dict.fromkeys(horizons, True) | dict(zip(shown, flags.tolist(), strict=True))

    yield Group(EVERYONE, timeline.order, timeline, by_horizon(np.zeros(len(shown), bool)))
    for grouping in people.groupings:
        hidden = _hidden_in_parts(counts(shown, grouping.name))[np.unique(grouping.codes)]
        for (name, mask), flags in zip(grouping.groups().items(), hidden, strict=True):
            members = timeline.order[mask[timeline.order]]
            own = Timeline(follow_up[members])
            yield Group(name, members[own.order], own, by_horizon(flags))


def event_counts(people: People, outcome: str, horizons: list[float], by: str | None = None) -> Ints:
    """A row for each level of a grouping, or one for everyone: its people, and then its events by each horizon."""
    follow_up = people.outcomes[outcome]
    counted = [np.ones(len(people), bool), *((follow_up.status == 1) & (follow_up.time <= t) for t in snap(horizons))]
    if by is None:
        return np.array([[np.count_nonzero(each) for each in counted]])
    grouping = next(each for each in people.groupings if each.name == by)
    return np.column_stack([np.bincount(grouping.codes[each], minlength=len(grouping.levels)) for each in counted])


def _hidden_in_parts(parts: list[Ints]) -> Bools:
    """What to hide of the first part, so that neither it, the others nor their total gives a small count away."""
    whole = np.sum(parts, axis=0)
    hidden = hidden_groups(whole[:, 0], whole[:, 1:])
    while len(parts) > 1:
        before = hidden
        for part in parts:
            hidden = hidden_groups(part[:, 0], part[:, 1:], hidden)
        if np.array_equal(hidden, before):
            break
    return hidden


def hidden_groups(people: Ints, events: Ints, already: Bools | None = None) -> Bools:
    """Which figures to hide, by group and horizon as `events` is, given that everyone's are shown.

    A group's scores give away its number of events, and so the number without one, the number between two horizons,
    and the number in the other groups. Later columns are kept in preference to earlier ones.
    """
    hidden = np.zeros(events.shape, bool) if already is None else already.copy()
    for at in reversed(range(events.shape[1])):
        now, before = hidden[:, at], ~hidden[:, at]
        while not np.array_equal(now, before):  # hiding one more group can make an earlier sum small
            before = now
            now = hide(people - events[:, at], hide(events[:, at], hide(people, now)))
            for kept in range(at + 1, events.shape[1]):
                between, unknown = np.abs(events[:, kept] - events[:, at]), now | hidden[:, kept]
                if is_small([*between[~unknown], between[unknown].sum()]).any():
                    now = hide(between, now)
        hidden[:, at] = now
    return hidden


def add_scores(rows: Rows, key: Row, outcomes: Outcomes, risks: dict[str, Floats], gap: str) -> None:
    """Each model's metrics and each pair's contrasts, or else the `gap` in their place."""
    scores = {model: {} if gap else score(outcomes, each) for model, each in risks.items()}
    few = min(outcomes.events, outcomes.non_events) < FEWEST_EVENTS_FOR_INTERVAL
    for model, found in scores.items():
        for metric in METRICS:
            cells: Row = {"note": gap or "every predicted risk is 0"}
            if metric in found:
                cells = _bare(found[metric]) if few and metric == "ipa" else _cells(found[metric])
            rows.add("metrics", key, model=model, metric=metric, **cells)
    for model, reference in combinations(scores, 2):
        for metric in CONTRASTED:
            cells = {"note": gap}
            if not gap:
                contrast = scores[model][metric] - scores[reference][metric]
                cells = _bare(contrast) if few else _cells(contrast) | {"p_value": contrast.p_value()}
            rows.add("contrasts", key, model=model, reference=reference, metric=metric, **cells)


def _bare(estimate: Estimate) -> Row:
    return {"estimate": estimate.value, "se": estimate.se, "note": NO_INTERVAL}


def _cells(estimate: Estimate) -> Row:
    interval = estimate.interval()
    note = "no interval: the figure does not vary between people" * math.isnan(interval.lower)
    return {**interval._asdict(), "se": estimate.se, "note": note}
