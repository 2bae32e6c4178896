"""Whether a treatment's effect depends on the score."""

from collections.abc import Iterator, Mapping

import numpy as np

from nephrisk.arrays import Bools
from nephrisk.evaluation.rows import Row
from nephrisk.stats.design import FitError
from nephrisk.stats.disclosure import HIDDEN, SMALLEST
from nephrisk.stats.intervals import Z_95
from nephrisk.stats.logistic.goodness import ChiSquare
from nephrisk.stats.survival.comparisons import cox_regression
from nephrisk.studies.panel.scored import FEW_EVENTS, Scored, ratio_cells

PER_POINT, BY_TERTILE, BY_RATE = "hazard ratio, per point", "hazard ratio, by tertile", "rate difference, by tertile"


def treatment_rows(people: Scored, treated: Bools, tertiles: Mapping[str, Bools]) -> Iterator[Row]:
    """Events per 100 person-years in each arm, for everyone and in each tertile of the score."""
    arms = {"control": ~treated, "treated": treated}
    small = np.any([people[arm].hidden([each[arm] for each in tertiles.values()]) for arm in arms.values()], axis=0)
    groups = {"all": np.ones(len(people), bool), **tertiles}
    for (name, members), hidden in zip(groups.items(), [people.hidden([*arms.values()]).any(), *small], strict=True):
        row: Row = {"score": name}
        if hidden or not all(people.follow_up.time[members & arm].any() for arm in arms.values()):
            yield row | {"note": HIDDEN if hidden else "an arm has no follow-up"}
            continue
        variance = 0.0
        for arm, own in arms.items():
            events, centuries = people.event[members & own].sum(), people.follow_up.time[members & own].sum() / 100
            row |= {f"{arm}_people": (members & own).sum(), f"{arm}_events": events, f"{arm}_rate": events / centuries}
            variance += events / centuries**2
        row["difference"], margin = row["treated_rate"] - row["control_rate"], Z_95 * np.sqrt(variance)
        row |= {"difference_lower": row["difference"] - margin, "difference_upper": row["difference"] + margin}
        yield row | ratio_cells(people.follow_up[members], treated[members])


def interaction_rows(people: Scored, treated: Bools, tertiles: Mapping[str, Bools]) -> Iterator[Row]:
    """Wald tests in Cox models, and Cochran's Q for the tertiles' rate differences."""
    upper = [each.astype(float) for each in tertiles.values()][1:]
    for name, columns in ((PER_POINT, [people.scores]), (BY_TERTILE, upper)):
        row: Row = {"note": FEW_EVENTS}
        if columns and min(people.event[treated].sum(), people.event[~treated].sum()) >= SMALLEST:
            try:
                fit = cox_regression(people.follow_up, *(treated * each for each in columns), treated, *columns)
                row = _test_cells(fit.wald(*range(len(columns))))
            except FitError:
                row = {"note": "the Cox model could not be fitted"}
        yield {"effect": name} | row
    _, *by_tertile = treatment_rows(people, treated, tertiles)
    margins = np.array([row.get("difference_upper", np.nan) - row.get("difference", np.nan) for row in by_tertile])
    row = {"note": FEW_EVENTS}
    if (margins > 0).all():
        differences, weights = np.array([each["difference"] for each in by_tertile]), (Z_95 / margins) ** 2
        statistic = weights @ np.square(differences - np.average(differences, weights=weights))
        row = _test_cells(ChiSquare(float(statistic), len(margins) - 1))
    yield {"effect": BY_RATE} | row


def _test_cells(test: ChiSquare) -> Row:
    return test._asdict() | {"p_value": test.p_value}
