"""The score within strata of ACR, and against other outcomes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise, product

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.stages import albuminuria_category
from nephrisk.evaluation.rows import Row
from nephrisk.stats.disclosure import HIDDEN, is_small, spaced
from nephrisk.stats.percentiles import rounded_percentiles
from nephrisk.stats.survival.follow_up import FollowUp
from nephrisk.studies.panel.people import until
from nephrisk.studies.panel.scored import Scored, ratio_cells
from nephrisk.tables import Outcome

FEWEST_IN_STRATUM = 20


def quantile_groups(values: Floats, count: int) -> dict[str, Bools]:
    """Tertiles or quartiles, with rounded bounds, named by their ranges. Ties can make them fewer."""
    return _groups(values, rounded_percentiles(values[~np.isnan(values)], np.arange(1, count) / count))


def score_tertiles(people: Scored, cuts: Sequence[float]) -> dict[str, Bools]:
    """A bound moves to one of the published `cuts` if subtraction would give away a small count between them."""
    bounds = rounded_percentiles(people.scores, [1 / 3, 2 / 3])
    for at, cut in product(range(len(bounds)), cuts):
        between = (people.scores >= bounds[at]) != (people.scores >= cut)
        if is_small([np.sum(between & people.event), np.sum(between & ~people.event)]).any():
            bounds[at] = cut
    return _groups(people.scores, bounds)


def _groups(values: Floats, bounds: Floats) -> dict[str, Bools]:
    bounds = np.unique(bounds)
    texts = [f"{bound:,g}".replace("-", "−") for bound in bounds]
    names = [f"under {texts[0]}", *(f"{a} to under {b}" for a, b in pairwise(texts)), f"{texts[-1]} or over"]
    codes = np.where(np.isnan(values), -1, np.searchsorted(bounds, values, side="right"))
    return {name: codes == code for code, name in enumerate(names) if (codes == code).any()}


def acr_rows(people: Scored, acr: Floats, cut: float) -> Iterator[Row]:
    """By KDIGO's categories, or by tertiles where nearly everyone is in one of those."""
    known = ~np.isnan(acr)
    if known.sum() < FEWEST_IN_STRATUM:
        return
    names = ("under 30", "30 to 300", "over 300")
    strata = {
        name: each for code, name in enumerate(names) if (each := known & (albuminuria_category(acr) == code)).any()
    }
    if sum(each.sum() >= FEWEST_IN_STRATUM for each in strata.values()) < 2:
        strata = quantile_groups(acr, 3)
    for (name, members), hidden in zip(strata.items(), people.hidden([*strata.values(), ~known]), strict=False):
        for row in _summary(people[members], cut, hidden):
            yield {"group": f"{name} mg/g".replace(" or over mg/g", " mg/g or over")} | row


def outcome_rows(people: Scored, outcomes: Mapping[str, Outcome], cut: float) -> Iterator[Row]:
    """For those whose other outcome is known. One outcome may be part of another, so near counts are hidden."""
    published = [(len(people), int(people.event.sum()))]
    for name, outcome in outcomes.items():
        known = ~np.isnan(outcome.time)
        follow_up = outcome.follow_up(known) if known.any() else FollowUp(np.empty(0), np.empty(0, np.int8))
        own = Scored(until(follow_up, people.horizon), people.horizon, people.risks[known], people.scores[known])
        counts = len(own), int(own.event.sum())
        if shown := spaced([counts], known=published)[0]:
            published.append(counts)
        for row in _summary(own, cut):
            yield {"group": name} | (row if shown else {"note": HIDDEN} | row | {"people": None, "events": None})


def _summary(people: Scored, cut: float, hidden: bool = False) -> Iterator[Row]:
    counts = people.count_cells(hidden)
    measures: dict[str, Callable[[], Row]] = {
        "c_statistic": people.c_cells,
        "hazard_ratio_per_point": lambda: ratio_cells(people.follow_up, people.scores),
        "hazard_ratio_at_cut": lambda: ratio_cells(people.follow_up, people.scores >= cut),
    }
    for measure, cells in measures.items():
        yield {"measure": measure} | counts | (cells() if "events" in counts else {"note": HIDDEN})
