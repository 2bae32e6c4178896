"""One model's risks for everyone at one horizon, cut at thresholds: calibration, referrals and net benefit."""

from itertools import pairwise

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.thresholds import THRESHOLDS
from nephrisk.evaluation.rows import Row, Rows, Target
from nephrisk.stats.disclosure import HIDDEN, is_small, rounded_part, spaced
from nephrisk.stats.scoring import LEAST_UNCENSORED, Outcomes, Timeline
from nephrisk.stats.scoring.calibration import Share, smooth_calibration
from nephrisk.stats.survival.follow_up import FollowUp, snap

OTHER_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4)
DECISION_THRESHOLDS = np.arange(1, 61) / 100
FEWEST_EVENTS_FOR_CURVE = 20
CURVE_POINTS = 50
TOO_COARSE = f"rounded counts are too coarse with under {FEWEST_EVENTS_FOR_CURVE} cases, or as few others"


def add_curves(
    rows: Rows, model: str, target: Target, follow_up: FollowUp, outcomes: Outcomes, risks: Floats, later: list[float]
) -> None:
    """`follow_up` and `risks` are in the order of `outcomes`. `later` holds the longer horizons that are reported."""
    key = {"model": model, **target._asdict()}
    _add_thresholds(rows, key, THRESHOLDS.get(target.outcome, OTHER_THRESHOLDS), outcomes, risks)
    for (below, low), (last, high) in pairwise([(0, 0.0), *_tenths(risks, follow_up, outcomes, later), (10, np.inf)]):
        inside = (risks >= low) & (risks < high)
        cells = {"people": inside.sum(), "predicted": risks[inside].mean(), **_observed(follow_up[inside], target)}
        rows.add("calibration", key, first_tenth=below + 1, last_tenth=last, **cells)
    _add_smooth(rows, key, outcomes, risks)


def _add_thresholds(rows: Rows, key: Row, listed: tuple[float, ...], outcomes: Outcomes, risks: Floats) -> None:
    """The threshold table and the decision curve.

    Cuts by other models and at other horizons may lie only a few people away, so every figure rests on rounded counts.
    """
    cuts = np.r_[0, listed, DECISION_THRESHOLDS]
    totals = _at_or_above(cuts, risks, outcomes.is_case, ~outcomes.is_case, outcomes.cases, outcomes.controls)
    seen = totals[:, :2].astype(np.int64)
    hidden = np.asarray(is_small(np.c_[seen, seen[0] - seen]).any(axis=1))
    counts = np.column_stack([rounded_part(each, each[0]) for each in seen.T])
    # On each side of a cut, the rounded count takes the mean censoring weight of those who are there.
    weighted = totals[:, 2:]
    above = weighted * counts / np.maximum(seen, 1)
    below = (weighted[0] - weighted) * (seen[0] - counts) / np.maximum(seen[0] - seen, 1)
    cases, controls = (weighted[0] * (above / (above + below))).T

    few = min(outcomes.events, outcomes.non_events) < FEWEST_EVENTS_FOR_CURVE
    for at in range(1, 1 + len(listed)):
        cells: Row = {"note": HIDDEN}
        if not hidden[at]:
            referred = counts[at].sum()
            cells = {"referred": referred, "referred_share": referred / len(risks), "cases_caught": counts[at, 0]}
            rates = _accuracy(cases[at], controls[at], cases[0] - cases[at], controls[0] - controls[at])
            cells |= {"note": TOO_COARSE} if few else rates
        rows.add("thresholds", key, threshold=cuts[at], **cells)
    if few:
        rows.add("decision_curves", key, note=TOO_COARSE)
        return
    for at in range(1 + len(listed), len(cuts)):
        if not hidden[at]:
            benefit = (cases - controls * cuts[at] / (1 - cuts[at])) / len(risks)
            rows.add("decision_curves", key, threshold=cuts[at], net_benefit=benefit[at], treat_all=benefit[0])


def _tenths(risks: Floats, follow_up: FollowUp, outcomes: Outcomes, later: list[float]) -> list[tuple[int, float]]:
    """Where bins start, as the number of tenths below and a risk, with no small count between any two.

    Equal risks stay together, and higher cuts are preferred. A tenth holds much the same people at every horizon, so
    its events between horizons must not be few either.
    """
    ranked = np.sort(risks)
    starts = {float(ranked[len(risks) * below // 10]): below for below in range(9, 0, -1)}
    starts.pop(float(ranked[0]), None)
    cuts = np.r_[0, np.inf, list(starts)]
    afterwards = [(follow_up.status == 1) & (follow_up.time <= horizon) & ~outcomes.is_case for horizon in snap(later)]
    totals = _at_or_above(cuts, risks, outcomes.is_case, ~outcomes.is_case, *afterwards)
    return sorted((starts[cut], cut) for cut in cuts[2:][spaced(totals[2:], known=totals[:2])])


def _at_or_above(cuts: Floats, risks: Floats, *amounts: Floats | Bools) -> Floats:
    """By cut and amount, the sum over those whose risk is at or above the cut. The first cut is 0."""
    edges, position = np.unique(cuts, return_inverse=True)
    bins = np.searchsorted(edges, risks, side="right") - 1
    within = np.column_stack([np.bincount(bins, amount, len(edges)) for amount in amounts])
    return np.asarray(np.cumsum(within[::-1], axis=0)[::-1][position], dtype=float)


def _accuracy(true_yes: float, false_yes: float, false_no: float, true_no: float) -> Row:
    cells: Row = {"sensitivity": true_yes / (true_yes + false_no), "specificity": true_no / (true_no + false_yes)}
    for name, right, wrong, who in (("ppv", true_yes, false_yes, "at or above"), ("npv", true_no, false_no, "below")):
        if right + wrong:
            cells[name] = right / (right + wrong)
        else:
            cells["note"] = f"no one with a known outcome is {who} this threshold"
    return cells


def _observed(follow_up: FollowUp, target: Target) -> Row:
    outcomes = Timeline(follow_up).at(target.horizon)
    # Where everyone has had an event of some kind, the risk is known although no one is left.
    if outcomes.uncensored < LEAST_UNCENSORED:
        return {"note": "too few people are followed this long"}
    return dict(zip(("observed", "lower", "upper"), Share.observed(outcomes).interval(), strict=True))


def _add_smooth(rows: Rows, key: Row, outcomes: Outcomes, risks: Floats) -> None:
    if min(outcomes.events, outcomes.non_events) < FEWEST_EVENTS_FOR_CURVE:
        note = f"a curve needs {FEWEST_EVENTS_FOR_CURVE} people with the event, and as many without"
        rows.add("smooth_calibration", key, note=note)
        return
    tail = max(0.005, 10 / len(risks))
    low, high = (float(f"{end:.2g}") for end in np.quantile(risks, (tail, 1 - tail)))
    grid = np.linspace(low, high, CURVE_POINTS)
    curve = smooth_calibration(outcomes, risks, grid) if low < high else None
    if curve is None:
        rows.add("smooth_calibration", key, note="no curve fits: the risks hardly vary, or separate the outcomes")
        return
    for predicted, observed, lower, upper in zip(grid, *curve, strict=True):
        rows.add("smooth_calibration", key, predicted=predicted, observed=observed, lower=lower, upper=upper)
