"""An Evaluation as it is published: its tables, and the sentences that say where each model fails."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nephrisk.disclosure.rule import HIDDEN, Disclosure
from nephrisk.disclosure.tables import EVALUATION
from nephrisk.evaluation.checks import FAILURES, NOT_JUDGED
from nephrisk.evaluation.curves import FEWEST_EVENTS_FOR_CURVE
from nephrisk.evaluation.results import EVERYONE, Evaluation
from nephrisk.evaluation.subgroups import group_words
from nephrisk.model import Failure, Performance, outcome_label
from nephrisk.reported import Reported
from nephrisk.words import some_of, years

GROUPS_NAMED = 3
TOO_COARSE = f"rounded counts are too coarse for a curve with under {FEWEST_EVENTS_FOR_CURVE} events"


@dataclass(frozen=True, repr=False, kw_only=True)
class PublishedEvaluation(Evaluation):
    """Its tables are published ones, and `people` is 0 if hidden. `exact` is for verdicts: quote nothing from it."""

    exact: Evaluation
    disclosure: Disclosure

    @property
    def people_text(self) -> str:
        """How many were tested, for a sentence."""
        return self.disclosure.text(self.exact.people)

    @property
    def has_landmarks(self) -> bool:
        """Whether anyone has several rows."""
        return self.exact.rows > self.exact.people

    @property
    def size_text(self) -> str:
        """Such as "about 1,000 people", or for a landmark table "about 1,000 people (about 4,200 rows)"."""
        rows = f" ({self.disclosure.text(self.exact.rows)} rows)" if self.has_landmarks and self.people else ""
        return f"{self.people_text} people{rows}"

    @cached_property
    def for_model(self) -> "PublishedEvaluation":
        """What a Model may store: take its failures, its performance and its number of people from this."""
        return publish_evaluation(self.exact, self.disclosure.for_model) if self.disclosure.exact else self

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables by their files' stems. Those that don't apply are left out, but never `contrasts`."""
        return {name: frame for name, frame in _frames(self).items() if len(frame) or name == "contrasts"}

    def failures_of(self, model: str) -> tuple[Failure, ...]:
        """Where a model is miscalibrated, in plain sentences that don't name it."""
        failed = self.checks[(self.checks.model == model) & self.checks.result.isin(FAILURES)]
        return tuple(
            Failure(text=f"The risk of {outcome_label(str(outcome))} is {clause}.", outcome=str(outcome))
            for outcome, own in failed.groupby("outcome", sort=False)
            for clause in _miscalibration(own)
        )

    def no_better_than_average(self, model: str) -> tuple[Failure, ...]:
        """The outcomes at none of whose horizons a model clearly beats the average risk."""
        metrics = self.exact.metrics.dropna(subset="lower")
        ipa = metrics[(metrics.model == model) & (metrics.group == EVERYONE) & (metrics.metric == "ipa")]
        return tuple(
            Failure(
                text=f"The risk of {outcome_label(str(outcome))} is "
                f"{'less' if (own.upper < 0).all() else 'not clearly more'} accurate than giving everyone the average "
                "risk.",
                outcome=str(outcome),
            )
            for outcome, own in ipa.groupby("outcome", sort=False)
            if not (own.lower > 0).any()
        )

    def all_failures_of(self, model: str) -> tuple[Failure, ...]:
        return self.failures_of(model) + self.no_better_than_average(model)

    def performance(self) -> tuple[Performance, ...]:
        """The first model's metrics for everyone, for a Model's `Testing`. They are published even under `--exact`."""
        metrics = self.for_model.metrics.dropna(subset="estimate")
        own = metrics[(metrics.model == self.models[0]) & (metrics.group == EVERYONE)]
        columns = ["outcome", "horizon", "metric", "estimate", "lower", "upper"]
        return tuple(Performance.model_validate(row.dropna().to_dict()) for _, row in own[columns].iterrows())


@dataclass(frozen=True, repr=False, kw_only=True)
class EvaluationResult(Evaluation, Reported):
    """What `evaluate` returns. Its tables are exact data frames, but `failures` and `tables()` hide small counts.

    Risks are probabilities, horizons are years, and `lower` and `upper` bound 95% intervals. A figure that can't be
    estimated is missing, and its row's `note` says why. The `group` of everyone is "all".

    Attributes:
        metrics: An `estimate` for each model, outcome, horizon, group and `metric`: brier, ipa, auc or oe_ratio.
        contrasts: Paired differences in brier, ipa and auc, as `model` minus `reference`, with a `p_value`.
        checks: Observed and expected risk by subgroup. `result` is "pass", "too high" or "too low" (said of the model's
            risks), "uncertain" or "not judged".
        observed: The cohort's Aalen-Johansen risk for each outcome and horizon.
        calibration, smooth_calibration: Observed against `predicted` risk, by tenth of risk and as a curve.
        decision_curves: The `net_benefit` at each `threshold`, beside `treat_all`.
        thresholds: Sensitivity, specificity and predictive values at each `threshold`.
        fairness: Sensitivity and net benefit by subgroup, at the guideline's thresholds.
        agreement: The shares of people whose risks by two models differ by more than 10 percentage points.
        baseline: Baseline characteristics (Table 1).
        left_out: How many people were not tested, by `reason`.
        cautions: Why the validation itself may mislead, as sentences.
    """

    published: PublishedEvaluation

    @classmethod
    def of(cls, exact: Evaluation, disclosure: Disclosure) -> "EvaluationResult":
        return cls(**_values(exact), published=publish_evaluation(exact, disclosure))

    @property
    def failures(self) -> dict[str, tuple[str, ...]]:
        """For each model, where it is miscalibrated, in plain sentences that don't name it. Empty if nowhere."""
        return {model: tuple(map(str, self.published.failures_of(model))) for model in self.models}

    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables by name, with small counts hidden and the others rounded unless `exact` was given."""
        return self.published.tables()


def publish_evaluation(exact: Evaluation, disclosure: Disclosure) -> PublishedEvaluation:
    """Every table of an Evaluation, through the publishing step."""
    frames = _frames(exact)
    if exact.fitted_here and not disclosure.exact:
        frames |= _with_moved_predictions(exact, disclosure)
    frames = disclosure.tables(frames, EVALUATION)
    withhold_passes(frames["checks"])
    if not disclosure.exact:
        coarse = (exact.decision_curves.events < FEWEST_EVENTS_FOR_CURVE).to_numpy(bool)
        frames["decision_curves"].loc[coarse, ["net_benefit", "treat_all", "note"]] = np.nan, np.nan, TOO_COARSE
    values: dict[str, Any] = {**_values(exact), **frames, "people": disclosure.count(exact.people) or 0}
    values["rows"] = disclosure.count(exact.rows) if values["people"] else 0
    return PublishedEvaluation(**values, exact=exact, disclosure=disclosure)


def withhold_passes(checks: pd.DataFrame) -> None:
    """A hidden figure can still fail, which is too important to withhold. A pass would give away its count."""
    checks.loc[(checks.note == HIDDEN) & ~checks.result.isin(FAILURES), "result"] = NOT_JUDGED


def publish_baseline(exact: pd.DataFrame, disclosure: Disclosure) -> pd.DataFrame:
    """A table from `characteristics`, through the publishing step. It may have more columns of text."""
    return disclosure.table(exact, EVALUATION["baseline"])


def _with_moved_predictions(exact: Evaluation, disclosure: Disclosure) -> dict[str, pd.DataFrame]:
    """A model that was fitted to these people expects as many events as they had, so its mean risk is a count too.

    Its mean risks therefore move as everyone's observed risk does when it is published, and are hidden where that is.
    """
    keys = ["outcome", "horizon"]
    before, after = (
        each.set_index(keys).observed
        for each in (exact.observed, disclosure.table(exact.observed, EVALUATION["observed"]))
    )
    factors = (after / before).where(before > 0, 1.0)

    def moved(table: pd.DataFrame, among: pd.Series | bool, means: list[str], ratios: list[str]) -> pd.DataFrame:
        own = table.model.isin(exact.fitted_here) & among
        factor = pd.Series(factors.reindex(pd.MultiIndex.from_frame(table[keys])).to_numpy()).where(own, 1.0)
        hidden = factor.isna() & table[[*means, *ratios]].notna().any(axis=1)
        figures = {name: (table[name] * factor).clip(upper=1) for name in means}
        figures |= {name: table[name] / factor for name in ratios}
        return table.assign(**figures, note=table.note.mask(hidden, HIDDEN))

    return {
        "metrics": moved(exact.metrics, exact.metrics.metric == "oe_ratio", [], ["estimate", "lower", "upper", "se"]),
        "checks": moved(exact.checks, True, ["expected"], ["oe_ratio", "lower", "upper"]),
        "calibration": moved(exact.calibration, True, ["predicted"], []),
        "g4_calibration": moved(exact.g4_calibration, True, ["predicted"], []),
        "risks_by_stage": moved(exact.risks_by_stage, True, ["median", "q1", "q3"], []),
    }


def _values(evaluation: Evaluation) -> dict[str, Any]:
    return {each.name: getattr(evaluation, each.name) for each in fields(Evaluation)}


def _frames(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    return {name: value for name, value in _values(evaluation).items() if isinstance(value, pd.DataFrame)}


def _miscalibration(failed: pd.DataFrame) -> Iterator[str]:
    """From one outcome's failed checks: a clause for everyone, and one for each column of groups.

    Groups that only fail as everyone does are counted and not named.
    """
    overall, groups = failed[failed.group == EVERYONE], failed[failed.group != EVERYONE]
    for result, found in overall.groupby("result", sort=False):
        alike = groups[groups.result == result].group.nunique()
        yield f"{result} overall {_evidence(found)}" + (f", and in {alike} of the groups checked" if alike else "")
    others = groups[~groups.result.isin(overall.result)]
    for _, found in others.groupby(others.group.str.split(": ").str[0], sort=False):
        yield failed_groups(found)


def failed_groups(failed: pd.DataFrame) -> str:
    """Such as "too high for site a (...), and too low for site b (...)", from published checks of one outcome."""
    clauses = []
    for result, found in failed.groupby("result"):
        named = [
            f"{group_words(str(group), ' ')} {_evidence(own)}" for group, own in found.groupby("group", sort=False)
        ]
        clauses.append(f"{result} for {some_of(named, GROUPS_NAMED + 1)}")
    return ", and ".join(clauses)


def _evidence(failed: pd.DataFrame) -> str:
    """The figures at the longest failing horizon that may be shown."""
    shown = failed.dropna(subset=["observed", "expected"])
    last = (shown if len(shown) else failed).sort_values("horizon").iloc[-1]
    if shown.empty:
        return f"(at {years(last.horizon)}; figures hidden)"
    return f"(at {years(last.horizon)}, {_percent(last.expected)} predicted and {_percent(last.observed)} observed)"


def _percent(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"
