"""Which of the drugs that move potassium a name or an ATC code stands for."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache

from nephrisk.clinical.codes import unwrapped
from nephrisk.clinical.registry import registry

_DATA = registry("drugs")

CLASSES = tuple(_DATA["classes"])
RAS_ANTAGONISTS = ("ace_inhibitor", "arb", "renin_inhibitor")
RAAS_INHIBITORS = (*RAS_ANTAGONISTS, "mra")
MAXIMUM_MG: dict[str, float] = {name: entry["maximum"] for name, entry in _DATA["raas_inhibitors"].items()}
VALSARTAN_WITH_SACUBITRIL_MG: float = _DATA["raas_inhibitors"]["valsartan"]["with_sacubitril"]
# Words in the name of a product for the eyes, ears or skin, or of a bowel preparation, which holds potassium chloride.
NOT_SYSTEMIC = "ophthalmic|ophth|eye|otic|topical|transdermal|cream|gel|ointment|patch|polyethylene glycol|peg"
_ATC = re.compile(r"[A-Z]\d\d([A-Z]([A-Z](\d\d)?)?)?")
_OTHER_NAMES: dict[str, str] = _DATA["other_names"] | {
    brand: ours for part in ("brands", "more_brands") for ours, brands in _DATA[part].items() for brand in brands
}
_NAMES = [*(name for entry in _DATA["classes"].values() for name in entry["names"]), *_OTHER_NAMES]
_WORDS = frozenset(word for name in _NAMES for word in name.split() if word != "pot")  # which is cut short
_ALIKE = 0.85  # one slip in seven letters; the closest real drugs, such as fenoprofen and ketoprofen, reach 0.8
_SHORTEST = 6  # letters that a shortened name must keep to be known


@dataclass(frozen=True)
class Drug:
    """`ingredient` names a RAAS inhibitor, or is its ATC code if that names none. For other drugs it is blank."""

    classes: frozenset[str] = frozenset()
    ingredient: str = ""


def drug_of(text: str) -> Drug:
    """From an ATC code, a brand, or a name such as "Losartan potassium/HCTZ 100-25 mg"."""
    if _ATC.fullmatch(code := unwrapped(text).upper()):
        classes = {name for name, entry in _DATA["classes"].items() if code.startswith(tuple(entry["atc"]))}
        named = [name for name, entry in _DATA["raas_inhibitors"].items() if code in entry["atc"]] or [code]
    else:
        words = f" {' '.join(_systemic_words(text))} "
        words += "".join(f"{ours} " for theirs, ours in _OTHER_NAMES.items() if f" {theirs} " in words)
        classes = {name for name, entry in _DATA["classes"].items() if any(f" {n} " in words for n in entry["names"])}
        named = [name for name in MAXIMUM_MG if f" {name} " in words]
    return Drug(frozenset(classes), "" if classes.isdisjoint(RAAS_INHIBITORS) else named[0])


def _systemic_words(text: str) -> list[str]:
    """A name's words, or none if the product doesn't reach the blood, or is amoxicillin."""
    words = f" {' '.join(re.findall('[a-z]+', unwrapped(text).lower()))} "
    if " amox" in words:  # cut short, its potassium clavulanate looks like potassium chloride
        return []
    words = re.sub("(?<=[a-z] )k tab ", "k ", words)  # after "vitamin" or "penicillin V", it is not the brand K-Tab
    is_local = re.search(f" ({NOT_SYSTEMIC}) ", words.replace(" liquid gel ", " ").replace(" gel cap", " "))
    return [] if is_local else words.split()


def near_misses(text: str) -> dict[str, str]:
    """The words of a name that look like a listed drug, misspelled or cut short, each with that drug's name."""
    words, found = _systemic_words(text), {}
    for at, word in enumerate(words):
        for name in _names_begun_like(word):
            parts = name.split()
            own = words[at : at + len(parts)]
            fits = len(own) == len(parts) and all(map(_is_like, own, parts)) and len("".join(own)) >= _SHORTEST
            if fits and not drug_of(name).classes <= drug_of(text).classes:
                found[" ".join(own)] = name
    return found


@cache
def _names_begun_like(word: str) -> list[str]:
    return [name for name in _NAMES if _is_like(word, name.split()[0])]


def _is_like(word: str, listed: str) -> bool:
    if word in _WORDS or len(word) < 3:
        return word == listed
    if any(other.startswith(word) for other in _DATA["look_alikes"]) and len(word) >= _SHORTEST:
        return False
    if listed.startswith(word) or (listed in word and len(listed) > _SHORTEST):
        return True
    return word[0] == listed[0] and SequenceMatcher(None, word, listed).ratio() >= _ALIKE


def without_strength(text: str) -> str:
    """A name up to its first number, such as "atorvastatin" for "Atorvastatin 20 mg tablet"."""
    return " ".join(re.split(r"\s\W*\d", unwrapped(text).lower())[0].split())


def is_product_code(text: str) -> bool:
    """Whether it is a number, such as an NDC, which only a map can explain."""
    return bool(re.fullmatch(r"\d[\d\s.,-]*|", product_key(text)))


def is_garbled(text: str) -> bool:
    """Whether a spreadsheet has rounded it, as in 6.81801E+10, or left an error or no word in its place."""
    return bool(re.fullmatch(r"\d([.,]\d+)?e\+?\d+|#.*|\W*", unwrapped(text).lower()))


def product_key(text: str) -> str:
    """One spelling of a product's code. An NDC is padded to 5-4-2 digits, and loses its hyphens and leading zeros."""
    text = re.sub(r"^ndc\W*(?=\d)|[.,]0$", "", " ".join(unwrapped(text).lower().split()))
    if parts := re.fullmatch(r"(\d{4,5})-(\d{3,4})-(\d{1,2})", text):
        text = f"{parts[1]}{parts[2]:0>4}{parts[3]:0>2}"
    return text.lstrip("0") if text.isdecimal() else text
