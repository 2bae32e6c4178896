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
from nephrisk.progress import Progress, silent
from nephrisk.stats.design import EVENTS_PER_TERM
from nephrisk.stats.superlearner.checkpoints import Checkpoints
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.runners import open_runner
from nephrisk.stats.superlearner.selection import Choice, Protocol, choose
from nephrisk.stats.survival.follow_up import FollowUp
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.stats.terms import needed
from nephrisk.studies.prognosis.libraries import learners_of
from nephrisk.studies.prognosis.predictors import design_of, first_terms, inputs_of, population_of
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
    """The choice for one problem, whose targets are `outcomes`."""

    outcomes: tuple[str, ...]
    contest: SelectionRun
    choice: Choice


def _outcome_sets(cohort: Cohort) -> list[tuple[str, ...]]:
    """The outcomes that share a winner."""
    if "death" in cohort.outcomes:
        return [("kidney_failure",), ("death",)]
    return [("kidney_failure", "death_before_kidney_failure")]


def workshop_of(cohort: Cohort, plan: Plan) -> TrainingData:
    """Refuses a cohort, horizons or a library that can't be used."""
    if len(cohort) < FEWEST_PEOPLE:
        raise InputError(f"Training needs at least {FEWEST_PEOPLE} people with complete rows. Use a larger cohort.")
    problems = []
    for outcomes in _outcome_sets(cohort):
        problems.append(PredictionTask(cohort.outcomes[outcomes[0]], plan.horizons, len(outcomes)))
        problems[-1].check([outcome_label(name) for name in outcomes])
    design = design_of(cohort)
    return TrainingData(design, problems, learners_of(plan.library, design))


@contextmanager
def learn(cohort: Cohort, plan: Plan, title: str = "") -> Iterator[list[Winner]]:
    """The winners. Their contests can run further refits until the block ends."""
    workshop = workshop_of(cohort, plan)
    most = max(_term_counts(workshop))
    for name, follow_up in cohort.outcomes.items():
        if _events(follow_up, plan.horizons) < EVENTS_PER_TERM * most:
            log.warning(
                "%sToo few events of %s for the largest learner's %d terms, at %d events a term. "
                "Simpler learners are likely to win.",
                *(title, outcome_label(name), most, EVENTS_PER_TERM),
            )
    with open_runner(workshop, plan.jobs, plan.scheduler) as runner:
        winners = []
        for number, outcomes in enumerate(_outcome_sets(cohort)):
            stage = title + " and ".join(map(outcome_label, outcomes)).capitalize()
            contest = SelectionRun(runner, number, plan.seed, stage, plan.checkpoints, plan.progress)
            choice = choose(contest, plan.protocol)
            for row in choice.leaderboard.query("target == 0 and mean_brier.isna()").itertuples():
                log.warning("%s: learner %r %s.", stage, row.learner, row.note)
            winners.append(Winner(outcomes, contest, choice))
        yield winners


def model_of(cohort: Cohort, winners: list[Winner], origin: Origin) -> Model:
    contest = winners[0].contest
    parts = tuple(Part(outcomes=each.outcomes, form=each.choice.form, learner=each.choice.name) for each in winners)
    variances = {
        name: variance for each in winners for name, variance in zip(each.outcomes, each.choice.variances, strict=True)
    }
    used = [name for part in parts for name in part.form.sources]
    used += [name for variance in variances.values() for name in variance.terms]
    return Model(
        name=MODEL_NAME,
        population=population_of(cohort),
        inputs=inputs_of(cohort),
        terms=needed([*first_terms(cohort), *contest.runner.workshop.design.terms.values()], used),
        horizons=tuple(contest.problem.horizons),
        parts=parts,
        outcomes={name: Outcome(variance=variance) for name, variance in variances.items()},
        origin=origin,
    )


def _events(follow_up: FollowUp, horizons: Floats) -> int:
    """By the last horizon: later ones say nothing of the baseline risks, and forests don't see them."""
    return int(((follow_up.status == 1) & (follow_up.time <= horizons[-1])).sum())


def _term_counts(workshop: TrainingData) -> list[int]:
    """Of each Cox learner or, where there is none, of a linear model."""
    design = workshop.design
    linear = sum(len(design.linear(name)) for name in design.predictors)
    return [len(formula.terms) for formula in workshop.formulas.values()] or [linear]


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


def events_per_term_of(cohort: Cohort, winners: list[Winner]) -> pd.DataFrame:
    rows = []
    for each in winners:
        workshop = each.contest.runner.workshop
        counts = _term_counts(workshop)
        own = max(
            (len(workshop.formulas[k].terms) for k in each.choice.weights if k in workshop.formulas), default=None
        )
        for name in each.outcomes:
            events = _events(cohort.outcomes[name], each.contest.problem.horizons)
            rows.append((name, events, min(counts), max(counts), own, events < EVENTS_PER_TERM * (own or min(counts))))
    table = pd.DataFrame(rows, columns=["outcome", "events", "fewest_terms", "most_terms", "winner_terms", "too_few"])
    return table.astype({"winner_terms": "Int64"})
