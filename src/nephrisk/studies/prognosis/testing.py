"""How a trained Model tests: out of sample, against the KFREs, at other sites and on later entrants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nephrisk.disclosure import DEFAULT_RULE, HIDDEN, PLAIN, Decimals, Digits, Disclosure, EvaluationResult
from nephrisk.errors import InputError
from nephrisk.evaluation.compare import compare
from nephrisk.evaluation.results import EVERYONE, Evaluation
from nephrisk.evaluation.rows import Predictions, Target
from nephrisk.evaluation.sample import by_target
from nephrisk.evaluation.subgroups import Grouping, People, column_grouping, describe_people
from nephrisk.model import Failure, Model, Testing, data_end, load_model, outcome_label
from nephrisk.progress import Progress, silent
from nephrisk.report.targets import rows
from nephrisk.stats.scoring import Timeline
from nephrisk.studies.prognosis.findings import KFRES, failures
from nephrisk.studies.prognosis.results import Fit, LaterEntrants, SiteRisks
from nephrisk.studies.prognosis.transport import INDEX_DATE
from nephrisk.tables import Cohort
from nephrisk.words import years

# A Brier score over 1 - IPA is the mean of p(1 - p) over the horizons. A mean over this many gives no one p back.
FEWEST_HORIZONS_TO_BLUR = 3
_CALIBRATION = ("metrics", "checks", "calibration", "smooth_calibration")
_COMPARISON = ("metrics", "contrasts", "smooth_calibration", "decision_curves", "agreement", "agreement_bins")
_UNSEEN = "earlier entrants had no one with their combination of inputs"


@dataclass(frozen=True)
class Assessment:
    """In each Evaluation the trained Model comes first, under its name."""

    # On the whole cohort. It includes the KFREs if they give everyone a risk.
    out_of_sample: EvaluationResult
    # The Model and the KFREs on the same people: `out_of_sample` itself, unless the KFREs leave some out.
    against_kfre: EvaluationResult | None
    # Why there is no comparison, or whom it leaves out. Empty if it is of everyone.
    kfre_note: str
    # Each site predicted from the others. Its groups are the sites.
    sites: EvaluationResult | None
    # Later entrants predicted from earlier ones, with the KFREs if they give everyone a risk.
    later: EvaluationResult | None
    # Where the Model fails, in plain sentences for a first page, the gravest first.
    failures: tuple[str, ...]
    # What could not be tested, in plain sentences.
    gaps: tuple[str, ...]
    # The same failures for the Model to store, whose figures are published even under --exact.
    model_failures: tuple[Failure, ...]

    def tested_model(self, fit: Fit) -> Model:
        """The Model with how it tested, where it failed and when its data end, and with no exact count."""
        model, tested = fit.model, self.out_of_sample.published.for_model
        method = "each one's mean risk over the subsamples that left them out"
        return model.replace(
            origin=model.origin.replace(
                people=tested.people or None, data_end=data_end(fit.cohort.table, model.outcomes)
            ),
            testing=Testing(
                method=f"out of sample, on {tested.people_text} people: {method}", performance=tested.performance()
            ),
            failures=self.model_failures,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """The published tables, by their files' stems."""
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


def assess(
    fit: Fit, by: Sequence[str] = (), progress: Progress = silent, disclosure: Disclosure = DEFAULT_RULE
) -> Assessment:
    model = fit.model

    def publish(evaluation: Evaluation, *, fitted_here: bool = True) -> EvaluationResult:
        return EvaluationResult.of(replace(evaluation, fitted_here=(model.name,) if fitted_here else ()), disclosure)

    people = _people(fit.cohort, [*by, fit.sites.column] if fit.sites else by)
    own = {model.name: by_target(fit.out_of_sample, model.horizons)}
    kfres, kfre_note = _kfre_risks(fit.cohort, people, model, disclosure)
    tested = publish(compare(people, own if kfre_note else own | kfres, progress=progress))
    compared: EvaluationResult | None = tested
    if kfre_note:
        ungrouped = replace(people, groupings=[])
        shared = _where_predicted(ungrouped, own | kfres, "no risk from the KFRE") if kfres else None
        compared = publish(compare(*shared)) if shared else None

    gaps: list[str] = []
    sites = later = None
    if fit.sites:
        across = _across_sites(model, fit.cohort, people, fit.sites)
        sites = publish(across) if across else None
        gaps += [f"Site {site} was not predicted from the others: {why}" for site, why in fit.sites.gaps.items()]
    if fit.later:
        entrants, left_out = _on_later_entrants(model, fit.cohort, people, fit.later)
        later = publish(entrants, fitted_here=False)
        if left_out:
            gaps.append(f"The test on later entrants leaves out {disclosure.text(left_out)}: {_UNSEEN}")
    for where, evaluation in (("", tested), (" in later entrants", later)):
        gaps += _unscored(evaluation, where) if evaluation else []

    others = [each.published if each else None for each in (compared, sites, later)]
    return Assessment(
        tested,
        compared,
        kfre_note,
        sites,
        later,
        failures=tuple(map(str, failures(fit, tested.published, *others))),
        gaps=tuple(f"{gap.rstrip('.')}." for gap in gaps),
        model_failures=tuple(
            failures(fit, tested.published.for_model, *(each.for_model if each else None for each in others))
        ),
    )


def selection_tables(fit: Fit, tested: EvaluationResult) -> dict[str, pd.DataFrame]:
    """The leaderboard and the allowance for choosing its winner, as they are published.

    The leaderboard keeps the digits that tell learners apart. Where its scores would give a count back, they all move
    with the published observed risks.
    """
    exact, published = tested.observed, tested.published.observed
    before, after = (each["observed"] * (1 - each["observed"]) for each in (exact, published))
    factor = after.groupby(exact["outcome"]).sum() / before.where(after.notna()).groupby(exact["outcome"]).sum()
    if len(fit.model.horizons) >= FEWEST_HORIZONS_TO_BLUR:
        factor = factor.where(factor.isna(), 1.0)

    def moved(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        return table.assign(**{name: table[name] * table["outcome"].map(factor) for name in columns if name in table})

    briers, disclosure = ["null_brier", "winner_brier", "adjusted_brier"], tested.published.disclosure
    board = {"splits": PLAIN, "weight": PLAIN, "mean_brier": Decimals(6), "se": Digits(2)}
    selection = dict.fromkeys(briers, Digits(2)) | dict.fromkeys(["winner_ipa", "adjusted_ipa"], Decimals(3))
    return {
        "leaderboard": disclosure.table(moved(fit.leaderboard, ["mean_brier", "se"]), board),
        "selection": disclosure.table(moved(fit.selection, briers), selection),
    }


def _people(cohort: Cohort, by: Sequence[str]) -> People:
    inputs = {variable: cohort.values[variable.name] for variable in cohort.variables}
    left_out = {f"{column} is missing": count for column, count in cohort.left_out.items()}
    return describe_people(cohort.table, cohort.outcomes, inputs, by, left_out)


def _kfre_risks(cohort: Cohort, people: People, model: Model, disclosure: Disclosure) -> tuple[Predictions, str]:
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
    if not reasons:
        return risks, ""
    lacking = disclosure.text(people.count(~prediction.scored))
    return risks, f"The comparison with the KFRE leaves out {lacking} people who get no risk from it ({reasons})."


def _where_predicted(people: People, predictions: Predictions, reason: str) -> tuple[People, Predictions] | None:
    keep = ~np.any([np.isnan(each) for risks in predictions.values() for each in risks.values()], axis=0)
    kept = {name: {target: each[keep] for target, each in risks.items()} for name, risks in predictions.items()}
    return (people.subset(keep, reason), kept) if keep.any() else None


def _across_sites(model: Model, cohort: Cohort, people: People, sites: SiteRisks) -> Evaluation | None:
    grouping = column_grouping(cohort.table, sites.column, people.person)
    own = {model.name: by_target(sites.risks, model.horizons)}
    everyone = replace(people, groupings=[grouping])
    predicted = _where_predicted(everyone, own, "their site was not predicted")
    variances = _learning_noise(people, grouping, model)
    return predicted and compare(*predicted, expected_variances=variances)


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


def _on_later_entrants(model: Model, cohort: Cohort, people: People, later: LaterEntrants) -> tuple[Evaluation, int]:
    """With the number of people whom it leaves out. Groups are the whole cohort's, whose figures stand beside these."""
    own = {model.name: by_target(later.risks, model.horizons)}
    is_later = np.asarray(cohort.table.dates(INDEX_DATE) >= np.datetime64(later.start))
    entrants = people.subset(is_later, "entered earlier")
    kfres, lacking = _kfre_risks(later.cohort, entrants, model, DEFAULT_RULE)
    predicted = _where_predicted(entrants, own if lacking else own | kfres, _UNSEEN)
    if predicted is None:
        raise InputError(f"No later entrant gets a risk: {_UNSEEN}. Give a later --test-from.")
    return compare(*predicted), entrants.count() - predicted[0].count()


def _unscored(evaluation: EvaluationResult, where: str) -> list[str]:
    own = rows(evaluation.published.metrics, model=evaluation.models[0], group=EVERYONE, metric="brier")
    return [
        f"The risk of {outcome_label(str(outcome))} {'has no figures' if note == HIDDEN else 'was not tested'}{where} "
        f"at {years(*some.horizon)}: {note}"
        for (outcome, note), some in own[own.estimate.isna()].groupby(["outcome", "note"], sort=False)
    ]
