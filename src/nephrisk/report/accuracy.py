"""Each model's accuracy, and the differences between models, as tables and in words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.subgroups import group_words
from nephrisk.model import outcome_label
from nephrisk.report import formats
from nephrisk.report.blocks import Facts
from nephrisk.report.table import Column, Table
from nephrisk.report.targets import Target, headed, labelled, longest_targets, main_targets, positions, rows, targets
from nephrisk.words import capital, years

METRICS = {
    "ipa": ("IPA", formats.percent),
    "auc": ("AUC", formats.decimal),
    "oe_ratio": ("Observed ÷ predicted", formats.ratio),
    "brier": ("Brier score", formats.brier),
}
DIFFERENCES = {
    "ipa": ("IPA, in points", formats.points),
    "auc": ("AUC", formats.fixed(3, signed=True)),
    "brier": ("Brier score", formats.up_to(5, signed=True)),
}
GLOSSARY = Facts(
    [
        (
            "IPA",
            "The index of prediction accuracy: how much of the error is removed by using the model, rather than "
            "giving everyone the average risk. 100% is perfect, 0% is no use, and below 0% is harmful.",
        ),
        (
            "AUC",
            "The chance that someone who had the event was given a higher risk than someone who did not. 1 is perfect "
            "and 0.5 is a coin toss. It judges the order of the risks, not their size.",
        ),
        ("Observed ÷ predicted", "1 is right on average. Below 1 the risks are too high; above 1 they are too low."),
        ("Brier score", "The mean squared gap between the risk and what happened. Lower is better."),
        ("95% interval", "In brackets: the values that fit the data. The fewer the events, the wider it is."),
    ]
)
KEY = (
    "IPA is overall accuracy: 0% is no better than giving everyone the average risk, and 100% is perfect. AUC is how "
    "well people are ranked: 0.5 is chance, and 1 is perfect. Observed ÷ predicted should be near 1. Brackets hold "
    "95% intervals."
)


class Contrast(NamedTuple):
    """One model's measure minus another's, as published: NaN if hidden. `direction` is from the exact interval."""

    estimate: float
    lower: float
    upper: float
    direction: int  # 1 if the difference is above 0 beyond chance, -1 if below, and 0 if that can't be told

    def __str__(self) -> str:
        estimate, lower, upper = map(formats.points, self[:3])
        return f"{estimate} points; 95% interval {lower} to {upper}"


def contrast(
    evaluation: PublishedEvaluation, target: Target, model: str, other: str, metric: str = "ipa"
) -> Contrast | None:
    """None where the two could not be compared."""
    figures, exact = ["estimate", "lower", "upper"], evaluation.exact.contrasts
    tested = {"outcome": target.outcome, "horizon": target.horizon, "group": EVERYONE, "metric": metric}
    for sign, pair in ((1, (model, other)), (-1, (other, model))):
        for row in exact.index[positions(exact, **tested, model=pair[0], reference=pair[1])]:
            _, lower, upper = found = [exact[name][row] for name in figures]
            if pd.notna(found).all():
                estimate, *limits = (sign * evaluation.contrasts[name][row] for name in figures)
                return Contrast(estimate, min(limits), max(limits), sign * (int(lower > 0) - int(upper < 0)))
    return None


def direction(evaluation: PublishedEvaluation, target: Target, model: str, other: str) -> int | None:
    """1 if `model` is the more accurate beyond chance, -1 if `other` is, 0 if that can't be told, None if untested.

    The IPA and the Brier score must agree. With few events they may not, and neither interval can then be trusted.
    """
    ipa, brier = (contrast(evaluation, target, model, other, metric) for metric in ("ipa", "brier"))
    if ipa is None:
        return None
    return ipa.direction if brier and brier.direction else 0  # the two differences always point the same way


def ranking(evaluation: PublishedEvaluation, target: Target) -> dict[str, float]:
    """The published IPA of each model that was scored, or NaN if it is hidden, from the highest exact one."""
    exact = target.of(evaluation.exact.metrics, group=EVERYONE, metric="ipa").dropna(subset="estimate")
    found = evaluation.metrics.loc[exact.sort_values("estimate", ascending=False, kind="stable").index]
    return dict(zip(found["model"], found["estimate"], strict=True))


def side_by_side(frame: pd.DataFrame, keys: Sequence[str], metric: str = "metric") -> pd.DataFrame:
    """A row for each value of `keys`, with columns such as `auc`, `auc_lower`, `auc_upper` and `auc_note`."""
    lines: dict[tuple[object, ...], dict[str, object]] = {}
    for row in frame.to_dict("records"):
        line = lines.setdefault(tuple(row[key] for key in keys), {str(name): cell for name, cell in row.items()})
        line[row[metric]] = row["estimate"]
        line |= {f"{row[metric]}_{name}": row[name] for name in ("lower", "upper", "note")}
    return pd.DataFrame(list(lines.values()))


def _columns(metrics: Mapping[str, tuple[str, formats.Format]], names: Iterable[str]) -> list[Column]:
    return [
        Column(name, *metrics[name], interval=(f"{name}_lower", f"{name}_upper"), why=f"{name}_note") for name in names
    ]


def headline_table(metrics: pd.DataFrame, title: str, *, brief: bool = False) -> Table:
    """A few rows of `Evaluation.metrics`, for a first page. If `brief`, each outcome has one horizon."""
    chosen = (longest_targets if brief else main_targets)(metrics, "estimate")
    frame = side_by_side(headed(metrics, chosen), ["target", "model"])
    frame["target"] = frame["target"].mask(frame["target"].duplicated())
    columns = [Column("target", "Risk of"), Column("model", "Model"), *_columns(METRICS, ["ipa", "auc", "oe_ratio"])]
    return Table(title, frame, columns, note=KEY)


def metrics_table(evaluation: PublishedEvaluation, title: str = "Accuracy, with 95% intervals") -> Table:
    metrics = rows(evaluation.metrics, group=EVERYONE)
    frame = side_by_side(labelled(headed(metrics, targets(metrics))), ["outcome", "horizon", "model"])
    frame["horizon"] = frame["horizon"].map("{:g}".format).mask(frame.duplicated(["outcome", "horizon"]))
    columns = [Column("horizon", "Years"), Column("model", "Model"), *_columns(METRICS, METRICS)]
    return Table(title, frame, columns, group="outcome")


def group_metrics_tables(evaluation: PublishedEvaluation, model: str, title: str) -> list[Table]:
    """For each outcome, its main horizons side by side."""
    metrics = rows(evaluation.metrics, model=model)
    metrics = headed(metrics, main_targets(metrics.dropna(subset="estimate")))
    note = "IPA and AUC tend to be lower within a group than overall, because its people are more alike."
    tables = []
    for outcome, some in metrics[metrics["metric"].isin(["ipa", "auc"])].groupby("outcome", sort=False):
        names = [f"{METRICS[row['metric']][0]} at {years(row['horizon'])}" for row in some.to_dict("records")]
        headers = {name: (name, METRICS[metric][1]) for name, metric in zip(names, some["metric"], strict=True)}
        frame = side_by_side(some.assign(metric=names, group=some["group"].map(group_label)), ["group"])
        columns = [Column("group", "Group"), *_columns(headers, headers)]
        tables.append(Table(f"{title}: {outcome_label(str(outcome))}", frame, columns, note=note))
    return tables


def contrasts_table(
    evaluation: PublishedEvaluation, model: str | None = None, title: str = "Differences in accuracy"
) -> Table:
    """Every pair of models, or only the pairs in which `model` comes first."""
    contrasts = rows(evaluation.contrasts, group=EVERYONE, **({"model": model} if model else {}))
    keys = ["outcome", "horizon", "model", "reference"]
    frame = side_by_side(headed(contrasts, targets(contrasts)), [*keys, "target"])
    frame["verdict"] = [_verdict(evaluation, Target(*row[:2]), *row[2:]) for row in frame[keys].to_numpy()]
    names = [*([] if model else [Column("model", "Model")]), Column("reference", "Against")]
    return Table(
        title,
        frame,
        [*names, *_columns(DIFFERENCES, DIFFERENCES), Column("verdict", "Verdict")],
        note="Each figure is the model’s minus the other’s, on the same people, with its 95% interval. It is “better” "
        "or “worse” only if the intervals for both the IPA and the Brier score leave out 0, and “perhaps” so if "
        "only the IPA’s does.",
        group="target",
    )


def _verdict(evaluation: PublishedEvaluation, target: Target, model: str, other: str) -> str:
    sure, ipa = direction(evaluation, target, model, other), contrast(evaluation, target, model, other)
    if sure is None or ipa is None:
        return "not judged"
    words = {1: "better", -1: "worse", 0: "not distinguishable"}[ipa.direction]
    return words if sure == ipa.direction else f"perhaps {words}"


def group_label(group: str) -> str:
    if group == EVERYONE:
        return "Everyone"
    words = group_words(group)
    return words if "_" in words.partition(": ")[0] else capital(words)  # a column's name stays as it is spelled
