"""Between risks and the scales on which they are modelled."""

import numpy as np

from nephrisk.arrays import Floats

# Log hazards are held within this, so that they stay finite when multiplied and summed.
LOG_LIMIT = 300.0


def bounded_exp(x: Floats) -> Floats:
    return np.exp(np.clip(x, -LOG_LIMIT, LOG_LIMIT))


def cloglog(risk: Floats) -> Floats:
    """ln(-ln(1 - risk)), finite also at 0 and 1."""
    return np.log(-np.log1p(-np.clip(risk, 1e-15, 1 - 1e-15)))


def inverse_cloglog(x: Floats) -> Floats:
    return -np.expm1(-bounded_exp(x))


def inverse_logit(x: Floats) -> Floats:
    return 1 / (1 + bounded_exp(-x))
