"""Run the rules where the records are, and bring back the cohort and the counts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import ibis
import numpy as np
import pandas as pd
from ibis import _

from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G, acr_from_pcr
from nephrisk.clinical.criteria import CONDITIONS
from nephrisk.clinical.egfr import EQUATIONS, Equation
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, EGFR_TESTS
from nephrisk.errors import InputError
from nephrisk.progress import Progress
from nephrisk.records import NEVER, Labs, Records, as_date, as_day
from nephrisk.records.data_quality import map_lines
from nephrisk.records.egfr import daily_egfr
from nephrisk.records.flow import DECIMALS, SOME_ARE_ILL, apply_exclusions, gather
from nephrisk.records.persons import own_columns
from nephrisk.records.reading import DIAGNOSES, PROCEDURES
from nephrisk.records.source import Table
from nephrisk.stats.survival.follow_up import DAYS_PER_YEAR
from nephrisk.studies.prognosis.cohort import rules

log = logging.getLogger(__name__)

_STAGE = "Building the cohort"
_FEED_LAG_DAYS = 30
_SOME_ARE_TREATED = 20  # among this many with kidney failure
_COLUMNS = (
    *("id", "age", "sex", "egfr", "acr_mg_g", "diabetes", "cvd", "time_years", "status", "death_time_years", "death"),
    *("index_date", "egfr_equation", *(f"egfr_{name}" for name in EQUATIONS), "acr_source", "lung_disease", "cancer"),
)


@dataclass(frozen=True)
class BuiltCohort:
    """`flow` and `account` hold exact counts. In the files that `cohort` writes, small ones are hidden."""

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
    # The queries know them by number, so that any name will do that the cohort table lacks.
    own = {f"own_{at}": name for at, name in enumerate(own_columns(person_columns, _COLUMNS))}
    records = Records(opened.source, list(own.values()))
    progress(_STAGE, 0, 10)
    persons = records.persons
    progress(_STAGE, 1, 10)
    labs = records.labs([*EGFR_TESTS, *ALBUMINURIA_TESTS], ["outpatient"])
    entry_start, study_end = _study_period(records, labs, entry_start, study_end)
    progress(_STAGE, 5, 10)
    events, registry = records.events(rules.CODE_LISTS), records.kidney_replacement()
    registers_dialysis = registry is not None and _count(records, registry.filter(_.kind == "dialysis")) > 0
    progress(_STAGE, 6, 10)
    departures = records.departures()
    people = _people(records, labs, events, registry, registers_dialysis, departures, equation, own)
    progress(_STAGE, 9, 10)
    kept = ["index_day", "male", "albuminuria", "source", *(f"egfr_{name}" for name in EQUATIONS)]
    columns = {**{name: people[name] for name in kept}, **rules.baseline_and_outcomes(people, as_day(study_end))}
    columns |= {name: people[name].cast("string") for name in own}
    columns["treated"] = ibis.least(people.replacement_day, people.transplant_day) < NEVER
    exclusions = rules.exclusions(people, as_day(entry_start), as_day(study_end))
    found, flow = apply_exclusions(records.source, people, exclusions, columns)
    progress(_STAGE, 10, 10)

    found = found.sort_values("id", ignore_index=True)
    table = _table(found, equation).assign(**{name: found[number].astype("string") for number, name in own.items()})
    if not records.account.has_used(DIAGNOSES):
        table[["diabetes", *CONDITIONS]] = np.nan
    cautions = _cautions(records, labs, registers_dialysis, study_end, table, bool(found["treated"].any()))
    for caution in cautions:
        log.warning(caution)
    return BuiltCohort(
        table.assign(simulated=1) if persons.simulated else table,
        flow,
        records.account.frame(),
        equation,
        entry_start,
        study_end,
        persons.simulated,
        "the kidney_replacement table" if registers_dialysis else "diagnosis and procedure codes",
        _count(records, departures) > 0,
        cautions,
    )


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


def _count(records: Records, table: Table) -> int:
    return int(records.source.rows(table.aggregate(n=_.count()))[0]["n"])


def _people(
    records: Records,
    labs: Labs,
    events: Table,
    registry: Table | None,
    registers_dialysis: bool,
    departures: Table,
    equation: Equation,
    own: Mapping[str, str],
) -> Table:
    """Everyone in the records, with all that the rules find out about them."""
    keep = records.source.keep
    tested = keep(rules.low_spans(labs.table, equation))
    candidates = labs.table.semi_join(tested.filter(tested.may_enter), "person_id")
    indexed = keep(rules.runs(daily_egfr(candidates, equation)))

    def with_index(table: Table) -> Table:
        return table.join(indexed.select("person_id", "index_day"), "person_id").select(*table.columns, "index_day")

    needed = (_.day == _.index_day) | Labs.is_test(*ALBUMINURIA_TESTS)
    results, events = keep(with_index(labs.table).filter(needed)), with_index(events)
    on_index_day = results.filter(results.day == results.index_day)
    parts = [
        tested.select("person_id", tested=True),
        indexed,
        *(daily_egfr(on_index_day, name).select("person_id", **{f"egfr_{name}": "egfr"}) for name in EQUATIONS),
        rules.albuminuria(results),
        rules.diabetes(events),
        rules.first_codes(events),
        rules.replacement(events, registry, registers_dialysis),
        rules.departure(with_index(departures)),
    ]
    people = gather(records.persons.table.drop("end_day").rename(own), parts)
    days = [name for name in people.columns if name.endswith("_day")]
    return people.mutate(**{name: _[name].fill_null(NEVER) for name in days})


def _table(t: pd.DataFrame, equation: Equation) -> pd.DataFrame:
    source, value = t["source"].to_numpy(int), t["albuminuria"].to_numpy(float)
    acr = value.copy()
    pcr, dipstick = (source == ALBUMINURIA_TESTS.index(name) for name in ("pcr", "dipstick"))
    acr[pcr] = acr_from_pcr(value[pcr])
    acr[dipstick] = np.array(list(DIPSTICK_ACR_MG_G.values()))[value[dipstick].astype(int)]
    (other,) = set(EQUATIONS) - {equation}
    return pd.DataFrame(
        {
            "id": t["id"].astype(str),
            "age": t["age_days"] / DAYS_PER_YEAR,
            "sex": np.where(t["male"].to_numpy(bool), "male", "female"),
            "egfr": t[f"egfr_{equation}"].round(DECIMALS),
            "acr_mg_g": acr.round(DECIMALS),
            **{name: t[name].astype(int) for name in ("diabetes", "cvd")},
            "time_years": t["days"] / DAYS_PER_YEAR,
            "status": t["status"].astype(int),
            "death_time_years": t["death_days"] / DAYS_PER_YEAR,
            "death": t["death"].astype(int),
            "index_date": pd.array(t["index_day"].to_numpy(int).astype("datetime64[D]").tolist(), "date32[pyarrow]"),
            "egfr_equation": equation,
            f"egfr_{other}": t[f"egfr_{other}"].round(DECIMALS),
            "acr_source": np.array(ALBUMINURIA_TESTS)[source],
            **{name: t[name].astype(int) for name in ("lung_disease", "cancer")},
        }
    )


def _cautions(
    records: Records, labs: Labs, registers_dialysis: bool, study_end: date, table: pd.DataFrame, any_treated: bool
) -> tuple[str, ...]:
    end, last_death = as_day(study_end), records.persons.last_death_day
    has_used = records.account.has_used
    late = f"end more than {_FEED_LAG_DAYS} days before the study does"
    nobody_ill = len(table) >= SOME_ARE_ILL and (table[["diabetes", *CONDITIONS]] == 0).all(axis=None)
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
