"""The laboratory tests that nephrisk reads: their codes, units and possible values."""

import math
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G, MG_G_PER_MG_MMOL
from nephrisk.clinical.egfr import CREATININE_UMOL_L_PER_MG_DL, POSSIBLE_CREATININE_MG_DL
from nephrisk.clinical.variables import CONCEPTS

_CODES = tomllib.loads(files("nephrisk.clinical").joinpath("data/lab_codes.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class LabTest:
    """`units` gives the factor from each unit to `unit`.

    A result "<x" counts as x times `below`, and ">x" as x. They are of use only with x up to `highest_below`, and
    from `lowest_above`.
    """

    name: str
    unit: str
    units: Mapping[str, float]
    possible: tuple[float, float]
    below: float = 1.0
    highest_below: float = math.inf
    lowest_above: float = -math.inf

    @property
    def loinc(self) -> list[str]:
        return list(_CODES[self.name]["loinc"])

    @property
    def omop(self) -> list[int]:
        return list(_CODES[self.name]["omop"])

    def known_unit(self, spelling: str) -> str | None:
        """The one of `units` that is spelled so, in UCUM or as laboratories write it."""
        return next((unit for unit in self.units if _unit_key(unit) == _unit_key(spelling)), None)


def _unit_key(spelling: str) -> str:
    text = unicodedata.normalize("NFKC", spelling).lower().replace("μ", "u").replace(",", ".")
    text = re.sub(r"\{1\.73[^}]*\}", "1.73m2", text)
    text = re.sub(r"\{[^}]*\}|[\s_^*()\[\]]", "", text)
    text = re.sub(r"(of)?cr(e|ea|eat|eatinine)?\.?$", "", text)
    text = re.sub(r"^(mc|micro)", "u", text).replace("per", "/")
    return re.sub(r"[/.]?1\.73(m2|sqm|m)?$", "", text)


_PER_UMOL_L = 1 / CREATININE_UMOL_L_PER_MG_DL
_CREATININE_UNITS = {"mg/dL": 1.0, "µmol/L": _PER_UMOL_L, "mmol/L": 1000 * _PER_UMOL_L, "mg/L": 0.1}
_RATIO_UNITS = {
    "mg/g": 1.0,
    "µg/mg": 1.0,
    "mg/mmol": MG_G_PER_MG_MMOL,
    "g/mol": MG_G_PER_MG_MMOL,
    "g/mmol": 1000 * MG_G_PER_MG_MMOL,
    "g/g": 1000.0,
    "mg/mg": 1000.0,
}
TESTS = {
    test.name: test
    for test in (
        LabTest("creatinine", "mg/dL", _CREATININE_UNITS, POSSIBLE_CREATININE_MG_DL),
        # "<15" shows stage G5, but not an eGFR under 10; "<60" and ">30" leave the stage open.
        LabTest(
            "egfr",
            "mL/min/1.73 m²",
            {"mL/min/1.73 m²": 1.0, "mL/s/1.73 m²": 60.0},
            CONCEPTS["egfr"].possible,
            below=0.99,
            highest_below=15,
            lowest_above=45,
        ),
        LabTest("acr", "mg/g", _RATIO_UNITS, CONCEPTS["acr_mg_g"].possible, below=0.5),
        LabTest("pcr", "mg/g", _RATIO_UNITS, CONCEPTS["acr_mg_g"].possible, below=0.5),
        LabTest("dipstick", "mg/dL", {"mg/dL": 1.0, "mg/L": 0.1, "g/L": 100.0}, (0, 5000), below=0.5),
        LabTest("potassium", "mmol/L", {"mmol/L": 1.0, "mEq/L": 1.0}, (1, 12)),
    )
}
_TESTS_BY_CODE = {code: test for test in TESTS.values() for code in (test.name, *test.loinc)}

# Words in the names of each test, and words that show a name to be of another. The first that fits counts.
_NOT_BLOOD = r"urin|\bur?\b|fluid|stool|fec[ae]|csf|dialys|ascit|pleur|\b24"
_LOOKS = {
    "egfr": (r"gfr|glomerular filt", r"mutat|gene|vegf|pdgf|fgfr"),
    "acr": (r"\b[um]?acr\b|alb.*\b[ck]r|alb.*[ck]rea", r"clearance"),
    "pcr": (r"\bupcr?\b|^((u|ur|urine|spot|random) )*pcr( (urine|ratio))*$|prot.*(\b[ck]r\b|[ck]reat)", r"clearance"),
    "dipstick": (r"^(?=.*prot)(?=.*(urin|\bu[ra]?\b|dipstick|strip))|^uprot", r"\b24|electroph|bence|porph"),
    "potassium": (
        r"pot+as|kalium|^((s|p|serum|plasma|poc) )?k( (s|p|serum|plasma|poc|level))?$",
        _NOT_BLOOD + "|hydrox",
    ),
    "creatinine": (
        r"(?<!pan)[ck]reat|\b[sp]?[ck]rea\b|^(s ?|serum )?cr$",
        _NOT_BLOOD + r"|kinase|cl(ea)?r|\b(ratio|bun|urea)\b",
    ),
}

# The least protein, in mg/dL, that each grade stands for.
DIPSTICK_MG_DL = dict(zip(DIPSTICK_ACR_MG_G, (0, 10, 30, 100, 300, 1000), strict=True))


def lab_test(code: str) -> LabTest | None:
    """The test with this name or LOINC code."""
    return _TESTS_BY_CODE.get(code.strip().lower().replace("–", "-"))


def resembled_test(name: str) -> str | None:
    """The test that a laboratory's own name, such as "Potassium, Serum", may stand for."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))  # without accents
    words = " ".join(re.findall(r"[a-z]+|\d+", plain.lower()))
    fits = (test for test, (looks, other) in _LOOKS.items() if re.search(looks, words) and not re.search(other, words))
    return next(fits, None)
