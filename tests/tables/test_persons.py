import numpy as np
import pandas as pd
import pytest

from nephrisk import InputError
from nephrisk.tables import read_cohort

# The first has kidney failure in mid-2013, and dies a year later. The second is followed to 2016.
ROWS = pd.DataFrame(
    {
        "id": ["secret"] * 3 + ["b"] * 2,
        "landmark_date": ["2010-01-01", "2011-01-01", "2012-01-01", "2010-01-01", "2011-01-01"],
        "age": [70, 71, 72, 60, 61],
        "time_years": [3.5, 2.5, 1.5, 6, 5],
        "status": [1, 1, 1, 0, 0],
        "death_time_years": [4.5, 3.5, 2.5, 6, 5],
        "death": [1, 1, 1, 0, 0],
    }
)
IN_YEARS = ROWS.drop(columns="landmark_date").assign(landmark=[0, 1, 2, 0, 1])


def cut_at(table, years):
    for time, status in (("time_years", "status"), ("death_time_years", "death")):
        table = table.assign(**{time: table[time].clip(upper=years), status: table[status] * (table[time] <= years)})
    return table


def away(before, after):
    """The first leaves so many years `before` their third landmark, is back by then, and dies so many `after` it."""
    times = [2 - before, 1 - before, after, 6, 5]
    return ROWS.assign(time_years=times, status=[0, 0, 2, 0, 0], death_time_years=times, death=[0, 0, 1, 0, 0])


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        IN_YEARS,
        cut_at(ROWS, 2),
        cut_at(ROWS, 3.49),
        ROWS.assign(time_years=[1.8, 0.8, 0, 6, 5]),
        away(0.5, 1.5),
        away(0.02, 0.02),
    ],
    ids=[
        *["dates", "years", "cut short", "cut just before the event", "dialysis confirmed after the landmark"],
        *["left, and came back", "came back and died within weeks"],
    ],
)
def test_a_person_may_have_a_row_for_each_landmark(table):
    follow_up = read_cohort(table, ["age"]).outcomes["death"]
    assert (len(follow_up), follow_up.people()) == (5, 2)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (ROWS.drop(columns="landmark_date"), "id is not unique.* rows 1, 2, 3 and 2 more.*add landmark_date"),
        (ROWS.drop(columns="id"), "has landmark_date but no id"),
        (ROWS.assign(id=["a", "a", "a", None, None]), "id is blank in rows 4 and 5"),
        (IN_YEARS.assign(landmark=[0, 1, None, 0, 1]), "landmark is blank in row 3"),
        (IN_YEARS.assign(landmark=[0, 1, 2, 1, "1.0"]), "id and landmark together are not unique.* rows 4 and 5"),
        (
            ROWS.assign(landmark_date=["2010-01-01", "1 Jan 2010", *ROWS.landmark_date[2:]]),
            "duplicates in rows 1 and 2",
        ),
        (ROWS.assign(status=[1, 0, 1, 0, 0]), r"contradict each other \(time_years and status\) in row 2 "),
        (ROWS.assign(time_years=[1, 2.5, 1.5, 6, 5]), "contradict each other .* in row 1 "),
        (ROWS.assign(time_years=[2, 2, 2, 6, 5]), "contradict each other .* from its own landmark_date"),
        (
            ROWS.assign(death=[1, 1, 1, 0, 0], death_time_years=[4.5, 3.5, 3, 6, 5]),
            "death_time_years and death.* row 3 ",
        ),
        (ROWS.drop(columns=["death", "death_time_years"]).assign(status=[1, 1, 2, 0, 0]), "contradict .* in row 3 "),
        (ROWS.assign(time_years=[3.5, 2.5, 1.5, 0.5, 5], status=[1, 1, 1, 1, 0]), "contradict .* rows 4 and 5 "),
    ],
)
def test_rows_that_cannot_be_one_person_s_are_refused(table, message):
    with pytest.raises(InputError, match=message) as raised:
        read_cohort(table, ["age"])
    assert "secret" not in str(raised.value)


def test_one_person_s_many_rows_do_not_make_a_category():
    table = pd.DataFrame({"id": np.repeat(range(11), 6), "landmark": np.tile(range(6), 11), "status": 0})
    table = table.assign(time_years=7 - table.landmark, unit=np.where(table.id, "general", "Dr Smith"))
    with pytest.raises(InputError, match="category of fewer than 5 people in rows 1, 2, 3 and 3 more"):
        read_cohort(table, ["unit"])
