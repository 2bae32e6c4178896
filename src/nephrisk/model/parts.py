"""What a Model is made of."""

import math
from collections.abc import Iterable
from dataclasses import fields
from datetime import date
from typing import Annotated, Literal, Self, TypedDict

import numpy as np
from pydantic import Field, JsonValue, model_validator

from nephrisk import __version__
from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS, Kind, Variable
from nephrisk.stats.forms import Form
from nephrisk.stats.hazards import LEAST_HAZARD, MOST_HAZARD, hazards_of, risks_of
from nephrisk.stats.intervals import Z_95, Variance
from nephrisk.stats.links import bounded_exp
from nephrisk.stats.plain import Plain, require
from nephrisk.stats.terms import Columns, rising
from nephrisk.tables.missing import NEVER_OPTIONAL
from nephrisk.words import capital

# Records give these in whole numbers, so a cohort whose highest eGFR is 44 covers 44.5.
RECORDED_WHOLE = ("age", "egfr", "egfr_mean")
Month = Annotated[str, Field(pattern="^[0-9]{4}-(0[1-9]|1[0-2])$")]


def risk_column(outcome: str, horizon: float) -> str:
    return f"{outcome}_{horizon:g}y"


def outcome_label(outcome: str) -> str:
    """An outcome's name in a sentence."""
    return "death from any cause" if outcome == "death" else outcome.replace("_", " ")


class IfMissing(Plain):
    """A missing input counts as `value`. The column `indicator` is 1 for those who lack the input, and 0 for others.

    Inputs that share an indicator were always missing together. Someone who lacks only some of them gets no risk.
    """

    value: float
    indicator: str


class Input(Plain):
    """One thing to know about a patient. As a number, yes/no is 1/0 and a category is its position in `levels`."""

    name: str
    label: str
    kind: Kind = "number"
    unit: str = ""
    possible: tuple[float, float]  # beyond this there is no risk
    trained: tuple[float, float] | None = None  # beyond this there is a risk and a note
    studied: tuple[float, float] | None = None  # likewise for published ratios: from the first to under the second
    levels: tuple[str, ...] = ()
    detection_limits: bool = False  # whether "<x" counts as x/2, and ">x" as x
    whole: bool = False  # a count, of which a fraction is impossible
    concept: str | None = None
    if_missing: IfMissing | None = None  # without this, someone who lacks the input gets no risk

    @model_validator(mode="after")
    def _check(self) -> Self:
        require((self.kind == "category") == bool(self.levels), "levels for a category, and only then")
        require(len(set(self.levels)) == len(self.levels) and rising(self.possible), "distinct levels and a range")
        require(self.name != "sex" or self.levels == CONCEPTS["sex"].levels, "sex to be female or male")
        if self.if_missing:
            value, (low, high) = self.if_missing.value, self.possible
            codes = range(len(self.levels) or 2)
            require(low <= value <= high if self.kind == "number" else value in codes, "a possible value if missing")
            require(self.name not in NEVER_OPTIONAL, "age, sex and eGFR never to be optional")
        return self

    @classmethod
    def of(cls, variable: Variable, trained: tuple[float, float] | None = None) -> "Input":
        return cls(**vars(variable), trained=trained, concept=variable.name if variable.name in CONCEPTS else None)

    @property
    def familiar(self) -> tuple[float, float] | None:
        """The values that `trained` stands for, with both ends."""
        if self.trained and self.concept in RECORDED_WHOLE:
            return self.trained[0], math.nextafter(math.floor(self.trained[1]) + 1, 0)
        return self.trained

    @property
    def variable(self) -> Variable:
        return Variable(**{each.name: getattr(self, each.name) for each in fields(Variable)})


def filled(inputs: Iterable[Input], values: Columns) -> dict[str, Floats]:
    """Each input's values, with its constant in place of NaN if it is optional; and the indicators."""
    columns = {}
    for each in inputs:
        columns[each.name] = values[each.name]
        if each.if_missing:
            missing = np.isnan(values[each.name])
            columns[each.name] = np.where(missing, each.if_missing.value, values[each.name])
            columns[each.if_missing.indicator] = missing.astype(float)
    return columns


class Limit(Plain):
    """The Model is for people whose `input` lies in one of `ranges`, each from its first number to under its second."""

    input: str
    ranges: tuple[tuple[float | None, float | None], ...] = Field(min_length=1)
    words: str = ""  # for a category, whose codes would mean nothing to a reader

    def excludes(self, values: Floats) -> Bools:
        outside = ~np.isnan(values)
        for low, high in self.ranges:
            outside &= (values < (-np.inf if low is None else low)) | (values >= (np.inf if high is None else high))
        return outside

    def __str__(self) -> str:
        def words(low: float | None, high: float | None) -> str:
            if high is None:
                return "of any value" if low is None else f"{low:g} or over"
            return f"under {high:g}" if low is None else f"{low:g} to under {high:g}"

        return self.words or f"{self.input} " + " or ".join(words(*bounds) for bounds in self.ranges)


ADULTS = Limit(input="age", ranges=((ADULT_AGE, None),))


class Population(Plain):
    """Who the Model is for.

    `study` names the rules that make its inputs from records, as `cohort --study` does: "prognosis" is the entry
    cohort. A published Model has none, nor has one from a ready-made cohort. `Origin.study` is what made the Model.
    """

    description: str
    limits: tuple[Limit, ...] = ()
    egfr_equation: Equation | None = None
    study: Literal["prognosis", "dynamic", "hyperkalemia"] | None = None


class Recalibration(Plain):
    """f(new) = the horizon's intercept + slope × f(old), where f is the cloglog of a risk or the log of a hazard."""

    slope: float = Field(gt=0)
    intercepts: tuple[float, ...]


class Part(Plain):
    """A form, and the outcomes that its first causes stand for."""

    outcomes: tuple[str, ...] = Field(min_length=1)
    form: Form
    learner: str = ""
    hazards: tuple[Recalibration, ...] = ()  # from a temporal recalibration, for each of the form's causes

    @model_validator(mode="after")
    def _check(self) -> Self:
        shapes = {(len(self.hazards), len(each.intercepts)) for each in self.hazards}
        require(shapes <= {self.form.shape}, "a hazard's recalibration for each cause and horizon")
        return self

    def with_new_hazards(self, form_risks: Floats) -> Floats:
        if not self.hazards:
            return form_risks
        logs = np.log(np.maximum(hazards_of(form_risks), LEAST_HAZARD))
        changed = [np.array(new.intercepts)[:, None] + new.slope * x for new, x in zip(self.hazards, logs, strict=True)]
        return risks_of(np.minimum(bounded_exp(np.array(changed)), MOST_HAZARD))


class Outcome(Plain):
    """What is done to an outcome's risks after its form has given them."""

    recalibration: Recalibration | None = None
    variance: Variance | None = None


class PointScale(Plain):
    """A term that is shown as `score`. With cuts, `tier` is tiers[i], where i counts the cuts at or below it."""

    term: str
    cuts: tuple[float, ...] = ()
    tiers: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(rising(self.cuts), "rising cuts")
        require(len(self.tiers) == (len(self.cuts) + 1 if self.cuts else 0), "one more tier than cuts")
        return self


class TrainingPeople(Plain):
    """What tells a Model's training people from others. See `model/recognition.py`."""

    blocks: tuple[str, ...]  # checksums, each of twenty rows or more
    votes: tuple[Annotated[str, Field(pattern="^([0-9a-f]{2})*$")], ...] = ()  # bits, each of about ten rows
    months: tuple[Month, Month, Month] | None = None  # of the first entry, the last, and the end of follow-up


class Origin(Plain):
    """Where the Model came from. It holds nothing that depends on the order of a cohort's rows."""

    study: str
    source: str = ""  # a citation, or the place whose patients it learned from
    period: str = ""  # when those patients entered
    data_end: str = Field("", pattern="^([0-9]{4}-(0[1-9]|1[0-2]))?$")  # the month in which their follow-up ends
    made: str = ""  # year and month
    software: str = ""
    simulated: bool = False
    people: int | None = None
    fingerprint: str = ""  # of their outcomes, so that a test on the same people is known for one
    training_people: TrainingPeople | None = None
    recalibration_people: tuple[TrainingPeople, ...] = ()
    settings: dict[str, JsonValue] = Field(default_factory=dict)


class Stamp(TypedDict):
    made: str
    software: str


def stamp() -> Stamp:
    """The fields of the Origin of a Model that is made now."""
    return {"made": f"{date.today():%Y-%m}", "software": f"nephrisk {__version__}"}


class Performance(Plain):
    outcome: str
    horizon: float
    metric: str
    estimate: float
    lower: float | None = None
    upper: float | None = None


class Testing(Plain):
    """On whom the Model was tested, and its figures."""

    method: str
    performance: tuple[Performance, ...] = ()

    def calibration_errors(self, outcome: str) -> dict[float, float]:
        """By horizon, the standard error of the logarithm of observed over expected."""
        ratios = (each for each in self.performance if (each.outcome, each.metric) == (outcome, "oe_ratio"))
        return {
            each.horizon: math.log(each.upper / each.lower) / (2 * Z_95) for each in ratios if each.lower and each.upper
        }


class Failure(Plain):
    """A reason to distrust the Model, in a sentence. Without an `outcome`, it applies to all of its risks."""

    text: str
    outcome: str = ""
    of_tiers: bool = False  # a tier that misses its target says nothing against the risks

    def __str__(self) -> str:
        label = outcome_label(self.outcome)
        return self.text if label.lower() in self.text.lower() else f"{capital(label)}: {self.text}"
