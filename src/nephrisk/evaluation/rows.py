"""The tables' columns, and the rows that fill them."""

from collections import defaultdict
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from nephrisk.arrays import Floats

Row: TypeAlias = dict[str, Any]


class Target(NamedTuple):
    """What a risk is of."""

    outcome: str
    horizon: float


# Each model's risks for each of its targets, a number a row.
Predictions: TypeAlias = dict[str, dict[Target, Floats]]

# `|` stands for `note`, after which come the counts and risks that a row's figures rest on.
_COLUMNS = {
    "metrics": "model outcome horizon group metric estimate lower upper se | people events observed",
    "contrasts": "model reference outcome horizon group metric estimate lower upper se p_value "
    "| people events observed",
    "observed": "outcome horizon events observed lower upper | people",
    "checks": "model outcome horizon group people events observed expected oe_ratio lower upper result | alpha",
    "calibration": "model outcome horizon first_tenth last_tenth people predicted observed lower upper | events",
    "smooth_calibration": "model outcome horizon predicted observed lower upper | people events",
    "decision_curves": "model outcome horizon threshold net_benefit treat_all "
    "| observed sensitivity false_positive_rate people events referred cases_caught",
    "thresholds": "model outcome horizon threshold referred referred_share cases_caught "
    "sensitivity specificity ppv npv | people events",
    "agreement": "model reference outcome horizon share_differing share_higher share_lower "
    "| people differing higher lower",
    "agreement_bins": "model reference outcome horizon model_from model_to reference_from reference_to people",
    "joint_risks": "model death_outcome horizon kidney_failure_threshold death_threshold past people share | total",
    "joint_risk_bins": "model death_outcome horizon kidney_failure_from kidney_failure_to death_from death_to people",
    "referred_mortality": "model death_outcome horizon kidney_failure_threshold death_risk_above people share | total",
    "risks_by_stage": "model outcome horizon stage albuminuria age people median q1 q3",
    "baseline": "characteristic level group people percent mean sd median q1 q3 test p_value | known differing fewest",
    "left_out": "reason people",
    "scored": "model people",
    "fairness": "model outcome horizon group threshold people referred_share sensitivity lower upper net_benefit "
    "treat_all | events referred cases_caught observed false_positive_rate",
    "observed_by_stage": "outcome horizon stage albuminuria age people events observed lower upper",
    "joint_bins_by_stage": "model death_outcome horizon stage albuminuria kidney_failure_from kidney_failure_to "
    "death_from death_to people",
    "event_rates": "outcome people events person_years rate lower upper",
}
_COLUMNS |= {"g4_calibration": _COLUMNS["calibration"], "left_out_observed": _COLUMNS["observed"]}
_COUNTS = {"people", "events", "referred", "cases_caught", "first_tenth", "last_tenth", "total", "known", "fewest"}
_WORDS = {"model", "reference", "outcome", "death_outcome", "group", "metric", "result", "past", "reason", "note"}
_WORDS |= {"stage", "albuminuria", "age", "characteristic", "level", "test"}


def frame_of(table: str, rows: list[Row]) -> pd.DataFrame:
    """A cell that is not given is missing."""
    figures, _, behind = _COLUMNS[table].partition("|")
    columns = [*figures.split(), "note", *behind.split()]
    types = {name: "Int64" if name in _COUNTS else str if name in _WORDS else float for name in columns}
    return pd.DataFrame([{"note": ""} | row for row in rows], columns=columns).astype(types)


class Rows:
    """An Evaluation's tables as they are filled."""

    def __init__(self) -> None:
        self._rows: dict[str, list[Row]] = defaultdict(list)

    def add(self, table: str, key: Row, **cells: Any) -> None:
        self._rows[table].append(key | cells)

    def frames(self) -> dict[str, pd.DataFrame]:
        return {table: frame_of(table, self._rows[table]) for table in _COLUMNS}
