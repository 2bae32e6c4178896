"""Who is in a cohort, who was left out, and what happened to them."""

import pandas as pd

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.report import formats
from nephrisk.report.baseline import baseline_table
from nephrisk.report.blocks import Block, Paragraph
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import labelled
from nephrisk.words import years

_LANDMARKS = (
    "A person has a row for each landmark: a day on which their risks are predicted afresh, and from which their "
    "follow-up is counted. Risks and scores are means over the rows. Counts are of people, who count once in each "
    "group in which they have a row, so groups overlap and events over people is not the risk. Every split and "
    "interval keeps a person’s rows together."
)


def people_blocks(evaluation: PublishedEvaluation) -> list[Block]:
    when = "their first landmark" if evaluation.has_landmarks else "entry"
    theirs = evaluation.left_out_observed
    return [
        *left_out(evaluation),
        *([_LANDMARKS] if evaluation.has_landmarks else []),
        baseline_table(evaluation.baseline, f"The people at {when}"),
        observed_table(evaluation.observed),
        rates_table(evaluation.event_rates),
        *([] if theirs.empty else [observed_table(theirs, "What happened to those who were left out")]),
    ]


def left_out(evaluation: PublishedEvaluation) -> list[Block]:
    tested = f"The results are for {evaluation.size_text}."
    if evaluation.left_out.empty:
        return [Paragraph(tested, lead="No one in the file was left out.")]
    kept = ", and have other rows that were kept" if evaluation.has_landmarks else ""
    return [
        f"{tested} Others in the file were left out. If they differ from the rest, the results may not hold for them.",
        Table(
            "Who was left out",
            evaluation.left_out,
            [Column("reason", "Reason"), Column("people", "People", formats.count)],
            note=f"Someone may be counted under several reasons{kept}.",
            why="note",
        ),
    ]


def observed_table(observed: pd.DataFrame, title: str = "What happened to them") -> Table:
    return Table(
        title,
        labelled(observed),
        [
            Column("horizon", "Within", years),
            *_cohort(observed),
            Column("events", "Events", formats.count),
            Column("observed", "Observed risk (95% interval)", formats.percent, interval=("lower", "upper")),
        ],
        note="Observed risks allow for people whose follow-up ended early, and for competing events (Aalen-Johansen).",
        group="outcome",
        why="note",
    )


def rates_table(rates: pd.DataFrame) -> Table:
    return Table(
        "Rates of events, over the whole follow-up",
        labelled(rates),
        [
            Column("outcome", "Outcome"),
            *_cohort(rates),
            Column("events", "Events", formats.count),
            Column("person_years", "Person-years", formats.count),
            Column("rate", "Per 100 person-years (95% interval)", formats.measurement, interval=("lower", "upper")),
        ],
        why="note",
    )


def _cohort(frame: pd.DataFrame) -> list[Column]:
    return [Column("cohort", "Cohort")] if "cohort" in frame else []
