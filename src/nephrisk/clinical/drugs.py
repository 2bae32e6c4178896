"""Which of the drugs that move potassium a name or an ATC code stands for."""

import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files

_DATA = tomllib.loads(files("nephrisk.clinical").joinpath("data/drugs.toml").read_text(encoding="utf-8"))

CLASSES = tuple(_DATA["classes"])
RAS_ANTAGONISTS = ("ace_inhibitor", "arb", "renin_inhibitor")
RAAS_INHIBITORS = (*RAS_ANTAGONISTS, "mra")
MAXIMUM_MG: dict[str, float] = {name: entry["maximum"] for name, entry in _DATA["raas_inhibitors"].items()}
VALSARTAN_WITH_SACUBITRIL_MG: float = _DATA["raas_inhibitors"]["valsartan"]["with_sacubitril"]
# Words in the name of a product for the eyes, ears or skin, or of a bowel preparation, which holds potassium chloride.
NOT_SYSTEMIC = "ophthalmic|ophth|eye|otic|topical|transdermal|cream|gel|ointment|patch|polyethylene glycol|peg"
_ATC = re.compile(r"[A-Z]\d\d([A-Z]([A-Z](\d\d)?)?)?")


@dataclass(frozen=True)
class Drug:
    """`ingredient` names a RAAS inhibitor, or is its ATC code if that names none. For other drugs it is blank."""

    classes: frozenset[str] = frozenset()
    ingredient: str = ""


def drug_of(text: str) -> Drug:
    """From an ATC code, or a name such as "Losartan potassium/HCTZ 100-25 mg"."""
    if _ATC.fullmatch(code := text.strip().upper()):
        classes = {name for name, entry in _DATA["classes"].items() if code.startswith(tuple(entry["atc"]))}
        named = [name for name, entry in _DATA["raas_inhibitors"].items() if code in entry["atc"]] or [code]
    else:
        words = f" {' '.join(re.findall('[a-z]+', text.lower()))} "
        if re.search(f" ({NOT_SYSTEMIC}) ", words.replace(" liquid gel ", " ").replace(" gel cap", " ")):
            return Drug()
        words += "".join(f"{ours} " for theirs, ours in _DATA["other_names"].items() if f" {theirs} " in words)
        classes = {name for name, entry in _DATA["classes"].items() if any(f" {n} " in words for n in entry["names"])}
        named = [name for name in MAXIMUM_MG if f" {name} " in words]
    return Drug(frozenset(classes), "" if classes.isdisjoint(RAAS_INHIBITORS) else named[0])


def is_product_code(text: str) -> bool:
    """Whether it is a number, such as an NDC, which only a map can explain."""
    return bool(re.fullmatch(r"\d[\d\s.-]*", text.strip()))


def product_key(text: str) -> str:
    """One spelling of a product's code. An NDC is padded to 5-4-2 digits, and loses its hyphens and leading zeros."""
    text = text.strip().lower().removesuffix(".0")
    if parts := re.fullmatch(r"(\d{4,5})-(\d{3,4})-(\d{1,2})", text):
        text = f"{parts[1]}{parts[2]:0>4}{parts[3]:0>2}"
    return text.lstrip("0") if text.isdecimal() else text
