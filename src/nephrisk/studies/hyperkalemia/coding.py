"""Predictors as columns of a regression, with rare levels pooled. It is all learned from the development half."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.percentiles import rounded_percentiles
from nephrisk.studies.hyperkalemia.predictors import ClaimsPredictor

FEWEST_IN_LEVEL = 5  # cases, and others, for a level to have a coefficient of its own
SEPARATES = "it separates the outcomes"


@dataclass(frozen=True)
class CodedPredictor:
    """`pools` holds the levels that share a coefficient, the reference first. A number has a `center` instead."""

    predictor: ClaimsPredictor
    pools: tuple[tuple[int, ...], ...] = ()
    center: float = 0
    unusable: str = ""
    separates: bool = False  # whether some level, before pooling, had only cases or none
    smallest_cell: int = 0  # the fewest cases, or others, in a pool; for a number, in all

    @property
    def size(self) -> int:
        return len(self.pools) - 1 if self.pools else 1

    def columns(self, values: Floats) -> list[Floats | Bools]:
        if self.pools:
            return [np.isin(values, pool) for pool in self.pools[1:]]
        return [(np.minimum(values, self.predictor.cap or np.inf) - self.center) / self.predictor.per]

    def labels(self) -> list[str]:
        """Of each pool, or of the number."""
        each = self.predictor
        if not self.pools:
            return [f"per {each.per:g} {each.variable.unit}".strip() + (f", up to {each.cap:g}" if each.cap else "")]
        levels = each.variable.choices
        return ["; ".join(levels[code] for code in pool) for pool in self.pools]


def code(predictor: ClaimsPredictor, values: Floats, outcome: Bools) -> CodedPredictor:
    if np.isnan(values).any():
        return CodedPredictor(predictor, unusable="the records lack its table")
    if values.min() == values.max():
        return CodedPredictor(predictor, unusable="it is the same for everyone")
    if predictor.variable.kind == "number":
        center = float(rounded_percentiles(values, [0.5])[0])
        return CodedPredictor(predictor, center=center, smallest_cell=int(min(outcome.sum(), (~outcome).sum())))
    levels = len(predictor.variable.choices)
    counts = np.array([np.bincount(values[own].astype(int), minlength=levels) for own in (outcome, ~outcome)])
    separates = bool(((counts.min(axis=0) == 0) & (counts.sum(axis=0) >= FEWEST_IN_LEVEL)).any())
    pools = _pooled(counts, predictor.graded)
    if len(pools) == 1:
        return CodedPredictor(predictor, unusable=SEPARATES if separates else "too few events", separates=separates)
    if predictor.variable.kind == "category":
        pools.insert(0, pools.pop(int(np.argmax([counts[:, pool].sum() for pool in pools]))))
    smallest = int(min(counts[:, pool].sum(axis=1).min() for pool in pools))
    return CodedPredictor(predictor, tuple(map(tuple, pools)), separates=separates, smallest_cell=smallest)


def _pooled(counts: Ints, graded: int) -> list[list[int]]:
    """Join each level with too few cases, or too few others, to its neighbor if it has one, or else to the commonest.

    Its odds ratio would be wild or infinite.
    """
    pools = [[level] for level in range(counts.shape[1])]

    def people(pool: list[int]) -> int:
        return int(counts[:, pool].sum())

    while len(pools) > 1 and (thin := [pool for pool in pools if counts[:, pool].sum(axis=1).min() < FEWEST_IN_LEVEL]):
        pools.remove(rare := min(thin, key=people))
        own = {level + step for level in rare if level < graded for step in (-1, 1)}
        neighbors = [pool for pool in pools if any(level in own for level in pool if level < graded)]
        host = min(neighbors, key=people) if neighbors else max(pools, key=people)
        host[:] = sorted(host + rare)
    return pools


def design(coded: Sequence[CodedPredictor], values: Mapping[str, Floats], rows: Bools) -> Floats:
    """Row × column, with the intercept first, and then the columns of `positions`."""
    matrix = np.ones((int(rows.sum()), 1 + sum(each.size for each in coded)), order="F")
    for each, columns in zip(coded, positions(coded).values(), strict=True):
        matrix[:, columns] = np.transpose(each.columns(values[each.predictor.name][rows]))
    return matrix


def positions(coded: Sequence[CodedPredictor]) -> dict[str, list[int]]:
    ends = 1 + np.cumsum([each.size for each in coded], dtype=int)
    return {each.predictor.name: list(range(end - each.size, end)) for each, end in zip(coded, ends, strict=True)}
