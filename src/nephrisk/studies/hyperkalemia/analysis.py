"""The paper's analysis, from the cohort to a tested Model and its tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import JsonValue

from nephrisk.arrays import Bools, Floats
from nephrisk.disclosure import Disclosure, PublishedEvaluation, publish_evaluation
from nephrisk.evaluation.compare import compare
from nephrisk.evaluation.results import Evaluation
from nephrisk.evaluation.sample import common_sample, model_risks
from nephrisk.model import Failure, Model, Origin, Testing
from nephrisk.model.parts import stamp
from nephrisk.progress import Progress
from nephrisk.report.flow import public_account, public_flow
from nephrisk.reported import Reported
from nephrisk.stats.design import EVENTS_PER_TERM
from nephrisk.stats.links import inverse_logit
from nephrisk.stats.logistic.stepwise import Regression
from nephrisk.studies.hyperkalemia import tables
from nephrisk.studies.hyperkalemia.coding import design
from nephrisk.studies.hyperkalemia.cohort import Members
from nephrisk.studies.hyperkalemia.comparators import COMPARATORS, CaseControlSample
from nephrisk.studies.hyperkalemia.fitting import Halves, separating, split
from nephrisk.studies.hyperkalemia.model import NOTHING_KEPT, model_of
from nephrisk.studies.hyperkalemia.predictors import GROUPS, OUTCOME, STAGE, TESTED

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
class Analysis(Reported):
    """What `hyperkalemia` returns. Its tables are exact, but `failures` and `tables()` hide small counts.

    Attributes:
        model: The trained `Model`, for `predict` and `worklist`.
        results: The paper's tables by name, among them baseline, screening, odds_ratios, models and gains.
        members: The cohort, as from `cohort`.
        held_out: Whether each row of `members.table` is in the validation half.
        evaluation: The model's performance in that half, with the tables that `evaluate` gives.
    """

    members: Members
    held_out: Bools
    model: Model
    evaluation: Evaluation
    results: dict[str, pd.DataFrame]
    separating: list[str]  # the predictors that separate the outcomes
    disclosure: Disclosure

    @cached_property
    def tested(self) -> PublishedEvaluation:
        return publish_evaluation(self.evaluation, self.disclosure)

    @cached_property
    def published(self) -> dict[str, pd.DataFrame]:
        """`results`, as they are published."""
        return tables.publish(self.results, self.disclosure)

    @property
    def kept(self) -> list[str]:
        """The predictors in the Model."""
        return list(self.results["odds_ratios"]["predictor"].iloc[1:].unique())

    @property
    def failures(self) -> tuple[str, ...]:
        return tuple(_failures(self))

    def tables(self) -> dict[str, pd.DataFrame]:
        """The published tables, by their files' stems. The whole cohort's baseline replaces the held-out half's."""
        flow, account = self.members.flow, self.members.account
        cohort = {"flow": public_flow(flow, self.disclosure), "account": public_account(account, self.disclosure)}
        return self.tested.tables() | self.published | cohort


def analyze(
    members: Members, seed: int, place: str, settings: dict[str, JsonValue], disclosure: Disclosure, progress: Progress
) -> Analysis:
    rng, study = np.random.default_rng(seed), members.study
    progress(_STAGE, 0, len(NINE_MODELS) + len(COMPARATORS))
    halves = split(members.table, members.person_columns, rng)
    chosen = halves.select()
    scores = _held_out_scores(halves, chosen, rng, progress)
    origin = Origin(
        study=OUTCOME,
        source=place,
        period=f"claims of {study.years}",
        data_end=f"{study.baseline_year + 1}-12",
        **stamp(),
        simulated=members.simulated,
        people=disclosure.for_model.count(int((~halves.held_out).sum())),
        settings=settings,
    )
    model = model_of(halves, chosen, origin, study.equation)
    held_out = halves.table.subset(halves.held_out)
    sample = common_sample(held_out, {model.name: model_risks(model, held_out)}, [TESTED.name, STAGE.name])
    evaluation = compare(sample.people, sample.predictions, progress=progress)
    outcome = halves.outcome[halves.held_out]
    results = {
        "outcomes": tables.outcomes(halves),
        "baseline": tables.baseline(halves),
        "screening": tables.screening(halves, chosen),
        "steps": tables.steps(halves, chosen),
        "odds_ratios": tables.odds_ratios(halves, chosen),
        "fit": tables.fit_tests(halves, chosen, scores[FULL]),
        "models": tables.discrimination(outcome, scores, FULL),
        "roc": tables.roc_points(outcome, scores),
        "gains": tables.gains(evaluation.calibration),
        "outreach": tables.outreach(outcome, inverse_logit(scores[FULL])),
    }
    stored = Analysis(
        members, halves.held_out, model, evaluation, results, separating(halves, chosen), disclosure.for_model
    )
    method = f"on a held-out half of {stored.tested.people_text} members, from the same plan and years"
    model = model.replace(
        testing=Testing(method=method, performance=stored.tested.performance()),
        failures=tuple(Failure(text=text) for text in stored.failures),
    )
    return replace(stored, model=model, disclosure=disclosure)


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
    sample = CaseControlSample.of(halves.candidates.design[:, 1:], halves.candidates.outcome, rng)
    for name, learn in COMPARATORS.items():
        scores[name] = learn(sample, x[:, 1:]).round(10) if halves.usable else scores[FULL]
        progress(_STAGE, len(scores), total)
    return scores


def _failures(analysis: Analysis) -> Iterator[str]:
    name, results = analysis.model.name, analysis.results
    if analysis.kept:
        yield from map(str, analysis.tested.all_failures_of(name))
    else:
        yield f"{NOTHING_KEPT.capitalize()}."
    better = results["models"]["model"].isin(COMPARATORS) & (results["models"]["difference_lower"] > 0)
    for row in analysis.published["models"][better].to_dict("records"):
        gain = "" if pd.isna(row["difference"]) else f", by {row['difference']:.3f} in AUC"
        yield f"Another method ranked members better ({row['model']}){gain}."
    if analysis.members.table[OUTCOME][~analysis.held_out].sum() < EVENTS_PER_TERM * (len(results["odds_ratios"]) - 1):
        yield f"There were fewer than {EVENTS_PER_TERM} events for each term, so the model is unreliable."
    if analysis.separating:
        yield (
            f"Separation in {', '.join(analysis.separating)}: with some value, nobody in the development half had "
            "hyperkalemia, or everybody did. Such a value was pooled with another, or else the predictor was left out."
        )
