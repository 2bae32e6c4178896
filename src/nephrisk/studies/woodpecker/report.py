"""The report of a score from published ratios, and its summary for the screen."""

from collections.abc import Iterator

import pandas as pd

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.evaluation.results import EVERYONE
from nephrisk.model import outcome_label
from nephrisk.model.description import percent
from nephrisk.report import accuracy, calibration, formats
from nephrisk.report.blocks import Block, Bullets, Callout, Figure, Page, Paragraph, Section, Signature
from nephrisk.report.drawing import GRAY, drawing, line, percent_axis
from nephrisk.report.findings import unscored, weak_checks
from nephrisk.report.people import people_blocks
from nephrisk.report.roc import roc_curves, roc_figure
from nephrisk.report.summary import first_page, purpose
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import rows
from nephrisk.studies.woodpecker.adapting import MATCHED
from nephrisk.studies.woodpecker.band_report import band_blocks
from nephrisk.studies.woodpecker.results import Woodpecker
from nephrisk.words import capital, years

ASSUMPTIONS = (
    Paragraph("Their people, outcome and follow-up are like each other’s, and like yours.", lead="The studies fit."),
    Paragraph(
        "Ratios from different studies are multiplied as if each had been adjusted for all the others. Where two "
        "predictors overlap, as age and illness do, the score counts some risk twice and spreads people too widely.",
        lead="The predictors act separately.",
    ),
    Paragraph("Where one ratio is given, it holds for every unit or step, up to the cap.", lead="Effects are even."),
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
            Section("The score, by hand", [_points_table(result), _lookup_table(result)]),
            Section("Who gets points", _with_points_blocks(result)),
            Section("Sources", _source_blocks(result)),
            Section("What the method assumes", [Bullets(ASSUMPTIONS)]),
            Section("From points to risk", [_curves_figure(result), *_expression_blocks(result)]),
            Section("Who could not be scored", _left_out_blocks(result)),
            *(_tests(result, evaluation) if evaluation else ()),
        ],
    )


def summary_lines(result: Woodpecker) -> list[str]:
    """For the screen."""
    rate = f"{result.adaptation.horizon:g}-year rate of {formats.threshold(result.adaptation.rate)}"
    lines = [f"Adapted to a {rate}, by the {result.expression} expression.", _means(result)]
    if result.assessment:
        lines += [
            f"{row.ranking}: AUC {row.auc:.3f}" for row in result.published["auc"].dropna(subset="auc").itertuples()
        ]
    else:
        lines.append("Not tested: that needs patients with the outcome and its time.")
    lines += [f"Fails: {failure}" for failure in result.failures]
    return [*lines, str(result.disclosure)] if result.patients else lines


def _means(result: Woodpecker) -> str:
    score = f"mean score is {result.adaptation.mean_score:.2f}"
    if result.patients is None:
        adaptation = result.adaptation
        sd = f"{'an assumed' if adaptation.sd_assumed else 'an'} SD of {adaptation.score_sd:.2f}"
        risk = adaptation.mean_risk(result.expression)
        return f"The {score}. With {sd}, the mean risk is about {formats.percent(risk)}."
    who = "SIMULATED patients" if result.model.origin.simulated else "patients"
    risk = rows(result.published["mean_risks"], expression=result.expression)["mean_risk"].item()
    means = f"the {score} and the mean risk {formats.percent(risk)}" if pd.notna(risk) else "the means are hidden"
    return f"Among {result.disclosure.text(len(result.patients.points))} {who}, {means}."


def _first_page(result: Woodpecker) -> tuple[list[Block], Section]:
    model, adaptation, evaluation = result.model, result.adaptation, result.evaluation
    opening: list[Block] = [
        Paragraph(f"{purpose(model)} Its weights were not learned from your patients.", lead="What it is."),
        Paragraph(model.population.description, lead="Who it is for."),
        Paragraph(
            f"It was given a rate of {formats.threshold(adaptation.rate)} within {years(adaptation.horizon)}, "
            f"and uses the {result.expression} expression. {_means(result)}",
            lead="How it was adapted.",
        ),
    ]
    gaps = list(_spread_gaps(result))
    if result.patients and result.patients.left_out:
        gaps.append("Some people could not be scored. If they differ from the rest, the rate may not suit the rest.")
    if evaluation is None:
        untested = "The score has not been tested on this population: that needs the outcome and its time."
        if result.failures:
            opening.append(Callout("Where it fails", result.failures, "warning"))
        return [*opening, Callout("What was not checked", [untested, *gaps], "warning"), Signature()], Section("", [])
    if len(evaluation.models) > 1:
        opening.append(f"Below, {evaluation.models[1]} is the same score with its published constants, for comparison.")
    gaps = [*unscored(evaluation), *weak_checks(evaluation), *gaps]
    gaps.append("If the rate came from these same people, agreement on average is no test. See the results by score.")
    headline = accuracy.headline_table(rows(evaluation.metrics, group=EVERYONE), "Accuracy")
    return first_page(opening, headline, result.failures, gaps, passed=calibration.PASSED)


def _spread_gaps(result: Woodpecker) -> Iterator[str]:
    adaptation = result.adaptation
    if adaptation.sd_assumed:
        sds = [adaptation.score_sd * factor for factor in (0.75, 1.25)]
        risks = [formats.percent(adaptation.mean_risk(result.expression, sd)) for sd in sds]
        yield (
            "The spread of the scores was not given. It is taken to be like that of the Woodpecker paper’s score in "
            f"US adults with CKD. With an SD of {sds[0]:.2f} the mean risk would be {risks[0]}, and with {sds[1]:.2f} "
            f"it would be {risks[1]}. Give --score-sd or --population to settle it."
        )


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
    points = result.published.get("roc")
    figures = [roc_figure("ROC curves", roc_curves(points, "ranking"))] if points is not None and len(points) else []
    checks = calibration.checks_blocks(evaluation, result.model.name, "Calibration in subgroups")
    return [
        Section("The people it was tested on", people_blocks(evaluation)),
        Section("Accuracy", [accuracy.GLOSSARY, accuracy.metrics_table(evaluation), areas, *figures]),
        Section("Are the risks the right size?", [*band_blocks(result), *checks]),
    ]


def _points_table(result: Woodpecker) -> Table:
    frame = result.points
    return Table(
        "Points",
        frame.assign(predictor=frame["predictor"].mask(frame["predictor"].duplicated())),
        [Column("predictor", "Predictor"), Column("when", "For"), Column("points", "Add", formats.measurement)],
        note=f"Start at 0 and add each predictor’s points. The highest possible score is "
        f"{formats.measurement(result.adaptation.score.most)}. If a missing value could change it, there is no score.",
    )


def _lookup_table(result: Woodpecker) -> Table:
    curves = result.curves
    whole, halves = (curves.iloc[start::10].reset_index(drop=True) for start in (0, 5))
    frame = pd.DataFrame(
        {"score": whole["score"], "whole": whole[result.expression], "half": halves[result.expression]}
    )
    return Table(
        f"Risk within {years(result.adaptation.horizon)}, by score",
        frame,
        [
            Column("score", "Score", formats.count),
            Column("whole", "Risk", percent),
            Column("half", "Risk at half a point more", percent),
        ],
        note="Between two scores, the risk lies between theirs. Risks far from the mean score are the least sure.",
    )


def _with_points_blocks(result: Woodpecker) -> list[Block]:
    if result.patients is None:
        return []
    columns = [Column("predictor", "Predictor"), Column("people", "People", formats.count)]
    columns += [Column("share", "Share", formats.whole_percent)]
    note = "A share that surprises you may mean a wrong unit, cut or column."
    table = result.published["with_points"]
    return [Table("Patients with points from each predictor", table, columns, note=note, why="note")]


def _source_blocks(result: Woodpecker) -> list[Block]:
    score = result.adaptation.score
    note = f"Points are the ratios’ natural logarithms × {score.scale:.4g}"
    note += ", rounded as published." if score.specification.published else ", which makes the highest score 10."
    names = {"predictor": "Predictor", "measure": "Measure", "ratio": "Ratio", "citation": "Source"}
    table = Table("The published ratios", result.sources, [Column(*each) for each in names.items()], note=note)
    source = score.specification.source
    return [Paragraph(source, lead="The score:"), table] if source else [table]


def _curves_figure(result: Woodpecker) -> Figure:
    curves, adaptation = result.curves, result.adaptation
    near = curves[curves["score"] <= adaptation.mean_score + 2]
    with drawing(2) as canvas:
        for axes, frame, title in zip(canvas.axes, (curves, near), ("Every score", "The lower scores"), strict=True):
            for series, name in enumerate(adaptation.expressions):
                used = name == result.expression
                style = line(series, capital(f"{name} (used)" if used else name), linewidth=2.4 if used else 1.2)
                axes.plot(frame["score"], frame[name], **style)
            axes.plot(adaptation.mean_score, adaptation.rate, "o", color=GRAY, label="The rate, at the mean score")
            axes.set_title(title)
            axes.set(xlabel="Score", ylabel="Risk", xlim=(0, frame["score"].max()), ylim=0)
            percent_axis(axes.yaxis)
        canvas.legend()
        return canvas.figure(
            "Risk by score, under each expression",
            caption="The four expressions of the Woodpecker method pass through the dot. The matched curve is the "
            "logistic one, with the intercept at which the average risk equals the rate.",
            alt="Curves of risk against score, one for each expression.",
        )


def _expression_blocks(result: Woodpecker) -> list[Block]:
    adaptation = result.adaptation
    constants = adaptation.constants

    def logistic(intercept: float) -> str:
        return f"1 ÷ (1 + exp({formats.fixed(5)(-intercept)} − x))"

    formulas = {
        "linear": f"{constants.linear_slope:.5g} × x, at most 1",
        "logistic": logistic(constants.logistic_intercept),
        "cox": f"1 − exp(−{constants.cox_hazard:.5g} × exp(x))",
        "combined": "(linear + logistic) ÷ 2",
        MATCHED: logistic(adaptation.matched_intercept),
    }
    lines = [(capital(name), text, name == result.expression) for name, text in formulas.items()]
    frame = pd.DataFrame(lines, columns=["name", "formula", "used"])
    columns = [Column("name", "Expression"), Column("formula", "Risk")]
    if result.patients:
        frame["mean"] = result.published["mean_risks"]["mean_risk"]
    else:
        frame["mean"] = [adaptation.mean_risk(name) for name in formulas]
    header = "Mean risk of the patients" if result.patients else f"Mean risk, if the SD is {adaptation.score_sd:.2f}"
    columns.append(Column("mean", header, formats.percent))
    note = f"x is the score ÷ {adaptation.score.scale:.6g}. The model uses the {result.expression} expression."
    return [Table("The expressions", frame, columns, strong="used", note=note)]


def _left_out_blocks(result: Woodpecker) -> list[Block]:
    if not (result.patients and result.patients.left_out):
        return []
    columns = [Column("reason", "Reason"), Column("people", "People", formats.count)]
    note = "Someone may be counted under several reasons. A missing value is never taken as “no”."
    return [Table("Left out of the adaptation", result.published["left_out"], columns, note=note, why="note")]
