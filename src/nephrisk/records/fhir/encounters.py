"""A chart's encounters: their settings, and the days and hours that they cover."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from nephrisk.clinical.criteria import LONGEST_STAY_DAYS
from nephrisk.records.fhir.chart import Chart
from nephrisk.records.fhir.resources import Encounter, instant
from nephrisk.records.history import EMERGENCY, INPATIENT, OUTPATIENT, UNKNOWN

NEVER_HAPPENED = ("planned", "cancelled", "entered-in-error")
_CLASSES = {
    **dict.fromkeys(("AMB", "HH", "VR", "FLD", "PRENC", "AMBULATORY", "OUTPATIENT"), OUTPATIENT),
    **dict.fromkeys(("IMP", "ACUTE", "NONAC", "SS", "INPATIENT"), INPATIENT),
    **dict.fromkeys(("EMER", "OBSENC", "EMERGENCY"), EMERGENCY),
}


def setting_of(encounter: Encounter) -> int:
    return _CLASSES.get(encounter.setting.code.upper() if encounter.setting else "", UNKNOWN)


def period_of(encounter: Encounter) -> tuple[str | None, str | None]:
    """Its start and its end, which is None while it lasts."""
    start, end = (encounter.period.start, encounter.period.end) if encounter.period else (None, None)
    return start or end, end or (start if encounter.status == "finished" else None)


def stays(chart: Chart) -> Iterator[tuple[int, str, str | None]]:
    """The setting, start and end of each encounter that may have been in hospital."""
    for encounter in (each.resource for each in chart.encounters):
        start, end = period_of(encounter)
        if start and encounter.status not in NEVER_HAPPENED and setting_of(encounter) != OUTPATIENT:
            yield setting_of(encounter), start, end


class StayHours:
    """A result and a stay may be dated in different time zones, and so on different days."""

    def __init__(self, chart: Chart) -> None:
        hours = [(instant(start), instant(end) if end else math.inf, setting) for setting, start, end in stays(chart)]
        timed = sorted((start, end, setting) for start, end, setting in hours if start is not None and end is not None)
        self._starts = [start for start, _, _ in timed]
        ends = ((min(end, start + LONGEST_STAY_DAYS * 86_400), setting) for start, end, setting in timed)
        self._longest = list(accumulate(ends, max))

    def setting_at(self, when: str | None) -> int:
        time = instant(when) if self._starts else None
        if time is None or not (begun := bisect_right(self._starts, time)):
            return OUTPATIENT
        end, setting = self._longest[begun - 1]
        return setting if time <= end else OUTPATIENT
