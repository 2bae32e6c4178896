"""Who was left out, why, and how they fared beside the others."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools
from nephrisk.evaluation.rows import Row
from nephrisk.report import formats
from nephrisk.report.targets import rows
from nephrisk.stats.survival.comparisons import log_rank
from nephrisk.studies.panel.people import until
from nephrisk.studies.panel.results import INCLUDED, LEFT_OUT, Panel
from nephrisk.studies.panel.scored import UNREACHED, Scored, smallest_cell
from nephrisk.tables import Cohort, read_outcome
from nephrisk.words import capital


def included(parts: Sequence[Cohort]) -> Bools:
    """Which rows of their file these parts hold."""
    found = np.zeros(len(parts[0].table.whole), bool)
    for part in parts:
        found[part.table.chosen] = True
    return found


def reason_rows(parts: Sequence[Cohort]) -> Iterator[Row]:
    for reason, count in sum((Counter(each.left_out) for each in parts), Counter[str]()).items():
        yield {"reason": reason if " " in reason else f"{reason} is missing", "people": count}


def outcome_rows(parts: Sequence[Cohort], horizon: float) -> Iterator[Row]:
    """The observed risks of those included and those left out, where it is known, with a log-rank test."""
    if (kept := included(parts)).all():
        return
    (name,) = parts[0].outcomes
    outcome = read_outcome(parts[0].table.whole, name)
    known = ~np.isnan(outcome.time)
    zeros, groups = np.zeros(known.sum()), kept[known].astype(np.int64)
    people = Scored(until(outcome.follow_up(known), horizon), horizon, zeros, zeros)
    test: Row = {}
    if people.event.any() and np.ptp(groups):
        p_value = log_rank(people.follow_up, groups).p_value
        test = {"p_value": p_value, "smallest_cell": smallest_cell(groups, people.event)}
    for group, members in ((INCLUDED, kept), (LEFT_OUT, ~kept)):
        own = people[members[known]]
        gap = UNREACHED if len(own) else "no one’s outcome is known"
        cells = share.interval()._asdict() if (share := own.observed()) else {"note": gap}
        row = {"group": group, "everyone": members.sum()} | own.counts | cells
        yield row | test if group == LEFT_OUT else row


def reason_words(reason: str, labels: Mapping[str, str]) -> str:
    """From a phrase that may start with a column."""
    column, _, rest = reason.partition(" ")
    return f"{labels.get(column, column)} {rest}"


def sentences(panel: Panel, sample: str, start: str = "") -> str:
    """Nothing, if no one was left out of that sample."""
    exact = rows(panel.frames["left_out_outcomes"], sample=sample)
    if exact.empty:
        return ""
    reasons, theirs = rows(panel.frames["left_out"], sample=sample), exact.iloc[1]
    most = reason_words(reasons["reason"].iloc[reasons["people"].argmax()], panel.labels)
    made = capital(
        f"{start}{panel.disclosure.text(theirs['everyone'])} people were left out, most often because {most}."
    )
    risks = rows(panel.table("left_out_outcomes"), sample=sample)["estimate"]
    if risks.isna().any() or pd.isna(theirs["p_value"]):
        return f"{made} Too few of their outcomes are known, or may be shown, to compare them with the others."
    verdict = "no clear difference"
    if theirs["p_value"] < 0.05:
        verdict = "they fared differently, so the results may not hold for people like them"
    others, own = map(formats.percent, risks)
    return f"{made} Their risk was {own} against the others’ {others}: {verdict}."
