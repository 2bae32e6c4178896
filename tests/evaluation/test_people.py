"""With each person repeated, every count and interval is what it was without repeats."""

import numpy as np
import pandas as pd
import pytest
from support import TIED

from nephrisk.clinical.variables import CONCEPTS
from nephrisk.disclosure import Disclosure, publish_evaluation
from nephrisk.evaluation.compare import compare
from nephrisk.evaluation.recalibration import _folds
from nephrisk.evaluation.rows import Target
from nephrisk.evaluation.subgroups import describe_people
from nephrisk.stats.follow_up import FollowUp
from nephrisk.tables import read_table

COHORT = pd.read_csv(TIED / "cohort.csv")[:600].assign(unit=np.repeat(["a", "b", "few", "Smith"], [300, 287, 11, 2]))
RISKS = {name: pd.read_csv(TIED / f"risks_{name}.csv")[:600] for name in ("linear", "splines")}


def repeated(times):
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(COHORT)), times))
    table, person = COHORT.iloc[rows].drop(columns="id"), 3 * rows if times > 1 else None
    outcomes = {
        "kidney_failure": FollowUp(table.time_years.to_numpy(), table.status.to_numpy(), person),
        "death": FollowUp(table.death_time_years.to_numpy(), table.death.to_numpy(), person),
    }
    people = describe_people(read_table(table), outcomes, {CONCEPTS["age"]: table.age.to_numpy()}, ["unit"], {})
    risks = {
        model: {Target(name, 5.0): own[f"{name}_5y"].to_numpy()[rows] for name in outcomes}
        for model, own in RISKS.items()
    }
    return people, risks


@pytest.fixture(scope="module")
def both():
    return compare(*repeated(1)), compare(*repeated(8))


def test_every_count_and_note_is_of_people(both):
    once, eight = (publish_evaluation(each, Disclosure(exact=True)).tables() for each in both)
    assert both[1].people == 600
    assert len(once) == 19
    for name, table in once.items():
        counts = [*table.select_dtypes("Int64"), *table.filter(["group", "note"])]
        pd.testing.assert_frame_equal(eight[name][counts], table[counts], obj=name)
    pd.testing.assert_frame_equal(eight["baseline"], once["baseline"])
    notes = eight["checks"].set_index("group").note
    assert notes["unit: few"].str.startswith("too few people").all()
    assert "unit: Smith" not in notes


def test_the_same_figures_are_hidden_and_the_intervals_are_as_wide(both):
    once, eight = (publish_evaluation(each, Disclosure()) for each in both)
    assert once.calibration.observed.isna().any()
    for name in ("metrics", "checks", "calibration", "thresholds"):
        pd.testing.assert_frame_equal(getattr(eight, name).isna(), getattr(once, name).isna())
    for name in ("observed", "checks"):
        widths = [getattr(each, name).eval("upper - lower") for each in both]
        np.testing.assert_allclose(*widths, rtol=0.08)


def test_a_person_is_in_one_fold():
    people, _ = repeated(8)
    varied = np.random.default_rng(1).random((1, len(people)))  # a person's rows have different risks
    folds = pd.Series(_folds(people, [varied[None]])).groupby(people.person)
    assert (folds.nunique() == 1).all()
    assert folds.first().value_counts().tolist() == [60] * 10
