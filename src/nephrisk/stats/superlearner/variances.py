"""The variance of each person's risks: chance error from the refits, and error of form from the winner's rivals."""

from collections.abc import Iterable, Iterator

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

    fitted, rivals = choice.form.risks(columns), [form.risks(columns) for form in choice.rivals.values()]
    training = training_size(data.people.count)
    inflation = training / (data.people.count - training) / (len(probe) - 1)

    def shifts(target: int) -> Iterator[Floats]:
        """One horizon at a time, since with many they would take gigabytes."""
        for at, own in enumerate(fitted[target]):
            refits = _linked(probe[:, target, at], own)
            gaps = [(_linked(each[target, at], own) - cloglog(own)) / np.sqrt(len(rivals)) for each in rivals]
            yield np.vstack([(refits - refits.mean(axis=0)) * np.sqrt(inflation), *gaps])

    return [_variance(z, centers, fitted[target], shifts(target)) for target in range(probe.shape[1])]


def _linked(risks: Floats, fitted: Floats) -> Floats:
    """A fit with no event by the horizon gives 0, which is far off on this scale but says little."""
    return cloglog(np.where(risks > 0, risks, fitted / 4))


def _variance(z: Floats, centers: dict[str, float], risks: Floats, all_shifts: Iterable[Floats]) -> Variance:
    """A smooth function for the sum of squares over the shifts, which are by horizon, shift and person."""
    factors, corrections, limits, on_z = [], [], [], _projection(z)
    for fitted, shifts in zip(risks, all_shifts, strict=True):
        factor = np.linalg.qr(np.vstack([shifts @ on_z, np.zeros((len(z), len(z)))]), mode="r")
        log_ratio = np.log((np.square(shifts).sum(axis=0) + 1e-12) / (np.square(factor @ z).sum(axis=0) + 1e-12))
        basis = np.vstack([z, cloglog(fitted)])
        correction = log_ratio @ _projection(basis)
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


def _projection(basis: Floats) -> Floats:
    """Values times this are their least squares coefficients on the rows of `basis`, which may be redundant."""
    scale = np.sqrt(np.square(basis).mean(axis=1))
    scale[scale == 0] = 1
    return np.asarray(np.linalg.pinv(basis / scale[:, None], rcond=1e-7) / scale)
