"""What acting on the risks would do: decision curves and thresholds."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nephrisk.clinical.thresholds import referral_threshold
from nephrisk.disclosure import PublishedEvaluation
from nephrisk.evaluation.curves import DECISION_THRESHOLDS
from nephrisk.report import formats
from nephrisk.report.blocks import Block
from nephrisk.report.drawing import GRAY, INK, line, marker, percent_axis
from nephrisk.report.panels import panels
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import Target, chosen_rows, headed, main_targets, rows

Models: TypeAlias = Sequence[str | Mapping[Target, str]]

_WIDEST_STEP = 0.105
_CLINICAL_RANGE = 4  # times the guideline's threshold: beyond that, no one would wait before acting
_STEPS = " Counts are rounded, which makes steps, and a line stops where one is small."
_COARSE = " Every figure follows from rounded counts: with few cases, it is too coarse to compare models by."


def decision_figure(evaluation: PublishedEvaluation, title: str = "Decision curves") -> list[Block]:
    def draw(axes: Axes, curves: pd.DataFrame) -> None:
        if threshold := referral_threshold(*curves[["outcome", "horizon"]].iloc[0]):
            axes.axvline(threshold, color=INK, linewidth=0.8, linestyle="--", label="The usual threshold")
            axes.set_xlim(0, min(_CLINICAL_RANGE * threshold, DECISION_THRESHOLDS[-1]))
        for series, model in enumerate(evaluation.models):
            curve = rows(curves, model=model)
            if len(curve):
                x, y = curve["threshold"].to_numpy(), 100 * curve["net_benefit"].to_numpy()
                # A straight line across many hidden thresholds would be made up.
                breaks = 1 + np.flatnonzero(np.diff(x) > _WIDEST_STEP)
                lone = [run[0] for run in np.split(np.arange(len(x)), breaks) if len(run) == 1]
                style = line(series, model, zorder=3 - series / 100)
                axes.plot(np.insert(x, breaks, np.nan), np.insert(y, breaks, np.nan), **style)
                axes.plot(x[lone], y[lone], **marker(series, ms=2.5))
        everyone = curves.drop_duplicates("threshold").sort_values("threshold")
        axes.plot(
            everyone["threshold"], 100 * everyone["treat_all"], color=GRAY, linewidth=0.8, label="Act for everyone"
        )
        axes.axhline(0, color=INK, linewidth=0.8, linestyle=(0, (1, 2)), label="Act for no one")
        top = max(110 * curves[["net_benefit", "treat_all"]].to_numpy().max(), 0.1)
        axes.set(xlabel="Risk at which one would act", ylabel="Net benefit per 100", xlim=0, ylim=(-top / 5, top))
        percent_axis(axes.xaxis)

    return panels(
        evaluation.decision_curves,
        "net_benefit",
        draw,
        title,
        caption="Find the risk at which you would act, for example by referring, and read upward: the highest line is "
        "the best policy. Net benefit counts the true cases found, less a penalty for each false alarm; a threshold of "
        "10% accepts nine false alarms for one case. A model helps only where it is above both thin lines (acting for "
        f"everyone may lie below the panel).{'' if evaluation.disclosure.exact else _STEPS}",
        alt="Net benefit against the threshold of risk, for each model and for acting for everyone or no one",
    )


def decision_blocks(evaluation: PublishedEvaluation, models: Models, among: str = "") -> list[Block]:
    """The thresholds of these models, and the curves of all. `among` ends the titles."""
    return [*_thresholds_table(evaluation, models, among), *decision_figure(evaluation, f"Decision curves{among}")]


def _thresholds_table(evaluation: PublishedEvaluation, models: Models, among: str) -> list[Block]:
    frame = pd.concat([chosen_rows(evaluation.thresholds, each) for each in models])
    if frame.empty:
        return []
    share = formats.percent
    return [
        Table(
            f"Who is flagged at each threshold, and how many cases are caught{among}",
            headed(frame.sort_values("threshold", kind="stable"), main_targets(frame)),
            [
                Column("threshold", "Threshold", formats.threshold),
                *([Column("model", "Model")] if len(models) > 1 else []),
                Column("referred", "Flagged", formats.count),
                Column("referred_share", "Share", share),
                Column("cases_caught", "Caught", formats.count),
                Column("sensitivity", "Sensitivity", formats.whole_percent),
                Column("specificity", "Specificity", share),
                Column("ppv", "PPV", formats.whole_percent),
                Column("npv", "NPV", share),
            ],
            note="Those at or above the threshold are flagged, for example for referral; the cases among them are "
            "caught. Sensitivity is the share of cases who are flagged, "
            "and specificity the share of the others who are not. PPV is the share of those flagged who have the "
            "event, and NPV the share of the rest who don’t. These four allow for follow-up that ended early, so "
            f"they differ a little from the counts.{'' if evaluation.disclosure.exact else _COARSE}",
            group="target",
            why="note",
        )
    ]
