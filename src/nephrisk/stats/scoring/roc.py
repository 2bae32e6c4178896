"""The ROC curve of a score for a yes/no outcome, and DeLong's standard error of the area under it."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.scoring.estimate import Estimate


@dataclass(frozen=True)
class RocCurve:
    """A point for each threshold, from the highest (infinity: no one is positive) to the lowest (everyone is).

    Positive means a score at or above the threshold. Thresholds are people's exact scores: never publish them.
    """

    thresholds: Floats
    sensitivity: Floats
    specificity: Floats
    cases: Ints  # how many of them are positive, unweighted
    controls: Ints

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.sensitivity, 1 - self.specificity))

    def points(self, most: int = 200) -> dict[str, Floats | Ints]:
        """The columns of a table of at most `most` points, spread evenly along the curve, with both of its ends."""
        along = self.sensitivity + 1 - self.specificity
        kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], most)))
        return {
            "sensitivity": self.sensitivity[kept],
            "specificity": self.specificity[kept],
            "cases_flagged": self.cases[kept],
            "cases": np.full(len(kept), self.cases[-1]),
            "controls_flagged": self.controls[kept],
            "controls": np.full(len(kept), self.controls[-1]),
        }


def roc_curve(outcome: ArrayLike, scores: Floats, weights: ArrayLike = 1.0) -> RocCurve:
    """There must be both cases and controls. Someone with a weight of 0 is neither."""
    weight = np.broadcast_to(np.asarray(weights, dtype=float), scores.shape)
    counted = weight > 0
    happened, weight = np.asarray(outcome, dtype=bool)[counted], weight[counted]
    distinct, position = np.unique(-scores[counted], return_inverse=True)

    def positive(amounts: Floats | Bools) -> Floats:
        return np.concatenate([[0.0], np.bincount(position, amounts).cumsum()])

    true, false = positive(weight * happened), positive(weight * ~happened)
    counts = (positive(each).astype(np.int64) for each in (happened, ~happened))
    return RocCurve(np.r_[np.inf, -distinct], true / true[-1], 1 - false / false[-1], *counts)


def delong(outcome: ArrayLike, scores: Floats) -> Estimate:
    """The AUC, whose `se` is that of DeLong, DeLong and Clarke-Pearson (Biometrics 1988;44:837).

    Subtracting two from the same people gives their paired contrast. It needs 2 cases and 2 controls, and everyone's
    outcome: under censoring, use `metrics.auc`.
    """
    happened = np.asarray(outcome, dtype=bool)
    people, ranks = len(happened), scipy.stats.rankdata(scores)
    cases, controls = int(happened.sum()), int((~happened).sum())
    controls_below = (ranks[happened] - scipy.stats.rankdata(scores[happened])) / controls
    cases_above = 1 - (ranks[~happened] - scipy.stats.rankdata(scores[~happened])) / cases
    value, influence = float(controls_below.mean()), np.empty(people)
    for group, shares in ((happened, controls_below), (~happened, cases_above)):
        influence[group] = (shares - value) * np.sqrt(people / len(shares) * (people - 1) / (len(shares) - 1))
    return Estimate(value, influence, "logit")
