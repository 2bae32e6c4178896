"""From records and a Model to its checks since a day, and to what has moved."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from nephrisk.clinical.variables import CONCEPTS
from nephrisk.cohorts import period
from nephrisk.cohorts.building import CohortPlan, build_cohort
from nephrisk.cohorts.reading import KidneyRecords
from nephrisk.disclosure import Disclosure
from nephrisk.errors import InputError
from nephrisk.evaluation.checks import FAILURES
from nephrisk.evaluation.results import EVERYONE
from nephrisk.features.predictors import TESTS_OF
from nephrisk.model import Model, outcome_label
from nephrisk.model.from_history import TEST_WORDS, concepts_of, measured_concepts, scope_of
from nephrisk.model.narrowing import with_outcomes
from nephrisk.model.population import last_day_of, start_days
from nephrisk.records.history import as_day
from nephrisk.reported import Reported
from nephrisk.studies.monitoring.checks import Followed, checks_in, published_checks
from nephrisk.studies.monitoring.drift import BEFORE, FEEDS, INPUTS, RECENT, feed_rows, input_drift
from nephrisk.studies.monitoring.findings import failure_sentences
from nephrisk.studies.monitoring.months import Span, last_complete
from nephrisk.tables import read_table
from nephrisk.tables.outcomes import FIRST_EVENTS
from nephrisk.words import listed, rough_share

log = logging.getLogger(__name__)

RECENT_MONTHS = 12
LONGEST_LAG_DAYS = 184  # a feed that is short for longer may show the very fall in events that is looked for
OUTCOMES = (*FIRST_EVENTS, "death")  # those that records show


@dataclass(frozen=True, repr=False)
class Monitoring(Reported):
    """What `monitor` returns. Its tables are exact, but `failures` and `tables()` hide small counts.

    Attributes:
        checks: `observed` and `expected` events, `oe_ratio` and `result`, by outcome, calendar year and group.
        recent: The same for the last twelve complete months, which decide whether the model `holds`.
        quarters: The same by quarter.
        inputs: How the predictors and their missingness have changed.
        feeds: The number of `rows` in each `feed` of records, by `month`.
        account: Data quality, as from `cohort`.
    """

    model: Model
    spans: Mapping[str, Span]  # monitored, by outcome
    checks: pd.DataFrame
    recent: pd.DataFrame
    quarters: pd.DataFrame
    inputs: pd.DataFrame
    feeds: pd.DataFrame
    account: pd.DataFrame
    cautions: tuple[str, ...]
    simulated: bool
    disclosure: Disclosure

    @property
    def span(self) -> Span:
        return max(self.spans.values())

    @property
    def holds(self) -> bool:
        """Whether no check fails in the last twelve complete months."""
        return not self.recent.result.isin(FAILURES).any()

    @property
    def failures(self) -> tuple[str, ...]:
        """Those checks that do, in plain sentences."""
        return tuple(failure_sentences(published_checks(self.recent, self.disclosure)))

    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables by name, with small counts hidden and the others rounded unless `exact` was given."""
        checks = {"checks": self.checks, "recent": self.recent, "quarters": self.quarters}
        return {
            **{name: published_checks(each, self.disclosure) for name, each in checks.items()},
            "inputs": self.disclosure.table(self.inputs, INPUTS),
            "feeds": self.disclosure.table(self.feeds, FEEDS),
        }

    def __repr__(self) -> str:
        return f"<Monitoring of {self.model.name!r}, {self.span}: it {'holds' if self.holds else 'no longer holds'}>"


def monitored_part(model: Model) -> Model:
    """With the outcomes that records can show."""
    if not (outcomes := [name for name in model.outcomes if name in OUTCOMES]):
        raise InputError(
            f"{model.name} predicts {listed(map(outcome_label, model.outcomes))}, but only kidney failure and death "
            "can be monitored from records. Test it on a table of recent patients, with `nephrisk evaluate`."
        )
    return with_outcomes(model, outcomes)


def person_columns_in(by: Sequence[str]) -> list[str]:
    return [name for name in by if name not in (*CONCEPTS, "stage", "albuminuria", "acr_source")]


def recent_checks(followed: Followed, spans: Mapping[str, Span]) -> pd.DataFrame:
    """The checks on which the verdict rests."""
    return checks_in(followed, {name: {RECENT: span.last_months(RECENT_MONTHS)} for name, span in spans.items()})


def monitor(
    kidney: KidneyRecords, whole: Model, asked: Span, by: Sequence[str], cautions: Sequence[str], disclosure: Disclosure
) -> Monitoring:
    model = monitored_part(whole)
    spans, found = _spans(kidney, model, asked)
    span, cautions = max(spans.values()), [*found, *_model_cautions(whole, asked.first), *cautions]
    for caution in cautions:
        log.warning(caution)
    period.settle_departures(kidney, span.last)
    # Earlier rows have passed the last horizon, and are not of the year that the inputs are compared with.
    start = max(period.default_start(kidney), span.first - timedelta(366 * max(model.horizons[-1], 1)))
    scope = scope_of(model)
    built = build_cohort(
        kidney, CohortPlan(scope.study or "dynamic", scope.equation, start, span.last, check_end=False)
    )
    if built.table.empty:
        raise InputError(f"The records have no one to follow from {span}. `nephrisk cohort` shows who is left out.")
    renamed = {name: built.table[concept] for name, concept in concepts_of(model).items() if concept in built.table}
    unmeasured = dict.fromkeys((each.name for each in model.inputs if each.name not in renamed), np.nan)
    table = read_table(built.table.assign(**renamed, **unmeasured))
    followed = Followed.of(model, table, by)
    if not followed.kept.all():
        share = rough_share(int(np.count_nonzero(~followed.kept)), len(table))
        cautions.append(f"The checks leave out {share} of the rows ({'; '.join(followed.people.left_out)}).")

    years = {name: {**each.periods("Y"), EVERYONE: each} for name, each in spans.items()}
    described = {BEFORE: span.year_before(), **span.periods("Y"), RECENT: span.last_months(RECENT_MONTHS)}
    rows = pd.DataFrame({"id": table.ids(), "day": start_days(table)})
    feeds = {f"{TEST_WORDS[name].name} results": kidney.labs.feed(*TESTS_OF[name]) for name in measured_concepts(model)}
    return Monitoring(
        whole,
        spans,
        checks_in(followed, years),
        recent_checks(followed, spans),
        checks_in(followed, {name: each.periods("Q") for name, each in spans.items()}, by_group=False),
        input_drift(model, followed.inputs, followed.kept, rows, described),
        feed_rows(feeds | {"deaths": kidney.persons.deaths} | kidney.code_feeds, span),
        built.account,
        (*cautions, *built.cautions),
        built.simulated or model.origin.simulated,
        disclosure,
    )


def _spans(kidney: KidneyRecords, model: Model, asked: Span) -> tuple[dict[str, Span], list[str]]:
    """The months in which each outcome's events are all on record, and why any end early."""
    if not kidney.persons.deaths:
        raise InputError("The records have no deaths, so no one's time at risk is known. Add the dates of death.")
    complete, why = period.default_end(kidney, LONGEST_LAG_DAYS)
    span, cautions = Span(asked.first, last_complete(min(asked.last, complete))), []
    if (asked.last - complete).days > period.FEED_LAG_DAYS:
        cautions.append(f"Nothing after {span.last} is checked: the records are complete only to {complete}, {why}.")
    cautions += [
        f"It may be that {what} after {day}. So long a fall is taken to be real, but check that feed."
        for what, day in period.lagging_feeds(kidney, span.last).items()
        if (span.last - day).days > LONGEST_LAG_DAYS
    ]
    spans = dict.fromkeys(model.outcomes, span)
    shown = last_complete(period.failures_end(kidney, complete))
    if "kidney_failure" in spans and shown < span.last:
        spans["kidney_failure"] = Span(span.first, shown)
        cautions.append(f"Kidney failure is checked only to {shown}, since {period.UNCONFIRMED}.")
    if (shortest := min(spans.values())).last < span.first:
        raise InputError(
            f"There is no complete month to monitor: it would start on {span.first}, and events are all on record only "
            f"to {shortest.last}. {' '.join([*cautions, 'Use later records, or an earlier --since.'])}"
        )
    return spans, cautions


def _model_cautions(model: Model, since: date) -> list[str]:
    end, others = model.origin.data_end, [outcome_label(name) for name in model.outcomes if name not in OUTCOMES]
    cautions = [f"The records can't show {listed(others)}, so that risk is not checked."] if others else []
    if end and as_day(since) <= last_day_of(end):
        cautions.append(
            f"The model's data go on to {end}. If they came from these records, the months to then flatter it."
        )
    return cautions
