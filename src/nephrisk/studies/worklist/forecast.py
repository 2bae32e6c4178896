"""The kidney failures to expect among the patients who have a risk."""

import math

import numpy as np
import pandas as pd

from nephrisk.model import Model
from nephrisk.model.parts import risk_column
from nephrisk.stats.intervals import Z_95

YEARS = (1, 2, 5)


def forecast(table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """A row for each of YEARS that the Model predicts: `people`, `expected`, and a 95% prediction interval.

    The expected number is the sum of the risks p. Its squared relative error is that of chance,
    sum p(1 - p) / (sum p)², plus that of the Model's observed over expected when it was tested, if it was.
    The interval also reaches as far around the number that this ratio implies.
    """
    found = []
    for horizon in YEARS:
        if (name := risk_column("kidney_failure", horizon)) in table:
            risks = table[name].dropna().to_numpy()
            expected, (ratio, calibration) = risks.sum(), _calibration(model, horizon)
            chance = np.sqrt((risks * (1 - risks)).sum()) / expected if expected else 0.0
            # The square root keeps the interval honest for a few events, where a logarithm would never reach 0.
            spread = Z_95 * math.hypot(chance, calibration or 0) / 2
            lower = expected * min(ratio, 1) * max(1 - spread, 0) ** 2
            upper = expected * max(ratio, 1) * (1 + spread) ** 2
            found.append((horizon, len(risks), expected, math.floor(lower), math.ceil(upper), calibration is not None))
    return pd.DataFrame(found, columns=["horizon", "people", "expected", "lower", "upper", "with_model_error"])


def _calibration(model: Model, horizon: float) -> tuple[float, float | None]:
    """Observed over expected, and the standard error of its logarithm, at the nearest horizon that was tested."""
    if not (model.testing and (errors := model.testing.calibration_errors("kidney_failure"))):
        return 1.0, None
    nearest = min(errors, key=lambda tested: abs(tested - horizon))
    figures = {(each.outcome, each.horizon, each.metric): each.estimate for each in model.testing.performance}
    return figures["kidney_failure", nearest, "oe_ratio"], errors[nearest]
