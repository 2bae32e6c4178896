"""Who enters the cohort, on which day, with which predictors, and what became of them (Liu et al., BMJ 2024)."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from nephrisk.clinical.criteria import CONDITIONS, STAGE_G5_EGFR
from nephrisk.clinical.egfr import EQUATIONS, Equation
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, EGFR_TESTS, TESTS
from nephrisk.errors import InputError
from nephrisk.features import kidney_failure
from nephrisk.features.eligibility import index_day
from nephrisk.features.predictors import measurement, predictor
from nephrisk.features.results import daily_egfr, settings
from nephrisk.progress import Progress
from nephrisk.records.data_quality import RowStatus, map_lines
from nephrisk.records.flow import DECIMALS, SOME_ARE_ILL, Candidates, apply_exclusions
from nephrisk.records.history import NEVER, History, as_date, as_day, take
from nephrisk.records.labs import Labs
from nephrisk.records.persons import own_columns
from nephrisk.records.reading import DIAGNOSES, PROCEDURES, Records
from nephrisk.stats.follow_up import DAYS_PER_YEAR

log = logging.getLogger(__name__)

_STAGE = "Building the cohort"
_FEED_LAG_DAYS = 30
_SOME_ARE_TREATED = 20  # among this many with kidney failure
_DISEASES = ("diabetes", "cvd", "lung_disease", "cancer")
_CODE_LISTS = (*(each for name in _DISEASES for each in CONDITIONS[name]), *kidney_failure.CODE_LISTS)
_WITHIN_STAY = RowStatus("left out", "dated within an inpatient or emergency visit, though counted above")
_COLUMNS = (
    *("id", "age", "sex", "egfr", "acr_mg_g", "diabetes", "cvd", "time_years", "status", "death_time_years", "death"),
    *("index_date", "egfr_equation", *(f"egfr_{name}" for name in EQUATIONS), "acr_source", "lung_disease", "cancer"),
)


@dataclass(frozen=True)
class BuiltCohort:
    """`flow` and `account` hold exact counts. Those in the files that `cohort` writes are published ones."""

    table: pd.DataFrame
    flow: pd.DataFrame
    account: pd.DataFrame
    egfr_equation: Equation
    entry_start: date
    study_end: date
    simulated: bool
    dialysis_from: str
    has_departures: bool
    cautions: tuple[str, ...]


def build_cohort(
    opened: Records,
    equation: Equation,
    entry_start: date | None,
    study_end: date | None,
    person_columns: Sequence[str],
    progress: Progress,
) -> BuiltCohort:
    own = own_columns(person_columns, _COLUMNS)
    records = Records(opened.source, own)
    progress(_STAGE, 0, 10)
    persons = records.persons
    progress(_STAGE, 1, 10)
    labs = records.labs([*EGFR_TESTS, *ALBUMINURIA_TESTS], ["outpatient"])
    entry_start, study_end = _study_period(records, labs, entry_start, study_end)
    progress(_STAGE, 5, 10)
    codes, absences = records.events(_CODE_LISTS), records.absences()
    histories = records.histories(
        _CODE_LISTS, own, results=labs.recorded, codes=codes, visits=records.visits(only_stays=True), absences=absences
    )

    def batches() -> Iterator[Candidates]:
        done = within_stays = 0
        for history in histories:
            yield _candidates(history, equation, as_day(entry_start), as_day(study_end))
            done += len(history)
            within_stays += int(np.count_nonzero(settings(history) != history.results.setting))
            progress(_STAGE, 7 + 3 * done / persons.count, 10)
        records.account.enter(records.layout.names["labs"], "outpatient results", {_WITHIN_STAY: within_stays})

    found, flow = apply_exclusions(batches())
    table = _table(found, equation).assign(**{name: found[name].astype("string") for name in own})
    if not records.account.has_used(DIAGNOSES):
        table[list(_DISEASES)] = np.nan
    registry = records.kidney_replacement
    registers_dialysis = registry is not None and records.source.count(registry.filter(registry.kind == "dialysis")) > 0
    cautions = _cautions(
        records, labs, registers_dialysis, study_end, table, bool(found["treated_day"].lt(NEVER).any())
    )
    for caution in cautions:
        log.warning(caution)
    codes_used = "diagnosis and procedure codes"
    return BuiltCohort(
        table.assign(simulated=1) if persons.simulated else table,
        flow,
        records.account.frame(),
        equation,
        entry_start,
        study_end,
        persons.simulated,
        f"the kidney_replacement table, or else {codes_used}" if registers_dialysis else codes_used,
        records.source.count(absences) > 0,
        cautions,
    )


def _candidates(history: History, equation: Equation, entry_start: int, study_end: int) -> Candidates:
    at = history.on(index := index_day(history, equation))
    values = {name: predictor(history, at, name, equation) for name in ("age", "sex", "egfr", "acr_mg_g", *_DISEASES)}
    (other,) = set(EQUATIONS) - {equation}
    on_index_day = replace(history, results=history.results[history.results.day == index[history.results.person]])
    urine, urine_rows = measurement(history, at, "acr_mg_g", equation)
    outcomes = kidney_failure.outcomes_after(history, at, study_end, equation)
    replacement, daily = kidney_failure.kidney_replacement(history), daily_egfr(history, equation)
    stage_g5_day = kidney_failure.first_chronic_day(history, STAGE_G5_EGFR, equation)
    columns = {
        **history.details,
        **values,
        f"egfr_{other}": predictor(on_index_day, at, "egfr", other),
        "acr_source": take(urine.test, urine_rows, 0),
        "index_day": index,
        "treated_day": replacement.began,
        "time_years": outcomes.days / DAYS_PER_YEAR,
        "status": outcomes.status,
        "death_time_years": outcomes.death_days / DAYS_PER_YEAR,
        "death": outcomes.death,
    }
    exclusions = {
        "No usable birth date, sex or dates of follow-up": ~history.details["usable"],
        "No outpatient creatinine or eGFR as an adult": daily.first_day(len(history), daily.counts) == NEVER,
        "No eGFR of 15 to 44 after more than 90 days below 45": index == NEVER,
        "Index before the start of entry: not newly documented": index < entry_start,
        "Index after the study's end": index > study_end,
        "Died or left before the index": outcomes.death_days < 0,
        "Kidney replacement, or eGFR below 15 for more than 90 days, by the index": (
            np.minimum(replacement.known, stage_g5_day) <= index
        ),
        "No albuminuria result in the three years to the index": urine_rows < 0,
    }
    return Candidates(columns, exclusions)


def _study_period(records: Records, labs: Labs, entry_start: date | None, study_end: date | None) -> tuple[date, date]:
    if labs.days is None or labs.found.isdisjoint(EGFR_TESTS):
        tests = {text.removeprefix("source value "): rows for text, rows in labs.unknown_tests.items()}
        raise InputError(
            f"The table {records.layout.names['labs']} has no dated creatinine or eGFR results. If they are there "
            "under your own codes, name those in a --map file:\n"
            + map_lines("tests", tests, ", ".join([*EGFR_TESTS, *ALBUMINURIA_TESTS]))
        )
    first_lab, last_lab = map(as_date, labs.days)
    last_death = records.persons.last_death_day
    start_why = end_why = ""
    if entry_start is None:
        entry_start = (pd.Timestamp(first_lab) + pd.DateOffset(years=2)).date()
        start_why = " (two years after the first lab result)"
    if study_end is None:
        study_end = last_lab if last_death is None else min(last_lab, as_date(last_death))
        end_why = f" (where the {'lab results' if study_end == last_lab else 'deaths'} end)"
    period = f"Entry starts on {entry_start}{start_why}, and the study ends on {study_end}{end_why}"
    if entry_start > study_end:
        raise InputError(f"{period}, so nobody can enter. Give an earlier --entry-start, or a later --study-end.")
    log.info("%s.", period)
    return entry_start, study_end


def _table(t: pd.DataFrame, equation: Equation) -> pd.DataFrame:
    (other,) = set(EQUATIONS) - {equation}
    table = t.astype(dict.fromkeys([*_DISEASES, "death"], int)).assign(
        sex=np.where(t["sex"] == 1, "male", "female"),
        index_date=pd.array(t["index_day"].to_numpy(int).astype("datetime64[D]").tolist(), "date32[pyarrow]"),
        egfr_equation=equation,
        acr_source=np.array(list(TESTS))[t["acr_source"]],
    )
    table = table.round(dict.fromkeys(["egfr", f"egfr_{other}", "acr_mg_g"], DECIMALS))
    return table[[name for name in _COLUMNS if name != f"egfr_{equation}"]]


def _cautions(
    records: Records, labs: Labs, registers_dialysis: bool, study_end: date, table: pd.DataFrame, any_treated: bool
) -> tuple[str, ...]:
    end, last_death = as_day(study_end), records.persons.last_death_day
    has_used = records.account.has_used
    late = f"end more than {_FEED_LAG_DAYS} days before the study does"
    nobody_ill = len(table) >= SOME_ARE_ILL and (table[list(_DISEASES)] == 0).all(axis=None)
    cautions = {
        f"The lab results {late}, so the risk of kidney failure may be understated. Check --study-end.": (
            labs.days is not None and end > labs.days[1] + _FEED_LAG_DAYS
        ),
        f"The deaths {late}, so the risk of death may be understated. Check --study-end.": (
            last_death is not None and end > last_death + _FEED_LAG_DAYS
        ),
        "Nobody in the cohort has diabetes, cardiovascular disease, lung disease or cancer, so your codes may be "
        "written unlike ours. Give your own lists under [codes] in a --map file.": nobody_ill,
        "The records have no deaths, so everyone looks alive to the end.": last_death is None,
        "The records have no diagnoses, so the columns for diseases are blank.": not has_used(DIAGNOSES),
        "The records have neither procedures nor a registry of dialysis, so dialysis and transplants may be "
        "missed, and the risk of kidney failure understated.": not (registers_dialysis or has_used(PROCEDURES)),
        "Nobody in the cohort starts dialysis or has a transplant, so your codes may be written unlike ours, and the "
        "risk of kidney failure understated. Add the table kidney_replacement, or your own [codes] in a --map file.": (
            has_used(PROCEDURES) and not any_treated and (table["status"] == 1).sum() >= _SOME_ARE_TREATED
        ),
        "The records have no ACR, PCR or dipstick results. If they are there under your own codes, name those under "
        "[tests] in a --map file.": labs.found.isdisjoint(ALBUMINURIA_TESTS),
        "Nobody entered the cohort. The flow chart shows why.": table.empty,
    }
    return tuple(caution for caution, holds in cautions.items() if holds)
