import numpy as np
import pandas as pd
import pytest

import nephrisk

PERSONS = pd.DataFrame(
    {"id": [7, 8, 9], "sex": ["female", "male", "male"], "time_years": [2.5, 1, 4], "status": [2, 1, 0]}
)
MEASUREMENTS = pd.DataFrame(
    [(7, 2.001, "bili", 9), (7, 0, "bili", 4), (7, 1, "bili", 1), (7, 1, "bili", 3), (9, 1.5, "Edema", 1)],
    columns=["id", "time_years", "name", "value"],
)


def test_a_case_worked_by_hand():
    # At 1 and 2 years, bilirubin's values 4 and 2 have weights 1/2 and 1: sum(w dt^2) is 1/3, and sum(w dt dy) is -2/3.
    expected = {
        "id": [7, 7, 7, 8, 9, 9, 9],
        "landmark": [0.0, 1, 2, 0, 0, 1, 2],
        "sex": ["female"] * 3 + ["male"] * 4,
        "time_years": [2.5, 1.5, 0.5, 1, 4, 3, 2],
        "status": [2, 2, 2, 1, 0, 0, 0],
        "Edema": [np.nan] * 6 + [1],
        "Edema_mean": [np.nan] * 6 + [1],
        "Edema_slope": [np.nan] * 6 + [0],
        "bili": [4, 2, 2] + [np.nan] * 4,
        "bili_mean": [4, 8 / 3, 8 / 3] + [np.nan] * 4,
        "bili_slope": [0, -0.5, -0.5] + [np.nan] * 4,
    }
    pd.testing.assert_frame_equal(nephrisk.landmarks(PERSONS, MEASUREMENTS, range(3)), pd.DataFrame(expected))


def test_a_frames_other_columns_keep_their_values_and_types():
    own = {
        "Site Code": ["007", "7", "08"],
        "stage": pd.Categorical(["3", "1", "2"], ["3", "2", "1"], ordered=True),
        "entered": pd.to_datetime(["2020-01-01", "2020-02-01", None]),
    }
    persons = PERSONS.assign(**own).set_axis([5, 3, 1])
    rows = nephrisk.landmarks(persons, MEASUREMENTS, [1])
    pd.testing.assert_frame_equal(rows[list(own)], persons.loc[[5, 1], list(own)].reset_index(drop=True))


def test_files_give_what_frames_do(tmp_path):
    persons = PERSONS.assign(age=[50.5, 60, 70], death_time_years=[2.5, 3, 4])
    persons.to_csv(tmp_path / "persons.csv", index=False, sep=";", decimal=",")
    MEASUREMENTS.to_csv(tmp_path / "measurements.csv", index=False)
    rows = nephrisk.landmarks(tmp_path / "persons.csv", tmp_path / "measurements.csv", [1])
    pd.testing.assert_frame_equal(rows, nephrisk.landmarks(persons, MEASUREMENTS, [1]).astype({"id": str}))
    assert list(rows["death_time_years"]) == [1.5, 3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"persons": PERSONS.assign(id=7)}, "id is repeated in rows"),
        ({"persons": PERSONS.assign(status=0.5)}, "status is not 0, 1, 2"),
        ({"persons": PERSONS.assign(time_years=np.nan)}, "time_years is missing"),
        ({"persons": PERSONS.assign(bili_mean=1)}, "Two columns would be named bili_mean"),
        ({"measurements": MEASUREMENTS.assign(id=6)}, "not among the persons"),
        ({"measurements": MEASUREMENTS.assign(value="high")}, "value is not a number"),
        ({"measurements": MEASUREMENTS.drop(columns="name")}, "no column name"),
        ({"times": [4]}, "Nobody is followed"),
        ({"times": ["soon"]}, "numbers of years"),
        ({"times": pd.to_timedelta([1], "D")}, "numbers of years"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(nephrisk.InputError, match=message):
        nephrisk.landmarks(**{"persons": PERSONS, "measurements": MEASUREMENTS, "times": [1]} | changes)
