"""Weights on the simplex that minimize the leave-one-out bootstrap loss of the learners' weighted mean."""

from typing import NamedTuple

import numpy as np
import scipy

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.design import FitError
from nephrisk.stats.superlearner.race import NOTE_LENGTH, on_split
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.splits import split, times_left_out
from nephrisk.stats.survival.training_data import TrainingData

SPLITS = 50
FOLDS = 10  # of people, so that weights can be scored on people who had no say in them
SMALLEST_WEIGHT = 1e-3


class Ensemble(NamedTuple):
    weights: dict[int, float]
    brier: Floats  # by target
    cross_fitted_brier: Floats
    failures: dict[int, str]


def residual_products(
    data: TrainingData, number: int, seed: int, learners: tuple[int, ...], at: int
) -> tuple[Floats, list[str]]:
    """One split's share of the loss's quadratic form, by fold, target, learner and learner; and any failures."""
    task, people = data.tasks[number], data.people
    train, left_out, own_seed = split(people, seed, at)
    counts = people.by_row(
        data.cache.once(("counts", seed), lambda: times_left_out(people.count, seed, [SPLITS])[SPLITS])
    )
    roots = np.sqrt(task.weights[:, left_out] / (counts[left_out] * len(task.horizons) * (counts > 0).sum()))
    residuals, failures = np.zeros((task.targets, len(learners), *roots.shape)), [""] * len(learners)
    for position, learner in enumerate(learners):
        try:
            risks = data.fitter(number, learner).risks(train, left_out, own_seed)
            residuals[:, position] = roots * (task.observed[:, :, left_out] - risks)
        except FitError as error:
            failures[position] = on_split(at, error)
    person = left_out if people.index is None else people.index[left_out]
    folds = (residuals[..., person % FOLDS == fold].reshape(*residuals.shape[:2], -1) for fold in range(FOLDS))
    return np.array([each @ each.transpose(0, 2, 1) for each in folds]), failures


def simplex_minimum(quadratic: Floats) -> Floats:
    """The w >= 0 with sum 1 that minimizes w'Qw: up to scale, the u >= 0 that minimizes u'Qu + (1 - sum u)²."""
    values, vectors = np.linalg.eigh(quadratic / np.trace(quadratic) * len(quadratic))
    root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
    size = len(root)
    weights = scipy.optimize.nnls(np.vstack([root, np.ones(size)]), np.r_[np.zeros(size), 1.0], maxiter=100 * size)[0]
    weights[weights < min(SMALLEST_WEIGHT * weights.sum(), weights.max())] = 0
    return np.asarray(weights / weights.sum())


def fit_ensemble(run: SelectionRun, candidates: Ints) -> Ensemble:
    """It has no weights if every candidate fails."""
    learners, task = tuple(candidates.tolist()), run.task
    checkpoint = run.checkpoint(
        "ensemble",
        learners,
        done=np.zeros((), np.int64),
        products=np.zeros((FOLDS, task.targets, len(learners), len(learners))),
        failures=np.zeros(len(learners), f"U{NOTE_LENGTH}"),
    )
    done, products, failures = checkpoint["done"], checkpoint["products"], checkpoint["failures"]
    calls = [(run.number, run.seed, learners, at) for at in range(int(done), SPLITS)]
    for share, causes in run.runner.map(residual_products, calls):
        products += share
        failures[:] = np.where(failures == "", causes, failures)
        done += 1
        checkpoint.tick()
        run.progress(f"{run.title}, ensemble", int(done), SPLITS)
    checkpoint.save()

    working = failures == ""
    failed = {learner: str(cause) for learner, cause in zip(learners, failures, strict=True) if cause}
    if not working.any():
        return Ensemble({}, np.empty(0), np.empty(0), failed)
    folds = products[:, :, working][:, :, :, working]
    total = folds.sum(axis=0)
    weights = simplex_minimum(task.criterion(total))
    others = [simplex_minimum(task.criterion(total - fold)) for fold in folds]
    return Ensemble(
        {learner: w for learner, w in zip(candidates[working].tolist(), weights.tolist(), strict=True) if w},
        total @ weights @ weights,
        np.sum([fold @ w @ w for fold, w in zip(folds, others, strict=True)], axis=0),
        failed,
    )
