"""Observed against expected events in calendar time, where no horizon has to pass and old follow-up dilutes nothing."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from nephrisk.arrays import Bools, Floats
from nephrisk.disclosure import COUNT, HIDDEN, PLAIN, Derived, Digits, Disclosure
from nephrisk.evaluation.checks import ALPHA, FAILURES, LEAST_EXPECTED, NOT_JUDGED, result_of
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.rows import Row
from nephrisk.evaluation.sample import common_sample, model_risks
from nephrisk.evaluation.scores import FEWEST_PEOPLE
from nephrisk.evaluation.subgroups import People
from nephrisk.model import Model
from nephrisk.model.causes import cause_risks, form_risks, ignores_death
from nephrisk.model.population import start_days
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.stats.hazards import exposure, hazards_of
from nephrisk.studies.monitoring.months import Span
from nephrisk.tables import Table
from nephrisk.tables.persons import landmark_column

FOLLOW_UP = "follow-up"
_COLUMNS = "outcome period group observed expected oe_ratio lower upper result note people alpha"


@dataclass(frozen=True, repr=False)
class Followed:
    """The rows that a Model scores, each with its hazards by period of follow-up."""

    people: People
    kept: Bools  # which of the table's rows they are
    inputs: dict[str, Floats]  # of all the table's rows
    starts: Floats  # the days from which their times run
    horizons: Floats
    hazards: dict[str, Floats]
    competing_stay: dict[str, bool]
    years_counted: float  # of each row, for everyone and the groups

    @classmethod
    def of(cls, model: Model, table: Table, by: Sequence[str]) -> "Followed":
        candidate = model_risks(model, table)
        sample = common_sample(table, {model.name: candidate}, by)
        inputs = {variable.name: column for variable, column in candidate.inputs.items()}
        causes = cause_risks(model, form_risks(model, {name: each[sample.kept] for name, each in inputs.items()}))
        last = model.horizons[-1]
        return cls(
            sample.people,
            sample.kept,
            inputs,
            start_days(table)[sample.kept],
            np.array(model.horizons),
            {name: hazards_of(risks)[0] for name, risks in causes.items()},
            {name: len(risks) == 1 and not ignores_death(model) for name, risks in causes.items()},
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
        stay = self.competing_stay[outcome]
        events, shares = exposure(follow_up[rows], self.horizons, start[rows], stop[rows], competing_stay=stay)
        observed, expected, at_risk = np.zeros(len(start), bool), np.zeros(len(start)), np.zeros(len(start), bool)
        observed[rows], expected[rows] = events.any(axis=0), (shares * self.hazards[outcome][:, rows]).sum(axis=0)
        at_risk[rows] = observed[rows] | shares.any(axis=0)
        return observed, expected, at_risk

    def _count(self, group: str, rows: Bools, observed: Bools, expected: Floats) -> Row:
        sums = {"observed": int(observed[rows].sum()), "expected": float(expected[rows].sum())}
        return {"group": group, "people": self.people.count(rows), **sums}


def checks_in(followed: Followed, periods: Mapping[str, Mapping[str, Span]], *, by_group: bool = True) -> pd.DataFrame:
    """`periods` are by outcome and name. In each, everyone's check has its own error rate, and the groups share one."""
    rows = [
        {"outcome": outcome, "period": name, **row}
        for outcome, spans in periods.items()
        for name, span in spans.items()
        for row in followed.counts(outcome, span, by_group=by_group)
    ]
    t = pd.DataFrame(rows)
    judged, is_group = t.people >= FEWEST_PEOPLE, t.group != EVERYONE
    sharing = (judged & is_group).groupby(t.period).transform("sum")
    t["alpha"] = ALPHA / sharing.where(judged & is_group, 1)
    columns = {name: t[name].to_numpy(float) for name in ("observed", "expected", "alpha")}
    t = t.assign(**{name: np.where(judged, figure(columns), np.nan) for name, figure in _RATIO.items()})
    t["result"] = pd.Series(map(result_of, t.oe_ratio, t.lower, t.upper)).where(judged, NOT_JUDGED)
    t["note"] = np.where(judged, "", f"too few people to judge (fewer than {FEWEST_PEOPLE})")
    return t[_COLUMNS.split()]


def _over_expected(count: Floats, t: Mapping[str, Floats]) -> Floats:
    return count / np.maximum(t["expected"], LEAST_EXPECTED)


# Garwood's exact limits for a Poisson count. Within a check, no one has two events.
_RATIO = {
    "oe_ratio": lambda t: _over_expected(t["observed"], t),
    "lower": lambda t: _over_expected(np.where(t["observed"] == 0, 0, gammaincinv(t["observed"], t["alpha"] / 2)), t),
    "upper": lambda t: _over_expected(gammaincinv(t["observed"] + 1, 1 - t["alpha"] / 2), t),
}
_KINDS = {"people": COUNT, "observed": COUNT, "expected": Digits(3, "people"), "alpha": PLAIN}


def published_checks(exact: pd.DataFrame, disclosure: Disclosure) -> pd.DataFrame:
    """A hidden figure can still fail. A pass would put its count near the expected one."""
    t = disclosure.table(exact, _KINDS | {name: Derived(figure) for name, figure in _RATIO.items()})
    t.loc[(t.note == HIDDEN) & ~t.result.isin(FAILURES), "result"] = NOT_JUDGED
    return t.drop(columns="alpha")
