"""The baseline table: of everyone, or of two groups with a test of whether they differ."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.variables import Variable
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row
from nephrisk.evaluation.subgroups import Grouping, People
from nephrisk.stats.disclosure import HIDDEN, hide, is_small

COLUMNS = ("characteristic", "level", "group", "people", "percent", "mean", "sd", "median", "q1", "q3", "test")
FEWEST_FOR_QUARTILES = 20  # so that each quarter has 5
_LABELS = {"age": "Age band", "stage": "CKD stage", "albuminuria": "Albuminuria"}


def characteristics(
    values: Mapping[Variable, Floats], groups: Mapping[str, Bools], ranked: Collection[str] = ()
) -> pd.DataFrame:
    """Describe one named group, or compare two. The frame has COLUMNS, `p_value` and `note`, and is safe to publish.

    Its first rows count each group. A number gets its mean, SD and Student's t test, or if its name is in `ranked`,
    quartiles and Wilcoxon's rank-sum test. A yes/no gets a row for yes and Fisher's exact test; a category, a row
    for each level and Fisher's test (two levels) or the chi-squared test. NaN values are passed over.
    """
    sizes = [int(members.sum()) for members in groups.values()]
    rows: list[Row] = [
        {"characteristic": "People", "group": name} | ({"note": HIDDEN} if hidden else {"people": size})
        for name, size, hidden in zip(groups, sizes, hide(sizes), strict=True)
    ]
    for variable, column in values.items():
        samples = {name: column[members & ~np.isnan(column)] for name, members in groups.items()}
        label = ", ".join(filter(None, (variable.label, variable.unit)))
        found = _number(samples, variable.name in ranked) if variable.kind == "number" else _levels(variable, samples)
        rows += [{"characteristic": label} | row for row in found]
    blank = {"level": "", "test": "", "note": ""}
    frame = pd.DataFrame([blank | row for row in rows], columns=[*COLUMNS, "p_value", "note"])
    return frame.astype({"people": "Int64"})


def baseline_of(people: People) -> pd.DataFrame:
    """Everyone's characteristics, bands and groups, and the length of their follow-up."""

    def levels(label: str, grouping: Grouping) -> dict[Variable, Floats]:
        return {Variable(grouping.name, label, "category", levels=grouping.levels): grouping.codes.astype(float)}

    values: dict[Variable, Floats] = {}
    for variable, column in people.values.items():
        values |= (
            {variable: column} if variable.kind == "number" else levels(variable.label, Grouping.by(variable, column))
        )
    described = {variable.name for variable in people.values if variable.kind != "number"}
    for name, grouping in (people.bands | {each.name: each for each in people.groupings}).items():
        if name not in described:
            values |= levels(_LABELS.get(name, name.replace("_", " ").capitalize()), grouping)
    values[Variable("follow-up", "Follow-up", unit="years")] = np.max(
        [each.time for each in people.outcomes.values()], axis=0
    )
    return characteristics(values, {EVERYONE: np.ones(len(people), bool)}, [each.name for each in values])


def quartiles(values: Floats) -> Row:
    """Cells for the median and quartiles, to three digits."""
    if len(values) < FEWEST_FOR_QUARTILES:
        return {"note": f"fewer than {FEWEST_FOR_QUARTILES} people"}
    found = np.quantile(values, (0.5, 0.25, 0.75))
    return {name: float(f"{value:.3g}") for name, value in zip(("median", "q1", "q3"), found, strict=True)}


def _number(samples: Mapping[str, Floats], ranked: bool) -> Iterator[Row]:
    # Where nearly everyone is alike, a mean or a P value would give away the few others.
    enough = all(len(each) >= FEWEST_FOR_QUARTILES and not _few_differ(each) for each in samples.values())
    test: Row = {}
    if len(samples) == 2 and enough and np.ptp(np.concatenate([*samples.values()])) > 0:
        first, second = samples.values()
        if ranked:
            test = {"test": "Wilcoxon", "p_value": stats.mannwhitneyu(first, second, method="asymptotic").pvalue}
        else:
            summaries = (figure for each in (first, second) for figure in (each.mean(), each.std(ddof=1), len(each)))
            with np.errstate(divide="ignore"):
                test = {"test": "t", "p_value": stats.ttest_ind_from_stats(*summaries).pvalue}
    for name, sample in samples.items():
        if ranked or not enough:
            cells = quartiles(sample)
        else:
            cells = {"mean": float(f"{sample.mean():.3g}"), "sd": float(f"{sample.std(ddof=1):.3g}")}
        yield {"group": name} | cells | test


def _few_differ(sample: Floats) -> bool:
    return bool(is_small(np.count_nonzero(sample != np.median(sample))))


def _levels(variable: Variable, samples: Mapping[str, Floats]) -> Iterator[Row]:
    levels = variable.levels or ("no", "yes")
    counts = np.array([np.bincount(sample.astype(int), minlength=len(levels)) for sample in samples.values()])
    # A level is hidden in both groups or neither, since its total may be published elsewhere.
    hidden, before = np.asarray(is_small(counts).any(axis=0)), None
    while before is None or (hidden != before).any():
        before, hidden = hidden, np.logical_or.reduce([hide(own, hidden) for own in counts])
    test = {} if hidden.any() else _test(counts[:, counts.any(axis=0)])  # a P value would give the counts away
    for code in [1] if variable.kind == "yes_no" else np.flatnonzero(counts.any(axis=0)):
        for name, own in zip(samples, counts, strict=True):
            share = own[code] / own.sum() if own.any() else math.nan
            cells = {"note": HIDDEN} if hidden[code] else {"people": own[code], "percent": 100 * share}
            yield {"level": "" if variable.kind == "yes_no" else levels[code], "group": name} | cells | test


def _test(counts: Ints) -> Row:
    if min(counts.shape) < 2 or not counts.any(axis=1).all():
        return {}
    if counts.shape[1] == 2:
        return {"test": "Fisher", "p_value": stats.fisher_exact(counts).pvalue}
    return {"test": "chi-squared", "p_value": stats.chi2_contingency(counts).pvalue}
