"""Where a trained Model fails. Verdicts come from exact figures, and their sentences quote published ones."""

from collections.abc import Iterator

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.disclosure.evaluation import failed_groups
from nephrisk.evaluation.checks import FAILURES
from nephrisk.evaluation.results import EVERYONE
from nephrisk.model import Failure, outcome_label
from nephrisk.report import accuracy
from nephrisk.report.targets import Target, main_targets, rows
from nephrisk.studies.prognosis.kfres import KFRES, LOCAL_KFRE
from nephrisk.studies.prognosis.results import Fit
from nephrisk.words import years

USUAL_KFRE_AUC = 0.7


def failures(
    fit: Fit,
    tested: PublishedEvaluation,
    compared: PublishedEvaluation | None,
    eight: PublishedEvaluation | None,
    sites: PublishedEvaluation | None,
    later: PublishedEvaluation | None,
) -> Iterator[Failure]:
    """From the Evaluations of an `Assessment`. The gravest come first, in case a page can't hold them all."""
    name = fit.model.name
    if compared and _is_miscoded(compared):
        # With no outcome, since swapped codes spoil both risks.
        yield Failure(
            text="The KFRE hardly tells who has kidney failure here, which is very unusual. Check that status 1 is "
            "kidney failure and 2 is death, and that the columns hold what their names say."
        )
    if sites:
        yield from _site_failures(sites)
    rivals = [("the KFRE", compared, ""), ("the eight-variable KFRE", eight, "")]
    for rival, evaluation, named in [*rivals, ("the KFRE, once recalibrated here,", compared, LOCAL_KFRE)]:
        if worse := evaluation and horizons_by_verdict(evaluation, named).get(-1):
            text = f"At {years(*worse)}, {rival} predicts kidney failure better than this model does."
            yield Failure(text=text, outcome="kidney_failure")
    for outcome in rows(fit.events_per_term, too_few=True)["outcome"]:
        events = f"{outcome_label(outcome)} within {years(fit.model.horizons[-1])}"
        yield Failure(text=f"There were too few events of {events} to learn a reliable model.", outcome=outcome)
    yield from tested.no_better_than_average(name)
    if later and fit.later:
        opening = f"Among those who entered from {fit.later.start}, after training on earlier entrants, t"
        yield from (each.replace(text=opening + each.text[1:]) for each in later.failures_of(name))
    yield from tested.failures_of(name)


def kfre_targets(evaluation: PublishedEvaluation) -> list[Target]:
    """Where the Model and the KFREs both give a risk."""
    return main_targets(rows(evaluation.contrasts, model=evaluation.models[0]))


def best_kfre(evaluation: PublishedEvaluation, target: Target) -> str | None:
    """Of those that are published."""
    others = (name for name in accuracy.ranking(evaluation, target) if name not in (evaluation.models[0], LOCAL_KFRE))
    return next(others, None)


def best_kfres(evaluation: PublishedEvaluation) -> dict[Target, str]:
    return {target: best for target in kfre_targets(evaluation) if (best := best_kfre(evaluation, target))}


def horizons_by_verdict(evaluation: PublishedEvaluation, rival: str = "") -> dict[int, list[float]]:
    """The horizons at which the Model is better (1), worse (-1) or not distinguishable (0).

    That is against the `rival`, or else the best KFRE.
    """
    horizons: dict[int, list[float]] = {}
    for target in kfre_targets(evaluation):
        best = rival or best_kfre(evaluation, target)
        if best and (verdict := accuracy.direction(evaluation, target, evaluation.models[0], best)) is not None:
            horizons.setdefault(verdict, []).append(target.horizon)
    return horizons


def _is_miscoded(compared: PublishedEvaluation) -> bool:
    """The KFRE ranks people well in its published tests, so where it can't, the data are the likelier fault."""
    areas = rows(compared.exact.metrics, model=KFRES[0], group=EVERYONE, metric="auc")["upper"]
    return bool(areas.max() < USUAL_KFRE_AUC)


def _site_failures(sites: PublishedEvaluation) -> Iterator[Failure]:
    """One for each outcome whose risk fails at a site that was predicted from the others."""
    checks = sites.checks[sites.checks.group != EVERYONE]
    other, others = ("the other", "the other site") if checks.group.nunique() == 2 else ("another", "the other sites")
    for outcome, failed in checks[checks.result.isin(FAILURES)].groupby("outcome", sort=False):
        yield Failure(
            text=f"The risk of {outcome_label(str(outcome))} does not carry from one site to {other}. "
            f"Learned from {others} alone, it is {failed_groups(failed)}.",
            outcome=str(outcome),
        )
