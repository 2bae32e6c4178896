"""Diagnoses by their wording, for records whose codes are in no list."""

import re

from nephrisk.clinical.registry import registry

_WORDS = {
    name: {role: re.compile(pattern) for role, pattern in entry.items()}
    for name, entry in registry("diagnosis_words").items()
}
_NOT_THE_PATIENTS = re.compile(r"family history|\bfh\b|screening|no history of")
_NOT_YET = re.compile(r"(at|high) risk|risk (of|for)")


def is_worded(name: str, text: str) -> bool:
    """Whether a text in lower case says that the patient has this condition, or what is in this code list."""
    patterns = _WORDS[name]
    text = patterns["without"].sub("", text) if "without" in patterns else text
    found = patterns["words"].search(text)
    # "At risk of diabetes" is not diabetes; "diabetes, at risk of ulcers" is.
    if not found or _NOT_THE_PATIENTS.search(text) or _NOT_YET.search(text, 0, found.start()):
        return False
    surely, unless = (role in patterns and patterns[role].search(text) for role in ("surely", "unless"))
    return bool(surely or not unless)
