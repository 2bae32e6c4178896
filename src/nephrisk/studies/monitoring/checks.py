"""Observed against expected events in calendar time, where no horizon has to pass and old follow-up dilutes nothing."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nephrisk.arrays import Bools, Floats
from nephrisk.disclosure import COUNT, PLAIN, Derived, Digits, Disclosure
from nephrisk.disclosure.evaluation import withhold_passes
from nephrisk.evaluation.checks import ACCEPTABLE, ALPHA, LEAST_EXPECTED, NOT_JUDGED, result_of
from nephrisk.evaluation.observed import poisson_limits
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row
from nephrisk.evaluation.sample import common_sample, model_risks
from nephrisk.evaluation.scores import FEWEST_PEOPLE, TOO_FEW_PEOPLE
from nephrisk.evaluation.subgroups import People
from nephrisk.model import Model, Testing
from nephrisk.model.causes import cause_risks, form_risks, ignores_death
from nephrisk.model.population import start_days
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.stats.hazards import exposure, hazards_of
from nephrisk.studies.monitoring.months import Span
from nephrisk.tables import Table
from nephrisk.tables.persons import landmark_column

FOLLOW_UP = "follow-up"
_COLUMNS = "outcome period group observed expected oe_ratio lower upper result note people alpha error"


@dataclass(frozen=True, repr=False)
class Followed:
    """The rows that a Model scores, each with its hazards by period of follow-up."""

    people: People
    kept: Bools  # which of the table's rows they are
    inputs: dict[str, Floats]  # of all the table's rows
    starts: Floats  # the days from which their times run
    horizons: Floats
    hazards: dict[str, Floats]  # by cause, period and row
    ignores_death: bool
    errors: dict[str, float]  # the standard error of ln(expected), from the events that the Model rests on
    years_counted: float  # of each row, for everyone and the groups

    @classmethod
    def of(cls, model: Model, table: Table, by: Sequence[str]) -> "Followed":
        candidate = model_risks(model, table)
        sample = common_sample(table, {model.name: candidate}, by)
        inputs = {variable.name: column for variable, column in candidate.inputs.items()}
        causes = cause_risks(model, form_risks(model, {name: each[sample.kept] for name, each in inputs.items()}))
        last, testing = model.horizons[-1], model.testing or Testing(method="")
        return cls(
            sample.people,
            sample.kept,
            inputs,
            start_days(table)[sample.kept],
            np.array(model.horizons),
            {name: hazards_of(risks) for name, risks in causes.items()},
            ignores_death(model),
            {name: min(testing.calibration_errors(name).values(), default=0) for name in causes},
            min(1, last) if landmark_column(table) else last,  # the next landmark takes over, so no day counts twice
        )

    def counts(self, outcome: str, span: Span, *, by_group: bool) -> Iterator[Row]:
        """For everyone; and for each group, and each later year of follow-up."""
        observed, expected, at_risk = self._by_row(outcome, span, 0, self.years_counted)
        yield self._count(EVERYONE, at_risk, observed, expected)
        if by_group:
            for grouping in self.people.groupings:
                for name, members in grouping.groups().items():
                    yield self._count(name, at_risk & members, observed, expected)
            for year in range(1, math.ceil(self.horizons[-1])):
                observed, expected, at_risk = self._by_row(outcome, span, year, year + 1)
                yield self._count(f"{FOLLOW_UP}: year {year + 1}", at_risk, observed, expected)

    def _by_row(self, outcome: str, span: Span, after: float, until: float) -> tuple[Bools, Floats, Bools]:
        """Within the span and those years of follow-up: the event, the expected events, and whether any time counts."""
        start, stop = ((day - self.starts) / DAYS_PER_YEAR for day in span.days)
        start, stop = np.maximum(start, after or -np.inf), np.minimum(stop, until)  # an event at time 0 counts
        rows, follow_up = np.flatnonzero((start < stop) & (stop > 0)), self.people.outcomes[outcome]
        hazards, window = self.hazards[outcome][:, :, rows], (start[rows], stop[rows])
        stay = len(hazards) == 1 and not self.ignores_death
        events, shares = exposure(follow_up[rows], self.horizons, hazards.sum(axis=0), window, competing_stay=stay)
        observed, expected, at_risk = np.zeros(len(start), bool), np.zeros(len(start)), np.zeros(len(start), bool)
        observed[rows], expected[rows] = events.any(axis=0), (shares * hazards[0]).sum(axis=0)
        at_risk[rows] = observed[rows] | shares.any(axis=0)
        return observed, expected, at_risk

    def _count(self, group: str, rows: Bools, observed: Bools, expected: Floats) -> Row:
        sums = {"observed": int(observed[rows].sum()), "expected": max(float(expected[rows].sum()), 0)}
        return {"group": group, "people": self.people.count(rows), **sums}


def checks_in(followed: Followed, periods: Mapping[str, Mapping[str, Span]], *, by_group: bool = True) -> pd.DataFrame:
    """`periods` are by outcome and name. In each, everyone's check has its own error rate, and the groups share one."""
    rows = [
        {"outcome": outcome, "period": name, "error": followed.errors[outcome], **row}
        for outcome, spans in periods.items()
        for name, span in spans.items()
        for row in followed.counts(outcome, span, by_group=by_group)
    ]
    t = pd.DataFrame(rows)
    judged, is_group = t.people >= FEWEST_PEOPLE, t.group != EVERYONE
    sharing = (judged & is_group).groupby(t.period).transform("sum")
    t["alpha"] = ALPHA / sharing.where(judged & is_group, 1)
    columns = {name: t[name].to_numpy(float) for name in ("observed", "expected", "alpha", "error")}
    t = t.assign(**{name: np.where(judged, figure(columns), np.nan) for name, figure in _RATIO.items()})
    t["result"] = pd.Series(map(result_of, t.oe_ratio, t.lower, t.upper)).where(judged, NOT_JUDGED)
    t["note"] = np.where(judged, "", TOO_FEW_PEOPLE)
    return t[_COLUMNS.split()]


def _ratio(t: Mapping[str, Floats]) -> Floats:
    return t["observed"] / np.maximum(t["expected"], LEAST_EXPECTED)


def _limit(t: Mapping[str, Floats], side: int) -> Floats:
    """Garwood's exact limit for a Poisson count: within a check, no one has two events.

    It is widened by the Model's own error, or each update on a year's events would soon fail by chance. That allowance
    is never more than the acceptable band, so that enough events still find any Model that is outside it.
    """
    count, tail = np.maximum(t["observed"], 1e-9), t["alpha"] / 2
    limit = np.maximum(poisson_limits(t["observed"], tail)[int(side > 0)], 1e-300)
    allowance = np.minimum(-ndtri(tail) * t["error"], math.log(ACCEPTABLE[1]))
    widened = count * np.exp(side * np.hypot(np.log(limit / count), allowance))
    return np.asarray(
        np.where(t["observed"] == 0, max(side, 0) * limit, widened) / np.maximum(t["expected"], LEAST_EXPECTED)
    )


_RATIO: dict[str, Callable[[Mapping[str, Floats]], Floats]] = {
    "oe_ratio": _ratio,
    "lower": partial(_limit, side=-1),
    "upper": partial(_limit, side=1),
}
_KINDS = {"people": COUNT, "observed": COUNT, "expected": Digits(3, "people"), "alpha": PLAIN, "error": PLAIN}


def published_checks(exact: pd.DataFrame, disclosure: Disclosure) -> pd.DataFrame:
    t = disclosure.table(exact, _KINDS | {name: Derived(figure) for name, figure in _RATIO.items()})
    withhold_passes(t)
    return t.drop(columns=["alpha", "error"])
