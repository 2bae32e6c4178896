"""What the clinical rules find in a chart, in words, and with the resources that it rests on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from statistics import fmean

import numpy as np

from nephrisk.clinical.criteria import CHRONIC_DAYS, CONDITIONS, REPLACEMENT_LISTS
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, DIPSTICK_MG_DL, TESTS
from nephrisk.clinical.predictors import TRENDS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.features.eligibility import (
    REPLACEMENT_SIGNS,
    Doubt,
    Scope,
    current_value,
    doubts,
    outside_study,
    past_prediction,
)
from nephrisk.features.kidney_failure import runs_below
from nephrisk.features.predictors import diagnosis_day, measurement, trend_rows
from nephrisk.features.results import DailyResults, as_acr, daily_egfr, is_normal, settings
from nephrisk.model.from_history import DOUBT_WORDS, NO_RISK, TEST_WORDS
from nephrisk.model.prediction import DIPSTICK
from nephrisk.records.fhir.chart import Chart
from nephrisk.records.fhir.dates import UNDATED
from nephrisk.records.fhir.encounters import UNSENT
from nephrisk.records.fhir.history import chart_history
from nephrisk.records.fhir.results import Result
from nephrisk.records.history import OUTPATIENT, UNKNOWN, as_date
from nephrisk.words import capital, first_of

_ANY_DAY = "For a risk on any day, train a model on `nephrisk cohort --study dynamic`, or recalibrate this one on it."
_ACUTE = {Doubt.NOT_CHRONIC, Doubt.SUDDEN_FALL, Doubt.WORSE_SINCE}
_TEST_NAMES = list(TESTS)


@dataclass(frozen=True)
class Finding:
    """`value` is in the concept's unit, and `shown` words it. With a `need` there is no risk, even with a value."""

    value: float | str | None = None
    shown: str = ""
    day: date | None = None
    basis: tuple[str, ...] = ()  # references to the resources that it rests on
    need: str = ""  # what is needed, in a few words
    why: str = ""  # and why, in a sentence
    notes: tuple[str, ...] = ()
    only_missing: bool = False  # whether the need is one that a Model with this input optional can do without


class Findings:
    """For a Model of this `scope`, which `names_equation` or else is given the usual one."""

    def __init__(
        self, chart: Chart, tests: Sequence[str], as_of: date | None, scope: Scope, names_equation: bool
    ) -> None:
        self._chart, self._read = chart, chart_history(chart, tests, as_of)
        self.history, self.at = self._read.history, self._read.history.on(self._read.day)
        self._scope, self._named_equation = scope, names_equation
        self._equation, self._ceiling, self._limit = scope.equation, scope.egfr_ceiling, scope.chronic_egfr
        self._results = list(zip(self._read.results, settings(self.history).tolist(), strict=True))
        self._past = past_prediction(self.history, self.at, self._equation)

    def is_past_prediction(self) -> bool:
        return any(holds[0] for holds in self._past.values())

    def exclusion(self) -> tuple[str, list[str]]:
        """Why no Model is for this patient, if so, and a sentence that cites the records."""
        for name, holds in self._past.items():
            if holds[0]:
                rows = self.history.is_coded(*REPLACEMENT_SIGNS.get(name, ())).nonzero()[0]
                references = list(dict.fromkeys(self._read.code_references[row] for row in rows))
                return NO_RISK[name], [f"See {_cited(references)}."] if references else []
        for name, holds in outside_study(self.history, self.at, self._scope).items():
            if holds[0]:
                return NO_RISK[name], [_ANY_DAY] if name == "past_entry" else []
        return "", []

    def notes(self) -> list[str]:
        """What was left out, and what could not be ruled out."""
        left_out = self._read.left_out + Counter(
            "unreadable" if setting == OUTPATIENT else _why_not_outpatient(result, setting)
            for result, setting in self._results
            if setting != OUTPATIENT or result.reading.fault
        )
        notes = [f"Left out: {_results(n)} {reason}." for reason, n in left_out.items()]
        if "Condition" not in self._chart.listed:
            notes.append("No Condition was sent, so dialysis and a transplant are not ruled out.")
        if opaque := _cited([each.reference for each in self._read.conditions if each.code.is_opaque]):
            notes.append(f"Without wording or a known code, so not ruled out as dialysis or a transplant: {opaque}.")
        if "Encounter" not in self._chart.listed:
            notes.append("No Encounter was sent, so results that name none are taken for an outpatient's.")
        if placed := sum(setting == OUTPATIENT and result.place.why == UNSENT for result, setting in self._results):
            notes.append(f"Taken for an outpatient's, as no stay covers the day: {_results(placed)} {UNSENT}.")
        if kinds := sorted(self._chart.withheld):
            notes.append(f"The EHR warns that it withheld some records ({', '.join(kinds)}), which could change this.")
        if invalid := len(self._chart.invalid):
            notes.append(f"Invalid resources that have no bearing on the risk were passed over ({invalid}).")
        return notes + self._unclosed_stays()

    def _unclosed_stays(self) -> list[str]:
        days = np.array([result.day for result, setting in self._results if setting != OUTPATIENT])
        stays = (each for each in self._read.stays if not each.is_closed)
        cited = _cited([each.reference for each in stays if ((days >= each.day) & (days <= each.end_day)).any()])
        return [f"Without an end, and so taken to cover results of the days that followed: {cited}."] if cited else []

    def concerns_kidneys(self) -> bool:
        """Not if their latest eGFR is 60 or more, nor with neither an eGFR nor a diagnosis of kidney disease."""
        daily = daily_egfr(self.history, self._equation)
        if not len(daily):
            return any(each.code.is_ckd for each in self._read.conditions) or bool(
                self.history.is_coded(*REPLACEMENT_LISTS).any()
            )
        # An outpatient's result outranks the others of its day.
        latest = np.lexsort((daily.outpatient, daily.day))[-1]
        return not is_normal(daily)[latest]

    def of(self, concept: str) -> Finding:
        patient = self._chart.patient.resource
        if concept in ("sex", "egfr") and patient.gender not in CONCEPTS["sex"].levels:
            return Finding(need="the patient's sex", why="The patient's gender is not recorded as female or male.")
        if concept in ("age", "egfr") and patient.birth_date is None:
            return Finding(need="the patient's birth date", why="No birth date is recorded.")
        if concept == "sex":
            return Finding(patient.gender, patient.gender)
        value = float(current_value(self.history, self.at, concept, self._equation)[0])
        if concept == "age":
            has_day = len(patient.birth_date or "") >= len("2000-01-01")
            notes = () if has_day else ("Age is from a birth date that has no day.",)
            return Finding(value, f"{value:.1f} years", notes=notes)
        if concept == "admissions":
            if "Encounter" not in self._chart.listed:
                return Finding(need="the patient's encounters", why="No Encounter was sent.", only_missing=True)
            return Finding(value, f"{value:g}")
        if concept in TRENDS:
            return self._trend(concept, value)
        return self._diagnosis(concept, bool(value)) if concept in CONDITIONS else self._measured(concept, value)

    def _trend(self, concept: str, value: float) -> Finding:
        measured = TRENDS[concept][0]
        if np.isnan(value):
            return replace(self.of(measured), value=None, notes=())
        daily, latest = measurement(self.history, self.at, measured, self._equation)
        _, rows = trend_rows(daily, self.at, latest)
        days = (
            "one day's results" if len(rows) == 1 else f"{len(rows)} days' results since {as_date(daily.day[rows[0]])}"
        )
        return Finding(value, f"{_figure(value)} {CONCEPTS[concept].unit}, from {days}")

    def _measured(self, concept: str, value: float) -> Finding:
        daily, (row,) = measurement(self.history, self.at, concept, self._equation)
        (code,), (cause,) = doubts(self.history, self.at, concept, self._scope)
        need = why = ""
        if doubt := Doubt(code):
            need = "a repeat outpatient serum creatinine" if doubt in _ACUTE else TEST_WORDS[concept].test
            why = self._why(concept, doubt, daily, cause, row)
        if doubt == Doubt.BOUND and daily.low[row] >= self._ceiling:
            # ">60" is enough to show that the Model is not for this patient, but is never scored.
            return Finding(float(daily.low[row]), need=need, why=why)
        if np.isnan(value):
            return Finding(need=need, why=why, only_missing=True)
        used = self._behind(daily, row)
        shown, notes = f"{_figure(value)} {CONCEPTS[concept].unit}", []
        if concept == "acr_mg_g":
            shown, notes = _acr_words(daily, row), sorted({_bound_note(each) for each in used} - {""})
        elif concept == "egfr":
            source, notes = self._egfr_source(used)
            since, proof = self._chronicity(daily, row)
            shown, used = shown + source + since, used + proof
        basis = tuple(each.reference for each in used)
        return Finding(value, shown, as_date(daily.day[row]), basis, need, why, tuple(notes))

    def _behind(self, daily: DailyResults, row: int) -> list[Result]:
        """The results from which a row of daily ones was made."""
        day, test, outpatient = int(daily.day[row]), _TEST_NAMES[daily.test[row]], bool(daily.outpatient[row])
        own = [
            result
            for result, setting in self._results
            if result.day == day and result.test == test and (setting == OUTPATIENT) == outpatient
        ]
        read = [each for each in own if not each.reading.fault]
        exact = [each for each in read if test in ALBUMINURIA_TESTS or not each.reading.comparator]
        return exact or read or own

    def _why(self, concept: str, doubt: Doubt, daily: DailyResults, cause: int, row: int) -> str:
        words = TEST_WORDS[concept]._asdict()
        if cause >= 0:
            result = self._behind(daily, cause)[0]
            words |= {"day": str(as_date(result.day)), "fault": result.reading.fault or "is a limit, not a value"}
            if not daily.outpatient[cause]:
                words["day"] += f" and {_why_not_outpatient(result, next(s for r, s in self._results if r is result))}"
        if doubt == Doubt.DISAGREES:
            words |= {"used": str(as_date(daily.day[row])), "acr": _acr_words(daily, cause)}
        return DOUBT_WORDS[doubt].sentence.format(**words, limit=self._limit)

    def _egfr_source(self, used: list[Result]) -> tuple[str, list[str]]:
        if used[0].test == "creatinine":
            creatinine = _figure(fmean(each.reading.value for each in used))
            return f", by CKD-EPI {self._equation} from creatinine {creatinine} mg/dL", []
        note = f"The eGFR is the laboratory's, and may not be by CKD-EPI {self._equation}, as the model expects."
        return ", as reported", [note] if self._named_equation else []

    def _chronicity(self, daily: DailyResults, row: int) -> tuple[str, list[Result]]:
        """Since when the eGFR has been low, and the latest results that show it to be chronic."""
        runs = runs_below(self.history, self._limit, self._equation)
        if not len(runs) or runs.row[-1] != row or not runs.chronic[-1]:
            return "", []
        proof = runs.row[runs.day < runs.day[-1] - CHRONIC_DAYS][-1]
        return f"; under {self._limit:g} since {as_date(runs.start[-1])}", self._behind(daily, proof)

    def _diagnosis(self, concept: str, has_it: bool) -> Finding:
        """Yes, by codes. No, only from a list of diagnoses that can be read."""
        codes, is_coded = self.history.codes, self.history.is_coded(*CONDITIONS[concept])
        if has_it:
            day = int(diagnosis_day(self.history, concept)[0])
            rows = (is_coded & codes.confirmed & (codes.day <= day)).nonzero()[0][-2:]
            basis = tuple(self._read.code_references[row] for row in rows)
            return Finding("yes", "yes", None if day == UNDATED else as_date(day), basis)
        label, conditions = CONCEPTS[concept].label.lower(), self._read.conditions
        if why := self._why_unreadable(concept, label):
            return Finding(need="a coded list of diagnoses", why=why)
        notes = []
        if (is_coded & codes.confirmed).any():
            notes.append(
                f"An encounter's diagnosis of {label} is not counted without a second within two years, one in "
                "hospital, or an entry in the problem list."
            )
        elif is_coded.any():
            notes.append(f"An unconfirmed diagnosis of {label} is not counted.")
        if uncoded := sum(not each.code.systems for each in conditions):
            notes.append(f"Diagnoses without an ICD or SNOMED CT code are not counted ({uncoded}).")
        return Finding("no", "none recorded", notes=tuple(notes))

    def _why_unreadable(self, concept: str, label: str) -> str:
        conditions = self._read.conditions
        if "Condition" not in self._chart.listed:
            return "No Condition was sent, which does not show that the patient has none."
        unsettled = [each for each in conditions if each.confirmed and each.code.leaves_doubt(concept)]
        if worded := _cited([each.reference for each in unsettled if not each.code.is_opaque]):
            return (
                f"Worded like {label}, but without a code that is known for it: {worded}. "
                "An ICD coding in the same Condition settles it."
            )
        if opaque := _cited([each.reference for each in unsettled]):
            return (
                f"Without wording or a code that is known, so it could be any diagnosis: {opaque}. "
                "Send the code's display, or an ICD coding in the same Condition."
            )
        if conditions and not any(each.code.systems for each in conditions):
            return "No diagnosis has an ICD or SNOMED CT code."
        return ""


def _why_not_outpatient(result: Result, setting: int) -> str:
    by_setting = "from an encounter of unknown class" if setting == UNKNOWN else "from inpatient or emergency care"
    return result.place.why if result.place.setting == UNKNOWN and result.place.why else by_setting


def _results(count: int) -> str:
    return f"{count} {'result' if count == 1 else 'results'}"


def _acr_words(daily: DailyResults, row: int) -> str:
    test, value = _TEST_NAMES[daily.test[row]], float(daily.low[row])
    words = f"{_figure(float(as_acr(daily.test[row], np.array(value))))} mg/g"
    if test == "dipstick":
        return f"{words}, estimated from dipstick {list(DIPSTICK_MG_DL)[int(value)]}"
    return f"{words}, estimated from PCR {_figure(value)} mg/g" if test == "pcr" else words


def _bound_note(result: Result) -> str:
    value, comparator = result.reading.value, result.reading.comparator
    if result.test == "dipstick":
        return f"{capital(DIPSTICK)}."
    if not comparator:
        return ""
    counts_as = "half of that" if "<" in comparator else "that, so any risk of kidney failure is a minimum"
    return f"Albuminuria was reported as {comparator}{_figure(value)} mg/g, and counts as {counts_as}."


def _figure(value: float) -> str:
    """Three significant figures, or a whole number."""
    return f"{value:,.0f}" if value >= 999.5 else f"{float(f'{value:.3g}'):g}"


def _cited(references: Sequence[str]) -> str:
    """Such as "Condition/7, Condition/9 and 2 more". Blank if there are none."""
    return first_of([reference or "a resource without an id" for reference in references], 3)
