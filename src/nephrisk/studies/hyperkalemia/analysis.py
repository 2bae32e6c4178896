"""The paper's analysis, from the cohort to a tested Model and its tables."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic import JsonValue

from nephrisk.arrays import Bools, Floats
from nephrisk.evaluation.compare import compare, performance
from nephrisk.evaluation.results import Evaluation
from nephrisk.evaluation.sample import common_sample, model_risks
from nephrisk.model import Failure, Model, Origin, Testing
from nephrisk.model.parts import stamp
from nephrisk.progress import Progress
from nephrisk.stats.logistic.stepwise import Regression
from nephrisk.studies.hyperkalemia import tables
from nephrisk.studies.hyperkalemia.coding import design
from nephrisk.studies.hyperkalemia.cohort import Members
from nephrisk.studies.hyperkalemia.comparators import COMPARATORS, Sample
from nephrisk.studies.hyperkalemia.fitting import Halves, separating, split
from nephrisk.studies.hyperkalemia.model import NOTHING_KEPT, model_of
from nephrisk.studies.hyperkalemia.predictors import GROUPS, OUTCOME, STAGE, TESTED

log = logging.getLogger(__name__)

FULL = "M9 All five groups"
# The paper doesn't name its three combinations. These add one group at a time, so M8 is all that needs no lab result.
NINE_MODELS = {
    **{f"M{at} {group}": (group,) for at, group in enumerate(GROUPS, 1)},
    "M6 M1 and M2": GROUPS[:2],
    "M7 M1 to M3": GROUPS[:3],
    "M8 M1 to M4": GROUPS[:4],
    FULL: GROUPS,
}
_STAGE = "Fitting the models"


@dataclass(frozen=True, repr=False)
class Analysis:
    """`evaluation` tests the Model on the members who were `held_out`. `results` holds the paper's tables."""

    members: Members
    held_out: Bools
    model: Model
    evaluation: Evaluation
    results: dict[str, pd.DataFrame]
    separation: str  # a sentence that names the predictors, if there are any

    @property
    def failures(self) -> tuple[str, ...]:
        return tuple(map(str, self.model.failures))

    def tables(self) -> dict[str, pd.DataFrame]:
        """By their files' stems. The cohort's baseline replaces the half's: both would give small counts away."""
        return self.evaluation.tables() | self.results


def analyze(members: Members, seed: int, place: str, settings: dict[str, JsonValue], progress: Progress) -> Analysis:
    rng, study = np.random.default_rng(seed), members.study
    progress(_STAGE, 0, len(NINE_MODELS) + len(COMPARATORS))
    halves = split(members.table, members.person_columns, rng)
    chosen = halves.select()
    scores = _held_out_scores(halves, chosen, rng, progress)
    origin = Origin(
        study=OUTCOME,
        source=place,
        period=f"claims of {study.years}",
        **stamp(),
        simulated=members.simulated,
        people=int((~halves.held_out).sum()),
        settings=settings,
    )
    model = model_of(halves, chosen, origin, study.equation)
    evaluation = _held_out_evaluation(halves, model, progress)
    testing = Testing(
        method=f"on a held-out half of {evaluation.people:,} members, from the same plan and years",
        performance=performance(evaluation),
    )
    failures = evaluation.failures[model.name] if chosen.variables else (f"{NOTHING_KEPT.capitalize()}.",)
    outcome = halves.outcome[halves.held_out]
    results = {
        "baseline": tables.baseline(halves),
        "screening": tables.screening(halves, chosen),
        "steps": tables.steps(halves, chosen),
        "odds_ratios": tables.odds_ratios(halves, chosen),
        "fit": tables.fit_tests(halves, chosen, scores[FULL]),
        "models": tables.discrimination(outcome, scores, FULL),
        "roc": tables.roc_points(outcome, scores),
        "gains": tables.gains(evaluation.calibration),
    }
    if separation := _separation(separating(halves, chosen)):
        log.warning(separation)
    return Analysis(
        members,
        halves.held_out,
        model.replace(testing=testing, failures=tuple(Failure(text=text) for text in failures)),
        evaluation,
        results,
        separation,
    )


def _held_out_evaluation(halves: Halves, model: Model, progress: Progress) -> Evaluation:
    """The baseline table is of everyone, so a group is hidden too where the development half's count is small."""
    candidate = model_risks(model, halves.table)
    everyone = common_sample(halves.table, {model.name: candidate}, [TESTED.name, STAGE.name])
    ((target, risks),) = candidate.risks.items()
    scored = ~np.isnan(risks)
    people = replace(everyone.people.subset(halves.held_out[scored], ""), left_out=everyone.people.left_out)
    predictions = {model.name: {target: risks[scored & halves.held_out]}}
    return compare(people, predictions, within=everyone.people, progress=progress)


def _held_out_scores(
    halves: Halves, chosen: Regression, rng: np.random.Generator, progress: Progress
) -> dict[str, Floats]:
    x, scores = design(halves.usable, halves.values, halves.held_out), {}
    total = len(NINE_MODELS) + len(COMPARATORS)
    for name, groups in NINE_MODELS.items():
        fitted = chosen if name == FULL else halves.select(groups)
        # Rounded, so that members who are alike are tied, however the sums were ordered.
        scores[name] = (x[:, fitted.columns] @ fitted.fit.coefficients).round(10)
        progress(_STAGE, len(scores), total)
    sample = Sample.of(halves.candidates.design[:, 1:], halves.candidates.outcome, rng)
    for name, learn in COMPARATORS.items():
        scores[name] = learn(sample, x[:, 1:]).round(10) if halves.usable else scores[FULL]
        progress(_STAGE, len(scores), total)
    return scores


def _separation(names: list[str]) -> str:
    return (
        f"Separation in {', '.join(names)}: with some value, nobody in the development half had hyperkalemia, or "
        "everybody did. Such a value was pooled with another, or else the predictor was left out."
    ) * bool(names)
