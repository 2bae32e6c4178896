"""How predicted risks are spread: between models, between the two outcomes, and over the KDIGO categories."""

from itertools import combinations

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.clinical.thresholds import MORTALITY, REFERRAL
from nephrisk.evaluation.baseline import quartiles
from nephrisk.evaluation.rows import Predictions, Row, Rows, Target
from nephrisk.evaluation.subgroups import People, people_by

DIFFERENT = 0.1
BINS = 20
DEATHS = ("death", "death_before_kidney_failure")
PAST = ("neither", "kidney failure only", "death only", "both")


def add_agreement(rows: Rows, people: People, predictions: Predictions) -> None:
    total = people.count()
    for (model, ours), (reference, theirs) in combinations(predictions.items(), 2):
        for target in (target for target in ours if target in theirs):
            key = {"model": model, "reference": reference, **target._asdict()}
            gap = np.round(ours[target] - theirs[target], 12)  # 0.4 - 0.3 is not more than 10 points
            sides = {"differing": np.abs(gap) > DIFFERENT, "higher": gap > DIFFERENT, "lower": gap < -DIFFERENT}
            counts = {name: people.count(side) for name, side in sides.items()}
            shares = {f"share_{name}": count / total for name, count in counts.items()}
            rows.add("agreement", key, people=total, **counts, **shares)
            _add_bins(rows, "agreement_bins", key, people.person, model=ours[target], reference=theirs[target])


def add_joint_risks(rows: Rows, people: People, model: str, risks: dict[Target, Floats]) -> None:
    person = people.person
    for horizon, (referral, high_mortality) in REFERRAL.items():
        failure = risks.get(Target("kidney_failure", horizon))
        outcome = next((name for name in DEATHS if Target(name, horizon) in risks), None)
        if failure is None or outcome is None:
            continue
        death, referred = risks[Target(outcome, horizon)], failure >= referral
        key = {"model": model, "death_outcome": outcome, "horizon": horizon}
        _add_bins(rows, "joint_risk_bins", key, person, kidney_failure=failure, death=death)
        for levels, inside in people.cells("stage", "albuminuria"):
            own = {"kidney_failure": failure[inside], "death": death[inside]}
            _add_bins(rows, "joint_bins_by_stage", key | levels, None if person is None else person[inside], **own)
        key["kidney_failure_threshold"] = referral
        counts = people.count_by(referred + 2 * (death >= high_mortality), len(PAST))
        for past, count in zip(PAST, counts, strict=True):
            rows.add("joint_risks", key, death_threshold=high_mortality, past=past, **_part(count, people.count()))
        total = people.count(referred)
        for level in MORTALITY:
            cells = _part(people.count(referred & (death >= level)), total) if total else {"note": "no one is referred"}
            rows.add("referred_mortality", key, death_risk_above=level, **cells)


def _part(count: int, total: int) -> Row:
    return {"people": count, "total": total, "share": count / total}


def add_risks_by_stage(rows: Rows, people: People, predictions: Predictions) -> None:
    cells = [(levels, inside, people.count(inside)) for levels, inside in people.cells("stage", "albuminuria", "age")]
    for model, risks in predictions.items():
        for target, risk in risks.items():
            for levels, inside, count in cells:
                key = {"model": model, **target._asdict(), **levels}
                rows.add("risks_by_stage", key, people=count, **quartiles(risk[inside]))


def _add_bins(rows: Rows, table: str, key: Row, person: Ints | None, **axes: Floats) -> None:
    first, second = (np.minimum(risks * BINS, BINS - 1).astype(np.int16) for risks in axes.values())
    counts = people_by(first * BINS + second, person, 0)
    for cell in np.flatnonzero(counts):
        edges: Row = {}
        for name, at in zip(axes, divmod(cell, BINS), strict=True):
            edges |= {f"{name}_from": at / BINS, f"{name}_to": (at + 1) / BINS}
        rows.add(table, key, **edges, people=counts[cell])
