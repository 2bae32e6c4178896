"""The members with chronic kidney disease, what their claims show in one year, and who has hyperkalemia in the next."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools
from nephrisk.clinical.criteria import CKD_EGFR
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, EGFR_TESTS
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS
from nephrisk.errors import InputError
from nephrisk.features import claims
from nephrisk.progress import Progress
from nephrisk.records.data_quality import RowStatus, map_lines
from nephrisk.records.flow import NO_DETAILS, SOME_ARE_ILL, Entrants, apply_exclusions, collect
from nephrisk.records.history import NEVER, History
from nephrisk.records.labs import Labs
from nephrisk.records.persons import own_columns
from nephrisk.records.reading import DIAGNOSES, PROCEDURES, Records
from nephrisk.records.sql import Table, mutate, select
from nephrisk.reported import Reported
from nephrisk.studies.hyperkalemia.cohort import coverage, medicines
from nephrisk.studies.hyperkalemia.cohort.coverage import Period
from nephrisk.studies.hyperkalemia.cohort.products import Product
from nephrisk.studies.hyperkalemia.cohort.table import RESERVED, member_table, whole_years

log = logging.getLogger(__name__)

USUAL_PERSON_COLUMNS = ("region", "urbanicity", "plan_type")
_STAGE, _STEPS = "Building the cohort", 7
_LATE_MONTHS = 3  # for which a list can't wait: it is made with a caution
_WITHOUT = {
    "potassium results": "everyone is flagged as not tested, and hyperkalemia shows only in claims and dispensings",
    "dispensings": "the columns for drugs are blank, and hyperkalemia that shows only as a potassium binder is missed",
    "eGFR or creatinine results": "CKD and its stage show only in claims, and risks may be too low",
    "visits": "the columns for visits and stays are blank",
    "procedures": "dialysis and hospice care may be missed",
}


@dataclass(frozen=True)
class Study:
    """With `features_only`, the baseline year alone is read. With `as_of` too, it is the twelve months to that day."""

    baseline_year: int
    features_only: bool = False
    max_gap: int = 0
    person_columns: Sequence[str] | None = None  # by default, those of USUAL_PERSON_COLUMNS that are there
    products: Mapping[str, Product] | None = None
    equation: Equation = "2009"
    as_of: date | None = None

    def __post_init__(self) -> None:
        if not 1950 <= self.baseline_year <= 2800:
            raise InputError("--baseline-year takes a year with four digits, such as --baseline-year 2016.")
        if not 0 <= self.max_gap <= 180:
            raise InputError("--max-gap takes a number of days from 0 to 180.")

    @property
    def baseline(self) -> Period:
        return Period.up_to(self.as_of) if self.as_of else Period.of(self.baseline_year)

    @property
    def period(self) -> Period:
        return self.baseline if self.features_only else Period.of(self.baseline_year, 2)

    @property
    def years(self) -> str:
        return str(self.period)

    @property
    def option(self) -> str:
        return "--as-of" if self.as_of else "--baseline-year"

    @property
    def advice(self) -> str:
        """For records that don't cover the period."""
        mend = f"Export the rest, or change {self.option}."
        if self.features_only:
            return f"The records must cover all of {self.period}. {mend}"
        return f"The records must cover both {self.period}. {mend} For `nephrisk worklist`, twelve months are enough."


@dataclass(frozen=True, repr=False)
class Members(Reported):
    """What `cohort` returns for claims. Its counts are exact, unlike those in the flow chart's files.

    Attributes:
        table: A row for each member, with the predictors and, unless `features_only`, the outcome.
        flow: The members `excluded` and `remaining` at each `step`.
        account: Data quality: how many `rows` of each `table` and `item` were put to each `use`, and the `reason`.
        cautions: Warnings about the records, as sentences.
    """

    table: pd.DataFrame
    flow: pd.DataFrame
    account: pd.DataFrame
    study: Study
    person_columns: tuple[str, ...]
    simulated: bool
    cautions: tuple[str, ...]
    other_drugs: Mapping[str, int]  # the names that were taken for drugs that don't move potassium, and their people


def build_members(
    opened: Records, study: Study, progress: Progress, also: Callable[[History], None] | None = None
) -> Members:
    """`also` is given each batch of those who enter, with their baseline year."""
    progress(_STAGE, 0, _STEPS)
    extra = _person_columns(opened, study)
    records = Records(opened.source, extra)
    tables, lacking, cautions, other_drugs = _tables(records, study, progress)
    is_for_today = study.features_only and not study.as_of
    apart = Records(opened.source, extra)  # with an account of its own, or rows would be counted twice
    today = coverage.last_day(apart, coverage.lab_feed(apart)) if is_for_today else None

    def batches() -> Iterator[Entrants]:
        done, spans = 0, Counter[RowStatus]()
        for history in records.histories(claims.CODE_LISTS, ["end_day", *extra], **tables):
            both_years = _during(history, study.period)
            yield (entrants := _entrants(history, both_years, study, lacking, today))
            if also:
                at = history.on(study.baseline.first).where(
                    pd.Index(history.details["id"]).isin(entrants.columns["id"])
                )
                window = history.window(*at, np.full_like(at.day, study.baseline.last))
                also(replace(window, details={"id": history.details["id"][at.person]}))
            spans.update(coverage.count_spans(both_years.enrollment))
            done += len(history)
            progress(_STAGE, _STEPS - 2 + 2 * done / records.persons.count, _STEPS)
        records.account.enter("enrollment in the study's years", "all", spans)

    found, flow = collect(batches())
    table = member_table(found, study.baseline, extra, study.equation)
    if table.empty:
        cautions.append("Nobody entered the cohort. The flow chart shows why.")
    if len(table) >= SOME_ARE_ILL and not table[["charlson", "hypertension"]].any(axis=None):
        cautions.append(
            "No member has a code for kidney disease, hypertension or diabetes, so your codes may not match the "
            "built-in lists. Give your own lists under [codes] in a --map file."
        )
    for caution in cautions:
        log.warning(caution)
    simulated = records.persons.simulated
    table = table.assign(simulated=1) if simulated else table
    return Members(table, flow, records.account.frame(), study, extra, simulated, tuple(cautions), other_drugs)


def _person_columns(records: Records, study: Study) -> tuple[str, ...]:
    if study.person_columns is None:
        return tuple(records.source.columns(records.layout.names["persons"], USUAL_PERSON_COLUMNS))
    return own_columns(study.person_columns, RESERVED)


def _tables(
    records: Records, study: Study, progress: Progress
) -> tuple[dict[str, Table | None], list[str], list[str], Mapping[str, int]]:
    """The tables of a History, the feeds that the baseline year lacks, cautions, and the drugs that are not listed."""
    period = study.period
    if (enrollment := records.enrollment()) is None:
        raise InputError("The records have no enrollment. Add that table, with person_id, start_date and end_date.")
    coverage.check_enrollment(records, enrollment, period, study.advice)
    progress(_STAGE, 1, _STEPS)
    results = _results(records, study)
    progress(_STAGE, 2, _STEPS)
    dispensings, visits = (None if t is None else period.rows(t) for t in (records.dispensings(), records.visits()))
    codes = period.rows(records.events(claims.CODE_LISTS))
    progress(_STAGE, 3, _STEPS)
    lacking, late = _lacking(records, study, enrollment, results, dispensings, visits)
    cautions = [f"The records have no {name} in {study.baseline}, so {_WITHOUT[name]}." for name in lacking]
    if late and not study.features_only:
        raise InputError(
            f"{late} Hyperkalemia in those months would be missed. Export the records again once the claims have all "
            "arrived, or give an earlier --baseline-year."
        )
    if late:  # current members' last claims are always on their way
        cautions.append(f"{late} What happened to members in those months may be missed.")
    progress(_STAGE, 4, _STEPS)
    fills, other_drugs = None, dict[str, int]()
    if dispensings is not None:
        fills, of_fills, other_drugs = medicines.read_fills(records, dispensings, study.products)
        cautions += of_fills
        pharmacy = medicines.pharmacy_visits(study.baseline.rows(dispensings))
        visits = pharmacy if visits is None else select(visits, *pharmacy.columns).union(pharmacy)
    tables = {
        "results": results,
        "codes": codes,
        "visits": None if visits is None else study.baseline.rows(visits),
        "enrollment": mutate(enrollment, day="start_day"),
        "fills": fills,
    }
    return tables, lacking, cautions, other_drugs


def _during(history: History, period: Period) -> History:
    return history.window(*history.on(period.first), history.on(period.last).day)


def _entrants(
    history: History, both_years: History, study: Study, lacking: Sequence[str], today: int | None
) -> Entrants:
    """With `today`, only those who are still members then."""
    baseline, period = _during(history, study.baseline), study.period
    columns = {
        **history.details,
        "birth_day": history.birth_day,
        "male": history.male,
        **claims.conditions(baseline),
        **claims.laboratory(baseline, study.equation),
        **({} if "visits" in lacking else claims.use_of_care(baseline)),
        **({} if "dispensings" in lacking else claims.medicines(baseline, history.on(study.baseline.last).day)),
        "prior_hyperkalemia": claims.hyperkalemia_day(baseline) < NEVER,
        "part_year": claims.days_covered(both_years, both_years.enrollment) < period.days - study.max_gap,
    }
    if not study.features_only:
        onset = claims.hyperkalemia_day(_during(history, Period.of(study.baseline_year + 1)))
        columns["onset"] = np.where(onset < NEVER, onset, np.nan)
    exclusions = _exclusions(columns, both_years, study)
    if today is not None:
        day, spans = max(today, period.last), history.enrollment
        lapsed = spans.first_day(len(history), spans.end_day >= day - study.max_gap) == NEVER
        exclusions["Has since died or left"] = lapsed | (history.death_day < NEVER) | (columns["end_day"] < day)
    return apply_exclusions(columns, exclusions)


def _lacking(
    records: Records,
    study: Study,
    enrollment: Table,
    results: Table | None,
    dispensings: Table | None,
    visits: Table | None,
) -> tuple[list[str], str]:
    """The feeds with nothing in the baseline year, and a sentence on any whose last months are incomplete.

    A table that is empty, or is of other years, is as good as none.
    """
    coded = {
        name: coverage.count_codes(records, name, study.period.rows(table)) for name, table in records.coded.items()
    }

    def used(tables: Sequence[str]) -> Mapping[int, int]:
        return next((coded[name] for name in tables if name in coded and records.account.has_used([name])), {})

    def days(table: Table | None) -> Mapping[int, int]:
        return {} if table is None else coverage.count_days(records, table)

    def tested(period: Period, *tests: str) -> Mapping[int, int]:
        return days(None if results is None else period.rows(results).filter(Labs.is_test(*tests)))

    for_outcome = {
        "potassium results": tested(study.period, "potassium"),
        "diagnoses": used(DIAGNOSES),
        "dispensings": days(dispensings),
    }
    for_predictors = {
        "eGFR or creatinine results": tested(study.baseline, *EGFR_TESTS),
        "visits": days(None if visits is None else study.baseline.rows(visits)),
    }
    daily = for_outcome | for_predictors | {"procedures": used(PROCEDURES)}
    lacking = [name for name, own in daily.items() if not any(day <= study.baseline.last for day in own)]
    if "diagnoses" in lacking:
        raise InputError(
            f"The records have no diagnoses in {study.baseline}. Add them, with person_id, date, code and system, "
            f"or change {study.option}."
        )
    late_months = _LATE_MONTHS if study.as_of else 0
    coverage.check_coverage(for_outcome, study.period, study.advice, late_months)
    if any(for_predictors.values()):
        coverage.check_coverage(for_predictors, study.baseline, study.advice, late_months)
    if not (study.features_only or daily["potassium results"]):
        raise InputError(
            f"The records have no potassium results in {study.years.replace('and', 'or')}, and most hyperkalemia is "
            "found by them. Add them, or change --baseline-year."
        )
    return lacking, coverage.late_claims(records, enrollment, for_outcome, study.period)


def _results(records: Records, study: Study) -> Table | None:
    name = records.layout.names["labs"]
    if name not in records.source:
        if not study.features_only:
            raise InputError(
                f"The records have no table {name}, and so no potassium results, by which most hyperkalemia is found. "
                "Add it" + (", with person_id, date, test, value and unit." if name == "labs" else ".")
            )
        return None
    labs = records.labs(["potassium", *EGFR_TESTS, *ALBUMINURIA_TESTS], settings=None)
    if "potassium" not in labs.found and (labs.unknown_tests or not study.features_only):
        raise InputError(
            f"The table {name} has no potassium results, by which most hyperkalemia is found. If they are there under "
            "your own codes, name those in a --map file:\n" + map_lines("tests", labs.unknown_tests, "potassium")
        )
    return study.period.rows(labs.table)


def _exclusions(columns: claims.Columns, both_years: History, study: Study) -> dict[str, Bools]:
    """In order: each person is counted under the first that applies."""
    year, period = study.baseline, study.period
    age = whole_years(np.nan_to_num(both_years.birth_day), period.last if study.as_of else period.first)
    gone = np.fmin(both_years.death_day, columns["end_day"]) < period.last
    if study.features_only:  # those who are still members must not vanish from the list
        spans = both_years.enrollment
        still_enrolled = spans.first_day(len(both_years), spans.end_day == period.last) < NEVER
        if study.as_of:
            cover, uncovered, gaps = f"on {study.as_of}", ~still_enrolled | (both_years.death_day <= period.last), ""
        else:
            cover, uncovered = f"at the end of {year}", columns["part_year"] & ~still_enrolled
            gaps = f", nor for all but {study.max_gap} days"
    else:
        cover, uncovered = f"throughout {study.years}", columns["part_year"]
        gaps = f", with at most {study.max_gap} days uncovered"
    return {
        NO_DETAILS: ~columns["usable"],
        f"Not aged 18 to 120 on {study.as_of or f'1 January {year}'}": (age < ADULT_AGE)
        | (age > CONCEPTS["age"].possible[1]),
        f"Not alive and enrolled {cover}{gaps if study.max_gap else ''}": gone | uncovered,
        f"No claim for CKD, and no eGFR under 60, in {year}": ~columns["ckd"] & ~(columns["lowest_egfr"] < CKD_EGFR),
        **({} if study.features_only else {f"Hyperkalemia in {year}": columns["prior_hyperkalemia"]}),
        f"Dialysis in {year}": columns["dialysis"],
        f"Hospice or palliative care in {study.years.replace('and', 'or')}": claims.has_code(both_years, "hospice"),
    }
