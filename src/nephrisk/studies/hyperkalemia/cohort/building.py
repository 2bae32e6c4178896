"""Run the rules where the claims are, and bring back the members and the counts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import ibis
import pandas as pd
from ibis import _

from nephrisk.clinical.criteria import CKD_EGFR
from nephrisk.clinical.drugs import CLASSES
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.lab_tests import EGFR_TESTS
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS
from nephrisk.errors import InputError
from nephrisk.progress import Progress
from nephrisk.records import NEVER, Labs, Records, as_day
from nephrisk.records.data_quality import map_lines
from nephrisk.records.flow import SOME_ARE_ILL, apply_exclusions, gather
from nephrisk.records.persons import own_columns
from nephrisk.records.reading import DIAGNOSES, PROCEDURES
from nephrisk.records.source import Column, Table
from nephrisk.studies.hyperkalemia.cohort import coverage, medicines, rules
from nephrisk.studies.hyperkalemia.cohort.products import Product
from nephrisk.studies.hyperkalemia.cohort.rules import Period
from nephrisk.studies.hyperkalemia.cohort.table import RESERVED, member_table

log = logging.getLogger(__name__)

USUAL_PERSON_COLUMNS = ("region", "urbanicity", "plan_type")
_STAGE, _STEPS = "Building the cohort", 7
_WITHOUT = {
    "potassium results": "everyone is flagged as not tested, and hyperkalemia shows only in claims and dispensings",
    "dispensings": "the columns for drugs are blank, and hyperkalemia that shows only as a potassium binder is missed",
    "eGFR or creatinine results": "CKD and its stage show only in claims, and risks may be too low",
    "visits": "the columns for visits and stays are blank",
    "procedures": "dialysis and hospice care may be missed",
}


@dataclass(frozen=True)
class Study:
    """With `features_only`, the baseline year alone is read, to score current members."""

    baseline_year: int
    features_only: bool = False
    max_gap: int = 0
    person_columns: Sequence[str] | None = None  # by default, those of USUAL_PERSON_COLUMNS that are there
    products: Mapping[str, Product] | None = None
    equation: Equation = "2009"

    def __post_init__(self) -> None:
        if not 1950 <= self.baseline_year <= 2800:
            raise InputError("--baseline-year takes a year with four digits, such as --baseline-year 2016.")
        if not 0 <= self.max_gap <= 180:
            raise InputError("--max-gap takes a number of days from 0 to 180.")

    @property
    def baseline(self) -> Period:
        return Period.of(self.baseline_year)

    @property
    def period(self) -> Period:
        return Period.of(self.baseline_year, 1 if self.features_only else 2)

    @property
    def years(self) -> str:
        return str(self.baseline_year) + f" and {self.baseline_year + 1}" * (not self.features_only)


@dataclass(frozen=True, repr=False)
class Members:
    """`flow` and `account` hold exact counts. In the files that are written, small ones are hidden."""

    table: pd.DataFrame
    flow: pd.DataFrame
    account: pd.DataFrame
    study: Study
    person_columns: tuple[str, ...]
    simulated: bool
    cautions: tuple[str, ...]


def build_members(opened: Records, study: Study, progress: Progress) -> Members:
    progress(_STAGE, 0, _STEPS)
    extra = _person_columns(opened, study)
    records = Records(opened.source, extra)
    people, cautions = _people(records, study, progress)
    columns = {name: people[name] for name in people.columns if name not in ("person_id", "usable")}
    columns |= {name: people[name].cast("string") for name in extra}
    found, flow = apply_exclusions(records.source, people, _exclusions(people, study), columns)
    progress(_STAGE, _STEPS, _STEPS)
    table = member_table(found, study.baseline_year, extra, study.equation)
    cautions += ["Nobody entered the cohort. The flow chart shows why."] * table.empty
    if len(table) >= SOME_ARE_ILL and not table[["charlson", "hypertension"]].any(axis=None):
        cautions.append(
            "No member has a code for kidney disease, hypertension or diabetes, so your codes may be written unlike "
            "ours. Give your own lists under [codes] in a --map file."
        )
    for caution in cautions:
        log.warning(caution)
    simulated = records.persons.simulated
    table = table.assign(simulated=1) if simulated else table
    return Members(table, flow, records.account.frame(), study, extra, simulated, tuple(cautions))


def _person_columns(records: Records, study: Study) -> tuple[str, ...]:
    if study.person_columns is None:
        return tuple(records.source.columns(records.layout.names["persons"], USUAL_PERSON_COLUMNS))
    return own_columns(study.person_columns, RESERVED)


def _people(records: Records, study: Study, progress: Progress) -> tuple[Table, list[str]]:
    """Everyone in the records, with all that the rules find out about them; and what a reader should know."""
    keep, period, baseline = records.source.keep, study.period, study.baseline
    if (enrollment := records.enrollment()) is None:
        raise InputError("The records have no enrollment. Add that table, with person_id, start_date and end_date.")
    spans = keep(rules.new_days(enrollment, period))
    coverage.check_enrollment(records, spans, period)
    progress(_STAGE, 1, _STEPS)
    results = _results(records, study)
    progress(_STAGE, 2, _STEPS)
    dispensings, visits = records.dispensings(), records.visits()
    dispensings = None if dispensings is None else period.rows(dispensings)
    events = period.rows(records.events(rules.CODE_LISTS))
    progress(_STAGE, 3, _STEPS)
    lacking = _lacking(records, study, results, dispensings, visits)
    progress(_STAGE, 4, _STEPS)

    parts = [
        rules.enrollment(spans),
        events.filter(events.hospice).select("person_id", hospice=True).distinct(),
        rules.conditions(baseline.rows(events)),
        rules.highest_results(baseline.rows(results)),
        rules.kidney_function(baseline.rows(results), study.equation),
        *([] if visits is None or "visits" in lacking else [rules.use_of_care(baseline.rows(visits))]),
    ]
    binders = events.filter(ibis.literal(False))
    cautions = [f"The records have no {name} in {study.baseline_year}, so {_WITHOUT[name]}." for name in lacking]
    if dispensings is not None:
        fills, of_fills = medicines.read_fills(records, dispensings, study.products)
        cautions += of_fills
        binders = fills.filter(fills.potassium_binder)
        if "dispensings" not in lacking:
            parts += [
                medicines.classes_and_doses(baseline.rows(fills)),
                medicines.days_covered(baseline.rows(fills), baseline),
                medicines.pharmacy_days(baseline.rows(dispensings)),
            ]
    parts.append(rules.onsets(results, events, binders, baseline).select("person_id", prior_hyperkalemia=True))
    if not study.features_only:
        parts.append(rules.onsets(results, events, binders, Period.of(study.baseline_year + 1)).rename(onset="day"))
    progress(_STAGE, 5, _STEPS)
    people = gather(records.persons.table, map(keep, parts))
    flags = [*rules.CONDITIONS, *CLASSES, "hospice", "prior_hyperkalemia"]
    people = people.mutate(**{name: _[name].fill_null(False) for name in flags if name in people.columns})
    people = people.mutate(part_year=_.enrolled_days.fill_null(0) < period.days - study.max_gap)
    progress(_STAGE, 6, _STEPS)
    return people, cautions


def _lacking(
    records: Records, study: Study, results: Table, dispensings: Table | None, visits: Table | None
) -> list[str]:
    """The feeds with nothing in the baseline year. A table that is empty, or is of other years, is as good as none."""
    coded = {
        name: coverage.count_codes(records, name, study.period.rows(table)) for name, table in records.coded.items()
    }

    def used(tables: Sequence[str]) -> Mapping[int, int]:
        return next((coded[name] for name in tables if name in coded and records.account.has_used([name])), {})

    def days(table: Table | None) -> Mapping[int, int]:
        return {} if table is None else coverage.count_days(records, table)

    for_outcome = {
        "potassium results": days(results.filter(Labs.is_test("potassium"))),
        "diagnoses": used(DIAGNOSES),
        "dispensings": days(dispensings),
    }
    for_predictors = {
        "eGFR or creatinine results": days(study.baseline.rows(results).filter(Labs.is_test(*EGFR_TESTS))),
        "visits": days(None if visits is None else study.baseline.rows(visits)),
    }
    daily = for_outcome | for_predictors | {"procedures": used(PROCEDURES)}
    lacking = [name for name, own in daily.items() if not any(day <= study.baseline.last for day in own)]
    if "diagnoses" in lacking:
        raise InputError(
            f"The records have no diagnoses in {study.baseline_year}. Add them, with person_id, date, code and system, "
            "or change --baseline-year."
        )
    coverage.check_coverage(for_outcome, study.period)
    if any(for_predictors.values()):
        coverage.check_coverage(for_predictors, study.baseline)
    if not (study.features_only or daily["potassium results"]):
        raise InputError(
            f"The records have no potassium results in {study.years.replace('and', 'or')}, and most hyperkalemia is "
            "found by them. Add them, or change --baseline-year."
        )
    return lacking


def _results(records: Records, study: Study) -> Table:
    name = records.layout.names["labs"]
    if name not in records.source:
        if not study.features_only:
            raise InputError(
                f"The records have no table {name}, and so no potassium results, by which most hyperkalemia is found. "
                "Add it" + (", with person_id, date, test, value and unit." if name == "labs" else ".")
            )
        nobody = records.persons.table.filter(ibis.literal(False))
        return nobody.select("person_id", "birth_day", "male", day="birth_day", test=0, value=0.0, above=False)
    labs = records.labs(rules.TESTS, settings=None)
    if "potassium" not in labs.found and (labs.unknown_tests or not study.features_only):
        raise InputError(
            f"The table {name} has no potassium results, by which most hyperkalemia is found. If they are there under "
            "your own codes, name those in a --map file:\n" + map_lines("tests", labs.unknown_tests, "potassium")
        )
    return study.period.rows(labs.table)


def _exclusions(t: Table, study: Study) -> dict[str, Column]:
    """In order: each person is counted under the first that applies."""
    year, period = study.baseline_year, study.period
    youngest, oldest = (as_day(date(year - int(age), 1, 1)) for age in (ADULT_AGE, CONCEPTS["age"].possible[1] + 1))
    gone = ibis.least(t.death_day, t.end_day.fill_null(NEVER)) < period.last
    if study.features_only:  # those who are still members must not vanish from the list
        gaps = f", nor for all but {study.max_gap} days" * bool(study.max_gap)
        cover, uncovered = f"at the end of {year}{gaps}", t.part_year & (t.enrolled_to != period.last).fill_null(True)
    else:
        gaps = f", with at most {study.max_gap} days uncovered" * bool(study.max_gap)
        cover, uncovered = f"throughout {study.years}{gaps}", t.part_year
    return {
        "No usable birth date, sex or dates of follow-up": ~t.usable,
        f"Not aged 18 to 120 on 1 January {year}": (t.birth_day > youngest) | (t.birth_day <= oldest),
        f"Not alive and enrolled {cover}": gone | uncovered,
        f"No claim for CKD, and no eGFR under 60, in {year}": ~t.ckd & ~(t.lowest_egfr < CKD_EGFR).fill_null(False),
        **({} if study.features_only else {f"Hyperkalemia in {year}": t.prior_hyperkalemia}),
        f"Dialysis in {year}": t.dialysis,
        f"Hospice or palliative care in {study.years.replace('and', 'or')}": t.hospice,
    }
