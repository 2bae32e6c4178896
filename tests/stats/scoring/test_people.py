"""Scores of people who have several rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring import Timeline, score
from nephrisk.stats.scoring.calibration import Share, smooth_calibration


def at_one_year(follow_up, risks):
    timeline = Timeline(follow_up)
    return timeline.at(1), risks[timeline.order]


def test_people_and_rows_are_counted_apart():
    follow_up = FollowUp(np.array([0.5, 0.7, 2, 2, 3, 0.2]), np.array([1, 1, 1, 0, 0, 0]), np.array([7, 7, 7, 2, 2, 4]))
    outcomes = Timeline(follow_up).at(1)
    assert (outcomes.rows, outcomes.people, outcomes.events, outcomes.non_events) == (6, 3, 1, 2)


@pytest.mark.parametrize("copies", [1, 8])
def test_repeating_everyone_changes_no_interval(copies):
    rng = np.random.default_rng(0)
    risks, censored = rng.integers(1, 9, 400) / 10, rng.uniform(0, 3, 400)
    event = rng.standard_exponential(400) / -np.log1p(-risks)
    once = FollowUp.checked(np.minimum(event, censored), event <= censored)
    rows = rng.permutation(np.repeat(np.arange(400), copies))

    def intervals(follow_up, risks):
        outcomes, risks = at_one_year(follow_up, risks)
        scores = score(outcomes, risks)
        contrast = scores["brier"] - score(outcomes, risks**2)["brier"]
        found = [*scores.values(), contrast, Share.observed(outcomes), Share.observed(outcomes, risks)]
        curve = smooth_calibration(outcomes, risks, np.array([0.2, 0.5, 0.7]))
        return np.vstack([[each.interval() for each in found], np.transpose(curve)])

    repeated = FollowUp(once.time[rows], once.status[rows], 3 * rows + 1)
    assert_allclose(intervals(repeated, risks[rows]), intervals(once, risks), 1e-6)


def test_intervals_cover_the_truth_when_a_persons_rows_differ_but_agree():
    # Risks are uniform and right, so Brier is 1/6, IPA 1/3, AUC 5/6, observed over expected 1, and the risk 1/2.
    rng, covered = np.random.default_rng(0), []
    for _ in range(500):
        person = np.repeat(np.arange(200), rng.integers(1, 8, 200))
        risks, luck, censored = (rng.random(200)[person] for _ in range(3))
        risks = (risks + rng.uniform(0, 0.1, len(person))) % 1
        event, censored = np.log1p(-luck) / np.log1p(-risks), 3 * censored
        outcomes, risks = at_one_year(FollowUp(np.minimum(event, censored), 1 * (event <= censored), person), risks)
        intervals = [each.interval() for each in (*score(outcomes, risks).values(), Share.observed(outcomes))]
        truths = (1 / 6, 1 / 3, 5 / 6, 1, 1 / 2)
        covered.append([each.lower < truth < each.upper for each, truth in zip(intervals, truths, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 5, abs=0.025)
