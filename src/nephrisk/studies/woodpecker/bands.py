"""Observed against predicted risk by band of score, for everyone and by stage: the paper's Table 3."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row
from nephrisk.evaluation.scores import hidden_groups
from nephrisk.evaluation.subgroups import Grouping
from nephrisk.stats.disclosure import HIDDEN, hide, spaced
from nephrisk.stats.scoring import LEAST_UNCENSORED, Timeline
from nephrisk.stats.scoring.calibration import Share
from nephrisk.stats.survival.follow_up import FollowUp, snap

STAGES = ("1 or 2", "3", "4 or 5")
_LATER_STAGES = "stage: 3 to 5"


def paper_stages(kdigo: Grouping) -> Grouping:
    """G1 to G5, in the paper's three groups."""
    return Grouping.of(kdigo.name, STAGES, kdigo.codes // 2, kdigo.codes == len(kdigo.levels) - 1)


def band_table(
    follow_up: FollowUp,
    horizon: float,
    points: Floats,
    risks: Mapping[str, Floats],
    cuts: Sequence[float],
    stages: Grouping | None,
) -> pd.DataFrame:
    """A row for each group and band that has anyone. A band includes its upper cut.

    For everyone, figures that would give away a small count are hidden. Within a stage, bands are joined instead, as
    hiding in both directions would leave almost nothing.
    """
    bands, count = np.searchsorted(cuts, snap(points)), len(cuts) + 1
    is_case = (follow_up.status == 1) & (follow_up.time <= snap(horizon))
    rows: list[Row] = []

    def add(group: str, members: Bools, first: int, after: int, *, size: bool = True, events: bool = True) -> None:
        inside = members & (bands >= first) & (bands < after)
        cells: Row = {"group": group, "score": _band_words(cuts, first, after), "note": HIDDEN}
        if size and inside.any():
            cells |= {"people": inside.sum()} | {name: each[inside].mean() for name, each in risks.items()}
            cells |= _observed(follow_up[inside], horizon) if events else {}
        if inside.any() or not size:
            rows.append(cells)

    everyone = np.ones(len(points), bool)
    people, events = np.bincount(bands, minlength=count), np.bincount(bands[is_case], minlength=count)
    hidden = hidden_groups(people, events[:, None])[:, 0]
    for band, size_hidden in enumerate(hide(people)):
        add(EVERYONE, everyone, band, band + 1, size=not size_hidden, events=not hidden[band])
    # A cut between two hidden bands would tell them apart.
    usable = np.array([cut for cut in range(1, count) if not (hidden[:cut].any() and hidden[cut:].any())], int)
    for group, members, kept in _stage_cuts(stages, bands, is_case, usable) if stages else ():
        for first, after in pairwise([0, *(() if kept is None else kept), count]):
            add(group, members, first, after, size=kept is not None)
    columns = ["group", "score", "people", "events", "observed", "lower", "upper", *risks, "note"]
    return pd.DataFrame(rows, columns=columns).astype({"people": "Int64", "events": "Int64"})


def _stage_cuts(stages: Grouping, bands: Ints, is_case: Bools, cuts: Ints) -> Iterator[tuple[str, Bools, Ints | None]]:
    """Each stage with the cuts at which it may be shown, or None if not at all.

    Subtraction gives the figures of the stages that remain, so a cut must be safe for them too, and each stage can
    use only the cuts of the one before.
    """
    groups = stages.groups()
    totals = np.array([[members.sum(), (members & is_case).sum()] for members in groups.values()])
    hidden = hidden_groups(totals[:, 0], totals[:, 1:])[:, 0]
    rest = np.ones(len(bands), bool)
    for (name, members), unshown in zip(groups.items(), hidden, strict=True):
        if unshown:
            yield name, members, None
            continue
        kinds = [side & kind for side in (members, rest & ~members) for kind in (is_case, ~is_case)]
        counts = np.array([[np.count_nonzero(kind & (bands < cut)) for kind in kinds] for cut in [0, np.inf, *cuts]])
        kept = cuts[spaced(counts[2:], known=counts[:2])]
        # Where stages 4 and 5 are too few to be cut, they are also shown with stage 3.
        if len(kept) < len(cuts) and not rest.all() and np.array_equal(np.unique(stages.codes[rest]), (1, 2)):
            yield _LATER_STAGES, rest, cuts
        yield name, members, kept
        rest, cuts = rest & ~members, kept


def _observed(follow_up: FollowUp, horizon: float) -> Row:
    outcomes = Timeline(follow_up).at(horizon)
    if outcomes.uncensored < LEAST_UNCENSORED:
        return {"note": "too few people are followed this long"}
    observed, lower, upper = Share.observed(outcomes).interval()
    return {"events": outcomes.events, "observed": observed, "lower": lower, "upper": upper, "note": ""}


def _band_words(cuts: Sequence[float], first: int, after: int) -> str:
    if after > len(cuts):
        return f"over {cuts[first - 1]:g}" if first else "any"
    return f"over {cuts[first - 1]:g} to {cuts[after - 1]:g}" if first else f"0 to {cuts[after - 1]:g}"
