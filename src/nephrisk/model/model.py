"""The Model: inputs, terms and forms, as plain data."""

from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, model_validator

from nephrisk.arguments import Location
from nephrisk.arrays import Floats
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model.parts import Failure, Input, Origin, Outcome, Part, PointScale, Population, Testing
from nephrisk.model.ranking import Flag, Ranking
from nephrisk.stats.links import cloglog, inverse_cloglog
from nephrisk.stats.plain import Plain, require
from nephrisk.stats.terms import Columns, Term, rising

if TYPE_CHECKING:
    from collections.abc import Mapping

    import pandas as pd

    from nephrisk.model.prediction import Prediction
    from nephrisk.tables import Source


class Model(Plain):
    """A risk model from any study. `predict` scores patients, `save` writes its file, and `str` describes it."""

    name: str
    population: Population
    inputs: tuple[Input, ...] = Field(min_length=1)
    terms: tuple[Term, ...] = ()
    horizons: tuple[float, ...] = Field(min_length=1)  # in years
    parts: tuple[Part, ...] = Field(min_length=1)
    outcomes: dict[str, Outcome]
    scale: PointScale | None = None
    flags: tuple[Flag, ...] = ()
    ranking: Ranking | None = None
    origin: Origin
    testing: Testing | None = None
    failures: tuple[Failure, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        known = {each.name for each in self.inputs}
        require(len(known) == len(self.inputs), "inputs with distinct names")
        require(all(each.input in known | set(CONCEPTS) for each in self.population.limits), "limits on known inputs")
        contributors = self.ranking.contributors if self.ranking else ()
        explained = [each.input for each in self.flags] + [each.input for each in contributors]
        require(known.issuperset(explained), "flags and contributors on known inputs")
        for term in self.terms:
            require(term.name not in known and known.issuperset(term.sources), "terms that rest on earlier ones")
            known.add(term.name)
        require(known.issuperset(self.sources), "forms, intervals and a scale that use the inputs and terms")
        require(rising((0, *self.horizons)), "rising horizons above 0")
        given = [name for part in self.parts for name in part.outcomes]
        require(sorted(given) == sorted(self.outcomes), "each outcome from exactly one form")
        horizons = len(self.horizons)
        for part in self.parts:
            require(len(part.outcomes) <= part.form.shape[0] and part.form.shape[1] == horizons, "a form's risks")
        for each in self.outcomes.values():
            require(not each.recalibration or len(each.recalibration.intercepts) == horizons, "an intercept a horizon")
            require(not each.variance or len(each.variance.factor) == horizons, "a variance for each horizon")
        return self

    @property
    def sources(self) -> list[str]:
        """The columns that the forms, intervals, scale and ranking read."""
        names = [name for part in self.parts for name in part.form.sources]
        names += [name for each in self.outcomes.values() if each.variance for name in each.variance.terms]
        names += self.ranking.sources if self.ranking else []
        return [*names, self.scale.term] if self.scale else names

    def risks(self, columns: Columns) -> dict[str, Floats]:
        """Each outcome's risks by horizon and person, from computed terms. `score` checks patients first."""
        risks: dict[str, Floats] = {}
        for part in self.parts:
            risks.update(zip(part.outcomes, self.recalibrated(part, part.form.risks(columns)), strict=True))
        return {name: risks[name] for name in self.outcomes}

    def recalibrated(self, part: Part, form_risks: Floats) -> Floats:
        """The risks of a part's outcomes. They never fall with time and, as they compete, add up to at most 1."""
        risks = form_risks[: len(part.outcomes)]
        changes = [self.outcomes[name].recalibration for name in part.outcomes]
        if not any(changes):
            return risks
        wanted = [
            inverse_cloglog(np.array(change.intercepts)[:, None] + change.slope * cloglog(risk)) if change else risk
            for change, risk in zip(changes, risks, strict=True)
        ]
        result, so_far = np.empty_like(risks), np.zeros_like(risks[:, 0])
        for horizon in range(risks.shape[1]):
            gains = np.maximum(np.array([risk[horizon] for risk in wanted]) - so_far, 0)
            room = np.maximum(1 - so_far.sum(axis=0), 0)
            so_far = so_far + gains * np.minimum(1, room / np.maximum(gains.sum(axis=0), 1e-300))
            result[:, horizon] = np.minimum(so_far, 1)
        return result

    def score(self, patients: "Source", *, columns: "Mapping[str, str] | None" = None) -> "Prediction":
        """Every patient's risks as arrays, or the reasons why they have none."""
        from nephrisk.model.prediction import score

        return score(self, patients, columns)

    def predict(self, patients: "Source", *, columns: "Mapping[str, str] | None" = None) -> "pd.DataFrame":
        """A row of risks for each patient, in order. `patients` is a file, a frame, or a mapping for one patient."""
        return self.score(patients, columns=columns).frame()

    def save(self, path: Location, *, force: bool = False) -> None:
        from nephrisk.model.file import model_bytes
        from nephrisk.tables import output_file

        with output_file(path, force=force) as draft:
            draft.write_bytes(model_bytes(self))

    def __str__(self) -> str:
        from nephrisk.model.description import describe

        return describe(self)

    def __repr__(self) -> str:
        simulated = ", trained on simulated data" if self.origin.simulated else ""
        return f"<Model {self.name!r} for {', '.join(self.outcomes)}{simulated}>"
