"""What the learners are asked to predict, and the loss that judges them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.stats.compiled import kernel
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring import Timeline
from nephrisk.stats.scoring.timeline import censoring_weights
from nephrisk.stats.survival.curves import RiskSets


@dataclass(frozen=True, eq=False)
class PredictionTask:
    """The risks of causes 1 to `targets` at the horizons. Any further causes only compete."""

    follow_up: FollowUp
    horizons: Floats
    targets: int = 1

    def check(self, names: Sequence[str], unit: str = "year") -> None:
        """Refuse horizons at which the targets, called `names`, can't be estimated. Times are given only roughly."""
        time, status = self.follow_up.time, self.follow_up.status
        timeline = Timeline(self.follow_up)

        def span(length: float) -> str:
            return f"{length:g} {unit}{'' if length == 1 else 's'}"

        if not timeline.reaches(self.horizons[-1]):
            raise InputError(
                f"The horizon of {span(self.horizons[-1])} is beyond the follow-up for {names[0]}. "
                f"The longest usable horizon is {span(timeline.longest_horizon)}: give horizons up to that."
            )
        for cause, name in enumerate(names, 1):
            if not (status == cause).any():
                raise InputError(f"No one has the outcome {name}, so its risk can't be learned. Check how it is coded.")
            first = time[status == cause].min()
            if first > self.horizons[0]:
                raise InputError(
                    f"No one has {name} by the horizon of {span(self.horizons[0])}, so everyone's risk would be 0. "
                    f"Give horizons from {span(math.ceil(first * 4) / 4)} on, or use more people."
                )

    @cached_property
    def causes(self) -> int:
        return max(int(self.follow_up.status.max()), self.targets)

    @cached_property
    def weights(self) -> Floats:
        return censoring_weights(self.follow_up, self.horizons)

    @cached_property
    def observed(self) -> Bools:
        """By target, horizon and row."""
        causes = np.arange(1, self.targets + 1)[:, None, None]
        return np.asarray((self.follow_up.status == causes) & (self.follow_up.time <= self.horizons[:, None]))

    @cached_property
    def null_losses(self) -> Floats:
        """By target and row, over the horizons, when everyone is given the Aalen-Johansen risk."""
        sets = RiskSets(self.follow_up)
        risks = np.array([sets.incidence(cause + 1).at(self.horizons) for cause in range(self.targets)])
        return np.asarray((self.weights * np.square(self.observed - risks[:, :, None])).mean(axis=1))

    @cached_property
    def null_brier(self) -> Floats:
        return np.asarray(self.null_losses.mean(axis=1))

    def criterion(self, brier: Floats) -> Floats:
        """What the winner minimizes, from Brier scores whose first axis is the target: 1 minus the mean IPA."""
        return np.tensordot(1 / (self.null_brier * self.targets), brier, axes=1)

    def add_losses(self, risks: Floats, rows: Ints, losses: Floats) -> Floats:
        """Add each row's weighted squared error, averaged over horizons, to `losses`. Gives each target's mean."""
        means = np.empty(len(risks))
        _add_losses(risks, rows, self.observed, self.weights, losses, means)
        return means


@kernel
def _add_losses(risks: Floats, rows: Ints, observed: Bools, weights: Floats, losses: Floats, means: Floats) -> None:
    targets, horizons, size = risks.shape
    for k in range(targets):
        total = 0.0
        for i in range(size):
            row, loss = np.uint64(rows[i]), 0.0
            for h in range(horizons):
                error = observed[k, h, row] - risks[k, h, i]
                loss += weights[h, row] * error * error
            losses[k, row] += loss / horizons
            total += loss / horizons
        means[k] = total / size
