"""Lists of diagnosis and procedure codes, each matched within its own code system."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any

from nephrisk.clinical.registry import registry
from nephrisk.errors import InputError

PREFIX_SYSTEMS = ("icd10", "icd9", "icd10pcs", "icd9proc", "atc")
SYSTEMS = (*PREFIX_SYSTEMS, "cpt", "snomed", "omop")  # HCPCS goes with CPT: their codes never collide
_DIGITS_BEFORE_DOT = {"icd9": 3, "icd9proc": 2}
WRAPPED = r"""^(?:="(.*)"|'(.*?)'?)$"""  # as exports keep a spreadsheet from taking a code for a number
_SHAPES = {
    "icd10": r"(D?[A-Z]\d[\dA-Z]|QA\d)\.?[\dA-Z]{0,4}",  # Denmark puts a D first, and needs lists of its own
    "icd9": r"(\d{3}|V\d\d|E\d{3})\.?\d{0,2}|\d\d?\.\d\d?",
    "icd10pcs": r"(?=.*\d)[\dA-Z]{3,7}",
    "icd9proc": r"\d\d\.?\d{0,2}|\d\.\d\d?",
    "cpt": r"(?=.*\d)[\dA-Z]{5}|[1-9]\d\d|1\d{3}",  # as numbers, the codes for anesthesia lose their zeros
    "snomed": r"\d{6,18}",
    "revenue": r"\d{1,4}",
    "bill_type": r"\d{1,3}[\dA-Z]",
    "place_of_service": r"\d\d?",
}
_MODIFIERS = r"\b([\dA-Z]\d{3}[\dA-Z])([-\s.:,/]*[\dA-Z]{2}){1,4}\b"
_SYSTEM_SPELLINGS = {
    **{system: system for system in SYSTEMS},
    **dict.fromkeys(["icd10cm", "icd10ca", "icd10am", "icd10gm", "icd10who"], "icd10"),
    **dict.fromkeys(["cpt4", "hcpcs"], "cpt"),
    "icd9cm": "icd9",
    "icd9pcs": "icd9proc",
    "snomedct": "snomed",
}


def system_of(spelling: str) -> str | None:
    """Our name for a code system spelled as in "ICD-10-CM"."""
    return _SYSTEM_SPELLINGS.get(re.sub(r"[\W_]", "", unwrapped(spelling)).lower())


def procedure_system(system: str, code: str) -> str:
    """Among procedures, "ICD-9" and "ICD-10" mean their volumes of procedures, unless the code is a diagnosis's."""
    first = re.split(r"[,;|/]", unwrapped(code).upper())[0]
    if system == "icd9" and not re.match(r"V|\d{3}\.", first):
        return "icd9proc"
    return "icd10pcs" if system == "icd10" and re.match(r"\w{7}\b", first) else system


def unwrapped(text: str) -> str:
    """In ordinary letters and digits, and without the wrapper of '0651 or ="0651"."""
    return re.sub(WRAPPED, r"\1\2", unicodedata.normalize("NFKC", text).strip())


def codes_in(system: str, cell: str) -> list[str] | None:
    """A cell's codes, without modifiers or a description; None if they don't have their system's shape."""
    text = unwrapped(cell).upper()
    if (shape := _SHAPES.get(system)) is None:
        return [text if system in PREFIX_SYSTEMS else text.removesuffix(".0")]
    # To a spreadsheet, 39.95 and 90935 are numbers, which it may write as 39,95 and 90935.0.
    text = re.sub(r"(?<=\d),(?=\d\d?(?![\w.]))", ".", text)
    text = re.sub(r"(?<=\d{4})\.0$" if system in PREFIX_SYSTEMS else r"\.0$", "", text)
    found: list[str] = []
    for part in re.split(r"[,;|/]| AND ", re.sub(_MODIFIERS, r"\1", text) if system == "cpt" else text):
        words = re.findall(r"[\w.]*\w", part)
        codes = list(takewhile(re.compile(shape).fullmatch, words))
        is_described = (found or codes) and any(word.isalpha() for word in words)
        hides_code = any("." in word and re.fullmatch(shape, word) for word in words[len(codes) :])
        if codes != words and (hides_code or not is_described):
            break
        found += codes
    else:
        if found:
            return found
    return [joined] if re.fullmatch(shape, joined := "".join(text.split())) else None


def bare(code: str) -> str:
    """A code in capitals, without its dot or padding."""
    return "".join(code.split()).replace(".", "").upper()


@dataclass(frozen=True)
class CodeList:
    """`codes` and `exceptions` hold bare codes, by system."""

    source: str
    codes: Mapping[str, tuple[str, ...]]
    exceptions: Mapping[str, tuple[str, ...]]

    def matches(self, system: str, code: str) -> bool:
        whole, dot, _ = code.strip().partition(".")
        # Stored as a number, 041.04 (an infection) is 41.04, which without its dot would be 410.4 (an infarction).
        lost_zeros = _DIGITS_BEFORE_DOT.get(system, 0) - len(whole) if dot and whole.isdecimal() else 0
        text = "0" * lost_zeros + bare(code)
        found = text.startswith if system in PREFIX_SYSTEMS else lambda codes: text in codes
        return found(self.codes.get(system, ())) and not found(self.exceptions.get(system, ()))

    @classmethod
    def read(cls, name: str, entry: Mapping[str, Any]) -> "CodeList":
        """From one section of a TOML file."""
        codes = {key: value for key, value in entry.items() if key not in ("source", "except")}
        return cls(str(entry.get("source", "")), _by_system(name, codes), _by_system(name, entry.get("except", {})))


@cache
def code_lists() -> Mapping[str, CodeList]:
    entries = registry("code_lists") | registry("claims_code_lists")
    return {name: CodeList.read(name, entry) for name, entry in entries.items()}


def _by_system(name: str, entry: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(entry, Mapping):
        raise InputError(f'In the code list {name!r}, give exceptions by system: except = {{ icd10 = ["G45.4"] }}.')
    for system, codes in entry.items():
        if not (isinstance(codes, list) and all(isinstance(code, str) and bare(code) for code in codes)):
            raise InputError(
                f'In the code list {name!r}, write {system} as codes in quotes, none blank: {system} = ["E10", "E11"].'
            )
    return {
        system_of(system) or system.lower(): tuple(code for text in codes for code in _expanded(name, bare(text)))
        for system, codes in entry.items()
    }


def _expanded(name: str, text: str) -> Iterator[str]:
    if "-" not in text:
        yield text
        return
    ends = re.fullmatch(r"(\w*?)(\d{1,5})-\1(\d{1,5})", text)
    if not ends or len(ends[2]) != len(ends[3]) or ends[2] > ends[3]:
        raise InputError(f'The code list {name!r} has the range {text}. Its ends must be alike, as in "J40-J47".')
    yield from (f"{ends[1]}{number:0{len(ends[2])}}" for number in range(int(ends[2]), int(ends[3]) + 1))
