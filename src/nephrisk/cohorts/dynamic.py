"""Everyone with stage G3b or worse disease, on each anniversary of its being shown, or on one given day."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.criteria import CKD_EGFR, ENTRY_EGFR
from nephrisk.clinical.egfr import Equation
from nephrisk.cohorts import rows
from nephrisk.cohorts.entry import NO_TESTS
from nephrisk.features import kidney_failure
from nephrisk.features.eligibility import Scope, current_value, doubts_of, is_held_back, past_prediction
from nephrisk.features.predictors import measurement
from nephrisk.features.results import is_normal, is_untested
from nephrisk.records.coverage import LOOKBACK_DAYS
from nephrisk.records.data_quality import RowStatus
from nephrisk.records.flow import EVERYONE, NO_DETAILS, Entrants
from nephrisk.records.history import History, PersonDays, ranges, starts_of, take
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.words import in_sentence

_ROW = RowStatus("used", "a row of the table")


def anniversaries(index: Ints, first: Ints, last: int) -> PersonDays:
    """Each person's `index` day and its anniversaries, from their `first` day to the `last`."""
    counts = np.maximum((last - index + 1) // DAYS_PER_YEAR + 1, 0).astype(int)
    person, years = ranges(0, counts)
    at = PersonDays(person, index[person] + np.rint(years * DAYS_PER_YEAR).astype(int))
    return at.where((at.day >= first[person]) & (at.day <= last))


def landmark_rows(
    history: History,
    predictors: Sequence[str],
    own: Sequence[str],
    equation: Equation,
    start: int,
    end: int,
    as_of: int | None,
    account: Counter[RowStatus],
) -> Entrants:
    """On landmarks from `start`, or else on the day `as_of`. What became of each such day is added to the `account`.

    The flow counts each person under the furthest step that any of their days reaches.
    """
    index = kidney_failure.first_chronic_day(history, ENTRY_EGFR, equation)
    usable = history.details["usable"]
    tested = usable & ~is_untested(history, equation)
    low = tested & (index <= (end if as_of is None else as_of))
    remaining = {EVERYONE: len(history), NO_DETAILS: usable.sum(), NO_TESTS: tested.sum()}
    remaining["No eGFR below 45 for more than 90 days"] = low.sum()
    if as_of is None:
        at = anniversaries(index, np.maximum(start, history.details["start_day"] + LOOKBACK_DAYS), end)
        at = at.where(low[at.person])
        remaining["No landmark between two years into their records and the study's end"] = starts_of(at.person).sum()
    else:
        at = history.on(as_of).where(low)
    for step, rule in _exclusions(history, Scope(equation, CKD_EGFR, "dynamic")).items():
        excluded = rule(at)
        at = at.where(~excluded)
        account[RowStatus("left out", in_sentence(step))] += int(excluded.sum())
        remaining[step] = starts_of(at.person).sum()
    account[_ROW] += len(at.day)
    values = {name: current_value(history, at, name, equation) for name in predictors}
    columns = {
        **rows.details(history, at, own),
        **values,
        **rows.outcomes(history, at, end if as_of is None else max(end, as_of), equation),
        "acr_source": np.where(np.isnan(values["acr_mg_g"]), np.array(None), rows.acr_source(history, at, equation)),
        "landmark_date": at.day,
        "index_date": index[at.person],
        "years_since_index": _in_years(at.day - index[at.person]),
    }
    return Entrants(columns, remaining)


def _in_years(days: Ints) -> Floats:
    """Anniversaries are whole years. Three decimals tell any other day from the next."""
    whole = np.rint(days / DAYS_PER_YEAR)
    return np.where(np.rint(whole * DAYS_PER_YEAR) == days, whole, np.round(days / DAYS_PER_YEAR, 3))


def _exclusions(history: History, scope: Scope) -> dict[str, Callable[[PersonDays], Bools]]:
    def gone(at: PersonDays) -> Bools:
        return (history.death_day[at.person] <= at.day) | (kidney_failure.last_day_present(history, at) < at.day)

    def failed(at: PersonDays) -> Bools:
        return np.asarray(np.any(list(past_prediction(history, at, scope.equation).values()), axis=0))

    def untested(at: PersonDays) -> Bools:
        return measurement(history, at, "egfr", scope.equation)[1] < 0

    def recovered(at: PersonDays) -> Bools:
        daily, latest = measurement(history, at, "egfr", scope.equation)
        return take(is_normal(daily), latest, False)

    def held_back(at: PersonDays) -> Bools:
        return is_held_back(doubts_of(history, at, ("egfr", "acr_mg_g"), scope))

    return {
        "Had died, or left the region": gone,
        "Kidney failure already, or recent dialysis": failed,
        "No outpatient eGFR in the year before": untested,
        "The latest eGFR is 60 or more": recovered,
        "Risk held back: a sudden fall, an unreadable eGFR, or urine tests that disagree": held_back,
    }
