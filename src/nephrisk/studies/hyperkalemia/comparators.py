"""Other ways to learn from the same candidates. Each gives scores by which to rank the held-out members."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.stats.logistic.lasso import cross_validated_lasso

OTHERS_PER_CASE = 10  # more add little: this keeps about nine tenths of the information
FOLDS = 5
LEAVES, LEAST_IN_LEAF = (8, 16, 32, 64), 20
HIDDEN_UNITS, MOST_EPOCHS, PATIENCE = 16, 100, 5


@dataclass(frozen=True, repr=False)
class CaseControlSample:
    """Every case and a random sample of the others. Each fold has its share of both."""

    x: Floats
    outcome: Bools
    folds: Ints
    seed: int

    @classmethod
    def of(cls, x: Floats, outcome: Bools, rng: np.random.Generator) -> "CaseControlSample":
        cases, others = (rng.permutation(np.flatnonzero(own)) for own in (outcome, ~outcome))
        rows = np.r_[cases, others[: OTHERS_PER_CASE * len(cases)]]
        return cls(x[rows], outcome[rows], np.arange(len(rows)) % FOLDS, int(rng.integers(2**31)))


def lasso(sample: CaseControlSample, x: Floats) -> Floats:
    return cross_validated_lasso(sample.x, sample.outcome, np.ones(len(sample.x)), sample.folds).predictor(x)


def decision_tree(sample: CaseControlSample, x: Floats) -> Floats:
    """Its size is the one that does best in cross-validation."""

    def grown(leaves: int, rows: Bools) -> DecisionTreeClassifier:
        tree = DecisionTreeClassifier(
            criterion="log_loss", max_leaf_nodes=leaves, min_samples_leaf=LEAST_IN_LEAF, random_state=sample.seed
        )
        return tree.fit(sample.x[rows], sample.outcome[rows])

    def brier(leaves: int) -> float:
        risks = np.empty(len(sample.x))
        for check in (sample.folds == fold for fold in range(FOLDS)):
            risks[check] = grown(leaves, ~check).predict_proba(sample.x[check])[:, 1]
        return float(np.square(risks - sample.outcome).mean())

    return np.asarray(grown(min(LEAVES, key=brier), np.ones_like(sample.outcome)).predict_proba(x)[:, 1])


def neural_network(sample: CaseControlSample, x: Floats) -> Floats:
    """One hidden layer, trained for as long as it does better on one fold."""
    check, mean = sample.folds == 0, sample.x.mean(axis=0)
    learned, checked = sample.x[~check] - mean, sample.x[check] - mean
    network = MLPClassifier((HIDDEN_UNITS,), alpha=0.05, batch_size=min(128, len(learned)), random_state=sample.seed)
    losses: list[float] = []
    weights = []
    while len(losses) < MOST_EPOCHS and (not losses or len(losses) - np.argmin(losses) <= PATIENCE):
        network.partial_fit(learned, sample.outcome[~check], classes=[False, True])
        losses.append(log_loss(sample.outcome[check], network.predict_proba(checked)[:, 1]))
        weights.append([[each.copy() for each in own] for own in (network.coefs_, network.intercepts_)])
    network.coefs_, network.intercepts_ = weights[int(np.argmin(losses))]
    return np.asarray(network.predict_proba(x - mean)[:, 1])


COMPARATORS: dict[str, Callable[[CaseControlSample, Floats], Floats]] = {
    "LASSO": lasso,
    "Decision tree": decision_tree,
    "Neural network": neural_network,
}
