import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import chi2
from support import TIED

from nephrisk.stats.logistic.goodness import criteria, hosmer_lemeshow
from nephrisk.stats.logistic.stepwise import Candidates


def candidates_of(outcome, **variables):
    blocks = [np.reshape(each, (len(outcome), -1)) for each in variables.values()]
    ends = 1 + np.cumsum([each.shape[1] for each in blocks])
    columns = {name: range(end - x.shape[1], end) for name, x, end in zip(variables, blocks, ends, strict=True)}
    return Candidates(np.hstack([np.ones((len(outcome), 1)), *blocks]), np.asarray(outcome), columns)


def test_against_r():
    """d$y <- d$status == 1; d$stage <- cut(d$egfr, c(0, 30, 38, Inf), right = FALSE)
    m <- glm(y ~ age + stage, binomial, d, control = list(epsilon = 1e-14))"""
    d = pd.read_csv(TIED / "cohort.csv")
    stage = np.c_[d.egfr.between(30, 38, inclusive="left"), d.egfr >= 38]
    candidates = candidates_of(d.status == 1, age=d.age, stage=stage, sex=d.sex == "male", acr=np.log(d.acr_mg_g))
    model = candidates.fit(["age", "stage"])
    # coef(summary(m)); deviance(m); AIC(m); BIC(m)
    assert model.fit.coefficients == pytest.approx([1.72721397843, -0.04899334231, -0.88513699285, -1.49372768245])
    errors = np.sqrt(model.covariance.diagonal())
    assert errors == pytest.approx([0.617933740847, 0.008215513751, 0.304478347620, 0.297501278461])
    assert criteria(model.fit, len(d)) == pytest.approx((565.9047828, 573.9047828, 595.1576644))
    # add1(m, ~ . + sex + log(acr_mg_g), test = "Rao"); anova(m, update(m, ~ age * stage), test = "Rao")
    tests = candidates.score_tests(model, ["sex", "acr"])
    assert [*tests["sex"], *tests["acr"]] == pytest.approx([4.529346817, 1, 128.871885019, 1])
    assert candidates.interaction_test(model) == pytest.approx((5.887027888, 2))
    # p <- fitted(m); g <- cut(p, quantile(p, 0:10 / 10), include.lowest = TRUE); E <- xtabs(cbind(p, 1 - p) ~ g)
    # sum((xtabs(cbind(d$y, !d$y) ~ g) - E)^2 / E)
    assert hosmer_lemeshow(expit(model.log_odds), d.status == 1) == pytest.approx((7.062325416, 8))


def plain_stepwise(candidates, enter, leave):
    """Every test from a statsmodels fit of its own."""

    def columns(names):
        return [0, *(column for name in names for column in candidates.variables[name])]

    def fit(names):
        return sm.Logit(candidates.outcome, candidates.design[:, columns(names)]).fit(disp=False, tol=1e-12)

    def score(name):
        larger = sm.Logit(candidates.outcome, candidates.design[:, columns([*kept, name])])
        start = np.r_[fit(kept).params, np.zeros(size := len(candidates.variables[name]))]
        return chi2.sf(larger.score(start) @ np.linalg.solve(-larger.hessian(start), larger.score(start)), size)

    def wald(name):
        own = np.isin(columns(kept), candidates.variables[name])
        return float(fit(kept).wald_test(np.eye(len(own))[own], scalar=True).pvalue)

    kept, steps = [], []
    while (best := min((score(name), name) for name in candidates.variables if name not in kept))[0] <= enter:
        kept.append(best[1])
        steps.append(("enters", *best))
        while (worst := max((wald(name), name) for name in kept))[0] > leave:
            kept.remove(worst[1])
            steps.append(("leaves", *worst))
    return steps, fit(kept)


@pytest.mark.parametrize("seed", range(3))
def test_selection_is_that_of_refitting_everything(seed):
    rng = np.random.default_rng(seed)
    a, b, noise, other = rng.normal(size=(4, 1500))
    levels = np.eye(4)[rng.integers(0, 4, 1500)][:, 1:]
    outcome = rng.random(1500) < expit(-1.5 + 0.9 * (a + b) + levels @ [0, 0.5, 1])
    # The blur of a and b enters first, and is of no use once they are both in.
    candidates = candidates_of(outcome, a=a, b=b, blur=a + b + 0.8 * noise, levels=levels, other=other)
    chosen = candidates.stepwise(list(candidates.variables), enter=0.01, leave=0.1)
    steps, expected = plain_stepwise(candidates, 0.01, 0.1)
    assert [(step.action, step.variable) for step in chosen.steps] == [(action, name) for action, _, name in steps]
    assert [step.test.p_value for step in chosen.steps] == pytest.approx([p for _, p, _ in steps], rel=1e-5, abs=0)
    assert ("leaves", "blur") in [step[:2] for step in chosen.steps]
    assert chosen.fit.coefficients == pytest.approx(expected.params)
    assert candidates.correlations(chosen) == pytest.approx(np.corrcoef(candidates.design[:, chosen.columns[1:]].T))


def test_separation_and_aliased_columns():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 3, 2000)
    outcome = rng.random(2000) < np.array([0.05, 0.6, 0.25])[level]
    candidates = candidates_of(
        outcome,
        part=level == 1,
        whole=np.c_[level == 1, level == 2],
        perfect=outcome & (rng.random(2000) < 0.1),
        constant=np.ones(2000),
    )
    part = candidates.fit(["part"])
    assert [test.degrees_of_freedom for test in candidates.score_tests(part, ["whole", "constant"]).values()] == [1, 0]
    assert candidates.fit(["part", "whole"]).columns == [0, 1, 3]
    chosen = candidates.stepwise(list(candidates.variables), enter=0.01, leave=0.1)
    assert [step[:2] for step in chosen.steps] == [("enters", "whole"), ("separates", "perfect")]
    assert expit(chosen.log_odds) == pytest.approx(pd.Series(outcome).groupby(level).transform("mean"))


def test_the_strongest_enters_first_when_p_is_too_small_to_hold():
    rng = np.random.default_rng(0)
    weak, strong = rng.normal(size=(2, 30_000))
    candidates = candidates_of(rng.random(30_000) < expit(weak + 2 * strong), weak=weak, strong=strong)
    assert {test.p_value for test in candidates.score_tests(candidates.fit([]), ["weak", "strong"]).values()} == {0}
    assert candidates.stepwise(["weak", "strong"], enter=0.01, leave=0.1).variables == ("strong", "weak")


def test_hosmer_lemeshow_by_hand():
    """Two groups of 100: 15 events where 10 are expected, and 40 where 50 are."""
    risks, outcome = np.repeat([0.1, 0.5], 100), np.repeat([1, 0, 1, 0], [15, 85, 40, 60])
    assert hosmer_lemeshow(risks, outcome, held_out=True) == pytest.approx((25 / 9 + 100 / 25, 2))
    assert hosmer_lemeshow(risks, outcome, 2).statistic == pytest.approx(2 * (25 / 9 + 100 / 25))
    assert np.isnan(hosmer_lemeshow(np.full(200, 0.3), outcome).p_value)
