"""The report of a Model recalibrated to a local cohort."""

from nephrisk.evaluation.results import EVERYONE, Recalibrated
from nephrisk.model import outcome_label
from nephrisk.report import accuracy, calibration, formats
from nephrisk.report.blocks import Block, Bullets, Facts, Page, Paragraph, Section
from nephrisk.report.evaluation import describe, evaluation_sections, gaps
from nephrisk.report.html import render
from nephrisk.report.summary import first_page, purpose, settings_facts
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import headed, rows, targets


def recalibration_report(result: Recalibrated) -> str:
    model, original, evaluation = result.model, result.original, result.evaluation
    opening: list[Block] = [
        Paragraph(
            f"The risks of {original.name} were rescaled to fit {evaluation.people:,} local people, giving "
            f"{model.name}. {purpose(model)} Every result for it comes from people whom the rescaling had not seen.",
            lead="What was done.",
        ),
        Paragraph("", lead="Does it help?"),
        Bullets(result.verdicts),
        accuracy.headline_table(rows(evaluation.metrics, group=EVERYONE), "Accuracy after and before recalibration"),
    ]
    failures = evaluation.failures[model.name]
    summary, findings = first_page(opening, failures, gaps(evaluation, [model.name]), passed=calibration.PASSED)
    page = Page(
        "Recalibration of a risk model",
        simulated=evaluation.simulated or model.origin.simulated or original.origin.simulated,
        subtitle=f"{original.name}, fitted to {evaluation.people:,} people",
        summary=summary,
        sections=[
            findings,
            Section("What changed", _changes(result)),
            *evaluation_sections(evaluation),
            Section("How to repeat this run", [settings_facts(evaluation.settings)]),
        ],
    )
    return render(page)


def _changes(result: Recalibrated) -> list[Block]:
    coefficients = result.coefficients
    gain = rows(result.gain, metric="ipa")
    intervals = any(outcome.variance for outcome in result.model.outcomes.values())
    return [
        Facts([(result.original.name, describe(result.original))]),
        "Recalibration changes the size of the risks. It can’t correct a model that puts people in the wrong order, or "
        "that is too high in one group and too low in another. "
        + (
            "Patients’ 95% intervals were recomputed."
            if intervals
            else "The new Model gives no intervals for patients."
        ),
        Table(
            "The rescaling",
            coefficients.assign(outcome=[formats.capital(outcome_label(name)) for name in coefficients["outcome"]]),
            [
                Column("horizon", "Horizon", formats.years),
                Column("intercept", "Intercept", formats.decimal),
                Column("slope", "Slope", formats.decimal),
                Column("note", "Note"),
            ],
            note="With f(risk) = ln(−ln(1 − risk)), f(new risk) = intercept + slope × f(unrecalibrated risk). "
            "An intercept of 0 and a slope of 1 change nothing. A slope below 1 means that the risks were too extreme.",
            group="outcome",
        ),
        Table(
            "The gain in IPA, cross-validated",
            headed(gain, targets(gain)),
            [
                Column("target", "Risk of"),
                Column("kept", "Kept as it is", formats.percent),
                Column("recalibrated", "Recalibrated", formats.percent),
                Column("difference", "Gain, in points (95% interval)", formats.points, interval=("lower", "upper")),
            ],
            why="note",
        ),
    ]
