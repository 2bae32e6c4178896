"""A cohort table from records, with the flow of who was left out and the account of the data."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from nephrisk.clinical.criteria import CONDITIONS
from nephrisk.clinical.egfr import EQUATIONS, Equation
from nephrisk.clinical.lab_tests import BLOOD_TESTS, TESTS
from nephrisk.clinical.predictors import HISTORY, TRENDS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.cohorts import period
from nephrisk.cohorts.dynamic import landmark_rows
from nephrisk.cohorts.entry import entrants
from nephrisk.cohorts.reading import KidneyRecords
from nephrisk.cohorts.rows import as_dates
from nephrisk.errors import InputError
from nephrisk.features.eligibility import Study
from nephrisk.progress import Progress
from nephrisk.records.data_quality import RowStatus
from nephrisk.records.flow import DECIMALS, SOME_ARE_ILL, collect
from nephrisk.records.history import as_date, as_day
from nephrisk.records.persons import own_columns
from nephrisk.records.reading import Records
from nephrisk.reported import Reported

log = logging.getLogger(__name__)

_SOME_ARE_TREATED = 20  # among this many with kidney failure
_DISEASES = ("diabetes", "cvd", "lung_disease", "cancer")
_WORKED_OUT = ("age", "egfr", "acr_mg_g", *TRENDS)  # possible results can give impossible values of these
_COLUMNS = (
    *("id", "landmark_date", "age", "sex", "egfr", "acr_mg_g", "diabetes", "cvd"),
    *("time_years", "status", "death_time_years", "death", "index_date", "years_since_index"),
    *("egfr_equation", *(f"egfr_{name}" for name in EQUATIONS), "acr_source", "lung_disease", "cancer"),
    *("hypertension", *HISTORY, "study", "qualifying_days", "qualifying_tests", *CONDITIONS["cvd"]),
)


@dataclass(frozen=True)
class BuiltCohort(Reported):
    """What `cohort` returns. Its counts are exact, unlike those in the flow chart's files.

    Attributes:
        table: The cohort table, with a row for each person, or for each person and landmark.
        flow: The people `excluded` and `remaining` at each `step`.
        account: Data quality: how many `rows` of each `table` and `item` were put to each `use`, and the `reason`.
        entry_start, study_end: The dates that were given, or else found from the records.
        cautions: Warnings about the records, as sentences.
    """

    table: pd.DataFrame
    flow: pd.DataFrame
    account: pd.DataFrame
    study: Study
    egfr_equation: Equation
    entry_start: date
    study_end: date
    as_of: date | None
    simulated: bool
    dialysis_from: str
    has_departures: bool
    cautions: tuple[str, ...]


@dataclass(frozen=True)
class CohortPlan:
    study: Study = "prognosis"
    equation: Equation = "2009"
    entry_start: date | None = None
    study_end: date | None = None
    as_of: date | None = None
    check_end: bool = True  # against the feeds


def read_for_cohort(opened: Records, person_columns: Sequence[str], progress: Progress) -> KidneyRecords:
    return KidneyRecords(opened, own_columns(person_columns, (*_COLUMNS, "treated")), progress)


def build_cohort(kidney: KidneyRecords, plan: CohortPlan) -> BuiltCohort:
    records, own, is_dynamic = kidney.records, kidney.person_columns, plan.study == "dynamic"
    start, end = _study_period(kidney, plan)
    history_names = HISTORY if is_dynamic else [TESTS[name].concept for name in BLOOD_TESTS]
    names = [
        "age",
        "sex",
        "egfr",
        "acr_mg_g",
        *CONDITIONS,
        *(name for name in history_names if name in kidney.predictors),
    ]
    common, days = (names, own, plan.equation, as_day(start), as_day(end)), Counter[RowStatus]()
    as_of = None if plan.as_of is None else as_day(plan.as_of)
    found, flow = collect(
        landmark_rows(history, *common, as_of, days) if is_dynamic else entrants(history, *common)
        for history in kidney.histories()
    )
    records.account.enter("days on which a row was sought", "all", days)
    # A landmark needs no new diagnosis, so a source that joins late only shortens some histories.
    accepted = is_dynamic or records.source.site_map.accept_surge
    cautions = [] if plan.as_of else period.surge_cautions(kidney, start, end, accepted=accepted)
    table = _table(found, kidney, plan)
    cautions += [
        *(period.end_cautions(kidney, end) if plan.check_end and plan.study_end else ()),
        *kidney.cautions(),
        *_cautions(kidney, table, bool(found["treated"].any())),
    ]
    for caution in cautions:
        log.warning(caution)
    codes = "diagnosis and procedure codes"
    return BuiltCohort(
        table.assign(simulated=1) if kidney.persons.simulated else table,
        flow,
        records.account.frame(),
        plan.study,
        plan.equation,
        start,
        end,
        plan.as_of,
        kidney.persons.simulated,
        f"the kidney_replacement table, or else {codes}" if kidney.registers_dialysis else codes,
        records.source.count(kidney.absences) > 0,
        tuple(cautions),
    )


def _study_period(kidney: KidneyRecords, plan: CohortPlan) -> tuple[date, date]:
    start = plan.entry_start or period.default_start(kidney)
    end, why = (plan.study_end, "") if plan.study_end else period.study_end(kidney)
    ending = f"the study ends on {end}{f' ({why})' if why else ''}"
    if plan.as_of:
        period.check_day(kidney.lab_feed, plan.as_of)
        period.settle_departures(kidney, plan.as_of)
        log.info("The rows are of %s, and %s.", plan.as_of, ending)
        return plan.as_of, end
    words = f"{'Landmarks start' if plan.study == 'dynamic' else 'Entry starts'} on {start}"
    words += f"{'' if plan.entry_start else ' (two years after the first lab result)'}, and {ending}"
    if start > end:
        first, last = map(as_date, kidney.lab_feed.span)
        raise InputError(
            f"{words}, so nobody can enter. The lab results span {first} to {last}. A cohort needs two years of "
            "records before it starts, and then as many as its longest horizon: seven in all, for 5-year risks. Export "
            "more years, or give an earlier --entry-start, or a later --study-end."
        )
    if not (plan.entry_start and plan.study_end):
        log.info("%s.", words)
    return start, end


def _table(t: pd.DataFrame, kidney: KidneyRecords, plan: CohortPlan) -> pd.DataFrame:
    diseases = [name for name in (*CONDITIONS, *CONDITIONS["cvd"]) if name in t]
    counts = [name for name in (*diseases, "admissions") if name in t]
    table = t.astype(dict.fromkeys(counts, int)).assign(
        sex=np.where(t["sex"] == 1, "male", "female"),
        acr_source=t["acr_source"].astype("str").mask(t["acr_source"].isna()),
        egfr_equation=plan.equation,
        study=plan.study,
        **{name: as_dates(t[name]) for name in ("index_date", "landmark_date") if name in t},
    )
    if not kidney.has_diagnoses:
        table[diseases] = np.nan
    # One slip, such as a birth in 1900 and no death, must not stop the whole table from training.
    for name in (name for name in _WORKED_OUT if name in table):
        table[name] = table[name].where(table[name].between(*CONCEPTS[name].possible))
    measured = ["egfr", *(f"egfr_{name}" for name in EQUATIONS), "acr_mg_g", *HISTORY]
    table = table[[name for name in _COLUMNS if name in table]].round(dict.fromkeys(measured, DECIMALS))
    return table.assign(**{name: t[name].astype("string") for name in kidney.person_columns})


def _cautions(kidney: KidneyRecords, table: pd.DataFrame, any_treated: bool) -> list[str]:
    nobody_ill = len(table) >= SOME_ARE_ILL and (table[list(_DISEASES)] == 0).all(axis=None)
    failures = table.loc[table["status"] == 1, "id"].nunique()
    cautions = {
        "Nobody in the cohort has diabetes, cardiovascular disease, lung disease or cancer, so your codes may not "
        "match the built-in lists. Give your own lists under [codes] in a --map file.": nobody_ill,
        "The records have no deaths, so everyone looks alive to the end.": not kidney.persons.deaths,
        "Nobody in the cohort starts dialysis or has a transplant, so your codes may not match the built-in lists, "
        "and the risk of kidney failure may be understated. Add the table kidney_replacement, or your own [codes] in a "
        "--map file.": (kidney.has_procedures and not any_treated and failures >= _SOME_ARE_TREATED),
        "Nobody entered the cohort. The flow chart shows why.": table.empty,
    }
    return [caution for caution, holds in cautions.items() if holds]
