import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from nephrisk.stats.logistic.fit import fit_binary
from nephrisk.stats.logistic.refit import refit


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    design = np.c_[np.ones(400), rng.normal(size=(400, 2))]
    return design, rng.random(400) < 1 / (1 + np.exp(1 - design[:, 1])), rng.uniform(0, 3, 400)


def test_logit_matches_statsmodels(data):
    design, outcome, weights = data
    peer = sm.GLM(outcome, design, sm.families.Binomial(), var_weights=weights).fit(tol=1e-12)
    fit = fit_binary(design * [1, 1e6, 1e-6], outcome, weights)
    assert fit.converged
    assert_allclose(fit.coefficients * [1, 1e6, 1e-6], peer.params, atol=1e-6)


def test_poisson_with_an_offset_matches_statsmodels(data):
    design, outcome, offset = data
    peer = sm.GLM(outcome.astype(float), design, sm.families.Poisson(), offset=offset).fit(tol=1e-12)
    fit = fit_binary(design, outcome, offset=offset, link="poisson")
    assert_allclose(fit.coefficients, peer.params, atol=1e-8)
    assert_allclose(np.linalg.inv(fit.information), peer.cov_params(), rtol=1e-5)


@pytest.mark.parametrize("start", [0, 30])  # from the second, plain Newton steps run away
def test_a_refit_arrives_from_near_or_far_and_with_a_redundant_column(data, start):
    design, outcome, weights = data
    peer = sm.GLM(outcome, design, sm.families.Binomial(), var_weights=weights).fit(tol=1e-12)
    assert_allclose(refit(design, outcome, weights, np.full(3, start, float)).coefficients, peer.params, atol=1e-5)
    redundant = refit(np.c_[design, design[:, 1]], outcome, weights, np.full(4, start, float))
    assert redundant.log_likelihood == pytest.approx(fit_binary(design, outcome, weights).log_likelihood, abs=1e-6)


def test_cloglog_with_an_offset_matches_a_general_optimizer(data):
    design, outcome, weights = data

    def loss(coefficients):
        risk = 1 - np.exp(-np.exp(design[:, :2] @ coefficients + 0.3 * design[:, 2]))
        return -weights @ np.log(np.where(outcome, risk, 1 - risk))

    peer = minimize(loss, [-1, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-12})
    fit = fit_binary(design[:, :2], outcome, weights, offset=0.3 * design[:, 2], link="cloglog")
    assert_allclose([*fit.coefficients, fit.log_likelihood], [*peer.x, -peer.fun], atol=1e-6)


def test_a_two_by_two_table_gives_woolfs_variance():
    fit = fit_binary(np.array([[1.0, 0], [1, 0], [1, 1], [1, 1]]), [0, 1, 0, 1], [40, 10, 20, 30])
    assert fit.coefficients[1] == pytest.approx(np.log(6))
    assert np.linalg.inv(fit.information)[1, 1] == pytest.approx(1 / 40 + 1 / 10 + 1 / 20 + 1 / 30)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_separation_and_collinearity_are_not_called_a_fit(data, link):
    design, outcome, _ = data
    assert not fit_binary(design, design[:, 1] > 0, link=link).converged
    assert not fit_binary(np.c_[design, outcome & (design[:, 2] > 1)], outcome, link=link).converged
    assert not fit_binary(np.c_[design, 2 * design[:, 1]], outcome, link=link).converged
