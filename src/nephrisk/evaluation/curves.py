"""One model's risks for everyone at one horizon, cut at thresholds: calibration, referrals and net benefit."""

from itertools import pairwise

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.thresholds import THRESHOLDS
from nephrisk.evaluation.rows import Row, Rows, Target
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring import LEAST_UNCENSORED, Outcomes, Timeline
from nephrisk.stats.scoring.calibration import Share, smooth_calibration

OTHER_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4)
DECISION_THRESHOLDS = np.arange(1, 61) / 100
FEWEST_EVENTS_FOR_CURVE = 20
FEWEST_BINS_FOR_CURVE = 5  # with fewer, the spline would only join the bins' own risks
CURVE_POINTS = 50


def add_curves(rows: Rows, model: str, target: Target, follow_up: FollowUp, outcomes: Outcomes, risks: Floats) -> None:
    """`follow_up` and `risks` are in the order of `outcomes`."""
    key = {"model": model, **target._asdict()}
    _add_thresholds(rows, key, THRESHOLDS.get(target.outcome, OTHER_THRESHOLDS), outcomes, risks)
    _add_smooth(rows, key, outcomes, risks, add_tenths(rows, "calibration", model, target, follow_up, risks))


def add_tenths(rows: Rows, table: str, model: str, target: Target, follow_up: FollowUp, risks: Floats) -> int:
    """Calibration by tenths of risk. Gives the number of rows, which is under ten where risks are tied."""
    bins = list(pairwise([(0, 0.0), *_tenths(risks), (10, np.inf)]))
    for (below, low), (last, high) in bins:
        inside = (risks >= low) & (risks < high)
        cells = observed_cells(Timeline(follow_up[inside]).at(target.horizon)) | {"predicted": risks[inside].mean()}
        rows.add(table, target._asdict(), model=model, first_tenth=below + 1, last_tenth=last, **cells)
    return len(bins)


def net_benefit(
    threshold: Floats, risk: Floats | float, sensitivity: Floats | float, false_alarms: Floats | float
) -> Floats:
    """Vickers and Elkin's, where `risk` is everyone's and `false_alarms` is the false positive rate."""
    return risk * sensitivity - (1 - risk) * false_alarms * threshold / (1 - threshold)


def _add_thresholds(rows: Rows, key: Row, listed: tuple[float, ...], outcomes: Outcomes, risks: Floats) -> None:
    """The threshold table and the decision curve."""
    cuts = np.r_[0, listed, DECISION_THRESHOLDS]
    edges, position = np.unique(cuts, return_inverse=True)
    bins = np.searchsorted(edges, risks, side="right") - 1

    def at_or_above(bins: Ints, amounts: Floats | None = None) -> Floats:
        return np.asarray(np.bincount(bins, amounts, len(edges))[::-1].cumsum()[::-1][position], dtype=float)

    cases, controls = at_or_above(bins, outcomes.cases), at_or_above(bins, outcomes.controls)
    referred, caught = (at_or_above(_highest(bins, outcomes.person, own)) for own in (bins >= 0, outcomes.is_case))
    risk, sensitivity, false_alarms = outcomes.observed.value, cases / cases[0], controls / controls[0]
    benefit, of_all = net_benefit(cuts, risk, sensitivity, false_alarms), net_benefit(cuts, risk, 1, 1)
    for at in range(1, len(cuts)):
        cells: Row = {"threshold": cuts[at], "people": outcomes.people, "events": outcomes.events}
        cells |= {"referred": referred[at], "cases_caught": caught[at], "sensitivity": sensitivity[at]}
        if at <= len(listed):
            cells |= {"referred_share": np.mean(risks >= cuts[at]), "specificity": 1 - false_alarms[at]}
            cells |= _predictive_values(cases[at], controls[at], cases[0] - cases[at], controls[0] - controls[at])
            rows.add("thresholds", key, **cells)
        else:
            cells |= {"observed": risk, "false_positive_rate": false_alarms[at]}
            rows.add("decision_curves", key, net_benefit=benefit[at], treat_all=of_all[at], **cells)


def _highest(bins: Ints, person: Ints | None, among: Bools) -> Ints:
    """Each person's highest bin among these rows, so that one row past a threshold counts them once."""
    if person is None:
        return bins[among]
    highest = np.full(person.max() + 1, -1)
    np.maximum.at(highest, person[among], bins[among])
    return highest[highest >= 0]


def _tenths(risks: Floats) -> list[tuple[int, float]]:
    """Where bins start, as the number of tenths below and a risk. Equal risks stay together."""
    ranked = np.sort(risks)
    starts = {float(ranked[len(risks) * below // 10]): below for below in range(9, 0, -1)}
    starts.pop(float(ranked[0]), None)
    return sorted((below, risk) for risk, below in starts.items())


def _predictive_values(true_yes: float, false_yes: float, false_no: float, true_no: float) -> Row:
    cells: Row = {}
    for name, right, wrong, who in (("ppv", true_yes, false_yes, "at or above"), ("npv", true_no, false_no, "below")):
        if right + wrong:
            cells[name] = right / (right + wrong)
        else:
            cells["note"] = f"no one with a known outcome is {who} this threshold"
    return cells


def observed_cells(outcomes: Outcomes) -> Row:
    cells: Row = {"people": outcomes.people, "events": outcomes.events}
    # Where everyone has had an event of some kind, the risk is known although no one is left.
    if outcomes.uncensored < LEAST_UNCENSORED:
        return cells | {"note": "too few people are followed this long"}
    return cells | dict(zip(("observed", "lower", "upper"), Share.observed(outcomes).interval(), strict=True))


def _add_smooth(rows: Rows, key: Row, outcomes: Outcomes, risks: Floats, bins: int) -> None:
    if min(outcomes.events, outcomes.non_events) < FEWEST_EVENTS_FOR_CURVE:
        note = f"a curve needs {FEWEST_EVENTS_FOR_CURVE} people with the event, and as many without"
        rows.add("smooth_calibration", key, note=note)
        return
    tail = max(0.005, 10 / outcomes.people)
    low, high = (float(f"{end:.2g}") for end in np.quantile(risks, (tail, 1 - tail)))
    grid = np.linspace(low, high, CURVE_POINTS)
    curve = smooth_calibration(outcomes, risks, grid) if low < high and bins >= FEWEST_BINS_FOR_CURVE else None
    if curve is None:
        rows.add("smooth_calibration", key, note="no curve fits: the risks hardly vary, or separate the outcomes")
        return
    counts = {"people": outcomes.people, "events": outcomes.events}
    for predicted, observed, lower, upper in zip(grid, *curve, strict=True):
        rows.add("smooth_calibration", key, predicted=predicted, observed=observed, lower=lower, upper=upper, **counts)
