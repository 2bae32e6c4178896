"""The report's first page and its sections."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
from pydantic import JsonValue

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.evaluation.results import EVERYONE
from nephrisk.report import Block, Bullets, Code, Page, Paragraph, Section, accuracy, calibration
from nephrisk.report.baseline import baseline_table
from nephrisk.report.decisions import decision_blocks
from nephrisk.report.findings import weak_checks
from nephrisk.report.repeat import Run
from nephrisk.report.summary import first_page
from nephrisk.report.targets import rows
from nephrisk.studies.hyperkalemia.analysis import Analysis
from nephrisk.studies.hyperkalemia.cohort.page import account_section, flow_blocks, flow_text
from nephrisk.studies.hyperkalemia.predictors import STAGE, TESTED
from nephrisk.studies.hyperkalemia.report import ranking, regression
from nephrisk.words import capital, listed

_LIMITS = (
    "Hyperkalemia is mostly found by a blood test, so the model partly predicts who will be tested. Members with no "
    "potassium result may look safer than they are. The list flags them.",
    "Members had to be alive and enrolled to the end of the prediction year, and not in hospice. That leaves out those "
    "who died in it, also of hyperkalemia, so the risks are those of survivors.",
    "Claims record billing, not health. A dispensed drug may not be taken, one bought over the counter is not seen, "
    "and a damaged blood sample can give a falsely high potassium.",
    "A high risk is a reason to check potassium, not to stop a RAAS inhibitor.",
    "Apart from Charlson’s, the code lists are nephrisk’s own, and have not been validated.",
)


def hyperkalemia_report(analysis: Analysis) -> Page:
    members, model, tested, results = analysis.members, analysis.model, analysis.tested, analysis.published
    disclosure, (summary, findings) = analysis.disclosure, _summary(analysis)
    baselines = [
        baseline_table(own, f"{group} in {members.study.baseline_year}, by the next year’s outcome")
        for group, own in results["baseline"].groupby("section", sort=False)
    ]
    sections = [
        findings,
        Section("The members", [*flow_blocks(members, disclosure), *baselines]),
        Section(
            "The model", [*regression.odds_ratio_blocks(results["odds_ratios"]), regression.fit_table(results["fit"])]
        ),
        Section("How the predictors were chosen", regression.selection_blocks(analysis)),
        Section("Which data matter", ranking.nine_models_blocks(results["models"], results["roc"])),
        Section("Other methods", ranking.comparator_blocks(results["models"], results["roc"])),
        Section(
            "Are the risks the right size?",
            [
                *calibration.tenths_figure(tested, model.name, "Calibration by tenths of risk"),
                *calibration.smooth_figure(tested),
            ],
        ),
        Section(
            "Would working down the list help?",
            [*ranking.gains_blocks(results["gains"]), *decision_blocks(tested, [model.name])],
        ),
        Section("Tested and untested members, and other subgroups", _subgroups(tested)),
        Section("What the results leave out", [Bullets(_LIMITS)]),
        account_section(members, disclosure),
        Section("How to use the model", _commands(model.origin.settings)),
    ]
    facts = [f"{capital(disclosure.text(len(members.table)))} members", model.origin.period, model.origin.source]
    return Page(
        "A risk model for hyperkalemia",
        simulated=members.simulated,
        disclosure=disclosure,
        subtitle=" · ".join(filter(None, facts)),
        summary=summary,
        sections=sections,
    )


def summary_text(analysis: Analysis) -> str:
    """For the screen."""
    area = rows(analysis.tested.metrics, metric="auc", group=EVERYONE).iloc[0]  # as in the report's first table
    figure = area["note"] if pd.isna(area["estimate"]) else f"{area['estimate']:.3f}"
    if pd.notna(area["lower"]):
        figure += f" ({area['lower']:.3f} to {area['upper']:.3f})"
    kept, who = analysis.kept, "SIMULATED members" if analysis.members.simulated else "members"
    lines = [
        flow_text(analysis.members, analysis.disclosure),
        _events(analysis),
        f"Kept {len(kept)} of {len(analysis.results['screening'])} predictors: {', '.join(kept) or 'intercept only'}.",
        f"AUROC on the held-out half of these {who}: {figure}.",
        ranking.gain_sentence(analysis.published["gains"]),
        *(f"Fails: {failure}" for failure in analysis.failures),
    ]
    return "\n".join(filter(None, lines))


def _events(analysis: Analysis) -> str:
    people, events = (
        analysis.disclosure.text(analysis.results["outcomes"][name].item()) for name in ("people", "events")
    )
    if pd.notna(risk := analysis.published["outcomes"]["observed"].item()):
        events += f" ({risk:.2%})" if risk < 0.1 else f" ({risk:.1%})"
    return f"Of {people} members, {events} had hyperkalemia in {analysis.members.study.baseline_year + 1}."


def _summary(analysis: Analysis) -> tuple[list[Block], Section]:
    kept, tested = len(analysis.kept), analysis.tested
    used = f", from {kept} {'predictors' if kept > 1 else 'predictor'} in their claims" if kept else ""
    opening = [
        Paragraph(
            f"{analysis.model.population.description} It gives their risk of hyperkalemia in the next year{used}.",
            lead="Who it is for.",
        ),
        Paragraph(
            f"{_events(analysis)} The model learned from one half, and was tested on the other. "
            + ranking.gain_sentence(analysis.published["gains"]),
            lead="What it finds.",
        ),
        Paragraph(_untested(analysis), lead="Whom it can miss."),
    ]
    gaps = [*analysis.members.cautions, *weak_checks(tested)]
    gaps.append("The model was not tested on another year, or in another plan.")
    table = accuracy.headline_table(rows(tested.metrics, group=EVERYONE), "Accuracy in the held-out half")
    return first_page(opening, table, analysis.failures, gaps, passed=calibration.PASSED)


def _subgroups(tested: PublishedEvaluation) -> list[Block]:
    def labeled(frame: pd.DataFrame) -> pd.DataFrame:
        labels = {f"^{each.name}": each.label for each in (STAGE, TESTED)}
        return frame.assign(group=frame["group"].replace(labels, regex=True))

    tested = replace(tested, checks=labeled(tested.checks), metrics=labeled(tested.metrics))
    return [
        *calibration.checks_blocks(tested, tested.models[0], "Calibration in subgroups"),
        *accuracy.group_metrics_tables(tested, tested.models[0], "Accuracy in subgroups"),
    ]


def _untested(analysis: Analysis) -> str:
    areas = rows(analysis.tested.metrics, metric="auc").dropna(subset="estimate").set_index("group")["estimate"]
    groups = {"with one": f"{TESTED.name}: yes", "without": f"{TESTED.name}: no"}
    found = [f"{areas[group]:.2f} in those {words}" for words, group in groups.items() if group in areas]
    by_test = f" The AUC was {listed(found)}." if found else ""
    return (
        f"Members with no potassium result may look safer than they are.{by_test}"
        " Those who died in the prediction year were left out, so the risks are those of survivors."
    )


def _commands(settings: Mapping[str, JsonValue]) -> list[Block]:
    reading = {name: value for name, value in settings.items() if name not in ("baseline-year", "seed")}
    cohort = Run(["cohort", "RECORDS"], {"study": "hyperkalemia", **reading})
    return [
        "To list current members, from the last whole year:",
        Code(
            f"{cohort} --baseline-year YEAR --features-only --out members.csv\n"
            "nephrisk predict members.csv --model DIR/model.nephrisk --out list.csv"
        ),
        "To test the model on a later year, or in another plan:",
        Code(
            f"{cohort} --baseline-year YEAR --out later.csv\n"
            f"nephrisk evaluate later.csv --model DIR/model.nephrisk --by {TESTED.name} --out test"
        ),
    ]
