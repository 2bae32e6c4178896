"""Urine albumin-to-creatinine ratio (ACR) in mg/g, from its other units, a protein ratio (PCR) or a dipstick.

The conversions are the crude equations of Sumida et al., Ann Intern Med 2020;173:426.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from nephrisk.arrays import Floats

MG_G_PER_MG_MMOL = 8.84
ACR_FLOOR_MG_G = 0.1  # keeps the logarithm of an undetectable ACR finite

PCR_CONSTANT = 5.3920
PCR_KNOTS_MG_G = (50, 500)
PCR_SLOPES = (0.3072, 1.5793, 1.1266)  # of ln PCR: below, between and above the knots

DIPSTICK_ACR_MG_G = {
    grade: math.exp(2.4738 + step)
    for grade, step in {"negative": 0, "trace": 0.7539, "1+": 1.7243, "2+": 3.3475, "3+": 4.6399, "4+": 4.6399}.items()
}


def acr_from_pcr(pcr_mg_g: ArrayLike) -> Floats:
    pcr = np.asarray(pcr_mg_g, dtype=float)
    (first, second), (low, middle, high) = PCR_KNOTS_MG_G, PCR_SLOPES
    return np.asarray(
        math.exp(PCR_CONSTANT)
        * np.minimum(pcr / first, 1) ** low
        * np.clip(pcr / second, first / second, 1) ** middle
        * np.maximum(pcr / second, 1) ** high
    )
