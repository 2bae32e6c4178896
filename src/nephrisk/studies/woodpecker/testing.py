"""How a score does, where the population's file has outcomes."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nephrisk.evaluation.compare import compare, performance
from nephrisk.evaluation.results import EVERYONE, Evaluation
from nephrisk.evaluation.rows import Row
from nephrisk.evaluation.sample import by_target, common_sample, model_risks
from nephrisk.evaluation.subgroups import People
from nephrisk.model import Model, Testing
from nephrisk.model.woodpecker import SCORE, Score
from nephrisk.model.woodpecker.kinds import Continuous, Count
from nephrisk.progress import Progress
from nephrisk.report.targets import rows as rows_of
from nephrisk.stats.scoring import Timeline
from nephrisk.stats.scoring.metrics import auc
from nephrisk.stats.survival.follow_up import snap
from nephrisk.stats.terms import Columns, compute
from nephrisk.studies.woodpecker.adapting import Adaptation
from nephrisk.studies.woodpecker.bands import band_table, paper_stages
from nephrisk.tables import Table, read_outcome
from nephrisk.tables.outcomes import outcome_columns

log = logging.getLogger(__name__)

PUBLISHED = "published"
# The others cut the same ranking as the bands do, and the gap between two cuts could hold a small count.
_EVALUATION_TABLES = ("metrics", "contrasts", "observed", "checks", "baseline")


@dataclass(frozen=True, repr=False)
class ScoreValidation:
    """`evaluation` has the adapted Model first, and then the published one if that has the same horizon."""

    evaluation: Evaluation
    # ranking, auc, lower, upper, gain, gain_lower, gain_upper, note. `gain` is the score's AUC minus this one.
    auc: pd.DataFrame
    # group, score, people, events, observed, lower, upper, then each expression's mean risk, and note.
    bands: pd.DataFrame

    @property
    def failures(self) -> tuple[str, ...]:
        return self.evaluation.failures[self.evaluation.models[0]]

    @property
    def testing(self) -> Testing:
        method = f"on {self.evaluation.people:,} of the people it was adapted to, by the rate that was given"
        return Testing(method=method, performance=performance(self.evaluation))

    def tables(self) -> dict[str, pd.DataFrame]:
        shared = {name: table for name, table in self.evaluation.tables().items() if name in _EVALUATION_TABLES}
        return {"auc": self.auc, "bands": self.bands, **shared, "untested": self.evaluation.left_out}


def can_be_tested(table: Table, name: str) -> bool:
    if name in outcome_columns(table):
        return not np.isnan(read_outcome(table, name).time).all()
    if name in table or outcome_columns(table):
        log.warning("The score is not tested: that needs the columns %s and %s_time_years.", name, name)
    return False


def assess(adaptation: Adaptation, model: Model, table: Table, progress: Progress) -> ScoreValidation:
    score, spec, horizon = adaptation.score, adaptation.score.specification, adaptation.horizon
    sample = common_sample(table, {model.name: model_risks(model, table)}, ())
    people, predictions = _in_paper_stages(sample.people), sample.predictions
    inputs = {variable.name: column for variable, column in people.values.items()}
    columns = compute(score.terms, inputs)
    risks = {name: adaptation.risks(name, columns[SCORE]) for name in adaptation.expressions}
    if (published := score.published()) and published.horizons == model.horizons:
        own = by_target(published.risks(compute(published.terms, inputs)), published.horizons)
        predictions = predictions | {published.name: own}
        (risks[PUBLISHED],) = own.values()
    evaluation = compare(people, predictions, progress=progress)
    follow_up, stages = people.outcomes[spec.outcome], people.bands.get("stage")
    bands = band_table(follow_up, horizon, columns[SCORE], risks, spec.bands, stages)
    return ScoreValidation(evaluation, _auc_table(score, horizon, people, columns, evaluation), bands)


def _in_paper_stages(people: People) -> People:
    """Every table has the same stages, since two ways of grouping could leave a small count between them."""
    if "stage" not in people.bands:
        return people
    stages = paper_stages(people.bands["stage"])
    groupings = [stages if each.name == stages.name else each for each in people.groupings]
    varied = [each for each in groupings if each.codes.min() < each.codes.max()]
    return replace(people, bands=people.bands | {stages.name: stages}, groupings=varied)


def _auc_table(score: Score, horizon: float, people: People, columns: Columns, evaluation: Evaluation) -> pd.DataFrame:
    """The score beside each continuous or counted predictor. A yes/no's AUC would give away its counts."""
    spec = score.specification
    rankings = [("The score", columns[SCORE])] + [
        (f"{each.label} alone", columns[score.points[name].terms[-1].name])
        for name, each in spec.predictors.items()
        if isinstance(each, Continuous | Count)
    ]
    rows: list[Row] = [{"ranking": name, "note": ""} for name, _ in rankings]
    overall = rows_of(evaluation.metrics, group=EVERYONE, metric="auc")
    if overall["estimate"].isna().all():
        rows = [row | {"note": overall["note"].iloc[0]} for row in rows]
    else:
        timeline = Timeline(people.outcomes[spec.outcome])
        areas = [auc(timeline.at(horizon), snap(points[timeline.order])) for _, points in rankings]
        for row, area in zip(rows, areas, strict=True):
            row.update(zip(("auc", "lower", "upper"), area.interval(), strict=True))
        for row, area in zip(rows[1:], areas[1:], strict=True):
            row.update(zip(("gain", "gain_lower", "gain_upper"), (areas[0] - area).interval(), strict=True))
    return pd.DataFrame(rows, columns=["ranking", "auc", "lower", "upper", "gain", "gain_lower", "gain_upper", "note"])
