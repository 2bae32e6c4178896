import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import TIED

from nephrisk import InputError, aalen_johansen, brier_score
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring import Timeline, score
from nephrisk.stats.survival.curves import RiskSets

# At 2 years, G(1) = 4/5, so the weights are 5/4, 1, 5/4, 1, 5/4, 5/4 and 0. The cases are the fourth and sixth.
TIME, STATUS = [2, 1, 4, 0, 3, 2, 1], [0, 2, 0, 1, 1, 1, 0]
RISKS = np.array([0.2, 0.5, 0.1, 0.9, 0.6, 0.5, 0.3])


def scores(time, status, risks, horizon):
    timeline = Timeline(FollowUp.checked(time, status))
    return score(timeline.at(horizon), risks[timeline.order]), timeline.order


def test_scores_worked_by_hand():
    brier = (5 / 4 * (0.04 + 0.01 + 0.36 + 0.25) + 0.25 + 0.01) / 7
    observed = 9 / 28
    # The case at 0.9 beats every control; that at 0.5 beats two, and ties with the one who died.
    auc = (1 * 19 / 4 + 5 / 4 * (5 / 2 + 1 / 2)) / (9 / 4 * 19 / 4)
    found, _ = scores(TIME, STATUS, RISKS, 2)
    assert {name: each.value for name, each in found.items()} == pytest.approx(
        {"brier": brier, "ipa": 1 - brier / (observed * (1 - observed)), "auc": auc, "oe_ratio": observed / (3.1 / 7)}
    )
    assert brier_score(TIME, STATUS, RISKS, 2) == pytest.approx([brier])


def plain_scores(time, status, risks, horizon, mass):
    """Slowly, from the definitions, for people who each count for `mass`."""

    def uncensored_before(moment):
        steps = [(time == s) & (status == 0) for s in np.unique(time[time < moment])]
        later = [time > s for s in np.unique(time[time < moment])]
        return np.prod([1 - mass[now].sum() / mass[now | rest].sum() for now, rest in zip(steps, later, strict=True)])

    known = (status > 0) | (time >= horizon)
    weights = mass * known / [uncensored_before(min(each, horizon)) for each in time] / mass.sum()
    case = (status == 1) & (time <= horizon)
    brier, observed = weights @ (case - risks) ** 2, weights @ case
    wins = (np.sign(risks[:, None] - risks) + 1) / 2
    auc = (weights * case) @ wins @ (weights * ~case) / (observed * (weights @ ~case))
    return np.array([brier, 1 - brier / (weights @ (case - observed) ** 2), auc, observed / np.average(risks, 0, mass)])


@pytest.mark.parametrize("seed", range(3))
def test_influence_is_the_derivative_in_each_persons_mass(seed):
    rng = np.random.default_rng(seed)
    time, status, risks = rng.integers(0, 6, 30) / 1, rng.integers(0, 3, 30), rng.integers(0, 9, 30) / 8
    found, order = scores(time, status, risks, 3)
    plain = plain_scores(time, status, risks, 3, np.ones(30))
    slopes = [(plain_scores(time, status, risks, 3, 1 + 1e-6 * np.eye(30)[at]) - plain) * 30e6 for at in order]
    assert_allclose([each.value for each in found.values()], plain, 1e-12)
    assert_allclose(np.transpose([each.influence for each in found.values()]), slopes, atol=1e-4)


def test_weights_and_observed_risk_are_those_of_the_curves():
    cohort = pd.read_csv(TIED / "cohort.csv")
    follow_up = FollowUp.checked(cohort.time_years, cohort.status)
    timeline = Timeline(follow_up)
    for horizon in (0.05, 2.0, 4.99):
        outcomes = timeline.at(horizon)
        time, status = timeline.follow_up.time, timeline.follow_up.status
        chance = RiskSets(follow_up).censoring().just_before(np.minimum(time, horizon))
        assert_allclose(outcomes.weights, ((status > 0) | (time >= horizon)) / chance)
        assert outcomes.observed.value == pytest.approx(aalen_johansen(follow_up.time, follow_up.status, horizon))


def test_brier_score_matches_r_for_either_coding():
    cohort, risks = pd.read_csv(TIED / "cohort.csv"), pd.read_csv(TIED / "risks_linear.csv").filter(like="kidney")
    expected = pd.read_csv(TIED / "metrics.csv").query("model == 'linear' and metric == 'brier'").estimate[:5]
    assert_allclose(brier_score(cohort.time_years, cohort.status, risks, range(1, 6)), expected, atol=1e-9)
    assert_allclose(brier_score(cohort.time_years, -cohort.status % 3, risks, range(1, 6), 2), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("risks", "horizons", "cause", "message"),
    [
        (RISKS, [1, 2], 1, r"shape \(7, 2\), not \(7,\)"),
        (RISKS * 100, 2, 1, "not percentages"),
        (RISKS * np.nan, 2, 1, "missing"),
        (RISKS, 5, 1, "longest usable horizon is 4"),
        (RISKS, 2, 3, "No one has cause 3"),
        (RISKS, 2, 0, "No one has cause 0"),
    ],
)
def test_brier_score_refuses(risks, horizons, cause, message):
    with pytest.raises(InputError, match=message):
        brier_score(TIME, STATUS, risks, horizons, cause)


def test_a_horizon_with_under_5_percent_uncensored_is_not_reached():
    timeline = Timeline(FollowUp.checked([1.27] * 96 + [3] * 4, [0] * 100))
    assert (timeline.reaches(1.27), timeline.reaches(1.28), timeline.longest_horizon) == (True, False, 1.2)


def test_intervals_stay_in_range_and_cover_the_truth():
    # Risks are uniform and right, so Brier is 1/6, IPA 1/3, AUC 5/6 and observed over expected 1.
    rng, truth, covered = np.random.default_rng(0), {"brier": 1 / 6, "ipa": 1 / 3, "auc": 5 / 6, "oe_ratio": 1}, []
    for _ in range(600):
        risks, censored = rng.random(150), rng.uniform(0, 3, 150)
        event = rng.standard_exponential(150) / -np.log1p(-risks)
        found, _ = scores(np.minimum(event, censored), event <= censored, risks, 1)
        intervals = {name: each.interval() for name, each in found.items()}
        assert min(intervals["brier"].lower, 1 - intervals["auc"].upper, 1 - intervals["ipa"].upper) > 0
        covered.append([each.lower < truth[name] < each.upper for name, each in intervals.items()])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 4, abs=0.025)
