"""How well the models rank the held-out members."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from nephrisk.report import Block, Column, Figure, Table, formats
from nephrisk.report.drawing import GRAY, drawing, line, percent_axis
from nephrisk.report.panels import width_for
from nephrisk.report.roc import roc_figure
from nephrisk.studies.hyperkalemia.analysis import FULL, NINE_MODELS
from nephrisk.studies.hyperkalemia.comparators import COMPARATORS, FOLDS, HIDDEN_UNITS, OTHERS_PER_CASE

_SHARES = ["share_of_members", "share_of_cases"]


def nine_models_blocks(models: pd.DataFrame, roc: pd.DataFrame) -> list[Block]:
    return [
        "Each model was selected in the same way, from the candidates in its own groups. M9 is the one that was saved. "
        "M8 shows what the other groups give without laboratory values, though CKD stage uses eGFR where there is one.",
        _roc("ROC curves of the nine models", [FULL, *list(NINE_MODELS)[:-1]], models, roc),
        _areas("The nine models", models[models["model"].isin(NINE_MODELS)]),
    ]


def comparator_blocks(models: pd.DataFrame, roc: pd.DataFrame) -> list[Block]:
    names = [FULL, *COMPARATORS]
    return [
        "Stepwise selection can overfit, and a regression can miss interactions. So three other methods learned from "
        f"all candidates, unscreened: a LASSO, tuned by {FOLDS}-fold cross-validation; a decision tree; and a neural "
        f"network with {HIDDEN_UNITS} hidden units. They saw every case in the development half, and up to "
        f"{OTHERS_PER_CASE} others for each, which costs them a little precision.",
        _areas("The saved model against other methods", models[models["model"].isin(names)]),
        _roc("ROC curves of the saved model and other methods", names, models, roc),
    ]


def _roc(title: str, names: Iterable[str], models: pd.DataFrame, roc: pd.DataFrame) -> Figure:
    areas, curves = models.set_index("model")["auroc"], {}
    for name in names:
        own = roc[roc["model"] == name]
        label = name if pd.isna(areas[name]) else f"{name} ({areas[name]:.3f})"
        curves[label] = 1 - own["specificity"].to_numpy(), own["sensitivity"].to_numpy()
    return roc_figure(title, curves, note="The legend gives each AUC.")


def _areas(title: str, models: pd.DataFrame) -> Table:
    difference = ("difference_lower", "difference_upper")
    return Table(
        title,
        models.assign(saved=models["model"] == FULL),
        [
            Column("model", "Model"),
            Column("auroc", "AUC (95% interval)", formats.decimal, interval=("lower", "upper")),
            Column("difference", "Minus that of M9", formats.fixed(3, signed=True), interval=difference),
            Column("p_value", "P", formats.p_value),
        ],
        note="On the held-out half, with DeLong’s intervals and paired tests.",
        strong="saved",
        why="note",
    )


def gain_sentence(gains: pd.DataFrame) -> str:
    """At the cut nearest to the paper's top fifth; blank if there is no cut to show."""
    if (cuts := gains.iloc[:-1].dropna(subset=_SHARES)).empty:
        return ""
    row = cuts.iloc[int(np.argmin(np.abs(cuts["share_of_members"] - 0.2)))]
    return (
        f"The {row['share_of_members']:.0%} of members at the highest risk included {row['share_of_cases']:.0%} of "
        "those who went on to have hyperkalemia."
    )


def gains_blocks(gains: pd.DataFrame) -> list[Block]:
    if not (sentence := gain_sentence(gains)):
        return []
    with drawing(height=2.8, width=width_for(1)) as canvas:
        (axes,) = canvas.axes
        members, cases = (np.r_[0, gains.dropna(subset=_SHARES)[name]] for name in _SHARES)
        axes.plot(members, cases, **line(0, "By the model", marker="o", clip_on=False))
        axes.plot([0, 1], [0, 1], color=GRAY, linewidth=0.7, label="At random")
        axes.set(xlabel="Members, from the highest risk", ylabel="Cases found", xlim=(0, 1), ylim=(0, 1))
        axes.grid()
        percent_axis(axes.xaxis, axes.yaxis)
        canvas.legend()
        caption = "Choose how much of the list you can work through, and read upward for the share of cases in it."
        figure = canvas.figure("Gains", caption=caption, alt=f"A gains chart. {sentence}")

    first, last = (gains[name].astype(int) for name in ("first_tenth", "last_tenth"))
    tenths = first.astype(str).where(first == last, first.astype(str) + " to " + last.astype(str))
    note, (top, bottom) = "", gains["observed"].iloc[[0, -1]]
    if len(shown := gains.dropna(subset=["observed", "predicted"])):
        error = np.average(np.abs(shown["predicted"] - shown["observed"]), weights=shown["people"].astype(float))
        note = f"The predicted and observed risks shown differ by {100 * error:.2f} points on average."
    if top > 0 and bottom > 0:
        note += f" The observed risk in the first row is {top / bottom:,.1f} times that in the last."
    share = formats.fixed(2, scale=100, suffix="%")
    table = Table(
        "Risks and gains, by tenth",
        gains.assign(tenths=tenths),
        [
            Column("tenths", "Tenth"),
            Column("people", "Members", formats.count),
            Column("predicted", "Predicted", share),
            Column("observed", "Observed", share),
            Column("cases", "Cases", formats.count),
            Column("share_of_cases", "Share of cases so far", formats.percent),
        ],
        note=note,
        why="note",
    )
    return [sentence, figure, table]
