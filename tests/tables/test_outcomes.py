import numpy as np
import pandas as pd
import pytest

from nephrisk import InputError
from nephrisk.tables import read_outcome, read_table

# Kidney failure and then heart failure; the reverse; death with neither; neither; one unknown; late heart failure.
TABLE = read_table(
    pd.DataFrame(
        {
            "time_years": [1, 3, 2, 4, 1, 1],
            "status": [1, 1, 2, 0, 1, 0],
            "hf_time_years": [2, 0.5, 2, 3.5, None, 2],
            "hf": [1, 1, 0, 0, None, 1],
            "death_time_years": [4, 4, 2, 4, 4, 3],
            "death": [0, 1, 1, 0, 0, 0],
        }
    )
)


def test_death_competes_with_any_other_outcome():
    np.testing.assert_equal(read_outcome(TABLE, "hf").status, [1, 1, 2, 0, np.nan, 1])


def test_a_composite_is_the_first_of_its_parts():
    either = read_outcome(TABLE.subset(np.arange(5)), "kidney_failure_or_hf")
    np.testing.assert_equal([either.time, either.status], [[1, 0.5, 2, 3.5, np.nan], [1, 1, 2, 0, np.nan]])
    np.testing.assert_equal(read_outcome(TABLE, "kidney_failure_or_death").status, [1, 1, 1, 0, 1, 0])


def test_a_composite_is_followed_only_while_every_part_is():
    with pytest.raises(InputError, match=r"Follow-up for kidney_failure ends \(time_years\) before .* in row 6 "):
        read_outcome(TABLE, "kidney_failure_or_hf")
    # Lost to follow-up for heart failure a year before dying; followed to the death, to the nearest month.
    table = read_table(pd.DataFrame({"time_days": [730, 740], "status": 2, "hf_time_months": [12, 24], "hf": 0}))
    either = read_outcome(table, "kidney_failure_or_hf")
    assert (either.time[0], *either.status) == (1, 0, 2)


def outcome_of(**columns):
    found = read_outcome(read_table(pd.DataFrame(columns)), "hf")
    return found.time.tolist(), found.status.tolist()


@pytest.mark.parametrize(
    "deaths",
    [
        {"death_time_years": [1.5, 2.5, 3.5, 2.5, 4.5], "death": [1, 1, 1, 1, 0]},
        {"time_years": [1.5, 2.5, 3.5, 2.5, 4.5], "status": [2, 2, 2, 2, 0]},
    ],
)
def test_follow_up_ends_at_a_death_from_either_pair_of_columns(deaths):
    # Died before the recorded end; at it; after it; on the day of the event; not at all.
    found = outcome_of(hf_time_years=[2.5] * 5, hf=[0, 0, 0, 1, 0], **deaths)
    assert found == ([1.5, 2.5, 2.5, 2.5, 2.5], [2, 2, 0, 1, 0])
    with pytest.raises(InputError, match=r"hf comes after death .* in row 1 "):
        outcome_of(hf_time_years=[2.5] * 5, hf=[1, 0, 0, 1, 0], **deaths)


def test_rounding_neither_hides_a_death_nor_puts_an_event_after_it():
    found = outcome_of(hf_time_days=[350, 380, 380], hf=[0, 0, 1], death_time_months=[12] * 3, death=[1] * 3)
    assert found[1] == [2, 2, 1]
