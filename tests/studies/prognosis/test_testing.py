from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nephrisk
from nephrisk import InputError
from nephrisk.report.accuracy import direction
from nephrisk.report.targets import Target
from nephrisk.studies.prognosis.results import Fit, LaterEntrants, SiteRisks
from nephrisk.studies.prognosis.testing import KFRES, assess, check_groups
from nephrisk.tables import read_cohort

PEOPLE = 4000


def true_risks(cohort):
    return {
        name: np.array([cohort.table.numbers(f"true_{name}_{years}y") for years in (2, 5)])
        for name in ("kidney_failure", "death")
    }


def fit_of(frame, predictors=("age", "sex", "egfr", "log_acr")):
    """As if training had found the truth. Only the Model's name and horizons are read."""
    cohort, model = read_cohort(frame, predictors), nephrisk.load_model("kfre-uk").replace(name="local")
    terms = pd.DataFrame({"outcome": [], "too_few": []})
    return Fit(model, cohort, pd.DataFrame(), true_risks(cohort), pd.DataFrame(), terms, None, None)


@pytest.fixture(scope="module")
def frame():
    return nephrisk.simulate_cohort(PEOPLE, seed=1).assign(region=np.tile(["north", "south"], PEOPLE // 2))


def test_the_kfres_are_compared_and_the_figures_stored(frame):
    assessment = assess(fit_of(frame), ["diabetes"])
    evaluation = assessment.out_of_sample
    assert assessment.against_kfre is evaluation
    assert evaluation.models == ("local", *KFRES, "kfre-recalibrated")
    assert (assessment.failures, assessment.gaps, assessment.kfre_note) == ((), (), "")
    assert {"stage: G4", "diabetes: yes"} <= set(evaluation.metrics.group)
    stored = assessment.tested_model(fit_of(frame)).testing.performance
    assert len(stored) == 16
    assert stored[0].estimate == evaluation.tables()["metrics"].estimate[0]


def test_one_person_outside_the_kfres_scope_shrinks_only_the_comparison(frame):
    assessment = assess(fit_of(frame.assign(egfr=frame.egfr.where(frame.index > 0, 65))))
    assert (assessment.out_of_sample.people, assessment.against_kfre.people) == (PEOPLE, PEOPLE - 1)
    assert "scores fewer than 5 more people" in assessment.kfre_note
    tables = assessment.tables()
    assert set(tables["kfre_metrics"].query("outcome == 'kidney_failure'").dropna(subset="estimate").metric) == {
        "brier",
        "ipa",
        "auc",
        "oe_ratio",
    }
    assert direction(assessment.against_kfre.published, Target("kidney_failure", 5.0), "local", "kfre-original") == 1


def test_without_its_inputs_there_is_no_kfre(frame):
    assessment = assess(fit_of(frame.drop(columns="acr_mg_g"), ["age"]))
    assert assessment.against_kfre is None
    assert "no comparison with the KFRE" in assessment.kfre_note


def test_a_risk_that_does_not_carry_between_sites_is_said_first(frame):
    fit = fit_of(frame)
    death = 1 - (1 - fit.out_of_sample["death"]) ** np.where(frame.region == "north", 2, 0.5)
    assessment = assess(replace(fit, sites=SiteRisks("region", fit.out_of_sample | {"death": death}, {})))
    (sentence,) = assessment.failures
    assert sentence.startswith("The risk of death from any cause does not carry from one site to the other.")
    assert "too high for region north" in sentence
    assert [(each.text, each.outcome) for each in assessment.model_failures] == [(sentence, "death")]
    # Two sites of a size add equal noise, so the interval is about √2 as wide as if the expected risk were exact.
    widths = [
        np.log(checks.upper / checks.lower)[(checks.group == "region: north") & (checks.model == "local")].iloc[-1]
        for checks in (assessment.sites.checks, assessment.out_of_sample.checks)
    ]
    assert 1.2 < widths[0] / widths[1] < 1.6


def test_sites_and_horizons_that_cannot_be_tested_are_named(frame):
    fit = fit_of(frame)
    risks = {name: np.where(frame.region == "north", np.nan, each) for name, each in fit.out_of_sample.items()}
    recent = fit.cohort.subset((frame.index_date >= "2016").to_numpy())
    later = LaterEntrants("2016-01-01", {}, recent, {name: each / 3 for name, each in true_risks(recent).items()})
    assessment = assess(replace(fit, sites=SiteRisks("region", risks, {"north": "no events"}), later=later))
    assert assessment.sites.people == PEOPLE // 2
    assert assessment.gaps[0] == "Site north was not predicted from the others: no events."
    assert "was not tested in later entrants at 5 years: too few people are followed" in assessment.gaps[1]
    assert assessment.failures[-1].startswith("Among those who entered from 2016-01-01")


def test_groups_can_be_refused_before_training(frame):
    with pytest.raises(InputError, match="no column clinic"):
        check_groups(fit_of(frame).cohort, ["clinic"])


def test_swapped_status_codes_are_the_first_failure(frame):
    swapped = frame.assign(status=frame.status.map({0: 0, 1: 2, 2: 1}))
    swapped = swapped.assign(death_time_years=swapped.time_years, death=swapped.status == 2)
    assert "Check that status 1 is kidney failure" in assess(fit_of(swapped)).failures[0]
