"""Each variable's transform, as a Model's terms with rounded constants, and the variables that are set aside."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.clinical.albuminuria import ACR_FLOOR_MG_G
from nephrisk.clinical.variables import Variable
from nephrisk.errors import InputError
from nephrisk.stats.logistic.lars import standardized
from nephrisk.stats.percentiles import round_to_spread
from nephrisk.stats.terms import Clip, Columns, Log, Scale, Term, compute, indicator
from nephrisk.studies.panel.people import ACR
from nephrisk.tables import Cohort

log = logging.getLogger(__name__)

CLIP_MADS = 3 * 1.4826  # scaled so that one is an SD of a normal distribution
DUPLICATE = 0.999  # a correlation
FEWEST_DIFFERING = 5  # people with a level, or off the usual value: a weight can't be learned from fewer
NOTICES_SHOWN = 10


@dataclass(frozen=True)
class Candidate:
    """One column to choose or not. A category has one for each level but its commonest."""

    name: str
    variable: Variable
    terms: tuple[Term, ...]
    per: str  # what a step of 1 in it means

    @property
    def label(self) -> str:
        return self.variable.label + self.name.removeprefix(self.variable.name)

    @property
    def column(self) -> str:
        return self.terms[-1].name if self.terms else self.variable.name

    def values(self, inputs: Columns) -> Floats:
        return compute(self.terms, {self.variable.name: inputs[self.variable.name]})[self.column]


def matrix(candidates: list[Candidate], inputs: Columns) -> Floats:
    """Person × candidate."""
    people = len(next(iter(inputs.values())))
    return np.array([each.values(inputs) for each in candidates]).reshape(len(candidates), people).T


def prepare(training: Cohort, biomarkers: Collection[str]) -> tuple[list[Candidate], list[str]]:
    """The candidates, and a sentence for each variable that is set aside or treated differently."""
    candidates: list[Candidate] = []
    notices = []
    for variable in training.variables:
        values, name, label = training.values[variable.name], variable.name, variable.label
        if _nearly_constant(values):
            notices.append(f"{label} is set aside: it is the same for all, or all but a few, of the training people.")
        elif variable.kind == "yes_no":
            candidates.append(Candidate(name, variable, (), "yes against no"))
        elif variable.kind == "category":
            candidates += _levels(variable, values)
        elif name in biomarkers:
            candidates.append(each := _biomarker(variable, values))
            if not any(isinstance(term, Clip) for term in each.terms):
                notices.append(f"{label} is not clipped: most values are alike, so its median absolute deviation is 0.")
        else:
            logged: list[Term] = [Log(name=f"log({name})", of=name, floor=ACR_FLOOR_MG_G)] if variable == ACR else []
            candidates.append(_standardized(variable, logged, compute(logged, {name: values}).popitem()[1]))
    if not candidates:
        raise InputError(f"No candidate varies among the training people. {notices[0]} Name other columns.")
    copies = _duplicates(candidates, training.values)
    notices += [f"{copy.label} is set aside: it duplicates {original.label}." for copy, original in copies]
    for notice in notices[:NOTICES_SHOWN]:
        log.warning("%s", notice)
    if len(notices) > NOTICES_SHOWN:
        log.warning("The report has %d more such notices.", len(notices) - NOTICES_SHOWN)
    dropped = {copy.name for copy, _ in copies}
    return [each for each in candidates if each.name not in dropped], notices


def _nearly_constant(values: Floats) -> bool:
    return bool(np.count_nonzero(values != np.quantile(values, 0.5, method="lower")) < FEWEST_DIFFERING)


def _levels(variable: Variable, codes: Floats) -> list[Candidate]:
    counts = np.bincount(codes.astype(int))
    reference = int(np.argmax(counts))
    names = {
        int(code): f"{variable.name}: {variable.levels[code]}" for code in np.flatnonzero(counts >= FEWEST_DIFFERING)
    }
    return [
        Candidate(name, variable, (indicator(name, variable.name, code),), "against the other levels")
        for code, name in names.items()
        if code != reference
    ]


def _biomarker(variable: Variable, values: Floats) -> Candidate:
    name = variable.name
    floor = Log(name=f"log({name})", of=name, floor=float(f"{values[values > 0].min() / 2:.1g}"))
    logs = floor.apply(values)
    median = np.median(logs)
    if not (reach := CLIP_MADS * float(np.median(np.abs(logs - median)))):
        return _standardized(variable, [floor], logs)
    low, high = round_to_spread(median + reach * np.array([-1, 1]), reach)
    clip = Clip(name=f"clipped({name})", of=floor.name, low=low, high=high)
    return _standardized(variable, [floor, clip], clip.apply(logs))


def _standardized(variable: Variable, terms: list[Term], values: Floats) -> Candidate:
    center, sd = round_to_spread(np.array([values.mean(), values.std()]), float(values.std()))
    scale = Scale(name=f"z({variable.name})", of=terms[-1].name if terms else variable.name, center=center, scale=sd)
    per = f"per SD: × {np.exp(sd):.3g}" if terms else f"per SD: {sd:g} {variable.unit}".strip()
    return Candidate(variable.name, variable, (*terms, scale), per)


def _duplicates(candidates: list[Candidate], inputs: Columns) -> list[tuple[Candidate, Candidate]]:
    """Each candidate that repeats an earlier one, perhaps in another unit, with the earlier one."""
    x = matrix(candidates, inputs)
    z = standardized(x, np.ones(len(x)))[0]
    products = z.T @ z
    alike = np.abs(products, out=products) >= DUPLICATE * len(z)
    first = alike.argmax(axis=0)
    return [(candidates[at], candidates[first[at]]) for at in np.flatnonzero(first < np.arange(len(first)))]
