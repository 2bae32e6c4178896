"""What a Model says of itself: its id, its parent, the end of its data, and its failures."""

import numpy as np
import pandas as pd
import pytest

import nephrisk
from nephrisk.model import Failure, Input, Limit, Model, data_end, load_model
from nephrisk.stats.terms import Clip, Scale
from nephrisk.tables import read_table
from nephrisk.web.calculator import calculator_page

KFRE = load_model("kfre-uk")


def test_the_built_in_models_keep_their_ids():
    """Users' files name these as parents. One changes only if the Model's risks or scope do."""
    assert {name: each.id for name, each in nephrisk.models().items()} == {
        "kfre-original": "d974922fd7b0",
        "kfre-non-north-american": "0babc9c85483",
        "kfre-uk": "603d5ddd6f93",
        "kfre6-original": "04860d57d73c",
        "kfre6-non-north-american": "0dd141e1fe91",
        "kfre8-original": "be73ed687f42",
        "kfre8-non-north-american": "5f8b0f2458bb",
        "woodpecker": "ce39737cba73",
    }


def test_names_wording_and_tests_leave_the_id_alone(model):
    told = model.replace(
        name="other",
        parent=KFRE.id,
        population=model.population.replace(description="Anyone."),
        inputs=[each.replace(label="Something") for each in model.inputs],
        origin=KFRE.origin,
        testing=None,
        failures=[Failure(text="Too high.")],
    )
    assert told.id == model.id


def test_a_later_optional_field_leaves_the_id_alone_until_it_is_used():
    class LaterInput(Input):
        assay: str = ""

    class LaterModel(Model):
        inputs: tuple[LaterInput, ...]

    assert LaterModel(**KFRE.model_dump()).id == KFRE.id
    inputs = [each.model_dump() | {"assay": "new"} for each in KFRE.inputs]
    assert LaterModel(**KFRE.model_dump() | {"inputs": inputs}).id != KFRE.id


def test_the_last_digit_of_a_logarithm_leaves_the_id_alone():
    (part,) = KFRE.parts
    form = part.form.replace(intercepts=np.nextafter(part.form.intercepts, 0))
    assert KFRE.replace(parts=[part.replace(form=form)]).id == KFRE.id


def test_whatever_changes_a_risk_or_who_gets_one_changes_the_id(model):
    first, *others = model.parts
    members = [
        each.replace(threshold=each.threshold + 1) if each.kind == "forest" else each for each in first.form.members
    ]
    changed = [
        model,
        model.replace(parts=[first.replace(form=first.form.replace(members=members)), *others]),
        model.replace(horizons=(1, 2, 3, 4, 6)),
        model.replace(population=model.population.replace(limits=[Limit(input="age", ranges=[(40, None)])])),
        model.replace(population=model.population.replace(study="dynamic")),
        *(model.replace(terms=[*model.terms, kind(name="x", of="age")]) for kind in (Clip, Scale)),
    ]
    assert len({each.id for each in changed}) == len(changed)


def test_an_untested_model_shows_its_lineage_and_every_failure(cli, tmp_path):
    failures = [Failure(text=f"Doubt number {number}.") for number in range(3)]
    failures.append(Failure(text="Too few events.", outcome="kidney_failure"))
    failures.append(Failure(text="The risk of kidney failure is too high.", outcome="kidney_failure"))
    model = KFRE.replace(parent="0123456789ab", origin=KFRE.origin.replace(data_end="2021-03"), failures=failures)
    model.save(path := tmp_path / "model.nephrisk")
    described, page = cli("models", path).out, calculator_page(load_model(path))
    patient = cli("predict", "--model", path, "--age", 80, "--sex", "M", "--egfr", 30, "--acr", "9 mg/g").out
    for shown in (described, page):
        assert all(words in shown for words in (KFRE.id, "0123456789ab", "2021-03"))
    for shown in (described, page, patient):
        assert all(each.text in shown for each in failures)
        assert "Kidney failure: Too few events." in shown
        assert "Kidney failure: The risk" not in shown


def test_the_end_of_the_data_is_never_a_day():
    with pytest.raises(ValueError, match="data_end"):
        KFRE.origin.replace(data_end="2021-03-31")


def cohort(people=20, **changes):
    """Followed for kidney failure to 31 December 2016, and for death to 30 June 2017."""
    columns = {"id": range(people), "index_date": "2015-01-01", "time_years": 730 / 365.25, "status": 1}
    return pd.DataFrame(columns | {"death_time_years": 911 / 365.25, "death": 0} | changes)


def test_the_data_end_with_the_longest_follow_up():
    assert data_end(read_table(cohort())) == "2017-06"
    assert data_end(read_table(cohort()), ["kidney_failure"]) == "2016-12"
    assert data_end(read_table(cohort(index_date=["2015-01-01"] * 10 + [None] * 10))) == "2017-06"


@pytest.mark.parametrize(("late", "month"), [(5, "2017-06"), (6, "2020-06")])
def test_a_few_extreme_people_do_not_set_the_end(late, month):
    assert data_end(read_table(cohort(index_date=["2018-01-01"] * late + ["2015-01-01"] * (20 - late)))) == month


def test_a_landmark_table_ends_by_its_landmarks_and_counts_people():
    dates = [f"2019-01-{day:02}" for day in range(1, 9)] + ["2016-01-01"] * 12
    assert data_end(read_table(cohort(id=[0] * 8 + list(range(1, 13)), landmark_date=dates))) == "2018-06"


@pytest.mark.parametrize(
    "table", [cohort(5), cohort(index_date="soon"), cohort().drop(columns="index_date"), cohort()[["id", "index_date"]]]
)
def test_an_end_that_cannot_be_known_is_blank(table):
    assert data_end(read_table(table)) == ""
