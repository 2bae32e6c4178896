"""Brier score, index of prediction accuracy (IPA), area under the ROC curve (AUC), and observed over expected."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Floats
from nephrisk.errors import InputError
from nephrisk.stats.follow_up import as_numbers, check_follow_up, check_horizons
from nephrisk.stats.scoring.estimate import Estimate
from nephrisk.stats.scoring.timeline import Outcomes, Timeline

METRICS = ("brier", "ipa", "auc", "oe_ratio")


def brier_score(time: ArrayLike, status: ArrayLike, risks: ArrayLike, horizons: ArrayLike, cause: int = 1) -> Floats:
    """The Brier score at each horizon, allowing for censoring and competing risks. Lower is better.

    It is the mean over rows of weight × (outcome - risk)², where the outcome is 1 if `cause` came by the horizon t
    (Gerds and Schumacher, Biom J 2006;48:1029). Weights come from the reverse Kaplan-Meier curve G: 1/G(T-) after an
    event of any cause at T ≤ t, 1/G(t-) if known to be event-free at t, and 0 otherwise. So censoring must not depend
    on the predictors.

    Args:
        time: Each row's time to the first event or to censoring, 0 or more.
        status: 0 for censoring, else the cause, from 1.
        risks: Predicted probabilities of `cause`, of shape (rows, horizons). With one horizon, (rows,) also does.
        horizons: Rising times. One at which G is under 0.05 is refused, naming the longest that can be used.
        cause: The status that was predicted.

    Returns:
        An array of shape (horizons,).
    """
    follow_up, times = check_follow_up(time, status), check_horizons(horizons)
    values = as_numbers(risks, "Risks", "Give probabilities.")
    if values.ndim == 1:
        values = values[:, None]
    if values.shape != (shape := (len(follow_up), len(times))):
        raise InputError(f"Give risks a row a person and a column a horizon: shape {shape}, not {np.shape(risks)}.")
    if not np.all((values >= 0) & (values <= 1)):
        raise InputError("Some risks are missing or outside 0 to 1. Give probabilities, not percentages.")
    if cause not in follow_up.status[follow_up.status > 0]:
        raise InputError(f"No one has cause {cause}. Code censoring 0, and give the status to score as the cause.")
    timeline = Timeline(follow_up.for_cause(cause))
    if not timeline.reaches(times[-1]):
        longest = timeline.longest_horizon
        raise InputError(f"Too few people are followed to {times[-1]:g}. The longest usable horizon is {longest:g}.")
    return np.array([_losses(timeline.at(t), values[timeline.order, at]).mean() for at, t in enumerate(times)])


def score(outcomes: Outcomes, risks: Floats) -> dict[str, Estimate]:
    """Each of METRICS, for risks in the timeline's order. There must be both cases and controls."""
    loss, null = brier(outcomes, risks), outcomes.observed
    # The observed risk p, given to everyone, has a Brier score of p(1 - p).
    ratio = _ratio(loss, Estimate(null.value * (1 - null.value), (1 - 2 * null.value) * null.influence))
    found = {"brier": loss, "ipa": Estimate(1 - ratio.value, -ratio.influence, "log_complement")}
    found["auc"] = auc(outcomes, risks)
    if risks.any():
        found["oe_ratio"] = oe_ratio(outcomes, risks)
    return found


def brier(outcomes: Outcomes, risks: Floats) -> Estimate:
    return outcomes.mean(_losses(outcomes, risks))


def oe_ratio(outcomes: Outcomes, risks: Floats) -> Estimate:
    expected = float(risks.mean())
    return _ratio(outcomes.observed, Estimate(expected, outcomes.by_person(risks - expected)))


def auc(outcomes: Outcomes, risks: Floats) -> Estimate:
    """The chance that a case has a higher risk than a control, ties counting half (Blanche, Stat Med 2013;32:5381)."""
    order = np.argsort(risks)
    ranked = risks[order]
    signed = (outcomes.cases - outcomes.controls)[order]  # one gather serves both
    cases, controls = np.maximum(signed, 0), np.maximum(-signed, 0)
    cases /= cases.sum()
    controls /= controls.sum()
    controls_below, cases_above = _share_below(controls, ranked), 1 - _share_below(cases, ranked)
    value = float(np.clip(cases @ controls_below, 0, 1))
    weighted = np.empty(outcomes.rows)
    weighted[order] = (cases * (controls_below - value) + controls * (cases_above - value)) * outcomes.rows
    found = Estimate(value, outcomes.mean(weighted).influence, "logit")
    # A few cases often include none that is ranked low, and then look more precise than they are. So the variance
    # gets the weight of four more people with that of Hanley and McNeil's model (Radiology 1982;143:29).
    counts = outcomes.events, outcomes.non_events
    modeled = value * (1 - value) * (value / (1 + value) / counts[0] + (1 - value) / (2 - value) / counts[1])
    return replace(found, least_se=math.sqrt((min(counts) * found.se**2 + 4 * modeled) / (min(counts) + 4)))


def _share_below(shares: Floats, ranked: Floats) -> Floats:
    starts = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]])
    tied = np.add.reduceat(shares, starts)
    return np.repeat(np.cumsum(tied) - tied / 2, np.diff(starts, append=len(shares)))


def _losses(outcomes: Outcomes, risks: Floats) -> Floats:
    return np.asarray(outcomes.weights * np.square(outcomes.is_case - risks))


def _ratio(top: Estimate, bottom: Estimate) -> Estimate:
    value = top.value / bottom.value
    return Estimate(value, (top.influence - value * bottom.influence) / bottom.value, "log")
