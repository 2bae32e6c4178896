"""Where a panel falls short, in sentences. Verdicts come from the exact tables, and figures from the published."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from nephrisk.model import Model
from nephrisk.report import formats
from nephrisk.report.findings import ENOUGH_EVENTS
from nephrisk.report.targets import rows
from nephrisk.studies.panel.comparators import ACR_ALONE, PANEL, PLAIN_COX
from nephrisk.studies.panel.people import EGFR, known_egfr
from nephrisk.studies.panel.performance import HIGH, LOW
from nephrisk.studies.panel.results import EXTERNAL, HELD_OUT, TRAINING, Panel
from nephrisk.tables import Cohort
from nephrisk.tables.outcomes import EITHER
from nephrisk.words import listed

STABLE = 0.5  # the share of bootstrap samples in which a variable should be chosen
WHERE = {HELD_OUT: "the held-out 40%", EXTERNAL: "the external cohort"}


def failures(panel: Panel) -> Iterator[str]:
    if panel.cuts is None:
        yield "No candidate earned a place in the panel. The model gives everyone the same risk, and has no score."
        return
    if len(
        unstable := panel.frames["contributions"].query("bootstrap_share < @STABLE and variable in @panel.variables")
    ):
        names = listed(unstable["variable"].map(panel.labels))
        yield f"Chosen in under half of the bootstrap samples, so perhaps by luck: {names}."
    if len(panel.cuts.tiers) < 2:
        yield "The scores leave no room for three tiers of enough people, so there are two, which meet at Youden’s cut."
    yield from _test_failures(panel)
    yield from missed_targets(panel)


def _test_failures(panel: Panel) -> Iterator[str]:
    exact = panel.frames["c_statistics"].assign(published=panel.table("c_statistics")["estimate"])
    corrected = rows(panel.frames["bootstrap"], metric="auc")["corrected"].item() if panel.bootstraps else np.nan
    for sample, where in WHERE.items():
        for row in rows(exact, sample=sample).to_dict("records"):
            c = "" if pd.isna(row["published"]) else f" (C-statistic {formats.decimal(row['published'])})"
            if row["model"] != PLAIN_COX and row["gain_lower"] <= 0:
                yield f"In {where}, the panel is not clearly better than {in_sentence(row['model'])}{c}."
            if row["model"] != PANEL:
                continue
            if np.fmin(row["lower"], row["estimate"]) <= 0.5:  # if everyone is tied, there is no interval
                yield f"In {where}, the panel ranks people no better than chance might{c}."
            elif sample == HELD_OUT and row["estimate"] - corrected > row["upper"] - row["lower"]:
                yield f"The held-out result{c} is far above the bootstrap’s: this split may be a lucky one."
        if sample in panel.evaluations:
            yield from (f"In {where}: {failure}" for failure in panel.evaluations[sample].failures_of(PANEL))


def in_sentence(comparator: str) -> str:
    if comparator == ACR_ALONE:
        return comparator
    return f"the {comparator[0].lower()}{comparator[1:]}".replace("score: ", "score ", 1)


def comparisons(panel: Panel) -> Iterator[str]:
    """Which comparators the panel did and did not clearly beat."""
    for sample, where in WHERE.items():
        tested = rows(panel.frames["c_statistics"], sample=sample).dropna(subset="gain_lower")
        names, beaten = tested["model"].map(in_sentence), tested["gain_lower"] > 0
        clauses = [f"clearly better than {listed(names[beaten])}"] if beaten.any() else []
        clauses += [] if beaten.all() else [f"not clearly better than {listed(names[~beaten], 'or')}"]
        if clauses:
            yield f"In {where}, the panel ranks people {', but '.join(clauses)}."


def missed_targets(panel: Panel) -> Iterator[str]:
    if panel.cuts is None or len(panel.cuts.tiers) < 2:
        return
    name = "operating_characteristics"
    training = rows(panel.frames[name].assign(published=panel.table(name)["estimate"]), sample=TRAINING)
    for tier, cut, measure in (("low", LOW, "npv"), ("high", HIGH, "ppv")):
        target, row = getattr(panel.targets, measure), rows(training, cut=cut, measure=measure).iloc[0]
        if row["estimate"] < target - 1e-9:
            # The published figure may be hidden, or rounded past the target.
            reached = f"reaches {formats.percent(row['published'])} in training," if row["published"] < target else "is"
            yield (
                f"The {tier} tier’s {measure.upper()} {reached} short of the target of {formats.threshold(target)} "
                f"(--{measure})."
            )


def needs_egfr(model: Model) -> bool:
    """Whether there is any eGFR that the Model is not for."""
    return any(each.input == EGFR.name and each.ranges != ((None, None),) for each in model.population.limits)


def cohort_gaps(model: Model, samples: Mapping[str, Cohort]) -> Iterator[str]:
    """What a cohort's lack of units or deaths, or its other stages, mean for its results."""
    (outcome,) = model.outcomes
    limit = next((each for each in model.population.limits if each.input == "egfr"), None)
    if unitless := [each.label for each in model.inputs if each.kind == "number" and not (each.unit or each.concept)]:
        yield f"No unit was given for {listed(unitless)} (--unit), so users must tell it from the name."
    if optional := [each.label for each in model.inputs if each.if_missing]:
        yield (
            f"Someone who lacks {listed(optional, 'or')} gets the risk of those who lacked it here. That may be wrong "
            "where values are missing for other reasons."
        )
    if not limit:
        yield "The cohort gives no eGFR, so the model can’t refuse people at other stages of kidney disease."
    for sample, where in {TRAINING: "the cohort", EXTERNAL: WHERE[EXTERNAL]}.items():
        cohort = samples.get(sample)
        if cohort and "death" not in outcome.split(EITHER) and not (cohort.outcomes[outcome].status == 2).any():
            yield (
                f"No one in {where} is known to have died without the event. If some did, the risks are too high: "
                "add the columns death and death_time_years."
            )
    for sample, where in WHERE.items():
        if not (limit and needs_egfr(model) and sample in samples):
            continue
        if (egfr := known_egfr(samples[sample])) is None or (limit.excludes(egfr) | np.isnan(egfr)).any():
            yield (
                f"The model gives risks only for eGFR{str(limit).removeprefix('egfr')}, as in training. "
                f"The results in {where} include people who are outside that range, or whose eGFR is not known."
            )


def gaps(frames: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    for row in frames["samples"].query("sample != @TRAINING").to_dict("records"):
        if row["events"] < ENOUGH_EVENTS:
            yield f"With under {ENOUGH_EVENTS} events in {WHERE[row['sample']]}, its results are rough."
    for row in rows(frames["c_statistics"], model=PANEL).query("note != '' and sample != @TRAINING").to_dict("records"):
        yield f"The panel was not tested in {WHERE[row['sample']]}: {row['note']}."
    if EXTERNAL not in set(frames["samples"]["sample"]):
        yield "No external cohort was given, so nothing shows that the panel holds elsewhere."
    if "bootstrap" not in frames:
        yield "The selection was not repeated on bootstrap samples, so its variables may be one split’s luck."
    compared = frames["c_statistics"]
    if ACR_ALONE not in set(compared["model"]):
        yield "The panel was not compared with ACR, for lack of a column such as acr_mg_g."
    for sample in frames["samples"]["sample"][1:]:
        tested = set(rows(compared, sample=sample).dropna(subset="estimate")["model"])
        untested = [in_sentence(name) for name in compared["model"].unique() if name not in tested]
        if PANEL in tested and untested:
            yield f"In {WHERE[sample]}, too few people have what it takes to test {listed(untested, 'or')}."
