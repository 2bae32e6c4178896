"""What an evaluation's tables show beyond its own failures, in sentences for a first page."""

from collections.abc import Sequence

from nephrisk.disclosure import HIDDEN, PublishedEvaluation
from nephrisk.evaluation.checks import HIGHEST, NOT_JUDGED
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.subgroups import group_words
from nephrisk.model import outcome_label
from nephrisk.report.targets import rows
from nephrisk.words import listed, some_of, years

ENOUGH_EVENTS = 100  # the usual minimum for testing a model
_GROUPS_NAMED = 8


def unscored(evaluation: PublishedEvaluation, model: str = "", where: str = "") -> list[str]:
    """Of one `model`, or else of all, which are then named. `where` says in whom, as " in later entrants" does."""
    brier = rows(evaluation.metrics, group=EVERYONE, metric="brier", **({"model": model} if model else {}))
    sentences = []
    for (outcome, note), some in brier[brier["estimate"].isna()].groupby(["outcome", "note"], sort=False):
        risk = outcome_label(str(outcome)) + ("" if model else f" from {listed(some['model'].unique())}")
        gap = "has no figures" if note == HIDDEN else "was not tested"
        sentences.append(f"The risk of {risk} {gap}{where} at {years(*some['horizon'].unique())}: {note}.")
    return sentences


def weak_checks(evaluation: PublishedEvaluation, models: Sequence[str] = ()) -> list[str]:
    """Where there were too few events to find a failure: overall, or in a group at every horizon.

    By default, of all the models.
    """
    found = []
    longest = evaluation.exact.observed.dropna(subset="events").drop_duplicates("outcome", keep="last")
    for row in longest.to_dict("records"):
        if 0 < row["events"] < ENOUGH_EVENTS:
            found.append(
                f"With {evaluation.disclosure.text(row['events'])} events of {outcome_label(row['outcome'])} within "
                f"{years(row['horizon'])}, its results are rough and may miss a failure. A sound test needs "
                f"at least {ENOUGH_EVENTS}."
            )
    checks = evaluation.checks[~evaluation.checks["group"].isin([EVERYONE, *HIGHEST])]
    checks = checks[checks["model"].isin(models or evaluation.models)]
    for outcome, some in checks.groupby("outcome", sort=False):
        unjudged = some["result"].isin([NOT_JUDGED, "uncertain"]).groupby(some["group"], sort=False).all()
        if groups := [group_words(group, " ") for group in unjudged.index[unjudged]]:
            named = "any subgroup" if unjudged.all() else some_of(groups, _GROUPS_NAMED, "or")
            found.append(
                f"The risk of {outcome_label(str(outcome))} is unconfirmed for {named}: the counts are too small "
                "to judge or to show."
            )
    return found
