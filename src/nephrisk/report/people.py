"""Who is in a cohort, who was left out, and what happened to them."""

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.report import formats
from nephrisk.report.baseline import baseline_table
from nephrisk.report.blocks import Block, Paragraph
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import labelled
from nephrisk.words import years


def people_blocks(evaluation: PublishedEvaluation) -> list[Block]:
    return [
        *left_out(evaluation),
        baseline_table(evaluation.baseline, "The people at entry"),
        observed_table(evaluation),
    ]


def left_out(evaluation: PublishedEvaluation) -> list[Block]:
    tested = f"The results are for {evaluation.people_text} people."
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


def observed_table(evaluation: PublishedEvaluation, title: str = "What happened to them") -> Table:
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
