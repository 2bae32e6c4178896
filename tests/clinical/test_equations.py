import csv
import json
from functools import partial

import numpy as np
import pytest

from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G, acr_from_pcr
from nephrisk.clinical.egfr import CREATININE_UMOL_L_PER_MG_DL, ckd_epi
from nephrisk.clinical.stages import ALBUMINURIA_CATEGORIES, STAGES, albuminuria_category, stage


@pytest.mark.parametrize(
    ("creatinine", "male", "equation", "expected"),
    [
        # At kappa, the creatinine term is 1. At twice and half kappa, it is a power of 2.
        (0.9, 1, "2009", 141 * 0.993**60),
        (1.8, 1, "2009", 141 * 2**-1.209 * 0.993**60),
        (0.45, 1, "2009", 141 * 2**0.411 * 0.993**60),
        (0.35, 0, "2009", 141 * 2**0.329 * 0.993**60 * 1.018),
        (1.4, 0, "2021", 142 * 2**-1.2 * 0.9938**60 * 1.012),
        (0.35, 0, "2021", 142 * 2**0.241 * 0.9938**60 * 1.012),
        (0.45, 1, "2021", 142 * 2**0.302 * 0.9938**60),
    ],
)
def test_egfr_by_hand(creatinine, male, equation, expected):
    assert ckd_epi(creatinine, 60, male, equation) == pytest.approx(expected, rel=1e-12)


def test_egfr_is_missing_if_any_input_is():
    assert np.isnan(ckd_epi([np.nan, 1, 0.9], [60, np.nan, 60], [1, 1, np.nan])).all()


def test_acr_from_pcr_by_hand():
    at_500 = np.exp(5.392)
    at_50 = at_500 * 0.1**1.5793
    expected = [0, at_50 * 0.5**0.3072, at_50, at_500, at_500 * 2**1.1266]
    np.testing.assert_allclose(acr_from_pcr([0, 25, 50, 500, 1000]), expected, rtol=1e-12)


def test_dipstick_grades():
    assert [round(acr, 1) for acr in DIPSTICK_ACR_MG_G.values()] == [11.9, 25.2, 66.6, 337.4, 1228.7, 1228.7]


def test_a_stage_includes_its_lower_bound():
    stages = stage(np.array([14.99, 15, 29.99, 30, 44.99, 45, 59.99, 60, 89.99, 90]))
    assert [STAGES[n] for n in stages] == ["G5", "G4", "G4", "G3b", "G3b", "G3a", "G3a", "G2", "G2", "G1"]


def test_a2_includes_both_bounds():
    categories = albuminuria_category(np.array([29.99, 30, 300, 300.01]))
    assert [ALBUMINURIA_CATEGORIES[n] for n in categories] == ["A1", "A2", "A2", "A3"]


def egfr(equation, age, sex, creatinine_mg_dl=None, creatinine_umol_l=None):
    return ckd_epi(creatinine_mg_dl or creatinine_umol_l / CREATININE_UMOL_L_PER_MG_DL, age, sex == "male", equation)


PUBLISHED = {
    "ckd_epi_2009_no_race": partial(egfr, "2009"),
    "ckd_epi_2021": partial(egfr, "2021"),
    "sumida_pcr_crude": acr_from_pcr,
    "sumida_dipstick_crude": lambda dipstick: DIPSTICK_ACR_MG_G[dipstick],
}


@pytest.mark.parametrize("equation", PUBLISHED)
def test_reference_cases(shared, equation):
    with (shared / "facts" / "equation_cases.csv").open(encoding="utf-8") as file:
        cases = [case for case in csv.DictReader(file) if case["equation"] == equation]
    assert len(cases) >= 5
    for case in cases:
        assert PUBLISHED[equation](**json.loads(case["inputs"])) == pytest.approx(float(case["expected"]), rel=1e-8)
