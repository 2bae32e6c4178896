"""How a score does, where the population's file has outcomes."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from nephrisk.arrays import Floats
from nephrisk.disclosure import ROC
from nephrisk.evaluation.compare import compare
from nephrisk.evaluation.curves import observed_cells
from nephrisk.evaluation.results import EVERYONE, Evaluation
from nephrisk.evaluation.rows import Row
from nephrisk.evaluation.sample import by_target, common_sample, model_risks
from nephrisk.evaluation.subgroups import Grouping
from nephrisk.model import Model
from nephrisk.model.woodpecker import SCORE, Score
from nephrisk.model.woodpecker.kinds import Continuous, Count
from nephrisk.progress import Progress
from nephrisk.report.targets import rows as rows_of
from nephrisk.stats.follow_up import FollowUp, snap
from nephrisk.stats.scoring import Timeline
from nephrisk.stats.scoring.metrics import auc
from nephrisk.stats.scoring.roc import roc_curve
from nephrisk.stats.terms import Columns, compute
from nephrisk.studies.woodpecker.adapting import Adaptation
from nephrisk.tables import Table, read_outcome
from nephrisk.tables.outcomes import has_outcome, outcome_columns

log = logging.getLogger(__name__)

PUBLISHED = "published"
STAGES = ("1 or 2", "3", "4 or 5")  # as the paper groups them


@dataclass(frozen=True, repr=False)
class ScoreValidation:
    """Exact figures. `evaluation` has the adapted Model first, then the published one if it has the same horizon."""

    evaluation: Evaluation
    # ranking, auc, lower, upper, gain, gain_lower, gain_upper, people, events, note. `gain` is the score's over it.
    auc: pd.DataFrame
    # group, score, people, events, observed, lower, upper, then each expression's mean risk, their limits, and note.
    bands: pd.DataFrame
    roc: pd.DataFrame  # ranking, and the columns of `RocCurve.points`


def can_be_tested(table: Table, name: str) -> bool:
    if has_outcome(table, name):
        return not np.isnan(read_outcome(table, name).time).all()
    if name in table or outcome_columns(table):
        log.warning("The score is not tested: that needs the columns %s and %s_time_years.", name, name)
    return False


def assess(adaptation: Adaptation, model: Model, table: Table, progress: Progress) -> ScoreValidation:
    score, spec, horizon = adaptation.score, adaptation.score.specification, adaptation.horizon
    sample = common_sample(table, {model.name: model_risks(model, table)}, ())
    people, predictions = sample.people, sample.predictions
    inputs = {variable.name: column for variable, column in people.values.items()}
    columns = compute(score.terms, inputs)
    risks = {name: adaptation.risks(name, columns[SCORE]) for name in adaptation.expressions}
    if (published := score.published()) and published.horizons == model.horizons:
        own = by_target(published.risks(compute(published.terms, inputs)), published.horizons)
        predictions = predictions | {published.name: own}
        (risks[PUBLISHED],) = own.values()
    evaluation = compare(people, predictions, progress=progress)
    follow_up = people.outcomes[spec.outcome]
    bands = _band_rows(follow_up, horizon, columns[SCORE], risks, spec.bands, people.bands.get("stage"))
    limits = [f"{name}_{side}" for name in risks for side in ("lower", "upper")]
    headers = ["group", "score", "people", "events", "observed", "lower", "upper", *risks, *limits, "note"]
    areas, curves = _rankings(score, horizon, follow_up, columns, evaluation)
    return ScoreValidation(evaluation, areas, pd.DataFrame(bands, columns=headers), curves)


def _rankings(
    score: Score, horizon: float, follow_up: FollowUp, columns: Columns, tested: Evaluation
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """AUCs and ROC curves, of the score and of each continuous or counted predictor. A yes/no has too few values."""
    rankings = [("The score", columns[SCORE])] + [
        (f"{each.label} alone", columns[score.points[name].terms[-1].name])
        for name, each in score.specification.predictors.items()
        if isinstance(each, Continuous | Count)
    ]
    timeline, overall = Timeline(follow_up), rows_of(tested.metrics, group=EVERYONE, metric="auc").iloc[0]
    outcomes, figures = timeline.at(horizon), np.full((len(rankings), 6), np.nan)
    gap = overall["note"] if pd.isna(overall["estimate"]) else ""
    curves = pd.DataFrame(columns=["ranking", *ROC])
    if not gap:
        ranked = [(name, snap(points[timeline.order])) for name, points in rankings]
        each_curve = (
            {"ranking": name} | roc_curve(outcomes.cases > 0, x, outcomes.weights).points() for name, x in ranked
        )
        curves = pd.concat(map(pd.DataFrame, each_curve), ignore_index=True)
        areas = [auc(outcomes, points) for _, points in ranked]
        figures[:, :3] = [area.interval() for area in areas]
        for at, area in enumerate(areas[1:], 1):
            figures[at, 3:] = (areas[0] - area).interval()
    table = pd.DataFrame(figures, columns=["auc", "lower", "upper", "gain", "gain_lower", "gain_upper"])
    table.insert(0, "ranking", [name for name, _ in rankings])
    return table.assign(people=outcomes.people, events=outcomes.events, note=gap), curves


def _band_rows(
    follow_up: FollowUp,
    horizon: float,
    points: Floats,
    risks: Mapping[str, Floats],
    cuts: Sequence[float],
    kdigo: Grouping | None,
) -> Iterator[Row]:
    """The paper's Table 3: a row for each group and band of score that has anyone. A band includes its upper cut."""
    groups = {EVERYONE: np.ones(len(points), bool)}
    if kdigo:
        groups |= Grouping.of(kdigo.name, STAGES, kdigo.codes // 2, kdigo.codes == len(kdigo.levels) - 1).groups()
    bands, names = np.searchsorted(cuts, snap(points)), ["any"]
    if cuts:
        names = [f"0 to {cuts[0]:g}", *(f"over {a:g} to {b:g}" for a, b in pairwise(cuts)), f"over {cuts[-1]:g}"]
    for group, members in groups.items():
        for band in np.unique(bands[members]):
            inside = members & (bands == band)
            row = {"group": group, "score": names[band], "note": ""}
            row |= observed_cells(Timeline(follow_up[inside]).at(horizon))
            for name, each in risks.items():
                row |= _mean_with_limits(name, each[inside])
            yield row


def _mean_with_limits(name: str, risks: Floats) -> Row:
    """By Student's t, as in the paper. The limits show who happens to be in the band, not the error of the ratios."""
    mean, people = risks.mean(), len(risks)
    margin = stdtrit(people - 1, 0.975) * risks.std(ddof=1) / np.sqrt(people) if people > 1 else np.nan
    lower, upper = np.clip([mean - margin, mean + margin], 0, 1)
    return {name: mean, f"{name}_lower": lower, f"{name}_upper": upper}
