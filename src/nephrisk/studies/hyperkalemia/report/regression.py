"""How the regression was chosen, what it holds, and how well it fits."""

import pandas as pd

from nephrisk.report import Block, Column, Table, formats
from nephrisk.studies.hyperkalemia.fitting import ENTER, LEAVE, SCREEN

_TEST = [
    Column("chi_square", "χ²", formats.fixed(1)),
    Column("df", "df", formats.count),
    Column("p_value", "P", formats.p_value),
]


def selection_blocks(screening: pd.DataFrame, steps: pd.DataFrame) -> list[Block]:
    passed, kept = (screening["p_value"] <= SCREEN).sum(), (screening["result"] == "in the model").sum()
    blocks: list[Block] = [
        f"Of {len(screening)} candidates, {passed} were related to hyperkalemia on their own (P ≤ {SCREEN:g}), and "
        f"stepwise selection kept {kept}. A predictor entered at P ≤ {ENTER:g} and left at P > {LEAVE:g}, with all "
        "its levels together. Only the development half was used.",
        Table(
            "The candidates, each tested on its own",
            screening,
            [Column("label", "Predictor"), *_TEST, Column("result", "Result")],
            group="group",
        ),
    ]
    columns = [Column("step", "Step", formats.count), Column("label", "Predictor"), Column("action", ""), *_TEST]
    note = "A predictor enters by its score test, and leaves by its Wald test."
    return blocks + [Table("The steps of the selection", steps, columns, note=note)] * (not steps.empty)


def odds_ratio_blocks(odds_ratios: pd.DataFrame) -> list[Block]:
    intercept, t = odds_ratios["coefficient"].iloc[0], odds_ratios.iloc[1:]
    if t.empty:
        return [f"No predictor was kept. The model is its intercept alone: log odds of {formats.decimal(intercept)}."]
    against = t["level"] + (" against " + t["reference"]).where(t["reference"] != "", "")
    t = t.assign(label=t["label"].mask(t["label"].duplicated()), level=against.replace("yes against no", ""))
    return [
        Table(
            "Adjusted odds ratios",
            t,
            [
                Column("label", "Predictor"),
                Column("level", ""),
                Column("odds_ratio", "Odds ratio (95% interval)", formats.ratio, interval=("lower", "upper")),
                Column("p_value", "P", formats.p_value),
                Column("vif", "VIF", formats.fixed(1)),
                Column("correlation", "r", formats.ratio),
            ],
            note="These predict; they don’t show what a drug causes. Selection makes them look stronger and surer than "
            "they are. Levels joined by a semicolon were pooled, having fewer than 5 events. For collinearity, VIF is "
            "the variance inflation factor (over 5 is high), and r the strongest Pearson correlation with another "
            "predictor.",
            group="group",
            why="note",
        )
    ]


def fit_table(fit: pd.DataFrame) -> Table:
    shown = fit.assign(
        df=fit["df"].map(formats.count, na_action="ignore").fillna(""),
        p_value=fit["p_value"].map(formats.p_value, na_action="ignore").fillna(""),
        note="there is nothing to test",
    )
    return Table(
        "Tests of fit",
        shown,
        [
            Column("measure", "Measure"),
            Column("value", "Value, or χ²", formats.fixed(1)),
            Column("df", "df", str),
            Column("p_value", "P", str),
        ],
        note="A small P for the likelihood ratio is good. For the others it shows a misfit, though in a large cohort "
        "perhaps a slight one. Interactions are all products of two predictors’ terms that touch 5 or more expected "
        "events, in one score test.",
        why="note",
    )
