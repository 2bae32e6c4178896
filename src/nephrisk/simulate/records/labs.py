"""Laboratory results, in two laboratories' units and with their faults. The constants are invented."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from nephrisk.arrays import Floats
from nephrisk.clinical.albuminuria import MG_G_PER_MG_MMOL, acr_from_pcr
from nephrisk.clinical.criteria import ENTRY_EGFR, FAILURE_EGFR, SETTINGS, STAGE_G5_EGFR
from nephrisk.clinical.egfr import CREATININE_UMOL_L_PER_MG_DL, EQUATIONS, KAPPA_FEMALE, KAPPA_MALE, ckd_epi
from nephrisk.clinical.lab_tests import TESTS
from nephrisk.simulate.people import ALBUMINURIA_SOURCES, DIPSTICK_CUTS_MG_G, DIPSTICK_GRADES
from nephrisk.simulate.records.course import Course
from nephrisk.simulate.records.events import Events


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
    "albumin g/dL": Assay("1751-7", "g/dL", "1751-7", 3024561, 8713),
    "albumin g/L": Assay("albumin", "g/L", "1751-7", 3024561, 8636),
    "bicarbonate mEq/L": Assay("1963-8", "mEq/L", "1963-8", 3016293, 9557),
    "bicarbonate mmol/L": Assay("bicarbonate", "mmol/L", "1963-8", 3016293, 8753),
    "calcium mg/dL": Assay("17861-6", "mg/dL", "17861-6", 3006906, 8840),
    "calcium mmol/L": Assay("calcium", "mmol/L", "17861-6", 3006906, 8753),
    "phosphate mg/dL": Assay("2777-1", "mg/dL", "2777-1", 0, 8840),  # unmapped, so known by its source value
    "phosphate mmol/L": Assay("phosphate", "mmol/L", "2777-1", 0, 8753),
    "hemoglobin g/dL": Assay("718-7", "g/dL", "718-7", 3000963, 8713),
    "hemoglobin g/L": Assay("hemoglobin", "g/L", "718-7", 3000963, 8636),
}


class BloodTest(NamedTuple):
    """Its two laboratories' units; and in the first, its usual value and what moves it."""

    units: tuple[str, str]
    usual: float
    per_halving: float  # of eGFR
    per_log_acr: float  # above 30 mg/g
    per_frailty: float
    spread: float  # both between people and between one person's results


BLOOD = {
    "albumin": BloodTest(("g/dL", "g/L"), 4.05, -0.08, -0.08, -0.2, 0.17),
    "bicarbonate": BloodTest(("mEq/L", "mmol/L"), 25.5, -2.0, -0.15, -0.2, 1.8),
    "calcium": BloodTest(("mg/dL", "mmol/L"), 9.4, -0.2, -0.05, -0.08, 0.3),
    "phosphate": BloodTest(("mg/dL", "mmol/L"), 3.6, 0.6, 0.05, 0.03, 0.35),
    "hemoglobin": BloodTest(("g/dL", "g/L"), 12.7, -1.0, -0.08, -0.6, 0.8),
}

SI_SHARE = 0.4
DUPLICATE_SHARE = 0.01
FAULT_SHARE = 1 / 3000  # of creatinines, for each kind of unusable result
USUAL_URINE_TEST = {"acr": 0.49, "pcr": 0.05, "dipstick": 0.46}


def draw_labs(course: Course) -> pd.DataFrame:
    """Columns: person, day, assay (a name in ASSAYS), value (text) and setting."""
    tests = course.tests
    labs = pd.concat(
        [
            *_creatinine(course, tests.events, tests.egfr),
            *_reported_egfr(tests.events, tests.egfr),
            *_unusable(tests.events),
            *_albuminuria(course),
            *_blood(course),
            *_in_hospital(course),
        ],
        ignore_index=True,
    )
    return labs.take(np.argsort(labs["day"].to_numpy(), kind="stable")).reset_index(drop=True)


def _rows(events: Events, assay: str, value: Floats | pd.Index | str, setting: str = "outpatient") -> pd.DataFrame:
    rows = np.repeat(np.arange(len(events)), 1 + events.chance(f"duplicate {assay}", DUPLICATE_SHARE))

    def constant(name: str, among: list[str]) -> object:
        return pd.Categorical.from_codes(np.full(len(rows), among.index(name), np.int8), pd.Index(among))

    text = pa.repeat(value, len(events)) if isinstance(value, str) else pa.array(value).cast(pa.string())
    return pd.DataFrame(
        {
            "person": events.person[rows],
            "day": events.day[rows].astype(np.int16),
            "assay": constant(assay, list(ASSAYS)),
            "value": text.take(rows).to_pandas(),
            "setting": constant(setting, list(SETTINGS)),
        }
    )


def _creatinine(course: Course, tests: Events, egfr: Floats, setting: str = "outpatient") -> list[pd.DataFrame]:
    """The results that give these eGFRs by CKD-EPI 2009."""
    male, terms = course.people.male[tests.person], EQUATIONS["2009"]
    kappa = np.where(male, KAPPA_MALE, KAPPA_FEMALE)
    ratio = egfr / ckd_epi(kappa, course.people.age(tests), male)
    exponent = np.where(ratio > 1, np.where(male, terms.alpha_male, terms.alpha_female), terms.exponent_above_kappa)
    mg_dl = np.clip(kappa * ratio ** (1 / exponent), 0.4, 25)
    si = tests.chance("SI units", SI_SHARE)
    steps = mg_dl * np.where(si, CREATININE_UMOL_L_PER_MG_DL, 100)
    # Rounding toward the middle of its band never takes a result across one of the cohort's limits.
    middle = np.array([0, 12.5, 30, np.inf])[np.searchsorted([FAILURE_EGFR, STAGE_G5_EGFR, ENTRY_EGFR], egfr)]
    steps = np.where(egfr > middle, np.ceil(steps), np.floor(steps))
    return [
        _rows(tests[si], "creatinine_umol_l", steps[si], setting),
        _rows(tests[~si], "creatinine_mg_dl", steps[~si] / 100, setting),
    ]


def _reported_egfr(tests: Events, egfr: Floats) -> list[pd.DataFrame]:
    """A laboratory's own figure beside some creatinines, which differs from ours."""
    reported, figure = tests.chance("reported eGFR", 0.15), np.round(1.06 * egfr)
    high, exact = reported & (figure > 60), reported & (figure <= 60)
    return [_rows(tests[high], "egfr", ">60"), _rows(tests[exact], "egfr", figure[exact])]


def _unusable(tests: Events) -> list[pd.DataFrame]:
    faults = [("creatinine_mg_dl", "hemolyzed"), ("creatinine_mg_dl", "999"), ("creatinine_without_unit", "14")]
    return [_rows(tests.some(f"fault {value}", FAULT_SHARE), assay, value) for assay, value in faults]


def _habit(course: Course, purpose: str) -> Floats:
    """At each test, a standard normal score that is always the same for its person."""
    return course.people.first_tests.normal(purpose)[course.tests.events.person]


def _concern(course: Course) -> Floats:
    """At each test, what the patient's state adds to the log odds that a doctor orders more."""
    visits = course.tests.events
    referred = course.referral_day[visits.person] <= visits.day
    return np.asarray(0.8 * referred - 0.5 * np.log(course.tests.egfr / 37))


def _albuminuria(course: Course) -> list[pd.DataFrame]:
    """Most have a urine test when their disease is found. Many have no other, above all the old without diabetes."""
    tests, visits = course.tests, course.tests.events
    low = np.flatnonzero((tests.egfr < ENTRY_EGFR) & (course.people.years_ill[visits.person] == 0))
    log_odds = -3.3 + 1.5 * _habit(course, "orders urine tests") + _concern(course)
    log_odds += 0.8 * course.has("diabetes", visits) - 0.02 * (course.people.age(visits) - 75)
    log_odds[low[np.unique(visits.person[low], return_index=True)[1]]] += 6.6
    ordered = visits.chance("urine test", expit(log_odds))

    visits, shares = visits[ordered], list(USUAL_URINE_TEST.values())
    usual = course.people.first_tests.choice("usual urine test", shares)[visits.person]
    source = np.where(visits.chance("another urine test", 0.15), visits.choice("which urine test", shares), usual)
    acr = np.minimum(tests.true_acr_mg_g[ordered] * np.exp(0.4 * visits.normal("ACR")), 15_000)
    return [
        rows
        for rank, name in enumerate(ALBUMINURIA_SOURCES)
        for rows in _urine_results(name, visits[source == rank], acr[source == rank])
    ]


def _urine_results(source: str, tests: Events, acr_mg_g: Floats) -> list[pd.DataFrame]:
    if source == "dipstick":
        return [_rows(tests, "dipstick", pd.Index(DIPSTICK_GRADES).take(np.searchsorted(DIPSTICK_CUTS_MG_G, acr_mg_g)))]
    pcr_grid = np.geomspace(10, 30_000, 2000)
    mg_g = np.interp(acr_mg_g, acr_from_pcr(pcr_grid), pcr_grid) if source == "pcr" else acr_mg_g
    si = tests.chance("SI units", SI_SHARE)
    undetected = ~si & (mg_g < 3)
    measured = ~si & ~undetected
    return [
        _rows(tests[si], f"{source}_mg_mmol", np.maximum(mg_g[si] / MG_G_PER_MG_MMOL, 0.01).round(2)),
        _rows(tests[measured], f"{source}_mg_g", mg_g[measured].round(1)),
        _rows(tests[undetected], f"{source}_mg_g", "<3"),
    ]


def _blood(course: Course) -> list[pd.DataFrame]:
    """Hemoglobin is ordered alone, and the other four as a panel, from which one may be missing."""
    tests, rows = course.tests, []
    log_odds = 1.5 * _habit(course, "orders blood tests") + 2 * _concern(course)
    panel = tests.events.chance("panel", expit(log_odds - 2.6))
    blood_count = tests.events.chance("blood count", expit(log_odds - 1))
    for name, test in BLOOD.items():
        ordered = np.flatnonzero(blood_count if name == "hemoglobin" else panel)
        ordered = ordered[tests.events[ordered].chance(f"has {name}", 0.95)]
        visits = tests.events[ordered]
        value = test.usual + test.per_halving * np.log2(37 / tests.true_egfr[ordered])
        value += test.per_log_acr * np.log(np.maximum(tests.true_acr_mg_g[ordered] / 30, 1))
        value += test.per_frailty * tests.frailty[ordered]
        value += test.spread * (course.people.first_tests.normal(f"own {name}")[visits.person] + visits.normal(name))
        si = visits.chance("SI units", SI_SHARE)
        for unit, chosen in zip(test.units, (~si, si), strict=True):
            shown = np.maximum(value[chosen], test.usual / 4) / TESTS[name].units[unit]
            rows.append(_rows(visits[chosen], f"{name} {unit}", shown.round(2 if TESTS[name].units[unit] > 1 else 1)))
    return rows


def _in_hospital(course: Course) -> list[pd.DataFrame]:
    """A test in the emergency department, then daily ones for the first days on the ward."""
    visits, nights, _, _, egfr = course.emergencies
    days = np.minimum(nights, 3)
    ward, ward_egfr = visits.on(visits.day + 1).repeated(days, every=1), np.repeat(egfr, days)
    ward, ward_egfr = ward[course.on_record(ward)], ward_egfr[course.on_record(ward)]
    return [
        *_creatinine(course, visits, egfr * np.exp(0.1 * visits.normal("eGFR")), "emergency"),
        *_creatinine(course, ward, ward_egfr * np.exp(0.1 * ward.normal("eGFR")), "inpatient"),
        _rows(ward, "potassium", (4.7 + 0.5 * ward.normal("potassium")).round(1), "inpatient"),
    ]
