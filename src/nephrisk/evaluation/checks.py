"""Whether calibration holds in every group, and where it fails, in words."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row, Rows, Target
from nephrisk.evaluation.scores import Group
from nephrisk.model import outcome_label
from nephrisk.stats.disclosure import HIDDEN
from nephrisk.stats.scoring import Outcomes
from nephrisk.stats.scoring.calibration import Share
from nephrisk.words import listed, years

ACCEPTABLE = (0.8, 1.25)
ALPHA = 0.05  # for all of a model's checks together
FAILURES = ("too high", "too low")
GROUPS_NAMED = 3
LEAST_EXPECTED = 1e-12  # a model that says 0 for everyone must still be able to fail


@dataclass(frozen=True)
class Check:
    """One model's calibration in one group, before the number of checks is known. `cells` may be shown."""

    model: str
    target: Target
    group: str
    observed: Share | None
    expected: float
    hidden: bool
    cells: Row

    @classmethod
    def of(cls, model: str, target: Target, group: Group, outcomes: Outcomes, risks: Floats) -> "Check":
        if reason := group.unjudged(outcomes):
            return cls(model, target, group.name, None, 0, True, {"note": reason})
        observed, expected = Share.observed(outcomes, risks), max(float(risks.mean()), LEAST_EXPECTED)
        cells: Row = {"people": outcomes.people, "events": outcomes.events}
        cells |= {"observed": observed.value, "expected": expected}
        if group.hidden[target.horizon]:
            cells = {"note": HIDDEN}
        return cls(model, target, group.name, observed, expected, group.hidden[target.horizon], cells)


def add_checks(rows: Rows, checks: list[Check], expected_variances: Mapping[tuple[str, Target], float]) -> None:
    """A hidden figure can still fail: that is too important to withhold, and gives no count away."""
    judged = Counter(check.model for check in checks if check.observed)
    for check in checks:
        cells: Row = {"result": "not judged"}
        if check.observed:
            variance = expected_variances.get((check.group, check.target), 0)
            ratio, lower, upper = check.observed.over(check.expected, ALPHA / judged[check.model], variance)
            result = _result(ratio, lower, upper)
            if not check.hidden:
                cells = {"result": result, "oe_ratio": ratio, "lower": lower, "upper": upper}
            elif result in FAILURES:
                cells = {"result": result}
        rows.add("checks", check.target._asdict(), model=check.model, group=check.group, **cells, **check.cells)


def _result(ratio: float, lower: float, upper: float) -> str:
    low, high = ACCEPTABLE
    if low <= ratio <= high:
        return "pass"
    return "too high" if upper < 1 else "too low" if lower > 1 else "uncertain"


def failures(checks: pd.DataFrame) -> tuple[str, ...]:
    """Sentences for one model's checks: for each outcome, one for everyone and one for each column of groups.

    Groups that only fail as everyone does are counted and not named.
    """
    sentences = []
    for outcome, failed in checks[checks.result.isin(FAILURES)].groupby("outcome", sort=False):
        subject = f"The risk of {outcome_label(str(outcome))} is"
        overall, groups = failed[failed.group == EVERYONE], failed[failed.group != EVERYONE]
        for result, found in overall.groupby("result", sort=False):
            alike = groups[groups.result == result].group.nunique()
            also = f", and in {alike} of the groups checked" * (alike > 0)
            sentences.append(f"{subject} {result} overall {_evidence(found)}{also}.")
        others = groups[~groups.result.isin(overall.result)]
        for _, found in others.groupby(others.group.str.split(": ").str[0], sort=False):
            sentences.append(f"{subject} {failed_groups(found)}.")
    return tuple(sentences)


def failed_groups(failed: pd.DataFrame) -> str:
    """Such as "too high for site a (...), and too low for site b (...)", from failed checks of one outcome."""
    clauses = []
    for result, found in failed.groupby("result"):
        named = [
            f"{str(group).replace(': ', ' ', 1)} {_evidence(own)}" for group, own in found.groupby("group", sort=False)
        ]
        if len(named) > GROUPS_NAMED + 1:
            named[GROUPS_NAMED:] = [f"{len(named) - GROUPS_NAMED} more"]
        clauses.append(f"{result} for {listed(named)}")
    return ", and ".join(clauses)


def _evidence(failed: pd.DataFrame) -> str:
    """The figures at the longest failing horizon that may be shown."""
    shown = failed.dropna(subset="oe_ratio")
    last = (shown if len(shown) else failed).sort_values("horizon").iloc[-1]
    when = f"at {years(last.horizon)}"
    if pd.notna(last.observed):
        return f"({when}, {_percent(last.expected)} predicted and {_percent(last.observed)} observed)"
    return f"({when}, observed {last.oe_ratio:.2f} times the predicted)" if len(shown) else f"({when}; figures hidden)"


def _percent(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"
