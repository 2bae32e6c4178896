"""Whether acting on the risks treats groups alike."""

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.report import formats
from nephrisk.report.accuracy import group_label
from nephrisk.report.blocks import Block
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import headed, main_targets, rows

_PER_100 = formats.fixed(1, scale=100)


def fairness_blocks(evaluation: PublishedEvaluation, model: str) -> list[Block]:
    frame = rows(evaluation.fairness, model=model)
    if frame["group"].nunique() < 2:
        return []
    frame = headed(frame, main_targets(frame))
    limits = frame["threshold"].map(formats.threshold)
    note = (
        "Groups with more events are rightly flagged more often. Look for a group whose cases are caught less often "
        "than others’, beyond the intervals, or whose net benefit is below 0 or below that of flagging everyone. Net "
        "benefit is the cases caught per 100 people, less a penalty for false alarms."
    )
    if not evaluation.disclosure.exact:
        note += " The figures follow from rounded counts, and are coarse where cases are few."
    return [
        Table(
            f"Who is flagged by {model} in each group, as for referral, and with what benefit",
            frame.assign(group=frame["group"].map(group_label), target=frame["target"] + ", from a risk of " + limits),
            [
                Column("group", "Group"),
                Column("people", "People", formats.count),
                Column("referred_share", "Flagged", formats.percent),
                Column("sensitivity", "Cases caught (sensitivity)", formats.whole_percent, interval=("lower", "upper")),
                Column("net_benefit", "Net benefit", _PER_100),
                Column("treat_all", "If all are flagged", _PER_100),
            ],
            note=note,
            group="target",
            why="note",
        )
    ]
