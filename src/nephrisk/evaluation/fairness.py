"""What referring at the guideline's threshold would do in each group."""

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.thresholds import referral_threshold
from nephrisk.evaluation.curves import net_benefit
from nephrisk.evaluation.rows import Row, Rows, Target
from nephrisk.evaluation.scores import Group
from nephrisk.stats.scoring import Outcomes
from nephrisk.stats.scoring.calibration import Share


def add_fairness(rows: Rows, target: Target, group: Group, outcomes: Outcomes, risks: dict[str, Floats]) -> None:
    if (threshold := referral_threshold(*target)) is None:
        return
    key, unjudged = {**target._asdict(), "group": group.name, "threshold": threshold}, group.unjudged(outcomes)
    for model, own in risks.items():
        cells = {"note": unjudged} if unjudged else _acting(group, outcomes, own >= threshold, threshold)
        rows.add("fairness", key, model=model, **cells)


def _acting(group: Group, outcomes: Outcomes, referred: Bools, threshold: float) -> Row:
    count = group.timeline.follow_up.people
    cells: Row = {"people": outcomes.people, "events": outcomes.events, "referred": count(referred)}
    cells |= {"referred_share": referred.mean(), "cases_caught": count(referred & outcomes.is_case)}
    if gap := group.gap(outcomes):
        return cells | {"note": gap}
    sensitivity, false_alarms = (np.average(referred, weights=each) for each in (outcomes.cases, outcomes.controls))
    weights = outcomes.by_person(outcomes.cases)
    _, lower, upper = Share(sensitivity, weights.sum() ** 2 / np.sum(weights**2)).interval()  # Kish's effective size
    risk, at = outcomes.observed.value, np.array(threshold)
    cells |= {"sensitivity": sensitivity, "lower": lower, "upper": upper, "false_positive_rate": false_alarms}
    return cells | {
        "observed": risk,
        "net_benefit": net_benefit(at, risk, sensitivity, false_alarms),
        "treat_all": net_benefit(at, risk, 1, 1),
    }
