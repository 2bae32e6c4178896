"""How a trained Model tests: out of sample, against the KFREs, at other sites and on later entrants."""

from dataclasses import dataclass

import pandas as pd

from nephrisk.evaluation.results import Evaluation
from nephrisk.model import Testing


@dataclass(frozen=True)
class Assessment:
    """In each Evaluation the trained Model comes first, under its name."""

    # On the whole cohort. It includes the KFREs if they give everyone a risk.
    out_of_sample: Evaluation
    # The Model and the KFREs on the same people: `out_of_sample` itself, unless the KFREs leave some out. Then show
    # only its metrics, contrasts, curves and agreement: its counts would give away small differences.
    against_kfre: Evaluation | None
    # Why there is no comparison, or whom it leaves out. Empty if it is of everyone.
    kfre_note: str
    # Each site predicted from the others. Its groups are the sites.
    sites: Evaluation | None
    # Later entrants predicted from earlier ones, with the KFREs if they give everyone a risk.
    later: Evaluation | None
    # Where the Model fails, in plain sentences for a first page: between sites, over time, then out of sample.
    failures: tuple[str, ...]
    # What could not be tested, in plain sentences.
    gaps: tuple[str, ...]
    testing: Testing

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables by their files' stems."""
        tables = self.out_of_sample.tables()
        others = [("sites", self.sites, _CALIBRATION), ("later", self.later, (*_CALIBRATION, "contrasts", "observed"))]
        if self.against_kfre is not self.out_of_sample:
            others.append(("kfre", self.against_kfre, _COMPARISON))
        for prefix, evaluation, names in others:
            found = evaluation.tables() if evaluation else {}
            tables |= {f"{prefix}_{name}": found[name] for name in names if name in found}
        return tables


_CALIBRATION = ("metrics", "checks", "calibration", "smooth_calibration")
_COMPARISON = ("metrics", "contrasts", "smooth_calibration", "decision_curves", "agreement", "agreement_bins")
