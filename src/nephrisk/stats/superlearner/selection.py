"""The super learner: race the library, choose, and refit on everyone."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nephrisk.arguments import whole_number
from nephrisk.arrays import Floats
from nephrisk.errors import InputError
from nephrisk.stats.compiled import streams
from nephrisk.stats.forms import Form, MixForm, SingleForm
from nephrisk.stats.intervals import Variance
from nephrisk.stats.superlearner import ensemble as blending
from nephrisk.stats.superlearner.race import Race
from nephrisk.stats.superlearner.refits import LearnerFailedError, Weights, fit_variance, refit
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.survival.training_data import TrainingData

log = logging.getLogger(__name__)

ENSEMBLE = "ensemble"
MAX_SPLITS = 100_000
SELECTION_BOOTSTRAPS = 200


@dataclass(frozen=True)
class Protocol:
    splits: int = 500
    race: bool = True
    ensemble: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "splits", whole_number(self.splits, "The number of splits", 1, MAX_SPLITS))


@dataclass(frozen=True)
class Choice:
    """Arrays are by target first. `leaderboard` has target, learner, splits, mean_brier, selected, weight, note."""

    name: str
    weights: Weights
    form: Form
    variances: list[Variance]
    out_of_sample: Floats
    leaderboard: pd.DataFrame
    null_brier: Floats  # of the same people as `brier`, which few splits make fewer than all
    brier: Floats
    adjusted_brier: Floats  # allowing for the choice having been made on the same people


def choose(contest: SelectionRun, protocol: Protocol) -> Choice:
    splits = max(protocol.splits, blending.SPLITS) if protocol.ensemble else protocol.splits
    if splits > protocol.splits:
        log.info("%s: an ensemble needs %d splits, so that many are run.", contest.title, splits)
    race = Race(contest, splits, protocol.race)
    while True:
        race.run()
        if not race.sound.size:
            raise InputError(_none_fitted(contest, race))
        blend = blending.blend(contest, race.sound) if protocol.ensemble else None
        weights = blend.weights if blend else {race.winner(): 1.0}
        try:
            refits = refit(contest, weights)
            break
        except LearnerFailedError as error:
            race.fail(error.learner, error.cause)
    for learner, cause in blend.failures.items() if blend else ():
        race.fail(learner, cause)

    workshop = contest.runner.workshop
    members = list(contest.runner.map(_fit_everyone, [(contest.number, contest.seed, each) for each in weights]))
    form = members[0] if len(members) == 1 else MixForm(weights=tuple(weights.values()), members=tuple(members))
    probed = refits.probe.shape[-1]
    risks = form.risks({name: column[:probed] for name, column in workshop.design.columns.items()})
    targets = range(contest.problem.targets)
    winner = next(iter(weights))
    return Choice(
        name=ENSEMBLE if blend else contest.learners[winner].name,
        weights=weights,
        form=form,
        variances=[fit_variance(workshop, weights, risks[k], refits.probe[:, k]) for k in targets],
        out_of_sample=refits.out_of_sample,
        leaderboard=pd.concat([_leaderboard(contest, race, weights, blend, k) for k in targets], ignore_index=True),
        null_brier=contest.problem.null_losses[:, ~np.isnan(race.person_losses(race.winner())[0])].mean(axis=1),
        brier=blend.brier if blend else race.brier(winner),
        adjusted_brier=blend.cross_fitted_brier if blend else race.brier(winner) + _optimism(contest, race, winner),
    )


def _fit_everyone(workshop: TrainingData, number: int, seed: int, learner: int) -> SingleForm:
    return workshop.fitter(number, learner).form(np.ones(len(workshop), bool), int(streams(seed, (), 1)[0]))


def _none_fitted(contest: SelectionRun, race: Race) -> str:
    causes = [f"{each.name} ({cause})" for each, cause in zip(contest.learners, race.failures, strict=True)]
    more = f"; and {len(causes) - 5} more" if len(causes) > 5 else ""
    return (
        f"{contest.title}: no learner could be fitted: {'; '.join(causes[:5])}{more}. "
        "Drop the predictors named, or use simpler learners or more people."
    )


def _optimism(contest: SelectionRun, race: Race, winner: int) -> Floats:
    """Choose on a bootstrap sample of people's losses, and see how much worse than the winner that is on the rest."""
    gaps = np.empty((contest.problem.targets, len(race.sound), contest.people))
    own = race.person_losses(winner)
    for position, learner in enumerate(race.sound):
        gaps[:, position] = np.nan_to_num(race.person_losses(learner) - own)
    random, found = np.random.default_rng(contest.seed), []
    for _ in range(SELECTION_BOOTSTRAPS // 10):
        draws = np.array(
            [
                np.bincount(random.integers(contest.people, size=contest.people), minlength=contest.people)
                for _ in range(10)
            ]
        )
        chosen = contest.problem.criterion(gaps @ draws.T.astype(float)).argmin(axis=0)
        found += [
            gaps[:, k] @ (drawn == 0) / max((drawn == 0).sum(), 1) for k, drawn in zip(chosen, draws, strict=True)
        ]
    return np.asarray(np.maximum(np.mean(found, axis=0), 0))


def _leaderboard(
    contest: SelectionRun, race: Race, weights: Weights, blend: blending.Blend | None, target: int
) -> pd.DataFrame:
    rows = []
    for learner, (settings, failure) in enumerate(zip(contest.learners, race.failures, strict=True)):
        splits = int(race.done[learner])
        brier = np.nan if failure else race.brier(learner)[target]
        note = f"failed: {failure}" if failure else "left the race" * (splits < int(race.done.max()))
        rows.append((settings.name, splits, brier, not blend and learner in weights, weights.get(learner, 0.0), note))
    if blend:
        rows.append((ENSEMBLE, blending.SPLITS, blend.brier[target], True, np.nan, ""))
    table = pd.DataFrame(rows, columns=["learner", "splits", "mean_brier", "selected", "weight", "note"])
    table.insert(0, "target", target)
    return table.sort_values("mean_brier", kind="stable")
