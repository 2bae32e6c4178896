import numpy as np
import pandas as pd
import pytest
from support import TIED

from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.disclosure import Disclosure, publish_baseline
from nephrisk.evaluation.baseline import characteristics
from nephrisk.report.baseline import baseline_table

COHORT = pd.read_csv(TIED / "cohort.csv")
FAILED, AGE = (COHORT.status == 1).to_numpy(), COHORT.age.to_numpy()
GROUPS = {"Failed": FAILED, "Did not": ~FAILED}
BAND = Variable("band", "Band", "category", levels=("young", "old", "oldest"))


def test_the_tests_match_r():
    values = {
        CONCEPTS["age"]: AGE,
        Variable("ranked", "Ranked"): AGE,
        CONCEPTS["sex"]: (COHORT.sex == "male").to_numpy(float),
        BAND: np.digitize(AGE, [70, 80]).astype(float),
    }
    found = characteristics(values, GROUPS, ["ranked"])
    # y <- status == 1; t.test(age ~ y, var.equal = TRUE); wilcox.test(age ~ y); fisher.test(sex, y)
    # chisq.test(cut(age, c(0, 70, 80, 200), right = FALSE), y)
    expected = {
        "t": 7.39542708e-11,
        "Wilcoxon": 2.41826821e-07,
        "Fisher": 1.54099552e-02,
        "chi-squared": 1.25000858e-06,
    }
    assert found.dropna(subset="p_value").groupby("test").p_value.first().to_dict() == pytest.approx(
        expected, abs=0, rel=1e-8
    )
    rows, _ = baseline_table(found, "Baseline").layout()
    assert [cell.text for cell in rows[1].cells] == ["Age, years", "", "68.6 ± 15.3", "77.3 ± 11.3", "<0.001", "t"]


def test_a_small_count_is_hidden_with_whatever_would_give_it_away():
    band = np.digitize(AGE, [70]).astype(float)
    band[np.flatnonzero(FAILED)[:3]] = band[np.flatnonzero(~FAILED)[:50]] = 2
    found = characteristics({BAND: band, Variable("dose", "Dose"): 7.0 * (band == 2)}, GROUPS)
    assert found.query("level == 'oldest'").people.tolist() == [3, 50]
    published = publish_baseline(found, Disclosure())
    assert published.query("level == 'oldest'").people.tolist() == [pd.NA, 50]
    assert published.query("level == 'oldest'").percent.isna().tolist() == [True, False]
    # Three people's doses of 7 would be a mean times the group's size.
    assert published.query("characteristic == 'Dose'")["mean"].isna().tolist() == [True, False]
    assert found.p_value[2:].notna().all()
    assert published.p_value.isna().all()
