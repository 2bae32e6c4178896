"""What the history predictors added."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from nephrisk.model import outcome_label
from nephrisk.report import Block, Column, Paragraph, Table, formats
from nephrisk.report.table import missing
from nephrisk.report.targets import labelled
from nephrisk.studies.prognosis.results import Fit
from nephrisk.words import listed


def history_summary(fit: Fit, published: pd.DataFrame | None) -> list[Block]:
    if not fit.cohort.extra:
        return []
    used = any(each.name in fit.cohort.extra for each in fit.model.inputs)
    text = "The model uses it." if used else "The model does without it, and does not ask for it."
    if published is None:
        text = f"This can’t be told: that takes a learner with it and one without. {text}"
    else:
        pairs = zip(fit.history.to_dict("records"), published.to_dict("records"), strict=True)
        gains = [f"for {outcome_label(exact['outcome'])}, {_gain(exact, shown)}" for exact, shown in pairs]
        text = f"In IPA: {'; '.join(gains)}. {text}"
    return [Paragraph(text, lead="What history added.")]


def _gain(exact: dict[Hashable, Any], shown: dict[Hashable, Any]) -> str:
    verdict = "a gain" if exact["lower"] > 0 else "a loss" if exact["upper"] < 0 else "no clear gain"
    if any(missing(shown[name]) for name in ("gain", "lower", "upper")):
        return verdict
    gain, lower, upper = (formats.points(shown[name]) for name in ("gain", "lower", "upper"))
    return f"{verdict} ({gain} points; 95% interval {lower} to {upper})"


def history_blocks(fit: Fit, published: pd.DataFrame | None) -> list[Block]:
    if published is None:
        return []
    offered = listed(each.name for each in fit.cohort.variables if each.name in fit.cohort.extra)
    return [
        f"History must earn its place, so the library held learners with and without these predictors: {offered}.",
        Table(
            "The best learner with history, against the best without",
            labelled(published),
            [
                Column("outcome", "Outcome"),
                Column("best_with", "Best with"),
                Column("best_without", "Best without"),
                Column("gain", "Gain in IPA, in points (95% interval)", formats.points, interval=("lower", "upper")),
            ],
            note="Over all horizons, from the leaderboard’s losses on the same people. The interval holds the fits as "
            "given, and does not allow for each learner being the best of several.",
            why="note",
        ),
    ]
