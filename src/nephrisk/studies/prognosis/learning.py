"""One run of the super learner on a cohort: a winner for each outcome, and the Model that they make."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nephrisk.arguments import Location
from nephrisk.arrays import Floats
from nephrisk.errors import InputError
from nephrisk.model import Model, Origin, Outcome, Part, outcome_label
from nephrisk.model.inputs import indicator_of, inputs_of
from nephrisk.progress import Progress, silent
from nephrisk.stats.design import EVENTS_PER_TERM
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.intervals import Variance
from nephrisk.stats.superlearner.checkpoints import Checkpoints
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.runners import open_runner
from nephrisk.stats.superlearner.selection import Choice, Protocol, choose
from nephrisk.stats.superlearner.variances import fit_variances
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.stats.terms import needed
from nephrisk.studies.prognosis.libraries import learners_of
from nephrisk.studies.prognosis.predictors import (
    design_of,
    first_terms,
    population_of,
)
from nephrisk.tables import Cohort

log = logging.getLogger(__name__)

MODEL_NAME = "super learner"
FEWEST_PEOPLE = 50


@dataclass(frozen=True)
class Plan:
    """What to learn, which decides the Model, and then where and how to run it, which doesn't."""

    horizons: Floats
    library: Location = "default"
    protocol: Protocol = field(default_factory=Protocol)
    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    progress: Progress = silent


@dataclass(frozen=True)
class Winner:
    """The choice for one task, whose targets are `outcomes`."""

    outcomes: tuple[str, ...]
    run: SelectionRun
    choice: Choice
    variances: list[Variance | None]
    out_of_sample: Floats  # target × horizon × row


def _outcome_sets(cohort: Cohort) -> list[tuple[str, ...]]:
    """The outcomes that share a winner."""
    if "death" in cohort.outcomes:
        return [("kidney_failure",), ("death",)]
    return [("kidney_failure", "death_before_kidney_failure")]


def training_data_of(cohort: Cohort, plan: Plan) -> TrainingData:
    """Refuses a cohort, horizons or a library that can't be used."""
    if cohort.people() < FEWEST_PEOPLE:
        raise InputError(f"Training needs at least {FEWEST_PEOPLE} people with complete rows. Use a larger cohort.")
    tasks = []
    for outcomes in _outcome_sets(cohort):
        tasks.append(PredictionTask(cohort.outcomes[outcomes[0]], plan.horizons, len(outcomes)))
        tasks[-1].check([outcome_label(name) for name in outcomes])
    design = design_of(cohort)
    return TrainingData(design, tasks, learners_of(plan.library, design, float(plan.horizons[-1])))


@contextmanager
def learn(cohort: Cohort, plan: Plan, title: str = "") -> Iterator[list[Winner]]:
    """The winners. Their runs can run further refits until the block ends."""
    data = training_data_of(cohort, plan)
    most = max(_term_counts(data))
    for name, follow_up in cohort.outcomes.items():
        if _events(follow_up, plan.horizons) < EVENTS_PER_TERM * most:
            log.warning(
                "%sThere are too few events of %s for the largest learner's %d terms, at %d events per term. "
                "Simpler learners are likely to win.",
                *(title, outcome_label(name), most, EVENTS_PER_TERM),
            )
    with open_runner(data, plan.jobs, plan.scheduler) as runner:
        winners = []
        for number, outcomes in enumerate(_outcome_sets(cohort)):
            stage = title + " and ".join(map(outcome_label, outcomes)).capitalize()
            run = SelectionRun(runner, number, plan.seed, stage, plan.checkpoints, plan.progress)
            choice = choose(run, plan.protocol)
            for row in choice.leaderboard.query("target == 0 and mean_brier.isna()").itertuples():
                log.warning("%s: learner %r %s.", stage, row.learner, row.note)
            assert choice.refits
            variances = fit_variances(data, choice)
            winners.append(Winner(outcomes, run, choice, variances, choice.refits.out_of_sample))
        yield winners


def model_of(cohort: Cohort, winners: list[Winner], origin: Origin) -> Model:
    run = winners[0].run
    parts = tuple(Part(outcomes=each.outcomes, form=each.choice.form, learner=each.choice.name) for each in winners)
    variances = {
        name: variance for each in winners for name, variance in zip(each.outcomes, each.variances, strict=True)
    }
    used = [name for part in parts for name in part.form.sources]
    used += [name for variance in variances.values() if variance for name in variance.terms]
    terms = needed([*first_terms(cohort), *run.runner.data.design.terms.values()], used)
    read = {*used, *(name for term in terms for name in term.sources)}
    unearned = [name for name in cohort.extra if read.isdisjoint([name, indicator_of(name)])]
    return Model(
        name=MODEL_NAME,
        population=population_of(cohort),
        inputs=tuple(each for each in inputs_of(cohort) if each.name not in unearned),
        terms=terms,
        horizons=tuple(run.task.horizons),
        parts=parts,
        outcomes={name: Outcome(variance=variance) for name, variance in variances.items()},
        origin=origin,
    )


def _events(follow_up: FollowUp, horizons: Floats) -> int:
    """People with one by the last horizon: later ones say nothing of the baseline risks, and forests don't see them."""
    return follow_up.people((follow_up.status == 1) & (follow_up.time <= horizons[-1]))


def _term_counts(data: TrainingData) -> list[int]:
    """Of each regression or, where there is none, of a linear model."""
    return list(data.coefficient_counts().values()) or [len(data.design.linear_terms())]


def leaderboard_of(winners: list[Winner]) -> pd.DataFrame:
    boards = []
    for each in winners:
        board = each.choice.leaderboard.rename(columns={"target": "outcome"})
        boards.append(board.assign(outcome=np.array(each.outcomes)[board["outcome"]]))
    return pd.concat(boards, ignore_index=True)


def selection_of(winners: list[Winner]) -> pd.DataFrame:
    rows = [
        (name, null, brier, adjusted, 1 - brier / null, 1 - adjusted / null)
        for each in winners
        for name, null, brier, adjusted in zip(
            each.outcomes, each.choice.null_brier, each.choice.brier, each.choice.adjusted_brier, strict=True
        )
    ]
    return pd.DataFrame(
        rows, columns=["outcome", "null_brier", "winner_brier", "adjusted_brier", "winner_ipa", "adjusted_ipa"]
    )


def history_of(cohort: Cohort, winners: list[Winner]) -> pd.DataFrame:
    rows = [
        (name, gain.best_with, gain.best_without, *ipa, _events(cohort.outcomes[name], each.run.task.horizons))
        for each in winners
        if (gain := each.choice.extra_gain)
        for name, ipa in zip(each.outcomes, gain.ipa, strict=True)
    ]
    return pd.DataFrame(rows, columns=["outcome", "best_with", "best_without", "gain", "lower", "upper", "events"])


def events_per_term_of(cohort: Cohort, winners: list[Winner]) -> pd.DataFrame:
    rows = []
    for each in winners:
        data = each.run.runner.data
        counts = _term_counts(data)
        own = max((count for k, count in data.coefficient_counts().items() if k in each.choice.weights), default=None)
        for name in each.outcomes:
            events = _events(cohort.outcomes[name], each.run.task.horizons)
            rows.append((name, events, min(counts), max(counts), own, events < EVENTS_PER_TERM * (own or min(counts))))
    table = pd.DataFrame(rows, columns=["outcome", "events", "fewest_terms", "most_terms", "winner_terms", "too_few"])
    return table.astype({"winner_terms": "Int64"})
