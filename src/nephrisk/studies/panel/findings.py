"""Where a panel falls short, in sentences."""

from collections.abc import Iterator, Mapping

import pandas as pd

from nephrisk.evaluation.results import Evaluation
from nephrisk.model import Model
from nephrisk.report import formats
from nephrisk.report.findings import ENOUGH_EVENTS
from nephrisk.report.targets import rows
from nephrisk.stats.disclosure import count_text
from nephrisk.studies.panel.comparators import ACR_ALONE, CLINICAL, PANEL
from nephrisk.studies.panel.cuts import Cuts, Targets
from nephrisk.studies.panel.discrimination import HIGH, LOW
from nephrisk.studies.panel.people import Division, known_egfr
from nephrisk.studies.panel.results import EXTERNAL, HELD_OUT, TRAINING
from nephrisk.tables import Cohort
from nephrisk.tables.outcomes import EITHER
from nephrisk.words import capital, listed

STABLE = 0.5  # the share of bootstrap samples in which a variable should be chosen
WHERE = {HELD_OUT: "the held-out 40%", EXTERNAL: "the external cohort"}


def training_failures(
    frames: Mapping[str, pd.DataFrame], cuts: Cuts | None, labels: Mapping[str, str]
) -> Iterator[str]:
    """Those that the training people alone show, which the Model carries."""
    if cuts is None:
        yield "No candidate earned a place in the panel. The model gives everyone the same risk, and has no score."
        return
    unstable = frames["contributions"].query("bootstrap_share < @STABLE")
    if len(unstable):
        names = listed(unstable.variable.map(labels))
        yield f"Chosen in under half of the bootstrap samples, so perhaps by luck: {names}."
    if len(cuts.tiers) < 2:
        yield "The score takes too few values for three tiers, so it has two, which meet at Youden’s cut."


def missed_targets(frames: Mapping[str, pd.DataFrame], cuts: Cuts | None, targets: Targets) -> Iterator[str]:
    """These say how far the tiers separate people, and not that any risk is wrong, so the Model doesn't carry them."""
    if cuts is None or len(cuts.tiers) < 2:
        return
    operating = rows(frames["operating_characteristics"], sample=TRAINING)
    for tier, cut, measure, target in (("low", LOW, "npv", targets.npv), ("high", HIGH, "ppv", targets.ppv)):
        (reached,) = rows(operating, cut=cut, measure=measure)["estimate"]
        if reached < target - 1e-9:
            yield (
                f"The {tier} tier’s {measure.upper()} reaches {formats.percent(reached)} in training, short of the "
                f"target of {formats.threshold(target)} (--{measure})."
            )


def tested_failures(frames: Mapping[str, pd.DataFrame], evaluations: Mapping[str, Evaluation]) -> Iterator[str]:
    corrected = frames["bootstrap"].set_index("metric")["corrected"]["auc"] if "bootstrap" in frames else float("nan")
    for sample, where in WHERE.items():
        for row in rows(frames["c_statistics"], sample=sample).to_dict("records"):
            c = formats.decimal(row["estimate"])
            if row["model"] == PANEL and row["lower"] <= 0.5:
                yield f"In {where}, the panel ranks people no better than chance might (C-statistic {c})."
            elif (
                row["model"] == PANEL
                and sample == HELD_OUT
                and row["estimate"] - corrected > row["upper"] - row["lower"]
            ):
                yield f"The held-out C-statistic ({c}) is far above the bootstrap’s: this split may be a lucky one."
            elif row["model"] in (ACR_ALONE, CLINICAL) and row["gain_lower"] <= 0:
                rival = row["model"] if row["model"] == ACR_ALONE else "the clinical variables alone"
                yield f"In {where}, the panel is not clearly better than {rival} (C-statistic {c})."
        if sample in evaluations:
            yield from (f"In {where}: {sentence}" for sentence in evaluations[sample].failures[PANEL])


def left_out(division: Division, labels: Mapping[str, str]) -> str:
    if not (counts := division.training.left_out):
        return ""
    people, most = count_text(int((~division.included).sum())), max(counts, key=counts.__getitem__)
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
        if pd.isna(row["events"]) or row["events"] < ENOUGH_EVENTS:
            yield f"With under {ENOUGH_EVENTS} events in {WHERE[row['sample']]}, its results are rough."
    for row in rows(frames["c_statistics"], model=PANEL).query("note != '' and sample != @TRAINING").to_dict("records"):
        yield f"The panel was not tested in {WHERE[row['sample']]}: {row['note']}."
    if EXTERNAL not in set(frames["samples"]["sample"]):
        yield "No external cohort was given, so nothing shows that the panel holds elsewhere."
    if "bootstrap" not in frames:
        yield "The selection was not repeated on bootstrap samples, so its variables may be one split’s luck."
    if ACR_ALONE not in set(frames["c_statistics"]["model"]):
        yield "The panel was not compared with ACR, for lack of a column such as acr_mg_g."
