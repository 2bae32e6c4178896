"""Turning points into risks, from the share of a population who have the event."""

import math
from dataclasses import dataclass, field

import numpy as np
import scipy
from scipy.special import betaincinv, expit, logit

from nephrisk.arguments import one_of
from nephrisk.arrays import Floats
from nephrisk.disclosure.rule import STEP
from nephrisk.errors import InputError
from nephrisk.model import Model, Origin, data_end
from nephrisk.model.parts import stamp
from nephrisk.model.woodpecker import EXPRESSIONS, SCORE, Constants, Score, risk_form
from nephrisk.model.woodpecker.specification import LONGEST_HORIZON
from nephrisk.stats.terms import compute
from nephrisk.tables import Table, is_simulated

MATCHED = "matched"  # the logistic expression, with the intercept at which the mean risk is the rate
LEAST_RATE = 1e-6
# The typical SD is the lesser of these shares of the room below and above the mean: the sicker a population, the more
# alike its scores. These, and how many SDs the scores reach, were set on the paper's score in NHANES.
TYPICAL_BELOW, TYPICAL_ABOVE = 0.5, 0.21
REACH = 2.5
QUANTILES = (np.arange(1000) + 0.5) / 1000


@dataclass(frozen=True)
class Adaptation:
    """A score's risks in a population with this `rate` by the `horizon`.

    `points` stand for its patients' scores. They are from `in_fives`, or else from `mean_score` and `score_sd`.
    """

    score: Score
    rate: float
    horizon: float
    mean_score: float
    score_sd: float
    points: Floats = field(repr=False, compare=False)
    matched_intercept: float
    sd_assumed: bool = False

    @property
    def expressions(self) -> tuple[str, ...]:
        """With the default last."""
        return (*EXPRESSIONS, MATCHED)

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

    def mean_risk(self, expression: str, score_sd: float | None = None) -> float:
        """Of the population, or of one with its mean score and another SD."""
        points = self.points if score_sd is None else likely_points(self.score.most, self.mean_score, score_sd)
        return float(self.risks(expression, points).mean())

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


def to_mean_score(score: Score, rate: float, horizon: float, mean_score: float, score_sd: float | None) -> Adaptation:
    if not LEAST_RATE <= mean_score <= score.most:
        raise InputError(f"--mean-score is in points, so it must be above 0 and at most {score.most:g}.")
    above = score.most - mean_score
    sd = min(TYPICAL_BELOW * mean_score, TYPICAL_ABOVE * above) if score_sd is None else score_sd
    widest = math.sqrt(mean_score * above)
    if not 0 <= sd <= widest:
        raise InputError(
            f"--score-sd is the standard deviation in points. Scores from 0 to {score.most:g} with that mean can have "
            f"one from 0 to {widest:.3g}."
        )
    points = likely_points(score.most, mean_score, sd)
    return Adaptation(score, rate, horizon, mean_score, sd, points, _intercept(score, rate, points), score_sd is None)


def likely_points(most: float, mean: float, sd: float) -> Floats:
    """Rising quantiles of a beta distribution with this mean and SD, within 0 to `most`.

    It is symmetric unless an end of the scale is near. The longer tail then has room for the whole variance.
    """
    rooms = np.array([mean, most - mean])
    if sd < 1e-6 or not rooms.all():
        return np.array([mean])
    below, above = np.minimum(rooms, np.maximum(REACH * sd, 2 * sd**2 / rooms[::-1]))
    size = max(below * above / sd**2 - 1, 1e-3) / (below + above)
    return np.asarray(mean - below + (below + above) * betaincinv(size * below, size * above, QUANTILES))


def to_patients(score: Score, rate: float, horizon: float, points: Floats) -> Adaptation:
    points = in_fives(points)
    if points[-1] == 0:
        raise InputError(
            "Everyone in the population, or nearly everyone, scores 0. Check the units, origins and cuts of the "
            "predictors."
        )
    mean, sd = float(points.mean()), float(points.std())
    return Adaptation(score, rate, horizon, mean, sd, points, _intercept(score, rate, points))


def in_fives(points: Floats) -> Floats:
    """The rounded middle score of each five people, rising. Constants that rest on these give back no count but a
    rounded one, and no one's exact score."""
    fives = round(len(points) / STEP)
    middles = np.quantile(points, (np.arange(fives) + 0.5) / fives, method="inverted_cdf")
    return np.asarray(middles.round(int(math.log10(fives * STEP))))


def _intercept(score: Score, rate: float, points: Floats) -> float:
    """The logistic expression's, at which the mean risk of these scores is the rate."""
    x, target = points / score.scale, float(logit(rate))
    return float(
        scipy.optimize.brentq(lambda a: expit(a + x).mean() - rate, target - x.max() - 1, target - x.min() + 1)
    )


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


def choose_expression(expression: str | None) -> str:
    return one_of(expression or MATCHED, (MATCHED, *EXPRESSIONS), "--expression")
