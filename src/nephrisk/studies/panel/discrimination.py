"""How well the score tells people apart in one sample: C-statistics, cuts, tiers, hazard ratios and curves."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.evaluation.rows import Row
from nephrisk.stats.disclosure import HIDDEN, hide, spaced
from nephrisk.stats.scoring.calibration import Share
from nephrisk.stats.scoring.roc import roc_curve
from nephrisk.stats.survival.comparisons import log_rank
from nephrisk.stats.survival.curves import RiskSets
from nephrisk.stats.survival.follow_up import snap
from nephrisk.studies.panel.comparators import PANEL
from nephrisk.studies.panel.cuts import Cuts
from nephrisk.studies.panel.scored import UNREACHED, Scored, ratio_cells

LOW, YOUDEN, HIGH = "above the low tier", "Youden", "high tier"
STEPS = 6  # from one tick to the next, at which a curve may have a point


def c_rows(people: Scored, markers: Mapping[str, Floats]) -> Iterator[Row]:
    """Each rival is set against the panel on the people who have both."""
    yield {"model": PANEL, "people": len(people)} | people.c_cells()
    for name, marker in markers.items():
        known = ~np.isnan(marker)
        both = people[known]
        if both.gap:
            yield {"model": name, "note": both.gap}
            continue
        rival = both.c_statistic(marker[known])
        gain = both.c_statistic() - rival
        cells = dict(zip(("gain", "gain_lower", "gain_upper"), gain.interval(), strict=True))
        count = {} if hide([known.sum(), (~known).sum()]).any() else {"people": len(both)}
        yield {"model": name, "p_value": gain.p_value()} | count | rival.interval()._asdict() | cells


def roc_rows(people: Scored, markers: Mapping[str, Floats], cuts: Cuts | None) -> Iterator[Row]:
    for name, marker in {PANEL: people.risks, **markers}.items():
        known = ~np.isnan(marker)
        if (some := people[known]).gap:
            continue
        curve = roc_curve(some.event, marker[known], some.weights).publishable()
        shown = np.ones(len(curve.cases), bool)
        if name == PANEL and cuts:  # nor may a point lie within 4 events of a cut
            at_cuts = [_above(people, cut)[0] for cut in _shown_cuts(people, cuts)]
            shown = spaced(curve.cases, known=[0, *at_cuts])
        for sensitivity, specificity in zip(curve.sensitivity[shown], curve.specificity[shown], strict=True):
            yield {"model": name, "sensitivity": round(sensitivity, 3), "specificity": round(specificity, 3)}


def operating_rows(people: Scored, cuts: Cuts) -> Iterator[Row]:
    """Sensitivity, specificity and predictive values of a score at or above each cut."""
    named = [(LOW, cuts.tiers[0]), (YOUDEN, cuts.youden), (HIGH, cuts.tiers[-1])]
    shown = _shown_cuts(people, cuts)
    for name, cut in named if len(cuts.tiers) > 1 else named[1:2]:
        gap = people.gap or HIDDEN * (cut not in shown)
        shares = {} if gap else _operating(people, people.scores >= cut)
        for measure in ("sensitivity", "specificity", "ppv", "npv"):
            share = shares.get(measure)
            cells = share.interval()._asdict() if share else {"note": gap or f"on that side of the cut, {UNREACHED}"}
            yield {"cut": name, "score": cut, "measure": measure} | cells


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
    for name, band in _bands(people, cuts).items():
        row = {"tier": name} | band.count_cells()
        if "events" in row and len(band):
            row["predicted"] = float(band.risks.mean())
            row |= share.interval()._asdict() if (share := band.observed()) else {"note": UNREACHED}
        yield row


def hazard_rows(people: Scored, cuts: Cuts) -> Iterator[Row]:
    follow_up, tier = people.follow_up, np.searchsorted(cuts.tiers, people.scores, side="right")
    shown = _shown_cuts(people, cuts)
    yield {"comparison": "per point"} | ratio_cells(follow_up, people.scores)
    if len(cuts.tiers) > 1:
        yield {"comparison": "per tier"} | ratio_cells(follow_up, tier.astype(float))
        for code in (1, 2):
            cells: Row = {"note": HIDDEN}
            if set(cuts.tiers) <= set(shown):
                cells = ratio_cells(follow_up[np.isin(tier, (0, code))], tier[np.isin(tier, (0, code))] == code)
            yield {"comparison": f"{cuts.names[code]} against low"} | cells
    at_cut = ratio_cells(follow_up, people.scores >= cuts.youden) if cuts.youden in shown else {"note": HIDDEN}
    yield {"comparison": "at or above Youden’s cut"} | at_cut


def log_rank_row(people: Scored, cuts: Cuts) -> Row:
    if people.gap:
        return {"note": people.gap}
    test = log_rank(people.follow_up, np.searchsorted(cuts.tiers, people.scores, side="right"))
    return test._asdict() | {"p_value": test.p_value}


def tick_count(horizon: float) -> int:
    """Into how many round intervals to divide the follow-up, for the numbers at risk."""
    return next((count for unit in (0.5, 0.25) for count in (6, 5, 4, 7, 8) if horizon % (count * unit) == 0), 5)


def curve_rows(people: Scored, cuts: Cuts) -> Iterator[Row]:
    """The risk so far in each tier, at times between which there are no events or at least 5."""
    steps = np.arange(STEPS * tick_count(people.horizon), -1, -1)
    steps = steps[np.argsort(steps % STEPS > 0, kind="stable")]  # ticks are preferred
    times, is_tick = snap(people.horizon * steps / steps.max()), steps % STEPS == 0
    for name, band in _bands(people, cuts).items():
        if not len(band) or "events" not in band.count_cells():
            continue
        events = np.searchsorted(np.sort(band.follow_up.time[band.event]), times, side="right") * (steps > 0)
        at_risk = len(band) - np.searchsorted(np.sort(band.follow_up.time), times)
        # Where a flat run of points stopped would date a single event.
        is_new = np.isin(np.arange(len(events)), np.unique(events, return_index=True)[1])
        shown = spaced(events, known=[0]) & (is_tick | is_new)
        counted = shown & is_tick
        counted[counted] = spaced(at_risk[counted], known=[0, len(band)])
        risks = RiskSets(band.follow_up).incidence().at(times) * (steps > 0)
        for at in np.argsort(steps):
            if shown[at] and times[at] <= band.follow_up.time.max():
                count = at_risk[at] if counted[at] else None
                yield {"tier": name, "years": times[at], "risk": round(risks[at], 3), "at_risk": count}


def _above(people: Scored, cut: float) -> tuple[int, int]:
    above = people.scores >= cut
    return int((above & people.event).sum()), int((above & ~people.event).sum())


def _shown_cuts(people: Scored, cuts: Cuts) -> list[float]:
    """Those with no small count on either side, or between them."""
    wanted = [*cuts.tiers, cuts.youden]
    shown = spaced([_above(people, cut) for cut in wanted], known=[(0, 0), _above(people, 0)])
    return [cut for cut, allowed in zip(wanted, shown, strict=True) if allowed]


def _bands(people: Scored, cuts: Cuts) -> dict[str, Scored]:
    """The tiers, with neighbors joined where their cut may not be shown."""
    shown, tier = _shown_cuts(people, cuts), np.searchsorted(cuts.tiers, people.scores, side="right")
    edges = [0, *(at for at, cut in enumerate(cuts.tiers, 1) if cut in shown), len(cuts.names)]
    return {" or ".join(cuts.names[a:b]): people[(tier >= a) & (tier < b)] for a, b in pairwise(edges)}
