"""Which test or diagnosis a CodeableConcept stands for."""

from functools import lru_cache, partial
from typing import NamedTuple

from nephrisk.clinical import lab_tests
from nephrisk.clinical.codes import codes_in, procedure_system, system_of
from nephrisk.clinical.criteria import CONDITIONS, REPLACEMENT_LISTS
from nephrisk.clinical.diagnosis_words import is_worded
from nephrisk.records.fhir.resources import CodeableConcept
from nephrisk.records.meanings import named_test, unit_factor
from nephrisk.records.site_map import IGNORE, SiteMap, key, meaning_of

CODE_LISTS = (*REPLACEMENT_LISTS, *(name for names in CONDITIONS.values() for name in names))
_CKD_LISTS = ("ckd", "ckd_stage_1_or_2", "ckd_stage_3", "ckd_stage_4", "ckd_stage_5")
_WORDED_LISTS = ("kidney_transplant", "eskd", "dialysis")
_LONGEST_CODE, _LONGEST_SYSTEM, _LONGEST_WORDING = 40, 200, 300
_FEW_CODES = 10  # no more are worth remembering
_NO_KNOWN_PROBLEMS = "160245001"  # in SNOMED CT
_LOINC = ("http://loinc.org", "urn:oid:2.16.840.1.113883.6.1")
_SYSTEMS = {
    "http://snomed.info/sct": "snomed",
    "http://hl7.org/fhir/sid/icd-10": "icd10",
    "http://hl7.org/fhir/sid/icd-10-cm": "icd10",
    "http://fhir.de/CodeSystem/bfarm/icd-10-gm": "icd10",
    "urn:oid:2.16.840.1.113883.6.90": "icd10",
    "urn:oid:2.16.840.1.113883.6.96": "snomed",
    "http://hl7.org/fhir/sid/icd-9-cm": "icd9",
    "http://www.cms.gov/Medicare/Coding/ICD10": "icd10pcs",
    "http://www.ama-assn.org/go/cpt": "cpt",
    "http://www.cms.gov/Medicare/Coding/HCPCSReleaseCodeSets": "cpt",
}


class Diagnosis(NamedTuple):
    """What is known of a diagnosis or a treatment. `lists` are of CODE_LISTS."""

    systems: frozenset[str]  # those of its codes for which there are lists
    lists: frozenset[str]
    worded_lists: frozenset[str]  # of kidney replacement, by its wording alone
    worded_conditions: frozenset[str]  # of CONDITIONS
    is_ckd: bool
    is_opaque: bool  # it could be anything: it has a code, but no wording, no ICD code and no code that is listed

    @property
    def has_icd(self) -> bool:
        return any(system.startswith("icd") for system in self.systems)

    def leaves_doubt(self, condition: str) -> bool:
        """Whether it could be one of CONDITIONS, unlisted. An ICD code settles that, as those lists are whole."""
        could_be = self.is_opaque or condition in self.worded_conditions
        return could_be and not self.has_icd and self.lists.isdisjoint(CONDITIONS[condition])


class Codebook:
    """Our codes and a site's own. Codes and wordings recur, so each is looked up once."""

    def __init__(self, site_map: SiteMap) -> None:
        self.site_map, self._lists = site_map, site_map.code_lists()
        self.unit_factor = lru_cache(1000)(partial(unit_factor, site_map=site_map))
        self._usual_diagnosis = lru_cache(10_000)(self._diagnosis)
        self._test_of_code = lru_cache(10_000)(self._find_test)

    def test(self, concept: CodeableConcept) -> str | None:
        """By the site's map, which may say to ignore it, or else by a LOINC code."""
        found = [self._test_of_code(c.system[:_LONGEST_SYSTEM], c.code[:_LONGEST_CODE]) for c in concept.coding]
        if tests := self.site_map.tests:
            names = [*(f"{each.system}|{each.code}" for each in concept.coding), *local_names(concept)]
            if mapped := next(filter(None, (meaning_of(name[:_LONGEST_WORDING], tests, {}) for name in names)), None):
                return mapped
        return None if IGNORE in found else next(filter(None, found), None)

    def _find_test(self, system: str, code: str) -> str | None:
        if system.rstrip("/") not in _LOINC:
            return None
        return IGNORE if code.strip() in lab_tests.RACE_ADJUSTED_LOINC else named_test(code, self.site_map)

    def diagnosis(self, concept: CodeableConcept, *, is_procedure: bool = False) -> Diagnosis:
        codes = tuple((each.system[:_LONGEST_SYSTEM], each.code[:_LONGEST_CODE]) for each in concept.coding)
        find = self._usual_diagnosis if len(codes) <= _FEW_CODES else self._diagnosis
        return find(codes, wording(concept), is_procedure)

    def _diagnosis(self, codes: tuple[tuple[str, str], ...], text: str, is_procedure: bool) -> Diagnosis:
        found = [self._find_lists(*each, is_procedure) for each in codes]
        systems = frozenset(system for system, _ in found if system)
        lists, worded = frozenset(name for _, names in found for name in names), _worded(text)
        is_known = text or lists or any(system.startswith("icd") for system in systems)
        is_opaque = not is_known and bool(found) and all(code != _NO_KNOWN_PROBLEMS for _, code in codes)
        is_ckd = "ckd" in worded or not lists.isdisjoint(_CKD_LISTS)
        by_wording = worded.intersection(_WORDED_LISTS) - lists, worded.intersection(CONDITIONS)
        return Diagnosis(systems, lists.intersection(CODE_LISTS), *by_wording, is_ckd, is_opaque)

    def _find_lists(self, address: str, code: str, is_procedure: bool) -> tuple[str, list[str]]:
        """Our name for the code's system, if it has lists, and those that the code is in."""
        mapped = self.site_map.systems.get(key(address))
        system = system_of(mapped) or key(mapped) if mapped else _SYSTEMS.get(address.rstrip("/"))
        if not code or system is None or system == IGNORE:
            return "", []
        # ICD-9-CM has one address for diagnoses (250.0) and procedures (55.69).
        if is_procedure or (system == "icd9" and code.find(".") == 2):
            system = procedure_system(system, code)
        own = codes_in(system, code) or [code]
        names = (*CODE_LISTS, *_CKD_LISTS)
        return system, [name for name in names if any(self._lists[name].matches(system, each) for each in own)]


def wording(concept: CodeableConcept) -> str:
    return " | ".join(concept.words)[:_LONGEST_WORDING].lower()


def local_names(concept: CodeableConcept) -> list[str]:
    """Those by which a site's map can name it."""
    return [*(each.code for each in concept.coding if each.code), *concept.words]


def has_loinc(concept: CodeableConcept) -> bool:
    return any(each.system.rstrip("/") in _LOINC for each in concept.coding)


def worded_test(concept: CodeableConcept) -> str | None:
    """The test that this seems to be, from its wording alone."""
    if any(each.code.strip() in lab_tests.OTHER_SPECIMEN_LOINC for each in concept.coding):
        return None
    return _resembled_test(wording(concept))


_resembled_test = lru_cache(10_000)(lab_tests.resembled_test)


def _worded(text: str) -> frozenset[str]:
    return frozenset(name for name in (*_WORDED_LISTS, *CONDITIONS, "ckd") if is_worded(name, text))


def dipstick_grade(concept: CodeableConcept) -> str | None:
    snomed = [each.code for each in concept.coding if _SYSTEMS.get(each.system.rstrip("/")) == "snomed"]
    grades = [*map(lab_tests.DIPSTICK_SNOMED.get, snomed)]
    grades += [lab_tests.dipstick_grade(text[:_LONGEST_WORDING]) for text in concept.words]
    return next(filter(None, grades), None)
