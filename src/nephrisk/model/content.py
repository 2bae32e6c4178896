"""All that a Model holds, as checked plain data, with its id and its arithmetic."""

import hashlib
import json
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from nephrisk.arrays import Floats
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model.parts import Failure, Input, Origin, Outcome, Part, PointScale, Population, Testing, filled
from nephrisk.model.ranking import Flag, Ranking
from nephrisk.stats.links import cloglog, inverse_cloglog
from nephrisk.stats.plain import Plain, require
from nephrisk.stats.terms import Clip, Columns, Cut, Term, compute, rising

# Left out of the id: the fields that tell of a Model, and its parts' wording.
_ABOUT = {"name", "parent", "origin", "testing", "failures"}
_WORDING = {"description", "label", "learner", "text", "words"}


class ModelContent(Plain):
    """What prediction, description and the file work on. `Model` adds the methods that call them."""

    name: str
    parent: str = Field("", pattern="^([0-9a-f]{12})?$")  # the id of the Model that it was updated from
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
        require(known.isdisjoint(self.optional), "indicators with names of their own")
        known.update(self.optional)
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
    def id(self) -> str:
        """Twelve hexadecimal digits, from all that decides who gets which risk, and from no name, wording or test."""
        text = json.dumps(_canonical(self, _ABOUT), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @property
    def sources(self) -> list[str]:
        """The columns that the forms, intervals, scale and ranking read."""
        names = [name for part in self.parts for name in part.form.sources]
        names += [name for each in self.outcomes.values() if each.variance for name in each.variance.terms]
        names += self.ranking.sources if self.ranking else []
        return [*names, self.scale.term] if self.scale else names

    @property
    def optional(self) -> dict[str, list[str]]:
        """The inputs that may be missing, by their indicator."""
        names: dict[str, list[str]] = {}
        for each in self.inputs:
            if each.if_missing:
                names.setdefault(each.if_missing.indicator, []).append(each.name)
        return names

    def stretches(self, name: str) -> list[tuple[float, float]]:
        """The ranges of an input over which the risks may change with it. A cut is a range of one point."""
        found = [(-np.inf, np.inf)] if name in self.sources else []
        for term in (each for each in self.terms if name in each.sources):
            if isinstance(term, Cut):
                found += [(cut, cut) for cut in term.cuts]
            else:
                low, high = (term.low, term.high) if isinstance(term, Clip) else (None, None)
                found.append((-np.inf if low is None else low, np.inf if high is None else high))
        return found

    def cap(self, name: str) -> float:
        """The value of an input from which more of it changes nothing, or infinity."""
        is_limited = any(each.input == name for each in self.population.limits)
        return np.inf if is_limited else max((end for _, end in self.stretches(name)), default=np.inf)

    def is_recalibrated(self, outcome: str) -> bool:
        """In its risks, or in its hazards."""
        part = next(each for each in self.parts if outcome in each.outcomes)
        return bool(self.outcomes[outcome].recalibration or part.hazards)

    def failures_of(self, outcome: str) -> list[Failure]:
        """The failures that bear on an outcome's risks, the gravest first."""
        of_risks = (each for each in self.failures if not each.of_tiers)
        return [each for each in of_risks if each.outcome == outcome or each.outcome not in self.outcomes]

    def columns(self, values: Columns) -> dict[str, Floats]:
        """The inputs, indicators and terms by name, from each input's values. NaN is a missing value."""
        return compute(self.terms, filled(self.inputs, values))

    def risks(self, columns: Columns) -> dict[str, Floats]:
        """Each outcome's risks by horizon and person, from `columns`. `score` checks patients first."""
        risks: dict[str, Floats] = {}
        for part in self.parts:
            risks.update(zip(part.outcomes, self.recalibrated(part, part.form.risks(columns)), strict=True))
        return {name: risks[name] for name in self.outcomes}

    def recalibrated(self, part: Part, form_risks: Floats) -> Floats:
        """The risks of a part's outcomes. They never fall with time and, as they compete, add up to at most 1."""
        risks = part.with_new_hazards(form_risks)[: len(part.outcomes)]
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


def _canonical(value: object, left_out: set[str] = _WORDING) -> object:
    """JSON that is the same on every machine. Defaults are left out, so that a new optional field changes no id."""
    if isinstance(value, Plain):
        fields = type(value).model_fields
        found = {name: _canonical(each) for name, each in value if name not in left_out}
        tags = ("kind", "op")  # which have defaults, but tell one form or term from another
        return {name: each for name, each in found.items() if name in tags or each != _canonical(fields[name].default)}
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, dict):
        return {name: _canonical(each) for name, each in value.items()}
    if isinstance(value, tuple):
        return [_canonical(each) for each in value]
    # The last digits of a built-in Model's constants depend on the machine's logarithms.
    return float(f"{value + 0.0:.10g}") if isinstance(value, int | float) else value
