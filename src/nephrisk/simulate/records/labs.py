"""Laboratory results that tell each person's history, in two laboratories' units and with their faults."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from nephrisk.arrays import Floats
from nephrisk.clinical.albuminuria import MG_G_PER_MG_MMOL, acr_from_pcr
from nephrisk.clinical.criteria import SETTINGS
from nephrisk.clinical.egfr import CREATININE_UMOL_L_PER_MG_DL, EQUATIONS, KAPPA_FEMALE, KAPPA_MALE, ckd_epi
from nephrisk.simulate.people import ALBUMINURIA_SOURCES, DIPSTICK_GRADES, dipstick_grade
from nephrisk.simulate.records.histories import (
    UNTREATED_RUN_DAYS,
    Events,
    Histories,
    joined,
    once,
    repeated,
    scattered,
)
from nephrisk.stats.follow_up import DAYS_PER_YEAR


class Assay(NamedTuple):
    test: str  # as the plain layout spells it
    unit: str | None
    loinc: str
    concept_id: int
    unit_concept_id: int | None


ASSAYS = {
    "creatinine_mg_dl": Assay("2160-0", "mg/dL", "2160-0", 3016723, 8840),
    "creatinine_umol_l": Assay("creatinine", "umol/L", "2160-0", 3016723, 8749),
    "creatinine_without_unit": Assay("creatinine", None, "2160-0", 3016723, None),
    "egfr": Assay("62238-1", "mL/min/1.73m2", "62238-1", 40764999, 720870),
    "acr_mg_g": Assay("9318-7", "mg/g", "9318-7", 3034485, 8723),
    "acr_mg_mmol": Assay("acr", "mg/mmol", "9318-7", 3034485, 44777612),
    "pcr_mg_g": Assay("2890-2", "mg/g", "2890-2", 3001582, 8723),
    "pcr_mg_mmol": Assay("pcr", "mg/mmol", "2890-2", 3001582, 44777612),
    "dipstick": Assay("dipstick", None, "20454-5", 3014051, None),
    "potassium": Assay("2823-3", "mmol/L", "2823-3", 3023103, 8753),
}

SI_SHARE = 0.4
DUPLICATE_SHARE = 0.01
ROWS_PER_FAULT = 3000  # of creatinine, for each kind of unusable result
RUN_DAYS = 90
WINDOW_DAYS = 3 * 366


def draw_labs(histories: Histories, admissions: Events, rng: np.random.Generator) -> pd.DataFrame:
    """Columns: person, day, assay (a name in ASSAYS), value (text) and setting."""
    tests = _outpatient_tests(histories, rng)
    egfr = _egfr(histories, tests, rng)
    labs = pd.concat(
        [
            *_creatinine(histories, tests, egfr, rng),
            *_reported_egfr(tests, egfr, rng),
            *_passing_dips(histories, tests, rng),
            *_acute_injuries(histories, admissions, rng),
            *_unusable(tests, rng),
            *_albuminuria(histories, rng),
        ],
        ignore_index=True,
    )
    rows = np.repeat(np.arange(len(labs)), 1 + (rng.random(len(labs)) < DUPLICATE_SHARE))
    return labs.take(rows[np.argsort(labs["day"].to_numpy()[rows], kind="stable")]).reset_index(drop=True)


def _rows(events: Events, assay: str, value: Floats | pd.Index | str, setting: str = "outpatient") -> pd.DataFrame:
    def constant(name: str, among: list[str]) -> object:
        return pd.Categorical.from_codes(np.full(len(events.day), among.index(name), np.int8), pd.Index(among))

    text = pa.array(value).cast(pa.string()).to_pandas() if isinstance(value, np.ndarray) else value
    return pd.DataFrame(
        {
            "person": events.person,
            "day": events.day,
            "assay": constant(assay, list(ASSAYS)),
            "value": text,
            "setting": constant(setting, list(SETTINGS)),
        }
    )


def _outpatient_tests(histories: Histories, rng: np.random.Generator) -> Events:
    """Routine tests, and those on the days that the history names, with none that would move those days."""
    h = histories
    routine = joined(scattered(h.first_day, h.last_day, 1.3, rng), scattered(h.index_day, h.last_day, 1.5, rng))
    person, day = routine
    entering = (h.run_day[person] + RUN_DAYS < day) & (day <= h.index_day[person])
    failing = (h.failure_day[person] - UNTREATED_RUN_DAYS + RUN_DAYS < day) & (day <= h.failure_day[person])
    untreated = h.failed_by("untreated")
    return joined(
        routine.where(~entering & ~failing),
        once(h.run_day < h.index_day, h.run_day),
        once(h.story == "earlier_stage_5", h.run_day + RUN_DAYS + 10),
        Events(np.arange(len(h.people)), h.index_day),
        untreated.later(-UNTREATED_RUN_DAYS),
        untreated,
    )


def _egfr(histories: Histories, tests: Events, rng: np.random.Generator) -> Floats:
    """A noisy decline, held within the range of the phase that each test falls in."""
    h, (person, day) = histories, tests
    at_index, index_day, failure_day = h.people.egfr[person], h.index_day[person], h.failure_day[person]
    noise = np.exp(rng.normal(0, 0.08, len(day)))
    yearly_loss = rng.normal(0.02, 0.03, len(h.people))[person]
    years = (day - index_day) / DAYS_PER_YEAR
    to_failure = np.clip((day - index_day) / (failure_day - index_day), 0, 1)
    trend = at_index * np.exp(-yearly_loss * years) * noise
    on_course = np.where(failure_day < h.death_day[person], at_index * (10 / at_index) ** to_failure * noise, trend)
    untreated, transplanted = (h.failure_kind == "untreated")[person], (h.failure_kind == "transplant")[person]
    phases = [
        (day == index_day, at_index),
        (day < h.run_day[person], np.clip(np.maximum(trend, (50 - 2 * years.clip(max=0)) * noise), 46, 110)),
        ((day < index_day) & (h.story == "earlier_stage_5")[person], np.clip(12.5 * noise, 10.5, 14.5)),
        (day < index_day, np.clip(trend, 15.5, 44.5)),
        (transplanted & (day > failure_day), 52 * noise),
        (day >= failure_day - UNTREATED_RUN_DAYS * untreated, np.minimum(7.5 * noise, 9.5)),
    ]
    when, then = zip(*phases, strict=True)
    return np.asarray(np.select(when, then, np.maximum(on_course, 10.5)))


def _creatinine(
    histories: Histories, tests: Events, egfr: Floats, rng: np.random.Generator, setting: str = "outpatient"
) -> list[pd.DataFrame]:
    """The results that give these eGFRs by CKD-EPI 2009."""
    male, terms = histories.people.male[tests.person], EQUATIONS["2009"]
    kappa = np.where(male, KAPPA_MALE, KAPPA_FEMALE)
    ratio = egfr / ckd_epi(kappa, histories.age(tests), male)
    exponent = np.where(ratio > 1, np.where(male, terms.alpha_male, terms.alpha_female), terms.exponent_above_kappa)
    mg_dl = np.clip(kappa * ratio ** (1 / exponent), 0.4, 25)
    si = rng.random(len(egfr)) < SI_SHARE
    steps = mg_dl * np.where(si, CREATININE_UMOL_L_PER_MG_DL, 100)
    # Rounding toward an eGFR of 30 never takes an index test out of 15 to 45.
    steps = np.where(egfr > 30, np.ceil(steps), np.floor(steps))
    return [
        _rows(tests.where(si), "creatinine_umol_l", steps[si], setting),
        _rows(tests.where(~si), "creatinine_mg_dl", steps[~si] / 100, setting),
    ]


def _reported_egfr(tests: Events, egfr: Floats, rng: np.random.Generator) -> list[pd.DataFrame]:
    """A laboratory's own figure beside some creatinines, which differs from ours."""
    reported, figure = rng.random(len(egfr)) < 0.15, np.round(1.06 * egfr)
    high, exact = reported & (figure > 60), reported & (figure <= 60)
    return [_rows(tests.where(high), "egfr", ">60"), _rows(tests.where(exact), "egfr", figure[exact])]


def _passing_dips(histories: Histories, tests: Events, rng: np.random.Generator) -> list[pd.DataFrame]:
    """An eGFR under 45 that a repeat test does not confirm."""
    dips = tests.some(0.03, rng).later(3)
    dips = dips.where(dips.day + 14 < np.minimum(histories.run_day, histories.last_day)[dips.person])
    count = len(dips.day)
    egfr = np.r_[rng.uniform(36, 44, count), rng.uniform(48, 58, count)]
    return _creatinine(histories, joined(dips, dips.later(14)), egfr, rng)


def _acute_injuries(histories: Histories, admissions: Events, rng: np.random.Generator) -> list[pd.DataFrame]:
    """A test in the emergency department, then daily ones on the ward."""
    count = len(admissions.day)
    ward = repeated(admissions.later(1), rng.integers(2, 8, count), every=1)
    ward = ward.where(histories.on_record(ward))
    return [
        *_creatinine(histories, admissions, rng.uniform(6, 25, count), rng, "emergency"),
        *_creatinine(histories, ward, rng.uniform(8, 40, len(ward.day)), rng, "inpatient"),
        _rows(ward, "potassium", rng.normal(4.7, 0.5, len(ward.day)).round(1), "inpatient"),
    ]


def _unusable(tests: Events, rng: np.random.Generator) -> list[pd.DataFrame]:
    faults = [("creatinine_mg_dl", "hemolyzed"), ("creatinine_mg_dl", "999"), ("creatinine_without_unit", "14")]
    chosen = rng.integers(len(tests.day), size=(len(faults), len(tests.day) // ROWS_PER_FAULT))
    return [
        _rows(Events(tests.person[rows], tests.day[rows]), assay, value)
        for rows, (assay, value) in zip(chosen, faults, strict=True)
    ]


def _albuminuria(histories: Histories, rng: np.random.Generator) -> list[pd.DataFrame]:
    """The result that counts, among others that are too old, too late, superseded or of a lesser kind."""
    h, people = histories, histories.people
    tested = h.story != "no_albuminuria"
    counted_day = np.maximum(h.index_day - (1000 * rng.random(len(people)) ** 3).astype(np.int64), h.first_day)
    rows = []
    for rank, source in enumerate(ALBUMINURIA_SOURCES):
        counted = once(tested & (people.albuminuria_source == rank), counted_day)
        person, day = others = scattered(h.first_day, h.last_day, 0.05 if source == "pcr" else 0.25, rng)
        outside = (day > h.index_day[person]) | (day < h.index_day[person] - WINDOW_DAYS)
        best = people.albuminuria_source[person]
        outranked = tested[person] & ((best < rank) | ((best == rank) & (day < counted_day[person])))
        others = others.where(outside | outranked)
        tests = joined(counted, others)
        noise = np.r_[np.zeros(len(counted.day)), rng.normal(0, 0.5, len(others.day))]
        rows += _urine_results(source, tests, np.minimum(people.acr_mg_g[tests.person] * np.exp(noise), 15_000), rng)
    return rows


def _urine_results(source: str, tests: Events, acr_mg_g: Floats, rng: np.random.Generator) -> list[pd.DataFrame]:
    if source == "dipstick":
        return [_rows(tests, "dipstick", pd.Index(DIPSTICK_GRADES).take(dipstick_grade(acr_mg_g)))]
    pcr_grid = np.geomspace(10, 30_000, 2000)
    mg_g = np.interp(acr_mg_g, acr_from_pcr(pcr_grid), pcr_grid) if source == "pcr" else acr_mg_g
    si = rng.random(len(mg_g)) < SI_SHARE
    undetected = ~si & (mg_g < 3)
    measured = ~si & ~undetected
    return [
        _rows(tests.where(si), f"{source}_mg_mmol", (mg_g[si] / MG_G_PER_MG_MMOL).round(2)),
        _rows(tests.where(measured), f"{source}_mg_g", mg_g[measured].round(1)),
        _rows(tests.where(undetected), f"{source}_mg_g", "<3"),
    ]
