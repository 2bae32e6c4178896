"""Raw health records from which the cohort's rules recover a known cohort."""

import numpy as np

from nephrisk.simulate.records.coding import draw_diagnoses, draw_procedures
from nephrisk.simulate.records.histories import Histories, draw_admissions
from nephrisk.simulate.records.labs import draw_labs
from nephrisk.simulate.records.layouts import Records


def draw_records(histories: Histories, rng: np.random.Generator) -> Records:
    admissions = draw_admissions(histories, rng)
    return Records(
        histories,
        labs=draw_labs(histories, admissions, rng),
        diagnoses=draw_diagnoses(histories, admissions, rng),
        procedures=draw_procedures(histories, admissions, rng),
    )
