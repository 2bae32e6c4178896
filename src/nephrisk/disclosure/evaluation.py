"""An Evaluation as it is published: its tables, and the sentences that say where each model fails."""

from dataclasses import dataclass, fields

import pandas as pd

from nephrisk.disclosure.kinds import UNPUBLISHED, Share
from nephrisk.disclosure.rule import Disclosure, Kinds
from nephrisk.evaluation.compare import performance
from nephrisk.evaluation.results import Evaluation
from nephrisk.model import Failure, Performance

# A point that is hidden has NaN: leave it out of the figure.
ROC: Kinds = {
    "sensitivity": Share("cases_flagged", "cases"),
    "specificity": Share("controls - controls_flagged", "controls"),
    **dict.fromkeys(("cases_flagged", "cases", "controls_flagged", "controls"), UNPUBLISHED),
}


@dataclass(frozen=True, repr=False, kw_only=True)
class PublishedEvaluation(Evaluation):
    """Its tables are published ones. `exact` is for verdicts alone: quote nothing from it."""

    exact: Evaluation
    disclosure: Disclosure

    @property
    def people_text(self) -> str:
        """How many were tested, for a sentence."""
        return self.disclosure.text(self.exact.people)

    @property
    def for_model(self) -> "PublishedEvaluation":
        """What a Model may store: take its failures, its performance and its number of people from this."""
        return publish_evaluation(self.exact, self.disclosure.for_model) if self.disclosure.exact else self

    def failures_of(self, model: str) -> tuple[Failure, ...]:
        """Where a model is miscalibrated, in plain sentences that don't name it."""
        return tuple(Failure(text=text) for text in self.failures[model])

    def performance(self) -> tuple[Performance, ...]:
        """The first model's metrics for everyone, for `Testing`."""
        return performance(self)


def publish_evaluation(exact: Evaluation, disclosure: Disclosure) -> PublishedEvaluation:
    """Every table of an Evaluation, through the publishing step."""
    values = {each.name: getattr(exact, each.name) for each in fields(Evaluation)}
    return PublishedEvaluation(**values, exact=exact, disclosure=disclosure)


def publish_baseline(exact: pd.DataFrame, disclosure: Disclosure) -> pd.DataFrame:
    """A table from `characteristics`, through the publishing step. It may have more columns of text."""
    return exact
