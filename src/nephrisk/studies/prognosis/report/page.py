"""The training report's sections, in order."""

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.model import Input, Model, outcome_label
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
from nephrisk.report.people import observed_table, people_blocks
from nephrisk.report.summary import purpose
from nephrisk.report.targets import rows
from nephrisk.studies.prognosis.findings import best_kfre, kfre_targets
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
    rival = _rival(compared)
    beside = [rival] if rival and compared is tested else []
    first_page, findings = summary(fit, assessment, history_summary(fit, selection.get("history")))
    sections = [
        findings,
        Section("The people", _people(assessment)),
        Section("The model", _model(model)),
        Section("How the model was chosen", learner_blocks(fit, selection)),
        Section("What history added", history_blocks(fit, selection.get("history"))),
        Section("Accuracy", _accuracy(tested)),
        Section(
            "Are the risks the right size?",
            [
                *(block for each in (name, *beside) for block in calibration.tenths_figure(tested, each)),
                *calibration.smooth_figure(tested),
            ],
        ),
        Section(
            "Would acting on the risks help?",
            decisions.decision_blocks(tested, [name, *beside]),
        ),
        Section("The model against the KFRE", [*_against_kfre(assessment, rival), *_against_kfre8(assessment)]),
        Section("One risk against the other", risks.joint_blocks(tested, name)),
        Section("Risks by stage, albuminuria and age", risks.stage_figure(tested, name)),
        Section("Subgroups", calibration.subgroup_blocks(tested, name)),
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


def _rival(compared: PublishedEvaluation | None) -> str | None:
    """The best KFRE at the longest horizon where there is one."""
    if compared is None:
        return None
    return next(filter(None, (best_kfre(compared, target) for target in reversed(kfre_targets(compared)))), None)


def _people(assessment: Assessment) -> list[Block]:
    tested, left_out = assessment.out_of_sample.published, assessment.left_out
    if left_out is None:
        return people_blocks(tested)
    return [*people_blocks(tested), observed_table(left_out.observed, "What happened to those who were left out")]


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


def _against_kfre(assessment: Assessment, rival: str | None) -> list[Block]:
    if assessment.against_kfre is None:
        return [assessment.kfre_note]
    compared = assessment.against_kfre.published
    name = compared.models[0]
    blocks: list[Block] = [
        "The KFRE was made elsewhere and is used here as published, while this model learned from these people. It "
        "also takes no account of people who die first, so it tends to overstate the risk of the old and frail. "
        f"Recalibrating it locally may close some of any gap. {assessment.kfre_note}",
        accuracy.contrasts_table(compared, name, "The model’s accuracy minus each KFRE’s"),
    ]
    if assessment.against_kfre is not assessment.out_of_sample:
        among = "among those for whom the KFRE gives a risk"
        blocks += [
            accuracy.metrics_table(compared, f"Accuracy {among}"),
            *calibration.smooth_figure(compared, f"Calibration curves {among}"),
            *decisions.decision_figure(compared, f"Decision curves {among}"),
        ]
    return [
        *blocks,
        *(risks.agreement_figure(compared, name, rival) if rival else []),
        *risks.agreement_table(rows(compared.agreement, model=name)),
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
