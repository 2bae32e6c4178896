"""The score itself: its points, sources and risks, and whom it scored."""

import pandas as pd

from nephrisk.model.description import percent
from nephrisk.report import Block, Column, Figure, Paragraph, Table, formats
from nephrisk.report.drawing import GRAY, drawing, line, percent_axis
from nephrisk.studies.woodpecker.adapting import MATCHED
from nephrisk.studies.woodpecker.results import Woodpecker
from nephrisk.words import capital, years


def points_table(result: Woodpecker) -> Table:
    frame = result.points
    return Table(
        "Points",
        frame.assign(predictor=frame["predictor"].mask(frame["predictor"].duplicated())),
        [Column("predictor", "Predictor"), Column("when", "For"), Column("points", "Add", formats.measurement)],
        note=f"Start at 0 and add each predictor’s points. The highest possible score is "
        f"{formats.measurement(result.adaptation.score.most)}. If a value is missing, there is no score.",
    )


def lookup_table(result: Woodpecker) -> Table:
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
        note="Between two scores, the risk lies between theirs. Few people reach the highest scores, so those risks "
        "are the least sure.",
    )


def with_points_blocks(result: Woodpecker) -> list[Block]:
    if result.patients is None:
        return []
    columns = [Column("predictor", "Predictor"), Column("people", "People", formats.count)]
    columns += [Column("share", "Share", formats.whole_percent)]
    note = "A share that surprises you may mean a wrong unit, cut or column."
    table = result.published["with_points"]
    return [Table("Patients with points from each predictor", table, columns, note=note, why="note")]


def source_blocks(result: Woodpecker) -> list[Block]:
    score = result.adaptation.score
    note = f"Points are the ratios’ natural logarithms × {score.scale:.4g}"
    note += ", rounded as published." if score.specification.published else ", which makes the highest score 10."
    names = {"predictor": "Predictor", "measure": "Measure", "ratio": "Ratio", "citation": "Source"}
    table = Table("The published ratios", result.sources, [Column(*each) for each in names.items()], note=note)
    source = score.specification.source
    return [Paragraph(source, lead="The score:"), table] if source else [table]


def curves_figure(result: Woodpecker) -> Figure:
    curves, adaptation = result.curves, result.adaptation
    near = curves[curves["score"] <= adaptation.mean_score + 2]
    matched = " The matched curve is the logistic one, moved so that the average risk equals the rate."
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
            caption="The expressions put people in the same order, but disagree on the size of high risks. The four "
            f"of the Woodpecker method all pass through the dot.{matched if MATCHED in adaptation.expressions else ''}",
            alt="Curves of risk against score. The linear one is straight; the others rise ever more steeply.",
        )


def expression_blocks(result: Woodpecker) -> list[Block]:
    adaptation = result.adaptation
    constants = adaptation.constants

    def logistic(intercept: float) -> str:
        return f"1 ÷ (1 + exp({formats.fixed(5)(-intercept)} − x))"

    formulas = {
        "linear": f"{constants.linear_slope:.5g} × x, at most 1",
        "logistic": logistic(constants.logistic_intercept),
        "cox": f"1 − exp(−{constants.cox_hazard:.5g} × exp(x))",
        "combined": "(linear + logistic) ÷ 2",
    }
    if adaptation.matched_intercept is not None:
        formulas[MATCHED] = logistic(adaptation.matched_intercept)
    lines = [(capital(name), text, name == result.expression) for name, text in formulas.items()]
    frame = pd.DataFrame(lines, columns=["name", "formula", "used"])
    columns = [Column("name", "Expression"), Column("formula", "Risk")]
    if result.patients:
        frame["mean"] = result.published["mean_risks"]["mean_risk"]
        columns.append(Column("mean", "Mean risk of the patients", formats.percent))
    note = f"x is the score ÷ {adaptation.score.scale:.6g}. The model uses the {result.expression} expression."
    return [Table("The expressions", frame, columns, strong="used", note=note)]


def left_out_blocks(result: Woodpecker) -> list[Block]:
    if not (result.patients and result.patients.left_out):
        return []
    columns = [Column("reason", "Reason"), Column("people", "People", formats.count)]
    note = "Someone may be counted under several reasons. A missing value is never taken as “no”."
    return [Table("Left out of the adaptation", result.published["left_out"], columns, note=note, why="note")]
