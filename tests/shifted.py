"""A cohort whose hazards change on one day, and the Models that were true before it.

Kidney failure's yearly hazard is exp(-3 + x) and death's is exp(-2 + x / 2). Kidney failure doesn't hasten death.
"""

import numpy as np
import pandas as pd

from nephrisk.model import Input, Model, Origin, Outcome, Part, Population
from nephrisk.stats.forms import CoxForm

SHIFT = pd.Timestamp("2020-01-01")
HORIZONS = (1, 2, 5)


def _cox(*causes):
    hazards = np.exp([level for level, _ in causes])[:, None, None] * np.ones((1, 1, 5))
    slopes = [[slope] for _, slope in causes]
    return CoxForm(terms=("x",), coefficients=slopes, centers=(0,), hazards=hazards, horizon_steps=HORIZONS)


TRUE = Model(
    name="true",
    population=Population(description="Anyone."),
    inputs=(Input(name="x", label="X", possible=(-10, 10)),),
    horizons=HORIZONS,
    parts=(
        Part(outcomes=("kidney_failure",), form=_cox((-3, 1), (-2, 0.5))),
        Part(outcomes=("death",), form=_cox((-2, 0.5))),
    ),
    outcomes={"kidney_failure": Outcome(), "death": Outcome()},
    origin=Origin(study="published", data_end="2019-12"),
)


def true_risks(x, years, kidney=1.0, death=1.0):
    """Of kidney failure and of death, under hazards that are multiplied throughout."""
    first, second = kidney * np.exp(-3 + x), death * np.exp(-2 + x / 2)
    return first / (first + second) * -np.expm1(-(first + second) * years), -np.expm1(-second * years)


def draw(people, kidney=1.0, death=1.0, last_day="2020-12-31", seed=0):
    """People enter from 2014 to 2020. Neither the factors nor the last day changes anything before them."""
    rng = np.random.default_rng(seed)
    x, index = rng.normal(size=people), SHIFT + pd.to_timedelta(rng.integers(-2191, 366, people), "D")
    before, left = np.maximum((SHIFT - index).days, 0), (pd.Timestamp(last_day) - index).days.to_numpy()

    def day(rate, factor):
        days = rng.standard_exponential(people) / rate * 365.25
        return np.ceil(np.where(days > before, before + (days - before) / factor, days))

    fails, dies = day(np.exp(-3 + x), kidney), day(np.exp(-2 + x / 2), death)
    last = np.minimum(dies, left)
    table = pd.DataFrame({"id": np.arange(people), "x": x, "index_date": index}).assign(
        time_years=np.minimum(fails, last) / 365.25,
        status=np.select([fails <= last, dies <= left], [1, 2], 0),
        death_time_years=last / 365.25,
        death=(dies <= left).astype(int),
    )
    return table[left >= 0]
