"""What the study makes, and how its tables are published."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from nephrisk.disclosure import Disclosure, Kinds, PublishedEvaluation, publish_evaluation, publish_roc
from nephrisk.disclosure.kinds import COUNT, UNPUBLISHED, Decimals, Digits, Share
from nephrisk.model import Failure, Model, Testing
from nephrisk.model.woodpecker import EXPRESSIONS
from nephrisk.reported import Reported
from nephrisk.studies.woodpecker.adapting import MATCHED, Adaptation
from nephrisk.studies.woodpecker.population import Patients
from nephrisk.studies.woodpecker.testing import PUBLISHED, ScoreValidation

TOLERANCE = 0.1  # of the mean risk, as a share of the rate
_AUC = Decimals(3, "events", "people - events")
_KINDS: dict[str, Kinds] = {
    "mean_risks": {"mean_risk": Digits(3, "people"), "people": UNPUBLISHED},
    "with_points": {"people": COUNT, "share": Share("people", "everyone"), "everyone": UNPUBLISHED},
    "left_out": {"people": COUNT},
    "auc": {
        **_AUC.interval("auc"),
        **_AUC.interval("gain", "gain_lower", "gain_upper"),
        **dict.fromkeys(("people", "events"), UNPUBLISHED),
    },
    "bands": {
        **dict.fromkeys(("people", "events"), COUNT),
        **Share("events", "people").interval("observed"),
        **{
            name + part: Digits(3, "people")
            for name in (*EXPRESSIONS, MATCHED, PUBLISHED)
            for part in ("", "_lower", "_upper")
        },
    },
}


@dataclass(frozen=True, repr=False)
class Woodpecker(Reported):
    """What `woodpecker` returns. `tables()` and `failures` hide small counts.

    Attributes:
        model: The score as a `Model`.
        patients: The population's exact scores, or None if only a mean score was given.
        assessment: The exact validation, or None if the population has no outcomes.
    """

    model: Model
    adaptation: Adaptation
    expression: str
    patients: Patients | None
    assessment: ScoreValidation | None
    disclosure: Disclosure

    def with_tests_in_model(self) -> "Woodpecker":
        """With a Model that holds its failures, and its figures if it was tested."""
        stored = replace(self, disclosure=self.disclosure.for_model)
        model = self.model.replace(failures=tuple(Failure(text=text) for text in stored.failures))
        if tested := stored.evaluation:
            method = f"on {tested.people_text} of the people it was adapted to, by the rate that was given"
            model = model.replace(testing=Testing(method=method, performance=tested.performance()))
        return replace(self, model=model)

    @cached_property
    def evaluation(self) -> PublishedEvaluation | None:
        return publish_evaluation(self.assessment.evaluation, self.disclosure) if self.assessment else None

    @property
    def points(self) -> pd.DataFrame:
        """The table for use by hand."""
        score = self.adaptation.score
        predictors = score.specification.predictors
        lines = [(predictors[name].label, *line) for name, each in score.points.items() for line in each.lines]
        return pd.DataFrame(lines, columns=["predictor", "when", "points"])

    @property
    def sources(self) -> pd.DataFrame:
        predictors = self.adaptation.score.specification.predictors.values()
        lines = [(each.label, f"{each.measure} ratio", each.published(), each.citation) for each in predictors]
        return pd.DataFrame(lines, columns=["predictor", "measure", "ratio", "citation"])

    @property
    def curves(self) -> pd.DataFrame:
        """Each expression's risk at every tenth of a point."""
        adaptation = self.adaptation
        points = np.arange(np.ceil(round(adaptation.score.most, 6)) * 10 + 1) / 10
        return pd.DataFrame(
            {"score": points} | {name: adaptation.risks(name, points) for name in adaptation.expressions}
        )

    @property
    def failures(self) -> list[str]:
        found = list(self.patients.failures) if self.patients else []
        ratio = self.adaptation.mean_risk(self.expression) / self.adaptation.rate
        if not self.assessment and abs(ratio - 1) > TOLERANCE:
            found.append(
                f"By the {self.expression} expression, the mean risk is about {ratio:.1f} times the rate. The default "
                "expression makes them equal."
            )
        if tested := self.evaluation:
            found += map(str, tested.all_failures_of(self.model.name))
        return found

    @cached_property
    def published(self) -> dict[str, pd.DataFrame]:
        """The study's own tables that describe people."""
        if self.patients is None:
            return {}
        adaptation, points, with_points = self.adaptation, self.patients.points, self.patients.with_points
        means = [(name, adaptation.mean_risk(name), len(points)) for name in adaptation.expressions]
        predictors = adaptation.score.specification.predictors
        shares = [(predictors[name].label, n, n / len(points), len(points)) for name, n in with_points.items()]
        exact = {
            "mean_risks": pd.DataFrame(means, columns=["expression", "mean_risk", "people"]),
            "with_points": pd.DataFrame(shares, columns=["predictor", "people", "share", "everyone"]).assign(note=""),
            "left_out": pd.DataFrame(self.patients.left_out.items(), columns=["reason", "people"]).assign(note=""),
        }
        if self.assessment:
            exact |= {"auc": self.assessment.auc, "bands": self.assessment.bands}
        tables = self.disclosure.tables(exact, _KINDS)
        if self.assessment and len(self.assessment.roc):
            tables["roc"] = publish_roc(self.assessment.roc, self.disclosure)
        return tables

    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables by name, with small counts hidden and the others rounded unless `exact` was given."""
        tables = {"points": self.points, "sources": self.sources, "curves": self.curves}
        if self.evaluation:
            tables |= self.evaluation.tables() | {"untested": self.evaluation.left_out}
        return tables | self.published

    def __repr__(self) -> str:
        return f"<Woodpecker score {self.model.name!r}, by the {self.expression} expression>"
