"""The columns in which one quantity may be given, and the units that people type."""

import re

from nephrisk.clinical.albuminuria import MG_G_PER_MG_MMOL
from nephrisk.clinical.egfr import CREATININE_UMOL_L_PER_MG_DL
from nephrisk.errors import InputError
from nephrisk.tables.spellings import column_key

# For each quantity, its units in order of preference, with the factor that leads to the first.
UNITS: dict[str, dict[str, float]] = {
    "acr": {"mg/g": 1, "mg/mmol": MG_G_PER_MG_MMOL},
    "pcr": {"mg/g": 1, "mg/mmol": MG_G_PER_MG_MMOL},
    "creatinine": {"mg/dL": 1, "umol/L": 1 / CREATININE_UMOL_L_PER_MG_DL},
    "albumin": {"g/dL": 1, "g/L": 0.1},
    "phosphate": {"mg/dL": 1, "mmol/L": 1 / 0.3229},
    "calcium": {"mg/dL": 1, "mmol/L": 1 / 0.2495},
    "bicarbonate": {"mmol/L": 1, "mEq/L": 1},
}
SAME_UNIT = {"g_mol": "mg_mmol", "ug_mg": "mg_g", "mcg_mg": "mg_g", "micromol_l": "umol_l", "mcmol_l": "umol_l"}


def unit_columns(name: str) -> dict[str, float]:
    """Such as acr_mg_g and acr_mg_mmol for "acr", each with its factor."""
    return {f"{name}_{column_key(unit)}": factor for unit, factor in UNITS[name].items()}


def quantity(name: str, text: str) -> tuple[str, str]:
    """The column and the cell for a value typed with its unit: ("acr", "100 mg/g") is ("acr_mg_g", "100")."""
    key = column_key(name)
    if key not in UNITS:
        raise InputError(f"{name} takes no unit. These do: {', '.join(UNITS)}.")
    units = " or ".join(UNITS[key])
    parts = re.fullmatch(r"(.*?[\d.,])\s*([^\W\d_]+\s*/\s*[^\W\d_]+)", text.strip()[:100])
    if not parts:
        raise InputError(f'{key} needs a number and its unit, {units}, such as "10 {next(iter(UNITS[key]))}".')
    unit = column_key(parts[2])
    column = f"{key}_{SAME_UNIT.get(unit, unit)}"
    if column not in unit_columns(key):
        raise InputError(f"The unit of {key} is not one that nephrisk knows. Give it in {units}.")
    return column, parts[1]


def other_unit(ours: str, theirs: str) -> str | None:
    """Our column for the same quantity in the unit that their header ends with, if that is another."""
    name = ours.partition("_")[0]
    factors = unit_columns(name) if name in UNITS else {}
    others = (column for column, factor in factors.items() if factor != factors.get(ours, factor))
    return next((column for column in others if theirs.endswith(column.removeprefix(name))), None)
