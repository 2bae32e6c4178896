"""Whether calibration holds in every group."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from nephrisk.arrays import Floats
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row, Rows, Target
from nephrisk.evaluation.scores import Group
from nephrisk.stats.scoring import Outcomes
from nephrisk.stats.scoring.calibration import Share

ACCEPTABLE = (0.8, 1.25)
ALPHA = 0.05  # for everyone's check of an outcome; the checks of groups share another
FAILURES = ("too high", "too low")
NOT_JUDGED = "not judged"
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
