"""How the regression was chosen, what it holds, and how well it fits."""

import pandas as pd

from nephrisk.report import Block, Column, Table, formats
from nephrisk.studies.hyperkalemia.analysis import Analysis
from nephrisk.studies.hyperkalemia.coding import FEWEST_IN_LEVEL
from nephrisk.studies.hyperkalemia.fitting import ENTER, LEAVE, SCREEN

_TEST = [
    Column("chi_square", "χ²", formats.measurement),
    Column("df", "df", formats.count),
    Column("p_value", "P", formats.p_value),
]


def selection_blocks(analysis: Analysis) -> list[Block]:
    screening, steps = analysis.published["screening"], analysis.published["steps"]
    passed, kept = (analysis.results["screening"]["p_value"] <= SCREEN).sum(), len(analysis.kept)
    blocks: list[Block] = [
        f"Of {len(screening)} candidates, {passed} were related to hyperkalemia on their own (P ≤ {SCREEN:g}), and "
        f"stepwise selection kept {kept}. A predictor entered at P ≤ {ENTER:g} and left at P > {LEAVE:g}, with all "
        "its levels together. Only the development half was used.",
        Table(
            "The candidates, each tested on its own",
            screening,
            [Column("label", "Predictor"), *_TEST, Column("result", "Result")],
            group="group",
            why="note",
        ),
    ]
    columns = [Column("step", "Step", formats.count), Column("label", "Predictor"), Column("action", ""), *_TEST]
    note = "A predictor enters by its score test, and leaves by its Wald test."
    if len(steps):
        blocks.append(Table("The steps of the selection", steps, columns, note=note, why="note"))
    return blocks


def odds_ratio_blocks(odds_ratios: pd.DataFrame) -> list[Block]:
    if (terms := odds_ratios.iloc[1:]).empty:
        return ["No predictor was kept. The model is its intercept alone."]
    against = terms["level"] + (" against " + terms["reference"]).where(terms["reference"] != "", "")
    terms = terms.assign(
        label=terms["label"].mask(terms["label"].duplicated()), level=against.replace("yes against no", "")
    )
    return [
        Table(
            "Adjusted odds ratios",
            terms,
            [
                Column("label", "Predictor"),
                Column("level", ""),
                Column("odds_ratio", "Odds ratio (95% interval)", formats.measurement, interval=("lower", "upper")),
                Column("p_value", "P", formats.p_value),
                Column("vif", "VIF", formats.fixed(1)),
                Column("correlation", "r", formats.ratio),
            ],
            note="These predict; they don’t show what a drug causes. Selection makes them look stronger and surer than "
            f"they are. Levels joined by a semicolon were pooled, having fewer than {FEWEST_IN_LEVEL} events. For "
            "collinearity, VIF is the variance inflation factor (over 5 is high), and r the strongest Pearson "
            "correlation with another predictor.",
            group="group",
            why="note",
        )
    ]


def fit_table(fit: pd.DataFrame) -> Table:
    shown = fit.assign(
        df=fit["df"].map(formats.count, na_action="ignore").fillna(""),
        p_value=fit["p_value"].map(formats.p_value, na_action="ignore").fillna(""),
    )
    return Table(
        "Tests of fit",
        shown,
        [
            Column("measure", "Measure"),
            Column("value", "Value, or χ²", formats.measurement),
            Column("df", "df", str),
            Column("p_value", "P", str),
        ],
        note="A small P for the likelihood ratio is good. For the others it shows a misfit, though in a large cohort "
        "perhaps a slight one. Interactions are all products of two predictors’ terms that touch 5 or more expected "
        "events, in one score test.",
        why="note",
    )
