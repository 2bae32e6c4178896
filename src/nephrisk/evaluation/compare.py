"""Every table of an Evaluation, from people and their risks."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from nephrisk.arrays import Floats
from nephrisk.evaluation.baseline import baseline_of
from nephrisk.evaluation.checks import Check, add_checks, highest_checks
from nephrisk.evaluation.curves import add_curves, add_tenths
from nephrisk.evaluation.fairness import add_fairness
from nephrisk.evaluation.observed import add_observed
from nephrisk.evaluation.results import EVERYONE, Evaluation
from nephrisk.evaluation.risk_distribution import add_agreement, add_joint_risks, add_risks_by_stage
from nephrisk.evaluation.rows import Predictions, Rows, Target
from nephrisk.evaluation.scores import Group, add_scores, groups
from nephrisk.evaluation.subgroups import People
from nephrisk.progress import Progress, silent
from nephrisk.stats.scoring import METRICS

# The KDpredict paper judges short-term risks in this stage alone, since so few others have kidney failure so soon.
STAGE_G4, G4_TARGET = "stage: G4", Target("kidney_failure", 2.0)


def compare(
    people: People,
    predictions: Predictions,
    *,
    untested: Mapping[tuple[str, Target], str] = MappingProxyType({}),
    expected_variances: Mapping[tuple[str, Target], float] = MappingProxyType({}),
    scored: Mapping[str, int] = MappingProxyType({}),
    check_highest: bool = True,
    progress: Progress = silent,
) -> Evaluation:
    """Test every model on all of `people`.

    `untested` gives, by model and target, the reason for a gap in the metrics. `expected_variances` gives, by group
    and target, the variance of ln(expected) where the risks were learned from only a sample of other people.
    `scored` gives the number of people whom each model could score alone. With `check_highest`, each model's highest
    risks are checked as a group.
    """
    rows = Rows()
    checks: list[Check] = []
    targets = dict.fromkeys(target for risks in predictions.values() for target in risks)
    horizons = {name: sorted(each.horizon for each in targets if each.outcome == name) for name, _ in targets}
    done, total = 0, len(targets) * len(people) * (1 + len(people.groupings))
    for outcome in horizons:
        highest: list[Check] = []
        for group in groups(people, outcome):
            for target in (Target(outcome, horizon) for horizon in horizons[outcome]):
                risks = {model: own[target][group.members] for model, own in predictions.items() if target in own}
                checks += _test(rows, target, group, risks)
                for model, each in risks.items() if check_highest and group.name == EVERYONE else ():
                    highest += highest_checks(model, target, group, each)
                done += len(group.members)
                progress("Testing", done, total)
        checks += highest
    add_observed(rows, people, horizons)
    for (model, target), reason in untested.items():
        for metric in METRICS:
            rows.add("metrics", target._asdict(), model=model, group=EVERYONE, metric=metric, note=reason)
    add_checks(rows, checks, expected_variances)
    add_agreement(rows, people, predictions)
    for model, own in predictions.items():
        add_joint_risks(rows, people, model, own)
    add_risks_by_stage(rows, people, predictions)
    for model, count in scored.items() if len(set(scored.values())) > 1 else ():
        rows.add("scored", {"model": model}, people=count)
    found: dict[str, Any] = rows.frames() | {"baseline": baseline_of(people)}
    return Evaluation(
        tuple(predictions), people.count(), people.simulated, rows=len(people), unchecked=people.unchecked, **found
    )


def _test(rows: Rows, target: Target, group: Group, risks: dict[str, Floats]) -> list[Check]:
    """Add one group's rows for one target, but for its checks, which are judged once their number is known."""
    outcomes, follow_up = group.timeline.at(target.horizon), group.timeline.follow_up
    gap = group.gap(outcomes)
    add_scores(rows, {**target._asdict(), "group": group.name}, outcomes, risks, gap)
    add_fairness(rows, target, group, outcomes, risks)
    for model, each in ({} if gap else risks).items():
        if group.name == EVERYONE:
            add_curves(rows, model, target, follow_up, outcomes, each)
        elif (group.name, target) == (STAGE_G4, G4_TARGET):
            add_tenths(rows, "g4_calibration", model, target, follow_up, each)
    return [Check.of(model, target, group, outcomes, each) for model, each in risks.items()]
