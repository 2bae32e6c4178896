"""Metrics and contrasts, for everyone and in each group, with the censoring curve estimated afresh in each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from nephrisk.arrays import Floats, Ints
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row, Rows
from nephrisk.evaluation.subgroups import People
from nephrisk.stats.scoring import METRICS, Estimate, Outcomes, Timeline, score
from nephrisk.words import years

CONTRASTED = ("brier", "ipa", "auc")
FEWEST_PEOPLE = 20
TOO_FEW_PEOPLE = f"too few people to judge (fewer than {FEWEST_PEOPLE})"
# With fewer, the intervals of the IPA and of contrasts held the truth in as little as 90% of simulated cohorts.
FEWEST_EVENTS_FOR_INTERVAL = 10
NO_INTERVAL = f"no interval: it needs {FEWEST_EVENTS_FOR_INTERVAL} people with the event, and as many without"


@dataclass(frozen=True)
class Group:
    """Some people's follow-up for one outcome. `members` are their positions in the cohort, in order of time."""

    name: str
    members: Ints
    timeline: Timeline

    def unjudged(self, outcomes: Outcomes) -> str:
        """Why nothing can be said of them at a horizon, if so."""
        if outcomes.people < FEWEST_PEOPLE:
            return TOO_FEW_PEOPLE
        if not outcomes.reached:
            longest = self.timeline.longest_horizon
            return f"too few people are followed this long; the longest usable horizon is {years(longest)}"
        return ""

    def gap(self, outcomes: Outcomes) -> str:
        """Why they have no scores at a horizon, if so."""
        if reason := self.unjudged(outcomes):
            return reason
        if not outcomes.events:
            return "no events by this horizon"
        return "" if outcomes.non_events else "no one is known to be free of the event at this horizon"


def groups(people: People, outcome: str) -> Iterator[Group]:
    """Everyone, and then each group."""
    follow_up = people.outcomes[outcome]
    timeline = Timeline(follow_up)
    yield Group(EVERYONE, timeline.order, timeline)
    for grouping in people.groupings:
        for name, mask in grouping.groups().items():
            members = timeline.order[mask[timeline.order]]
            own = Timeline(follow_up[members])
            yield Group(name, members[own.order], own)


def add_scores(rows: Rows, key: Row, outcomes: Outcomes, risks: dict[str, Floats], gap: str) -> None:
    """Each model's metrics and each pair's contrasts, or else the `gap` in their place."""
    scores = {model: {} if gap else score(outcomes, each) for model, each in risks.items()}
    few = min(outcomes.events, outcomes.non_events) < FEWEST_EVENTS_FOR_INTERVAL
    if not gap:
        key = key | {"people": outcomes.people, "events": outcomes.events, "observed": outcomes.observed.value}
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
    note = "no interval: the figure does not vary between people" if math.isnan(interval.lower) else ""
    return {**interval._asdict(), "se": estimate.se, "note": note}
