"""The registry of laboratory tests: their codes, names, units and possible values."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from nephrisk.arrays import Floats, Ints
from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G, MG_G_PER_MG_MMOL
from nephrisk.clinical.egfr import CREATININE_UMOL_L_PER_MG_DL
from nephrisk.clinical.registry import registry
from nephrisk.clinical.variables import CONCEPTS

_CODES = registry("lab_codes")
RACE_ADJUSTED_LOINC = frozenset(_CODES["race_adjusted"])
OTHER_SPECIMEN_LOINC = frozenset(_CODES["other_specimens"])
NOT_NEEDED_LOINC = RACE_ADJUSTED_LOINC | OTHER_SPECIMEN_LOINC | frozenset(_CODES["not_needed"])


@dataclass(frozen=True)
class LabTest:
    """`units` gives the factor from each unit to the first, which is the test's own. The two usual ones come first.

    A name that fits `words`, and not `unless`, looks like the test's. `concept` is the test's entry in CONCEPTS.
    A result "<x" counts as x times `below`, and ">x" as x. They are of use only with x up to `highest_below`, and
    from `lowest_above`.
    """

    name: str
    units: Mapping[str, float]
    words: str
    unless: str
    concept: str = ""
    own_range: tuple[float, float] = (0, math.inf)  # for a test with no concept
    below: float = 1.0
    highest_below: float = math.inf
    lowest_above: float = -math.inf

    @property
    def unit(self) -> str:
        return next(iter(self.units))

    @property
    def possible(self) -> tuple[float, float]:
        return CONCEPTS[self.concept].possible if self.concept else self.own_range

    @property
    def loinc(self) -> list[str]:
        return list(_CODES[self.name]["loinc"])

    @property
    def omop(self) -> list[int]:
        return list(_CODES[self.name].get("omop", ()))

    def known_unit(self, spelling: str) -> str | None:
        """The one of `units` that is spelled so, in UCUM or as laboratories write it."""
        return self._units_by_key.get(_unit_key(spelling[:50]))

    @cached_property
    def _units_by_key(self) -> dict[str, str]:
        return {_unit_key(unit): unit for unit in self.units}


@lru_cache(maxsize=1024)
def _unit_key(spelling: str) -> str:
    text = unicodedata.normalize("NFKC", spelling).lower().replace("μ", "u").replace(",", ".")
    text = re.sub(r"^\{(ml/.*)\}$", r"\1", text.strip()).replace("minute", "min")
    text = re.sub(r"\{1\.73[^}]*\}|\(173\.10\*-2\.m2\)", "1.73m2", text)
    text = re.sub(r"\{[^}]*\}|[\s_^*()\[\]]", "", text)
    text = re.sub(r"(of)?cr(e|ea|eat|eatinine)?\.?$", "", text)
    text = re.sub(r"^(mc|micro)", "u", text).replace("per", "/")
    return re.sub(r"([/.]?1\.73[./]?((sq(uare)?\.?)?m(et(er|re)s?|e?2|sq|2m)?|2)?|(?<=ml/min)/(b?sa|m2))$", "", text)


_PER_UMOL_L = 1 / CREATININE_UMOL_L_PER_MG_DL
_RATIO_UNITS = {
    "mg/g": 1.0,
    "mg/mmol": MG_G_PER_MG_MMOL,
    "µg/mg": 1.0,
    "g/mol": MG_G_PER_MG_MMOL,
    "g/mmol": 1000 * MG_G_PER_MG_MMOL,
    "g/g": 1000.0,
    "mg/mg": 1000.0,
}
_MONOVALENT_UNITS = {"mmol/L": 1.0, "mEq/L": 1.0}
_NOT_BLOOD = r"urin|\bur?\b|fluid|stool|fec[ae]|csf|dialys|ascit|pleur|\b24|\bratio\b"

# A name looks like the first test here that it fits.
TESTS = {
    test.name: test
    for test in (
        # "<15" shows stage G5, but not an eGFR under 10; "<60" and ">30" leave the stage open.
        LabTest(
            "egfr",
            {"mL/min/1.73 m²": 1.0, "mL/s/1.73 m²": 60.0},
            r"gfr|glomerular filt",
            r"mutat|gene|vegf|pdgf|fgfr|^(?!.*creat).*cys",
            "egfr",
            below=0.99,
            highest_below=15,
            lowest_above=45,
        ),
        LabTest("acr", _RATIO_UNITS, r"\b[um]?acr\b|alb.*\b[ck]r|alb.*[ck]rea", "clearance", "acr_mg_g", below=0.5),
        LabTest(
            "pcr",
            _RATIO_UNITS,
            r"\bupcr?\b|^((u|ur|urine|spot|random) )*pcr( (urine|ratio))*$|prot.*(\b[ck]r\b|[ck]reat)",
            "clearance",
            "pcr_mg_g",
            below=0.5,
        ),
        LabTest(
            "dipstick",
            {"mg/dL": 1.0, "mg/L": 0.1, "g/L": 100.0},
            r"^(?=.*prot)(?=.*(urin|\bu[ra]?\b|dipstick|strip))|^uprot",
            r"\b24|electroph|bence|porph",
            own_range=(0, 5000),
            below=0.5,
        ),
        LabTest(
            "potassium",
            _MONOVALENT_UNITS,
            r"pot+as|kalium|^((s|p|serum|plasma|poc) )?k( (s|p|serum|plasma|poc|level))?$",
            _NOT_BLOOD + "|hydrox",
            own_range=(1, 12),
        ),
        LabTest(
            "creatinine",
            {"mg/dL": 1.0, "µmol/L": _PER_UMOL_L, "mmol/L": 1000 * _PER_UMOL_L, "mg/L": 0.1},
            r"(?<!pan)[ck]reat|\b[sp]?[ck]rea\b|\bs?cr\b",
            _NOT_BLOOD + r"|kinase|cl(ea)?r|\b(bun|urea|cl)\b|chrom",
            "creatinine_mg_dl",
        ),
        LabTest("albumin", {"g/dL": 1.0, "g/L": 0.1}, r"\balbumin\b", _NOT_BLOOD, "albumin_g_dl"),
        LabTest("bicarbonate", _MONOVALENT_UNITS, r"bicarbonate|\bhco 3\b", _NOT_BLOOD, "bicarbonate_mmol_l"),
        LabTest(
            "calcium",
            {"mg/dL": 1.0, "mmol/L": 1 / 0.2495},
            r"\bcalcium\b",
            _NOT_BLOOD + "|ioni[sz]ed|score",
            "calcium_mg_dl",
        ),
        LabTest(
            "phosphate", {"mg/dL": 1.0, "mmol/L": 1 / 0.3229}, r"\bphosph(ate|orus)\b", _NOT_BLOOD, "phosphate_mg_dl"
        ),
        LabTest(
            "hemoglobin",
            {"g/dL": 1.0, "g/L": 0.1},
            r"^((blood|total|poc) )?(ha?emoglobin|hgb|hb)( (blood|total|level|poc|mass|volume|in))*$",
            _NOT_BLOOD,
            "hemoglobin_g_dl",
        ),
    )
}
EGFR_TESTS = ("creatinine", "egfr")  # each with the best first
ALBUMINURIA_TESTS = ("acr", "pcr", "dipstick")
BLOOD_TESTS = ("albumin", "bicarbonate", "calcium", "phosphate", "hemoglobin")
_TESTS_BY_CODE = {code: test for test in TESTS.values() for code in (test.name, *test.loinc)}

# The least protein, in mg/dL, that each dipstick grade stands for.
DIPSTICK_MG_DL = dict(zip(DIPSTICK_ACR_MG_G, (0, 10, 30, 100, 300, 1000), strict=True))
# Each grade's spellings, in lower case and with DIPSTICK_PADDING taken out.
DIPSTICK_WORDS = {
    **dict.fromkeys(("negative", "neg", "nil"), "negative"),
    **dict.fromkeys(("trace", "tr", "+-", "+/-", "±"), "trace"),
    **{word: f"{n}+" for n in range(1, 5) for word in (f"{n}+", f"+{n}", "+" * n)},
}
DIPSTICK_PADDING = r"^urine protein test|\((finding|qualifier value)\)|[\s.*='>]"
DIPSTICK_SNOMED: Mapping[str, str] = _CODES["dipstick"]["snomed_grades"]


def dipstick_grade(text: str) -> str | None:
    """The key of DIPSTICK_MG_DL that a result such as "NEG." or "++" stands for."""
    return DIPSTICK_WORDS.get(re.sub(DIPSTICK_PADDING, "", text.lower()))


def dipstick_position(mg_dl: Floats) -> Ints:
    """Of each result's grade. Rounding keeps one at a grade's lower end from falling under it in a change of unit."""
    return np.searchsorted(list(DIPSTICK_MG_DL.values()), mg_dl.round(9), side="right") - 1


def lab_test(code: str) -> LabTest | None:
    """The test with this name or LOINC code."""
    return _TESTS_BY_CODE.get(code.strip().lower().replace("–", "-"))


def resembled_test(name: str, *, is_column: bool = False) -> str | None:
    """The test that a laboratory's own name, such as "Potassium, Serum", may stand for.

    Among a laboratory's tests, PCR is mostly the polymerase chain reaction. In a cohort's column it is protein,
    and words may run together, as in acrMgG.
    """
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).lower()  # without accents
    words = " ".join(re.findall(r"[a-z]+|\d+", re.sub(r"/ ?(?=[ck]r)", " ratio ", plain)))
    if is_column:
        words = re.sub(r"^(?:u|urine)?([ap]cr)(?!o)|\b(pcr)\b", r"u\1\2 ", words)
    fits = (test for test in TESTS.values() if re.search(test.words, words) and not re.search(test.unless, words))
    return next((test.name for test in fits), None)
