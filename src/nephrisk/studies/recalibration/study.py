"""A new Model from any Model and a local cohort, and what it gains over keeping the Model as it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import pandas as pd

from nephrisk.disclosure import PLAIN, Disclosure, EvaluationResult, PublishedEvaluation
from nephrisk.evaluation.recalibration import FOLDS, rescale
from nephrisk.evaluation.results import EVERYONE, Evaluation
from nephrisk.model import Failure, Model, Testing, data_end, outcome_label
from nephrisk.model.narrowing import with_outcomes
from nephrisk.model.parts import stamp
from nephrisk.model.population import after_recalibration
from nephrisk.model.recognition import training_people
from nephrisk.progress import Progress
from nephrisk.report.accuracy import direction
from nephrisk.report.targets import Target
from nephrisk.reported import Reported
from nephrisk.tables import Table

_PEOPLE = {"training_people", "recalibration_people"}
INHERITED = "Before recalibration: "
# Only the overall size of the risks is mended. A Model that is right on average is never worse than the average risk.
# The slope acts on the highest risks, which are checked afresh.
_MENDED = re.compile(r" is too (high|low) (overall \(|for risks in the top)| is less accurate than giving everyone")


@dataclass(frozen=True, repr=False)
class Recalibrated(Reported):
    """What `recalibrate` returns. `gain` and `verdicts` say whether it helped.

    Attributes:
        model: The recalibrated `Model`.
        original: The `Model` that it was made from.
        coefficients: The fitted intercepts and slopes.
        evaluation: Both models, cross-validated on the same people, as `evaluate` would return them.
    """

    model: Model
    original: Model
    # outcome, horizon, slope, intercept, note: cloglog(new risk) = intercept + slope × cloglog(the form's risk).
    # In a temporal recalibration, they are of the log of the hazard in the period up to each horizon.
    coefficients: pd.DataFrame
    # Of the recalibration's cross-validated risks, under `model.name`, and then the original's, under its name.
    evaluation: EvaluationResult
    people: int  # to whom it was fitted; a temporal recalibration is tested on fewer

    @property
    def gain(self) -> pd.DataFrame:
        """The original beside the cross-validated recalibration, exactly, for brier, ipa, auc and oe_ratio.

        Its columns are outcome, horizon, metric, kept, recalibrated, difference, lower, upper and note. oe_ratio has no
        `difference` or interval.
        """
        return _gain(self.evaluation)

    @property
    def verdicts(self) -> tuple[str, ...]:
        """For each outcome, a plain sentence on whether recalibrating helps."""
        exact, published = self.gain, _gain(self.evaluation.published)
        return tuple(
            _verdict(name, exact[exact.outcome == name], published, self.evaluation.published)
            for name in self.model.outcomes
        )

    @property
    def failures(self) -> tuple[str, ...]:
        """Those of `model`, quoting the report's own figures."""
        return tuple(
            map(str, _failures(self.evaluation.published, with_outcomes(self.original, [*self.model.outcomes])))
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables by name, with small counts hidden and the others rounded unless `exact` was given."""
        published = self.evaluation.published
        kinds = dict.fromkeys(("horizon", "slope", "intercept"), PLAIN)
        coefficients = published.disclosure.table(self.coefficients, kinds)
        return {"coefficients": coefficients, "gain": _gain(published), **published.tables()}

    def __repr__(self) -> str:
        return f"<Recalibrated {self.original.name!r} on {self.people:,} people>"


@dataclass(frozen=True)
class Plan:
    horizons: Sequence[float]
    outcomes: Sequence[str]
    since: date | None
    by: Sequence[str]
    place: str


def recalibrate(model: Model, cohort: Table, plan: Plan, disclosure: Disclosure, progress: Progress) -> Recalibrated:
    narrowed = with_outcomes(model, plan.outcomes)
    rescaled = rescale(narrowed, cohort, plan.horizons, plan.since, plan.by, progress)
    evaluation = EvaluationResult.of(rescaled.evaluation, disclosure)
    stored, old = evaluation.published.for_model, model.origin
    source = f"recalibrated from {model.name} ({old.source})" if old.source else f"recalibrated from {model.name}"
    origin = old.replace(
        study="recalibration",
        source=f"{plan.place}, {source}" if plan.place else source,
        period=f"followed from {plan.since}" if plan.since else "",
        data_end=data_end(cohort, narrowed.outcomes),
        **stamp(),
        simulated=old.simulated or stored.simulated,
        people=disclosure.for_model.count(rescaled.people) or None,
        recalibration_people=(*old.recalibration_people, training_people(narrowed, cohort)),
        settings={"model": model.name, "original": old.model_dump(mode="json", exclude=_PEOPLE)},
    )
    method = f"{FOLDS}-fold cross-validation of the recalibration, on {stored.size_text}"
    if stored.scope:
        method += ", over recent follow-up only: earlier rows start afresh where that begins"
    local = rescaled.model.replace(
        name=stored.models[0],
        parent=model.id,
        population=after_recalibration(rescaled.model.population, cohort),
        origin=origin,
        testing=Testing(method=method, performance=stored.performance()),
        failures=_failures(stored, narrowed),
    )
    return Recalibrated(local, model, rescaled.coefficients, evaluation, rescaled.people)


def _failures(evaluation: PublishedEvaluation, original: Model) -> tuple[Failure, ...]:
    """The new Model's own, and then those of the original that a recalibration can't mend."""
    return (
        # Of the cautions, only that about deaths coded as censoring lets a recalibration go ahead.
        *(Failure(text=text, outcome="kidney_failure") for text in evaluation.cautions),
        *evaluation.all_failures_of(evaluation.models[0]),
        *(
            each.replace(text=INHERITED + each.text.removeprefix(INHERITED))
            for each in original.failures
            if not _MENDED.search(each.text)
        ),
    )


def _gain(evaluation: Evaluation) -> pd.DataFrame:
    keys = ["outcome", "horizon", "metric"]
    metrics, contrasts = (t[t.group == EVERYONE].set_index(keys) for t in (evaluation.metrics, evaluation.contrasts))
    new, old = (metrics[metrics.model == name] for name in evaluation.models)
    gain = pd.DataFrame({"kept": old.estimate, "recalibrated": new.estimate})
    gain = gain.assign(difference=contrasts.estimate, lower=contrasts.lower, upper=contrasts.upper, note=contrasts.note)
    gain["note"] = gain.note.fillna(old.note.where(old.estimate.isna(), "a ratio is judged by its nearness to 1"))
    gain = gain.reset_index()
    gain.loc[(gain.metric == "auc") & (gain.note == ""), "note"] = "the ranking is kept; pooling the folds blurs it"
    return gain


def _verdict(outcome: str, exact: pd.DataFrame, published: pd.DataFrame, evaluation: PublishedEvaluation) -> str:
    ipa = exact[(exact.metric == "ipa") & exact.lower.notna()]
    if ipa.empty:
        return f"For {outcome_label(outcome)}, there are too few events to tell whether recalibrating helps."
    signs = ipa.horizon.map(lambda horizon: direction(evaluation, Target(outcome, horizon), *evaluation.models))
    better, worse = ipa[signs == 1], ipa[signs == -1]
    verdict, shown = "makes no clear difference", ipa
    if len(better):
        verdict, shown = "helps at some horizons and harms at others" if len(worse) else "helps", better
    elif len(worse):
        verdict, shown = "does harm, so keep the model as it is", worse
    last, opening = published.iloc[shown.index[-1]], f"For {outcome_label(outcome)}, recalibrating {verdict}"
    if pd.isna(last.kept):
        return f"{opening}; its figures are hidden."
    return (
        f"{opening}: the cross-validated {last.horizon:g}-year IPA is {last.recalibrated:.1%}, against "
        f"{last.kept:.1%} for the model as it is."
    )
