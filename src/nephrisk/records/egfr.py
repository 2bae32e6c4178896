"""CKD-EPI as a query."""

import math

import ibis

from nephrisk.clinical.egfr import EQUATIONS, KAPPA_FEMALE, KAPPA_MALE, Equation
from nephrisk.clinical.lab_tests import EGFR_TESTS
from nephrisk.records.labs import Labs
from nephrisk.records.source import Column, Table
from nephrisk.stats.survival.follow_up import DAYS_PER_YEAR


def egfr_of(results: Table, equation: Equation) -> Column:
    """The eGFR of each creatinine or eGFR result in a table from `Labs`."""
    terms, t = EQUATIONS[equation], results

    def by_sex(if_female: float, if_male: float) -> Column:
        return ibis.ifelse(t.male, if_male, if_female).cast("float64")

    kappa = by_sex(KAPPA_FEMALE, KAPPA_MALE)
    exponent = ibis.ifelse(t.value < kappa, by_sex(terms.alpha_female, terms.alpha_male), terms.exponent_above_kappa)
    aging = (t.day - t.birth_day).cast("float64") / DAYS_PER_YEAR * math.log(terms.per_year)
    computed = (
        by_sex(terms.constant * terms.female_factor, terms.constant) * (exponent * (t.value / kappa).ln() + aging).exp()
    )
    return ibis.ifelse(Labs.is_test("creatinine").resolve(t), computed, t.value)


def daily_egfr(results: Table, equation: Equation) -> Table:
    """The mean eGFR of each day: from creatinine, or else as reported."""
    t = results.filter(Labs.is_test(*EGFR_TESTS))
    t = t.select("person_id", "day", egfr=egfr_of(t, equation), computed=Labs.is_test("creatinine"))
    return t.group_by("person_id", "day").agg(egfr=ibis.coalesce(t.egfr.mean(where=t.computed), t.egfr.mean()))
