"""Where to cut the 0-10 score: at Youden's point, and into tiers that aim at two predictive values."""

from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Bools, Floats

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


def find_cuts(scores: Floats, event: Bools, weights: Floats, targets: Targets) -> Cuts:
    """The low tier ends at or below Youden's cut, and the high one starts at or above it, where there is room.

    Each is the largest that meets its target, or else comes nearest to it.
    """
    bins = np.searchsorted(GRID, scores, side="right")
    people, cases, controls = (
        np.bincount(bins, amounts, len(GRID) + 1).cumsum()[:-1] for amounts in (None, weights * event, weights * ~event)
    )
    all_cases, all_controls = weights @ event, weights @ ~event
    youden = _middle_of_best(controls / all_controls - cases / all_cases)
    npv = controls / np.maximum(cases + controls, 1e-12)
    ppv = (all_cases - cases) / np.maximum(all_cases + all_controls - cases - controls, 1e-12)

    least, at = max(LEAST_SHARE * len(scores), FEWEST_PEOPLE), np.arange(len(GRID))
    # By low cut and high cut: whether all three tiers are large enough.
    roomy = (people[:, None] >= least) & (people - people[:, None] >= least) & (len(scores) - people >= least)
    if not roomy.any():
        return Cuts(float(GRID[youden]), (float(GRID[youden]),))
    highs = _preferring(roomy.any(axis=0), at >= youden)
    high = _pick(highs, ppv, targets.ppv)
    lows = _preferring(roomy[:, high], at <= youden)
    low = len(GRID) - 1 - _pick(lows[::-1], npv[::-1], targets.npv)
    return Cuts(float(GRID[youden]), (float(GRID[low]), float(GRID[high])))


def _middle_of_best(values: Floats) -> int:
    best = np.flatnonzero(values >= values.max() - 1e-12)
    return int(best[len(best) // 2])


def _preferring(allowed: Bools, wanted: Bools) -> Bools:
    return allowed & wanted if (allowed & wanted).any() else allowed


def _pick(allowed: Bools, values: Floats, target: float) -> int:
    """The first that meets the target, or else the best."""
    return int(np.argmax(np.where(allowed, np.minimum(values, target), -1)))
