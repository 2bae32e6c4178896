"""Whether a treatment's effect depends on the score, and what the score's change at one year says."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.variables import Variable
from nephrisk.evaluation.baseline import quartiles
from nephrisk.evaluation.rows import Row
from nephrisk.stats.design import EVENTS_PER_TERM, FitError
from nephrisk.stats.follow_up import DAYS_PER_YEAR, FollowUp
from nephrisk.stats.intervals import Z_95
from nephrisk.stats.logistic.fit import fit_binary
from nephrisk.stats.logistic.goodness import ChiSquare
from nephrisk.stats.percentiles import rounded_percentiles
from nephrisk.stats.survival.comparisons import cox_regression
from nephrisk.stats.terms import Spline, rising
from nephrisk.studies.panel.columns import repeats
from nephrisk.studies.panel.derivation import Derivation
from nephrisk.studies.panel.scored import NO_EVENTS, NO_FIT, Scored, hazard_ratio, quantile_groups
from nephrisk.tables import Cohort, Table, has_variable, read_values, refuse_problems

ARMS = ("control", "treated")
PER_POINT, BY_TERTILE, BY_RATE = "hazard ratio, per point", "hazard ratio, by tertile", "rate difference, by tertile"
BETWEEN_ARMS = "treated against control"
LANDMARK = 1.0  # years
FEWEST_FOR_QUARTILES = 20
CURVE_POINTS = 21


def treatment_rows(people: Scored, treated: Bools, tertiles: Mapping[str, Bools]) -> Iterator[Row]:
    """Events per 100 person-years in each arm, for everyone and in each tertile of the score."""
    for name, members in {"all": np.ones(len(people), bool), **tertiles}.items():
        row: Row = {"score": name}
        for arm, own in zip(ARMS, (people[members & ~treated], people[members & treated]), strict=True):
            years = own.follow_up.time.sum()
            row |= own.counts_as(arm) | {f"{arm}_rate": 100 * own.event.sum() / years if years else np.nan}
        row |= {"difference": rate_difference(row)}
        row |= {"difference_lower": rate_difference(row, -Z_95), "difference_upper": rate_difference(row, Z_95)}
        yield row | hazard_ratio(people.follow_up[members], treated[members])


def rate_difference(cells: Mapping[str, Any], standard_errors: float = 0) -> Any:
    """The treated arm's rate minus the control's, plus so many Poisson standard errors."""
    variance = sum(cells[f"{arm}_rate"] ** 2 / np.maximum(cells[f"{arm}_events"], 1) for arm in ARMS)
    return cells["treated_rate"] - cells["control_rate"] + standard_errors * np.sqrt(variance)


def interaction_rows(people: Scored, treated: Bools, tertiles: Mapping[str, Bools]) -> Iterator[Row]:
    """Wald tests in Cox models, and Cochran's Q for the tertiles' rate differences."""
    counts = people[~treated].counts_as("control") | people[treated].counts_as("treated")

    def tested(test: ChiSquare) -> Row:
        return counts | test._asdict() | {"p_value": test.p_value}

    upper = [each.astype(float) for each in tertiles.values()][1:]
    for name, columns in ((PER_POINT, [people.scores]), (BY_TERTILE, upper)):
        row: Row = {"note": NO_EVENTS if columns else NO_FIT}
        if columns and counts["control_events"] and counts["treated_events"]:
            try:
                fit = cox_regression(people.follow_up, *(treated * each for each in columns), treated, *columns)
                row = tested(fit.wald(*range(len(columns))))
            except FitError:
                row = {"note": NO_FIT}
        yield {"effect": name} | row
    _, *by_tertile = treatment_rows(people, treated, tertiles)
    differences = np.array([each["difference"] for each in by_tertile])
    errors = np.array([rate_difference(each, 1) for each in by_tertile]) - differences
    row = {"note": NO_EVENTS}
    if (errors > 0).all():
        statistic = np.square((differences - np.average(differences, weights=errors**-2)) / errors).sum()
        row = tested(ChiSquare(float(statistic), len(errors) - 1))
    yield {"effect": BY_RATE} | row


def curve_rows(people: Scored, treated: Bools) -> Iterator[Row]:
    """The treatment's effect at each score from the 5th percentile to the 95th.

    Each arm's rate is from a Poisson regression on a restricted cubic spline of the score, with three knots.
    """
    counts = people[~treated].counts_as("control") | people[treated].counts_as("treated")
    low, *knots, high = rounded_percentiles(people.scores, [0.05, 0.1, 0.5, 0.9, 0.95])
    if min(counts[f"{arm}_events"] for arm in ARMS) < 3 * EVENTS_PER_TERM or not rising(knots):
        return
    spline, grid = Spline(name="", of="", knots=tuple(knots), index=0), np.linspace(low, high, CURVE_POINTS).round(3)
    design, at = (np.column_stack([np.ones(len(x)), x, spline.apply(x)]) for x in (people.scores, grid))
    exposure = np.log(np.maximum(people.follow_up.time, 1 / DAYS_PER_YEAR) / 100)
    fits = [
        fit_binary(design[own], people.event[own], offset=exposure[own], link="poisson") for own in (~treated, treated)
    ]
    if not all(fit.converged for fit in fits):
        return
    rates = np.exp([at @ fit.coefficients for fit in fits])
    variances = np.array([(at.T * np.linalg.solve(fit.information, at.T)).sum(axis=0) for fit in fits])  # of their logs
    sides = Z_95 * np.array([[0], [-1], [1]])
    differences = rates[1] - rates[0] + sides * np.sqrt((rates**2 * variances).sum(axis=0))
    ratios = rates[1] / rates[0] * np.exp(sides * np.sqrt(variances.sum(axis=0)))
    names = ("score", "control_rate", "treated_rate", "difference", "difference_lower", "difference_upper")
    for cells in np.vstack([grid, rates, differences, ratios]).T:
        yield counts | dict(zip((*names, "estimate", "lower", "upper"), cells, strict=True))


def repeated(table: Table, variables: Sequence[Variable], suffix: str) -> list[Variable]:
    later = repeats(table, suffix)
    return [each for each in variables if has_variable(later, each)]


def score_change(derivation: Derivation, cohort: Cohort, suffix: str) -> Floats:
    """In points, or NaN if a variable is blank either time. A variable with no repeat column stays as it was."""
    variables = repeated(cohort.table, [each.variable for each in derivation.model.inputs], suffix)
    later = repeats(cohort.table, suffix)
    # eGFR from a repeat creatinine needs these.
    fixed = {name: each for name, each in cohort.table.cells.items() if name in ("age", "sex", "male", "female")}
    later = replace(later, cells=fixed | dict(later.cells))
    values = read_values(later, variables, derivation.model.population.egfr_equation)
    refuse_problems(later, values)
    change = derivation.scores(cohort.values | values.columns) - derivation.scores(cohort.values)
    both_times = [own[each.name] for each in variables for own in (cohort.values, values.columns)]
    return np.where(np.isnan(both_times).any(axis=0), np.nan, change)


def in_percent(change: Floats, scores: Floats) -> Floats:
    """Of the first score. A change from 0 has none."""
    return 100 * change / np.where(scores > 0, scores, np.nan)


def change_rows(change: Floats, arms: Mapping[str, Bools]) -> Iterator[Row]:
    """Its quartiles for everyone and in each arm, with Wilcoxon's rank-sum test between the arms."""
    known = ~np.isnan(change)
    samples = {name: change[known & members] for name, members in arms.items()}
    for name, sample in {"all": change[known], **samples}.items():
        yield {"arm": name, "people": len(sample)} | quartiles(sample)
    if (fewest := min(map(len, samples.values()), default=0)) and np.ptp(change[known]):
        p_value = scipy.stats.mannwhitneyu(*samples.values(), method="asymptotic").pvalue
        yield {"arm": BETWEEN_ARMS, "p_value": p_value, "smaller_arm": fewest}


def later_event_rows(people: Scored, change: Floats, treated: Bools | None) -> Iterator[Row]:
    """Each quartile of the change against the first, among those still at risk at one year, from that day on."""
    at_risk = ~np.isnan(change) & (people.follow_up.time > LANDMARK)
    if at_risk.sum() < FEWEST_FOR_QUARTILES:
        return
    groups = quantile_groups(np.where(at_risk, change, np.nan), 4)
    follow_up, first = FollowUp(people.follow_up.time - LANDMARK, people.follow_up.status), next(iter(groups.values()))
    for name, members in groups.items():
        row = {"change": name} | people[members].counts
        if treated is not None:
            row |= {"treated": treated[members].sum(), "treated_share": treated[members].mean()}
        if members is not first:
            pair = members | first
            adjusted = hazard_ratio(follow_up[pair], members[pair], people.scores[pair])
            row |= hazard_ratio(follow_up[pair], members[pair])
            row |= {f"adjusted_{name}": adjusted.get(name, np.nan) for name in ("estimate", "lower", "upper")}
        yield row
