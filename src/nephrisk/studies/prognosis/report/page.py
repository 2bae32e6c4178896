"""The training report's sections, in order."""

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.model import Input, Model, load_model, outcome_label
from nephrisk.report import (
    Block,
    Bullets,
    Facts,
    Page,
    Paragraph,
    Section,
    accuracy,
    calibration,
    decisions,
    formats,
    risks,
)
from nephrisk.report.evaluation import stage_blocks
from nephrisk.report.examples import examples_figure
from nephrisk.report.fairness import fairness_blocks
from nephrisk.report.people import observed_table, people_blocks
from nephrisk.report.summary import purpose
from nephrisk.report.targets import rows
from nephrisk.studies.prognosis.findings import best_kfres
from nephrisk.studies.prognosis.kfres import LOCAL_KFRE
from nephrisk.studies.prognosis.report.checklist import checklist_blocks
from nephrisk.studies.prognosis.report.history import history_blocks, history_summary
from nephrisk.studies.prognosis.report.learners import learner_blocks
from nephrisk.studies.prognosis.report.summary import summary
from nephrisk.studies.prognosis.results import Fit
from nephrisk.studies.prognosis.testing import Assessment, selection_tables
from nephrisk.words import listed


def training_report(fit: Fit, assessment: Assessment) -> Page:
    model, tested = fit.model, assessment.out_of_sample.published
    compared, sites = (each.published if each else None for each in (assessment.against_kfre, assessment.sites))
    selection = selection_tables(fit, assessment.out_of_sample)
    name = tested.models[0]
    first_page, findings = summary(fit, assessment, history_summary(fit, selection.get("history")))
    sections = [
        findings,
        Section("The people", people_blocks(tested)),
        Section("The model", _model(model)),
        Section("How the model was chosen", learner_blocks(fit, selection)),
        Section("What history added", history_blocks(fit, selection.get("history"))),
        Section("Accuracy", _accuracy(tested)),
        Section(
            "Are the risks the right size?",
            [
                *calibration.tenths_figure(tested, name),
                *(_kfre_tenths(tested) if compared is tested else calibration.g4_figure(tested)),
                *calibration.smooth_figure(tested),
            ],
        ),
        Section(
            "Would acting on the risks help?",
            decisions.decision_blocks(tested, [name, *(_rivals(tested) if compared is tested else [])]),
        ),
        Section("The model against the KFRE", [*_against_kfre(assessment), *_against_kfre8(assessment)]),
        Section("One risk against the other", risks.joint_blocks(tested, name)),
        Section("Risks by stage, albuminuria and age", stage_blocks(tested, name)),
        Section("Imagined patients", _examples(model, compared)),
        Section("Subgroups", calibration.subgroup_blocks(tested, name)),
        Section("Fairness", fairness_blocks(tested, name)),
        Section("The 2009 against the 2021 equation", _equations(assessment)),
        Section("Other sites", _sites(fit, sites)),
        Section("Later entrants", _later(fit, assessment)),
        Section("What the results leave out", _limits(model)),
        Section("TRIPOD+AI checklist", checklist_blocks(fit, assessment)),
    ]
    facts = [
        f"Model “{name}”",
        f"trained on {tested.size_text}",
        model.origin.period,
        model.origin.source,
    ]
    return Page(
        f"A risk model for {listed(map(outcome_label, model.outcomes))}",
        simulated=tested.simulated or model.origin.simulated,
        disclosure=tested.disclosure,
        subtitle=" · ".join(filter(None, [*facts, f"input checksum {fit.cohort.table.checksum[:12]}"])),
        summary=first_page,
        sections=sections,
    )


def _rivals(compared: PublishedEvaluation) -> decisions.Models:
    """The best KFRE at each horizon, and the one that was recalibrated here."""
    return [best_kfres(compared), LOCAL_KFRE]


def _kfre_tenths(compared: PublishedEvaluation, among: str = "") -> list[Block]:
    title = f"Calibration of the best KFRE at each horizon{among}, by tenths of risk"
    return [*calibration.tenths_figure(compared, best_kfres(compared), title), *calibration.g4_figure(compared, among)]


def _examples(model: Model, compared: PublishedEvaluation | None) -> list[Block]:
    best = best_kfres(compared) if compared else {}
    return examples_figure(model, {target.horizon: load_model(name) for target, name in best.items()})


def _model(model: Model) -> list[Block]:
    winners = [(f"Learner for {listed(map(outcome_label, part.outcomes))}", part.learner) for part in model.parts]
    equation = model.population.egfr_equation
    sentences = [purpose(model)]
    if equation:
        sentences.append(f"It expects eGFR by the CKD-EPI {equation} equation.")
    if model.optional:
        sentences.append(
            "It learned the risk of those who lack an input from people here who lacked it. That holds only while "
            "tests are left undone for the same reasons, so “Subgroups” checks people with and without each."
        )
    return [
        " ".join(sentences),
        Facts([*((each.label, _values(each) + _if_optional(each)) for each in model.inputs), *winners]),
    ]


def _if_optional(each: Input) -> str:
    return "; may be missing" if each.if_missing else ""


def _values(each: Input) -> str:
    if each.kind != "number":
        return listed(each.levels or ("yes", "no"), "or")
    trained = " to ".join(map(formats.measurement, each.trained or ()))
    unit = each.unit or "a number"
    return f"{unit}; the training range is {trained}" if trained else unit


def _accuracy(tested: PublishedEvaluation) -> list[Block]:
    return [
        f"From here on, the model is called “{tested.models[0]}”, and each person’s risks come from "
        "fits that had not seen that person.",
        accuracy.GLOSSARY,
        accuracy.metrics_table(tested),
    ]


def _against_kfre(assessment: Assessment) -> list[Block]:
    if assessment.against_kfre is None:
        return [assessment.kfre_note]
    compared = assessment.against_kfre.published
    name = compared.models[0]
    local = f"So {LOCAL_KFRE} is the KFRE fitted to these people as the command recalibrate does, and cross-validated."
    blocks: list[Block] = [
        "The KFRE is used here as published, while this model learned from these people. The published KFRE also "
        "takes no account of people who die first, which can overstate the risk of the old and frail. "
        f"{local if LOCAL_KFRE in compared.models else 'There are too few events to recalibrate it here.'} "
        f"{assessment.kfre_note}",
        accuracy.contrasts_table(compared, name, "The model’s accuracy minus each KFRE’s"),
    ]
    if assessment.against_kfre is not assessment.out_of_sample:
        among = " among those for whom the KFRE gives a risk"
        blocks += [
            accuracy.metrics_table(compared, f"Accuracy{among}"),
            *_kfre_tenths(compared, among),
            *calibration.smooth_figure(compared, f"Calibration curves{among}"),
            *decisions.decision_blocks(compared, [name, *_rivals(compared)], among),
        ]
    return [
        *blocks,
        *risks.agreement_figure(compared, name, best_kfres(compared)),
        *risks.agreement_table(rows(compared.agreement, model=name)),
    ]


def _equations(assessment: Assessment) -> list[Block]:
    if assessment.equations is None:
        return []
    compared = assessment.equations.published
    own, other = compared.models
    return [
        f"The whole search was run again on the same people, with their eGFR by {other} in place of {own}. Both sets "
        f"of risks are out of sample. The saved model takes {own}.",
        accuracy.contrasts_table(compared, own, f"Accuracy with {own} minus that with {other}"),
        *risks.agreement_figure(compared, own, other),
        *risks.agreement_table(compared.agreement),
    ]


def _against_kfre8(assessment: Assessment) -> list[Block]:
    if assessment.against_kfre8 is None:
        return []
    compared = assessment.against_kfre8.published
    return [
        "The eight-variable KFRE also needs serum albumin, bicarbonate, phosphate and calcium. It is compared on "
        f"{compared.size_text} with all of those.",
        accuracy.contrasts_table(compared, compared.models[0], "The model’s accuracy minus each eight-variable KFRE’s"),
        accuracy.metrics_table(compared, "Accuracy among those for whom the eight-variable KFRE gives a risk"),
    ]


def _sites(fit: Fit, sites: PublishedEvaluation | None) -> list[Block]:
    if fit.sites is None:
        return ["Not tested. To predict each site from the others, name the column of sites with --site."]
    gaps = [f"{site} could not be predicted: {why.rstrip('.')}." for site, why in fit.sites.gaps.items()]
    blocks: list[Block] = [
        f"For each value of “{fit.sites.column}”, the winning learner was fitted on the other sites alone, and then "
        "predicted that site. No one who was seen at a site is in the fit that predicts it. This is the best guide "
        "here to how the model would do somewhere new.",
        *([Bullets(gaps)] if gaps else []),
    ]
    if sites is None:
        return blocks
    name = sites.models[0]
    return [
        *blocks,
        *calibration.checks_blocks(sites, name, "Calibration at each site, predicted from the others"),
        *accuracy.group_metrics_tables(sites, name, "Accuracy at each site, predicted from the others"),
    ]


def _later(fit: Fit, assessment: Assessment) -> list[Block]:
    if fit.later is None:
        return ["Not tested. To train on earlier entrants and test on later ones, give a date with --test-from."]
    winners = listed(f"{learner} for {outcome_label(name)}" for name, learner in fit.later.winners.items())
    opening = f"The whole search was run again on those who entered before {fit.later.start}, and chose {winners}."
    if assessment.later is None:
        return [f"{opening} It could not be tested on the rest: see the first page."]
    later, compared = assessment.later.published, assessment.later_against_kfre
    name = later.models[0]
    against = "The model’s accuracy minus each KFRE’s, in later entrants whom both score"
    return [
        f"{opening} That model was tested on {later.size_text} who entered later. It shows how well the "
        "method holds up over time; the model itself learned from both.",
        observed_table(later.observed, "What happened to later entrants"),
        accuracy.metrics_table(later, "Accuracy in later entrants"),
        *([accuracy.contrasts_table(compared.published, name, against)] if compared else []),
        *calibration.tenths_figure(later, name, "Calibration in later entrants, by tenths of risk"),
        *calibration.checks_blocks(later, name, "Calibration in subgroups of later entrants"),
    ]


def _limits(model: Model) -> list[Block]:
    without = [outcome_label(name) for name, outcome in model.outcomes.items() if not outcome.variance]
    intervals = []
    if len(without) < len(model.outcomes):
        intervals.append(
            "The 95% interval beside a patient’s risk allows for chance, and for how far the best other Cox models "
            "disagree with the winner. It leaves out differences between sites, and errors that all learners share."
        )
    if without:
        intervals.append(f"There is none for {listed(without, 'or')}: no Cox model shows how much the forest smooths.")
    return [
        Bullets(
            [
                Paragraph(" ".join(intervals), lead="Patients’ intervals."),
                Paragraph(
                    "Every test here uses one cohort. Test again before use elsewhere, and as care changes.",
                    lead="Other places and times.",
                ),
                Paragraph(
                    "The risks hold under the care that these people had. They don’t say what a treatment would do.",
                    lead="Treatment.",
                ),
                Paragraph(
                    "People whose follow-up ended early are assumed to have fared like those who stayed.",
                    lead="Follow-up.",
                ),
            ]
        )
    ]
