"""The regressions that might as well have won. How far their risks lie from the winner's widens its intervals."""

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.stats.scoring import Estimate
from nephrisk.stats.superlearner.race import Race
from nephrisk.stats.superlearner.run import SelectionRun

MOST = 10
NEAR_TIE = 2.0  # standard errors of the gap to the best regression, paired by person


def rivals_of(run: SelectionRun, race: Race, chosen: list[int]) -> list[int]:
    """Best first. They read no predictor that the chosen learners leave out, since a Model would not ask for it.

    A forest's rivals are the best regressions however far behind it they are, as only they can show its smoothing.
    """
    data, people = run.runner.data, run.people
    used = {name for each in chosen for name in run.learners[each].predictors_used(data.design)}
    regressions = [
        each
        for each in data.coefficient_counts()
        if each in race.working and used.issuperset(run.learners[each].predictors_used(data.design))
    ]
    regressions.sort(key=lambda each: float(run.task.criterion(race.brier(each))))

    def near_tie(learner: int) -> bool:
        gaps = run.task.criterion(race.person_losses(learner) - race.person_losses(regressions[0]))
        gap, se = mean_loss(gaps, people.sizes)
        return gap <= NEAR_TIE * se

    return [each for each in regressions if [each] != chosen and near_tie(each)][:MOST]


def mean_loss(person_losses: Floats, sizes: Ints) -> tuple[float, float]:
    """The mean over rows, and its standard error over people, with the censoring weights and the fits held fixed."""
    scored = ~np.isnan(person_losses)
    losses, sizes = person_losses[scored], sizes[scored]
    mean = float(losses.sum() / sizes.sum())
    return mean, Estimate(mean, (losses - mean * sizes) / sizes.mean()).se
