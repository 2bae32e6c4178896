"""Where a panel falls short, in sentences. Verdicts come from the exact tables, and figures from the published."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from nephrisk.disclosure import Disclosure
from nephrisk.model import Model
from nephrisk.report import formats
from nephrisk.report.findings import ENOUGH_EVENTS
from nephrisk.report.targets import rows
from nephrisk.studies.panel.comparators import ACR_ALONE, CLINICAL, PANEL
from nephrisk.studies.panel.people import Split, known_egfr
from nephrisk.studies.panel.performance import HIGH, LOW
from nephrisk.studies.panel.results import EXTERNAL, HELD_OUT, TRAINING, Panel
from nephrisk.tables import Cohort
from nephrisk.tables.outcomes import EITHER
from nephrisk.words import capital, listed

STABLE = 0.5  # the share of bootstrap samples in which a variable should be chosen
WHERE = {HELD_OUT: "the held-out 40%", EXTERNAL: "the external cohort"}


def failures(panel: Panel) -> Iterator[str]:
    if panel.cuts is None:
        yield "No candidate earned a place in the panel. The model gives everyone the same risk, and has no score."
        return
    if len(unstable := panel.frames["contributions"].query("bootstrap_share < @STABLE")):
        names = listed(unstable["variable"].map(panel.labels))
        yield f"Chosen in under half of the bootstrap samples, so perhaps by luck: {names}."
    if len(panel.cuts.tiers) < 2:
        yield "The score takes too few values for three tiers, so it has two, which meet at Youden’s cut."
    yield from _test_failures(panel)
    yield from missed_targets(panel)


def _test_failures(panel: Panel) -> Iterator[str]:
    exact = panel.frames["c_statistics"].assign(published=panel.table("c_statistics")["estimate"])
    corrected = rows(panel.frames["bootstrap"], metric="auc")["corrected"].item() if panel.bootstraps else np.nan
    for sample, where in WHERE.items():
        for row in rows(exact, sample=sample).to_dict("records"):
            c = "" if pd.isna(row["published"]) else f" (C-statistic {formats.decimal(row['published'])})"
            if row["model"] in (ACR_ALONE, CLINICAL) and row["gain_lower"] <= 0:
                other = ACR_ALONE if row["model"] == ACR_ALONE else "the clinical variables alone"
                yield f"In {where}, the panel is not clearly better than {other}{c}."
            if row["model"] != PANEL:
                continue
            if np.fmin(row["lower"], row["estimate"]) <= 0.5:  # if everyone is tied, there is no interval
                yield f"In {where}, the panel ranks people no better than chance might{c}."
            elif sample == HELD_OUT and row["estimate"] - corrected > row["upper"] - row["lower"]:
                yield f"The held-out result{c} is far above the bootstrap’s: this split may be a lucky one."
        if sample in panel.evaluations:
            yield from (f"In {where}: {failure}" for failure in panel.evaluations[sample].failures_of(PANEL))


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


def left_out(split: Split, labels: Mapping[str, str], disclosure: Disclosure) -> str:
    if not (counts := split.training.left_out):
        return ""
    people, most = disclosure.text(int((~split.included).sum())), max(counts, key=counts.__getitem__)
    return f"{capital(people)} people were left out, most often because {reason_words(most, labels)}."


def reason_words(reason: str, labels: Mapping[str, str]) -> str:
    """From a column that is missing, or a phrase that starts with a column."""
    column, _, rest = reason.partition(" ")
    return f"{labels.get(column, column)} {rest or 'is missing'}"


def cohort_gaps(model: Model, samples: Mapping[str, Cohort]) -> Iterator[str]:
    """What a cohort's lack of deaths, or its other stages, mean for its results."""
    (outcome,) = model.outcomes
    limit = next((each for each in model.population.limits if each.input == "egfr"), None)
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
        egfr = known_egfr(samples[sample]) if limit and sample in samples else None
        if limit and egfr is not None and limit.excludes(egfr).any():
            yield (
                f"The model gives risks only for eGFR{str(limit).removeprefix('egfr')}, as in training. "
                f"The results in {where} include people outside that range."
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
    if ACR_ALONE not in set(frames["c_statistics"]["model"]):
        yield "The panel was not compared with ACR, for lack of a column such as acr_mg_g."
