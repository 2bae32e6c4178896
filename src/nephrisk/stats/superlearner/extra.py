"""What the extra predictors add: the best learner that reads any of them, against the best that reads none."""

from typing import NamedTuple

import numpy as np

from nephrisk.stats.scoring.estimate import Estimate, Interval
from nephrisk.stats.superlearner.race import Race
from nephrisk.stats.superlearner.run import SelectionRun


class ExtraGain(NamedTuple):
    best_with: str
    best_without: str
    ipa: list[Interval]  # by target: the first's IPA over all horizons minus the second's, paired by person


def extra_gain(run: SelectionRun, race: Race) -> ExtraGain | None:
    """None unless there are learners of both kinds. The interval holds the fits and the censoring weights fixed."""
    design = run.runner.data.design
    extra = {name for name, predictor in design.predictors.items() if predictor.extra}
    reads = np.array([not extra.isdisjoint(run.learners[each].predictors_used(design)) for each in race.working])
    if reads.all() or not reads.any():
        return None
    best_with, best_without = (
        min(race.working[side], key=lambda each: float(run.task.criterion(race.brier(each))))
        for side in (reads, ~reads)
    )
    saved = race.person_losses(best_without) - race.person_losses(best_with)
    scored, gains = ~np.isnan(saved[0]), []
    for own, null in zip(saved[:, scored], run.people.sum(run.task.null_losses)[:, scored], strict=True):
        gain = float(own.sum() / null.sum())
        gains.append(Estimate(gain, (own - gain * null) / null.mean()).interval())
    return ExtraGain(run.learners[best_with].name, run.learners[best_without].name, gains)
