"""Simulated claims of a health plan, in the plain layout, with each member's true risk of hyperkalemia."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nephrisk.arrays import Bools, Ints
from nephrisk.simulate.claims.members import FIRST_YEAR, NEVER, Members, day_of, draw_members
from nephrisk.simulate.claims.truth import LEVELS, SLOPES, true_risk
from nephrisk.simulate.claims.year import Year

GAP_DAYS = 30
_FIRST_YEARS_RISK = 0.04
_REPEATED = 0.01  # the share of lines that are billed twice


def draw_claims(n: int, years: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """`truth` has a row for each baseline year of each member whom the study's rules should admit."""
    members = draw_members(n, years, rng)
    cases = rng.random(n) < _FIRST_YEARS_RISK * np.exp(0.4 * members.sickness)
    parts: dict[str, list[dict[str, Any]]] = defaultdict(list)
    truths = []
    for year in range(FIRST_YEAR, FIRST_YEAR + years):
        drawn = Year(members, year, cases, rng)
        for name, rows in drawn.rows.items():
            parts[name] += rows
        risk = true_risk(drawn.facts)
        cases = rng.random(n) < risk
        if year < FIRST_YEAR + years - 1:
            truth = pd.DataFrame({"id": np.arange(n) + 1, "baseline_year": year, "hyperkalemia": cases.astype(int)})
            truth = truth.assign(hyperkalemia_1y=risk).join(drawn.facts[[*SLOPES, *LEVELS]])
            truths.append(truth[_admitted(members, drawn.facts, year)])
    persons = pd.DataFrame(
        {
            "person_id": np.arange(n) + 1,
            "birth_date": _dates(members.birth_day),
            "sex": np.where(members.male, "male", "female"),
            "death_date": _dates(members.death_day),
        }
    )
    return {
        "persons": persons.join(members.details).assign(simulated=1),
        "enrollment": _enrollment(members, day_of(FIRST_YEAR + years) - 1, rng),
        **{name: _table(parts.pop(name), members, rng) for name in list(parts)},
        "truth": pd.concat(truths, ignore_index=True),
    }


def _admitted(members: Members, facts: pd.DataFrame, year: int) -> Bools:
    first, middle, end = (day_of(year + step) for step in range(3))
    covered = (members.last_day >= end - 1) & ((members.gap_day >= end) | (members.gap_day + GAP_DAYS <= first))
    untreated = (members.dialysis_day >= middle) & (members.hospice_day >= end)
    return np.asarray(covered & untreated & (facts["age"] >= 18) & facts["ckd"] & ~facts["prior_hyperkalemia"])


def _enrollment(members: Members, last: int, rng: np.random.Generator) -> pd.DataFrame:
    """Two spans each, which abut or overlap unless the member has a gap."""
    n, first = len(members), day_of(FIRST_YEAR)
    has_gap, end = members.gap_day < NEVER, np.minimum(members.last_day, last)
    renewal = np.where(has_gap, members.gap_day, rng.integers(first + 40, last, n))
    starts = np.r_[np.full(n, first), renewal + np.where(has_gap, GAP_DAYS, rng.choice([0, -20], n, p=[0.9, 0.1]))]
    ends = np.r_[np.minimum(renewal - 1, end), end]
    spans = pd.DataFrame({"person_id": np.tile(np.arange(n) + 1, 2), "start_date": _dates(starts)})
    return pd.DataFrame(spans.assign(end_date=_dates(ends))[starts <= ends]).reset_index(drop=True)


def _table(parts: Sequence[dict[str, Any]], members: Members, rng: np.random.Generator) -> pd.DataFrame:
    """The parts' rows up to each member's last day. A text is the same throughout a part."""
    sizes = [len(part["member"]) for part in parts]

    def joined(name: str) -> Any:
        if isinstance(parts[0][name], str):
            codes, words = pd.factorize(np.array([part[name] for part in parts]))
            return pd.Categorical.from_codes(np.repeat(codes.astype(np.int16), sizes), pd.Index(words))
        return np.concatenate([np.broadcast_to(part[name], size) for part, size in zip(parts, sizes, strict=True)])

    member, day = joined("member"), joined("day")
    rows = np.flatnonzero(day <= members.last_day[member])
    rows = np.repeat(rows, 1 + (rng.random(len(rows)) < _REPEATED))
    others = {name: joined(name)[rows] for name in list(parts[0])[2:]}
    return pd.DataFrame({"person_id": member[rows] + 1, "date": _dates(day[rows]), **others}, copy=False)


def _dates(days: Ints) -> pd.arrays.ArrowExtensionArray:
    return pd.arrays.ArrowExtensionArray(pa.array(days.astype(np.int32), pa.date32(), mask=days >= NEVER))
