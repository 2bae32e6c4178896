"""The whole selection, repeated on bootstrap samples of the training people."""

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.evaluation.rows import Row
from nephrisk.progress import Progress
from nephrisk.stats.links import inverse_logit
from nephrisk.stats.scoring.roc import roc_curve
from nephrisk.studies.panel.derivation import Derivation
from nephrisk.studies.panel.selection import WeightedSample, select


def bootstrap(derivation: Derivation, bootstraps: int, seed: int, progress: Progress) -> tuple[Floats, list[Row]]:
    """The share of samples that chose each candidate, and the rows of the table `bootstrap`.

    Each sample's panel is scored on the people whom it did not draw. The low and the high hold 95% of those figures.
    """
    sample, rng = derivation.sample, np.random.default_rng(seed)
    times_chosen, figures = np.zeros(sample.x.shape[1]), []
    for done in range(bootstraps):
        counts = _draw(sample.event, rng)
        selection = select(sample.resampled(counts), derivation.rules)
        times_chosen[selection.chosen] += 1
        left = sample.resampled((counts == 0).astype(int))
        figures.append(_performance(left, inverse_logit(selection.predictor(left.x))))
        progress("Repeating the selection", done + 1, bootstraps)

    risks = inverse_logit(derivation.selection.predictor(sample.x))
    share = np.average(sample.event, weights=sample.weights)
    chance = 0.5, np.average(share * (1 - risks) ** 2 + (1 - share) * risks**2, weights=sample.weights)
    apparent, out_of_bag = _performance(sample, risks), np.mean(figures, axis=0)
    low, high = np.quantile(figures, [0.025, 0.975], axis=0)
    rows = [
        {"metric": metric, "apparent": apparent[at], "corrected": corrected(apparent[at], out_of_bag[at], chance[at])}
        | {"out_of_bag": out_of_bag[at], "out_of_bag_low": low[at], "out_of_bag_high": high[at]}
        | {"smallest_cell": sample.rarer}
        for at, metric in enumerate(("auc", "brier"))
    ]
    return times_chosen / bootstraps, rows


def corrected(apparent: float, out_of_bag: float, chance: float) -> float:
    """The .632+ estimate (Efron and Tibshirani, JASA 1997;92:548), for a loss or a gain.

    The first figure flatters, and the second comes from too few people. The worse the overfit, the more it counts.
    """
    if abs(chance - apparent) < 1e-9:
        return apparent
    overfit = (out_of_bag - apparent) / (chance - apparent)
    if overfit >= 1:
        return chance
    weight = 0.632 / (1 - 0.368 * max(overfit, 0))
    return (1 - weight) * apparent + weight * out_of_bag


def _draw(event: Bools, rng: np.random.Generator) -> np.ndarray:
    """How often each person is drawn. There are people with and without the event both in and out of the sample."""
    while True:
        counts = np.bincount(rng.integers(len(event), size=len(event)), minlength=len(event))
        if len(np.unique(2 * event + (counts > 0))) == 4:
            return counts


def _performance(sample: WeightedSample, risks: Floats) -> tuple[float, float]:
    brier = np.average(np.square(sample.event - risks), weights=sample.weights)
    return roc_curve(sample.event, risks, sample.weights).area, float(brier)
