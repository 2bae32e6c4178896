"""How a trained Model tests: out of sample, against the KFREs, at other sites and on later entrants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nephrisk.errors import InputError
from nephrisk.evaluation.checks import FAILURES, failed_groups
from nephrisk.evaluation.compare import compare, performance
from nephrisk.evaluation.results import EVERYONE, Evaluation
from nephrisk.evaluation.rows import Predictions, Target
from nephrisk.evaluation.sample import by_target
from nephrisk.evaluation.scores import event_counts
from nephrisk.evaluation.subgroups import Grouping, People, column_grouping, describe_people
from nephrisk.model import Model, Testing, load_model, outcome_label
from nephrisk.progress import Progress, silent
from nephrisk.stats.disclosure import HIDDEN, count_text, spaced
from nephrisk.stats.scoring import Timeline
from nephrisk.studies.prognosis.results import Fit, LaterEntrants, SiteRisks
from nephrisk.studies.prognosis.transport import INDEX_DATE
from nephrisk.tables import Cohort
from nephrisk.words import years

KFRES = ("kfre-original", "kfre-non-north-american", "kfre-uk")
USUAL_KFRE_AUC = 0.7
_CALIBRATION = ("metrics", "checks", "calibration", "smooth_calibration")
_COMPARISON = ("metrics", "contrasts", "smooth_calibration", "decision_curves", "agreement", "agreement_bins")


@dataclass(frozen=True)
class Assessment:
    """In each Evaluation the trained Model comes first, under its name."""

    # On the whole cohort. It includes the KFREs if they give everyone a risk.
    out_of_sample: Evaluation
    # The Model and the KFREs on the same people: `out_of_sample` itself, unless the KFREs leave some out. Then show
    # only its metrics, contrasts, curves and agreement: its counts would give away small differences.
    against_kfre: Evaluation | None
    # Why there is no comparison, or whom it leaves out. Empty if it is of everyone.
    kfre_note: str
    # Each site predicted from the others. Its groups are the sites.
    sites: Evaluation | None
    # Later entrants predicted from earlier ones, with the KFREs if they give everyone a risk.
    later: Evaluation | None
    # Where the Model fails, in plain sentences for a first page: between sites, over time, then out of sample.
    failures: tuple[str, ...]
    # What could not be tested, in plain sentences.
    gaps: tuple[str, ...]
    testing: Testing

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables by their files' stems."""
        tables = self.out_of_sample.tables()
        others = [("sites", self.sites, _CALIBRATION), ("later", self.later, (*_CALIBRATION, "contrasts", "observed"))]
        if self.against_kfre is not self.out_of_sample:
            others.append(("kfre", self.against_kfre, _COMPARISON))
        for prefix, evaluation, names in others:
            found = evaluation.tables() if evaluation else {}
            tables |= {f"{prefix}_{name}": found[name] for name in names if name in found}
        return tables


def check_groups(cohort: Cohort, by: Sequence[str]) -> None:
    """Raise now, before any training, if `assess` could not group by these columns."""
    _people(cohort, by)


def assess(fit: Fit, by: Sequence[str] = (), progress: Progress = silent) -> Assessment:
    model = fit.model
    people = _people(fit.cohort, [*by, fit.sites.column] if fit.sites else by)
    own = {model.name: by_target(fit.out_of_sample, model.horizons)}
    out_of_sample, against_kfre, kfre_note = _with_kfres(fit.cohort, people, own, model, progress)

    failures = miscoded(against_kfre) if against_kfre else []
    gaps: list[str] = []
    sites = later = None
    if fit.sites:
        sites = _across_sites(model, fit.cohort, people, fit.sites)
        failures += site_failures(sites) if sites else ()
        gaps += [f"Site {site} was not predicted from the others: {why}" for site, why in fit.sites.gaps.items()]
    if fit.later:
        later, note = _on_later_entrants(model, fit.cohort, people, fit.later)
        gaps += [note] * bool(note)
        opening = f"Among those who entered from {fit.later.start}, after training on earlier entrants, t"
        failures += [opening + sentence[1:] for sentence in later.failures[model.name]]
    failures += out_of_sample.failures[model.name]
    for where, evaluation in (("", out_of_sample), (" in later entrants", later)):
        gaps += _unscored(evaluation, where) if evaluation else []

    method = f"out of sample, on {len(people):,} people: each one's mean risk over the subsamples that left them out"
    testing = Testing(method=method, performance=performance(out_of_sample))
    sentences = tuple(f"{gap.rstrip('.')}." for gap in gaps)
    return Assessment(out_of_sample, against_kfre, kfre_note, sites, later, tuple(failures), sentences, testing)


def site_failures(sites: Evaluation) -> list[str]:
    """A sentence for each outcome whose risk fails at a site that was predicted from the others."""
    checks = sites.checks[sites.checks.group != EVERYONE]
    other, others = ("the other", "the other site") if checks.group.nunique() == 2 else ("another", "the other sites")
    return [
        f"The risk of {outcome_label(str(outcome))} does not carry from one site to {other}. "
        f"Learned from {others} alone, it is {failed_groups(failed)}."
        for outcome, failed in checks[checks.result.isin(FAILURES)].groupby("outcome", sort=False)
    ]


def miscoded(compared: Evaluation) -> list[str]:
    """The KFRE ranks people well in its published tests, so where it can't, the data are the likelier fault."""
    metrics = compared.metrics
    areas = metrics[
        (metrics.model == KFRES[0]) & (metrics.group == EVERYONE) & (metrics.metric == "auc")
    ].upper.dropna()
    return [
        "The KFRE hardly tells who has kidney failure here, which is very unusual. Check that status 1 is kidney "
        "failure and 2 is death, and that the columns hold what their names say."
    ] * bool(len(areas) and areas.max() < USUAL_KFRE_AUC)


def _people(cohort: Cohort, by: Sequence[str]) -> People:
    inputs = {variable: cohort.values[variable.name] for variable in cohort.variables}
    left_out = {f"{column} is missing": count for column, count in cohort.left_out.items()}
    return describe_people(cohort.table, cohort.outcomes, inputs, by, left_out)


def _kfre_risks(cohort: Cohort, model: Model) -> tuple[Predictions, str]:
    """The KFREs' risks at the Model's horizons, with NaN for those who get none; and why any are lacking."""
    risks: Predictions = {}
    for name in KFRES:
        try:
            prediction = load_model(name).score(cohort.table)
        except InputError:
            return {}, "There is no comparison with the KFRE, which needs age, sex, eGFR and albuminuria."
        found = by_target(prediction.risks, prediction.model.horizons)
        risks[name] = {target: each for target, each in found.items() if target.horizon in model.horizons}
        if not risks[name]:
            return {}, "There is no comparison with the KFRE, which gives risks only at 2 and 5 years."
    reasons = "; ".join(note.reason.replace("the model", "it") for note in prediction.refusals)
    if not prediction.scored.any():
        return {}, f"There is no comparison with the KFRE, which gives no one here a risk ({reasons})."
    lacking = count_text(int((~prediction.scored).sum()))
    return (
        risks,
        f"The comparison with the KFRE leaves out {lacking} people who get no risk from it ({reasons})."
        * bool(reasons),
    )


def _with_kfres(
    cohort: Cohort, people: People, own: Predictions, model: Model, progress: Progress
) -> tuple[Evaluation, Evaluation | None, str]:
    """The Model on everyone, the Model and the KFREs on the same people, and what the latter leaves out."""
    kfres, note = _kfre_risks(cohort, model)
    if not note:
        together = compare(people, own | kfres, progress=progress)
        return together, together, ""
    # No groups: beside the Model's own, their figures would give away who was left out.
    shared = _where_predicted(replace(people, groupings=[]), own | kfres, "no risk from the KFRE") if kfres else None
    return compare(people, own, progress=progress), shared and _beside(compare(*shared), shared[0], people), note


def _beside(compared: Evaluation, some: People, everyone: People) -> Evaluation:
    """Without the figures that give the number of events, where those left out have a small count.

    Hiding all of them would let one person outside the KFRE's scope undo the comparison.
    """
    horizons, exposed = sorted(compared.metrics.horizon.unique()), []
    for outcome in everyone.outcomes:
        people, *events = (event_counts(everyone, outcome, horizons) - event_counts(some, outcome, horizons))[0]
        if not spaced([people, *events], known=[0]).all():
            exposed.append(outcome)

    def blanked(table: pd.DataFrame) -> pd.DataFrame:
        table, figures = table.copy(), ["estimate", "lower", "upper", "se"]
        telling = table.outcome.isin(exposed) & table.metric.isin(["brier", "oe_ratio"]) & table.estimate.notna()
        table.loc[telling, figures], table.loc[telling, "note"] = np.nan, HIDDEN
        return table

    curves = compared.decision_curves[~compared.decision_curves.outcome.isin(exposed)]
    return replace(
        compared, metrics=blanked(compared.metrics), contrasts=blanked(compared.contrasts), decision_curves=curves
    )


def _where_predicted(people: People, predictions: Predictions, reason: str) -> tuple[People, Predictions] | None:
    keep = ~np.any([np.isnan(each) for risks in predictions.values() for each in risks.values()], axis=0)
    kept = {name: {target: each[keep] for target, each in risks.items()} for name, risks in predictions.items()}
    return (people.subset(keep, reason), kept) if keep.any() else None


def _across_sites(model: Model, cohort: Cohort, people: People, sites: SiteRisks) -> Evaluation | None:
    grouping = column_grouping(cohort.table, sites.column)
    own = {model.name: by_target(sites.risks, model.horizons)}
    everyone = replace(people, groupings=[grouping])
    predicted = _where_predicted(everyone, own, "their site was not predicted")
    variances = _learning_noise(people, grouping, model)
    return predicted and compare(*predicted, expected_variances=variances, within=everyone)


def _learning_noise(people: People, sites: Grouping, model: Model) -> dict[tuple[str, Target], float]:
    """A site's expected risk is learned from the others' events, so its log varies as their observed risk's does."""
    variances = {}
    for site, inside in sites.groups().items():
        for outcome, follow_up in people.outcomes.items() if not inside.all() else ():
            others = Timeline(follow_up[~inside])
            for horizon in model.horizons:
                observed = others.at(horizon).observed
                variances[site, Target(outcome, horizon)] = (observed.se / observed.value) ** 2 if observed.value else 1
    return variances


def _on_later_entrants(model: Model, cohort: Cohort, people: People, later: LaterEntrants) -> tuple[Evaluation, str]:
    """With a sentence on anyone whom it leaves out. Groups are the whole cohort's, whose figures stand beside these."""
    own = {model.name: by_target(later.risks, model.horizons)}
    kfres, lacking = _kfre_risks(later.cohort, model)
    entrants = people.subset(
        np.asarray(cohort.table.dates(INDEX_DATE) >= np.datetime64(later.start)), "entered earlier"
    )
    reason = "earlier entrants had no one with their combination of inputs"
    predicted = _where_predicted(entrants, own if lacking else own | kfres, reason)
    if predicted is None:
        raise InputError(f"No later entrant gets a risk: {reason}. Give a later --test-from.")
    left_out = len(entrants) - len(predicted[0])
    note = f"The test on later entrants leaves out {count_text(left_out)}: {reason}" * bool(left_out)
    return compare(*predicted, within=people), note


def _unscored(evaluation: Evaluation, where: str) -> list[str]:
    metrics = evaluation.metrics
    own = metrics[(metrics.model == evaluation.models[0]) & (metrics.group == EVERYONE) & (metrics.metric == "brier")]
    return [
        f"The risk of {outcome_label(str(outcome))} was not tested{where} at {years(*rows.horizon)}: {note}"
        for (outcome, note), rows in own[own.estimate.isna()].groupby(["outcome", "note"], sort=False)
    ]
