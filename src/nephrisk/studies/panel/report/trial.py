"""Treatment, and the score's change at one year."""

from nephrisk.report import Block, Column, Table, formats
from nephrisk.report.formats import whole_percent
from nephrisk.studies.panel.change import BETWEEN_ARMS
from nephrisk.studies.panel.report.common import EVENTS, P_VALUE, PEOPLE, estimate
from nephrisk.studies.panel.results import Panel

_SIGNED = formats.fixed(2, signed=True)


def treatment_blocks(panel: Panel) -> list[Block]:
    if "treatment" not in panel.frames:
        return []
    tenths = formats.fixed(1)
    columns = [Column("score", "Score")]
    for arm in ("control", "treated"):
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
            panel.frames["treatment"],
            [*columns, estimate("Hazard ratio", formats.ratio)],
            note="Rates are per 100 person-years. A difference below 0, or a ratio below 1, favors treatment.",
            why="note",
        ),
        Table(
            "Does the effect depend on the score?",
            panel.frames["interaction"],
            [Column("effect", "Effect"), Column("p_value", "P for interaction", formats.p_value)],
            note="With the same hazard ratio at every score, people at higher risk still gain more in absolute terms. "
            "A large P does not prove that the effect is the same: these tests have little power.",
            why="note",
        ),
    ]


def change_blocks(panel: Panel) -> list[Block]:
    if "change" not in panel.frames:
        return []
    median = Column("median", "Median change (quartiles)", _SIGNED, interval=("q1", "q3"))
    treated, change = "treatment" in panel.frames, panel.frames["change"]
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
    if len(later := panel.frames["change_and_events"]):
        columns = [Column("change", "Change, points"), PEOPLE]
        columns += [Column("treated_share", "Treated", whole_percent)] * treated
        columns += [EVENTS, estimate("Hazard ratio", formats.ratio), P_VALUE]
        columns += [estimate("Adjusted for the first score", formats.ratio, "adjusted_")]
        note = (
            "Each quartile is set against the first. Follow-up starts at one year, for those who were still free of "
            "the event. High scores tend to fall by chance alone, which the adjusted ratio allows for."
        )
        blocks.append(Table("The change and later events, with 95% intervals", later, columns, note=note, why="note"))
    return blocks
