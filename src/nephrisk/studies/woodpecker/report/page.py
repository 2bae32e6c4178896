"""The order of the report, its first page, and the tests against outcomes."""

import pandas as pd

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.evaluation.results import EVERYONE
from nephrisk.model import outcome_label
from nephrisk.report import (
    Block,
    Bullets,
    Callout,
    Column,
    Page,
    Paragraph,
    Section,
    Signature,
    Table,
    accuracy,
    calibration,
    formats,
)
from nephrisk.report.findings import unscored, weak_checks
from nephrisk.report.people import people_blocks
from nephrisk.report.summary import first_page, purpose
from nephrisk.report.targets import rows
from nephrisk.studies.woodpecker.adapting import MATCHED
from nephrisk.studies.woodpecker.report import score
from nephrisk.studies.woodpecker.results import Woodpecker
from nephrisk.studies.woodpecker.testing import PUBLISHED
from nephrisk.words import capital, years

ASSUMPTIONS = (
    Paragraph("Their people, outcome and follow-up are like each other’s, and like yours.", lead="The studies fit."),
    Paragraph(
        "Ratios from different studies are multiplied as if each had been adjusted for all the others. Where two "
        "predictors overlap, as age and illness do, the score counts some risk twice and spreads people too widely.",
        lead="The predictors act separately.",
    ),
    Paragraph("Each unit or step multiplies the risk by the same amount, up to its cap.", lead="Effects are even."),
    Paragraph("That is nearly so only while the event is rare.", lead="Hazard ratios and odds ratios are alike."),
    Paragraph(
        "It is the share of these same people who have the event by the horizon. Every risk moves with it.",
        lead="The rate is right.",
    ),
    Paragraph(
        "They leave out the uncertainty of the ratios and of the rate, and say nothing of what treatment would do.",
        lead="Risks have no intervals.",
    ),
)


def woodpecker_report(result: Woodpecker) -> Page:
    model, adaptation, evaluation = result.model, result.adaptation, result.evaluation
    summary, findings = _first_page(result)
    outcome = outcome_label(adaptation.score.specification.outcome)
    return Page(
        "A risk score from published studies",
        simulated=model.origin.simulated,
        disclosure=result.disclosure,
        subtitle=f"{model.name}: {outcome} within {years(adaptation.horizon)}",
        summary=summary,
        sections=[
            findings,
            Section("The score, by hand", [score.points_table(result), score.lookup_table(result)]),
            Section("Who gets points", score.with_points_blocks(result)),
            Section("Sources", score.source_blocks(result)),
            Section("What the method assumes", [Bullets(ASSUMPTIONS)]),
            Section("From points to risk", [score.curves_figure(result), *score.expression_blocks(result)]),
            Section("Who could not be scored", score.left_out_blocks(result)),
            *(_tests(result, evaluation) if evaluation else ()),
        ],
    )


def summary_lines(result: Woodpecker) -> list[str]:
    """For the screen."""
    rate = f"{result.adaptation.horizon:g}-year rate of {result.adaptation.rate:.2%}"
    lines = [f"Adapted to a {rate}, by the {result.expression} expression.", _means(result)]
    if result.assessment:
        lines += [
            f"{row.ranking}: AUC {row.auc:.3f}" for row in result.published["auc"].dropna(subset="auc").itertuples()
        ]
    else:
        lines.append("Not tested: there are no outcomes to test it on.")
    lines += [f"Fails: {failure}" for failure in result.failures]
    return [*lines, str(result.disclosure)] if result.patients else lines


def _means(result: Woodpecker) -> str:
    score = f"mean score is {result.adaptation.mean_score:.2f}"
    if result.patients is None:
        return f"The {score}."
    who = "SIMULATED patients" if result.model.origin.simulated else "patients"
    risk = rows(result.published["mean_risks"], expression=result.expression)["mean_risk"].item()
    means = f"the {score} and the mean risk {formats.percent(risk)}" if pd.notna(risk) else "the means are hidden"
    return f"Among {result.disclosure.text(len(result.patients.points))} {who}, {means}."


def _first_page(result: Woodpecker) -> tuple[list[Block], Section]:
    model, adaptation, evaluation = result.model, result.adaptation, result.evaluation
    opening: list[Block] = [
        Paragraph(f"{purpose(model)} Its weights are published ratios; none was fitted here.", lead="What it is."),
        Paragraph(model.population.description, lead="Who it is for."),
        Paragraph(
            f"It was given a rate of {formats.threshold(adaptation.rate)} within {years(adaptation.horizon)}, "
            f"and uses the {result.expression} expression. {_means(result)}",
            lead="How it was adapted.",
        ),
    ]
    gaps = []
    if result.expression not in (MATCHED, "linear"):
        gaps.append(
            "This expression gives the rate to someone with the mean score, which usually makes the average risk too "
            "high. Adapting to a file of patients, with the default expression, corrects that."
        )
    if result.patients and result.patients.left_out:
        gaps.append("Some people could not be scored. If they differ from the rest, the rate may not suit the rest.")
    if evaluation is None:
        untested = "The score has not been tested on this population: there were no outcomes to test it on."
        if result.failures:
            opening.append(Callout("Where it fails", result.failures, "warning"))
        return [*opening, Callout("What was not checked", [untested, *gaps], "warning"), Signature()], Section("", [])
    if len(evaluation.models) > 1:
        opening.append(f"Below, {evaluation.models[1]} is the same score with its published constants, for comparison.")
    gaps = [*unscored(evaluation), *weak_checks(evaluation), *gaps]
    gaps.append(
        "If the rate came from these same people, agreement on average is no test. See the results by score and stage."
    )
    headline = accuracy.headline_table(rows(evaluation.metrics, group=EVERYONE), "Accuracy")
    return first_page(opening, headline, result.failures, gaps, passed=calibration.PASSED)


def _tests(result: Woodpecker, evaluation: PublishedEvaluation) -> list[Section]:
    areas = Table(
        "The score against single predictors",
        result.published["auc"],
        [
            Column("ranking", "People ranked by"),
            Column("auc", "AUC", formats.decimal, interval=("lower", "upper")),
            Column("gain", "The score’s gain", formats.fixed(3, signed=True), interval=("gain_lower", "gain_upper")),
        ],
        note="Each predictor has the origin and cap that it has in the score.",
        why="note",
    )
    bands = result.published["bands"]
    predicted = [name for name in (*result.adaptation.expressions, PUBLISHED) if name in bands]
    by_band = Table(
        "Observed and predicted risk, by score and stage",
        bands.assign(group=bands["group"].map(accuracy.group_label).str.replace(":", "")),
        [
            Column("score", "Score"),
            Column("people", "People", formats.count),
            Column("observed", "Observed", formats.percent, interval=("lower", "upper")),
            *(Column(name, capital(name), formats.percent) for name in predicted),
        ],
        note=f"Each expression’s column is its mean predicted risk; the model uses the {result.expression} one."
        + (" “Published” is the score with its authors’ constants." if PUBLISHED in bands else ""),
        group="group",
        why="note",
    )
    checks = calibration.checks_blocks(evaluation, result.model.name, "Calibration in subgroups")
    return [
        Section("The people it was tested on", people_blocks(evaluation)),
        Section("Accuracy", [accuracy.GLOSSARY, accuracy.metrics_table(evaluation), areas]),
        Section("Are the risks the right size?", [by_band, *checks]),
    ]
