"""How often a patient's 95% interval holds their true risk, over many small simulated cohorts."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import nephrisk
from nephrisk.clinical.predictors import predictor_columns
from nephrisk.model import Origin
from nephrisk.stats.superlearner.selection import Protocol
from nephrisk.studies.prognosis.learning import Plan, learn, model_of
from nephrisk.tables import read_cohort

PEOPLE, PATIENTS = 3_000, 500
LINEAR, FOREST = '[[cox]]\nname = "linear"', '[[forest]]\nname = "forest"\nmin_leaf = 15'
# Title, whether the truth is a linear Cox model, library, splits, cohorts.
CASES = [
    ("Linear Cox, the true form", True, LINEAR, 1, 1000),
    ("Default library, non-linear truth", False, "default", 100, 50),
    ("Forest (leaf 15), non-linear truth", False, FOREST, 1, 50),
]


def coverage(linear, library, splits, cohorts):
    patients = nephrisk.simulate_cohort(PATIENTS, seed=10**6, linear=linear)
    rows = []
    for seed in range(cohorts):
        people = nephrisk.simulate_cohort(PEOPLE, seed=seed, linear=linear)
        # The learners get every predictor that the true risks depend on.
        cohort = read_cohort(people, predictor_columns(4 if linear else 6))
        with learn(cohort, Plan(np.arange(1.0, 6), library, Protocol(splits), seed, jobs=1)) as winners:
            risks = model_of(cohort, winners, Origin(study="prognosis")).predict(patients)
        truth = {key: patients[f"true_{key}"] for key in risks if f"true_{key}" in patients}
        rows.append(
            {key: true.between(risks[f"{key}_lower"], risks[f"{key}_upper"]).mean() for key, true in truth.items()}
        )
    return pd.DataFrame(rows).mean()


def main():
    print(f"Coverage, averaged over {PATIENTS} simulated patients; each cohort has {PEOPLE:,} simulated people.")
    with tempfile.TemporaryDirectory() as folder:
        for title, linear, library, splits, cohorts in CASES:
            if library != "default":
                text, library = library, Path(folder) / "library.toml"
                library.write_text(text)
            found = coverage(linear, library, splits, cohorts)
            print(f"{title}, {cohorts:,} cohorts")
            for outcome in ("kidney_failure", "death"):
                print(f"  {outcome:15}", *(f"{h} y {found[f'{outcome}_{h}y']:.1%} " for h in range(1, 6)), flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
