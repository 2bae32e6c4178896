"""The report of whether a Model still holds."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from nephrisk.evaluation.checks import ACCEPTABLE, FAILURES
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.subgroups import group_words
from nephrisk.model import outcome_label
from nephrisk.model.causes import ignores_death
from nephrisk.report import Block, Bullets, Callout, Column, Facts, Figure, Page, Paragraph, Section, Table, formats
from nephrisk.report.drawing import COLORS, GRAY, PALE, drawing
from nephrisk.report.evaluation import describe
from nephrisk.report.flow import account_table
from nephrisk.studies.monitoring import findings
from nephrisk.studies.monitoring.drift import BEFORE, FEED_MONTHS, RECENT, feed_changes
from nephrisk.studies.monitoring.study import RECENT_MONTHS, Monitoring
from nephrisk.words import capital

MOST_ON_FIRST_PAGE = 4  # changes and cautions
FEWEST_EXPECTED = 5  # for a quarter with no event to be drawn
_RULE = (
    f"A check fails if observed over expected is outside {ACCEPTABLE[0]} to {ACCEPTABLE[1]} and its interval excludes "
    "1. “Too high” and “too low” are said of the model’s risks."
)
_CHANGES = "Every change and caution"


def monitoring_report(result: Monitoring) -> Page:
    model, tables = result.model, result.tables()
    recent, checks, last = tables["recent"], tables["checks"], result.span.last_months(RECENT_MONTHS)
    feeds = feed_changes(tables["feeds"]).assign(moved=feed_changes(result.feeds)["moved"])
    moved = [*findings.moved_feeds(feeds), *findings.moved_inputs(tables["inputs"])]
    notes = [*result.cautions, *(moved or ["No input or feed has moved clearly since the year before monitoring."])]
    more = len(notes) - MOST_ON_FIRST_PAGE
    cut = [f"And {more + 1} more: read “{_CHANGES}”."] if more > 0 else []
    doubts = findings.doubts(recent)
    verdict = Callout("The model no longer holds", [*result.failures, *doubts], "warning")
    if result.holds:
        verdict = Callout("No check fails", doubts or ["Events are within a quarter of those that the model expects."])
    return Page(
        "Does the model still hold?",
        simulated=result.simulated,
        disclosure=result.disclosure,
        subtitle=f"{model.name} ({model.id}), monitored from {result.span}",
        summary=[
            verdict,
            _checks_table(f"The months that decide: {last}", recent[recent.group == EVERYONE], "outcome", _RULE),
            _trend_figure(tables["quarters"]),
            Paragraph("", lead="What has moved, and what to bear in mind."),
            Bullets([*notes[: MOST_ON_FIRST_PAGE - len(cut)], *cut]),
            Paragraph(_advice(result), lead="What to do next."),
        ],
        sections=[
            Section(_CHANGES, [Bullets(notes)] if cut else []),
            Section("Year by year", _years(checks)),
            Section("By group", [_checks_table(f"From {last}", recent, "group", _group_note(result))]),
            Section("The inputs", [_inputs_table(result, tables["inputs"])]),
            Section("The feeds", [_feeds_figure(tables["feeds"]), _feeds_table(feeds)]),
            Section("The model", _model(result)),
            Section("Data quality", [account_table(result.account, "", result.disclosure)]),
        ],
    )


def summary_lines(result: Monitoring) -> list[str]:
    """For the screen, or a scheduler's mail."""
    recent, simulated = result.tables()["recent"], " (SIMULATED)" if result.simulated else ""
    lines = [f"{result.model.name}{simulated}, from {result.span.last_months(RECENT_MONTHS)}:"]
    for each in recent[recent.group == EVERYONE].itertuples():
        verdict = f"the risks are {each.result!s}" if each.result in FAILURES else str(each.result)
        lines.append(f"  {capital(outcome_label(str(each.outcome)))}: {findings.evidence(each)} ({verdict})")
    verdict = "No check fails." if result.holds else "The model no longer holds."
    return [*lines, verdict, *result.failures, *findings.doubts(recent), _advice(result), str(result.disclosure)]


def _advice(result: Monitoring) -> str:
    failed = result.recent[result.recent.result.isin(FAILURES)]
    if failed.empty and findings.doubts(result.recent):
        return "Too few events can hide a fault, so read the total under “Year by year”, and run this again next month."
    if failed.empty:
        return "Keep the model in use, and run this again next month."
    first = "First ask whoever runs the feeds whether coding, linkage or a laboratory has changed. If not,"
    if EVERYONE not in set(failed.group):
        return (
            f"{first} train the model afresh, since recalibrating can’t fix a single group. Until then, tell its "
            "users whose risks are off."
        )
    study = "" if result.model.population.study == "prognosis" else " --study dynamic"
    return (
        f"{first} tell the model’s users, and update it. Build a table with “nephrisk cohort{study}”, and run "
        f"“nephrisk recalibrate --since {result.span.last_months(RECENT_MONTHS).first}” on it, or from the day "
        "on which the figure shows the change. Then monitor the new model."
    )


def _checks_table(title: str, checks: pd.DataFrame, label: str, note: str) -> Table:
    frame = checks.assign(
        outcome=checks.outcome.map(outcome_label).map(capital),
        group=checks.group.replace(EVERYONE, "everyone").map(group_words),
        failed=checks.result.isin(FAILURES),
    )
    columns = [
        Column(label, capital(label)),
        Column("people", "People", formats.count),
        Column("observed", "Observed", formats.count),
        Column("expected", "Expected", formats.measurement),
        Column("oe_ratio", "Observed over expected", formats.ratio, interval=("lower", "upper")),
        Column("result", "The risks"),
    ]
    return Table(
        title, frame, columns, note=note, group="" if label == "outcome" else "outcome", strong="failed", why="note"
    )


def _years(checks: pd.DataFrame) -> list[Block]:
    note = "With 95% intervals. The first and last years may be partial. checks.csv has each year by group."
    return [_checks_table("Everyone, by calendar year", checks[checks.group == EVERYONE], "period", note)]


def _group_note(result: Monitoring) -> str:
    counted = "Each person counts from their entry to the last horizon"
    if result.model.population.study != "prognosis":
        counted = "Each person is scored once a year, and that risk counts for the year that follows"
    return (
        f"{counted}. A later year of follow-up tests the risks that were given that many years before. The groups’ "
        "intervals are widened so that they share one 5% chance of a false alarm."
    )


def _trend_figure(quarters: pd.DataFrame) -> Figure:
    outcomes = list(quarters.groupby("outcome", sort=False))
    with drawing(len(outcomes), height=1.9) as canvas:
        for axes, (outcome, own) in zip(canvas.axes, outcomes, strict=True):
            # Where small counts are hidden, the zeros that are left would look like a fall.
            is_shown = (own.observed.fillna(0) > 0) | (own.expected >= FEWEST_EXPECTED)
            ratio, lower, upper = own[["oe_ratio", "lower", "upper"]].where(is_shown).to_numpy(float).T
            x = np.arange(len(own))
            axes.axhspan(*ACCEPTABLE, color=PALE)
            axes.axhline(1, color=GRAY, linewidth=0.6)
            axes.vlines(x, lower, upper, color=COLORS[0], linewidth=0.9)
            axes.plot(x, ratio, "o", color=COLORS[0])
            ticks = x[:: 1 + (len(x) - 1) // 5]
            axes.set_xticks(ticks, own.period.str.replace("Q", " Q").iloc[ticks])
            top = max(2, 1.2 * np.fmax.reduce(ratio, initial=0))
            axes.set(title=capital(outcome_label(str(outcome))), xlim=(-0.6, len(x) - 0.4), ylim=(0, top))
            if np.isnan(ratio).all():
                axes.text(0.5, 0.8, "Too few events in a quarter to show", ha="center", transform=axes.transAxes)
        canvas.axes[0].set_ylabel("Observed over expected")
        return canvas.figure(
            "Observed over expected, by quarter",
            caption="Above the gray band, there were more events than the model expected; below it, fewer. Lines are "
            "95% intervals. A quarter with a small count is left out.",
            alt="Observed over expected events in each quarter, for each outcome. quarters.csv has the figures.",
        )


def _inputs_table(result: Monitoring, inputs: pd.DataFrame) -> Table:
    columns = [Column("measure", "Input"), Column("kind", "Figure"), *(Column(x, capital(x)) for x in (BEFORE, RECENT))]
    note = (
        f"Of the people who were due a risk from {result.span.year_before()}, and in the months that decide. Rows in "
        "bold have moved beyond chance, by 5 points of a share or about a tenth of a standard deviation. A dash is a "
        "small count, or no one. inputs.csv has each year."
    )
    return Table(
        "Before monitoring, and recently", findings.compared_inputs(inputs), columns, note=note, strong="moved"
    )


def _feeds_figure(feeds: pd.DataFrame) -> Figure:
    each_feed = list(feeds.groupby("feed", sort=False))
    with drawing(len(each_feed), across=3, height=1.6) as canvas:
        for axes, (name, own) in zip(canvas.axes, each_feed, strict=True):
            rows = own["rows"].to_numpy(float, na_value=np.nan)
            axes.axvspan(-0.5, 11.5, color=PALE)
            axes.plot(rows, color=COLORS[0])
            ticks = np.arange(0, len(own), 12 * (1 + (len(own) - 1) // 36))
            axes.set_xticks(ticks, own["month"].iloc[ticks])
            axes.set(title=capital(str(name)), ylim=(0, 1.1 * np.fmax.reduce(rows, initial=1)))
            axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        return canvas.figure(
            "Rows a month in each feed",
            caption="For everyone in the records. The gray part is the year before monitoring. A sudden step suggests "
            "a change in the data, and not in the patients.",
            alt="The number of rows in each month, for each feed. feeds.csv has the figures.",
        )


def _feeds_table(changes: pd.DataFrame) -> Table:
    columns = [
        Column("feed", "Feed"),
        Column(BEFORE, "The year before", formats.count),
        Column(RECENT, f"The last {FEED_MONTHS} months", formats.count),
    ]
    note = "Rows in bold have fallen by a fifth, or risen by a quarter."
    return Table(
        "Mean rows a month", changes.assign(feed=changes["feed"].map(capital)), columns, note=note, strong="moved"
    )


def _model(result: Monitoring) -> list[Block]:
    model = result.model
    blocks: list[Block] = [Facts([(model.name, describe(model))])]
    if ignores_death(model):
        blocks.append(
            "Its hazard is tested among the living, so these checks don’t show what its neglect of death costs."
        )
    if model.failures:
        blocks.append(Callout("Where it failed when it was made", list(map(str, model.failures)), "warning"))
    return blocks
