"""How a Model's inputs, and the feeds behind them, have moved since the year before monitoring began."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import scipy

from nephrisk.arrays import Bools, Floats
from nephrisk.disclosure import COUNT, UNPUBLISHED, ByRow, Digits, Kinds, Share
from nephrisk.evaluation.checks import ACCEPTABLE
from nephrisk.evaluation.rows import Row
from nephrisk.model import Model
from nephrisk.records.coverage import Feed
from nephrisk.studies.monitoring.months import Span

BEFORE, RECENT = "before", "recent"
MEDIAN, SHARE = "median", "share"
# In the chance that a recent value is the higher of two. It is 5 points of a share, or about a tenth of an SD.
LEAST_SHIFT, ALPHA = 0.025, 0.001
FEED_MONTHS, FEWEST_FEED_ROWS = 3, 100  # the months that are compared, and the rows that they must usually have

INPUTS: Kinds = {
    "people": COUNT,
    "value": ByRow("kind", {MEDIAN: Digits(3, "people / 4"), SHARE: Share("count", "people")}),
    "count": UNPUBLISHED,
}
FEEDS: Kinds = {"rows": COUNT}


def input_drift(
    model: Model, inputs: Mapping[str, Floats], scored: Bools, rows: pd.DataFrame, periods: Mapping[str, Span]
) -> pd.DataFrame:
    """`rows` has each row's `id` and `day`. In a period, a person is described by their first row."""
    members = {
        name: rows[rows.day.between(*span.days)].sort_values("day").drop_duplicates("id").index.to_numpy()
        for name, span in periods.items()
    }
    found: list[Row] = []
    for measure, kind, column in _measures(model, inputs, scored):
        samples = {name: column[own][~np.isnan(column[own])] for name, own in members.items()}
        moved = _has_moved(samples[BEFORE], samples[RECENT])
        for name, values in samples.items():
            row = {"measure": measure, "kind": kind, "period": name, "people": len(values)}
            value = (np.median if kind == MEDIAN else np.mean)(values) if len(values) else np.nan
            cells = {"value": value, "count": np.count_nonzero(values), "moved": moved and name == RECENT}
            found.append(row | cells | {"note": "" if len(values) else "no one has a value"})
    return pd.DataFrame(found)


def _measures(model: Model, inputs: Mapping[str, Floats], scored: Bools) -> Iterator[tuple[str, str, Floats]]:
    for each in model.inputs:
        column = inputs[each.name]
        missing = np.isnan(column)
        if each.kind == "number":
            yield each.variable.heading, MEDIAN, column
        for code, level in list(enumerate(each.variable.choices))[1:]:
            yield f"{each.label}: {level}", SHARE, np.where(missing, np.nan, column == code)
        if missing.any():
            yield f"{each.label}: missing", SHARE, missing.astype(float)
    if not scored.all():
        yield "Given no risk by the model", SHARE, (~scored).astype(float)


def _has_moved(before: Floats, recent: Floats) -> bool:
    if not (len(before) and len(recent)):
        return False
    test = scipy.stats.mannwhitneyu(recent, before, method="asymptotic")
    return bool(test.pvalue < ALPHA and abs(test.statistic / (len(before) * len(recent)) - 0.5) >= LEAST_SHIFT)


def feed_rows(feeds: Mapping[str, Feed], span: Span) -> pd.DataFrame:
    """Each feed's rows in each whole month from the year before the span, for everyone in the records."""
    months = {str(each): Span.of(each).days for each in pd.period_range(span.year_before().first, span.last, freq="M")}
    rows = [
        (name, month, int(feed.rows[(feed.days > first) & (feed.days < last)].sum()), "")
        for name, feed in feeds.items()
        if feed
        for month, (first, last) in months.items()
    ]
    return pd.DataFrame(rows, columns=["feed", "month", "rows", "note"])


def feed_changes(monthly: pd.DataFrame) -> pd.DataFrame:
    """By feed: the rows a month in the first twelve and in the last FEED_MONTHS, and whether they differ."""
    rows = monthly["rows"].astype(float).groupby(monthly["feed"], sort=False)
    before, recent = rows.agg(lambda each: each[:12].mean()), rows.agg(lambda each: each[-FEED_MONTHS:].mean())
    is_large = np.maximum(before, recent) * FEED_MONTHS >= FEWEST_FEED_ROWS
    moved = is_large & ~recent.between(ACCEPTABLE[0] * before, ACCEPTABLE[1] * before)
    return pd.DataFrame({BEFORE: before, RECENT: recent, "moved": moved}).reset_index()
