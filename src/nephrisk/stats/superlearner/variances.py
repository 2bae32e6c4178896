"""The variance of each person's risks: chance error from the refits, and error of form from the winner's rivals."""

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.stats.intervals import Variance
from nephrisk.stats.links import cloglog
from nephrisk.stats.superlearner.refits import probe_rows
from nephrisk.stats.superlearner.selection import Choice
from nephrisk.stats.superlearner.splits import training_size
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.stats.terms import compute


def fit_variances(data: TrainingData, choice: Choice) -> list[Variance | None]:
    """Each target's variance function. None where the choice is no regression and has no rival, as with forests alone.

    On the complementary log-log scale, it is the refits' variance plus the rivals' mean squared gap to the choice.
    Estimates on m of n people vary (n - m) / m times as much as the whole cohort's does (the delete-d jackknife).
    """
    assert choice.refits
    design, probe = data.design, choice.refits.probe
    if not choice.rivals and not choice.weights.keys() <= data.coefficient_counts().keys():
        return [None] * probe.shape[1]
    learners = [data.learners[learner] for learner in (*choice.weights, *choice.rivals)]
    terms = [term for each in learners for term in design.linear_terms(each.predictors_used(design))]
    terms += [term for each in learners for term in each.variance_terms(design)]
    centers = {name: design.center(name) for name in dict.fromkeys(terms)}
    predictors = {name: design.columns[name][probe_rows(data)] for name in design.predictors}
    columns = compute(design.terms.values(), predictors)
    z = np.vstack([np.ones(probe.shape[-1]), *(columns[name] - center for name, center in centers.items())])

    fitted = choice.form.risks(columns)[: probe.shape[1]]

    def linked(risks: Floats) -> Floats:
        # A fit with no event by the horizon gives 0, which is far off on this scale but says little.
        return cloglog(np.where(risks > 0, risks, fitted / 4))

    training, refits = training_size(data.people.count), linked(probe)
    inflation = training / (data.people.count - training) / (len(probe) - 1)
    gaps = [linked(form.risks(columns)[: len(fitted)]) - cloglog(fitted) for form in choice.rivals.values()]
    chance = (refits - refits.mean(axis=0)) * np.sqrt(inflation)
    shifts = np.array([*chance, *(gap / np.sqrt(len(gaps)) for gap in gaps)])
    return [_variance(z, centers, risks, shifts[:, k]) for k, risks in enumerate(fitted)]


def _variance(z: Floats, centers: dict[str, float], risks: Floats, all_shifts: Floats) -> Variance:
    """A smooth function for the sum of squares of `all_shifts` (shift × horizon × person) over its first axis."""
    factors, corrections, limits = [], [], []
    for fitted, shifts in zip(risks, all_shifts.transpose(1, 0, 2), strict=True):
        factor = np.linalg.qr(np.vstack([_regress(z, shifts), np.zeros((len(z), len(z)))]), mode="r")
        log_ratio = np.log((np.square(shifts).sum(axis=0) + 1e-12) / (np.square(factor @ z).sum(axis=0) + 1e-12))
        basis = np.vstack([z, cloglog(fitted)])
        correction = _regress(basis, log_ratio)
        correction[0] += np.log(np.exp(log_ratio - correction @ basis).mean())  # right on average, not in the median
        factors.append(factor)
        corrections.append(correction)
        limits.append(np.quantile(correction @ basis, [0.01, 0.99]).round(2).clip(-40, 40))
    return Variance(
        terms=tuple(centers),
        centers=tuple(centers.values()),
        factor=np.array(factors),
        correction=np.array(corrections),
        limits=np.array(limits),
    )


def _regress(basis: Floats, values: Floats) -> Floats:
    """Least squares of each row of `values` on the rows of `basis`, which may be redundant."""
    scale = np.sqrt(np.square(basis).mean(axis=1))
    scale[scale == 0] = 1
    return np.asarray(values @ np.linalg.pinv(basis / scale[:, None], rcond=1e-7) / scale)
