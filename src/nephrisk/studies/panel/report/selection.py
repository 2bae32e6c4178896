"""How the variables were chosen, what each gives, and how far that would repeat."""

import pandas as pd

from nephrisk.report import Block, Bullets, Code, Column, Figure, Table, formats
from nephrisk.report.drawing import COLORS, GRAY, drawing, percent_axis, short
from nephrisk.studies.panel.contributions import CHOSEN, INTERCEPT, SCORE
from nephrisk.studies.panel.findings import STABLE
from nephrisk.studies.panel.inputs import UNBOUNDED
from nephrisk.studies.panel.people import EGFR
from nephrisk.studies.panel.report.performance import P_VALUE
from nephrisk.studies.panel.results import Panel

STEPS_SHOWN = 25


def _labeled(panel: Panel, name: str) -> pd.DataFrame:
    """A published table, with each `variable` as readers know it."""
    table = panel.table(name)
    return table.assign(variable=[panel.labels.get(each, each) for each in table["variable"]])


def selection_blocks(panel: Panel) -> list[Block]:
    path = _labeled(panel, "selection")
    shown = path[(path.index <= STEPS_SHOWN) | panel.frames["selection"]["bic"].notna()]
    note = (
        "Lower AIC and BIC are better. They and the Hosmer–Lemeshow test, whose small P would show poor fit, are of "
        "the unpenalized model so far. Candidates that were plainly too weak were not fitted."
    )
    if panel.censored:
        note += " Censoring weights make all three approximate."
    if len(shown) < len(path):
        note += f" selection.csv has all {len(path) - 1:,} candidates."
    columns = [Column("step", "Step", formats.count), Column("variable", "Candidate"), Column("result", "Result")]
    columns += [Column("bic_change", "Change in BIC", formats.up_to(1, signed=True))]
    columns += [Column("aic", "AIC", formats.measurement), Column("bic", "BIC", formats.measurement)]
    return [
        "Everything was learned from the training 60% alone. Any biomarker was logged, clipped where it could be at 3 "
        "scaled median absolute deviations from its median, and standardized. "
        "Least angle regression put the candidates in order. "
        "Each was kept only if it lowered the BIC of a logistic model, both in its turn and beside all the others. "
        "LASSO logistic regression, tuned by 10-fold cross-validation, then gave the weights, and dropped any "
        "variable that it shrank to zero.",
        *([Bullets(panel.notices)] if panel.notices else []),
        Table(
            "The selection path",
            shown.assign(chosen=shown["result"] == CHOSEN),
            [*columns, Column("hosmer_lemeshow_p", "Hosmer–Lemeshow P", formats.p_value)],
            note=note,
            strong="chosen",
            why="note",
        ),
    ]


def contribution_blocks(panel: Panel) -> list[Block]:
    if not panel.variables:
        return []
    columns = [Column("variable", "Variable"), Column("per", "Step")]
    columns += [Column("odds_ratio", "Odds ratio (95% interval)", formats.measurement, interval=("lower", "upper"))]
    columns += [P_VALUE, Column("new_information", "New information", formats.whole_percent)]
    if panel.bootstraps:
        columns.append(Column("bootstrap_share", "Chosen again", formats.whole_percent))
    robust = ", with robust intervals" if panel.censored else ""
    note = (
        "New information is the share of the model’s likelihood-ratio statistic that is lost without the variable. "
        f"Odds ratios are unpenalized{robust}. They and their P values tend to flatter, "
        "because the same people chose the variables."
    )
    return [
        Table("What each variable contributes", _labeled(panel, "contributions"), columns, note=note, why="note"),
        _inputs_table(panel),
        *_formula(panel),
    ]


def _inputs_table(panel: Panel) -> Table:
    def span(bounds: tuple[float, float] | None) -> str:
        low, high = bounds or (-UNBOUNDED, UNBOUNDED)
        if high < UNBOUNDED:
            return f"{_in_full(low)} to {_in_full(high)}"
        return f"{low:g} or more" if low > -UNBOUNDED else ""

    headers = ["Variable", "Unit", "Training range", "Possible values", "If it is blank"]
    lines = [
        (
            each.label,
            each.unit or ("not given" if each.kind == "number" else ""),
            span(each.trained),
            ("0, or " if each.detection_limits and each.possible[0] else "") + span(each.possible),
            "scored, with a note" if each.if_missing else "no score",
        )
        for each in panel.model.inputs
    ]
    note = "A value beyond the training range is scored with a note, and an impossible one is not scored."
    if any(each.name == EGFR.name and not each.trained for each in panel.model.inputs):
        note += " eGFR has no weight: it shows whether the panel is for the patient."
    return Table(
        "What the panel asks for", pd.DataFrame(lines, columns=headers), [*map(Column, headers, headers)], note=note
    )


def _formula(panel: Panel) -> list[Block]:
    formula = _labeled(panel, "formula")
    constants = panel.table("formula").set_index("variable").to_dict("index")
    intercept, points = constants[INTERCEPT]["weight"], constants[SCORE]
    headers = {"floor": "Floor", "low": "Clip from", "high": "Clip to", "center": "Center", "scale": "Scale"}
    columns = [Column(name, header, _in_full) for name, header in (headers | {"weight": "Weight"}).items()]
    if formula["if_blank"].notna().any():
        columns.insert(0, Column("if_blank", "A blank counts as", _in_full))
    note = (
        "For a variable with a floor, x is the natural log of its value or of the floor, whichever is larger, held "
        "within the clip limits. Then z = (x − center) ÷ scale. For a yes/no, a level or “is missing”, z is 1 or 0."
    )
    return [
        Table("The formula", formula[:-2], [Column("variable", "Variable"), *columns], note=note),
        Code(
            f"sum   = the sum of weight × z\nrisk  = 1 / (1 + exp(-(sum {intercept:+g})))\n"
            f"score = (sum {-points['center']:+g}) / {points['scale']:g}, held within 0 to 10"
        ),
    ]


def _in_full(value: float) -> str:
    return f"{value:g}".replace("-", "−")


def stability_blocks(panel: Panel) -> list[Block]:
    if not panel.bootstraps:
        return []
    spread = ("out_of_bag_low", "out_of_bag_high")
    table = Table(
        "Performance, corrected for the selection",
        panel.table("bootstrap").replace({"metric": {"auc": "C-statistic", "brier": "Brier score"}}),
        [
            Column("metric", ""),
            Column("apparent", "As it appears in training", formats.up_to(3)),
            Column("out_of_bag", "On people not drawn (95% of samples)", formats.up_to(3), interval=spread),
            Column("corrected", "Corrected", formats.up_to(3)),
        ],
        note="The corrected figure is Efron and Tibshirani’s .632+ estimate. It should be near the held-out one.",
        why="note",
    )
    return [
        f"The ordering, the BIC and the LASSO were all repeated on {panel.bootstraps:,} bootstrap samples "
        "of the training people. Each sample’s panel was then tested on the training people whom it had not drawn.",
        _frequency_figure(_labeled(panel, "selection").iloc[1:]),
        table,
    ]


def _frequency_figure(path: pd.DataFrame) -> Figure:
    ranked = path.sort_values("bootstrap_share", ascending=False, kind="stable").reset_index()
    shown = ranked[(ranked.index < STEPS_SHOWN) | (ranked["result"] == CHOSEN)].reset_index()
    with drawing(height=0.7 + 0.16 * len(shown)) as canvas:
        (axes,) = canvas.axes
        for chosen, bars in shown.groupby(shown["result"] == CHOSEN, sort=False):
            name, color = ("In the panel", COLORS[0]) if chosen else ("Not in it", "#b9c0c8")
            axes.barh(bars.index, bars["bootstrap_share"], color=color, label=name)
        axes.axvline(STABLE, color=GRAY, linewidth=0.7)
        axes.set_yticks(shown.index, [short(name) for name in shown["variable"]])
        axes.set(xlabel="Bootstrap samples that chose it", xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6))
        percent_axis(axes.xaxis)
        canvas.legend()
        return canvas.figure(
            "How often each candidate is chosen",
            caption="A variable that nearly every sample chooses is unlikely to be luck. One to the left of the line "
            "may be luck, or may trade places with a similar marker.",
            alt="Bars of the share of bootstrap samples that chose each candidate.",
        )
