import pytest


@pytest.fixture(scope="session")
def like_table_1():
    """Check a cohort of 10,000 or more against the Alberta column of the KDpredict paper's Table 1."""

    def check(cohort):
        quartiles = [0.25, 0.5, 0.75]
        assert list(cohort.age.quantile(quartiles)) == pytest.approx([69.3, 77.6, 84.4], abs=0.6)
        assert list(cohort.egfr.quantile(quartiles)) == pytest.approx([34.0, 38.8, 42.1], abs=0.4)
        assert list(cohort.acr_mg_g.quantile(quartiles)) == pytest.approx([11.9, 12.4, 66.6], rel=0.1)
        shares = {
            0.163: cohort.age < 65,
            0.23: cohort.age >= 85,
            0.462: cohort.sex == "male",
            0.137: cohort.egfr < 30,
            0.632: cohort.acr_mg_g < 30,
            0.154: cohort.acr_mg_g > 300,
            0.451: cohort.diabetes,
            0.468: cohort.cvd,
        }
        assert [people.mean() for people in shares.values()] == pytest.approx(list(shares), abs=0.015)
        assert 0.8 < 100 * (cohort.status == 1).sum() / cohort.time_years.sum() < 1.15
        assert 10 < 100 * cohort.death.sum() / cohort.death_time_years.sum() < 12

    return check
