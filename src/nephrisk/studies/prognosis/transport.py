"""Whether what is learned carries over: to another site, and to people who enter later."""

import datetime
import logging

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats
from nephrisk.errors import InputError
from nephrisk.model import Origin, outcome_label
from nephrisk.stats.superlearner.refits import LearnerFailedError, Weights, mixed_risks
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.stats.terms import compute
from nephrisk.studies.prognosis.learning import Plan, Winner, learn, model_of
from nephrisk.studies.prognosis.results import LaterEntrants, Risks, SiteRisks
from nephrisk.tables import Cohort

log = logging.getLogger(__name__)

INDEX_DATE = "index_date"
MAX_SITES = 50


def site_members(cohort: Cohort, column: str) -> dict[str, Bools]:
    """Who is at each site."""
    if column in cohort.values:
        raise InputError(f"{column} is a predictor, so no site can be predicted from the others. Drop one of the two.")
    codes, names = pd.factorize(cohort.table.text(column), sort=True)
    if not 2 <= len(names) <= MAX_SITES:
        raise InputError(f"--site needs 2 to {MAX_SITES} sites, and {column} has {len(names):,}. Name another column.")
    _note_untested(codes < 0, column)
    return {str(name): codes == code for code, name in enumerate(names)}


def _note_untested(missing: Bools, column: str) -> None:
    if missing.any():
        log.warning("Rows with no %s: %s. The model learns from them, but that test can't.", column, missing.sum())


def _from_the_others(
    workshop: TrainingData, number: int, weights: Weights, seed: int, site: Bools, others: Bools, names: list[str]
) -> Floats | str:
    problem = workshop.problems[number]
    try:
        PredictionTask(problem.follow_up[others], problem.horizons, problem.targets).check(names)
        return mixed_risks(workshop, number, weights, others, np.flatnonzero(site), seed)
    except LearnerFailedError as error:
        return f"the winner can't be fitted to the other sites: {error.cause}"
    except InputError:
        return "the other sites lack the events or the follow-up for these horizons"


def predict_sites(column: str, members: dict[str, Bools], winners: list[Winner]) -> SiteRisks:
    risks: Risks = {}
    gaps, known = {}, np.any(list(members.values()), axis=0)
    for winner in winners:
        contest, names = winner.contest, [outcome_label(name) for name in winner.outcomes]
        found = np.full(contest.problem.observed.shape, np.nan)
        tasks = [
            (contest.number, winner.choice.weights, contest.seed, site, known & ~site, names)
            for site in members.values()
        ]
        for (name, site), result in zip(members.items(), contest.runner.map(_from_the_others, tasks), strict=True):
            if isinstance(result, str):
                gaps[name] = result
            else:
                found[:, :, site] = np.minimum(result, 1)
        risks.update(zip(winner.outcomes, found, strict=True))
    for name in gaps:
        for values in risks.values():
            values[:, members[name]] = np.nan
    return SiteRisks(column, risks, gaps)


def predict_later(cohort: Cohort, start: datetime.date, plan: Plan) -> LaterEntrants:
    dates = cohort.table.dates(INDEX_DATE)
    _note_untested(np.isnat(dates), INDEX_DATE)
    earlier, tested = cohort.subset(dates < np.datetime64(start)), cohort.subset(dates >= np.datetime64(start))
    if not (len(earlier) and len(tested)):
        side = "on or after" if len(earlier) else "before"
        raise InputError(f"No one's {INDEX_DATE} is {side} {start}. Give --test-from a date within the entry period.")
    try:
        with learn(earlier, plan, "Earlier entrants: ") as winners:
            model = model_of(earlier, winners, Origin(study="prognosis"))
    except InputError as error:
        raise InputError(f"Among those who entered before {start}: {error} Or give a later --test-from.") from None
    names = {outcome: part.learner for part in model.parts for outcome in part.outcomes}
    return LaterEntrants(str(start), names, tested, model.risks(compute(model.terms, tested.values)))
