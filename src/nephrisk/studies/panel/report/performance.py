"""How the score did in each sample."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nephrisk.report import Block, Column, Figure, Table, calibration, formats
from nephrisk.report.accuracy import side_by_side
from nephrisk.report.drawing import COLORS, drawing, line, percent_axis
from nephrisk.report.roc import roc_figure
from nephrisk.report.targets import rows
from nephrisk.studies.panel.comparators import PANEL
from nephrisk.studies.panel.discrimination import tick_count
from nephrisk.studies.panel.report.common import EVENTS, P_VALUE, PEOPLE, SAMPLES, estimate, measure, titled
from nephrisk.studies.panel.results import Panel
from nephrisk.words import capital

_TIER_COLORS = {"low": COLORS[0], "medium": COLORS[4], "high": COLORS[1]}


def ranking_blocks(panel: Panel) -> list[Block]:
    gain = Column("gain", "The panel’s gain", formats.fixed(3, signed=True), interval=("gain_lower", "gain_upper"))
    blocks: list[Block] = [
        Table(
            "C-statistics, with 95% intervals",
            titled(panel.frames["c_statistics"]),
            [Column("model", "Model"), PEOPLE, estimate("C-statistic", formats.decimal), gain, P_VALUE],
            note="The C-statistic, or AUC, is the chance that someone with the event by the horizon ranks above "
            "someone without. It allows for censoring. The clinical model is a LASSO of every clinical candidate. "
            "The plain Cox model has the panel’s variables as measured, not logged or clipped. "
            "Training figures flatter.",
            group="sample",
            why="note",
        )
    ]
    for sample, points in panel.frames["roc"].groupby("sample", sort=False):
        curves = {
            str(model): (1 - own["specificity"].to_numpy(), own["sensitivity"].to_numpy())
            for model, own in points.groupby("model", sort=False)
        }
        title = f"ROC curves: {SAMPLES[str(sample)].lower()}"
        blocks.append(roc_figure(title, curves, note="Each step joins at least 5 events."))
    return blocks


def tier_table(panel: Panel, tiers: pd.DataFrame, title: str) -> Table:
    columns = [Column("tier", "Tier"), PEOPLE, EVENTS, Column("predicted", "Predicted risk", formats.percent)]
    joined = "Tiers are joined where they would give away a small count." * bool(
        tiers["tier"].str.contains(" or ").any()
    )
    return Table(
        title,
        titled(tiers),
        [*columns, estimate("Observed risk (95% interval)", formats.percent)],
        note=f"{tier_words(panel)} {joined}".strip(),
        group="sample" * (tiers["sample"].nunique() > 1),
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
    return [
        f"The low tier aims at a negative predictive value (NPV) of {npv}: that share stay free of the event. The "
        f"high tier aims at a positive predictive value (PPV) of {ppv}: that share have it. Each is as large as its "
        "target allows, stays on its own side of Youden’s cut if there is room, and holds at least a tenth of the "
        "training people.",
        tier_table(panel, panel.frames["tiers"], "The tiers"),
        Table(
            "Operating characteristics, with 95% intervals",
            side_by_side(titled(panel.frames["operating_characteristics"]), ["sample", "cut"], "measure"),
            [
                Column("cut", "Positive if"),
                Column("score", "Score from", formats.fixed(1)),
                *(measure(name, header, formats.whole_percent) for name, header in measures.items()),
            ],
            note="Youden’s cut has the largest sum of sensitivity and specificity in training.",
            group="sample",
        ),
        Table(
            "Hazard ratios",
            titled(panel.frames["hazard_ratios"]),
            [Column("comparison", "Score"), estimate("Hazard ratio (95% interval)", formats.ratio), P_VALUE],
            note="From Cox models of follow-up to the horizon." + " They are cause-specific." * panel.competing,
            group="sample",
            why="note",
        ),
        *(
            _curves_figure(panel, str(sample), curves)
            for sample, curves in panel.frames["kaplan_meier"].groupby("sample", sort=False)
        ),
    ]


def _curves_figure(panel: Panel, sample: str, curves: pd.DataFrame) -> Figure:
    (horizon,), (p_value,) = panel.model.horizons, rows(panel.frames["log_rank"], sample=sample)["p_value"]
    test = "" if pd.isna(p_value) else f"Log-rank P {'= ' * (p_value >= 0.001)}{formats.p_value(p_value)}"
    ticks = np.linspace(0, horizon, tick_count(horizon) + 1)
    with drawing(height=3.0) as canvas:
        (axes,) = canvas.axes
        for series, (tier, curve) in enumerate(curves.groupby("tier", sort=False)):
            style = line(series, capital(str(tier)), color=_TIER_COLORS.get(str(tier), COLORS[2]))
            axes.plot(curve["years"], curve["risk"], marker="o", markersize=2, clip_on=False, **style)
            _write_below(axes, series + 1, capital(str(tier)), curve.dropna(subset="at_risk"))
        _write_below(axes, 0, "At risk", curves.iloc[:0])
        axes.set(xlabel="Years", ylabel="People who have had the event", xlim=(0, horizon), title=test)
        axes.set_ylim(0, min(1, 1.1 * max(panel.frames["kaplan_meier"]["risk"].max(), 0.01)))
        axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
        percent_axis(axes.yaxis)
        axes.legend(loc="upper left", reverse=True)
        method = (
            "Aalen–Johansen, the Kaplan–Meier curve’s form for competing deaths" if panel.competing else "Kaplan–Meier"
        )
        return canvas.figure(
            f"Events over time by tier: {SAMPLES[sample].lower()}",
            caption=f"The further apart the curves, the better the tiers separate people. They are {method}. Each "
            "rise joins at least 5 events, and a number at risk is left out where it would give away a smaller count.",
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


def group_blocks(frame: pd.DataFrame | None, title: str, header: str) -> list[Block]:
    """The score within ACR strata, or against other outcomes."""
    if frame is None or frame.empty:
        return []
    columns = [Column("group", header), PEOPLE, EVENTS, measure("c_statistic", "C-statistic", formats.ratio)]
    columns += [measure("hazard_ratio_per_point", "Hazard ratio per point", formats.ratio)]
    columns += [measure("hazard_ratio_at_cut", "Hazard ratio at Youden’s cut", formats.ratio)]
    frame = side_by_side(titled(frame), ["sample", "group"], "measure")
    return [Table(f"{title}, with 95% intervals", frame, columns, group="sample", why="note")]
