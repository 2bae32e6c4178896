"""What a training run finds, for its tests and its report."""

from dataclasses import dataclass, field

import pandas as pd

from nephrisk.arrays import Floats
from nephrisk.model import Model
from nephrisk.tables import Cohort

# Each outcome's risks, by horizon and row.
Risks = dict[str, Floats]


@dataclass(frozen=True)
class SiteRisks:
    """Each site's risks from the winners refitted on the other sites. Sites in `gaps` have NaN, and a reason."""

    column: str
    risks: Risks
    gaps: dict[str, str]


@dataclass(frozen=True)
class LaterEntrants:
    """The whole super learner, run again on those who entered before `start`, and its risks for the rest."""

    start: str
    winners: dict[str, str]
    cohort: Cohort
    risks: Risks


@dataclass(frozen=True)
class OtherEquation:
    """The whole super learner's risks out of sample, when it is run again with the eGFR by this CKD-EPI equation."""

    name: str
    risks: Risks


@dataclass(frozen=True)
class Fit:
    """`cohort` is in an order that does not depend on its file's, and every array follows it."""

    model: Model
    cohort: Cohort
    # outcome, learner, splits, mean_brier, selected, weight, note, se. A failed learner has no score, and a note.
    leaderboard: pd.DataFrame
    # Each row's mean risk over the subsamples that left its person out.
    out_of_sample: Risks
    # outcome, null_brier, winner_brier, adjusted_brier, winner_ipa, adjusted_ipa: means over the horizons,
    # as on the leaderboard and after allowing for the choice of the winner.
    selection: pd.DataFrame
    # outcome, events, fewest_terms, most_terms, winner_terms, too_few. Only a regression has `winner_terms`.
    events_per_term: pd.DataFrame
    sites: SiteRisks | None
    later: LaterEntrants | None
    # outcome, best_with, best_without, gain, lower, upper, events: the best learners with and without history, and the
    # first's IPA over all horizons minus the second's. Empty unless the library had both kinds.
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    other_equation: OtherEquation | None = None
