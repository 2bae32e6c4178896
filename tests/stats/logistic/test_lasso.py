import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import lars_path
from support import TIED

from nephrisk.stats.logistic.lars import lars_order, standardized
from nephrisk.stats.logistic.lasso import PENALTIES, cross_validated_lasso, lasso_path


def test_the_lasso_matches_glmnet():
    d = pd.read_csv(TIED / "cohort.csv")
    x = np.column_stack([d.age, d.egfr, np.log(d.acr_mg_g), d.diabetes, d.cvd, d.id % 7])
    died, weights = (d.status == 2).to_numpy(), (1.0 + d.id % 3).to_numpy()
    found = cross_validated_lasso(x, died, weights, (d.id % 10).to_numpy())
    # glmnet 5.0: top <- glmnet(x, y, family = "binomial", weights = w)$lambda[1]
    # cv <- cv.glmnet(x, y, family = "binomial", weights = w, foldid = 1 + id %% 10, lambda = top * 10^(-(0:30) / 10),
    #                 control = list(thresh = 1e-16))
    # cv$lambda.min; min(cv$cvm); coef(cv, s = "lambda.min"); coef(cv, s = cv$lambda[6])
    best = [-5.72770670, 0.06817951, -0.01461279, 0.06854683, 0.01847066, 0.52995769, 0.02854399]
    sixth = [-3.80997008, 0.04288106, 0, 0, 0, 0.20935129, 0]
    assert [found.penalty, found.deviances.min()] == pytest.approx([0.003333828305, 1.203717118], rel=1e-7)
    assert [found.intercept, *found.coefficients] == pytest.approx(best, abs=1e-6)
    penalties = PENALTIES * found.penalty / PENALTIES[found.deviances.argmin()]
    assert lasso_path(x, died, weights, penalties)[5] == pytest.approx(sixth, rel=1e-6, abs=0)


def correlated(people, columns, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(people, columns)) + rng.normal(size=(people, 1))
    return x, x[:, :4] @ [1, -1, 0.5, 0.5] + rng.normal(size=people)


def plain_lars(x, y):
    """Equations 2.4 to 2.13 of Efron and others, solved afresh at each step."""
    z, residual = standardized(x, np.ones(len(x)))[0], y - y.mean()
    active = [int(np.abs(z.T @ residual).argmax())]
    while len(active) < min(x.shape[1], len(x) - 1):
        c = z.T @ residual
        direction = z[:, active] @ np.linalg.solve(z[:, active].T @ z[:, active], np.sign(c[active]))
        a, level = z.T @ direction, abs(c[active[0]])
        others = set(range(x.shape[1])) - set(active)
        steps = [((level - s * c[j]) / (1 - s * a[j]), j) for j in others for s in (1, -1)]
        step, entering = min(each for each in steps if each[0] > 0)
        residual = residual - step * direction
        active.append(entering)
    return active


@pytest.mark.parametrize(("people", "columns", "seed"), [(200, 30, 0), (60, 40, 1), (25, 60, 2)])
def test_the_order_is_that_of_the_plain_method_and_starts_as_scikit_learns(people, columns, seed):
    x, y = correlated(people, columns, seed)
    order = lars_order(x, y, np.ones(people))
    assert order == plain_lars(x, y)
    assert order[:6] == lars_path(standardized(x, np.ones(people))[0], y - y.mean(), max_iter=6)[1]


def test_weights_count_as_copies_and_redundant_columns_never_enter():
    x, y = correlated(80, 10, 3)
    counts = np.arange(80) % 3 + 1
    order = lars_order(np.column_stack([x, np.full(80, 0.1), 2 * x[:, 0]]), y, counts.astype(float))
    assert [0 if at == 11 else at for at in order] == plain_lars(x.repeat(counts, axis=0), y.repeat(counts))
