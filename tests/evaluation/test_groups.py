"""The tables by group, on people whose outcomes are all known, so that each figure is a plain count."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nephrisk
from nephrisk.report.coverage import unchecked_columns, what_was_checked, who_was_left_out


@pytest.fixture(scope="module")
def people():
    """Everyone is followed for 6 years, or to kidney failure at 1 or 4. The top tenth's risks are twice the truth."""
    cohort, random = nephrisk.simulate_cohort(3000, seed=2), np.random.default_rng(0)
    truth = random.uniform(0, 0.3, len(cohort))
    failed = random.random(len(cohort)) < truth
    risk = np.where(truth >= np.sort(truth)[2700], 2 * truth, truth)
    return cohort[["id", "age", "sex", "egfr", "acr_mg_g"]].assign(
        time_years=np.where(failed, random.choice([1, 4], len(cohort)), 6),
        status=failed * 1,
        kidney_failure_2y=risk / 2,
        kidney_failure_5y=risk,
        Ethnicity=random.choice(["a", "b"], len(cohort)),
        deprivation=random.integers(1, 6, len(cohort)),
        weight=random.integers(50, 120, len(cohort)),
        country="the same",
    )


@pytest.fixture(scope="module")
def tested(people):
    risks = people.filter(regex="^id|^kidney")
    return nephrisk.evaluate(people.drop(columns=risks.columns[1:]), risks=risks, exact=True)


def test_referral_sensitivity_and_net_benefit_in_a_group(people, tested):
    women = people.query("sex == 'female'")
    referred, case = women.kidney_failure_2y >= 0.1, women.time_years <= 2
    row = tested.fairness.query("group == 'sex: female' and horizon == 2").iloc[0]
    caught = (referred & case).sum()
    assert (row.referred_share, row.sensitivity) == pytest.approx((referred.mean(), caught / case.sum()))
    assert (row.lower, row.upper) == pytest.approx(stats.binomtest(caught, case.sum()).proportion_ci())
    assert row.net_benefit == pytest.approx((caught - (referred & ~case).sum() / 9) / len(women))
    assert row.treat_all == pytest.approx(case.mean() - (1 - case.mean()) / 9)


def test_counts_and_observed_risks_by_stage(people, tested):
    own = people.query("egfr < 30 and acr_mg_g < 30 and age >= 85")
    cell = tested.observed_by_stage.query("stage == 'G4' and albuminuria == 'A1' and age == '85 or over'")
    assert cell.people.tolist() == [len(own)] * 2
    assert cell.observed.tolist() == pytest.approx([(own.time_years <= 2).mean(), own.status.mean()])

    g4 = people.query("egfr < 30").sort_values("kidney_failure_2y")
    top, found = g4[len(g4) * 9 // 10 :], tested.g4_calibration.iloc[-1]
    assert tested.g4_calibration.people.sum() == len(g4)
    assert (found.predicted, found.observed) == pytest.approx(
        (top.kidney_failure_2y.mean(), (top.time_years <= 2).mean())
    )


def test_the_rate_of_events_has_poisson_limits(people, tested):
    rate, events, hundreds = tested.event_rates.iloc[0], people.status.sum(), people.time_years.sum() / 100
    assert rate.rate == pytest.approx(events / hundreds)
    assert stats.poisson.sf(events - 1, rate.lower * hundreds) == pytest.approx(0.025)
    assert stats.poisson.cdf(events, rate.upper * hundreds) == pytest.approx(0.025)


def test_highest_risks_that_are_wrong_fail_although_the_average_passes(people, tested):
    top = people.nlargest(300, "kidney_failure_5y")
    figures = f"{top.kidney_failure_5y.mean():.1%} predicted and {top.status.mean():.1%} observed"
    assert tested.checks.query("group == 'all' and horizon == 5").result.item() == "pass"
    assert tested.failures["risks"][-1].endswith(f"too high for risks in the top tenth (at 5 years, {figures}).")
    said = what_was_checked(tested.published, ["risks"]).text
    assert "by sex, age and stage." in said
    assert said.endswith(f"{figures}: too high.")


def test_columns_of_groups_that_were_not_checked_are_named(tested):
    assert tested.unchecked == ("Ethnicity", "deprivation")
    assert "not checked by Ethnicity or deprivation" in unchecked_columns(tested.published)[0]
    assert who_was_left_out(tested.published).text == "No one in the file."


@pytest.mark.slow
def test_cohorts_stand_side_by_side_whatever_each_lacks(people, tmp_path):
    mild = people.query("egfr >= 30").assign(qualifying_days=100, cancer=lambda t: t.index % 4 == 0)
    described = nephrisk.describe({"mild": mild, "all": people}, tmp_path, horizons=[5])
    counts = described.frames["baseline"].set_index(["characteristic", "level", "cohort"]).people
    assert counts["Cancer", "", "mild"] == mild.cancer.sum()
    assert pd.read_csv(tmp_path / "event_rates.csv").events[0] == 5 * round(mild.status.sum() / 5)
    g4 = 5 * round((len(people) - len(mild)) / 5)
    assert f'G4</td><td class="number">–</td><td class="number">{g4} (' in (tmp_path / "report.html").read_text()
