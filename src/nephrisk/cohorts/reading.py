"""The part of a health system's records that the kidney studies read, and what a reader should know of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from nephrisk.arrays import Ints
from nephrisk.clinical.criteria import CHRONIC_DAYS, CONDITIONS, DIALYSIS_GAP_DAYS
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, BLOOD_TESTS, EGFR_TESTS, TESTS
from nephrisk.errors import InputError
from nephrisk.features import kidney_failure
from nephrisk.features.predictors import PREDICTORS
from nephrisk.features.results import settings
from nephrisk.progress import Progress
from nephrisk.records.coverage import LOOKBACK_DAYS, Feed
from nephrisk.records.data_quality import RowStatus, map_lines
from nephrisk.records.history import INPATIENT, NEVER, OUTPATIENT, History
from nephrisk.records.reading import DIAGNOSES, PROCEDURES, Records

_KIDNEY_TESTS = (*EGFR_TESTS, *ALBUMINURIA_TESTS)
_CODE_LISTS = (*(name for names in CONDITIONS.values() for name in names), *kidney_failure.CODE_LISTS)
_STAGE, _STEPS = "Reading the records", 10
_WITHIN_STAY = RowStatus("left out", "dated within an inpatient or emergency visit, though counted above")
_TESTED_LATER = RowStatus("used", f"followed by an outpatient result more than {CHRONIC_DAYS} days later")
_MOST_TESTED_LATER = 0.01  # of the deaths


class KidneyRecords:
    """`person_columns` are further columns of `persons`, for each History's `details`."""

    def __init__(self, opened: Records, person_columns: Sequence[str], progress: Progress) -> None:
        self.records = records = Records(opened.source, person_columns)
        self.person_columns, self._progress = tuple(person_columns), progress
        progress(_STAGE, 0, _STEPS)
        self.persons = records.persons
        progress(_STAGE, 1, _STEPS)
        self.labs = records.labs(_KIDNEY_TESTS, ["outpatient"], optional=BLOOD_TESTS)
        if not self.labs.feed(*EGFR_TESTS):
            raise InputError(
                f"The table {records.layout.names['labs']} has no dated creatinine or eGFR results. If they are there "
                "under your own codes, name those in a --map file:\n"
                + map_lines("tests", self.labs.unknown_tests, ", ".join(_KIDNEY_TESTS))
            )
        progress(_STAGE, 5, _STEPS)
        self.lab_feed = self.labs.feed(*_KIDNEY_TESTS)
        self._codes, self._stays = records.events(_CODE_LISTS), records.visits(only_stays=True)
        self.absences = records.absences()
        self.has_diagnoses, self.has_procedures = map(records.account.has_used, (DIAGNOSES, PROCEDURES))
        # Once the histories are read: the day of each first eGFR, and of those that no start of records explains.
        self.first_egfr_days: list[Ints] = []
        self.unexplained_days: list[Ints] = []
        self._counts = Counter[RowStatus]()

    @cached_property
    def registers_dialysis(self) -> bool:
        registry = self.records.kidney_replacement
        return registry is not None and self.records.source.count(registry.filter("kind = 'dialysis'")) > 0

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """Those of PREDICTORS that these records can supply."""
        stays, lacking = self._stays, set[str]()
        lacking |= {TESTS[name].concept for name in BLOOD_TESTS if name not in self.labs.found - self.labs.unfit}
        if not self.has_diagnoses:
            lacking |= CONDITIONS.keys()
        if stays is None or not self.records.source.count(stays.filter(f"setting = {INPATIENT}").limit(1)):
            lacking.add("admissions")
        return tuple(name for name in PREDICTORS if name not in lacking)

    @cached_property
    def code_feeds(self) -> dict[str, Feed]:
        """The feeds that show diseases and kidney replacement. Procedures make up for a registry that lags."""
        records = self.records
        feeds = {
            names[0]: Feed.of(records.source, records.coded[name])
            for names in (DIAGNOSES, PROCEDURES)
            for name in names
            if name in records.coded
        }
        if not self.has_procedures:
            feeds["rows of kidney_replacement"] = Feed.of(records.source, records.kidney_replacement, independent=True)
        return feeds

    def has_unconfirmed_dialysis(self, day: int) -> bool:
        """Whether, with no registry, anyone is then on dialysis that has not yet lasted long enough to count."""
        if self.registers_dialysis:
            return False
        bits = sum(1 << _CODE_LISTS.index(name) for name in kidney_failure.CODE_LISTS)
        codes = self._codes.filter(f"(lists & {bits}) > 0")
        histories = self.records.histories(_CODE_LISTS, (), codes=codes)
        days = np.concatenate([kidney_failure.kidney_replacement(each).unconfirmed.day for each in histories])
        return bool(((days >= day - DIALYSIS_GAP_DAYS) & (days <= day)).any())

    def histories(self) -> Iterator[History]:
        records, done = self.records, 0
        details = ["start_day", "referred_day", *self.person_columns]
        tables = {"results": self.labs.recorded, "codes": self._codes, "visits": self._stays, "absences": self.absences}
        for history in records.histories(_CODE_LISTS, details, **tables):
            yield history
            self._note(history)
            done += len(history)
            self._progress(_STAGE, 7 + 3 * done / self.persons.count, _STEPS)
        records.account.enter(
            records.layout.names["labs"], "outpatient results", {_WITHIN_STAY: self._counts[_WITHIN_STAY]}
        )
        records.account.enter("dates of death", "all", {_TESTED_LATER: self._counts[_TESTED_LATER]})

    def _note(self, history: History) -> None:
        results, setting, people = history.results, settings(history), len(history)
        self._counts[_WITHIN_STAY] += int(np.count_nonzero(setting != results.setting))
        late = (setting == OUTPATIENT) & (results.day > history.death_day[results.person] + CHRONIC_DAYS)
        self._counts[_TESTED_LATER] += len(np.unique(results.person[late]))
        first = results.first_day(people, results.is_of(*EGFR_TESTS))
        self.first_egfr_days.append(first[first < NEVER])
        self.unexplained_days.append(first[(first < NEVER) & (first >= history.details["start_day"] + LOOKBACK_DAYS)])

    def cautions(self) -> list[str]:
        """Once the histories have been read."""
        cautions = {
            "The records have no diagnoses, so the columns for diseases are blank.": not self.has_diagnoses,
            "The records have neither procedures nor a registry of dialysis, so dialysis and transplants may be "
            "missed, and the risk of kidney failure understated. Add either, as a table named procedures or "
            "kidney_replacement.": not (self.registers_dialysis or self.has_procedures),
            "The records have no ACR, PCR or dipstick results. If they are there under your own codes, name those "
            "under [tests] in a --map file.": self.labs.found.isdisjoint(ALBUMINURIA_TESTS),
            f"Over {_MOST_TESTED_LATER:.0%} of the dead have outpatient results more than {CHRONIC_DAYS} days after "
            "their death. Check the dates of death, and how they were linked.": (
                self._counts[_TESTED_LATER] > _MOST_TESTED_LATER * self.persons.deaths.rows.sum()
            ),
        }
        return [caution for caution, holds in cautions.items() if holds]
