"""How the risks are spread: one model against another, one risk against the other, and by stage."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.evaluation.risk_distribution import BINS
from nephrisk.model import outcome_label
from nephrisk.report import formats
from nephrisk.report.blocks import Block
from nephrisk.report.drawing import COLORS, GRAY, INK, Canvas, drawing, marker, percent_axis, short
from nephrisk.report.panels import width_for
from nephrisk.report.stages import GRADES, grades_in, stages_in
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import Target, chosen_rows, headed, main_targets, rows, targets
from nephrisk.words import capital, listed, years

# One hue from light to dark, so that the order survives color blindness and gray printing.
_SHADES = {"Under 25 people": "#d3e5f2", "25 to 99": "#8fbfdf", "100 to 999": "#3787be", "1,000 or more": "#0a3563"}
_SHADE_CUTS = (25, 100, 1000)
_SIZES = (3, 4.3, 6, 8.5)  # of a mark, in points, for each of those
_BINNED = "Each square holds the people whose two risks fall in it: the darker, the more. Hidden counts are left out."
_MARKED = (
    "Each mark stands for the people of one grade of albuminuria whose two risks fall in the same bands of 5 points: "
    f"the larger, the more. Within a band, the grades are merely set side by side. {GRADES} Hidden counts are left "
    "out, which is common at the highest risks."
)


def agreement_figure(evaluation: PublishedEvaluation, model: str, other: str | Mapping[Target, str]) -> list[Block]:
    bins = chosen_rows(rows(evaluation.agreement_bins, model=model), other, "reference").dropna(subset="people")
    if bins.empty:
        return []
    chosen, reference = main_targets(bins), listed(bins["reference"].unique(), "or")
    with drawing(len(chosen), height=3, width=width_for(len(chosen))) as canvas:
        for axes, target in zip(canvas.axes, chosen, strict=True):
            some = target.of(bins)
            top = some[["model_to", "reference_to"]].max(axis=None)
            _squares(axes, some, "reference", "model")
            axes.plot([0, 1], [0, 1], color=COLORS[1], linewidth=0.9)
            for shift in (-0.1, 0.1):
                axes.plot([0, 1], [shift, 1 + shift], color=COLORS[1], linewidth=0.9, linestyle="--")
            axes.set(title=short(str(target), 44), xlim=(0, top), ylim=(0, top))
            axes.set(xlabel=f"Risk by {short(some['reference'].iloc[0])}", ylabel=f"Risk by {short(model)}")
        _shades_legend(canvas)
        caption = (
            f"{_BINNED} On the solid line the models agree, and beyond the dashed lines they differ by more than 10 "
            f"percentage points. Below the line, {reference} gives the higher risk. This shows how much the choice of "
            "model matters, not which is right."
        )
        alt = f"A grid of the number of people by their risk from {reference} and their risk from {model}."
        return [canvas.figure(f"Risks from {model} against those from {reference}", caption=caption, alt=alt)]


def agreement_table(agreement: pd.DataFrame) -> list[Block]:
    if agreement.empty:
        return []
    columns = [
        Column("model", "Model"),
        Column("reference", "Against"),
        Column("share_differing", "Differs", formats.percent),
        Column("share_higher", "Is higher", formats.percent),
        Column("share_lower", "Is lower", formats.percent),
    ]
    title = "The share of people whose risk differs between two models by more than 10 percentage points"
    return [Table(title, headed(agreement, targets(agreement)), columns, group="target", why="note")]


def joint_blocks(evaluation: PublishedEvaluation, model: str) -> list[Block]:
    """The risk of kidney failure against that of death, for a model that gives both."""
    shares = rows(evaluation.joint_risks, model=model)
    if shares.empty:
        return []
    death = outcome_label(shares["death_outcome"].iloc[0])
    past = {
        "neither": "Neither risk",
        "kidney failure only": "Kidney failure only",
        "death only": f"{capital(death)} only",
        "both": "Both risks",
    }
    limits = [
        f"At {years(row['horizon'])}: thresholds of {formats.threshold(row['kidney_failure_threshold'])} for "
        f"kidney failure and {formats.threshold(row['death_threshold'])} for {death}"
        for row in shares.to_dict("records")
    ]
    referred = rows(evaluation.referred_mortality, model=model)
    referrals = [
        f"At {years(horizon)}: of those whose risk of kidney failure is {formats.threshold(limit)} or more"
        for horizon, limit in zip(referred["horizon"], referred["kidney_failure_threshold"], strict=True)
    ]
    above = [f"{formats.threshold(limit)} or more" for limit in referred["death_risk_above"]]
    counts = [Column("people", "People", formats.count), Column("share", "Share", formats.percent)]
    by_stage, pooled = (
        rows(bins, model=model).dropna(subset="people")
        for bins in (evaluation.joint_bins_by_stage, evaluation.joint_risk_bins)
    )
    return [
        *_joint_figure(pooled if by_stage.empty else by_stage, shares, model, death),
        Table(
            f"Who passes each threshold, by {model}",
            shares.assign(heading=limits, past=shares["past"].map(past)),
            [Column("past", "Past the threshold for"), *counts],
            group="heading",
            why="note",
        ),
        Table(
            f"The risk of {death} among those who would be referred, by {model}",
            referred.assign(heading=referrals, above=above),
            [Column("above", f"Risk of {death}"), *counts],
            group="heading",
            why="note",
        ),
    ]


def _joint_figure(bins: pd.DataFrame, shares: pd.DataFrame, model: str, death: str) -> list[Block]:
    """A panel for each horizon, and for each stage if `bins` are by stage and albuminuria."""
    if bins.empty:
        return []
    by_stage, horizons = "stage" in bins, bins["horizon"].unique()
    cells = [(stage, horizon) for stage in (stages_in(bins) if by_stage else [""]) for horizon in horizons]
    with drawing(len(cells), height=2.7 if len(cells) <= 4 else 2, width=width_for(len(cells))) as canvas:
        for axes, (stage, horizon) in zip(canvas.axes, cells, strict=True):
            some, limits = rows(bins, horizon=horizon), rows(shares, horizon=horizon).iloc[0]
            across, up = limits["kidney_failure_threshold"], limits["death_threshold"]
            if by_stage:
                some = rows(some, stage=stage)
                _marks(axes, some, grades_in(bins))
            else:
                _squares(axes, some, "kidney_failure", "death")
            axes.axvline(across, color=INK, linewidth=0.8, linestyle="--")
            axes.axhline(up, color=INK, linewidth=0.8, linestyle="--")
            axes.set_title(f"Stage {stage}, at {years(horizon)}" if by_stage else f"At {years(horizon)}")
            axes.set(xlabel="Risk of kidney failure", ylabel=textwrap.fill(f"Risk of {death}", 26))
            axes.set_xlim(0, max([2 * across, *some["kidney_failure_to"]]))
            axes.set_ylim(0, max([1.25 * up, *some["death_to"]]))
        if by_stage:
            _marks_legend(canvas, grades_in(bins))
        else:
            _shades_legend(canvas)
        caption = (
            f"{_MARKED if by_stage else _BINNED} People to the right of the upright line would be referred for their "
            f"risk of kidney failure. People above the level line have a high risk of {death}. Those at the top right "
            "face both, which matters when planning for dialysis or a transplant."
        )
        alt = f"The number of people by their risk of kidney failure and their risk of {death}."
        return [canvas.figure(f"One risk against the other, by {model}", caption=caption, alt=alt)]


def _marks(axes: Axes, bins: pd.DataFrame, grades: list[str]) -> None:
    for series, grade in enumerate(grades):
        some = rows(bins, albuminuria=grade)
        x = some["kidney_failure_from"] + (series + 1) / (len(grades) + 1) / BINS
        sizes = np.array(_SIZES)[np.searchsorted(_SHADE_CUTS, some["people"].to_numpy(float), "right")]
        style = {name: marker(series)[name] for name in ("color", "marker")}
        axes.scatter(x, some["death_from"] + 0.5 / BINS, sizes**2, alpha=0.8, linewidths=0, **style)
    percent_axis(axes.xaxis, axes.yaxis)


def _marks_legend(canvas: Canvas, grades: list[str]) -> None:
    kinds = [(Line2D([], [], **marker(series, ms=5)), f"Albuminuria {name}") for series, name in enumerate(grades)]
    sizes = [Line2D([], [], **marker(0, color=GRAY, ms=size, mew=0)) for size in _SIZES]
    canvas.legend([*kinds, *zip(sizes, _SHADES, strict=True)])


def _squares(axes: Axes, bins: pd.DataFrame, x: str, y: str) -> None:
    left, right, low, high = (bins[f"{name}_{end}"].to_numpy(float) for name in (x, y) for end in ("from", "to"))
    corners = np.array([[left, low], [right, low], [right, high], [left, high]]).transpose(2, 0, 1)
    shades = np.array(list(_SHADES.values()))[np.searchsorted(_SHADE_CUTS, bins["people"].to_numpy(float), "right")]
    axes.add_collection(PolyCollection(list(corners), facecolors=shades, edgecolors="white", linewidths=0.4))
    percent_axis(axes.xaxis, axes.yaxis)


def _shades_legend(canvas: Canvas) -> None:
    canvas.legend([(Patch(color=shade), name) for name, shade in _SHADES.items()])
