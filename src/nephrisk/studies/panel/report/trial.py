"""The treatment's effect by score, and the score's change at one year."""

import pandas as pd

from nephrisk.report import Block, Column, Figure, Table, formats
from nephrisk.report.drawing import COLORS, GRAY, drawing
from nephrisk.studies.panel.report.performance import EVENTS, P_VALUE, PEOPLE, estimate_column
from nephrisk.studies.panel.results import Panel
from nephrisk.studies.panel.trial import ARMS, BETWEEN_ARMS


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
    curve = panel.table("treatment_curve").dropna(subset="estimate")
    return [
        f"These results pool the training and held-out people. The control arm is “{panel.control}”. "
        "They show a treatment’s effect only if it was randomized.",
        Table(
            "Treatment by tertile of the score, with 95% intervals",
            panel.table("treatment"),
            [*columns, estimate_column("Hazard ratio")],
            note="Rates are per 100 person-years. A difference below 0, or a ratio below 1, favors treatment.",
            why="note",
        ),
        _curve_figure(curve)
        if len(curve)
        else "There are too few events or distinct scores for a curve of the effect.",
        Table(
            "Does the effect depend on the score?",
            panel.table("interaction"),
            [Column("effect", "Effect"), Column("p_value", "P for interaction", formats.p_value)],
            note="With the same hazard ratio at every score, the absolute effect is still larger at a higher risk. "
            "A large P does not prove that the effect is the same: these tests often have little power.",
            why="note",
        ),
    ]


def _curve_figure(curve: pd.DataFrame) -> Figure:
    effects = {
        "Rate difference, per 100 person-years": (0, ["difference", "difference_lower", "difference_upper"]),
        "Rate ratio": (1, ["estimate", "lower", "upper"]),
    }
    with drawing(2) as canvas:
        for axes, (title, (no_effect, columns)) in zip(canvas.axes, effects.items(), strict=True):
            effect, lower, upper = curve[columns].to_numpy(float).T
            axes.fill_between(curve["score"], lower, upper, color=COLORS[0], alpha=0.15, linewidth=0)
            axes.plot(curve["score"], effect, color=COLORS[0])
            axes.axhline(no_effect, color=GRAY, linewidth=0.7)
            axes.set(title=title, xlabel="Score", ylabel="Treated against control")
        canvas.axes[1].set_ylim(0, min(canvas.axes[1].get_ylim()[1], 4))
        return canvas.figure(
            "The treatment’s effect over the score",
            caption="Below the gray line, treated people had fewer events. The bands are 95% intervals. Each arm’s "
            "rate is from a Poisson regression on a spline of the score, shown from its 5th to its 95th percentile.",
            alt="Curves of the rate difference and the rate ratio against the score, with bands for their intervals.",
        )


def change_blocks(panel: Panel) -> list[Block]:
    if "change" not in panel.frames:
        return []
    return [
        "These results pool the training and held-out people who were measured both times. A change in percent is of "
        "the first score, so it is larger for the same points at a low score, and there is none from a score of 0.",
        *_change_tables(panel, "change", "points", digits=2),
        *_change_tables(panel, "percent_change", "percent", digits=1),
    ]


def _change_tables(panel: Panel, name: str, unit: str, digits: int) -> list[Block]:
    median = Column("median", "Median change (quartiles)", formats.fixed(digits, signed=True), interval=("q1", "q3"))
    change = panel.table(name)
    tests = (f"P for {BETWEEN_ARMS}, by Wilcoxon’s test: {formats.p_value(p)}." for p in change["p_value"].dropna())
    blocks: list[Block] = [
        Table(
            f"Change in the score at one year, in {unit}",
            change[change["arm"] != BETWEEN_ARMS],
            [Column("arm", "Arm"), PEOPLE, median],
            note="".join(tests),
            why="note",
        )
    ]
    if len(later := panel.table(f"{name}_and_events")):
        columns = [Column("change", f"Change, {unit}"), PEOPLE]
        if panel.control:
            columns.append(Column("treated_share", "Treated", formats.whole_percent))
        columns += [EVENTS, estimate_column("Hazard ratio"), P_VALUE]
        columns += [estimate_column("Adjusted for the first score", prefix="adjusted_")]
        note = (
            "Each group is set against the first. Follow-up starts at one year, for those who were still free of "
            "the event. High scores tend to fall by chance alone, which the adjusted ratio allows for."
        )
        title = f"The change and later events, by quartile in {unit}, with 95% intervals"
        blocks.append(Table(title, later, columns, note=note, why="note"))
    return blocks
