"""The hyperkalemia study's report, and its summary for the screen."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import JsonValue

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.evaluation.results import EVERYONE
from nephrisk.report import accuracy, calibration, formats
from nephrisk.report.baseline import baseline_table
from nephrisk.report.blocks import Block, Bullets, Code, Figure, Page, Paragraph, Section
from nephrisk.report.decisions import decision_blocks
from nephrisk.report.drawing import GRAY, drawing, line, percent_axis
from nephrisk.report.findings import weak_checks
from nephrisk.report.panels import width_for
from nephrisk.report.repeat import Run
from nephrisk.report.roc import roc_curves, roc_figure
from nephrisk.report.summary import first_page
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import rows
from nephrisk.studies.hyperkalemia.analysis import FULL, NINE_MODELS, Analysis
from nephrisk.studies.hyperkalemia.coding import FEWEST_IN_LEVEL
from nephrisk.studies.hyperkalemia.cohort.page import account_section, flow_blocks, flow_text
from nephrisk.studies.hyperkalemia.comparators import COMPARATORS, FOLDS, HIDDEN_UNITS, OTHERS_PER_CASE
from nephrisk.studies.hyperkalemia.fitting import ENTER, LEAVE, SCREEN
from nephrisk.studies.hyperkalemia.predictors import STAGE, TESTED
from nephrisk.studies.hyperkalemia.tables import FEWEST_EXTRA_CASES
from nephrisk.words import capital, listed

_TEST = [
    Column("chi_square", "χ²", formats.measurement),
    Column("df", "df", formats.count),
    Column("p_value", "P", formats.p_value),
]
_SHARES = ["share_of_members", "share_of_cases"]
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
    members, model, tested, results = analysis.members, analysis.model, analysis.tested, analysis.published
    disclosure = analysis.disclosure
    summary, findings = _summary(analysis)
    baselines = [
        baseline_table(own, f"{group} in {members.study.baseline_year}, by the next year’s outcome")
        for group, own in results["baseline"].groupby("section", sort=False)
    ]
    sections = [
        findings,
        Section("The members", [*flow_blocks(members, disclosure), *baselines]),
        Section("The model", [*_odds_ratio_blocks(results["odds_ratios"]), _fit_table(results["fit"])]),
        Section("How the predictors were chosen", _selection_blocks(analysis)),
        Section("Which data matter", _nine_models_blocks(results["models"], results["roc"])),
        Section("Other methods", _comparator_blocks(results["models"], results["roc"])),
        Section(
            "Are the risks the right size?",
            [
                *calibration.tenths_figure(tested, model.name, "Calibration by tenths of risk"),
                *calibration.smooth_figure(tested),
            ],
        ),
        Section(
            "Would working down the list help?",
            [
                *_gains_blocks(results["gains"]),
                *_outreach_blocks(results["outreach"]),
                *decision_blocks(tested, [model.name]),
            ],
        ),
        Section("Tested and untested members, and other subgroups", _subgroups(tested)),
        Section("What the results leave out", [Bullets(_LIMITS)]),
        account_section(members, disclosure),
        Section("How to use the model", _commands(model.origin.settings)),
    ]
    facts = [f"{capital(disclosure.text(len(members.table)))} members", model.origin.period, model.origin.source]
    return Page(
        "A risk model for hyperkalemia",
        simulated=members.simulated,
        disclosure=disclosure,
        subtitle=" · ".join(filter(None, facts)),
        summary=summary,
        sections=sections,
    )


def summary_text(analysis: Analysis) -> str:
    """For the screen."""
    area = rows(analysis.tested.metrics, metric="auc", group=EVERYONE).iloc[0]  # as in the report's first table
    figure = area["note"] if pd.isna(area["estimate"]) else f"{area['estimate']:.3f}"
    if pd.notna(area["lower"]):
        figure += f" ({area['lower']:.3f} to {area['upper']:.3f})"
    kept, who = analysis.kept, "SIMULATED members" if analysis.members.simulated else "members"
    lines = [
        flow_text(analysis.members, analysis.disclosure),
        _events(analysis),
        f"Kept {len(kept)} of {len(analysis.results['screening'])} predictors: {', '.join(kept) or 'intercept only'}.",
        f"AUC on the held-out half of these {who}: {figure}.",
        _gain_sentence(analysis.published["gains"]),
        *(f"Fails: {failure}" for failure in analysis.failures),
    ]
    return "\n".join(filter(None, lines))


def _events(analysis: Analysis) -> str:
    people, events = (
        analysis.disclosure.text(analysis.results["outcomes"][name].item()) for name in ("people", "events")
    )
    if pd.notna(risk := analysis.published["outcomes"]["observed"].item()):
        events += f" ({risk:.2%})" if risk < 0.1 else f" ({risk:.1%})"
    return f"Of {people} members, {events} had hyperkalemia in {analysis.members.study.baseline_year + 1}."


def _summary(analysis: Analysis) -> tuple[list[Block], Section]:
    kept, tested = len(analysis.kept), analysis.tested
    used = f", from {kept} {'predictors' if kept > 1 else 'predictor'} in their claims" if kept else ""
    opening = [
        Paragraph(
            f"{analysis.model.population.description} It gives their risk of hyperkalemia in the next year{used}.",
            lead="Who it is for.",
        ),
        Paragraph(
            f"{_events(analysis)} The model learned from one half, and was tested on the other. "
            + _gain_sentence(analysis.published["gains"]),
            lead="What it finds.",
        ),
        Paragraph(_untested(analysis), lead="Whom it can miss."),
    ]
    gaps = [*analysis.members.cautions, *weak_checks(tested)]
    gaps.append("The model was not tested on another year, or in another plan.")
    table = accuracy.headline_table(rows(tested.metrics, group=EVERYONE), "Accuracy in the held-out half")
    return first_page(opening, table, analysis.failures, gaps, passed=calibration.PASSED)


def _subgroups(tested: PublishedEvaluation) -> list[Block]:
    def labeled(frame: pd.DataFrame) -> pd.DataFrame:
        labels = {f"^{each.name}": each.label for each in (STAGE, TESTED)}
        return frame.assign(group=frame["group"].replace(labels, regex=True))

    tested = replace(tested, checks=labeled(tested.checks), metrics=labeled(tested.metrics))
    return [
        *calibration.checks_blocks(tested, tested.models[0], "Calibration in subgroups"),
        *accuracy.group_metrics_tables(tested, tested.models[0], "Accuracy in subgroups"),
    ]


def _untested(analysis: Analysis) -> str:
    areas = rows(analysis.tested.metrics, metric="auc").dropna(subset="estimate").set_index("group")["estimate"]
    groups = {"with one": f"{TESTED.name}: yes", "without": f"{TESTED.name}: no"}
    found = [f"{areas[group]:.2f} in those {words}" for words, group in groups.items() if group in areas]
    by_test = f" The AUC was {listed(found)}." if found else ""
    return (
        f"Members with no potassium result may look safer than they are.{by_test}"
        " Those who died in the prediction year were left out, so the risks are those of survivors."
    )


def _commands(settings: Mapping[str, JsonValue]) -> list[Block]:
    reading = {name: value for name, value in settings.items() if name not in ("baseline-year", "seed")}
    cohort = Run(["cohort", "RECORDS"], {"study": "hyperkalemia", **reading})
    in_model = ("egfr", "max-gap", "person-columns")
    worklist = Run(["worklist", "RECORDS"], {name: value for name, value in reading.items() if name not in in_model})
    return [
        "To list current members, on any day:",
        Code(f"{worklist} --model DIR/model.nephrisk --out this-week"),
        "To test the model on a later year, or in another plan:",
        Code(
            f"{cohort} --baseline-year YEAR --out later.csv\n"
            f"nephrisk evaluate later.csv --model DIR/model.nephrisk --by {TESTED.name} --out test"
        ),
    ]


def _selection_blocks(analysis: Analysis) -> list[Block]:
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


def _odds_ratio_blocks(odds_ratios: pd.DataFrame) -> list[Block]:
    if (terms := odds_ratios.iloc[1:]).empty:
        return ["No predictor was kept. The model is its intercept alone."]
    against = terms["level"] + (" against " + terms["reference"]).where(terms["kind"] == "level", "")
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


def _fit_table(fit: pd.DataFrame) -> Table:
    return Table(
        "Tests of fit",
        fit,
        [Column("measure", "Measure"), Column("value", "Value, or χ²", formats.measurement), *_TEST[1:]],
        note="A small P for the likelihood ratio is good. For the others it shows a misfit, though in a large cohort "
        "perhaps a slight one. Interactions are all products of two predictors’ terms that touch 5 or more expected "
        "events, in one score test.",
        why="note",
    )


def _nine_models_blocks(models: pd.DataFrame, roc: pd.DataFrame) -> list[Block]:
    return [
        "Each model was selected in the same way, from the candidates in its own groups. M9 is the one that was saved. "
        "M8 shows what the other groups give without laboratory values, though CKD stage uses eGFR where there is one.",
        _roc("ROC curves of the nine models", [FULL, *list(NINE_MODELS)[:-1]], models, roc),
        _areas("The nine models", models[models["model"].isin(NINE_MODELS)]),
    ]


def _comparator_blocks(models: pd.DataFrame, roc: pd.DataFrame) -> list[Block]:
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
    areas, points = models.set_index("model")["auroc"].dropna(), roc_curves(roc, "model")
    curves = {
        f"{name} ({areas[name]:.3f})" if name in areas else name: points[name] for name in names if name in points
    }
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


def _gain_sentence(gains: pd.DataFrame) -> str:
    """At the cut nearest to the paper's top fifth; blank if there is no cut to show."""
    if (cuts := gains.iloc[:-1].dropna(subset=_SHARES)).empty:
        return ""
    row = cuts.iloc[int(np.argmin(np.abs(cuts["share_of_members"] - 0.2)))]
    return (
        f"The {row['share_of_members']:.0%} of members at the highest risk included {row['share_of_cases']:.0%} of "
        "those who went on to have hyperkalemia."
    )


def _outreach_blocks(outreach: pd.DataFrame) -> list[Block]:
    if len(outreach) < 2:
        return ["There are too few cases to say what outreach to the highest risks would find."]
    columns = [
        Column("share_of_members", "Top share of members", formats.whole_percent),
        Column("lowest_risk", "Down to a risk of", formats.percent),
        Column("contacts", "Contacts", formats.count),
        Column("cases", "Cases reached", formats.count),
        Column("share_of_cases", "Share of all cases", formats.whole_percent),
        Column("contacts_per_case", "Contacts for each case", formats.fixed(1)),
        Column("contacts_per_extra_case", "For each case beyond the row above", formats.fixed(1)),
    ]
    note = (
        "In the held-out half: double the counts for the whole cohort. Go down the list while a case is worth the "
        "contacts in the last column. A case reached is not a case prevented. Members who already had hyperkalemia, "
        f"or were enrolled for part of the year, are not counted. A step that adds under {FEWEST_EXTRA_CASES} cases is "
        "joined to the next."
    )
    return [Table("What outreach costs and catches", outreach, columns, note=note, why="note")]


def _gains_blocks(gains: pd.DataFrame) -> list[Block]:
    if not (sentence := _gain_sentence(gains)):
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
