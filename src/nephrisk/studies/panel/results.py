"""What a panel study finds. Every table is safe to publish as it stands.

`sample` is "training", "held out" or "external". `lower` and `upper` bound the 95% interval of `estimate`. A figure
that is hidden or can't be estimated is missing, and its row's `note` says why. Follow-up ends at the horizon.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from nephrisk.evaluation.results import Evaluation
from nephrisk.evaluation.rows import Row
from nephrisk.model import Model
from nephrisk.studies.panel.cuts import Cuts, Targets

TRAINING, HELD_OUT, EXTERNAL = "training", "held out", "external"

_ESTIMATE, _TEST = "estimate lower upper", "statistic degrees_of_freedom p_value"
_COLUMNS = {
    "samples": "sample people events hosmer_lemeshow_p",
    "left_out": "sample reason people",
    "selection": "step variable result bic_change aic bic hosmer_lemeshow_p bootstrap_share",
    "contributions": "variable per odds_ratio lower upper p_value new_information bootstrap_share",
    "formula": "variable floor low high center scale weight",
    "c_statistics": f"sample model people {_ESTIMATE} gain gain_lower gain_upper p_value",
    "roc": "sample model sensitivity specificity",
    "operating_characteristics": f"sample cut score measure {_ESTIMATE}",
    "tiers": f"sample tier people events predicted {_ESTIMATE}",
    "hazard_ratios": f"sample comparison {_ESTIMATE} p_value",
    "log_rank": f"sample {_TEST}",
    "kaplan_meier": "sample tier years risk at_risk",
    "acr_strata": f"sample group people events measure {_ESTIMATE} p_value",
    "secondary_outcomes": f"sample group people events measure {_ESTIMATE} p_value",
    "treatment": "score control_people control_events control_rate treated_people treated_events treated_rate "
    f"difference difference_lower difference_upper {_ESTIMATE} p_value",
    "interaction": f"effect {_TEST}",
    "change": "arm people median q1 q3 p_value",
    "change_and_events": f"change people treated_share events {_ESTIMATE} p_value "
    "adjusted_estimate adjusted_lower adjusted_upper",
}
_COUNTS = ("people", "events", "at_risk", "step", "degrees_of_freedom")


def frame(table: str, rows: Iterable[Row]) -> pd.DataFrame:
    columns = [*_COLUMNS[table].split(), "note"]
    found = pd.DataFrame(
        [{"note": ""} | {k: v for k, v in row.items() if v is not None} for row in rows], columns=columns
    )
    return found.astype({name: "Int64" for name in columns if name.endswith(_COUNTS)})


@dataclass(frozen=True, repr=False)
class Panel:
    """`model` is the result, and `variables` are what it chose, from the most informative."""

    model: Model
    variables: tuple[str, ...]
    labels: dict[str, str]  # of each column, variable and candidate, for readers
    cuts: Cuts | None  # None if no variable was chosen
    targets: Targets
    frames: dict[str, pd.DataFrame]
    evaluations: dict[str, Evaluation]  # by sample, for calibration
    failures: tuple[str, ...]
    missed_targets: tuple[str, ...]
    left_out: str  # a sentence, if anyone was left out of the cohort
    gaps: tuple[str, ...]  # what was not checked
    notices: tuple[str, ...]  # rules that were applied to the candidates
    censored: bool  # whether any training person's outcome is unknown at the horizon
    competing: bool  # whether anyone died without the event
    simulated: bool
    bootstraps: int
    control: str  # the control arm, if there are arms

    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables, by their files' stems. Those that don't apply are left out."""
        return {name: each for name, each in self.frames.items() if len(each)}

    def labeled(self, table: str) -> pd.DataFrame:
        """A table, with each `variable` as readers know it."""
        frame = self.frames[table]
        return frame.assign(variable=[self.labels.get(name, name) for name in frame["variable"]])

    def __repr__(self) -> str:
        return f"<Panel of {', '.join(self.variables) or 'no variables'}>"
