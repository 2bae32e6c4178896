"""The baseline table: of everyone, or of two groups with a test of whether they differ."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd
import scipy

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.egfr import EQUATIONS
from nephrisk.clinical.variables import Variable
from nephrisk.evaluation.columns import BY_EQUATION, TABLE_1
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row, frame_of
from nephrisk.evaluation.subgroups import Grouping, People, stages
from nephrisk.tables.persons import SINCE_INDEX
from nephrisk.words import heading

_LABELS = {"age": "Age band", "stage": "CKD stage", "albuminuria": "Albuminuria"}
# By label, so that each band follows its number. The rest come after these.
_ORDER = ["Age", "Age band", "Sex", "eGFR", "eGFR’s equation", "CKD stage"]
_ORDER += [f"{what} by CKD-EPI {name}" for name in EQUATIONS for what in ("eGFR", "CKD stage")]
_ORDER += ["Qualifying period", "Qualifying eGFR tests", "ACR", "Albuminuria", "Source of ACR", "Diabetes"]
_ORDER += ["Cardiovascular disease", *(each.label for each in TABLE_1 if each.kind == "yes_no")]


def characteristics(
    values: Mapping[Variable, Floats], groups: Mapping[str, Bools], ranked: Collection[str] = ()
) -> pd.DataFrame:
    """Describe one named group, or compare two, from one value a person. The frame is as `Evaluation.baseline`.

    Its first rows count each group. A number gets its mean, SD and Student's t test, or if its name is in `ranked`,
    quartiles and Wilcoxon's rank-sum test. A yes/no gets a row for yes and Fisher's exact test; a category, a row
    for each level and Fisher's test (two levels) or the chi-squared test. NaN values are passed over.
    """
    rows: list[Row] = [{"characteristic": "People", "group": name, "people": own.sum()} for name, own in groups.items()]
    for variable, column in values.items():
        samples = {name: column[members & ~np.isnan(column)] for name, members in groups.items()}
        found = _number(samples, variable.name in ranked) if variable.kind == "number" else _levels(variable, samples)
        rows += [{"characteristic": variable.heading, "known": len(samples[row["group"]])} | row for row in found]
    return frame_of("baseline", [{"level": "", "test": ""} | row for row in rows])


def baseline_of(people: People) -> pd.DataFrame:
    """Everyone's characteristics, bands and groups, and the length of their follow-up, from their `first_rows`."""

    def levels(label: str, grouping: Grouping) -> dict[Variable, Floats]:
        return {Variable(grouping.name, label, "category", levels=grouping.levels): grouping.codes.astype(float)}

    values: dict[Variable, Floats] = {}
    for variable, column in people.values.items():
        values |= (
            {variable: column} if variable.kind == "number" else levels(variable.label, Grouping.by(variable, column))
        )
    for variable, column in people.described.items():
        values[variable] = column
        if variable in BY_EQUATION:
            values |= levels(variable.label.replace("eGFR", _LABELS["stage"]), stages(column))
    described = {variable.name for variable in [*people.values, *people.described] if variable.kind != "number"}
    labels = {variable.name: variable.label for variable in people.values} | _LABELS
    for name, grouping in (people.bands | {each.name: each for each in people.groupings}).items():
        if name not in described:
            values |= levels(labels.get(name, heading(name)), grouping)
    values[Variable("follow-up", "Follow-up", unit="years")] = _followed(people)
    order = sorted(values, key=lambda each: _ORDER.index(each.label) if each.label in _ORDER else len(_ORDER))
    ranked = [each.name for each in values]
    return characteristics({each: values[each] for each in order}, {EVERYONE: first_rows(people)}, ranked)


def _followed(people: People) -> Floats:
    return np.asarray(np.max([each.time for each in people.outcomes.values()], axis=0))


def first_rows(people: People) -> Bools:
    """One row for each person: the nearest to entry, or else the longest followed."""
    first = np.full(len(people), people.person is None)
    if people.person is not None:
        since = [column for variable, column in people.values.items() if variable.name == SINCE_INDEX]
        order = np.lexsort([-_followed(people), *since])
        first[order[np.unique(people.person[order], return_index=True)[1]]] = True
    return first


def quartiles(values: Floats) -> Row:
    """Cells for the median and quartiles."""
    if not len(values):
        return {"note": "no one has a value"}
    return dict(zip(("median", "q1", "q3"), np.quantile(values, (0.5, 0.25, 0.75)), strict=True))


def _number(samples: Mapping[str, Floats], ranked: bool) -> Iterator[Row]:
    differing = {name: np.count_nonzero(own != np.median(own)) if len(own) else 0 for name, own in samples.items()}
    enough = all(len(each) > 1 for each in samples.values())
    test: Row = {}
    if len(samples) == 2 and enough and np.ptp(np.concatenate([*samples.values()])) > 0:
        first, second = samples.values()
        if ranked:
            test = {"test": "Wilcoxon", "p_value": scipy.stats.mannwhitneyu(first, second, method="asymptotic").pvalue}
        else:
            summaries = (figure for each in (first, second) for figure in (each.mean(), each.std(ddof=1), len(each)))
            with np.errstate(divide="ignore"):
                test = {"test": "t", "p_value": scipy.stats.ttest_ind_from_stats(*summaries).pvalue}
        test["fewest"] = min(filter(None, [len(first), len(second), *differing.values()]))
    for name, sample in samples.items():
        cells = quartiles(sample) if ranked or not enough else {"mean": sample.mean(), "sd": sample.std(ddof=1)}
        yield {"group": name, "differing": differing[name]} | cells | test


def _levels(variable: Variable, samples: Mapping[str, Floats]) -> Iterator[Row]:
    levels = variable.choices
    counts = np.array([np.bincount(sample.astype(int), minlength=len(levels)) for sample in samples.values()])
    test = _test(counts[:, counts.any(axis=0)])
    for code in [1] if variable.kind == "yes_no" else np.flatnonzero(counts.any(axis=0)):
        for name, own in zip(samples, counts, strict=True):
            cells = {"people": own[code], "percent": 100 * own[code] / own.sum() if own.any() else np.nan}
            yield {"level": "" if variable.kind == "yes_no" else levels[code], "group": name} | cells | test


def _test(counts: Ints) -> Row:
    if min(counts.shape) < 2 or not counts.any(axis=1).all():
        return {}
    name, test = (
        ("Fisher", scipy.stats.fisher_exact) if counts.shape[1] == 2 else ("chi-squared", scipy.stats.chi2_contingency)
    )
    return {"test": name, "p_value": test(counts).pvalue, "fewest": counts[counts > 0].min()}
