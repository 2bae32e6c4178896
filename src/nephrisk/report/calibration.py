"""Whether risks are the right size: by tenths, as a curve, and in subgroups."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from nephrisk.arrays import Floats
from nephrisk.disclosure import HIDDEN, PublishedEvaluation
from nephrisk.evaluation.checks import ACCEPTABLE, FAILURES
from nephrisk.evaluation.compare import G4_TARGET, STAGE_G4
from nephrisk.evaluation.curves import FEWEST_EVENTS_FOR_CURVE
from nephrisk.model import outcome_label
from nephrisk.report import formats
from nephrisk.report.accuracy import group_label, group_metrics_tables
from nephrisk.report.blocks import Block, Paragraph
from nephrisk.report.drawing import COLORS, GRAY, INK, PALE, drawing, line, marker, percent_axis, short
from nephrisk.report.panels import panels, width_for
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import Target, chosen_rows, headed, main_targets, rows, targets
from nephrisk.words import capital, years

PASSED = (
    "Wherever it could be judged, the observed risk was 0.8 to 1.25 times the predicted risk, or outside that range "
    "by no more than chance explains. Small groups can hide a failure."
)
_TENTHS_ALT = "Bars of predicted risk and dots of observed risk, by tenth of predicted risk"
_RATIO_AXIS = (1 / 4.6, 4.6)
_MOST_GROUPS_DRAWN = 32


def tenths_figure(evaluation: PublishedEvaluation, model: str | Mapping[Target, str], title: str = "") -> list[Block]:
    """With a model for each target, give a `title`."""

    def draw(axes: Axes, tenths: pd.DataFrame) -> None:
        _tenths(axes, evaluation, tenths)
        if not isinstance(model, str):
            axes.text(0.02, 0.98, short(tenths["model"].iloc[0]), va="top", transform=axes.transAxes)

    return panels(
        chosen_rows(evaluation.calibration, model),
        "predicted",
        draw,
        title or f"Calibration of {model}, by tenths of risk",
        caption=_tenths_caption(evaluation),
        alt=_TENTHS_ALT,
    )


def g4_figure(evaluation: PublishedEvaluation, among: str = "") -> list[Block]:
    """Every model side by side, in the stage where the 2-year risk of kidney failure is acted on."""
    tenths = evaluation.g4_calibration.dropna(subset="predicted")
    if tenths.empty:
        return []
    title, models = f"Kidney failure at 2 years in stage G4{among}, by tenths of risk", list(tenths["model"].unique())
    if (Target(*G4_TARGET).of(evaluation.exact.checks, group=STAGE_G4)["events"] < FEWEST_EVENTS_FOR_CURVE).any():
        return [Paragraph(f"Not drawn: it needs {FEWEST_EVENTS_FOR_CURVE} people with the event.", lead=f"{title}.")]
    scores = Target(*G4_TARGET).of(evaluation.metrics, group=STAGE_G4).set_index(["model", "metric"])["estimate"]
    with drawing(len(models), height=2.15, width=width_for(len(models))) as canvas:
        for axes, model in zip(canvas.axes, models, strict=True):
            _tenths(axes, evaluation, rows(tenths, model=model))
            axes.set_title(short(model, 44))
            ipa, auc = (scores[model].get(name, np.nan) for name in ("ipa", "auc"))
            if not np.isnan(ipa + auc):
                words = f"IPA {formats.percent(ipa)}, AUC {formats.decimal(auc)}"
                axes.text(0.02, 0.98, words, va="top", transform=axes.transAxes)
        top = max(axes.get_ylim()[1] for axes in canvas.axes)
        for axes in canvas.axes:
            axes.set_ylim(0, top)
        canvas.legend()
        return [canvas.figure(title, caption=_tenths_caption(evaluation), alt=f"{_TENTHS_ALT}, for each model.")]


def _tenths(axes: Axes, evaluation: PublishedEvaluation, tenths: pd.DataFrame) -> None:
    first, last = tenths["first_tenth"].to_numpy(float), tenths["last_tenth"].to_numpy(float)
    middle, hidden = (first + last) / 2, (tenths["note"] == HIDDEN).to_numpy()
    axes.bar(middle, tenths["predicted"], last - first + 0.8, color="#a9cfe6", label="Predicted")
    axes.vlines(middle, tenths["lower"], tenths["upper"], color=INK, linewidth=0.9)
    axes.plot(middle, tenths["observed"], "o", color=INK, clip_on=False, label="Observed, with 95% interval")
    if hidden.any():
        low, high = _hidden_ranges(evaluation, tenths[hidden])
        style: dict[str, Any] = {"fill": False, "hatch": "//////", "edgecolor": GRAY, "linewidth": 0.5}
        axes.bar(middle[hidden], high - low, 0.3, low, label="Observed, hidden: about this range", **style)
    axes.set_xticks(middle, [f"{a:g}" if a == b else f"{a:g}–{b:g}" for a, b in zip(first, last, strict=True)])
    axes.set(xlabel="Tenth of predicted risk, from lowest to highest", ylabel="Risk", xlim=(0.4, 10.6), ylim=0)
    percent_axis(axes.yaxis)


def _tenths_caption(evaluation: PublishedEvaluation) -> str:
    caption = (
        "People are sorted by predicted risk and cut into ten equal groups. Each bar is the risk predicted for a "
        "group, and its dot is what happened. Dots should sit near the tops of the bars: a dot well below the top "
        "means that the risks were too high."
    )
    if not evaluation.disclosure.exact:
        caption += (
            " Dots move in steps of five events. Where a group has too few events to show, or too few without one, a "
            "hatched strip spans the risks that so few would make."
        )
    return caption


def _hidden_ranges(evaluation: PublishedEvaluation, tenths: pd.DataFrame) -> tuple[Floats, Floats]:
    """What the published counts leave open for tenths of one outcome and horizon whose observed risk is hidden."""
    people, events = (tenths[name].to_numpy(float, na_value=0) for name in ("people", "events"))
    overall = Target(*tenths[["outcome", "horizon"]].iloc[0]).of(evaluation.observed).dropna(subset="observed")
    # Where follow-up ends early, each event stands for more than one.
    weight = max([1.0, *(overall["observed"] * overall["people"] / overall["events"])])
    few, nearly_all = max(evaluation.disclosure.min_count - 1, 2) / people, events > people / 2
    return np.where(nearly_all, 1 - few, 0), np.where(nearly_all, 1, np.minimum(weight * few, 1))


def smooth_figure(evaluation: PublishedEvaluation, title: str = "Calibration curves") -> list[Block]:
    def draw(axes: Axes, curves: pd.DataFrame) -> None:
        top = min(1.0, 1.05 * curves[["predicted", "observed"]].to_numpy().max())
        for series, model in enumerate(evaluation.models):
            curve = rows(curves, model=model)
            if len(curve):
                axes.plot(curve["predicted"], curve["observed"], **line(series, model))
            if len(curve) and model == curves["model"].iloc[0]:
                band = curve["predicted"], curve["lower"], curve["upper"]
                axes.fill_between(*band, color=line(series)["color"], alpha=0.15, linewidth=0)
        axes.plot([0, 1], [0, 1], color=GRAY, linewidth=0.7, zorder=1, label="Perfect")
        axes.set(xlabel="Predicted risk", ylabel="Observed risk", xlim=(0, top), ylim=(0, top))
        percent_axis(axes.xaxis, axes.yaxis)

    return panels(
        evaluation.smooth_calibration,
        "observed",
        draw,
        title,
        caption="Each curve shows what happened to the people who were given each risk. It should follow the thin "
        "diagonal. Below the diagonal the model’s risks are too high, and above it they are too low. The shaded band "
        "is the first curve’s 95% interval, and is wide where people are few.",
        alt="Curves of observed against predicted risk, beside the diagonal of perfect calibration",
    )


def subgroup_blocks(evaluation: PublishedEvaluation, model: str) -> list[Block]:
    blocks = checks_blocks(evaluation, model, f"Calibration of {model} in subgroups")
    if evaluation.metrics["group"].nunique() > 1:
        blocks += group_metrics_tables(evaluation, model, f"Accuracy of {model} in subgroups")
    return blocks


def checks_blocks(evaluation: PublishedEvaluation, model: str, title: str) -> list[Block]:
    """A figure and a table of observed over predicted risk in each group, with every failure among them."""
    checks = rows(evaluation.checks, model=model)
    if checks.empty:
        return []
    main = main_targets(checks, "oe_ratio")
    checks = checks.assign(
        group=checks["group"].map(group_label),
        failed=checks["result"].isin(FAILURES),
        main=[target in main for target in zip(checks["outcome"], checks["horizon"], strict=True)],
    )
    told = (checks["main"] & checks["failed"]).groupby([checks["outcome"], checks["group"]]).transform("any")
    shown = checks[checks["main"] | (checks["failed"] & ~told)]
    note = (
        "A check fails if the exact ratio is outside 0.8 to 1.25 and its interval, widened for the number of checks, "
        "leaves out 1. “Uncertain” means outside that range, but perhaps by chance. A pass with a wide interval is "
        "weak evidence."
    )
    if not evaluation.disclosure.exact:
        note += " The figures follow from rounded counts, so with few events a ratio may seem at odds with its result."
    if not checks["main"].all():
        note += " Other horizons are listed only for a group that fails only there."
    table = Table(
        title,
        headed(shown, targets(shown)).replace({"result": {each: f"fails: risks {each}" for each in FAILURES}}),
        [
            Column("group", "Group"),
            Column("people", "People", formats.count),
            Column("events", "Events", formats.count),
            Column("observed", "Observed", formats.percent),
            Column("expected", "Predicted", formats.percent),
            Column("oe_ratio", "Observed ÷ predicted", formats.ratio, interval=("lower", "upper")),
            Column("result", "Result"),
        ],
        note=note,
        group="target",
        strong="failed",
        why="note",
    )
    return [*_checks_figure(shown, title), table]


def _checks_figure(checks: pd.DataFrame, title: str) -> list[Block]:
    groups = list(checks["group"].unique())
    if checks["oe_ratio"].isna().all() or len(groups) > _MOST_GROUPS_DRAWN:
        return []
    outcomes, horizons = checks["outcome"].unique(), sorted(checks["horizon"].unique())
    with drawing(len(outcomes), height=0.95 + 0.24 * len(groups)) as canvas:
        for panel, (axes, outcome) in enumerate(zip(canvas.axes, outcomes, strict=True)):
            axes.set_title(short(capital(outcome_label(outcome))), pad=14)
            _ratios(axes, rows(checks, outcome=outcome), groups, horizons)
            axes.set_yticks(range(len(groups)), ["" if panel % 2 else short(group) for group in groups])
        keys: list[tuple[Artist, str]] = [
            (Line2D([], [], **marker(series, color=COLORS[0], mfc="white")), f"At {years(horizon)}")
            for series, horizon in enumerate(horizons)
        ]
        canvas.legend([*keys, (Line2D([], [], color=COLORS[1], linewidth=2.2, marker="o"), "Fails (filled)")])
        caption = (
            "Each mark is a group’s observed risk divided by its predicted risk, and the line is its interval. Marks "
            "should lie in the shaded band. To its left the risks are too high, and to its right too low. A filled "
            "mark is outside the band by more than chance. A group without a mark could not be judged; anything "
            "beyond the axis is drawn at its end."
        )
        alt = f"Observed over predicted risk in each group. {checks['failed'].sum()} of the checks drawn fail."
        return [canvas.figure(title, caption=caption, alt=alt)]


def _ratios(axes: Axes, checks: pd.DataFrame, groups: Sequence[str], horizons: Sequence[float]) -> None:
    axes.set(xscale="log", xlim=_RATIO_AXIS, ylim=(len(groups) - 0.5, -0.5))
    axes.set_xlabel("Observed ÷ predicted")
    for x, side, words in ((0, "left", "← risks too high"), (1, "right", "risks too low →")):
        axes.text(x, 1, words, ha=side, va="bottom", color=GRAY, fontsize=7, transform=axes.transAxes)
    axes.set_xticks([0.25, 0.5, 1, 2, 4], ["0.25", "0.5", "1", "2", "4"])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.axvspan(*ACCEPTABLE, color=PALE, linewidth=0)
    axes.hlines(np.arange(0.5, len(groups) - 1), *_RATIO_AXIS, color=PALE, linewidth=0.5)
    axes.axvline(1, color=GRAY, linewidth=0.6)
    for (horizon, failed), some in checks.dropna(subset="oe_ratio").groupby(["horizon", "failed"]):
        series = horizons.index(horizon)
        y = some["group"].map(groups.index).to_numpy(float) + (series - (len(horizons) - 1) / 2) * 0.75 / len(horizons)
        ratio, lower, upper = np.clip(some[["oe_ratio", "lower", "upper"]].to_numpy(float).T, *_RATIO_AXIS)
        color = COLORS[bool(failed)]
        axes.hlines(y, lower, upper, color=color, linewidth=2.2 if failed else 0.9)
        style = marker(series, color=color, mfc=color if failed else "white", ms=5 if failed else 3.8)
        axes.plot(ratio, y, clip_on=False, **style)
