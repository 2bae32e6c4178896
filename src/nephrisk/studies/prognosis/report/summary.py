"""The first page: who the Model is for, how it compares with the KFRE, and where it fails."""

import pandas as pd

from nephrisk.evaluation.results import EVERYONE, Evaluation
from nephrisk.report import Block, Bullets, Paragraph, Section, accuracy, calibration, formats
from nephrisk.report.summary import first_page, purpose
from nephrisk.report.targets import Target, main_targets, rows
from nephrisk.studies.prognosis.results import Fit
from nephrisk.studies.prognosis.testing import Assessment

_VERDICTS = {1: "more accurate than", -1: "less accurate than", 0: "not distinguishable from"}


def summary(fit: Fit, assessment: Assessment) -> tuple[list[Block], Section]:
    model = fit.model
    who = f"{model.population.description.rstrip('.')}. {purpose(model)}"
    if "death_before_kidney_failure" in model.outcomes:
        who += " Deaths after kidney failure are not in these records, and are not predicted."
    opening: list[Block] = [
        Paragraph(who, lead="Who it is for."),
        *_comparison(fit, assessment),
        accuracy.headline_table(_headline(assessment), "Accuracy in people whom each fit had not seen"),
    ]
    return first_page(opening, assessment.failures, assessment.gaps, passed=calibration.PASSED)


def kfre_targets(evaluation: Evaluation) -> list[Target]:
    """Where the Model and the KFREs both give a risk."""
    return main_targets(rows(evaluation.contrasts, model=evaluation.models[0]))


def best_kfre(evaluation: Evaluation, target: Target) -> str | None:
    return next((name for name in accuracy.ranking(evaluation, target) if name != evaluation.models[0]), None)


def _comparison(fit: Fit, assessment: Assessment) -> list[Block]:
    lead, compared = "How it compares with the Kidney Failure Risk Equation (KFRE).", assessment.against_kfre
    if compared is None or not kfre_targets(compared):
        return [Paragraph(assessment.kfre_note or "The KFRE gives no risk at this Model’s horizons.", lead=lead)]
    selection = rows(fit.selection, outcome="kidney_failure")
    optimism = (selection["winner_ipa"] - selection["adjusted_ipa"]).max()
    verdicts = [kfre_verdict(compared, target, optimism) for target in kfre_targets(compared)]
    if assessment.later and (later := _later_verdict(assessment.later)):
        verdicts.append(Paragraph(later, lead="In later entrants:"))
    return [Paragraph(assessment.kfre_note, lead=lead), Bullets(verdicts)]


def kfre_verdict(evaluation: Evaluation, target: Target, optimism: float) -> Paragraph:
    """`optimism` is the IPA that the Model may owe to having been chosen on the same people."""
    ours, lead = evaluation.models[0], f"At {formats.years(target.horizon)}"
    best = best_kfre(evaluation, target)
    gap = accuracy.contrast(evaluation, target, ours, best) if best else None
    if best is None or gap is None:
        return Paragraph("There are too few events, or too few people followed that long.", lead=f"{lead}: not judged.")
    kfres = [name for name in accuracy.ranking(evaluation, target) if name != ours]
    text = f"Its IPA differs from that of {best}, the best of {len(kfres)} versions here, by {gap}."
    if gap.direction > 0 and gap.lower <= optimism:
        text += " The lead is slight, and may be luck in choosing the winning learner."
    contrasts = {name: accuracy.contrast(evaluation, target, ours, name) for name in kfres}
    beaten = [name for name, each in contrasts.items() if each and each.direction > 0]
    if gap.direction <= 0 and beaten:
        text += f" It is more accurate than {formats.listed(beaten)}."
    order = accuracy.contrast(evaluation, target, ours, best, "auc")
    if order and order.direction < 0 <= gap.direction:
        text += f" But {best} ranks people better (AUC)."
    return Paragraph(text, lead=f"{lead}: {_VERDICTS[gap.direction]} the best KFRE.")


def _later_verdict(later: Evaluation) -> str:
    horizons: dict[int, list[str]] = {}
    for target in kfre_targets(later):
        if (best := best_kfre(later, target)) and (gap := accuracy.contrast(later, target, later.models[0], best)):
            horizons.setdefault(gap.direction, []).append(formats.years(target.horizon))
    found = [f"{_VERDICTS[direction]} the best KFRE at {formats.listed(at)}" for direction, at in horizons.items()]
    return f"{'; '.join(found)}." * bool(found)


def _headline(assessment: Assessment) -> pd.DataFrame:
    """The Model's figures, with the best KFRE's where they are of the same people."""
    evaluation = assessment.out_of_sample
    metrics = rows(evaluation.metrics, group=EVERYONE)
    rivals = [target.of(metrics, model=best_kfre(evaluation, target)) for target in kfre_targets(evaluation)]
    return pd.concat([rows(metrics, model=evaluation.models[0]).assign(model="This model"), *rivals])
