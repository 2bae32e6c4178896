"""The order of the report, and its first page."""

import pandas as pd

from nephrisk.model import outcome_label
from nephrisk.report import Block, Column, Page, Paragraph, Section, Table, formats
from nephrisk.report.baseline import baseline_table
from nephrisk.report.summary import first_page
from nephrisk.report.targets import rows
from nephrisk.studies.panel.comparators import PANEL
from nephrisk.studies.panel.findings import WHERE, reason_words
from nephrisk.studies.panel.report import performance, selection, trial
from nephrisk.studies.panel.report.common import EVENTS, PEOPLE, SAMPLES, titled
from nephrisk.studies.panel.results import HELD_OUT, Panel
from nephrisk.words import capital, listed, years

CHARACTERISTICS_SHOWN = 30
PASSED = "Wherever it could be checked, the panel beat its rivals and gave risks of the right size."


def panel_report(panel: Panel) -> Page:
    (outcome,), (horizon,) = panel.model.outcomes, panel.model.horizons
    opening = [
        Paragraph(_made(panel), lead="What was made."),
        Paragraph(panel.model.population.description, lead="Who it is for."),
        Paragraph(" ".join(_accuracy(panel)), lead="How it tested."),
        *[Paragraph(" ".join(panel.missed_targets), lead="Targets missed.")] * bool(panel.missed_targets),
    ]
    if panel.cuts and "tiers" in panel.frames:
        table = performance.tier_table(
            panel, rows(panel.frames["tiers"], sample=HELD_OUT), "The tiers in the held-out 40%"
        )
    else:
        table = _samples_table(panel)
    summary, findings = first_page(opening, table, panel.failures, panel.gaps, passed=PASSED)
    secondary = panel.frames.get("secondary_outcomes")
    if secondary is not None:
        secondary = secondary.assign(group=[capital(outcome_label(name)) for name in secondary["group"]])
    sections = [
        findings,
        Section("The people", _people(panel)),
        Section("How the variables were chosen", selection.selection_blocks(panel)),
        Section("The panel", selection.contribution_blocks(panel)),
        Section("Would another sample choose the same?", selection.stability_blocks(panel)),
        Section("How well it ranks people", performance.ranking_blocks(panel)),
        Section("Cuts and tiers", performance.tier_blocks(panel)),
        Section("Are the risks the right size?", performance.calibration_blocks(panel)),
        Section(
            "Within levels of ACR", performance.group_blocks(panel.frames.get("acr_strata"), "The score by ACR", "ACR")
        ),
        Section("Other outcomes", performance.group_blocks(secondary, "The score and other outcomes", "Outcome")),
        Section("Treatment", trial.treatment_blocks(panel)),
        Section("Change at one year", trial.change_blocks(panel)),
    ]
    subtitle = f"{capital(outcome_label(outcome))} within {years(horizon)}"
    return Page("A biomarker panel", simulated=panel.simulated, subtitle=subtitle, summary=summary, sections=sections)


def summary_lines(panel: Panel) -> list[str]:
    return [
        _made(panel),
        *_accuracy(panel),
        *panel.missed_targets,
        *(f"Fails: {failure}" for failure in panel.failures),
    ]


def _made(panel: Panel) -> str:
    people = f"{panel.model.origin.people:,} {'SIMULATED ' * panel.model.origin.simulated}people"
    candidates = len(panel.frames["selection"]) - 1
    labels = [panel.labels[name] for name in panel.variables]
    chosen = f"{len(labels)} chosen: {listed(labels)}" if labels else "none chosen"
    made = f"From {people} and {candidates:,} candidate{'s' * (candidates > 1)}, {chosen}."
    return " ".join(filter(None, (made, performance.tier_words(panel), panel.left_out)))


def _accuracy(panel: Panel) -> list[str]:
    sentences = []
    for sample, where in WHERE.items():
        found = rows(panel.frames["c_statistics"], sample=sample).dropna(subset="estimate").to_dict("records")
        if found and found[0]["model"] == PANEL:
            own, *others = found
            limits = "" if pd.isna(own["lower"]) else f" (95% interval {own['lower']:.3f} to {own['upper']:.3f})"
            rivals = "".join(f"; {row['model']} {row['estimate']:.3f}" for row in others)
            sentences.append(f"C-statistic in {where}: {own['estimate']:.3f}{limits}{rivals}.")
    if "bootstrap" in panel.frames:
        (corrected,) = rows(panel.frames["bootstrap"], metric="auc")["corrected"]
        sentences.append(f"In training, corrected for the selection: {corrected:.3f}.")
    return sentences or ["It could not be tested on the held-out people."]


def _samples_table(panel: Panel) -> Table:
    return Table(
        "The samples",
        titled(panel.frames["samples"]),
        [Column("sample", "Sample"), PEOPLE, EVENTS, Column("hosmer_lemeshow_p", "Hosmer–Lemeshow P", formats.p_value)],
        note="Events are counted to the horizon. A small P shows that the model’s risks fit poorly. Where follow-up "
        "ends early, people are weighted for it and not dropped, and this test is approximate.",
        why="note",
    )


def _people(panel: Panel) -> list[Block]:
    blocks: list[Block] = [_samples_table(panel)]
    if len(left_out := panel.frames["left_out"]):
        note = "Where there are several reasons, someone may be counted under more than one, and counts are rounded."
        columns = [Column("reason", "Reason"), PEOPLE]
        reasons = [reason_words(reason, panel.labels) for reason in left_out["reason"]]
        frame = left_out.assign(sample=left_out["sample"].map(capital), reason=reasons)
        blocks.append(Table("Who was left out", frame, columns, note=note, group="sample", why="note"))
    titles = {name.replace(" ", "_"): f"At entry, by outcome: {title.lower()}" for name, title in SAMPLES.items()}
    inputs = [", ".join(filter(None, (each.label, each.unit))) for each in panel.model.inputs]
    for name, title in (titles | {"left_out": "At entry: those included and those left out"}).items():
        if (baseline := panel.frames.get(f"baseline_{name}")) is not None:
            labels = baseline["characteristic"]
            shown = labels.isin(labels.unique()[:CHARACTERISTICS_SHOWN]) | labels.isin(inputs)
            note = "“Without” includes people whose follow-up ended early. " * (panel.censored and name in titles)
            note += f"baseline_{name}.csv has every candidate." * (not shown.all())
            blocks.append(baseline_table(baseline[shown], title, note))
    return blocks
