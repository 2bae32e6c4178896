"""Each variable's transform, as a Model's terms with rounded constants, and the variables that are set aside."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.clinical.albuminuria import ACR_FLOOR_MG_G
from nephrisk.clinical.variables import Variable
from nephrisk.model.inputs import indicator_of, usual_value
from nephrisk.stats.logistic.lars import standardized
from nephrisk.stats.percentiles import round_to_spread
from nephrisk.stats.terms import Clip, Columns, Log, Scale, Term, compute, indicator
from nephrisk.studies.panel.people import ACR, until
from nephrisk.tables import Cohort
from nephrisk.tables.missing import FEWEST_PEOPLE, optional_predictors

CLIP_MADS = 3 * 1.4826  # scaled so that one is an SD of a normal distribution
DUPLICATE = 0.999  # a correlation
FEWEST_DIFFERING = 5  # people with a level, or off the usual value: a weight can't be learned from fewer
BLANK = "blank"


@dataclass(frozen=True)
class Candidate:
    """One column to choose or not. A category has one for each level but its commonest."""

    name: str
    variable: Variable
    terms: tuple[Term, ...]
    per: str  # what a step of 1 in it means
    usual: float = np.nan  # what a blank counts as

    @property
    def kind(self) -> str:
        return "number" if self.variable.kind == "number" else "level"

    @property
    def label(self) -> str:
        return self.variable.label + self.name.removeprefix(self.variable.name)

    @property
    def column(self) -> str:
        return self.terms[-1].name if self.terms else self.name

    def filled(self, inputs: Columns) -> Floats:
        return np.nan_to_num(inputs[self.variable.name], nan=self.usual)

    def values(self, inputs: Columns) -> Floats:
        return compute(self.terms, {self.variable.name: self.filled(inputs)})[self.column]


class Indicator(Candidate):
    """Whether a variable is blank. It is never chosen for itself: it comes with its variable."""

    @classmethod
    def of(cls, variable: Variable) -> "Indicator":
        return cls(indicator_of(variable.name), variable, (), "blank against the usual value")

    @property
    def kind(self) -> str:
        return BLANK

    def values(self, inputs: Columns) -> Floats:
        return np.isnan(inputs[self.variable.name]).astype(float)


@dataclass(frozen=True)
class Prepared:
    candidates: list[Candidate]
    indicators: list[Candidate]  # of the variables that enough people lack for a Model to learn to do without them
    notices: list[str]  # a sentence for each variable that is set aside or treated differently

    @property
    def columns(self) -> list[Candidate]:
        return self.candidates + self.indicators

    @property
    def indicator_at(self) -> dict[int, int]:
        """From a candidate's position in `columns` to its indicator's."""
        positions = {each.variable: at for at, each in enumerate(self.indicators, len(self.candidates))}
        return {at: positions[each.variable] for at, each in enumerate(self.candidates) if each.variable in positions}


def matrix(candidates: list[Candidate], inputs: Columns) -> Floats:
    """Person × candidate."""
    people = len(next(iter(inputs.values())))
    return np.array([each.values(inputs) for each in candidates]).reshape(len(candidates), people).T


def prepare(training: Cohort, biomarkers: Collection[str], horizon: float) -> Prepared:
    """Each variable's transform and usual value come from the people who have it."""
    candidates: list[Candidate] = []
    notices, blanks = [], training.missing()
    for variable in training.variables:
        values, label = training.values[variable.name][~blanks[variable.name]], variable.label
        if len(values) < min(FEWEST_PEOPLE, len(training) / 2):
            notices.append(f"{label} is set aside: too few of the training people have it.")
        elif _nearly_constant(values):
            notices.append(f"{label} is set aside: it is the same for all, or all but a few, of the training people.")
        else:
            own, usual = _candidates(variable, values, variable.name in biomarkers), usual_value(variable, values)
            candidates += [replace(each, usual=usual) for each in own]
            if variable.name in biomarkers and not any(isinstance(term, Clip) for term in own[0].terms):
                notices.append(f"{label} is not clipped: most values are alike, so its median absolute deviation is 0.")
    copies = _duplicates(candidates, training.values) if candidates else []
    notices += [f"{copy.label} is set aside: it duplicates {original.label}." for copy, original in copies]
    dropped = {copy.name for copy, _ in copies}
    candidates = [each for each in candidates if each.name not in dropped]
    events = [until(each, horizon).status == 1 for each in training.outcomes.values()]
    indicators: list[Candidate] = [
        Indicator.of(each)
        for each in dict.fromkeys(each.variable for each in candidates)
        if optional_predictors([each.name], {each.name: blanks[each.name]}, events, None)
    ]
    return Prepared(candidates, indicators, notices)


def _candidates(variable: Variable, values: Floats, is_biomarker: bool) -> list[Candidate]:
    name = variable.name
    if variable.kind == "yes_no":
        return [Candidate(name, variable, (), "yes against no")]
    if variable.kind == "category":
        return _levels(variable, values)
    if is_biomarker:
        return [_biomarker(variable, values)]
    logged: list[Term] = [Log(name=f"log({name})", of=name, floor=ACR_FLOOR_MG_G)] if variable == ACR else []
    return [_standardized(variable, logged, compute(logged, {name: values}).popitem()[1])]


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
