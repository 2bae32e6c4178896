"""How the risks are spread: one model against another, one risk against the other, and by stage."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.model import outcome_label
from nephrisk.report import formats
from nephrisk.report.blocks import Block
from nephrisk.report.drawing import COLORS, GRAY, Canvas, drawing, marker, percent_axis, short
from nephrisk.report.panels import width_for
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import headed, longest_targets, main_targets, rows, targets
from nephrisk.words import capital, years

# One hue from light to dark, so that the order survives color blindness and gray printing.
_SHADES = {"Under 25 people": "#d3e5f2", "25 to 99": "#8fbfdf", "100 to 999": "#3787be", "1,000 or more": "#0a3563"}
_SHADE_CUTS = (25, 100, 1000)
_BINNED = "Each square holds the people whose two risks fall in it: the darker, the more. Hidden counts are left out."


def agreement_figure(evaluation: PublishedEvaluation, model: str, reference: str) -> list[Block]:
    bins = rows(evaluation.agreement_bins, model=model, reference=reference).dropna(subset="people")
    if bins.empty:
        return []
    chosen = main_targets(bins)
    with drawing(len(chosen), height=3, width=width_for(len(chosen))) as canvas:
        for axes, target in zip(canvas.axes, chosen, strict=True):
            some = target.of(bins)
            top = some[["model_to", "reference_to"]].max(axis=None)
            _squares(axes, some, "reference", "model")
            axes.plot([0, 1], [0, 1], color=COLORS[1], linewidth=0.9)
            for shift in (-0.1, 0.1):
                axes.plot([0, 1], [shift, 1 + shift], color=COLORS[1], linewidth=0.9, linestyle="--")
            axes.set(title=short(str(target), 44), xlim=(0, top), ylim=(0, top))
            axes.set(xlabel=f"Risk by {short(reference)}", ylabel=f"Risk by {short(model)}")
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
    return [
        *_joint_figure(rows(evaluation.joint_risk_bins, model=model).dropna(subset="people"), shares, model, death),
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
    if bins.empty:
        return []
    horizons = bins["horizon"].unique()
    with drawing(len(horizons), height=3, width=width_for(len(horizons))) as canvas:
        for axes, horizon in zip(canvas.axes, horizons, strict=True):
            some, limits = rows(bins, horizon=horizon), rows(shares, horizon=horizon).iloc[0]
            across, up = limits["kidney_failure_threshold"], limits["death_threshold"]
            _squares(axes, some, "kidney_failure", "death")
            axes.axvline(across, color=COLORS[1], linewidth=1, linestyle="--")
            axes.axhline(up, color=COLORS[1], linewidth=1, linestyle="--")
            axes.set(title=f"At {years(horizon)}", xlabel="Risk of kidney failure", ylabel=f"Risk of {death}")
            axes.set_xlim(0, max(some["kidney_failure_to"].max(), 2 * across))
            axes.set_ylim(0, max(some["death_to"].max(), 1.25 * up))
        _shades_legend(canvas)
        caption = (
            f"{_BINNED} People to the right of the upright line would be referred for their risk of kidney failure. "
            f"People above the level line have a high risk of {death}. Those at the top right face both, which "
            "matters when planning for dialysis or a transplant."
        )
        alt = f"A grid of the number of people by their risk of kidney failure and their risk of {death}."
        return [canvas.figure(f"One risk against the other, by {model}", caption=caption, alt=alt)]


def _squares(axes: Axes, bins: pd.DataFrame, x: str, y: str) -> None:
    left, right, low, high = (bins[f"{name}_{end}"].to_numpy(float) for name in (x, y) for end in ("from", "to"))
    corners = np.array([[left, low], [right, low], [right, high], [left, high]]).transpose(2, 0, 1)
    shades = np.array(list(_SHADES.values()))[np.searchsorted(_SHADE_CUTS, bins["people"].to_numpy(float), "right")]
    axes.add_collection(PolyCollection(list(corners), facecolors=shades, edgecolors="white", linewidths=0.4))
    percent_axis(axes.xaxis, axes.yaxis)


def _shades_legend(canvas: Canvas) -> None:
    canvas.legend([(Patch(color=shade), name) for name, shade in _SHADES.items()])


def stage_figure(evaluation: PublishedEvaluation, model: str) -> list[Block]:
    cells = rows(evaluation.risks_by_stage, model=model).dropna(subset="median")
    if cells.empty:
        return []
    chosen = longest_targets(cells, "median")
    stages, grades = cells["stage"].unique(), sorted(cells["albuminuria"].unique())
    ages = sorted(cells["age"].unique(), key=lambda band: (not band.startswith("under"), band))
    places = {(stage, age): s * (len(ages) + 0.5) + a for s, stage in enumerate(stages) for a, age in enumerate(ages)}
    labels = [age.replace("under ", "<").replace(" to ", "–").replace(" or over", "+") for _, age in places]
    with drawing(len(chosen), across=1, height=2.15) as canvas:
        for axes, target in zip(canvas.axes, chosen, strict=True):
            for series, grade in enumerate(grades):
                some, shift = target.of(cells, albuminuria=grade), 0.22 * (series - (len(grades) - 1) / 2)
                x = [places[cell] + shift for cell in zip(some["stage"], some["age"], strict=True)]
                axes.vlines(x, some["q1"], some["q3"], color=marker(series)["color"], linewidth=1.2)
                axes.plot(x, some["median"], **marker(series, f"Albuminuria {grade}", ms=4.5, clip_on=False))
            axes.set_xticks(list(places.values()), labels, rotation=90 if len(places) > 12 else 0)
            axes.set(title=short(str(target), 60), xlabel="Age in years", ylabel="Predicted risk")
            axes.set(xlim=(-0.7, max(places.values()) + 0.7), ylim=(0, 1.12 * axes.get_ylim()[1]))
            axes.grid(axis="y")
            percent_axis(axes.yaxis)
            for stage in stages:
                start = places[stage, ages[0]]
                axes.axvline(start - 0.75, color=GRAY, linewidth=0.5)
                axes.text(start - 0.55, 0.98, f"Stage {stage}", va="top", transform=axes.get_xaxis_transform())
        canvas.legend()
        caption = (
            "Each mark is the middle risk of people of one stage, age and albuminuria, and its line spans the middle "
            "half of them. A1 is an ACR under 30 mg/g, A2 is 30 to 300, and A3 is over 300. Check that the pattern "
            "makes clinical sense. Groups whose figures are hidden are left out."
        )
        alt = "Median predicted risks with quartiles, by stage of kidney disease, age band and albuminuria."
        return [canvas.figure(f"Risks from {model} by stage, albuminuria and age", caption=caption, alt=alt)]
