"""How those who were left out for a missing value fared, beside those from whom the Model learned."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.disclosure.tables import EVALUATION
from nephrisk.evaluation.compare import observed_risks
from nephrisk.model import outcome_label
from nephrisk.report import formats
from nephrisk.report.targets import longest_targets
from nephrisk.tables import Cohort
from nephrisk.words import capital, listed, years


class LeftOut(NamedTuple):
    observed: pd.DataFrame  # as `Evaluation.observed`, published
    summary: str


def compare_left_out(cohort: Cohort, horizons: Sequence[float], tested: PublishedEvaluation) -> LeftOut | None:
    """None if no one whose outcome is known was left out."""
    if not cohort.left_out_outcomes:
        return None
    exact = observed_risks(cohort.left_out_outcomes, horizons)
    published = tested.disclosure.table(exact, EVALUATION["observed"])
    clauses, differ = [], False
    for target in longest_targets(published, "observed"):
        theirs, ours = (target.of(each)["observed"].item() for each in (published, tested.observed))
        if pd.notna(theirs) and pd.notna(ours):
            risks = f"{formats.percent(theirs)} against {formats.percent(ours)}"
            clauses.append(f"{risks} for {outcome_label(target.outcome)} within {years(target.horizon)}")
        limits = pd.concat([target.of(each) for each in (exact, tested.exact.observed)])
        differ |= bool(limits["lower"].max() > limits["upper"].min())

    people = tested.disclosure.text(next(iter(cohort.left_out_outcomes.values())).people())
    who = f"Rows of {people} people" if tested.has_landmarks else f"{capital(people)} people"
    summary = f"{who} were left out for a missing value ({listed(cohort.left_out, 'or')}). "
    if clauses:
        summary += f"Their observed risks against the others’ were {listed(clauses)}. "
    if differ:
        summary += "They fared differently, beyond chance, so the results may not hold for people like them."
    else:
        summary += "That is no clear difference." if clauses else "They are too few to compare with the others."
    return LeftOut(published, summary)
