"""Every table of an Evaluation, from people and their risks."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import pandas as pd

from nephrisk.evaluation.baseline import baseline_of
from nephrisk.evaluation.checks import Check, add_checks
from nephrisk.evaluation.curves import add_curves
from nephrisk.evaluation.results import EVERYONE, Evaluation
from nephrisk.evaluation.risk_distribution import add_agreement, add_joint_risks, add_risks_by_stage
from nephrisk.evaluation.rows import Predictions, Rows, Target
from nephrisk.evaluation.scores import Group, add_scores, groups
from nephrisk.evaluation.subgroups import People
from nephrisk.progress import Progress, silent
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring import METRICS, Outcomes, Timeline
from nephrisk.stats.scoring.calibration import Share


def compare(
    people: People,
    predictions: Predictions,
    *,
    untested: Mapping[tuple[str, Target], str] = MappingProxyType({}),
    expected_variances: Mapping[tuple[str, Target], float] = MappingProxyType({}),
    scored: Mapping[str, int] = MappingProxyType({}),
    progress: Progress = silent,
) -> Evaluation:
    """Test every model on all of `people`.

    `untested` gives, by model and target, the reason for a gap in the metrics. `expected_variances` gives, by group
    and target, the variance of ln(expected) where the risks were learned from only a sample of other people.
    `scored` gives the number of people whom each model could score alone.
    """
    rows = Rows()
    checks: list[Check] = []
    targets = dict.fromkeys(target for risks in predictions.values() for target in risks)
    done, total = 0, len(targets) * len(people) * (1 + len(people.groupings))
    for outcome in dict.fromkeys(target.outcome for target in targets):
        horizons = sorted(target.horizon for target in targets if target.outcome == outcome)
        for group in groups(people, outcome):
            for horizon in horizons:
                target, outcomes = Target(outcome, horizon), group.timeline.at(horizon)
                risks = {model: own[target][group.members] for model, own in predictions.items() if target in own}
                gap = group.gap(outcomes)
                add_scores(rows, {**target._asdict(), "group": group.name}, outcomes, risks, gap)
                checks += [Check.of(model, target, group, outcomes, each) for model, each in risks.items()]
                if group.name == EVERYONE:
                    _add_observed(rows, target, group, outcomes)
                    for model, each in ({} if gap else risks).items():
                        add_curves(rows, model, target, group.timeline.follow_up, outcomes, each)
                done += outcomes.rows
                progress("Testing", done, total)
    for (model, target), reason in untested.items():
        for metric in METRICS:
            rows.add("metrics", target._asdict(), model=model, group=EVERYONE, metric=metric, note=reason)
    add_checks(rows, checks, expected_variances)
    add_agreement(rows, people, predictions)
    for model, own in predictions.items():
        add_joint_risks(rows, people, model, own)
    add_risks_by_stage(rows, people, predictions)
    for reason, count in people.left_out.items():
        rows.add("left_out", {"reason": reason}, people=count)
    for model, count in scored.items() if len(set(scored.values())) > 1 else ():
        rows.add("scored", {"model": model}, people=count)
    frames = rows.frames() | {"baseline": baseline_of(people)}
    return Evaluation(
        tuple(predictions), people.count(), people.simulated, rows=len(people), cautions=(), fitted_here=(), **frames
    )


def observed_risks(outcomes: Mapping[str, FollowUp], horizons: Sequence[float]) -> pd.DataFrame:
    """As `Evaluation.observed`, for people who have no predicted risks."""
    rows = Rows()
    for name, follow_up in outcomes.items():
        timeline = Timeline(follow_up)
        for horizon in horizons:
            _add_observed(rows, Target(name, horizon), Group(EVERYONE, timeline.order, timeline), timeline.at(horizon))
    return rows.frames()["observed"]


def _add_observed(rows: Rows, target: Target, everyone: Group, outcomes: Outcomes) -> None:
    if note := everyone.unjudged(outcomes):
        rows.add("observed", target._asdict(), note=note)
    else:
        observed, lower, upper = Share.observed(outcomes).interval()
        counts = {"people": outcomes.people, "events": outcomes.events}
        rows.add("observed", target._asdict(), observed=observed, lower=lower, upper=upper, **counts)
