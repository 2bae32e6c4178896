"""Training on a cohort whose follow-up has a person index."""

import datetime
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import TIED

from nephrisk import InputError
from nephrisk.studies.prognosis.learning import Plan, Protocol, training_data_of
from nephrisk.studies.prognosis.training import fit
from nephrisk.tables import read_cohort

LINEAR, FOREST = '[[cox]]\nname = "linear"\n', '[[forest]]\nname = "forest"\ntrees = 10\nmin_leaf = 40\n'


@pytest.fixture
def table():
    return pd.read_csv(TIED / "cohort.csv")


@pytest.fixture
def plan(tmp_path):
    def make(library=LINEAR):
        (tmp_path / "library.toml").write_text(library)
        return Plan(np.array([2.0, 5]), tmp_path / "library.toml", Protocol(splits=5))

    return make


def cohort_of(table, indexed=True):
    cohort = read_cohort(table.assign(id=range(len(table))), ["age", "sex", "egfr", "acr_mg_g"])
    person = table.id.to_numpy() if indexed else None
    return replace(cohort, outcomes={name: replace(each, person=person) for name, each in cohort.outcomes.items()})


def repeated(table, times=8):
    return pd.concat([table] * times, ignore_index=True)


@pytest.mark.parametrize("library", [LINEAR, FOREST], ids=["cox", "forest"])
def test_repeating_everyone_narrows_no_interval_and_adds_no_people(table, plan, library):
    def widths(found):
        risks = found.model.predict(table)
        return np.array(
            [(risks[f"{key}_upper"] - risks[f"{key}_lower"]).mean() for key in ("kidney_failure_5y", "death_2y")]
        )

    once, eight = (fit(cohort_of(each), plan(library)) for each in (table, repeated(table)))
    if library == LINEAR:  # a forest alone has no intervals
        assert widths(eight) == pytest.approx(widths(once), rel=0.08)
        assert (widths(fit(cohort_of(repeated(table), indexed=False), plan(library))) < 0.7 * widths(once)).all()
    assert eight.events_per_term.equals(once.events_per_term)
    assert eight.selection.adjusted_brier.tolist() == pytest.approx(once.selection.adjusted_brier.tolist(), rel=0.01)
    assert eight.model.origin.people == len(table)


def test_the_order_of_the_rows_leaves_no_trace(table, plan):
    table["id"] //= 3
    shuffled = cohort_of(table).subset(np.random.default_rng(0).permutation(len(table)))
    assert fit(shuffled, plan(FOREST)).model.parts == fit(cohort_of(table), plan(FOREST)).model.parts


def test_a_few_people_with_many_rows_are_still_a_few(table, plan):
    with pytest.raises(InputError, match="at least 50 people"):
        fit(cohort_of(repeated(table[:49])), plan())
    table["index_date"] = "2015-01-01"
    odd = table[:4].assign(id=range(9000, 9004), age=109, egfr=55, index_date="2001-01-01")
    model = fit(cohort_of(pd.concat([table, repeated(odd, 100)], ignore_index=True)), plan()).model
    usual = fit(cohort_of(table), plan()).model
    assert (model.population, model.origin.period) == (usual.population, "entered 2015 to 2015")
    assert "109" not in model.inputs[0].model_dump_json()
    assert "110" not in model.inputs[0].model_dump_json()


def test_no_one_trains_the_model_that_tests_them_at_another_site_or_date(table, plan):
    table["site"], table["index_date"] = (
        np.where(table.id % 8, "A", "B"),
        np.where(table.id % 3, "2014-01-01", "2016-01-01"),
    )
    moved = table[(table.site == "A") & (table.id < 100)].assign(site="B", index_date="2017-01-01")
    found = fit(
        cohort_of(pd.concat([table, moved], ignore_index=True)),
        plan(),
        site="site",
        test_from=datetime.date(2015, 1, 1),
    )
    assert set(found.later.cohort.outcomes["death"].person) == set(table.id[table.id % 3 == 0])

    at_b = found.cohort.table.text("site") == "B"
    others = fit(cohort_of(table[(table.site == "A") & (table.id >= 100)]), plan()).model
    expected = others.score(found.cohort.table.subset(at_b)).risks["death"]
    assert found.sites.risks["death"][:, at_b] == pytest.approx(expected, abs=1e-5)


def test_checkpoints_and_workers_know_who_is_who(table, plan):
    data = training_data_of(cohort_of(table.assign(id=table.id // 2)), plan())
    assert data.fingerprint() != training_data_of(cohort_of(table), plan()).fingerprint()
    assert data.fingerprint() == pickle.loads(pickle.dumps(data)).fingerprint()
