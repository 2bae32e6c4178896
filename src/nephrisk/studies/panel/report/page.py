"""The order of the report, and its first page."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from nephrisk.evaluation.checks import NOT_JUDGED
from nephrisk.model import outcome_label
from nephrisk.report import Block, Column, Page, Paragraph, Section, Table, calibration, formats
from nephrisk.report.baseline import baseline_table
from nephrisk.report.summary import first_page
from nephrisk.report.targets import rows
from nephrisk.studies.panel.comparators import PANEL
from nephrisk.studies.panel.findings import WHERE, comparisons, in_sentence
from nephrisk.studies.panel.left_out import reason_words, sentences
from nephrisk.studies.panel.report import performance, selection, trial
from nephrisk.studies.panel.report.performance import EVENTS, PEOPLE, SAMPLES, titled
from nephrisk.studies.panel.results import EXTERNAL_FILE, HELD_OUT, OWN_FILE, TRAINING, Panel
from nephrisk.words import capital, listed, years

CHARACTERISTICS_SHOWN = 30
BLANKS_SHOWN = 15


def panel_report(panel: Panel) -> Page:
    (outcome,), (horizon,) = panel.model.outcomes, panel.model.horizons
    opening = [
        Paragraph(_made(panel), lead="What was made."),
        Paragraph(panel.model.population.description, lead="Who it is for."),
        Paragraph(" ".join(_accuracy(panel)), lead="How it tested."),
    ]
    if panel.cuts:
        held_out = rows(panel.table("tiers"), sample=HELD_OUT)
        table = performance.tier_table(panel, held_out, "The tiers in the held-out 40%")
    else:
        table = _samples_table(panel)
    summary, findings = first_page(opening, table, panel.failures, panel.gaps, passed=_passed(panel))
    sections = [
        findings,
        Section("The people", _people(panel)),
        Section("How the variables were chosen", selection.selection_blocks(panel)),
        Section("The panel", selection.contribution_blocks(panel)),
        Section("Would another sample choose the same?", selection.stability_blocks(panel)),
        Section("How well it ranks people", performance.ranking_blocks(panel)),
        Section("Cuts and tiers", performance.tier_blocks(panel)),
        Section("Are the risks the right size?", performance.calibration_blocks(panel)),
        Section("Within levels of ACR", performance.group_blocks(panel, "acr_strata", "The score by ACR", "ACR")),
        Section(
            "Other outcomes",
            performance.group_blocks(panel, "secondary_outcomes", "The score and other outcomes", "Outcome"),
        ),
        Section("Treatment", trial.treatment_blocks(panel)),
        Section("Change at one year", trial.change_blocks(panel)),
    ]
    subtitle = f"{capital(outcome_label(outcome))} within {years(horizon)}"
    return Page(
        "A biomarker panel",
        simulated=panel.simulated,
        disclosure=panel.disclosure,
        subtitle=subtitle,
        summary=summary,
        sections=sections,
    )


def summary_lines(panel: Panel) -> list[str]:
    return [_made(panel), *_accuracy(panel), *(f"Fails: {each}" for each in panel.failures), str(panel.disclosure)]


def _passed(panel: Panel) -> str:
    judged = any((each.exact.checks["result"] != NOT_JUDGED).any() for each in panel.evaluations.values())
    sizes = calibration.PASSED if judged else "Too few people were held out to judge the size of the risks."
    return " ".join([*comparisons(panel), sizes])


def _made(panel: Panel) -> str:
    count = panel.disclosure.text(rows(panel.frames["samples"], sample=TRAINING)["people"].item())
    people = f"{count} SIMULATED people" if panel.model.origin.simulated else f"{count} people"
    candidates = len(panel.frames["selection"]) - 1
    labels = [panel.labels[name] for name in panel.variables]
    chosen = f"{len(labels)} chosen: {listed(labels)}" if labels else "none chosen"
    made = f"From {people} and {candidates:,} {'candidates' if candidates > 1 else 'candidate'}, {chosen}."
    left_out = sentences(panel, OWN_FILE), sentences(panel, EXTERNAL_FILE, "in the external cohort, ")
    return " ".join(filter(None, (made, performance.tier_words(panel), *left_out)))


def _accuracy(panel: Panel) -> list[str]:
    lines = []
    for sample, where in WHERE.items():
        found = rows(panel.table("c_statistics"), sample=sample).dropna(subset="estimate").to_dict("records")
        if found and found[0]["model"] == PANEL:
            own, *others = found
            limits = "" if pd.isna(own["lower"]) else f" (95% interval {own['lower']:.3f} to {own['upper']:.3f})"
            compared = "".join(f"; {_beside(row, own['people'])}" for row in others)
            lines.append(f"C-statistic in {where}: {own['estimate']:.3f}{limits}{compared}.")
    if panel.bootstraps and pd.notna(corrected := rows(panel.table("bootstrap"), metric="auc")["corrected"].item()):
        lines.append(f"In training, corrected for the selection: {corrected:.3f}.")
    return lines or ["No C-statistic can be given for the held-out people."]


def _beside(row: Mapping[Hashable, Any], people: int) -> str:
    """A comparator that some people lack can't be set against the panel's figure for everyone."""
    words = f"{in_sentence(row['model']).removeprefix('the ')} {row['estimate']:.3f}"
    return (
        words
        if row["people"] == people
        else f"{words} against the panel’s {row['estimate'] + row['gain']:.3f} in the same people"
    )


def _samples_table(panel: Panel) -> Table:
    return Table(
        "The samples",
        titled(panel.table("samples")),
        [Column("sample", "Sample"), PEOPLE, EVENTS, Column("hosmer_lemeshow_p", "Hosmer–Lemeshow P", formats.p_value)],
        note="Events are counted to the horizon. A small P shows that the model’s risks fit poorly. Where follow-up "
        "ends early, people are weighted for it and not dropped, and this test is approximate.",
        why="note",
    )


def _outcomes_table(panel: Panel) -> Table:
    frame = panel.table("left_out_outcomes")
    observed = performance.estimate_column("Observed risk (95% interval)", formats.percent)
    return Table(
        "The outcomes of those included and those left out",
        frame.assign(sample=frame["sample"].map(capital)),
        [Column("group", "Group"), PEOPLE, EVENTS, observed, Column("p_value", "Log-rank P", formats.p_value)],
        note="Only people whose outcome is known are counted.",
        group="sample",
        why="note",
    )


def _blank_blocks(panel: Panel) -> list[Block]:
    if (blanks := panel.table("blanks")).empty:
        return []
    shown = blanks[(blanks.index < BLANKS_SHOWN) | (blanks["in_panel"] == "yes")]
    note = (
        "These people were kept. A blank counts as the training people’s median, or commonest level. For a variable "
        "in the panel, the LASSO may also give the blank a weight of its own."
    )
    if len(shown) < len(blanks):
        note += f" blanks.csv has all {len(blanks):,} variables."
    columns = [Column("variable", "Variable"), PEOPLE, Column("in_panel", "In the panel")]
    frame = shown.assign(variable=shown["variable"].map(panel.labels))
    return [Table("Blanks among the training people", frame, columns, note=note, why="note")]


def _people(panel: Panel) -> list[Block]:
    blocks: list[Block] = [_samples_table(panel)]
    if len(left_out := panel.table("left_out")):
        note = "Someone may be counted under several reasons."
        columns = [Column("reason", "Reason"), PEOPLE]
        reasons = [reason_words(reason, panel.labels) for reason in left_out["reason"]]
        frame = left_out.assign(sample=left_out["sample"].map(capital), reason=reasons)
        blocks.append(Table("Who was left out", frame, columns, note=note, group="sample", why="note"))
        blocks.append(_outcomes_table(panel))
    blocks += _blank_blocks(panel)
    titles = {name.replace(" ", "_"): f"At entry, by outcome: {title.lower()}" for name, title in SAMPLES.items()}
    inputs = [each.variable.heading for each in panel.model.inputs]
    for name, title in (titles | {"left_out": "At entry: those included and those left out"}).items():
        if f"baseline_{name}" in panel.frames:
            baseline = panel.table(f"baseline_{name}")
            labels = baseline["characteristic"]
            shown = labels.isin(labels.unique()[:CHARACTERISTICS_SHOWN]) | labels.isin(inputs)
            note = "" if shown.all() else f"baseline_{name}.csv has every candidate."
            if panel.censored and name in titles:
                note = f"“Without” includes people whose follow-up ended early. {note}"
            blocks.append(baseline_table(baseline[shown], title, note))
    return blocks
