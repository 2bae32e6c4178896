"""What the study makes. Every table is safe to publish as it stands."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nephrisk.model import Model
from nephrisk.studies.woodpecker.adapting import Adaptation
from nephrisk.studies.woodpecker.population import Patients
from nephrisk.studies.woodpecker.testing import ScoreValidation


@dataclass(frozen=True, repr=False)
class Woodpecker:
    """`model` is the result. `patients` is None without a population's file, and `assessment` without outcomes."""

    model: Model
    adaptation: Adaptation
    expression: str
    patients: Patients | None
    assessment: ScoreValidation | None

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
    def mean_risks(self) -> dict[str, float]:
        """Each expression's average over the population's patients."""
        if self.patients is None:
            return {}
        adaptation, points = self.adaptation, self.patients.points
        return {name: float(adaptation.risks(name, points).mean()) for name in adaptation.expressions}

    @property
    def failures(self) -> list[str]:
        return [failure for each in (self.patients, self.assessment) if each for failure in each.failures]

    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables, by their files' stems."""
        tables = {"points": self.points, "sources": self.sources, "curves": self.curves}
        if self.patients:
            tables["mean_risks"] = pd.DataFrame(self.mean_risks.items(), columns=["expression", "mean_risk"])
            tables["with_points"] = self.patients.with_points
            tables["left_out"] = self.patients.left_out_table()
        return tables | (self.assessment.tables() if self.assessment else {})

    def __repr__(self) -> str:
        return f"<Woodpecker score {self.model.name!r}, by the {self.expression} expression>"
