"""Whether what is learned carries over: to another site, and to people who enter later."""

import datetime
import logging

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats
from nephrisk.errors import InputError
from nephrisk.model import Origin, outcome_label
from nephrisk.model.prediction import BATCH, lacking_inputs
from nephrisk.stats.person_index import PersonIndex
from nephrisk.stats.superlearner.refits import LearnerFailedError, Weights, mixed_risks
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.studies.prognosis.learning import Plan, Winner, learn, model_of
from nephrisk.studies.prognosis.predictors import learnable_rows
from nephrisk.studies.prognosis.results import LaterEntrants, Risks, SiteRisks
from nephrisk.tables import Cohort, Values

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
        log.warning("Some rows have no %s. The model learns from them, but that test can't.", column)


def _from_the_others(
    data: TrainingData, number: int, weights: Weights, seed: int, site: Bools, others: Bools, names: list[str]
) -> Floats | str:
    task, person = data.tasks[number], data.people.index
    if person is not None:
        others = others & ~np.isin(person, person[site])  # someone seen at two sites must not train their own test
    try:
        PredictionTask(task.follow_up[others], task.horizons, task.targets).check(names)
        return mixed_risks(data, number, weights, others, np.flatnonzero(site), seed)
    except LearnerFailedError as error:
        return f"the winner can't be fitted to the other sites: {error.cause}"
    except InputError:
        return "the other sites lack the events or the follow-up for these horizons"


def predict_sites(column: str, members: dict[str, Bools], winners: list[Winner]) -> SiteRisks:
    risks: Risks = {}
    gaps, known = {}, np.any(list(members.values()), axis=0)
    for winner in winners:
        run, names = winner.run, [outcome_label(name) for name in winner.outcomes]
        found = np.full(run.task.observed.shape, np.nan)
        calls = [(run.number, winner.choice.weights, run.seed, site, known & ~site, names) for site in members.values()]
        for (name, site), result in zip(members.items(), run.runner.map(_from_the_others, calls), strict=True):
            if isinstance(result, str):
                gaps[name] = result
            else:
                found[:, :, site] = np.minimum(result, 1)
        risks.update(zip(winner.outcomes, found, strict=True))
    for name in gaps:
        for values in risks.values():
            values[:, members[name]] = np.nan
    return SiteRisks(column, risks, gaps)


def entry_dates(cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
    """Each person's earliest index date, or without that column their first landmark, by row and by person."""
    column = "landmark_date" if INDEX_DATE not in cohort.table and "landmark_date" in cohort.table else INDEX_DATE
    dates, people = cohort.table.dates(column), PersonIndex(len(cohort), cohort.person)
    if people.index is None:
        return dates, dates
    earliest = np.full(people.count, "NaT", dates.dtype)
    np.fmin.at(earliest, people.index, dates)
    return earliest[people.index], earliest


def predict_later(cohort: Cohort, start: datetime.date, plan: Plan) -> LaterEntrants:
    dates, _ = entry_dates(cohort)
    _note_untested(np.isnat(dates), INDEX_DATE)
    earlier, tested = cohort.subset(dates < np.datetime64(start)), cohort.subset(dates >= np.datetime64(start))
    if not (len(earlier) and len(tested)):
        side = "on or after" if len(earlier) else "before"
        raise InputError(f"No one's {INDEX_DATE} is {side} {start}. Give --test-from a date within the entry period.")
    earlier = earlier.subset(learnable_rows(earlier))
    try:
        with learn(earlier, plan, "Earlier entrants: ") as winners:
            model = model_of(earlier, winners, Origin(study="prognosis"))
    except InputError as error:
        raise InputError(f"Among those who entered before {start}: {error} Or give a later --test-from.") from None
    names = {outcome: part.learner for part in model.parts for outcome in part.outcomes}
    unscored = np.any([note.rows for note in lacking_inputs(model, Values(missing=tested.missing()))], axis=0)
    risks = {name: np.full((len(plan.horizons), len(tested)), np.nan) for name in model.outcomes}
    for batch in np.array_split(np.flatnonzero(~unscored), len(tested) // BATCH + 1):
        values = {name: column[batch] for name, column in tested.values.items()}
        for name, found in model.risks(model.columns(values)).items():
            risks[name][:, batch] = found
    return LaterEntrants(str(start), names, tested, risks)
