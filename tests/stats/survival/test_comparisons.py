import numpy as np
import pandas as pd
import pytest
from support import TIED

from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.survival.comparisons import cox_regression, log_rank

COHORT = pd.read_csv(TIED / "cohort.csv")
FOLLOW_UP = FollowUp.checked(COHORT.time_years, COHORT.status)


def test_hazard_ratios_match_survival():
    male = COHORT.sex == "male"
    fit = cox_regression(FOLLOW_UP, male * COHORT.egfr, male, COHORT.egfr)
    # f <- coxph(Surv(time_years, status == 1) ~ I(male * egfr) + male + egfr); summary(f)
    # b <- coef(f)[1:2]; b %*% solve(vcov(f)[1:2, 1:2], b)
    assert fit.ratio(0) == pytest.approx((1.0436577026, 0.9877934200, 1.1026813685))
    assert fit.ratio(1) == pytest.approx((0.4476927476, 0.0702057360, 2.8548777869))
    assert (fit.wald(0).p_value, fit.wald(0, 1).statistic) == pytest.approx((0.1279082227, 8.618777918))


def test_the_log_rank_test_matches_survival():
    # survdiff(Surv(time_years, status == 1) ~ cut(egfr, c(0, 30, 40, 99), right = FALSE))
    assert log_rank(FOLLOW_UP, np.digitize(COHORT.egfr, [30, 40])) == pytest.approx((39.58217386, 2))
