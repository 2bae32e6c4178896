"""A chart's encounters: their settings, and the days and hours that they cover."""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from nephrisk.clinical.criteria import LONGEST_EMERGENCY_DAYS, LONGEST_STAY_DAYS
from nephrisk.records.fhir.chart import Chart
from nephrisk.records.fhir.codes import Codebook
from nephrisk.records.fhir.dates import end_day, instant, start_day
from nephrisk.records.fhir.resources import Coding, Encounter, Reference
from nephrisk.records.history import EMERGENCY, INPATIENT, OUTPATIENT, UNKNOWN
from nephrisk.records.meanings import LEFT_OUT, setting_of
from nephrisk.records.site_map import IGNORE, key

NEVER_HAPPENED = ("planned", "cancelled", "entered-in-error")
UNSENT = "from an encounter that was not sent"
_SETTINGS = {"outpatient": OUTPATIENT, "inpatient": INPATIENT, "emergency": EMERGENCY, IGNORE: LEFT_OUT}
_EPIC = "urn:oid:1.2.840.114350.1.72.1.7.7.10.696784.13260"
_EPIC_SUPPORT = (_EPIC, "13")
_EPIC_HOSPITAL = "hospital encounter"  # the type of admissions and of hospital clinics alike
# HL7's ActCodes, which senders put in any system or none.
_ACT_CODES = {
    **dict.fromkeys(("amb", "hh", "vr", "fld", "prenc"), "outpatient"),
    **dict.fromkeys(("imp", "acute", "nonac", "ss"), "inpatient"),
    **dict.fromkeys(("emer", "obsenc"), "emergency"),
}
# These letters and numbers mean something only in their own systems. Oracle Health uses HL7's table 0004.
_CLASSES = {
    "http://terminology.hl7.org/CodeSystem/v2-0004": {"o": "outpatient", "i": "inpatient", "e": "emergency"},
    _EPIC: {"3": "inpatient", "4": "outpatient", "5": "outpatient", "13": "outpatient"},
}
_TYPE_WORDS = {
    INPATIENT: re.compile(r"(?<!room )(?<!department )admission|(?<!not )\badmitted|\binpatient|hospitali[sz]ation"),
    EMERGENCY: re.compile(r"\bemergency\b|^e[dr]( visit)?$"),
}
_ABOUT_ANOTHER_VISIT = re.compile(
    r"\b(pre.?admi|non.?(admi|emerg)|outpatient|(post|after).?(admi|disch|emerg|hosp|inpat|e[dr]\b))|follow.?up"
)
_SECONDS_A_DAY = 86_400
_LONGEST, _FEW_WORDS = 100, 10


class Place(NamedTuple):
    """A setting, or LEFT_OUT by the map. `why` is a phrase, where it rests on something else than a class."""

    setting: int
    why: str = ""
    encounter_class: str = ""


class Stay(NamedTuple):
    """An encounter that may have been in hospital."""

    day: int
    end_day: int
    place: Place
    is_closed: bool
    reference: str


def period_of(encounter: Encounter) -> tuple[str | None, str | None]:
    """Its start and its end, which is None while it lasts."""
    start, end = (encounter.period.start, encounter.period.end) if encounter.period else (None, None)
    return start or end, end or (start if encounter.status == "finished" else None)


def place_of(encounter: Encounter, codebook: Codebook) -> Place:
    own = encounter.setting or Coding()
    system, code = own.system[:_LONGEST], own.code[:_LONGEST]
    words = tuple(text[:_LONGEST] for each in encounter.type for text in each.words)
    return (_usual_place if len(words) <= _FEW_WORDS else _place)(codebook, system, code, words)


def _place(codebook: Codebook, system: str, code: str, words: tuple[str, ...]) -> Place:
    """Some exports give every encounter one class, so a type's `words` can show one to have been in hospital."""
    site_map, system, code, types = codebook.site_map, system.rstrip("/"), key(code), list(map(key, words))
    if by_type := next(filter(None, map(site_map.settings.get, filter(None, types))), None):
        return Place(_SETTINGS.get(by_type, UNKNOWN))
    name = site_map.settings.get(key(f"{system}|{code}")) or setting_of(code, site_map)
    setting = _SETTINGS.get(name or _CLASSES.get(system, {}).get(code) or _ACT_CODES.get(code, ""), UNKNOWN)
    if setting in (OUTPATIENT, UNKNOWN):
        setting = next(filter(None, map(_worded_setting, types)), setting)
    if setting == OUTPATIENT and (system, code) == _EPIC_SUPPORT and _EPIC_HOSPITAL in types:
        return Place(UNKNOWN, encounter_class=_EPIC_HOSPITAL)
    return Place(setting, encounter_class=code)


_usual_place = lru_cache(2000)(_place)


def _worded_setting(text: str) -> int | None:
    found = next((setting for setting, words in _TYPE_WORDS.items() if words.search(text)), None)
    return None if found is None or _ABOUT_ANOTHER_VISIT.search(text) else found


class Encounters:
    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        self._places = {id(each.resource): place_of(each.resource, chart.codebook) for each in chart.encounters}
        self.stays: list[Stay] = []
        hours = []
        for encounter, reference in chart.encounters:
            (start, end), place = period_of(encounter), self._places[id(encounter)]
            if start and encounter.status not in NEVER_HAPPENED and place.setting not in (OUTPATIENT, LEFT_OUT):
                most_days = LONGEST_STAY_DAYS if end or place.setting == INPATIENT else LONGEST_EMERGENCY_DAYS
                last_day = min(end_day(end), start_day(start) + most_days)
                self.stays.append(Stay(start_day(start), last_day, place, bool(end), reference))
                if (first := instant(start)) is not None and (last := instant(end) if end else float("inf")):
                    hours.append((first, min(last, first + most_days * _SECONDS_A_DAY), place))
        self.stays.sort()
        hours.sort()
        self._starts = [first for first, _, _ in hours]
        self._longest = list(accumulate(((last, place) for _, last, place in hours), max))

    def named(self, reference: Reference | None) -> Place | None:
        """That of an encounter that was sent."""
        return self._places.get(id(self._chart.resolve(reference))) if reference else None

    def of_result(self, when: str | None, reference: Reference | None) -> Place:
        """But for the stays on its day, which the clinical rules allow for."""
        # A result and a stay may be dated in different time zones, and so on different days.
        time = instant(when) if self._starts else None
        if time is not None and (begun := bisect_right(self._starts, time)) and time <= self._longest[begun - 1][0]:
            return self._longest[begun - 1][1]
        if reference is None:
            return Place(OUTPATIENT)
        if place := self.named(reference):
            return place
        if setting := _worded_setting(reference.display[:_LONGEST].lower()):
            return Place(setting)
        # EHRs leave some encounters out of a search, but a whole list has the stays, whose dates place the result.
        is_whole = self._chart.encounters and "Encounter" not in self._chart.withheld
        return Place(OUTPATIENT, UNSENT) if is_whole else Place(UNKNOWN, UNSENT)
