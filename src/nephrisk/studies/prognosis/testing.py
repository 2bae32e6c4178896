"""How a trained Model tests: out of sample, against the KFREs, at other sites and on later entrants."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from nephrisk.disclosure import DEFAULT_RULE, PLAIN, UNPUBLISHED, Decimals, Digits, Disclosure, EvaluationResult
from nephrisk.errors import InputError
from nephrisk.evaluation.compare import compare
from nephrisk.evaluation.results import Evaluation
from nephrisk.evaluation.rows import Predictions, Target
from nephrisk.evaluation.sample import by_target
from nephrisk.evaluation.subgroups import Grouping, People, column_grouping, describe_people
from nephrisk.model import Failure, Model, Testing, data_end
from nephrisk.model.recognition import training_people
from nephrisk.progress import Progress, silent
from nephrisk.report import findings
from nephrisk.stats.scoring import Timeline
from nephrisk.studies.prognosis.findings import failures
from nephrisk.studies.prognosis.kfres import KFRE8S, KFRES, LOCAL_KFRE, KfreRisks, kfre_risks, local_kfre
from nephrisk.studies.prognosis.results import Fit, LaterEntrants, SiteRisks
from nephrisk.studies.prognosis.transport import entry_dates
from nephrisk.tables import Cohort, Table

# A Brier score over 1 - IPA is the mean of p(1 - p) over the horizons. A mean over this many gives no one p back.
FEWEST_HORIZONS_TO_BLUR = 3
_CALIBRATION = ("metrics", "checks", "calibration", "smooth_calibration")
_ACCURACY = ("metrics", "contrasts")
_AGREEMENT = (*_ACCURACY, "agreement", "agreement_bins")
_COMPARISON = (*_AGREEMENT, "calibration", "g4_calibration", "smooth_calibration", "decision_curves", "thresholds")
_UNSEEN = "earlier entrants had too few people with their combination of inputs"

Publish: TypeAlias = Callable[[Evaluation], EvaluationResult]


@dataclass(frozen=True)
class Assessment:
    """In each Evaluation the trained Model comes first, under its name."""

    # On the whole cohort. It includes the KFREs if they give everyone a risk.
    out_of_sample: EvaluationResult
    # The Model and the KFREs on the same people: `out_of_sample` itself, unless the KFREs leave some out.
    against_kfre: EvaluationResult | None
    # Why there is no comparison, or whom it leaves out. Empty if it is of everyone.
    kfre_note: str
    # The Model and the eight-variable KFREs, on those whom they score.
    against_kfre8: EvaluationResult | None
    # Each site predicted from the others. Its groups are the sites.
    sites: EvaluationResult | None
    # Later entrants predicted from earlier ones, with the KFREs if they give everyone a risk.
    later: EvaluationResult | None
    # As `against_kfre`, in later entrants.
    later_against_kfre: EvaluationResult | None
    # The super learner with the cohort's own eGFR, and then with the other equation's.
    equations: EvaluationResult | None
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
                people=tested.people or None,
                data_end=data_end(fit.cohort.table, model.outcomes),
                training_people=training_people(model, fit.cohort.table),
            ),
            testing=Testing(method=f"out of sample, on {tested.size_text}: {method}", performance=tested.performance()),
            failures=self.model_failures,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables by name, with small counts hidden and the others rounded unless `exact` was given."""
        tables = self.out_of_sample.tables()
        others = [("sites", self.sites, _CALIBRATION), ("later", self.later, (*_CALIBRATION, "contrasts", "observed"))]
        if self.against_kfre is not self.out_of_sample:
            others.append(("kfre", self.against_kfre, _COMPARISON))
        if self.later_against_kfre is not self.later:
            others.append(("later_kfre", self.later_against_kfre, _ACCURACY))
        others.append(("kfre8", self.against_kfre8, _ACCURACY))
        others.append(("equations", self.equations, _AGREEMENT))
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
        fitted = tuple(name for name in evaluation.models if fitted_here and name in (model.name, LOCAL_KFRE))
        return EvaluationResult.of(replace(evaluation, fitted_here=fitted), disclosure)

    unearned = set(fit.cohort.extra) - {each.name for each in model.inputs}
    people = _people(fit.cohort, [*by, fit.sites.column] if fit.sites else by, unearned)
    own = {model.name: by_target(fit.out_of_sample, model.horizons)}
    kfres = kfre_risks(KFRES, fit.cohort.table, people, model.horizons, disclosure)
    tested, compared = _with_kfres(people, own, kfres, publish, progress, local=True)
    kfre8s = kfre_risks(KFRE8S, fit.cohort.table, people, model.horizons, disclosure)
    eight = _where_both_score(people, own, kfre8s, publish)

    gaps: list[str] = []
    sites = later = later_compared = None
    if fit.sites:
        across = _across_sites(model, fit.cohort, people, fit.sites)
        sites = publish(across) if across else None
        gaps += [f"Site {site} was not predicted from the others: {why}" for site, why in fit.sites.gaps.items()]
    if fit.later:
        entrants, risks, table, unscored = _later_entrants(model, fit.cohort, people, fit.later)
        rivals = kfre_risks(KFRES, table, entrants, model.horizons, disclosure)
        later, later_compared = _with_kfres(entrants, risks, rivals, partial(publish, fitted_here=False), local=False)
        if unscored:
            gaps.append(f"The test on later entrants leaves out {disclosure.text(unscored)}: {_UNSEEN}")
    for where, evaluation in (("", tested), (" in later entrants", later)):
        gaps += findings.unscored(evaluation.published, model.name, where) if evaluation else []

    others = [each.published if each else None for each in (compared, eight, sites, later)]
    return Assessment(
        out_of_sample=tested,
        against_kfre=compared,
        kfre_note=kfres.note,
        against_kfre8=eight,
        sites=sites,
        later=later,
        later_against_kfre=later_compared,
        equations=_by_equation(fit, people, disclosure),
        failures=tuple(map(str, failures(fit, tested.published, *others))),
        gaps=tuple(f"{gap.rstrip('.')}." for gap in gaps),
        model_failures=tuple(
            failures(fit, tested.published.for_model, *(each.for_model if each else None for each in others))
        ),
    )


def _with_kfres(
    people: People, own: Predictions, kfres: KfreRisks, publish: Publish, progress: Progress = silent, *, local: bool
) -> tuple[EvaluationResult, EvaluationResult | None]:
    """The Model on everyone, and beside the KFREs. They are one and the same if the KFREs score everyone."""
    if kfres.note:
        return publish(compare(people, own, progress=progress)), _where_both_score(people, own, kfres, publish, local)
    rivals = kfres.risks | (local_kfre(people, kfres.risks) if local else {})
    tested = publish(compare(people, own | rivals, progress=progress))
    return tested, tested


def _where_both_score(
    people: People, own: Predictions, kfres: KfreRisks, publish: Publish, local: bool = False
) -> EvaluationResult | None:
    if not kfres.risks:
        return None
    targets = next(iter(kfres.risks.values()))
    ours = {name: {target: risks[target] for target in targets} for name, risks in own.items()}
    by_stage = replace(people, groupings=[each for each in people.groupings if each.name == "stage"])
    if not (shared := _where_predicted(by_stage, ours | kfres.risks, "no risk from the KFRE")):
        return None
    scored, risks = shared
    return publish(compare(scored, risks | (local_kfre(scored, risks) if local else {})))


def _by_equation(fit: Fit, people: People, disclosure: Disclosure) -> EvaluationResult | None:
    if not (other := fit.other_equation):
        return None
    both = {fit.cohort.egfr_equation: fit.out_of_sample, other.name: other.risks}
    risks = {f"CKD-EPI {name}": by_target(each, fit.model.horizons) for name, each in both.items()}
    compared = compare(replace(people, groupings=[]), risks, check_highest=False)
    return EvaluationResult.of(replace(compared, fitted_here=compared.models), disclosure)


def selection_tables(fit: Fit, tested: EvaluationResult) -> dict[str, pd.DataFrame]:
    """The leaderboard, the allowance for choosing its winner, and what history added, as they are published.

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
    tables = {
        "leaderboard": disclosure.table(moved(fit.leaderboard, ["mean_brier", "se"]), board),
        "selection": disclosure.table(moved(fit.selection, briers), selection),
    }
    if len(fit.history):
        kinds = Decimals(3, "events").interval("gain") | {"events": UNPUBLISHED}
        tables["history"] = disclosure.table(fit.history.assign(note=""), kinds)
    return tables


def _people(cohort: Cohort, by: Sequence[str], unused: Collection[str] = ()) -> People:
    inputs = {each: cohort.values[each.name] for each in cohort.variables if each.name not in unused}
    left_out = {f"{column} is missing": count for column, count in cohort.left_out.items()}
    return describe_people(cohort.table, cohort.outcomes, inputs, by, left_out, cohort.left_out_outcomes)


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
    return predicted and compare(*predicted, expected_variances=variances, check_highest=False)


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


def _later_entrants(
    model: Model, cohort: Cohort, people: People, later: LaterEntrants
) -> tuple[People, Predictions, Table, int]:
    """Those who get a risk, their risks, their rows of the table, and the number of people with a row that gets none.

    Groups are the whole cohort's, whose figures stand beside these.
    """
    entrants = people.subset(np.asarray(entry_dates(cohort)[0] >= np.datetime64(later.start)), "entered earlier")
    predicted = _where_predicted(entrants, {model.name: by_target(later.risks, model.horizons)}, _UNSEEN)
    if predicted is None:
        raise InputError(f"No later entrant gets a risk: {_UNSEEN}. Give a later --test-from.")
    unscored = np.any([np.isnan(each).any(axis=0) for each in later.risks.values()], axis=0)
    return *predicted, later.cohort.table.subset(~unscored), entrants.count(unscored)
