"""What the summaries of all worklists have in common. They hold only published aggregates."""

from collections.abc import Mapping, Sequence
from datetime import date

import pandas as pd

from nephrisk.disclosure import Disclosure
from nephrisk.model import Model
from nephrisk.model.prediction import failure_warnings
from nephrisk.report import formats
from nephrisk.report.blocks import Block, Callout, Page, Section
from nephrisk.report.table import Column, Table


def actions_table(
    actions: pd.DataFrame,
    words: Mapping[str, str],
    rules: Mapping[str, str],
    counts: Mapping[str, str],
    note: str,
    disclosure: Disclosure,
) -> Table:
    """`words` and `rules` are by action, and the action "all" is the total. `counts` are the headers by column."""
    action = actions["action"]
    rows = actions.assign(
        words=action.map(words),
        rule=action.map(rules),
        is_total=action == "all",
        why=f"Fewer than {disclosure.min_count}",
    )
    figures = [Column(name, header, formats.count) for name, header in counts.items()]
    columns = [Column("words", "Action"), *figures, Column("rule", "When")]
    return Table("Who needs what", rows, columns, note=note, strong="is_total", why="why")


def worklist_summary(
    title: str,
    person: str,
    *,
    as_of: date,
    model: Model,
    simulated: bool,
    cautions: Sequence[str],
    disclosure: Disclosure,
    summary: Sequence[Block],
    sections: Sequence[Section],
) -> Page:
    """`person` is what someone on the list is called, such as "patient"."""
    warnings = [*failure_warnings(model), *cautions]
    callout = [Callout("Before you use this list", warnings, "warning")] if warnings else []
    return Page(
        f"{title}: summary",
        simulated=simulated or model.origin.simulated,
        disclosure=disclosure,
        subtitle=f"Current {person}s on {as_of}. This page holds no {person}’s data.",
        summary=[*callout, *summary],
        sections=sections,
    )
