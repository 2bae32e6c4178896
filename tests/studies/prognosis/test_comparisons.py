"""The trained Model beside the best KFRE, a recalibrated one, and itself on the other eGFR equation."""

import numpy as np
import pytest

import nephrisk
from nephrisk import InputError
from nephrisk.report import Table
from nephrisk.report.examples import example_risks
from nephrisk.studies.prognosis.kfres import KFRES
from nephrisk.studies.prognosis.report import training_report


@pytest.fixture(scope="module")
def cohort():
    """Late kidney failures come sooner, so that the best KFRE differs between horizons."""
    table = nephrisk.simulate_cohort(2000, seed=1).drop(columns=["death", "death_time_years"])
    sooner = (table.status == 1) & table.time_years.between(2, 5)
    table["time_years"] = table.time_years.mask(sooner, table.time_years / 3)
    return table.assign(egfr_equation=2009, egfr_2021=table.egfr + table.index % 7)


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    (library := tmp_path_factory.mktemp("library") / "linear.toml").write_text('[[cox]]\nname = "linear"\n')
    return {"library": library, "splits": 1, "horizons": [2, 5], "jobs": 1}


@pytest.fixture(scope="module")
def training(cohort, options):
    return nephrisk.train(cohort, compare_equations=True, **options)


def ipas(evaluation, model):
    return evaluation.metrics.query("group == 'all' and metric == 'ipa' and model == @model").estimate.tolist()


def test_the_local_kfre_is_the_one_that_recalibrate_tests(cohort, training):
    expected = ipas(nephrisk.recalibrate(cohort, "kfre-original").evaluation, "kfre-original-recalibrated")
    assert ipas(training.assessment.against_kfre, "kfre-recalibrated") == pytest.approx(expected, abs=0.01)


@pytest.mark.slow
def test_the_threshold_table_has_each_horizon_s_own_best_kfre(training):
    by_horizon = np.array([ipas(training.assessment.against_kfre, name) for name in KFRES]).argmax(axis=0)
    assert by_horizon[0] != by_horizon[1]
    blocks = [block for each in training_report(training.fit, training.assessment).sections for block in each.blocks]
    (table,) = (each for each in blocks if isinstance(each, Table) and "at each threshold" in each.title)
    shown = table.frame.query("outcome == 'kidney_failure'").groupby("horizon").model.agg(set)
    assert shown.tolist() == [{"super learner", KFRES[best], "kfre-recalibrated"} for best in by_horizon]


@pytest.mark.slow
def test_the_other_equation_s_risks_are_those_of_training_on_it(cohort, options, training):
    other = nephrisk.train(cohort.assign(egfr=cohort.egfr_2021, egfr_equation=2021), **options)
    compared = training.assessment.equations
    assert ipas(compared, "CKD-EPI 2009") == ipas(training.assessment.out_of_sample, "super learner")
    assert ipas(compared, "CKD-EPI 2021") == pytest.approx(
        ipas(other.assessment.out_of_sample, "super learner"), abs=0.003
    )
    assert ipas(compared, "CKD-EPI 2021") != pytest.approx(ipas(compared, "CKD-EPI 2009"), abs=0.003)
    assert training.model.population.egfr_equation == "2009"


def test_comparing_equations_needs_both(cohort, options):
    with pytest.raises(InputError, match="needs everyone's eGFR by both equations"):
        nephrisk.train(cohort.drop(columns=["egfr_2021", "egfr_equation"]), compare_equations=True, **options)


def test_the_imagined_patients_are_the_paper_s():
    """Liu et al. give the original KFRE's risks for two of them: 10% at 5 years, and 18% at 2."""
    risks = example_risks(nephrisk.load_model("kfre-original")).risks["kidney_failure"]
    assert (risks[1, 0], risks[0, 1]) == pytest.approx((0.10, 0.18), abs=0.005)
    assert example_risks(nephrisk.load_model("kfre8-original")) is None
