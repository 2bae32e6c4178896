import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nephrisk.errors import InputError
from nephrisk.tables import read_cohort, read_outcome, read_table
from nephrisk.tables.outcomes import outcome_columns

# Censored; kidney failure, then death; death; kidney failure on the day of entry.
PEOPLE = pd.DataFrame(
    {
        "id": ["a", "b", "c", "d"],
        "age": [70, 60, 80, 18],
        "sex": ["f", "m", "m", "f"],
        "egfr": [30, 20, 40, 16],
        "acr_mg_g": [10, 500, 30, 900],
        "time_years": [5, 1.25, 2.5, 0],
        "status": [0, 1, 2, 1],
        "death_time_years": [5, 3, 2.5, 4],
        "death": [0, 1, 1, 0],
    }
)
FOUR = ["age", "sex", "egfr", "log_acr"]
NO_DEATH = PEOPLE.drop(columns=["death", "death_time_years"])


def test_outcomes():
    frame = PEOPLE.assign(stroke_time_months=[6, 12, None, 3], stroke=["yes", "no", "no", None])
    table = read_table(frame)
    outcomes = {name: read_outcome(table, name) for name in outcome_columns(table)}
    assert list(outcomes) == ["kidney_failure", "death_before_kidney_failure", "death", "stroke"]
    assert [list(outcome.status) for outcome in outcomes.values()][:3] == [[0, 1, 2, 1], [0, 2, 1, 2], [0, 1, 1, 0]]
    assert_allclose(outcomes["stroke"].time, [0.5, 1, np.nan, np.nan])
    assert_allclose(outcomes["stroke"].status, [1, 0, np.nan, np.nan])
    assert outcomes["stroke"].columns == ("stroke_time_months", "stroke")


def test_status_in_words():
    frame = PEOPLE.assign(status=["Censored", "kidney_failure", "Death", "ESKD"])
    assert list(read_outcome(read_table(frame), "kidney_failure").status) == [0, 1, 2, 1]


def test_death_before_kidney_failure_is_never_given_for_death():
    assert list(read_cohort(NO_DEATH, FOUR).outcomes) == ["kidney_failure", "death_before_kidney_failure"]
    with pytest.raises(InputError, match=r"needs death_time_years \(or .*\) and death"):
        read_outcome(read_table(NO_DEATH), "death")


def test_rounding_between_units_is_no_contradiction():
    frame = PEOPLE.drop(columns="time_years").assign(time_days=[1826, 457, 914, 0])
    assert_allclose(read_cohort(frame, FOUR).outcomes["kidney_failure"].time[2], 914 / 365.25)
    with pytest.raises(InputError, match="contradict"):
        read_cohort(frame.assign(time_days=[1826, 457, 800, 0]), FOUR)


def test_a_subset_without_censoring_is_not_taken_as_coded_from_1():
    assert list(read_outcome(read_table(PEOPLE).subset([1, 2]), "kidney_failure").status) == [1, 2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time_years": [5, -1, 2.5, 0]}, "time_years is negative in row 2"),
        ({"time_years": [1826, 457, 914, 0]}, "time_years is over 50 years in rows 1, 2 and 3"),
        ({"time_months": [60, 15, 40, 0]}, "time_years and time_months disagree in row 3"),
        ({"status": [0, 9, 2, 1]}, "status has an unknown code in row 2"),
        ({"status": [1, 2, 3, 2]}, "status seems to be coded from 1"),
        ({"status": [1, 2, 1, 2]}, "status seems to be coded from 1"),
        ({"death": [1, 2, 2, 1]}, "death seems to be coded from 1"),
        ({"death_time_years": [5, 1, 2.5, 4]}, "death comes before the first event .* in row 2"),
        ({"death": [0, 1, 0, 0]}, "but death is 0 in row 3"),
        ({"death_time_years": [5, 3, 2.75, 4]}, "later than time_years in row 3"),
        ({"death": [1, 1, 1, 0]}, r"status is 0 \(censored\) but death is 1 .* in row 1"),
        ({"id": ["secret", "b", "secret ", "d"]}, "duplicates in rows 1 and 3"),
        ({"age": [70, 17.9, 80, 18]}, "age is under 18 in row 2"),
        ({"egfr": [30, 0, "secret", 16]}, r"not a number in row 3; egfr is impossible .* in row 2"),
        ({"egfr": None}, r"Every row .* \(egfr over 90%\)"),
    ],
)
def test_impossible_data_is_refused(changes, message):
    with pytest.raises(InputError, match=message) as raised:
        read_cohort(PEOPLE.assign(**changes), FOUR)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("name", ["ID", "status", "Time Years", "death", "stroke", "stroke_time_days"])
def test_an_outcome_is_no_predictor(name):
    with pytest.raises(InputError, match="can't be a predictor"):
        read_cohort(PEOPLE.assign(stroke=0, stroke_time_days=1), ["age", name])


def test_rows_with_a_missing_value_are_left_out_and_counted(caplog):
    frame = PEOPLE.assign(age=[70, None, 80, "NA"], death=[0, None, 1, 0], simulated="yes")
    cohort = read_cohort(frame, FOUR)
    assert (len(cohort), cohort.simulated) == (2, True)
    assert cohort.left_out == {"age": 2, "death": 1}
    assert "Left out about 50% of the rows" in caplog.text
    assert list(cohort.values) == ["age", "sex", "egfr", "acr_mg_g"]
    last = cohort.subset(np.array([False, True]))
    assert (last.table.ids()[0], last.values["age"][0], last.outcomes["death"].time[0]) == ("c", 80, 2.5)


def test_levels_are_those_of_the_people_kept():
    frame = pd.DataFrame({"site": ["a", "b", "c"] * 5, "time_years": [None, 1, 1] * 5, "status": 0})
    cohort = read_cohort(frame, ["site"])
    assert (cohort.variables[0].levels, list(cohort.values["site"][:2])) == (("b", "c"), [0, 1])


def test_the_equation_is_recorded_when_known():
    creatinine = PEOPLE.drop(columns="egfr").assign(creatinine_mg_dl=2)
    assert read_cohort(PEOPLE, FOUR).egfr_equation is None
    assert read_cohort(PEOPLE.assign(egfr_equation=2021), FOUR).egfr_equation == "2021"
    assert read_cohort(creatinine, FOUR).egfr_equation == "2009"
    assert read_cohort(creatinine.assign(egfr_equation=2021), FOUR).egfr_equation == "2021"
