"""The report of any models, or any tool's risks, tested on a cohort."""

from collections.abc import Sequence

from nephrisk.disclosure import EvaluationResult, PublishedEvaluation
from nephrisk.evaluation.results import EVERYONE
from nephrisk.model import Model, outcome_label
from nephrisk.report import accuracy, calibration, coverage, decisions, formats, risks
from nephrisk.report.blocks import Block, Bullets, Facts, Page, Paragraph, Section
from nephrisk.report.examples import examples_figure
from nephrisk.report.fairness import fairness_blocks
from nephrisk.report.findings import unscored, weak_checks
from nephrisk.report.people import people_blocks
from nephrisk.report.stages import stage_figure
from nephrisk.report.summary import first_page, purpose
from nephrisk.report.table import missing
from nephrisk.report.targets import Target, main_targets, rows
from nephrisk.words import capital, listed


def evaluation_report(result: EvaluationResult, models: Sequence[Model]) -> Page:
    """`models` are those of the evaluation that are Models; the rest are risks from other tools."""
    evaluation, names = result.published, result.models
    outcomes = listed(outcome_label(name) for name in evaluation.metrics["outcome"].unique())
    tested = f"{listed(names)}, as {'a predictor' if len(names) == 1 else 'predictors'} of {outcomes}"
    same = "" if len(names) == 1 else ", the same for each"
    opening: list[Block] = [
        Paragraph(
            f"{tested}, on {evaluation.size_text}{same}.{_reach(evaluation)} "
            + (evaluation.scope or "If a model was trained on any of them, these results flatter it."),
            lead="What was tested.",
        ),
        Paragraph("", lead="How accurate it is." if len(names) == 1 else "How they compare."),
        Bullets([_verdict(evaluation, target) for target in main_targets(evaluation.metrics, "estimate")]),
        coverage.who_was_left_out(evaluation),
        coverage.what_was_checked(evaluation, names),
    ]
    if len(names) == len(models) == 1:
        opening.insert(1, Paragraph(describe(models[0]), lead="Who it is for."))
    metrics = rows(evaluation.metrics, group=EVERYONE)
    table, brief = (accuracy.headline_table(metrics, "Accuracy", brief=each) for each in (False, True))
    gaps = [*unscored(evaluation), *weak_checks(evaluation), *coverage.unchecked_columns(evaluation)]
    simulated = evaluation.simulated or any(model.origin.simulated for model in models)
    summary, findings = first_page(
        opening, table, _failures(evaluation), gaps, passed=calibration.PASSED, brief=brief, simulated=simulated
    )
    return Page(
        f"Test of {'a risk model' if len(names) == 1 else f'{len(names)} risk models'}",
        simulated=simulated,
        disclosure=evaluation.disclosure,
        subtitle=f"{capital(outcomes)} in {evaluation.size_text}",
        summary=summary,
        sections=[
            findings,
            Section("The models", _descriptions(names, models)),
            *evaluation_sections(result),
            Section("Imagined patients", _examples(evaluation, models)),
        ],
    )


def _examples(evaluation: PublishedEvaluation, models: Sequence[Model]) -> list[Block]:
    """Beside the best of the Models that give only the risk of kidney failure, such as the KFREs."""
    others = {model.name: model for model in models if list(model.outcomes) == ["kidney_failure"]}
    rivals = {}
    for target in main_targets(rows(evaluation.metrics, outcome="kidney_failure"), "estimate"):
        if best := [others[name] for name in accuracy.ranking(evaluation, target) if name in others]:
            rivals[target.horizon] = best[0]
    return [block for model in models for block in examples_figure(model, rivals)]


def stage_blocks(evaluation: PublishedEvaluation, model: str) -> list[Block]:
    title, predicted = f"Risks from {model} by stage, albuminuria and age", rows(evaluation.risks_by_stage, model=model)
    return stage_figure(evaluation.observed_by_stage, title, predicted)


def _reach(evaluation: PublishedEvaluation) -> str:
    """Models are compared on the people whom all of them score, which hides that one may score many more."""
    groups = evaluation.exact.scored.groupby("people", sort=False)["model"].agg(listed).sort_index(ascending=False)
    counts = [
        f"{evaluation.disclosure.text(people)} by {models}" for people, models in zip(groups.index, groups, strict=True)
    ]
    return f" People who can be scored: {'; '.join(counts)}." if counts else ""


def evaluation_sections(result: EvaluationResult) -> list[Section]:
    evaluation, names = result.published, result.models
    pairs = evaluation.agreement[["model", "reference"]].drop_duplicates("reference").to_numpy()
    return [
        Section("The people", people_blocks(evaluation)),
        Section(
            "Accuracy",
            [
                accuracy.GLOSSARY,
                accuracy.metrics_table(evaluation),
                *([] if evaluation.contrasts.empty else [accuracy.contrasts_table(evaluation)]),
            ],
        ),
        Section(
            "Are the risks the right size?",
            [
                *calibration.smooth_figure(evaluation),
                *(block for name in names for block in calibration.tenths_figure(evaluation, name)),
                *calibration.g4_figure(evaluation),
            ],
        ),
        Section(
            "Would acting on the risks help?",
            decisions.decision_blocks(evaluation, names),
        ),
        Section(
            "Model against model",
            [
                *(
                    block
                    for model, reference in pairs
                    for block in risks.agreement_figure(evaluation, model, reference)
                ),
                *risks.agreement_table(evaluation.agreement),
            ],
        ),
        Section(
            "One risk against the other", [block for name in names for block in risks.joint_blocks(evaluation, name)]
        ),
        Section(
            "Risks by stage, albuminuria and age",
            [block for name in names for block in stage_blocks(evaluation, name)],
        ),
        Section("Subgroups", [block for name in names for block in calibration.subgroup_blocks(evaluation, name)]),
        Section("Fairness", [block for name in names for block in fairness_blocks(evaluation, name)]),
    ]


def _verdict(evaluation: PublishedEvaluation, target: Target) -> Paragraph:
    """Which model is the most accurate, and whether beyond chance."""
    ranked = accuracy.ranking(evaluation, target)
    if not ranked or any(map(missing, ranked.values())):
        return Paragraph("could not be judged.", lead=f"{target}:")
    best, *others = ranked
    text = f"{best} has {'the highest' if others else 'an'} accuracy (IPA){',' if others else ' of'} "
    text += f"{formats.percent(ranked[best])}."
    verdicts = {other: accuracy.direction(evaluation, target, best, other) for other in others}
    wording = {1: "is more accurate than", 0: "is not distinguishable from", None: "could not be tested against"}
    clauses = [
        f"{words} {listed(names, 'and' if verdict else 'or')}"
        for verdict, words in wording.items()
        if (names := [other for other in others if verdicts[other] == verdict])
    ]
    return Paragraph(f"{text} It {', but '.join(clauses)}." if others else text, lead=f"{target}:")


def _failures(evaluation: PublishedEvaluation) -> list[str]:
    """Each model's first failure, then each one's second, so that a first page that is cut short names them all."""
    found = [
        (position, f"{model}: {sentence}" if len(evaluation.models) > 1 else str(sentence))
        for model in evaluation.models
        for position, sentence in enumerate(evaluation.all_failures_of(model))
    ]
    return [*evaluation.cautions, *(sentence for _, sentence in sorted(found, key=lambda each: each[0]))]


def _descriptions(names: Sequence[str], models: Sequence[Model]) -> list[Block]:
    known = {model.name: model for model in models}
    other_tool = "Risks read from a file. Nothing is known here about how they were made, or for whom."
    return [Facts([(name, describe(known[name]) if name in known else other_tool) for name in names])]


def describe(model: Model) -> str:
    source = f" Source: {model.origin.source.rstrip('.')}." if model.origin.source else ""
    simulated = " It was trained on SIMULATED data." if model.origin.simulated else ""
    return f"{model.population.description.rstrip('.')}. {purpose(model)}{source}{simulated}"
