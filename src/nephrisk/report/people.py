"""Who is in a cohort, who was left out, and what happened to them."""

from typing import Any

import pandas as pd

from nephrisk.evaluation.results import Evaluation
from nephrisk.report import formats
from nephrisk.report.blocks import Block, Paragraph
from nephrisk.report.table import Column, Table, missing
from nephrisk.report.targets import labelled
from nephrisk.words import years


def people_blocks(evaluation: Evaluation) -> list[Block]:
    return [*left_out(evaluation), baseline_table(evaluation.baseline), observed_table(evaluation)]


def left_out(evaluation: Evaluation) -> list[Block]:
    tested = f"The results are for {evaluation.people:,} people."
    if evaluation.left_out.empty:
        return [Paragraph(tested, lead="No one in the file was left out.")]
    return [
        f"{tested} Others in the file were left out. If they differ from the rest, the results may not hold for them.",
        Table(
            "Who was left out",
            evaluation.left_out,
            [Column("reason", "Reason"), Column("people", "People", formats.count)],
            note="Someone may be counted under several reasons.",
            why="note",
        ),
    ]


def baseline_table(baseline: pd.DataFrame, title: str = "The people at entry") -> Table:
    """`baseline` has the columns of `Evaluation.baseline`."""
    lines = [
        (row["characteristic"], row["level"], baseline_value(row), row["note"]) for row in baseline.to_dict("records")
    ]
    frame = pd.DataFrame(lines, columns=["characteristic", "level", "value", "note"])
    frame["characteristic"] = frame["characteristic"].mask(frame["characteristic"].duplicated())
    columns = [Column("characteristic", "Characteristic"), Column("level", "")]
    return Table(title, frame, [*columns, Column("value", "People (%), or median (quartiles)", str)], why="note")


def baseline_value(row: dict[Any, Any]) -> str | None:
    if not missing(row["median"]):
        median, q1, q3 = (formats.measurement(row[name]) for name in ("median", "q1", "q3"))
        return f"{median} ({q1} to {q3})"
    if missing(row["people"]):
        return None
    return formats.count(row["people"]) + ("" if missing(row["percent"]) else f" ({row['percent']:.1f}%)")


def observed_table(evaluation: Evaluation, title: str = "What happened to them") -> Table:
    return Table(
        title,
        labelled(evaluation.observed),
        [
            Column("horizon", "Within", years),
            Column("events", "Events", formats.count),
            Column("observed", "Observed risk (95% interval)", formats.percent, interval=("lower", "upper")),
        ],
        note="Observed risks allow for people whose follow-up ended early, and for competing events (Aalen-Johansen).",
        group="outcome",
        why="note",
    )
