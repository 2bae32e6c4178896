"""How often a patient's 95% interval holds their true risk, over many small simulated cohorts.

Name some of the cases to run only those.
"""

import logging
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import nephrisk
from nephrisk.clinical.predictors import predictor_columns
from nephrisk.model import Origin
from nephrisk.simulate.hazards import Hazards, outcome_columns
from nephrisk.stats.superlearner.selection import Protocol
from nephrisk.studies.prognosis.learning import Plan, learn, model_of
from nephrisk.tables import read_cohort

PEOPLE, PATIENTS = 3_000, 500
YEARS = range(1, 6)


def with_thresholds(people, seed):
    """A cohort whose hazards jump at thresholds, as in no Cox model of the library. Forests often win."""
    cohort, random = nephrisk.simulate_cohort(people, seed=seed), np.random.default_rng([seed, 1])
    low, heavy, old, cvd = np.array([cohort.egfr < 30, cohort.acr_mg_g > 100, cohort.age > 80, cohort.cvd == 1])
    hazards = Hazards(
        0.004 * np.exp(1.2 * low + 1.0 * heavy + 1.2 * (low & heavy & ~old)),
        0.05 * np.exp(1.2 * old + 1.2 * ((old ^ cvd) & ~heavy) + 0.6 * low),
    )
    truth = {f"true_{name}_{years}y": risks for years in YEARS for name, risks in hazards.risks(years).items()}
    return cohort.assign(**outcome_columns(*hazards.draw_days(random), random.integers(365, 3650, people)), **truth)


# The simulation, the predictors (all that its true risks depend on), the library, splits and cohorts.
CASES = {
    "linear": (partial(nephrisk.simulate_cohort, linear=True), 4, '[[cox]]\nname = "linear"', 1, 1000),
    "curved": (nephrisk.simulate_cohort, 6, "default", 100, 40),
    "thresholds": (with_thresholds, 6, "default", 20, 10),
}


def coverage(simulate, predictors, library, splits, cohorts):
    """A row for each cohort and outcome."""
    patients = simulate(PATIENTS, seed=10**6)
    for seed in range(cohorts):
        cohort = read_cohort(simulate(PEOPLE, seed=seed), predictor_columns(predictors))
        with learn(cohort, Plan(np.array(YEARS, float), library, Protocol(splits), seed, jobs=1)) as winners:
            model = model_of(cohort, winners, Origin(study="prognosis"))
        risks = model.predict(patients)
        for part in model.parts:
            keys = {years: f"{part.outcomes[0]}_{years}y" for years in YEARS}
            yield {"outcome": part.outcomes[0], "winner": part.form.kind} | {
                years: patients[f"true_{key}"].between(risks[f"{key}_lower"], risks[f"{key}_upper"]).mean()
                for years, key in keys.items()
            }


def main(names):
    print(f"Coverage in %, by year, of {PATIENTS} simulated patients; each cohort has {PEOPLE:,} simulated people.")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            simulate, predictors, library, splits, cohorts = CASES[name]
            if library != "default":
                text, library = library, Path(folder) / "library.toml"
                library.write_text(text)
            found = pd.DataFrame(coverage(simulate, predictors, library, splits, cohorts))
            groups = found.groupby(["outcome", "winner"])
            table = (100 * groups.mean()).assign(largest_se=100 * groups.sem().max(axis=1), cohorts=groups.size())
            print(f"\nThe truth: {name}\n{table.round(1)}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(sys.argv[1:] or CASES)
