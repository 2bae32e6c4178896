"""Turning points into risks, from the share of a population who have the event."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from nephrisk.arguments import one_of
from nephrisk.arrays import Floats
from nephrisk.errors import InputError
from nephrisk.model import Model, Origin, data_end
from nephrisk.model.parts import stamp
from nephrisk.model.woodpecker import EXPRESSIONS, SCORE, Constants, Score, risk_form
from nephrisk.model.woodpecker.specification import LONGEST_HORIZON
from nephrisk.stats.terms import compute
from nephrisk.tables import Table, is_simulated

MATCHED = "matched"  # the logistic expression, with the intercept at which the mean risk is the rate
LEAST_RATE = 1e-6


@dataclass(frozen=True)
class Adaptation:
    """A score's risks in a population with this `rate` by the `horizon`."""

    score: Score
    rate: float
    horizon: float
    mean_score: float
    matched_intercept: float | None = None

    @property
    def expressions(self) -> tuple[str, ...]:
        """Those that can be used, with the default last."""
        return EXPRESSIONS if self.matched_intercept is None else (*EXPRESSIONS, MATCHED)

    @property
    def constants(self) -> Constants:
        """The paper's: each expression gives the rate to someone with the mean score."""
        mean = self.mean_score / self.score.scale
        return Constants(
            horizon=self.horizon,
            linear_slope=self.rate / mean,
            logistic_intercept=float(logit(self.rate)) - mean,
            cox_hazard=-math.log1p(-self.rate) * math.exp(-mean),
        )

    def risks(self, expression: str, points: Floats) -> Floats:
        form, constants = self._resolve(expression)
        terms = compute(self.score.risk_terms(constants), {SCORE: points})
        return np.asarray(risk_form(form, constants).risks(terms)[0, 0])

    def model(self, expression: str, population: Table | None) -> Model:
        spec = self.score.specification
        adapted = f"adapted to a {self.horizon:g}-year rate of {self.rate * 100:g}%"
        origin = Origin(
            study="woodpecker",
            source=f"{spec.source or 'Published ratios'}, {adapted}",
            **stamp(),
            simulated=population is not None and is_simulated(population),
            data_end="" if population is None else data_end(population, [spec.outcome]),
            settings={"rate": self.rate, "horizon": self.horizon, "expression": expression},
        )
        model = self.score.model(*self._resolve(expression), origin, called=expression)
        return model.replace(name=f"{spec.name}-adapted") if spec.published else model

    def _resolve(self, expression: str) -> tuple[str, Constants]:
        if expression == MATCHED:
            return "logistic", self.constants.replace(logistic_intercept=self.matched_intercept)
        return expression, self.constants


def to_mean_score(score: Score, rate: float, horizon: float, mean_score: float) -> Adaptation:
    if not LEAST_RATE <= mean_score <= score.most:
        raise InputError(f"--mean-score is in points, so it must be above 0 and at most {score.most:g}.")
    return Adaptation(score, rate, horizon, mean_score)


def to_patients(score: Score, rate: float, horizon: float, points: Floats) -> Adaptation:
    points = np.sort(points)  # so that no digit depends on the order of the rows
    if points[-1] == 0:
        raise InputError("Everyone in the population scores 0. Check the units, origins and cuts of the predictors.")
    x, target = points / score.scale, float(logit(rate))
    intercept = brentq(lambda a: expit(a + x).mean() - rate, target - x[-1] - 1, target - x[0] + 1)
    return Adaptation(score, rate, horizon, float(points.mean()), float(intercept))


def check_rate(rate: float | str) -> float:
    text = str(rate).strip()
    meaning = "the share who have the event by the horizon, between 0 and 1"
    try:
        value = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        value = math.nan
    if (text.endswith("%") and 0 < value < 100) or 1 <= value < 100:
        raise InputError(f"--rate is {meaning}, not a percentage. For {value:g}%, give --rate {value / 100:g}.")
    if not LEAST_RATE <= value < 1:
        raise InputError(f"--rate is {meaning}, such as --rate 0.0318 for 3.18%.")
    return value


def check_horizon(horizon: float) -> float:
    if not 0 < horizon <= LONGEST_HORIZON:
        raise InputError(
            f"--horizon is in years, above 0 and at most {LONGEST_HORIZON}: published ratios seldom hold for longer. "
            "For 36 months, give --horizon 3."
        )
    return float(horizon)


def choose_expression(expression: str | None, *, patients: bool) -> str:
    chosen = one_of(expression or (MATCHED if patients else "combined"), (MATCHED, *EXPRESSIONS), "--expression")
    if chosen == MATCHED and not patients:
        raise InputError(f"--expression {MATCHED} needs --population. Give that, or use {', '.join(EXPRESSIONS)}.")
    return chosen
