import numpy as np
import pytest

from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.logistic.fit import fit_binary
from nephrisk.stats.logistic.goodness import criteria
from nephrisk.studies.panel.cuts import Cuts, Targets, find_cuts
from nephrisk.studies.panel.scored import Scored
from nephrisk.studies.panel.selection import SelectionRules, WeightedSample, select
from nephrisk.studies.panel.stability import corrected


def known(event):
    return FollowUp(np.where(event, 0.5, 1), event.astype(np.int8))


@pytest.mark.parametrize("seed", range(3))
def test_selection_is_that_of_fitting_every_candidate(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=(600, 15)), rng.random((600, 15)) < 0.03])
    x[:, 0] = x[:, 1] + x[:, 2] + 0.9 * rng.normal(size=600)  # a stand-in, which is taken up first
    event = rng.logistic(size=600) < x[:, 1] + x[:, 2] + 0.3 * x[:, 3] - 2 * x[:, 20] - 1
    sample = WeightedSample.of(x, known(event), 1)
    found = select(sample, SelectionRules.of(sample))

    def bic(columns):
        return criteria(fit_binary(np.column_stack([np.ones(600), x[:, columns]]), event), 600).bic

    admitted = []
    for column in found.order:
        admitted += [column] * (bic([*admitted, column]) < bic(admitted))
    assert found.admitted == admitted
    assert all(bic([other for other in found.kept if other != column]) > bic(found.kept) for column in found.kept)
    assert {1, 2} <= set(found.chosen)
    assert 0 not in found.chosen


def test_censoring_weights_do_not_make_noise_look_stronger():
    rng = np.random.default_rng(0)
    failure, censoring = rng.exponential(3, 1500), rng.exponential(0.7, 1500)
    follow_up = FollowUp.checked(np.minimum(failure, censoring), failure <= censoring)
    sample = WeightedSample.of(rng.normal(size=(1500, 300)), follow_up, 1)
    gains = [2 * (sample.fit([at]).log_likelihood - sample.fit([]).log_likelihood) for at in range(300)]
    assert np.mean(gains) == pytest.approx(1, abs=0.2)  # chi-squared; the raw weights give about 3


def cuts_of(events_in_20, targets):
    """Twenty people at each of the scores 0.05, 1.05, and so on."""
    scores = np.repeat(np.arange(len(events_in_20)) + 0.05, 20)
    event = np.concatenate([np.arange(20) < count for count in events_in_20])
    return find_cuts(Scored(known(event), 1, scores / 10, scores), targets)


def test_cuts_worked_by_hand():
    # 80 events in 200. Youden's cut is where the risk passes 40%, between 5.05 and 6.05.
    events = [0, 0, 2, 4, 6, 7, 11, 14, 17, 19]
    # NPV is 74/80 up to 3.05 and 88/100 up to 4.05. PPV is 36/40 from 8.05 and 50/60 from 7.05.
    assert cuts_of(events, Targets(0.9, 0.9)) == Cuts(5.6, (4.0, 7.1))
    assert cuts_of(events, Targets(0.99, 0.99)).tiers == (2.0, 8.1)  # the best PPV is the top tenth's 95%
    assert cuts_of(events, Targets(0.5, 0.5)).tiers == (5.0, 5.6)  # met anywhere, so the middle tier is the least
    assert cuts_of([2, 12], Targets(0.9, 0.9)) == Cuts(0.6, (0.6,))


def test_the_632_plus_estimate_worked_by_hand():
    assert corrected(0.8, 0.8, 0.5) == pytest.approx(0.8)
    assert corrected(0.9, 0.7, 0.5) == pytest.approx(0.9 - 0.2 * 0.632 / (1 - 0.368 / 2))
    assert corrected(0.7, 0.48, 0.5) == 0.5
    assert corrected(0.1, 0.15, 0.2) == pytest.approx(0.1 + 0.05 * 0.632 / (1 - 0.368 / 2))


def test_one_late_event_does_not_stand_for_everyone_who_left():
    def observed(people):
        follow_up = FollowUp(np.linspace(0.1, 1, people), (np.arange(people) == people - 1).astype(np.int8))
        return Scored(follow_up, 2, np.zeros(people), np.zeros(people)).observed()

    assert observed(30) is None
    assert observed(10).value == 1
