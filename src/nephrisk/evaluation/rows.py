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


# Each model's risks for each of its targets, a number a person.
Predictions: TypeAlias = dict[str, dict[Target, Floats]]

_COLUMNS = {
    "metrics": "model outcome horizon group metric estimate lower upper se",
    "contrasts": "model reference outcome horizon group metric estimate lower upper se p_value",
    "observed": "outcome horizon events observed lower upper",
    "checks": "model outcome horizon group people events observed expected oe_ratio lower upper result",
    "calibration": "model outcome horizon first_tenth last_tenth people predicted observed lower upper",
    "smooth_calibration": "model outcome horizon predicted observed lower upper",
    "decision_curves": "model outcome horizon threshold net_benefit treat_all",
    "thresholds": "model outcome horizon threshold referred referred_share cases_caught "
    "sensitivity specificity ppv npv",
    "agreement": "model reference outcome horizon share_differing share_higher share_lower",
    "agreement_bins": "model reference outcome horizon model_from model_to reference_from reference_to people",
    "joint_risks": "model death_outcome horizon kidney_failure_threshold death_threshold past people share",
    "joint_risk_bins": "model death_outcome horizon kidney_failure_from kidney_failure_to death_from death_to people",
    "referred_mortality": "model death_outcome horizon kidney_failure_threshold death_risk_above people share",
    "risks_by_stage": "model outcome horizon stage albuminuria age people median q1 q3",
    "left_out": "reason people",
}
_COUNTS = {"people", "events", "referred", "cases_caught", "first_tenth", "last_tenth"}
_WORDS = {"model", "reference", "outcome", "death_outcome", "group", "metric", "result", "past", "reason", "note"}
_WORDS |= {"stage", "albuminuria", "age"}


class Rows:
    """An Evaluation's tables as they are filled. A cell that is not given is missing."""

    def __init__(self) -> None:
        self._rows: dict[str, list[Row]] = defaultdict(list)

    def add(self, table: str, key: Row, **cells: Any) -> None:
        self._rows[table].append({"note": "", **key, **cells})

    def frames(self) -> dict[str, pd.DataFrame]:
        frames = {}
        for table, names in _COLUMNS.items():
            columns = [*names.split(), "note"]
            kinds = {name: "Int64" if name in _COUNTS else str if name in _WORDS else float for name in columns}
            frames[table] = pd.DataFrame(self._rows[table], columns=columns).astype(kinds)
        return frames
