"""How the score did in each sample, and in the arms of a trial."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nephrisk.model import outcome_label
from nephrisk.report import Block, Column, Figure, Table, calibration, formats
from nephrisk.report.accuracy import side_by_side
from nephrisk.report.drawing import COLORS, drawing, line, percent_axis
from nephrisk.report.roc import roc_curves, roc_figure
from nephrisk.report.targets import rows
from nephrisk.studies.panel.comparators import PANEL
from nephrisk.studies.panel.performance import tick_count
from nephrisk.studies.panel.results import EXTERNAL, HELD_OUT, TRAINING, Panel
from nephrisk.studies.panel.trial import ARMS, BETWEEN_ARMS
from nephrisk.words import capital

_TIER_COLORS = {"low": COLORS[0], "medium": COLORS[4], "high": COLORS[1]}
SAMPLES = {TRAINING: "Training 60%", HELD_OUT: "Held-out 40%", EXTERNAL: "External cohort"}
PEOPLE, EVENTS = Column("people", "People", formats.count), Column("events", "Events", formats.count)
P_VALUE = Column("p_value", "P", formats.p_value)


def _estimate(header: str, write: formats.Format = formats.measurement, prefix: str = "") -> Column:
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
            [Column("model", "Model"), PEOPLE, _estimate("C-statistic", formats.decimal), gain, P_VALUE],
            note="The C-statistic, or AUC, is the chance that someone with the event by the horizon ranks above "
            "someone without. It allows for censoring. The clinical model is a LASSO of every clinical candidate. "
            "The plain Cox model has the panel’s variables as measured, not logged or clipped. "
            "Training figures flatter.",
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
        [*columns, _estimate("Observed risk (95% interval)", formats.percent)],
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
    return [
        f"The low tier aims at a negative predictive value (NPV) of {npv}: that share stay free of the event. The "
        f"high tier aims at a positive predictive value (PPV) of {ppv}: that share have it. Each is as large as its "
        "target allows, stays on its own side of Youden’s cut if there is room, and holds at least a tenth of the "
        "training people.",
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
            [Column("comparison", "Score"), _estimate("Hazard ratio (95% interval)"), P_VALUE],
            note=f"From {'cause-specific ' if panel.competing else ''}Cox models of follow-up to the horizon.",
            group="sample",
            why="note",
        ),
        *(_curves_figure(panel, str(sample), own, top) for sample, own in curves.groupby("sample", sort=False)),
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


def treatment_blocks(panel: Panel) -> list[Block]:
    if "treatment" not in panel.frames:
        return []
    tenths = formats.fixed(1)
    columns = [Column("score", "Score")]
    for arm in ARMS:
        columns += [
            Column(f"{arm}_events", f"{arm.capitalize()}: events", formats.count),
            Column(f"{arm}_rate", "Rate", tenths),
        ]
    limits = ("difference_lower", "difference_upper")
    columns += [Column("difference", "Rate difference", formats.fixed(1, signed=True), interval=limits)]
    return [
        f"These results pool the training and held-out people. The control arm is “{panel.control}”. "
        "They show a treatment’s effect only if it was randomized.",
        Table(
            "Treatment by tertile of the score, with 95% intervals",
            panel.table("treatment"),
            [*columns, _estimate("Hazard ratio")],
            note="Rates are per 100 person-years. A difference below 0, or a ratio below 1, favors treatment.",
            why="note",
        ),
        Table(
            "Does the effect depend on the score?",
            panel.table("interaction"),
            [Column("effect", "Effect"), Column("p_value", "P for interaction", formats.p_value)],
            note="With the same hazard ratio at every score, people at higher risk still gain more in absolute terms. "
            "A large P does not prove that the effect is the same: these tests have little power.",
            why="note",
        ),
    ]


def change_blocks(panel: Panel) -> list[Block]:
    if "change" not in panel.frames:
        return []
    median = Column("median", "Median change (quartiles)", formats.fixed(2, signed=True), interval=("q1", "q3"))
    change = panel.table("change")
    tests = (f"P for {BETWEEN_ARMS}, by Wilcoxon’s test: {formats.p_value(p)}." for p in change["p_value"].dropna())
    blocks: list[Block] = [
        "These results pool the training and held-out people who were measured again.",
        Table(
            "Change in the score at one year, in points",
            change[change["arm"] != BETWEEN_ARMS],
            [Column("arm", "Arm"), PEOPLE, median],
            note="".join(tests),
            why="note",
        ),
    ]
    if len(later := panel.table("change_and_events")):
        columns = [Column("change", "Change, points"), PEOPLE]
        if panel.control:
            columns.append(Column("treated_share", "Treated", formats.whole_percent))
        columns += [EVENTS, _estimate("Hazard ratio"), P_VALUE]
        columns += [_estimate("Adjusted for the first score", prefix="adjusted_")]
        note = (
            "Each quartile is set against the first. Follow-up starts at one year, for those who were still free of "
            "the event. High scores tend to fall by chance alone, which the adjusted ratio allows for."
        )
        blocks.append(Table("The change and later events, with 95% intervals", later, columns, note=note, why="note"))
    return blocks
