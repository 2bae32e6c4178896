import numpy as np
import pandas as pd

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
    either = read_outcome(TABLE, "kidney_failure_or_hf")
    np.testing.assert_equal([either.time, either.status], [[1, 0.5, 2, 3.5, np.nan, 2], [1, 1, 2, 0, np.nan, 1]])
    np.testing.assert_equal(read_outcome(TABLE, "kidney_failure_or_death").status, [1, 1, 1, 0, 1, 0])
