"""How the score did in each sample."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nephrisk.model import outcome_label
from nephrisk.report import Block, Column, Figure, Table, calibration, formats
from nephrisk.report.accuracy import side_by_side
from nephrisk.report.drawing import COLORS, GRAY, drawing, line, percent_axis
from nephrisk.report.roc import roc_curves, roc_figure
from nephrisk.report.targets import rows
from nephrisk.studies.panel.comparators import PANEL
from nephrisk.studies.panel.performance import GROUPS, tick_count
from nephrisk.studies.panel.results import EXTERNAL, HELD_OUT, TRAINING, Panel
from nephrisk.words import capital

_TIER_COLORS = {"low": COLORS[0], "medium": COLORS[4], "high": COLORS[1]}
SAMPLES = {TRAINING: "Training 60%", HELD_OUT: "Held-out 40%", EXTERNAL: "External cohort"}
PEOPLE, EVENTS = Column("people", "People", formats.count), Column("events", "Events", formats.count)
P_VALUE = Column("p_value", "P", formats.p_value)


def estimate_column(header: str, write: formats.Format = formats.measurement, prefix: str = "") -> Column:
    return Column(f"{prefix}estimate", header, write, interval=(f"{prefix}lower", f"{prefix}upper"))


def titled(frame: pd.DataFrame) -> pd.DataFrame:
    """With each `sample` as a heading."""
    return frame.replace({"sample": SAMPLES})


def _measure(name: str, header: str, write: formats.Format = formats.measurement) -> Column:
    return Column(name, header, write, interval=(f"{name}_lower", f"{name}_upper"), why=f"{name}_note")


def ranking_blocks(panel: Panel) -> list[Block]:
    gain = Column("gain", "The panel’s gain", formats.fixed(3, signed=True), interval=("gain_lower", "gain_upper"))
    blocks: list[Block] = [
        Table(
            "C-statistics, with 95% intervals",
            titled(panel.table("c_statistics")),
            [Column("model", "Model"), PEOPLE, estimate_column("C-statistic", formats.decimal), gain, P_VALUE],
            note="The C-statistic, or AUC, is the chance that someone with the event by the horizon ranks above "
            "someone without. It allows for censoring. Each gain is among the people who have both scores. "
            f"{panel.comparators} Training figures tend to flatter.",
            group="sample",
            why="note",
        )
    ]
    for sample, points in panel.table("roc").groupby("sample", sort=False):
        blocks.append(roc_figure(f"ROC curves: {SAMPLES[str(sample)].lower()}", roc_curves(points, "model")))
    return blocks


def tier_table(panel: Panel, tiers: pd.DataFrame, title: str) -> Table:
    columns = [Column("tier", "Tier"), PEOPLE, EVENTS, Column("predicted", "Predicted risk", formats.percent)]
    return Table(
        title,
        titled(tiers),
        [*columns, estimate_column("Observed risk (95% interval)", formats.percent)],
        note=tier_words(panel),
        group="sample" if tiers["sample"].nunique() > 1 else "",
        why="note",
    )


def tier_words(panel: Panel) -> str:
    cuts = panel.cuts.tiers if panel.cuts else ()
    return f"Low is a score under {cuts[0]:g}, and high is {cuts[-1]:g} or over." if cuts else ""


def tier_blocks(panel: Panel) -> list[Block]:
    if panel.cuts is None:
        return []
    npv, ppv = formats.threshold(panel.targets.npv), formats.threshold(panel.targets.ppv)
    measures = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}
    curves = panel.table("kaplan_meier")
    top = min(1, 1.1 * max(0.01, curves["risk"].max()))
    aims = (
        f"The low tier aims at {npv} and the high tier at {ppv}. Each is the largest that meets its target, or else "
        "comes nearest to it. It holds at least a tenth of the training people, and stays on its own side of Youden’s "
        "cut if there is room."
    )
    return [
        "The negative predictive value (NPV) is the share below a cut who stay free of the event. The positive one "
        "(PPV) is the share at or above it who have the event. "
        + (aims if len(panel.cuts.tiers) > 1 else "The two tiers meet at Youden’s cut."),
        *_distribution_figure(panel, panel.cuts.tiers),
        tier_table(panel, panel.table("tiers"), "The tiers"),
        Table(
            "Operating characteristics, with 95% intervals",
            side_by_side(titled(panel.table("operating_characteristics")), ["sample", "cut"], "measure"),
            [
                Column("cut", "Positive if"),
                Column("score", "Score from", formats.fixed(1)),
                *(_measure(name, header, formats.whole_percent) for name, header in measures.items()),
            ],
            note="Youden’s cut has the largest sum of sensitivity and specificity in training.",
            group="sample",
        ),
        Table(
            "Hazard ratios",
            titled(panel.table("hazard_ratios")),
            [Column("comparison", "Score"), estimate_column("Hazard ratio (95% interval)"), P_VALUE],
            note=f"From {'cause-specific ' if panel.competing else ''}Cox models of follow-up to the horizon.",
            group="sample",
            why="note",
        ),
        *(_curves_figure(panel, str(sample), own, top) for sample, own in curves.groupby("sample", sort=False)),
    ]


def _distribution_figure(panel: Panel, cuts: tuple[float, ...]) -> list[Figure]:
    shares = panel.table("distribution").dropna(subset="share")
    if not shares["share"].any():
        return []
    samples = shares.groupby("sample", sort=False)
    with drawing(len(samples), across=3, height=2.2) as canvas:
        for axes, (sample, own) in zip(canvas.axes, samples, strict=True):
            for at, group in enumerate(reversed(GROUPS)):
                bars = rows(own, group=group)
                style: dict[str, Any] = {"color": COLORS[at], "hatch": "////" * at, "label": capital(group)}
                axes.bar(bars["score_from"] + 0.29 + 0.42 * at, bars["share"], 0.42, **style)
            axes.vlines(
                cuts, 0, 1, transform=axes.get_xaxis_transform(), color=GRAY, linewidth=0.7, label="Tiers’ cuts"
            )
            axes.set(title=SAMPLES[str(sample)], xlabel="Score", xlim=(0, 10), ylim=(0, 1.05 * shares["share"].max()))
            percent_axis(axes.yaxis)
        canvas.axes[0].set_ylabel("Share of the group")
        canvas.legend()
        coarse = "" if panel.disclosure.exact else " A bar of a small count is left out."
        return [
            canvas.figure(
                "The distribution of the score",
                caption="Each pair of bars covers one point. The less the two groups overlap, the better the score "
                f"separates them. The shares allow for censoring.{coarse}",
                alt="Bars of the share at each score, among people with the event and without it.",
            )
        ]


def _curves_figure(panel: Panel, sample: str, curves: pd.DataFrame, top: float) -> Figure:
    (horizon,), (p_value,) = panel.model.horizons, rows(panel.table("log_rank"), sample=sample)["p_value"]
    test = "" if pd.isna(p_value) else f"Log-rank P = {formats.p_value(p_value)}".replace("= <", "< ")
    ticks = np.linspace(0, horizon, tick_count(horizon) + 1)
    with drawing(height=3.0) as canvas:
        (axes,) = canvas.axes
        for series, (tier, curve) in enumerate(curves.groupby("tier", sort=False)):
            style = line(series, capital(str(tier)), color=_TIER_COLORS[str(tier)])
            shown = curve.dropna(subset="risk")
            axes.plot(shown["years"], shown["risk"], marker="o", markersize=2, clip_on=False, **style)
            _write_below(axes, series + 1, capital(str(tier)), curve.dropna(subset="at_risk"))
        _write_below(axes, 0, "At risk", curves.iloc[:0])
        axes.set(xlabel="Years", ylabel="People who have had the event", xlim=(0, horizon), ylim=(0, top), title=test)
        axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
        percent_axis(axes.yaxis)
        axes.legend(loc="upper left", reverse=True)
        method = (
            "Aalen–Johansen, the Kaplan–Meier curve’s form for competing deaths" if panel.competing else "Kaplan–Meier"
        )
        coarse = "" if panel.disclosure.exact else " They rise in steps of 5 events, and small counts are left out."
        return canvas.figure(
            f"Events over time by tier: {SAMPLES[sample].lower()}",
            caption=f"The further apart the curves, the better the tiers separate people. They are {method}.{coarse}",
            alt="Cumulative risk of the event in each tier, with the numbers still at risk.",
        )


def _write_below(axes: Axes, row: int, name: str, counts: pd.DataFrame) -> None:
    down = -36 - 11 * row
    weight = "normal" if row else "bold"
    axes.annotate(
        name, (0, 0), (-22, down), xycoords="axes fraction", textcoords="offset points", ha="right", weight=weight
    )
    for time, count in zip(counts["years"], counts["at_risk"], strict=True):
        place = {"xycoords": axes.get_xaxis_transform(), "textcoords": "offset points", "annotation_clip": False}
        axes.annotate(f"{count:,}", (time, 0), (0, down), ha="center", **place)  # type: ignore[arg-type]


def calibration_blocks(panel: Panel) -> list[Block]:
    blocks: list[Block] = []
    for sample, evaluation in panel.evaluations.items() if panel.cuts else ():
        where = SAMPLES[sample].lower()
        blocks += calibration.smooth_figure(evaluation, f"Calibration: {where}")
        blocks += calibration.checks_blocks(evaluation, PANEL, f"Calibration in subgroups: {where}")
    return blocks


def group_blocks(panel: Panel, table: str, title: str, header: str) -> list[Block]:
    """The score within ACR strata, or against other outcomes."""
    if table not in panel.frames or (frame := panel.table(table)).empty:
        return []
    if table == "secondary_outcomes":
        frame["group"] = [capital(outcome_label(name)) for name in frame["group"]]
    columns = [Column("group", header), PEOPLE, EVENTS, _measure("c_statistic", "C-statistic", formats.ratio)]
    columns += [_measure("hazard_ratio_per_point", "Hazard ratio per point")]
    columns += [_measure("hazard_ratio_at_cut", "Hazard ratio at Youden’s cut")]
    frame = side_by_side(titled(frame), ["sample", "group"], "measure")
    return [Table(f"{title}, with 95% intervals", frame, columns, group="sample", why="note")]
