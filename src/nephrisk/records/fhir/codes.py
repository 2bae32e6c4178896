"""Which test or diagnosis a CodeableConcept stands for."""

from collections.abc import Iterator
from functools import lru_cache

from nephrisk.clinical import lab_tests
from nephrisk.clinical.codes import code_lists
from nephrisk.clinical.criteria import CONDITIONS, REPLACEMENT_LISTS
from nephrisk.records.fhir.resources import CodeableConcept

CODE_LISTS = (*REPLACEMENT_LISTS, *(name for names in CONDITIONS.values() for name in names))
_LONGEST_CODE, _LONGEST_WORDING = 40, 300
# SNOMED CT codes that are in none of the lists: no known problems, and CKD with its stages.
_UNRELATED = frozenset(
    [
        "160245001",
        "709044004",
        "431855005",
        "431856006",
        "433144002",
        "700378005",
        "700379002",
        "431857002",
        "433146000",
    ]
)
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


def wording(concept: CodeableConcept) -> str:
    return " | ".join(concept.words)[:_LONGEST_WORDING].lower()


def coded_test(concept: CodeableConcept) -> str | None:
    codes = [each.code.strip() for each in concept.coding if each.system.rstrip("/") in _LOINC]
    if not lab_tests.RACE_ADJUSTED_LOINC.isdisjoint(codes):
        return None
    return next((test.name for test in map(lab_tests.lab_test, codes) if test), None)


def worded_test(concept: CodeableConcept) -> str | None:
    """The test that this seems to be, from its wording alone."""
    if any(each.code.strip() in lab_tests.OTHER_SPECIMEN_LOINC for each in concept.coding):
        return None
    return lab_tests.resembled_test(wording(concept))


def dipstick_grade(concept: CodeableConcept) -> str | None:
    grades = [lab_tests.DIPSTICK_SNOMED.get(code) for system, code in known_codes(concept) if system == "snomed"]
    grades += [lab_tests.dipstick_grade(text[:_LONGEST_WORDING]) for text in concept.words]
    return next(filter(None, grades), None)


def known_codes(concept: CodeableConcept) -> Iterator[tuple[str, str]]:
    """Each code that is in a system for which there are lists, with our name for the system."""
    for each in concept.coding:
        if each.code and (system := _SYSTEMS.get(each.system.rstrip("/"))):
            # ICD-9-CM has one address for diagnoses (250.0) and procedures (55.69).
            yield "icd9proc" if system == "icd9" and each.code.find(".") == 2 else system, each.code[:_LONGEST_CODE]


def lists_of(concept: CodeableConcept) -> set[str]:
    """Those of CODE_LISTS that any of its codes is in."""
    return {name for system, code in known_codes(concept) for name in _lists_of_code(system, code)}


@lru_cache(maxsize=10_000)
def _lists_of_code(system: str, code: str) -> list[str]:
    return [name for name in CODE_LISTS if code_lists()[name].matches(system, code)]


def has_icd(concept: CodeableConcept) -> bool:
    return any(system.startswith("icd") for system, _ in known_codes(concept))


def is_opaque(concept: CodeableConcept) -> bool:
    """Whether it could be any diagnosis: it has a code, but no wording, no ICD code and no code that is listed."""
    if concept.words or not concept.coding or has_icd(concept):
        return False
    return not lists_of(concept) and not any(code in _UNRELATED for _, code in known_codes(concept))
