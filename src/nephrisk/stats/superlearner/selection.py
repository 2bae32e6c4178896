"""The super learner: race the library, choose, and refit on everyone."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nephrisk.arguments import whole_number
from nephrisk.arrays import Floats
from nephrisk.errors import InputError
from nephrisk.stats.compiled import streams
from nephrisk.stats.design import FitError
from nephrisk.stats.forms import Form, MixForm
from nephrisk.stats.superlearner.ensemble import SPLITS, Ensemble, fit_ensemble
from nephrisk.stats.superlearner.extra import ExtraGain, extra_gain
from nephrisk.stats.superlearner.race import Race
from nephrisk.stats.superlearner.refits import LearnerFailedError, Refits, Weights, refit
from nephrisk.stats.superlearner.rivals import mean_loss, rivals_of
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
    """Arrays are by target first. `leaderboard` has target, learner, splits, mean_brier, selected, weight, note, se."""

    name: str
    weights: Weights
    members: list[Any]  # the learners in `weights`, fitted to everyone
    rivals: dict[int, Any]  # by learner, likewise; only where there are refits
    refits: Refits | None
    leaderboard: pd.DataFrame
    extra_gain: ExtraGain | None
    null_brier: Floats  # of the same people as `brier`, which few splits make fewer than all
    brier: Floats
    adjusted_brier: Floats  # allowing for the choice having been made on the same people

    @property
    def form(self) -> Form:
        """The members as a Model stores them."""
        members = tuple(self.members)
        return members[0] if len(members) == 1 else MixForm(weights=tuple(self.weights.values()), members=members)


def choose(run: SelectionRun, protocol: Protocol, *, with_refits: bool = True) -> Choice:
    """Refits give out-of-sample risks and intervals. An ensemble always has them, for its standard error."""
    splits = max(protocol.splits, SPLITS) if protocol.ensemble else protocol.splits
    if splits > protocol.splits:
        log.info("%s: an ensemble needs %d splits, so that many are run.", run.title, splits)
    race = Race(run, splits, protocol.race)
    while True:
        race.run()
        if not race.working.size:
            raise InputError(_none_fitted(run, race))
        ensemble = fit_ensemble(run, race.working) if protocol.ensemble else None
        weights = ensemble.weights if ensemble else {race.winner(): 1.0}
        for learner, cause in ensemble.failures.items() if ensemble else ():
            race.fail(learner, cause)
        if not weights:
            continue
        try:
            refits = refit(run, weights) if with_refits or ensemble else None
            rivals = rivals_of(run, race, list(weights)) if refits else []
            forms = list(run.runner.map(_fit_everyone, [(run.number, run.seed, each) for each in (*weights, *rivals)]))
            break
        except LearnerFailedError as error:
            race.fail(error.learner, error.cause)

    winner = next(iter(weights))
    losses = refits.person_losses if ensemble and refits else race.person_losses(winner)
    return Choice(
        name=ENSEMBLE if ensemble else run.learners[winner].name,
        weights=weights,
        members=forms[: len(weights)],
        rivals=dict(zip(rivals, forms[len(weights) :], strict=True)),
        refits=refits,
        leaderboard=_leaderboard(run, race, weights, ensemble, losses),
        extra_gain=extra_gain(run, race),
        null_brier=run.task.null_losses[:, run.people.by_row(~np.isnan(losses[0]))].mean(axis=1),
        brier=ensemble.brier if ensemble else race.brier(winner),
        adjusted_brier=ensemble.cross_fitted_brier if ensemble else race.brier(winner) + _optimism(run, race, winner),
    )


def _fit_everyone(data: TrainingData, number: int, seed: int, learner: int) -> Any:
    try:
        return data.fitter(number, learner).form(np.ones(data.design.rows, bool), int(streams(seed, (), 1)[0]))
    except FitError as error:
        raise LearnerFailedError(learner, f"on everyone, {error}") from None


def _none_fitted(run: SelectionRun, race: Race) -> str:
    causes = [f"{each.name} ({cause})" for each, cause in zip(run.learners, race.failures, strict=True)]
    more = f"; and {len(causes) - 5} more" if len(causes) > 5 else ""
    return (
        f"{run.title}: no learner could be fitted: {'; '.join(causes[:5])}{more}. "
        "Drop the predictors named, or use simpler learners or more people."
    )


def _optimism(run: SelectionRun, race: Race, winner: int) -> Floats:
    """Choose on a bootstrap sample of people's losses, and see how much worse than the winner that is on the rest."""
    people, sizes = run.people.count, run.people.sizes
    gaps = np.empty((run.task.targets, len(race.working), people))
    own = race.person_losses(winner)
    for position, learner in enumerate(race.working):
        gaps[:, position] = np.nan_to_num(race.person_losses(learner) - own)
    random, found = np.random.default_rng(run.seed), []
    for _ in range(SELECTION_BOOTSTRAPS // 10):
        draws = np.array([np.bincount(random.integers(people, size=people), minlength=people) for _ in range(10)])
        chosen = run.task.criterion(gaps @ draws.T.astype(float)).argmin(axis=0)
        found += [gaps[:, k] @ rest / max(sizes @ rest, 1) for k, rest in zip(chosen, draws == 0, strict=True)]
    return np.asarray(np.maximum(np.mean(found, axis=0), 0))


def _leaderboard(
    run: SelectionRun, race: Race, weights: Weights, ensemble: Ensemble | None, own_losses: Floats
) -> pd.DataFrame:
    rows = []
    for learner, (settings, failure) in enumerate(zip(run.learners, race.failures, strict=True)):
        splits, selected = int(race.done[learner]), not ensemble and learner in weights
        if failure:
            scores, note = [(np.nan, np.nan)] * run.task.targets, f"failed: {failure}"
        else:
            scores = [mean_loss(each, run.people.sizes) for each in race.person_losses(learner)]
            note = "left the race" if splits < race.done.max() else ""
        for target, (brier, se) in enumerate(scores):
            rows.append((target, settings.name, splits, brier, selected, weights.get(learner, 0.0), note, se))
    for target, brier in enumerate(ensemble.brier if ensemble else ()):
        _, se = mean_loss(own_losses[target], run.people.sizes)
        rows.append((target, ENSEMBLE, SPLITS, brier, True, np.nan, "", se))
    columns = ["target", "learner", "splits", "mean_brier", "selected", "weight", "note", "se"]
    return pd.DataFrame(rows, columns=columns).sort_values(["target", "mean_brier"], kind="stable", ignore_index=True)
