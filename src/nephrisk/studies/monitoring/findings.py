"""What the checks and the drift show, in sentences. Each function takes published tables."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from nephrisk.disclosure.evaluation import GROUPS_NAMED
from nephrisk.evaluation.checks import FAILURES, NOT_JUDGED
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.subgroups import group_words
from nephrisk.model import outcome_label
from nephrisk.report import formats
from nephrisk.studies.monitoring.drift import BEFORE, FEED_MONTHS, RECENT, SHARE
from nephrisk.words import capital, first_of


def failure_sentences(recent: pd.DataFrame) -> Iterator[str]:
    """Groups that only fail as everyone does are counted, and not named."""
    for (outcome, result), failed in recent[recent.result.isin(FAILURES)].groupby(["outcome", "result"], sort=False):
        opening, (first, *others) = f"The risk of {outcome_label(str(outcome))} is {result}", failed.itertuples()
        if first.group == EVERYONE:
            alike = f", and in {len(others)} of the groups checked" if others else ""
            yield f"{opening} overall ({evidence(first)}){alike}."
        else:
            named = [f"{group_words(str(each.group), ' ')} ({evidence(each)})" for each in (first, *others)]
            yield f"{opening} for {first_of(named, GROUPS_NAMED)}."


def evidence(check: Any) -> str:
    if pd.isna(check.observed) or pd.isna(check.expected):
        return "figures hidden"
    return f"{check.observed:,} events, where {formats.measurement(check.expected)} were expected"


def doubts(recent: pd.DataFrame) -> list[str]:
    """The outcomes that neither pass nor fail."""
    words = {"uncertain": "may be off, but its events are too few to tell", NOT_JUDGED: "has too few events to judge"}
    overall = recent[(recent.group == EVERYONE) & recent.result.isin(list(words))]
    pairs = zip(overall.outcome, overall.result, strict=True)
    return [f"The risk of {outcome_label(outcome)} {words[result]}." for outcome, result in pairs]


def compared_inputs(inputs: pd.DataFrame) -> pd.DataFrame:
    """A row for each measure, with its value before and recently as text."""
    write = {SHARE: formats.percent}
    shown = [
        "–" if pd.isna(value) else write.get(kind, formats.measurement)(value)
        for kind, value in zip(inputs.kind, inputs.value, strict=True)
    ]
    before, recent = (
        inputs.assign(shown=shown)[inputs.period == each].set_index("measure") for each in (BEFORE, RECENT)
    )
    return recent[["kind", "moved"]].assign(before=before.shown, recent=recent.shown).reset_index()


def moved_inputs(inputs: pd.DataFrame) -> list[str]:
    moved = compared_inputs(inputs).query("moved").to_dict("records")
    return [f"{each['measure']}: the {each['kind']} went from {each[BEFORE]} to {each[RECENT]}." for each in moved]


def moved_feeds(changes: pd.DataFrame) -> list[str]:
    return [
        f"{capital(each['feed'])}: {each[RECENT]:,.0f} a month in the last {FEED_MONTHS} months, against "
        f"{each[BEFORE]:,.0f} before."
        for each in changes.query("moved").dropna().to_dict("records")
    ]
