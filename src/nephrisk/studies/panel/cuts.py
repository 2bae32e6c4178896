"""Where to cut the 0-10 score: at Youden's point, and into tiers that aim at two predictive values."""

from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.studies.panel.scored import Scored

GRID = np.arange(1, 100) / 10  # so that no cut is a patient's exact score
LEAST_SHARE, FEWEST_PEOPLE = 0.1, 10  # in a tier


@dataclass(frozen=True)
class Targets:
    npv: float  # of the low tier
    ppv: float  # of the high tier


@dataclass(frozen=True)
class Cuts:
    """A score at a cut counts as above it."""

    youden: float
    tiers: tuple[float, ...]  # two; or Youden's alone, if the score takes too few values for three tiers

    @property
    def names(self) -> tuple[str, ...]:
        return ("low", "medium", "high") if len(self.tiers) == 2 else ("low", "high")

    def tier_of(self, scores: Floats) -> Ints:
        """Positions in `names`."""
        return np.searchsorted(self.tiers, scores, side="right")


def find_cuts(people: Scored, targets: Targets) -> Cuts:
    """The low tier ends at or below Youden's cut, and the high one starts at or above it, where there is room.

    Each is the largest that meets its target, or else comes nearest to it.
    """
    scores, at = people.scores, np.arange(len(GRID))
    bins = np.searchsorted(GRID, scores, side="right")
    below, cases, controls = (
        np.bincount(bins, amounts, len(GRID) + 1).cumsum()
        for amounts in (None, people.weights * people.event, people.weights * ~people.event)
    )
    youden = _middle_of_best((controls / controls[-1] - cases / cases[-1])[:-1])

    least, below = max(LEAST_SHARE * len(people), FEWEST_PEOPLE), below[:-1]
    # By low cut and high cut: whether all three tiers are large enough.
    roomy = (below[:, None] >= least) & (below - below[:, None] >= least) & (len(people) - below >= least)
    if not roomy.any():
        return Cuts(float(GRID[youden]), (float(GRID[youden]),))
    npv = 1 - np.array([_risk(people[scores < cut]) for cut in GRID])
    ppv = np.array([_risk(people[scores >= cut]) for cut in GRID])
    highs = _preferring(roomy.any(axis=0), at >= youden)
    high = _pick(highs, ppv, targets.ppv)
    lows = _preferring(roomy[:, high], at <= youden)
    low = len(GRID) - 1 - _pick(lows[::-1], npv[::-1], targets.npv)
    return Cuts(float(GRID[youden]), (float(GRID[low]), float(GRID[high])))


def _risk(people: Scored) -> float:
    return share.value if (share := people.observed()) else np.nan


def _middle_of_best(values: Floats) -> int:
    best = np.flatnonzero(values >= values.max() - 1e-12)
    return int(best[len(best) // 2])


def _preferring(allowed: Bools, wanted: Bools) -> Bools:
    return allowed & wanted if (allowed & wanted).any() else allowed


def _pick(allowed: Bools, values: Floats, target: float) -> int:
    """The first that meets the target, or else the best."""
    return int(np.argmax(np.where(allowed, np.minimum(np.nan_to_num(values), target), -1)))
