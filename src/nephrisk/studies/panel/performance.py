"""How the score does in one sample: C-statistics, cuts, tiers, hazard ratios, curves, and strata of ACR."""

from collections.abc import Iterator, Mapping

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.stages import albuminuria_category
from nephrisk.evaluation.rows import Row
from nephrisk.stats.follow_up import FollowUp, snap
from nephrisk.stats.scoring.calibration import Share
from nephrisk.stats.scoring.roc import roc_curve
from nephrisk.stats.survival.comparisons import log_rank
from nephrisk.stats.survival.curves import RiskSets
from nephrisk.studies.panel.comparators import PANEL
from nephrisk.studies.panel.cuts import Cuts
from nephrisk.studies.panel.people import until
from nephrisk.studies.panel.scored import UNREACHED, Scored, hazard_ratio, quantile_groups, smallest_cell
from nephrisk.tables import Outcome

LOW, YOUDEN, HIGH = "above the low tier", "Youden", "high tier"
POINTS_PER_TICK = 6  # of a Kaplan-Meier curve
FEWEST_IN_STRATUM = 20
GROUPS = ("with the event", "without the event")


def c_rows(people: Scored, markers: Mapping[str, Floats]) -> Iterator[Row]:
    """Each comparator is set against the panel on the people who have both."""
    yield {"model": PANEL} | people.counts | people.c_cells()
    for name, marker in markers.items():
        known = ~np.isnan(marker)
        both = people[known]
        row = {"model": name, "note": both.gap} | both.counts
        if not both.gap:
            other = both.c_statistic(marker[known])
            gain = both.c_statistic() - other
            row |= other.interval()._asdict() | {"p_value": gain.p_value()}
            row.update(zip(("gain", "gain_lower", "gain_upper"), gain.interval(), strict=True))
        yield row


def roc_rows(people: Scored, markers: Mapping[str, Floats]) -> Iterator[Row]:
    for name, marker in {PANEL: people.risks, **markers}.items():
        known = ~np.isnan(marker)
        if not (some := people[known]).gap:
            points = roc_curve(some.event, marker[known], some.weights).points()
            for values in zip(*points.values(), strict=True):
                yield {"model": name, **dict(zip(points, values, strict=True))}


def operating_rows(people: Scored, cuts: Cuts) -> Iterator[Row]:
    """Sensitivity, specificity and predictive values of a score at or above each cut."""
    named = {LOW: cuts.tiers[0], YOUDEN: cuts.youden, HIGH: cuts.tiers[-1]}
    for name, cut in named.items() if len(cuts.tiers) > 1 else [(YOUDEN, cuts.youden)]:
        positive = people.scores >= cut
        row = {"cut": name, "score": cut} | people.counts
        row |= people[positive].counts_as("positive") | people[~positive].counts_as("negative")
        shares = {} if people.gap else _operating(people, positive)
        for measure in ("sensitivity", "specificity", "ppv", "npv"):
            share, gap = shares.get(measure), people.gap or f"on that side of the cut, {UNREACHED}"
            yield row | {"measure": measure} | (share.interval()._asdict() if share else {"note": gap})


def _operating(people: Scored, positive: Bools) -> dict[str, Share | None]:
    """Predictive values are each side's own observed risk, so that they agree with the tiers and their curves."""

    def share(yes: Bools, among: Bools) -> Share:
        weights = people.weights[among]
        return Share(float(np.average(yes[among], weights=weights)), weights.sum() ** 2 / (weights @ weights))

    missed = people[~positive].observed()
    return {
        "sensitivity": share(positive, people.event),
        "specificity": share(~positive, ~people.event),
        "ppv": people[positive].observed(),
        "npv": missed and Share(1 - missed.value, missed.people),
    }


def tier_rows(people: Scored, cuts: Cuts) -> Iterator[Row]:
    for code, name in enumerate(cuts.names):
        tier = people[cuts.tier_of(people.scores) == code]
        row = {"tier": name} | tier.counts
        if len(tier):
            row["predicted"] = float(tier.risks.mean())
            row |= share.interval()._asdict() if (share := tier.observed()) else {"note": UNREACHED}
        yield row


def distribution_rows(people: Scored) -> Iterator[Row]:
    """The share of those with the event, and of those known to be without it, within each whole point."""
    points = np.minimum(people.scores.astype(int), 9)
    for group, members in zip(GROUPS, (people.event, ~people.event & (people.weights > 0)), strict=True):
        if not people.gap:
            counts, weights = (np.bincount(points[members], each, 10) for each in (None, people.weights[members]))
            for start, (count, share) in enumerate(zip(counts, weights / weights.sum(), strict=True)):
                row = {"group": group, "score_from": start, "score_to": start + 1}
                yield row | {"people": count, "share": share, "everyone": counts.sum()}


def hazard_rows(people: Scored, cuts: Cuts) -> Iterator[Row]:
    follow_up, tier = people.follow_up, cuts.tier_of(people.scores)
    yield {"comparison": "per point"} | hazard_ratio(follow_up, people.scores)
    if len(cuts.tiers) > 1:
        yield {"comparison": "per tier"} | hazard_ratio(follow_up, tier.astype(float))
        for code in (1, 2):
            pair = np.isin(tier, (0, code))
            yield {"comparison": f"{cuts.names[code]} against low"} | hazard_ratio(follow_up[pair], tier[pair] == code)
    yield {"comparison": "at or above Youden’s cut"} | hazard_ratio(follow_up, people.scores >= cuts.youden)


def log_rank_row(people: Scored, cuts: Cuts) -> Row:
    if people.gap:
        return {"note": people.gap}
    tier = cuts.tier_of(people.scores)
    test = log_rank(people.follow_up, tier)
    return test._asdict() | {"p_value": test.p_value, "smallest_cell": smallest_cell(tier, people.event)}


def tick_count(horizon: float) -> int:
    """Into how many round intervals to divide the follow-up, for the numbers at risk."""
    return next((count for unit in (0.5, 0.25) for count in (6, 5, 4, 7, 8) if horizon % (count * unit) == 0), 5)


def curve_rows(people: Scored, cuts: Cuts) -> Iterator[Row]:
    """Each tier's cumulative incidence on a fixed grid of times, with the number at risk at each tick."""
    times = snap(np.linspace(0, people.horizon, POINTS_PER_TICK * tick_count(people.horizon) + 1))
    for code, name in enumerate(cuts.names):
        if not len(tier := people[cuts.tier_of(people.scores) == code]):
            continue
        ends, incidence = tier.follow_up.time, RiskSets(tier.follow_up).incidence()
        yield {"tier": name, "years": 0.0, "risk": 0.0, "at_risk": len(tier), "people": len(tier), "events": 0}
        for at, time in enumerate(times[times <= ends.max()][1:], 1):
            row = {"tier": name, "years": time, "risk": float(incidence.at(time)), "people": len(tier)}
            row["events"] = np.sum(ends[tier.event] <= time)
            yield row if at % POINTS_PER_TICK else row | {"at_risk": np.sum(ends >= time)}


def acr_rows(people: Scored, acr: Floats, cut: float) -> Iterator[Row]:
    """By KDIGO's categories, or by tertiles where nearly everyone is in one of those."""
    known = ~np.isnan(acr)
    if known.sum() < FEWEST_IN_STRATUM:
        return
    codes, names = np.where(known, albuminuria_category(acr), -1), ("under 30", "30 to 300", "over 300")
    strata = {name: codes == code for code, name in enumerate(names) if code in codes}
    if sum(each.sum() >= FEWEST_IN_STRATUM for each in strata.values()) < 2:
        strata = quantile_groups(acr, 3)
    for name, members in strata.items():
        yield from _summary(f"{name} mg/g".replace(" or over mg/g", " mg/g or over"), people[members], cut)


def outcome_rows(people: Scored, outcomes: Mapping[str, Outcome], cut: float) -> Iterator[Row]:
    """For those whose other outcome is known."""
    for name, outcome in outcomes.items():
        known = ~np.isnan(outcome.time)
        follow_up = outcome.follow_up(known) if known.any() else FollowUp(np.empty(0), np.empty(0, np.int8))
        own = Scored(until(follow_up, people.horizon), people.horizon, people.risks[known], people.scores[known])
        yield from _summary(name, own, cut)


def _summary(group: str, people: Scored, cut: float) -> list[Row]:
    measures = {
        "c_statistic": people.c_cells(),
        "hazard_ratio_per_point": hazard_ratio(people.follow_up, people.scores),
        "hazard_ratio_at_cut": hazard_ratio(people.follow_up, people.scores >= cut),
    }
    return [{"group": group, "measure": measure} | people.counts | cells for measure, cells in measures.items()]
