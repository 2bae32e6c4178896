"""Weights on the simplex that minimize the leave-one-out bootstrap loss of the learners' weighted mean."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.design import FitError
from nephrisk.stats.superlearner.race import NOTE_LENGTH, on_split
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.splits import split, times_left_out
from nephrisk.stats.survival.training_data import TrainingData

SPLITS = 50
FOLDS = 10  # of people, so that weights can be scored on people who had no say in them
SMALLEST_WEIGHT = 1e-3


class Blend(NamedTuple):
    weights: dict[int, float]
    brier: Floats  # by target
    cross_fitted_brier: Floats
    failures: dict[int, str]


def residual_products(
    workshop: TrainingData, number: int, seed: int, learners: tuple[int, ...], at: int
) -> tuple[Floats, list[str]]:
    """One split's share of the loss's quadratic form, by fold, target, learner and learner; and any failures."""
    problem, people = workshop.problems[number], len(workshop)
    train, left_out, own_seed = split(people, seed, at)
    counts = workshop.once(("counts", seed), lambda: times_left_out(people, seed, [SPLITS])[SPLITS])
    roots = np.sqrt(problem.weights[:, left_out] / (counts[left_out] * len(problem.horizons) * (counts > 0).sum()))
    residuals, failures = np.zeros((problem.targets, len(learners), *roots.shape)), [""] * len(learners)
    for position, learner in enumerate(learners):
        try:
            risks = workshop.fitter(number, learner).risks(train, left_out, own_seed)
            residuals[:, position] = roots * (problem.observed[:, :, left_out] - risks)
        except FitError as error:
            failures[position] = on_split(at, error)
    folds = (residuals[..., left_out % FOLDS == fold].reshape(*residuals.shape[:2], -1) for fold in range(FOLDS))
    return np.array([each @ each.transpose(0, 2, 1) for each in folds]), failures


def simplex_minimum(quadratic: Floats) -> Floats:
    """The w >= 0 with sum 1 that minimizes w'Qw: up to scale, the u >= 0 that minimizes u'Qu + (1 - sum u)²."""
    values, vectors = np.linalg.eigh(quadratic / np.trace(quadratic) * len(quadratic))
    root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
    size = len(root)
    weights = nnls(np.vstack([root, np.ones(size)]), np.r_[np.zeros(size), 1.0], maxiter=100 * size)[0]
    weights[weights < min(SMALLEST_WEIGHT * weights.sum(), weights.max())] = 0
    return np.asarray(weights / weights.sum())


def blend(contest: SelectionRun, candidates: Ints) -> Blend:
    """At least one of the candidates must have run these splits without failing."""
    learners, problem = tuple(candidates.tolist()), contest.problem
    ledger = contest.ledger(
        "ensemble",
        learners,
        done=np.zeros((), np.int64),
        products=np.zeros((FOLDS, problem.targets, len(learners), len(learners))),
        failures=np.zeros(len(learners), f"U{NOTE_LENGTH}"),
    )
    done, products, failures = ledger["done"], ledger["products"], ledger["failures"]
    tasks = [(contest.number, contest.seed, learners, at) for at in range(int(done), SPLITS)]
    for share, causes in contest.runner.map(residual_products, tasks):
        products += share
        failures[:] = np.where(failures == "", causes, failures)
        done += 1
        ledger.tick()
        contest.progress(f"{contest.title}, ensemble", int(done), SPLITS)
    ledger.save()

    sound = failures == ""
    folds = products[:, :, sound][:, :, :, sound]
    total = folds.sum(axis=0)
    weights = simplex_minimum(problem.criterion(total))
    others = [simplex_minimum(problem.criterion(total - fold)) for fold in folds]
    return Blend(
        {learner: w for learner, w in zip(candidates[sound].tolist(), weights.tolist(), strict=True) if w},
        total @ weights @ weights,
        np.sum([fold @ w @ w for fold, w in zip(folds, others, strict=True)], axis=0),
        {learner: str(cause) for learner, cause in zip(learners, failures, strict=True) if cause},
    )
