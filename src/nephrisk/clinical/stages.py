"""KDIGO categories of eGFR and albuminuria."""

import numpy as np

from nephrisk.arrays import Floats, Ints

# A stage includes its lower bound and excludes its upper one.
STAGE_CUTS = (15.0, 30.0, 45.0, 60.0, 90.0)
STAGES = ("G5", "G4", "G3b", "G3a", "G2", "G1")
ALBUMINURIA_CATEGORIES = ("A1", "A2", "A3")


def stage(egfr: Floats) -> Ints:
    """Each eGFR's position in STAGES."""
    return np.searchsorted(STAGE_CUTS, egfr, side="right")


def albuminuria_category(acr_mg_g: Floats) -> Ints:
    """Each ACR's position in ALBUMINURIA_CATEGORIES. A2 runs from 30 to 300 mg/g, both included."""
    return (acr_mg_g >= 30).astype(np.int64) + (acr_mg_g > 300)
