"""From a specification to points, and from points and constants to a Model."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nephrisk.errors import InputError
from nephrisk.model.model import Model
from nephrisk.model.parts import ADULTS, Origin, Outcome, Part, PointScale, Population
from nephrisk.model.woodpecker.predictors import Points
from nephrisk.model.woodpecker.specification import Constants, Specification
from nephrisk.stats.forms import Form, LinearForm, MixForm
from nephrisk.stats.terms import Scale, Sum, Term, needed
from nephrisk.tables.specifications import read_specification

PAPER = Path(__file__).with_name("paper.toml")
TOP_SCORE = 10
EXPRESSIONS = ("linear", "logistic", "cox", "combined")
# Terms have a space in their names, which no column has.
SCORE, LOG_RATIO, _LINEAR = "total points", "log ratio", "linear risk"


@dataclass(frozen=True)
class Score:
    """A specification's points. They add up to `scale` × the sum of a person's log ratios."""

    specification: Specification

    @cached_property
    def scale(self) -> float:
        published = self.specification.published
        return published.scale if published else TOP_SCORE / self.specification.span

    @cached_property
    def points(self) -> dict[str, Points]:
        """By predictor."""
        predictors = enumerate(self.specification.predictors.items(), 1)
        return {name: each.points(f"points {number}", self._to_points) for number, (name, each) in predictors}

    @property
    def most(self) -> float:
        return round(sum(each.most for each in self.points.values()), 9)

    @property
    def terms(self) -> tuple[Term, ...]:
        """From the inputs to SCORE."""
        parts = tuple(each.terms[-1].name for each in self.points.values())
        total = Sum(name=SCORE, of=parts, weights=(1,) * len(parts))
        return (*(term for each in self.points.values() for term in each.terms), total)

    def _to_points(self, log_ratio: float) -> float:
        points = self.scale * log_ratio
        if not self.specification.published:
            return points
        return round(points, 2) if abs(points) >= 0.1 else float(f"{points:.2g}")

    def risk_terms(self, constants: Constants) -> tuple[Term, ...]:
        """From SCORE to what `risk_form` reads."""
        return (
            Scale(name=LOG_RATIO, of=SCORE, scale=self.scale),
            Sum(name=_LINEAR, of=(LOG_RATIO,), weights=(constants.linear_slope,)),
        )

    def model(self, expression: str, constants: Constants, origin: Origin, *, called: str = "") -> Model:
        spec, form = self.specification, risk_form(expression, constants)
        return Model(
            name=spec.name,
            population=Population(
                description=spec.population,
                limits=(ADULTS, *spec.input_limits),
                egfr_equation=spec.egfr_equation,
            ),
            inputs=spec.inputs,
            terms=needed((*self.terms, *self.risk_terms(constants)), form.sources),
            horizons=(constants.horizon,),
            parts=(
                Part(outcomes=(spec.outcome,), form=form, learner=f"points, by the {called or expression} expression"),
            ),
            outcomes={spec.outcome: Outcome()},
            scale=PointScale(term=SCORE),
            origin=origin,
        )

    def published(self) -> Model | None:
        """The score as its authors printed it, if the specification says how."""
        spec = self.specification
        if spec.published is None:
            return None
        return self.model("combined", spec.published, Origin(study="published", source=spec.source))


def risk_form(expression: str, constants: Constants) -> Form:
    """One of EXPRESSIONS."""
    linear = LinearForm(score=_LINEAR, link="identity", intercepts=(0,))
    logistic = LinearForm(score=LOG_RATIO, link="logit", intercepts=(constants.logistic_intercept,))
    cox = LinearForm(score=LOG_RATIO, link="cloglog", intercepts=(math.log(constants.cox_hazard),))
    forms: tuple[Form, ...] = (linear, logistic, cox, MixForm(weights=(0.5, 0.5), members=(linear, logistic)))
    return forms[EXPRESSIONS.index(expression)]


def read_score(path: Path) -> Score:
    score = Score(read_specification(path, Specification, "docs/woodpecker.md"))
    if path != PAPER and score.specification.published:
        paper = read_score(PAPER)
        if score.specification.published == paper.specification.published and _lines(score) != _lines(paper):
            raise InputError(
                f"{path.name} has other points than the Woodpecker paper's, for which its constants don't hold. "
                "Delete [published] and its lines."
            )
    return score


def _lines(score: Score) -> list[object]:
    return [line for each in score.points.values() for line in each.lines]


def published_model() -> Model:
    """The built-in `woodpecker`."""
    model = read_score(PAPER).published()
    assert model is not None
    return model
