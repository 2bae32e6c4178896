"""Which test or diagnosis a CodeableConcept stands for."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from nephrisk.clinical import lab_tests
from nephrisk.clinical.codes import CodeList, code_lists
from nephrisk.clinical.criteria import CONDITIONS
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, EGFR_TESTS, TESTS
from nephrisk.web.fhir.resources import CodeableConcept

_DATA = tomllib.loads(files("nephrisk.web.fhir").joinpath("codes.toml").read_text(encoding="utf-8"))
_LOINC_SYSTEMS = ("http://loinc.org", "urn:oid:2.16.840.1.113883.6.1")
_NOT_THE_PATIENTS = re.compile(r"family history|\bfh\b|screening|no history of")
_NOT_YET = re.compile(r"(at|high) risk|risk (of|for)")
_LONGEST_WORDING = 300

BLOOD_TESTS = {TESTS[name].concept: name for name in lab_tests.BLOOD_TESTS}
TESTS_OF = {"egfr": EGFR_TESTS, "acr_mg_g": ALBUMINURIA_TESTS, **{key: (name,) for key, name in BLOOD_TESTS.items()}}
LOINC = {name: test.loinc for name, test in TESTS.items()}
LAB_TESTS = TESTS
_TEST_NAMES = {code: name for name, codes in LOINC.items() for code in codes}


def lab_test_of(concept: CodeableConcept) -> str | None:
    codes = [each.code.strip() for each in concept.coding if each.system.rstrip("/") in _LOINC_SYSTEMS]
    if any(code in lab_tests.RACE_ADJUSTED_LOINC for code in codes):
        return None
    return next((_TEST_NAMES[code] for code in codes if code in _TEST_NAMES), None)


def lab_test_worded(concept: CodeableConcept) -> str | None:
    """The test that this seems to be, from its wording alone."""
    if any(each.code.strip() in lab_tests.OTHER_SPECIMEN_LOINC for each in concept.coding):
        return None
    return lab_tests.resembled_test(_wording(concept))


def _wording(concept: CodeableConcept) -> str:
    return " | ".join(concept.words)[:_LONGEST_WORDING].lower()


def known_codes(concept: CodeableConcept) -> Iterator[tuple[str, str]]:
    """Each code that is in a system for which there are lists, with our name for the system."""
    for each in concept.coding:
        if each.code and (system := _DATA["systems"].get(each.system.rstrip("/"))):
            # ICD-9-CM has one address for diagnoses (250.0) and procedures (55.69).
            yield "icd9proc" if system == "icd9" and each.code.find(".") == 2 else system, each.code


def dipstick_grade(concept: CodeableConcept) -> str | None:
    grades = [lab_tests.DIPSTICK_SNOMED.get(code) for system, code in known_codes(concept) if system == "snomed"]
    grades += [lab_tests.dipstick_grade(text[:_LONGEST_WORDING]) for text in concept.words]
    return next(filter(None, grades), None)


@dataclass(frozen=True)
class Diagnosis:
    lists: tuple[CodeList, ...]
    words: re.Pattern[str]
    unless: re.Pattern[str] | None
    surely: re.Pattern[str] | None
    without: re.Pattern[str] | None

    @classmethod
    def read(cls, name: str, entry: Mapping[str, Any]) -> "Diagnosis":
        names = entry.get("lists") or CONDITIONS[name]
        lists = (*(code_lists()[each] for each in names), CodeList.read(name, entry.get("codes", {})))
        others = (re.compile(entry[key]) if key in entry else None for key in ("unless", "surely", "without"))
        return cls(lists, re.compile(entry["words"]), *others)

    def is_coded(self, concept: CodeableConcept) -> bool:
        return any(each.matches(system, code) for system, code in known_codes(concept) for each in self.lists)

    def is_worded(self, concept: CodeableConcept) -> bool:
        text = self.without.sub("", _wording(concept)) if self.without else _wording(concept)
        found = self.words.search(text)
        # "At risk of diabetes" is not diabetes; "diabetes, at risk of ulcers" is.
        if not found or _NOT_THE_PATIENTS.search(text) or _NOT_YET.search(text, 0, found.start()):
            return False
        return bool(self.surely and self.surely.search(text)) or not (self.unless and self.unless.search(text))


DIAGNOSES = {name: Diagnosis.read(name, entry) for name, entry in _DATA["concepts"].items()}


def is_opaque(concept: CodeableConcept) -> bool:
    """Whether it could be any diagnosis: it has a code, but no wording, no ICD code and no code that is listed."""
    if concept.words or not concept.coding or has_icd(concept):
        return False
    unrelated = any(system == "snomed" and code in _DATA["unrelated"] for system, code in known_codes(concept))
    return not unrelated and not any(each.is_coded(concept) for each in DIAGNOSES.values())


def has_icd(concept: CodeableConcept) -> bool:
    return any(system.startswith("icd") for system, _ in known_codes(concept))
