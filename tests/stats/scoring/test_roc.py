import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import TIED

from nephrisk.stats.scoring.roc import delong, roc_curve

COHORT = pd.read_csv(TIED / "cohort.csv")
FAILED, EGFR, ACR = (COHORT.status == 1).to_numpy(), -COHORT.egfr.to_numpy(), np.log(COHORT.acr_mg_g.to_numpy()).round()


def test_delong_matches_proc():
    # a <- roc(status == 1, -egfr, direction = "<"); b <- roc(status == 1, round(log(acr_mg_g)), direction = "<")
    # c(auc(a), sqrt(var(a)), auc(b), sqrt(var(b)), roc.test(a, b)$statistic)
    expected = [0.6588380281690, 0.0342309203761, 0.7946346830986, 0.0276380364518, -3.0507872816750]
    a, b = delong(FAILED, EGFR), delong(FAILED, ACR)
    assert [a.value, a.se, b.value, b.se, (a - b).value / (a - b).se] == pytest.approx(expected, rel=1e-10)


def test_the_weighted_curve_matches_scikit_learn():
    weights = np.random.default_rng(0).integers(0, 4, len(ACR))
    curve = roc_curve(FAILED, ACR, weights)
    false, true, thresholds = metrics.roc_curve(FAILED, ACR, sample_weight=weights, drop_intermediate=False)
    np.testing.assert_allclose([1 - curve.specificity, curve.sensitivity, curve.thresholds], [false, true, thresholds])
    assert curve.area == pytest.approx(metrics.roc_auc_score(FAILED, ACR, sample_weight=weights))


@pytest.mark.parametrize("scores", [EGFR, ACR, FAILED * 1.0])
def test_a_few_points_keep_the_curves_ends_and_shape(scores):
    curve = roc_curve(FAILED, scores)
    points = curve.points(50)
    assert len(points["cases"]) <= 50
    assert (points["cases_flagged"][[0, -1]].tolist(), points["controls_flagged"][[0, -1]].tolist()) == (
        [0, 80],
        [0, 1420],
    )
    np.testing.assert_allclose(points["sensitivity"], points["cases_flagged"] / points["cases"])
    assert np.trapezoid(points["sensitivity"], 1 - points["specificity"]) == pytest.approx(curve.area, abs=0.002)
