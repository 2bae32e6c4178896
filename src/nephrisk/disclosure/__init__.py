"""The publishing step: whatever goes to a file, a screen, a page or `.tables()` passes through it, once.

Counts under `--min-count` are hidden, and the others are rounded to the nearest 5. Whatever would give a count back
is as coarse. `--exact` skips the step. A study computes exact tables, takes its verdicts from them, and declares
what kind of figure each numeric column is, and which counts it rests on:

    TIERS = {
        "horizon": PLAIN,
        "people": COUNT,
        "events": COUNT,
        "predicted": Digits(3, "people"),
        **Share("events", "people").interval("observed"),  # observed, lower and upper
        **Digits(2, "events", "reference_events").interval("hazard_ratio", "ratio_lower", "ratio_upper"),
        "p_value": PValue("events", "reference_events"),
        "reference_events": UNPUBLISHED,
    }
    disclosure = Disclosure(min_count, exact)
    published = disclosure.table(tiers, TIERS)

A numeric column of no declared kind is an error. A count is named by its column, or by arithmetic on columns, with
spaces: "people - events". A figure is hidden where a count that it rests on is small or missing, and `note` says so.

    a count, a cell of a 2x2 table, a number at risk    COUNT
    a risk, a percent, sensitivity, a predictive value  Share(count, total), with `over=0.01` for a percent
    observed over expected                              Share(events, people, over="expected")
    a point of a Kaplan-Meier curve, on a fixed grid    Share(events so far, people)
    events per person-year                              Rate(events)
    an odds or hazard ratio, a test statistic, an SE    Digits(2, each count behind it)
    an AUC, an IPA, or a difference between two         Decimals(3, events, "people - events")
    a mean predicted risk, a mean, an SD                Digits(3, people)
    a median or a quartile                              Digits(3, "people / 4")
    a difference or a running total of such figures     Derived(function of the published columns)
    a column whose kind differs between rows            ByRow(column, {value: kind})

Ready-made: `publish_evaluation` for the result of `compare`, `publish_baseline` for that of `characteristics`, and
`publish_roc` for `RocCurve.points`. A report's blocks take a `PublishedEvaluation`, and only that has `tables()`,
`failures_of(model)`, `no_better_than_average(model)`, `performance()` and `people_text`. To callers in Python, give an
`EvaluationResult`, whose tables are exact and whose `published` is the other.

Draw figures and write sentences from published tables alone, and write any other count with `Disclosure.text`. Give
the `Page` its `disclosure`: that states the rule, and marks an exact report and its folder. A Model leaves the enclave
even under `--exact`, so whatever it stores is published by `disclosure.for_model`.
"""

from nephrisk.disclosure.evaluation import EvaluationResult, PublishedEvaluation, publish_baseline, publish_evaluation
from nephrisk.disclosure.kinds import (
    COUNT,
    PLAIN,
    UNPUBLISHED,
    Brier,
    ByRow,
    Decimals,
    Derived,
    Digits,
    PValue,
    Rate,
    Share,
)
from nephrisk.disclosure.rule import DEFAULT_RULE, HIDDEN, Disclosure, Kind, Kinds
from nephrisk.disclosure.tables import ROC, publish_roc

__all__ = [
    "COUNT",
    "DEFAULT_RULE",
    "HIDDEN",
    "PLAIN",
    "ROC",
    "UNPUBLISHED",
    "Brier",
    "ByRow",
    "Decimals",
    "Derived",
    "Digits",
    "Disclosure",
    "EvaluationResult",
    "Kind",
    "Kinds",
    "PValue",
    "PublishedEvaluation",
    "Rate",
    "Share",
    "publish_baseline",
    "publish_evaluation",
    "publish_roc",
]
