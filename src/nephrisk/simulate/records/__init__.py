"""Raw health records from which the cohort's rules recover a known cohort."""

import numpy as np
import pandas as pd

from nephrisk.simulate.records.coding import draw_diagnoses, draw_procedures
from nephrisk.simulate.records.histories import Histories, draw_admissions
from nephrisk.simulate.records.labs import draw_labs
from nephrisk.simulate.records.layouts import Layout, Records, omop_tables, plain_tables


def draw_records(histories: Histories, rng: np.random.Generator, layout: Layout) -> dict[str, pd.DataFrame]:
    admissions = draw_admissions(histories, rng)
    records = Records(
        histories,
        labs=draw_labs(histories, admissions, rng),
        diagnoses=draw_diagnoses(histories, admissions, rng),
        procedures=draw_procedures(histories, admissions, rng),
    )
    return omop_tables(records) if layout == "omop" else plain_tables(records)
