"""How predicted risks are spread: between models, between the two outcomes, and over the KDIGO categories."""

from itertools import combinations

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.clinical.thresholds import MORTALITY, REFERRAL
from nephrisk.evaluation.baseline import quartiles
from nephrisk.evaluation.rows import Predictions, Row, Rows, Target
from nephrisk.evaluation.subgroups import People
from nephrisk.stats.disclosure import HIDDEN, is_small, rounded, rounded_part

DIFFERENT = 0.1
BINS = 20
DEATHS = ("death", "death_before_kidney_failure")
PAST = ("neither", "kidney failure only", "death only", "both")


def add_agreement(rows: Rows, predictions: Predictions) -> None:
    for (model, ours), (reference, theirs) in combinations(predictions.items(), 2):
        for target in (target for target in ours if target in theirs):
            key = {"model": model, "reference": reference, **target._asdict()}
            gap = np.round(ours[target] - theirs[target], 12)  # 0.4 - 0.3 is not more than 10 points
            higher, lower = int(np.sum(gap > DIFFERENT)), int(np.sum(gap < -DIFFERENT))
            cells: Row = {"note": HIDDEN}
            if not is_small([higher + lower, len(gap) - higher - lower]).any():
                cells["share_differing"] = _share(higher + lower, len(gap))
                if not is_small([higher, lower]).any():
                    cells |= {
                        "share_higher": _share(higher, len(gap)),
                        "share_lower": _share(lower, len(gap)),
                        "note": "",
                    }
            rows.add("agreement", key, **cells)
            _add_bins(rows, "agreement_bins", key, model=ours[target], reference=theirs[target])


def add_joint_risks(rows: Rows, model: str, risks: dict[Target, Floats]) -> None:
    for horizon, (referral, high_mortality) in REFERRAL.items():
        failure = risks.get(Target("kidney_failure", horizon))
        outcome = next((name for name in DEATHS if Target(name, horizon) in risks), None)
        if failure is None or outcome is None:
            continue
        death, referred = risks[Target(outcome, horizon)], failure >= referral
        key = {"model": model, "death_outcome": outcome, "horizon": horizon}
        _add_bins(rows, "joint_risk_bins", key, kidney_failure=failure, death=death)
        key["kidney_failure_threshold"] = referral
        counts = np.bincount(referred + 2 * (death >= high_mortality), minlength=4)
        for past, count in zip(PAST, counts, strict=True):
            rows.add("joint_risks", key, death_threshold=high_mortality, past=past, **_part(count, len(death)))
        total = np.count_nonzero(referred)
        for level in MORTALITY:
            count = np.count_nonzero(death[referred] >= level)
            cells: Row = {"note": HIDDEN if total else "no one is referred"}
            if total and not is_small([count, total - count, len(death) - total]).any():
                # The number referred is published rounded, so this share must not be of the exact one.
                about = int(rounded_part(total, len(death)))
                cells = _part(about if count == total else min(int(rounded(count)), about), about)
            rows.add("referred_mortality", key, death_risk_above=level, **cells)


def _part(count: int, total: int) -> Row:
    if is_small([count, total - count]).any():
        return {"note": HIDDEN}
    people = int(rounded_part(count, total))
    return {"people": people, "share": people / total}


def _share(count: int, total: int) -> float:
    """To three digits, as more would give away the total, which may be only a few short of a published one."""
    return float(f"{rounded_part(count, total) / total:.3g}")


def add_risks_by_stage(rows: Rows, people: People, predictions: Predictions) -> None:
    names = ("stage", "albuminuria", "age")
    if not people.bands.keys() >= set(names):
        return
    bands = [people.bands[name] for name in names]
    shape = [len(each.levels) for each in bands]
    cells = np.ravel_multi_index([each.codes for each in bands], shape)
    members = {cell: np.flatnonzero(cells == cell) for cell in np.unique(cells)}
    for model, risks in predictions.items():
        for target, risk in risks.items():
            for cell, inside in members.items():
                levels = {
                    each.name: each.levels[at] for each, at in zip(bands, np.unravel_index(cell, shape), strict=True)
                }
                found = quartiles(risk[inside]) | _count(len(inside))
                rows.add("risks_by_stage", {"model": model, **target._asdict(), **levels}, **found)


def _add_bins(rows: Rows, table: str, key: Row, **axes: Floats) -> None:
    first, second = (np.minimum(risks * BINS, BINS - 1).astype(np.int16) for risks in axes.values())
    counts = np.bincount(first * BINS + second)
    for cell in np.flatnonzero(counts):
        edges: Row = {}
        for name, at in zip(axes, divmod(cell, BINS), strict=True):
            edges |= {f"{name}_from": at / BINS, f"{name}_to": (at + 1) / BINS}
        rows.add(table, key, **edges, **_count(counts[cell]))


def _count(people: int) -> Row:
    return {"note": HIDDEN} if is_small(people) else {"people": int(rounded(people))}
