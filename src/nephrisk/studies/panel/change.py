"""The score's change at one year: by arm, and against the events that follow."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import mannwhitneyu

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.variables import Variable
from nephrisk.evaluation.baseline import FEWEST_FOR_QUARTILES, quartiles
from nephrisk.evaluation.rows import Row
from nephrisk.stats.disclosure import HIDDEN, hide
from nephrisk.stats.survival.follow_up import FollowUp
from nephrisk.studies.panel.columns import repeats
from nephrisk.studies.panel.derivation import Derivation
from nephrisk.studies.panel.scored import Scored, ratio_cells
from nephrisk.studies.panel.strata import quantile_groups
from nephrisk.tables import Cohort, Table, has_variable, read_values, refuse_problems

LANDMARK = 1.0  # years
BETWEEN_ARMS = "treated against control"


def repeated(table: Table, variables: Sequence[Variable], suffix: str) -> list[Variable]:
    later = repeats(table, suffix)
    return [each for each in variables if has_variable(later, each)]


def score_change(derivation: Derivation, cohort: Cohort, suffix: str) -> Floats:
    """In points, or NaN for someone with a blank repeat. A variable with no repeat column stays as it was."""
    variables = repeated(cohort.table, [each.variable for each in derivation.model.inputs], suffix)
    later = repeats(cohort.table, suffix)
    # eGFR from a repeat creatinine needs these.
    fixed = {name: each for name, each in cohort.table.cells.items() if name in ("age", "sex", "male", "female")}
    later = replace(later, cells=fixed | dict(later.cells))
    values = read_values(later, variables, derivation.model.population.egfr_equation)
    refuse_problems(later, values)
    change = derivation.scores(cohort.values | values.columns) - derivation.scores(cohort.values)
    return np.where(np.isnan(list(values.columns.values())).any(axis=0), np.nan, change)


def change_rows(change: Floats, arms: Mapping[str, Bools]) -> Iterator[Row]:
    """Its quartiles for everyone and in each arm, with Wilcoxon's rank-sum test between the arms."""
    known = ~np.isnan(change)
    samples = {name: change[known & members] for name, members in arms.items()}
    for name, sample in [("all", change[known]), *samples.items()]:
        count = {"people": len(sample)} if len(sample) >= FEWEST_FOR_QUARTILES else {}
        yield {"arm": name} | count | quartiles(sample)
    if samples and min(map(len, samples.values())) >= FEWEST_FOR_QUARTILES and np.ptp(change[known]):
        yield {"arm": BETWEEN_ARMS, "p_value": mannwhitneyu(*samples.values(), method="asymptotic").pvalue}


def later_event_rows(people: Scored, change: Floats, treated: Floats | None) -> Iterator[Row]:
    """Each quartile of the change against the first, among those still at risk at one year, from that day on."""
    at_risk = ~np.isnan(change) & (people.follow_up.time > LANDMARK)
    if at_risk.sum() < FEWEST_FOR_QUARTILES:
        return
    people, groups = people[at_risk], quantile_groups(change[at_risk], 4)
    follow_up = FollowUp(people.follow_up.time - LANDMARK, people.follow_up.status)
    hidden, first = people.hidden([*groups.values()]), next(iter(groups.values()))
    shares: list[float | None] = [None] * len(groups)
    if treated is not None:
        counts = np.array([[np.sum(treated[at_risk][each] == arm) for each in groups.values()] for arm in (1, 0)])
        if not any(hide(each).any() for each in counts) and counts.sum(axis=0).all():
            shares = list(counts[0] / counts.sum(axis=0))
    for at, (name, members) in enumerate(groups.items()):
        row = {"change": name, "treated_share": shares[at]} | people[members].count_cells(hidden[at])
        if at and (hidden[at] or hidden[0]):
            row["note"] = HIDDEN
        elif at:
            pair = members | first
            adjusted = ratio_cells(follow_up[pair], members[pair], people.scores[pair])
            row |= ratio_cells(follow_up[pair], members[pair])
            row |= {f"adjusted_{name}": adjusted.get(name) for name in ("estimate", "lower", "upper")}
        yield row
