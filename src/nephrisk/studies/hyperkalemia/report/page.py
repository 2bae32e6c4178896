"""The report's first page and its sections."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
from pydantic import JsonValue

from nephrisk.evaluation.results import EVERYONE, Evaluation
from nephrisk.report import Block, Bullets, Code, Page, Paragraph, Section, accuracy, calibration
from nephrisk.report.baseline import baseline_table
from nephrisk.report.decisions import decision_blocks
from nephrisk.report.findings import useless, weak_checks
from nephrisk.report.repeat import Run
from nephrisk.report.summary import first_page
from nephrisk.report.targets import rows
from nephrisk.stats.design import EVENTS_PER_TERM
from nephrisk.studies.hyperkalemia.analysis import Analysis
from nephrisk.studies.hyperkalemia.cohort.page import account_section, flow_blocks, flow_text
from nephrisk.studies.hyperkalemia.comparators import COMPARATORS
from nephrisk.studies.hyperkalemia.predictors import OUTCOME, STAGE, TESTED
from nephrisk.studies.hyperkalemia.report import ranking, regression
from nephrisk.words import listed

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
    members, model, tested, results = analysis.members, analysis.model, analysis.evaluation, analysis.results
    summary, findings = _summary(analysis)
    baselines = [
        baseline_table(own, f"{group} in {members.study.baseline_year}, by the next year’s outcome")
        for group, own in results["baseline"].groupby("section", sort=False)
    ]
    sections = [
        findings,
        Section("The members", [*flow_blocks(members), *baselines]),
        Section(
            "The model", [*regression.odds_ratio_blocks(results["odds_ratios"]), regression.fit_table(results["fit"])]
        ),
        Section("How the predictors were chosen", regression.selection_blocks(results["screening"], results["steps"])),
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
        account_section(members),
        Section("How to use the model", _commands(model.origin.settings)),
    ]
    facts = [f"{len(members.table):,} members", model.origin.period, model.origin.source]
    return Page(
        "A risk model for hyperkalemia",
        simulated=members.simulated,
        subtitle=" · ".join(filter(None, facts)),
        summary=summary,
        sections=sections,
    )


def summary_text(analysis: Analysis) -> str:
    """For the screen."""
    outcome, results = analysis.members.table[OUTCOME], analysis.results
    area = rows(analysis.evaluation.metrics, metric="auc", group=EVERYONE).iloc[0]  # as in the report's first table
    kept = results["odds_ratios"]["predictor"].iloc[1:].unique()
    lines = [
        flow_text(analysis.members),
        f"{outcome.sum():,} ({outcome.mean():.2%}) had hyperkalemia.",
        f"Kept {len(kept)} of {len(results['screening'])} predictors: {', '.join(kept) or 'intercept only'}.",
        f"AUROC on the held-out half of these {'SIMULATED ' * analysis.members.simulated}members: "
        f"{area['estimate']:.3f}" + f" ({area['lower']:.3f} to {area['upper']:.3f})" * pd.notna(area["lower"]) + ".",
        ranking.gain_sentence(results["gains"]),
        *(f"Fails: {failure}" for failure in analysis.failures),
    ]
    return "\n".join(filter(None, lines))


def _summary(analysis: Analysis) -> tuple[list[Block], Section]:
    members, model, tested, results = analysis.members, analysis.model, analysis.evaluation, analysis.results
    outcome, year = members.table[OUTCOME], members.study.baseline_year + 1
    kept = results["odds_ratios"]["predictor"].iloc[1:].nunique()
    used = f", from {kept} predictor{'s' * (kept > 1)} in their claims" * bool(kept)
    opening = [
        Paragraph(
            f"{model.population.description} It gives their risk of hyperkalemia in the next year{used}.",
            lead="Who it is for.",
        ),
        Paragraph(
            f"Of {len(outcome):,} members, {outcome.sum():,} ({outcome.mean():.2%}) had hyperkalemia in {year}. The "
            f"model learned from one half, and was tested on the other. {ranking.gain_sentence(results['gains'])}",
            lead="What it finds.",
        ),
        Paragraph(_untested(analysis), lead="Whom it can miss."),
    ]
    others = results["models"][results["models"]["model"].isin(COMPARATORS)]
    failures = [*analysis.failures, *useless(tested, model.name)]
    failures += [
        f"Another method ranked members better ({row['model']}), by {row['difference']:.3f} in AUC."
        for row in others[others["difference_lower"] > 0].to_dict("records")
    ]
    if outcome[~analysis.held_out].sum() < EVENTS_PER_TERM * (len(results["odds_ratios"]) - 1):
        failures.append(f"There were fewer than {EVENTS_PER_TERM} events for each term, so the model is unreliable.")
    gaps = [*members.cautions, *filter(None, [analysis.separation]), *weak_checks(tested)]
    gaps += ["The model was not tested on another year, or in another plan."]
    table = accuracy.headline_table(rows(tested.metrics, group=EVERYONE), "Accuracy in the held-out half")
    return first_page(opening, table, failures, gaps, passed=calibration.PASSED)


def _subgroups(tested: Evaluation) -> list[Block]:
    def labelled(frame: pd.DataFrame) -> pd.DataFrame:
        labels = {f"^{each.name}": each.label for each in (STAGE, TESTED)}
        return frame.assign(group=frame["group"].replace(labels, regex=True))

    tested = replace(tested, checks=labelled(tested.checks), metrics=labelled(tested.metrics))
    return [
        *calibration.checks_blocks(tested, tested.models[0], "Calibration in subgroups"),
        *accuracy.group_metrics_tables(tested, tested.models[0], "Accuracy in subgroups"),
    ]


def _untested(analysis: Analysis) -> str:
    areas = rows(analysis.evaluation.metrics, metric="auc").dropna(subset="estimate").set_index("group")["estimate"]
    groups = {"with one": f"{TESTED.name}: yes", "without": f"{TESTED.name}: no"}
    found = [f"{areas[group]:.2f} in those {words}" for words, group in groups.items() if group in areas]
    return (
        "Members with no potassium result may look safer than they are."
        + f" The AUC was {listed(found)}." * bool(found)
        + " Those who died in the prediction year were left out, so the risks are those of survivors."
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
