"""Every public function on arrays has the same guard."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nephrisk
from nephrisk import InputError

DAYS, STATUS = np.array([100, 200, 300, 400, 500]), [1, 0, 1, 1, 0]
SPANS = pd.Series(pd.to_timedelta(DAYS, unit="D"))
FUNCTIONS = {
    "incidence": lambda time, status, at=(365,): nephrisk.aalen_johansen(time, status, at),
    "survival": lambda time, status, at=(365,): nephrisk.kaplan_meier(time, status, at),
    "brier": lambda time, status, at=(365,): nephrisk.brier_score(time, status, np.full(5, 0.3), at),
}


@pytest.mark.parametrize(
    ("name", "expected"), [("incidence", 7 / 15), ("survival", 4 / 5 * 2 / 3), ("brier", (7 * 0.49 + 8 * 0.09) / 15)]
)
def test_days_are_numbers_and_durations_are_not(name, expected, caplog):
    function = FUNCTIONS[name]
    assert function(SPANS.dt.days, STATUS) == pytest.approx([expected])
    dates = SPANS + pd.Timestamp("2020-01-01")
    objects = np.array(list(SPANS.to_numpy()), dtype=object)
    for time in (SPANS, list(SPANS), objects, pl.from_pandas(SPANS), dates, dates.dt.tz_localize("UTC")):
        with pytest.raises(InputError, match="Times must be numbers"):
            function(time, STATUS)
    for at in ([np.timedelta64(365, "D")], [np.nan]):
        with pytest.raises(InputError, match=r"Horizons|`at`"):
            function(DAYS, STATUS, at)
    with pytest.raises(InputError, match="missing"):
        function(np.ma.masked_equal(DAYS, 200), STATUS)
    with pytest.raises(InputError, match="Give the time first"):
        function(STATUS, DAYS // 10)
    assert not caplog.text
    function(DAYS, np.add(STATUS, 1))
    assert "coded from 1" in caplog.text


@pytest.mark.parametrize("estimator", ["CauseSpecificCox", "CompetingRisksForest", "SuperLearner"])
def test_estimators_refuse_durations(estimator):
    y = pd.DataFrame({"time": SPANS, "status": STATUS})
    for given in (y, pl.from_pandas(y), y.to_records(index=False), np.column_stack([SPANS, STATUS])):
        with pytest.raises(InputError, match="Times must be numbers"):
            getattr(nephrisk, estimator)().fit(DAYS[:, None], given)
