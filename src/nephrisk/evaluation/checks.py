"""Whether calibration holds in every group."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row, Rows, Target
from nephrisk.evaluation.scores import Group
from nephrisk.stats.scoring import Outcomes, Timeline
from nephrisk.stats.scoring.calibration import Share

ACCEPTABLE = (0.8, 1.25)
ALPHA = 0.05  # for everyone's check of an outcome; the checks of groups share another
FAILURES = ("too high", "too low")
NOT_JUDGED = "not judged"
# The groups of each model's highest risks, which are one in so many. Averages hide them, and decisions rest on them.
HIGHEST = {"risks: in the top tenth": 10, "risks: in the top hundredth": 100}
PEOPLE_FOR_HUNDREDTH = 5000
LEAST_EXPECTED = 1e-12  # a model that says 0 for everyone must still be able to fail


@dataclass(frozen=True)
class Check:
    """One model's calibration in one group, before the number of checks is known."""

    model: str
    target: Target
    group: str
    observed: Share | None
    cells: Row

    @classmethod
    def of(cls, model: str, target: Target, group: Group, outcomes: Outcomes, risks: Floats) -> "Check":
        if reason := group.unjudged(outcomes):
            return cls(model, target, group.name, None, {"note": reason})
        observed = Share.observed(outcomes, risks)
        cells: Row = {"people": outcomes.people, "events": outcomes.events, "observed": observed.value}
        return cls(model, target, group.name, observed, cells | {"expected": max(risks.mean(), LEAST_EXPECTED)})


def highest_checks(model: str, target: Target, everyone: Group, risks: Floats) -> Iterator[Check]:
    follow_up = everyone.timeline.follow_up
    for name, one_in in list(HIGHEST.items())[: 2 if follow_up.people() >= PEOPLE_FOR_HUNDREDTH else 1]:
        below = len(risks) * (one_in - 1) // one_in
        inside = np.flatnonzero(risks >= np.partition(risks, below)[below])
        if len(inside) > 2 * (len(risks) - below):
            yield Check(model, target, name, None, {"note": "too many people share the same high risk"})
            continue
        timeline = Timeline(follow_up[inside])
        group = Group(name, inside[timeline.order], timeline)
        yield Check.of(model, target, group, timeline.at(target.horizon), risks[group.members])


def add_checks(rows: Rows, checks: list[Check], expected_variances: Mapping[tuple[str, Target], float]) -> None:
    """Everyone's check at an outcome's longest horizon has the ordinary interval. Others have Bonferroni's."""
    judged = [check for check in checks if check.observed]
    families = Counter((check.model, check.group == EVERYONE) for check in judged)
    overall = sorted((check for check in judged if check.group == EVERYONE), key=lambda check: check.target)
    longest = {(check.model, check.target.outcome): check for check in overall}
    for check in checks:
        cells: Row = {"result": NOT_JUDGED}
        if check.observed:
            is_main = check is longest.get((check.model, check.target.outcome))
            alpha = ALPHA if is_main else ALPHA / families[check.model, check.group == EVERYONE]
            variance = expected_variances.get((check.group, check.target), 0)
            ratio, lower, upper = check.observed.over(check.cells["expected"], alpha, variance)
            cells = {"oe_ratio": ratio, "lower": lower, "upper": upper, "alpha": alpha}
            cells["result"] = result_of(ratio, lower, upper)
        rows.add("checks", check.target._asdict(), model=check.model, group=check.group, **cells, **check.cells)


def result_of(ratio: float, lower: float, upper: float) -> str:
    low, high = ACCEPTABLE
    if low <= ratio <= high:
        return "pass"
    return "too high" if upper < 1 else "too low" if lower > 1 else "uncertain"
