"""A worklist as one HTML file that asks the network for nothing."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nephrisk.model import outcome_label
from nephrisk.model.parts import risk_column
from nephrisk.model.prediction import failure_warnings
from nephrisk.records.history import as_day
from nephrisk.web.pages import one_file
from nephrisk.web.worklist.view import CHART_DAYS, Chart, View
from nephrisk.words import capital, years

MOST_SHOWN = 100_000
MOST_FILTER_CHOICES = 500


def notices(view: View) -> list[str]:
    """What a reader must know before they act on any row."""
    found = ["SIMULATED records: these are not real patients."] if view.simulated else []
    if view.model.origin.simulated:
        found.append("The model was trained on SIMULATED data, and is not for real patients.")
    found += failure_warnings(view.model)
    if len(view.table) > MOST_SHOWN:
        found.append(f"Only the first {MOST_SHOWN:,} of {len(view.table):,} patients are here. worklist.csv has all.")
    return [*found, *view.cautions]


def worklist_page(view: View) -> str:
    table, model = view.table.head(MOST_SHOWN), view.model
    data = {
        "day": as_day(view.as_of),
        "chartDays": CHART_DAYS * view.chart_years / 5,
        "chartSpan": years(view.chart_years),
        "table": {name: _column(column) for name, column in table.items()},
        "actions": {name: action._asdict() for name, action in view.actions.items()},
        "order": list(view.actions),
        "columns": [field._asdict() for field in view.columns],
        "details": [field._asdict() for field in view.details],
        "flags": {name: words for name, (words, _) in view.flags.items() if name in table},
        "outcomes": [capital(outcome_label(outcome)) for outcome in model.outcomes],
        "risks": [[years(at), [risk_column(outcome, at) for outcome in model.outcomes]] for at in model.horizons],
        "charts": [_chart(chart, table["id"].to_numpy()) for chart in view.charts],
    }
    return one_file(
        __package__,
        ("table.js", "chart.js", "page.js"),
        view=view,
        notices=notices(view),
        filters=[field for field in view.filters if table[field.name].nunique() <= MOST_FILTER_CHOICES],
        flags=[flag for name, flag in view.flags.items() if name in table],
        compared="previous_action" in table,
        data=data,
    )


def _column(column: "pd.Series[Any]") -> dict[str, Any]:
    """Numbers and dates as packed arrays, and text as codes, since 50,000 rows of JSON would be slow to open."""
    if str(column.name).endswith("_date"):
        column = column.astype("int32[pyarrow]")
    if pd.api.types.is_numeric_dtype(column):
        return {"numbers": _packed(column.to_numpy("<f4", na_value=np.nan))}
    codes, texts = pd.factorize(column.fillna(""))
    return {"numbers": _packed(codes.astype("<f4")), "texts": texts.tolist()}


def _chart(chart: Chart, ids: NDArray[Any]) -> dict[str, Any]:
    results = chart.results.only(ids)
    ends = _packed(results.counts.cumsum().astype("<u4"))
    return chart._asdict() | {"results": _packed(results.points), "ends": ends}


def _packed(array: NDArray[Any]) -> str:
    return b64encode(array.tobytes()).decode()
