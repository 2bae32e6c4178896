"""Which results stand for a patient's eGFR, albuminuria and blood tests, or which test is needed instead."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby, product, takewhile
from statistics import fmean, median, median_low

from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G, acr_from_pcr
from nephrisk.clinical.criteria import ALBUMINURIA_DAYS, CHRONIC_DAYS, CKD_EGFR
from nephrisk.clinical.egfr import USUAL_EQUATION, Equation, ckd_epi
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, EGFR_TESTS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.stats.survival.follow_up import DAYS_PER_YEAR
from nephrisk.web.fhir.codes import BLOOD_TESTS, LAB_TESTS
from nephrisk.web.fhir.findings import Finding, Moment, figure
from nephrisk.web.fhir.results import GRADES, Result, Results

BLOOD_DAYS = 365
SUDDEN_FALL = 0.35
ACUTE_DAYS = 7  # KDIGO's window for acute injury: a repeat within it may be of the same injury
# Two urine tests clearly disagree if the ACRs that they stand for are this many times apart, by the newer test.
# Anything under NORMAL_ACR counts as that, since ratios of small values are mostly noise.
CLEARLY = {"acr": 5, "pcr": 5, "dipstick": 10}
NORMAL_ACR = 30

_CREATININE = "an outpatient serum creatinine"
_REPEAT = "a repeat outpatient serum creatinine"
_ACR = "an outpatient urine albumin-to-creatinine ratio"


@dataclass(frozen=True)
class Egfr:
    """One day's eGFR lies from `low` to `high`, which differ if it was reported as a limit."""

    low: float
    high: float
    results: Sequence[Result]

    @property
    def day(self) -> date:
        return self.results[0].day


def daily_egfr(results: Sequence[Result], birth: date, male: bool, equation: Equation) -> list[Egfr]:
    """Each day's mean, from creatinine if there is one, or else as reported. A value outranks a limit."""
    usable = [each for each in results if each.test in EGFR_TESTS and not each.fault and each.day >= birth]
    assays = [each for each in usable if each.test == "creatinine"]
    ages = [(each.day - birth).days / DAYS_PER_YEAR for each in assays]
    computed = dict(zip(assays, ckd_epi([each.value for each in assays], ages, male, equation).tolist(), strict=True))

    def rank(result: Result) -> tuple[bool, int]:
        return bool(result.comparator), EGFR_TESTS.index(result.test)

    days = []
    for _, group in groupby(usable, lambda each: each.day):
        same_day = sorted(group, key=rank)
        best = [each for each in same_day if rank(each) == rank(same_day[0])]
        ranges = [_range(each, computed.get(each, each.value)) for each in best]
        days.append(Egfr(fmean(low for low, _ in ranges), fmean(high for _, high in ranges), best))
    return days


def _range(result: Result, egfr: float) -> tuple[float, float]:
    if not result.comparator:
        return egfr, egfr
    if ("<" in result.comparator) == (result.test == "creatinine"):
        return egfr, math.inf
    return 0, egfr if "=" in result.comparator else egfr - 1e-9


def egfr(
    results: Sequence[Result], days: Sequence[Egfr], moment: Moment, equation: Equation | None, ceiling: float
) -> Finding:
    """The latest eGFR. The Model is for those under `ceiling`; a low one must be shown to be chronic."""
    kidney = [each for each in results if each.test in EGFR_TESTS]
    if lack := _lack(kidney, days[-1].day if days else None, "creatinine or eGFR", moment, BLOOD_DAYS):
        return Finding(need=_CREATININE, why=lack)
    latest = days[-1]
    if latest.low != latest.high:
        # ">60" is enough to show that the Model is not for this patient, but is never scored.
        value = latest.low if latest.low >= ceiling else None
        return Finding(value, need=_CREATININE, why=f"The result of {latest.day} is a limit, not a value.")

    shown, notes = f"{figure(latest.low)} {CONCEPTS['egfr'].unit}", []
    if latest.results[0].test == "creatinine":
        creatinine = figure(fmean(each.value for each in latest.results))
        shown += f", by CKD-EPI {equation or USUAL_EQUATION} from creatinine {creatinine} mg/dL"
    else:
        shown += ", as reported"
        if equation:
            notes.append(f"The eGFR is the laboratory's, and may not be by CKD-EPI {equation}, as the model expects.")
    finding = Finding(latest.low, shown, latest.day, _cited(latest.results), notes=tuple(notes))
    limit = min(ceiling, CKD_EGFR)
    if latest.low < limit:
        finding = _if_chronic(finding, days, limit)
    if not finding.need and (before := _fallen_from(days)):
        why = f"eGFR has fallen by {SUDDEN_FALL:.0%} or more since {before.day}, so this could be acute kidney injury."
        return replace(finding, need=_REPEAT, why=why)
    return finding


def unless_worse_since(finding: Finding, unfit: Sequence[Egfr]) -> Finding:
    """A result that can't be scored, such as an inpatient's, can still show that the kidneys have changed since."""
    if finding.need or finding.day is None:
        return finding
    for each in reversed(unfit):
        if each.day > finding.day and each.high <= (1 - SUDDEN_FALL) * float(finding.value or 0):
            why = (
                f"A later result, of {each.day} and {each.results[0].unfit}, shows a fall in eGFR of "
                f"{SUDDEN_FALL:.0%} or more, so this could be acute kidney injury."
            )
            return replace(finding, need=_REPEAT, why=why)
    return finding


def _fallen_from(days: Sequence[Egfr]) -> Egfr | None:
    """A much higher result of the last 90 days; or the one before those, until the new level has lasted a week."""
    latest = days[-1]
    gaps = {(latest.day - each.day).days: each for each in reversed(days[:-1])}
    compared = [gap for gap in gaps if gap <= CHRONIC_DAYS]
    if max(compared, default=0) <= ACUTE_DAYS:
        compared += [gap for gap in gaps if CHRONIC_DAYS < gap <= BLOOD_DAYS][:1]
    return next((gaps[gap] for gap in compared if latest.high <= (1 - SUDDEN_FALL) * gaps[gap].low), None)


def _if_chronic(finding: Finding, days: Sequence[Egfr], limit: float) -> Finding:
    latest = days[-1]
    run = list(takewhile(lambda each: each.high < limit, reversed(days)))
    proof = next((each for each in run if (latest.day - each.day).days > CHRONIC_DAYS), None)
    if proof is None:
        why = (
            f"Outpatient eGFR is not shown to have stayed under {limit:g} for more than {CHRONIC_DAYS} days, so this "
            f"could be acute kidney injury. The low results date from {run[-1].day}."
        )
        return replace(finding, need=_REPEAT, why=why)
    shown = f"{finding.shown}; under {limit:g} since {run[-1].day}"
    return replace(finding, shown=shown, basis=finding.basis + _cited(proof.results))


def albuminuria(results: Results, moment: Moment) -> Finding:
    """As in a cohort: the latest ACR of three years, else PCR, else dipstick, and of one day's results the median."""
    urine = [each for each in results.outpatient if each.test in ALBUMINURIA_TESTS]
    recent = [each for each in urine if not each.fault and moment.days_since(each.day) <= ALBUMINURIA_DAYS]
    test = next((name for name in ALBUMINURIA_TESTS if any(each.test == name for each in recent)), None)
    rivals = [each for each in urine if not test or ALBUMINURIA_TESTS.index(each.test) <= ALBUMINURIA_TESTS.index(test)]
    used = _latest([each for each in urine if test in (each.test, None)])
    if lack := _lack(rivals, used[0].day if used else None, "ACR, PCR or dipstick", moment, ALBUMINURIA_DAYS):
        return Finding(need=_ACR, why=lack)

    acr, shown = _acr(used)
    notes = {
        f"Albuminuria was reported as {each.comparator}{figure(each.value)} mg/g, and counts as "
        + ("half of that." if "<" in each.comparator else "that, which may understate the risk.")
        for each in used
        if each.comparator
    }
    why = _contradiction(results, acr, used[0].day)
    return Finding(acr, shown, used[0].day, _cited(used), _ACR if why else "", why, tuple(sorted(notes)))


def _acr(same_day: Sequence[Result]) -> tuple[float, str]:
    """The ACR that one test's results stand for, as a number and in words."""
    values = [each.value * (LAB_TESTS[each.test].below if "<" in each.comparator else 1) for each in same_day]
    if same_day[0].test == "dipstick":
        grade = GRADES[int(median_low(values))]
        acr, source = DIPSTICK_ACR_MG_G[grade], f", estimated from dipstick {grade}"
    elif same_day[0].test == "pcr":
        acr, source = float(acr_from_pcr(median(values))), f", estimated from PCR {figure(median(values))} mg/g"
    else:
        acr, source = median(values), ""
    return acr, f"{figure(acr)} mg/g{source}"


def _contradiction(results: Results, acr: float, day: date) -> str:
    """Why `acr` won't do, if since `day` a lesser test clearly disagrees, or an unfit result is clearly worse."""
    for test, own in product(ALBUMINURIA_TESTS, (results.outpatient, results.unfit)):
        if later := _latest([each for each in own if each.test == test and each.day > day]):
            (other, shown), unfit = _acr(later), later[0].unfit
            rise = max(other, NORMAL_ACR) / max(acr, NORMAL_ACR)
            if rise >= CLEARLY[test] or (1 / rise >= CLEARLY[test] and not unfit):
                when = f"{later[0].day} and {unfit}" if unfit else later[0].day
                return f"A later urine test, of {when}, clearly disagrees with that of {day}: its ACR is {shown}."
    return ""


def blood_test(concept: str, results: Sequence[Result], moment: Moment) -> Finding:
    test = BLOOD_TESTS[concept]
    own = [replace(r, fault="is a limit, not a value") if r.comparator else r for r in results if r.test == test]
    used = _latest(own)
    if lack := _lack(own, used[0].day if used else None, test, moment, BLOOD_DAYS):
        return Finding(need=f"an outpatient serum {test}", why=lack)
    value = fmean(each.value for each in used)
    return Finding(value, f"{figure(value)} {CONCEPTS[concept].unit}", used[0].day, _cited(used))


def _latest(results: Sequence[Result]) -> list[Result]:
    usable = [each for each in results if not each.fault]
    return [each for each in usable if each.day == usable[-1].day]


def _lack(results: Sequence[Result], day: date | None, name: str, moment: Moment, most_days: int) -> str:
    """Why the result of `day` won't do, if so. It never stands in for a later one that can't be read."""
    faulty = [each for each in results if each.fault and (day is None or each.day > day)]
    if faulty and moment.days_since(faulty[-1].day) <= most_days:
        return f"The latest {name}, of {faulty[-1].day}, {faulty[-1].fault}."
    if day is None:
        return f"There is no usable outpatient {name}."
    if moment.days_since(day) > most_days:
        years = round(most_days / DAYS_PER_YEAR)
        return f"The latest outpatient {name}, of {day}, is over {'a year' if years == 1 else f'{years} years'} old."
    return ""


def _cited(results: Iterable[Result]) -> tuple[str, ...]:
    return tuple(each.reference for each in results)
