"""The first page: who the Model is for, how it compares with the KFRE, and where it fails."""

from dataclasses import replace

import pandas as pd

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.evaluation.results import EVERYONE
from nephrisk.report import Block, Bullets, Paragraph, Section, accuracy, calibration, coverage, formats
from nephrisk.report.findings import ENOUGH_EVENTS, weak_checks
from nephrisk.report.summary import first_page, purpose
from nephrisk.report.table import missing
from nephrisk.report.targets import Target, chosen_rows, rows
from nephrisk.studies.prognosis.findings import best_kfres, horizons_by_verdict, kfre_targets
from nephrisk.studies.prognosis.kfres import LOCAL_KFRE
from nephrisk.studies.prognosis.results import Fit
from nephrisk.studies.prognosis.testing import Assessment
from nephrisk.words import listed, years

_VERDICTS = {1: "more accurate than", -1: "less accurate than", 0: "not distinguishable from"}


def summary(fit: Fit, assessment: Assessment, history: list[Block]) -> tuple[list[Block], Section]:
    model = fit.model
    limits = "; ".join(str(limit).replace("egfr", "eGFR") for limit in model.population.limits)
    who = f"{model.population.description.rstrip('.')}{f' ({limits})' if limits else ''}. {purpose(model)}"
    if "death_before_kidney_failure" in model.outcomes:
        who += " Deaths after kidney failure are not predicted."
    opening = [Paragraph(who, lead="Who it is for."), *_comparison(fit, assessment), *history]
    tested = assessment.out_of_sample.published
    opening += [coverage.who_was_left_out(tested), coverage.what_was_checked(tested, tested.models[:1])]
    optimism = formats.fixed(1, scale=100)(_optimism(fit.selection))
    caution = f"Choosing the best learner may flatter this model’s IPA by {optimism} points."
    title = "Accuracy, tested on people who were held out of the fitting"
    tables = (accuracy.headline_table(_headline(assessment), title, brief=each) for each in (False, True))
    table, brief = (replace(each, note=f"{each.note} {caution}") for each in tables)
    gaps = _gaps(fit, assessment)
    return first_page(
        opening, table, assessment.failures, gaps, passed=calibration.PASSED, brief=brief, simulated=tested.simulated
    )


def _gaps(fit: Fit, assessment: Assessment) -> list[str]:
    tests = {"at a site that it had not learned from": fit.sites, "on people who entered later": fit.later}
    tested = assessment.out_of_sample.published
    gaps = [*weak_checks(tested, tested.models[:1]), *coverage.unchecked_columns(tested), *assessment.gaps]
    if untried := [where for where, test in tests.items() if test is None]:
        gaps.append(f"The model was not tested {listed(untried, 'or')}.")
    return gaps


def _comparison(fit: Fit, assessment: Assessment) -> list[Block]:
    heading = Paragraph(assessment.kfre_note, lead="How it compares with the Kidney Failure Risk Equation (KFRE).")
    if assessment.against_kfre is None:
        return [heading]
    compared = assessment.against_kfre.published
    optimism = _optimism(rows(fit.selection, outcome="kidney_failure"))
    verdicts = [kfre_verdict(compared, target, optimism) for target in kfre_targets(compared)]
    verdicts.append(_against_local(compared))
    if eight := assessment.against_kfre8:
        lead = f"In {eight.published.people_text} people with the blood tests:"
        verdicts += _in_brief(eight.published, lead, "the best eight-variable KFRE")
    if later := assessment.later_against_kfre:
        verdicts += _in_brief(later.published, "In later entrants:", "the best KFRE")
    return [heading, Bullets([*verdicts, *_referrals(compared)])]


def _in_brief(evaluation: PublishedEvaluation, lead: str, rival: str) -> list[Paragraph]:
    found = [f"{_VERDICTS[each]} {rival} at {years(*at)}" for each, at in horizons_by_verdict(evaluation).items()]
    return [Paragraph(f"{'; '.join(found)}.", lead=lead)] if found else []


def _optimism(selection: pd.DataFrame) -> float:
    """The IPA that the Model may owe to having been chosen on the same people."""
    return max(0.0, float((selection["winner_ipa"] - selection["adjusted_ipa"]).max()))


def kfre_verdict(evaluation: PublishedEvaluation, target: Target, optimism: float) -> Paragraph:
    ours, lead = evaluation.models[0], f"At {years(target.horizon)}"
    ipa = accuracy.ranking(evaluation, target)
    verdicts = {
        name: accuracy.direction(evaluation, target, ours, name) for name in ipa if name not in (ours, LOCAL_KFRE)
    }
    best = next(iter(verdicts), "")
    verdict, gap = verdicts.get(best), accuracy.contrast(evaluation, target, ours, best)
    if verdict is None or gap is None:
        return Paragraph("There are too few events, or too few people followed that long.", lead=f"{lead}: not judged.")
    text = f"Its figures are hidden. The best of {len(verdicts)} versions here is {best}."
    if not missing(gap.estimate):
        text = (
            f"Its accuracy (IPA) for kidney failure is {formats.percent(ipa[ours])}, against "
            f"{formats.percent(ipa[best])} for {best}, the best of {len(verdicts)} versions here ({gap})."
        )
    if verdict != gap.direction:
        text += " A second measure, the Brier score, does not confirm that gap."
    exact = target.of(evaluation.exact.contrasts, group=EVERYONE, metric="ipa", model=ours, reference=best)
    if verdict > 0 and (exact["lower"] <= optimism).any():
        text += " The lead is slight, and may be luck in choosing the winning learner."
    for other, words in ((1, "more"), (-1, "less")):
        if other != verdict and (names := [name for name, each in verdicts.items() if each == other]):
            text += f" It is {words} accurate than {listed(names)}."
    order = accuracy.contrast(evaluation, target, ours, best, "auc")
    if order and order.direction < 0 <= verdict:
        text += f" But {best} ranks people better (AUC)."
    words = _VERDICTS[gap.direction] if verdict == gap.direction else f"perhaps {_VERDICTS[gap.direction]}"
    return Paragraph(text, lead=f"{lead}: {words} the best KFRE.")


def _against_local(evaluation: PublishedEvaluation) -> Paragraph:
    lead = "Against the KFRE recalibrated here:"
    clauses = []
    for verdict, horizons in horizons_by_verdict(evaluation, LOCAL_KFRE).items():
        ipas = [accuracy.ranking(evaluation, Target("kidney_failure", each))[LOCAL_KFRE] for each in horizons]
        figures = "" if any(map(missing, ipas)) else f" (its IPA is {listed(map(formats.percent, ipas))})"
        clauses.append(f"{_VERDICTS[verdict]} it at {years(*horizons)}{figures}")
    return Paragraph(f"{'; '.join(clauses) or 'not judged, for want of events'}.", lead=lead)


def _referrals(evaluation: PublishedEvaluation) -> list[Paragraph]:
    """What the guideline's thresholds would do with the Model and with the best KFRE, if both may be shown."""
    sentences = []
    for target, best in best_kfres(evaluation).items():
        known = target.of(evaluation.fairness, group=EVERYONE).set_index("model")
        known = known.reindex([evaluation.models[0], best])[["referred_share", "sensitivity", "threshold"]]
        # With fewer events, the rounding of counts could pass for a difference.
        if known.notna().all(axis=None) and (target.of(evaluation.exact.observed)["events"] >= ENOUGH_EVENTS).any():
            ours, theirs = known.map(formats.whole_percent).to_numpy()
            sentences.append(
                f"from a {target.horizon:g}-year risk of {ours[2]}, this model would flag {ours[0]} of people and "
                f"catch {ours[1]} of kidney failures, and the best KFRE {theirs[0]} and {theirs[1]}"
            )
    return [Paragraph(f"{'; '.join(sentences)}.", lead="In practice:")] if sentences else []


def _headline(assessment: Assessment) -> pd.DataFrame:
    """The Model's figures, with the best KFRE's where they are of the same people."""
    evaluation = assessment.out_of_sample.published
    metrics = rows(evaluation.metrics, group=EVERYONE)
    rivals = chosen_rows(metrics, best_kfres(evaluation))
    return pd.concat([rows(metrics, model=evaluation.models[0]).assign(model="This model"), rivals])
