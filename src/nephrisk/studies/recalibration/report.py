"""The report of a Model recalibrated to a local cohort."""

from nephrisk.evaluation.results import EVERYONE
from nephrisk.report import accuracy, calibration, coverage, formats
from nephrisk.report.blocks import Block, Bullets, Facts, Page, Paragraph, Section
from nephrisk.report.evaluation import describe, evaluation_sections
from nephrisk.report.findings import unscored, weak_checks
from nephrisk.report.summary import first_page, purpose
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import headed, labelled, rows, targets
from nephrisk.studies.recalibration.study import Recalibrated
from nephrisk.words import years

_LIFTED = (
    "The original was trained at entry, for people within a year of their index date. It was tested and rescaled here "
    "on later days too, so the new model gives risks on any day, within the same limits of eGFR."
)
_OF_RISKS = "With f(risk) = ln(−ln(1 − risk)), f(new risk) = intercept + slope × f(unrecalibrated risk)."
_OF_HAZARDS = "In the period up to each horizon, ln(new hazard) = intercept + slope × ln(unrecalibrated hazard)."


def recalibration_report(result: Recalibrated) -> Page:
    model, original, evaluation = result.model, result.original, result.evaluation.published
    is_lifted = model.population.study != original.population.study
    size = f"{evaluation.disclosure.text(result.people)} people" if evaluation.scope else evaluation.size_text
    opening: list[Block] = [
        Paragraph(
            f"The risks of {original.name} were rescaled to fit this cohort of {size}, giving "
            f"{model.name}. {purpose(model)} Every result for it comes from people whom the rescaling had not seen. "
            + (evaluation.scope or "If the original was trained on any of them, the results flatter it."),
            lead="What was done.",
        ),
        Paragraph(f"{model.population.description} {_LIFTED if is_lifted else ''}".strip(), lead="Who it is for."),
        Paragraph("", lead="Does it help?"),
        Bullets(result.verdicts),
        coverage.who_was_left_out(evaluation),
        coverage.what_was_checked(evaluation, evaluation.models[:1]),
    ]
    metrics = rows(evaluation.metrics, group=EVERYONE)
    table, brief = (accuracy.headline_table(metrics, "Accuracy after and before", brief=each) for each in (False, True))
    gaps = [*unscored(evaluation), *weak_checks(evaluation), *coverage.unchecked_columns(evaluation)]
    simulated = evaluation.simulated or model.origin.simulated or original.origin.simulated
    summary, findings = first_page(
        opening, table, result.failures, gaps, passed=calibration.PASSED, brief=brief, simulated=simulated
    )
    return Page(
        "Recalibration of a risk model",
        simulated=simulated,
        disclosure=evaluation.disclosure,
        subtitle=f"{original.name}, fitted to {size}",
        summary=summary,
        sections=[
            findings,
            Section("What changed", _changes(result)),
            *evaluation_sections(result.evaluation),
        ],
    )


def _changes(result: Recalibrated) -> list[Block]:
    tables = result.tables()
    gain, coefficients = rows(tables["gain"], metric="ipa"), tables["coefficients"]
    return [
        Facts([(result.original.name, describe(result.original))]),
        "Recalibration changes the size of the risks. It can’t correct a model that puts people in the wrong order, or "
        "that is too high in one group and too low in another. "
        "Patients’ intervals, if the original has them, are kept, and widened by the recalibration’s own uncertainty.",
        Table(
            "The rescaling",
            labelled(coefficients),
            [
                Column("horizon", "Horizon", years),
                Column("intercept", "Intercept", formats.decimal),
                Column("slope", "Slope", formats.decimal),
                *([Column("note", "Note")] if coefficients["note"].any() else []),
            ],
            note=f"{_OF_HAZARDS if result.model.parts[0].hazards else _OF_RISKS} "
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
