"""Whether `train --site` raises its alarm for Leicester's two sites, and how often when they are shuffled.

python -m benchmarks.site_alarm [--runs 200] [--cohort FILE]

The choice of the winners doesn't depend on the sites, so it is made once, with the quick library and 20 splits.
Each run then refits them without each site, and makes every check that `train` makes.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import SHARED
from nephrisk.stats.superlearner.selection import Protocol
from nephrisk.studies.prognosis.learning import Plan, learn
from nephrisk.studies.prognosis.testing import assess
from nephrisk.studies.prognosis.training import fit
from nephrisk.studies.prognosis.transport import predict_sites, site_members
from nephrisk.tables import read_cohort


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--cohort", type=Path, default=SHARED / "data" / "leicester" / "cohort.csv")
    options = parser.parse_args()

    frame = pd.read_csv(options.cohort).query("15 <= egfr < 45").reset_index(drop=True)
    rng, real = np.random.default_rng(1), frame.pop("site").to_numpy()
    sites = {"site_real": real} | {f"site_{run}": rng.permutation(real) for run in range(options.runs)}
    cohort = read_cohort(frame.join(pd.DataFrame(sites)), ["age", "sex", "egfr", "acr_mg_g"])
    plan = Plan(np.arange(1.0, 6), "quick", Protocol(splits=20), jobs=1)
    fitted = fit(cohort, plan)

    alarms = {}
    with learn(fitted.cohort, plan) as winners:
        for column in sites:
            risks = predict_sites(column, site_members(fitted.cohort, column), winners)
            alarms[column] = [each for each in assess(replace(fitted, sites=risks)).failures if column in each]
    print(f"{len(cohort):,} people. With the real sites:", *alarms.pop("site_real"), sep="\n  ")
    raised = sum(map(bool, alarms.values()))
    print(
        f"With the sites shuffled, any failure named a site in {raised} of {options.runs} runs (must be 5% or fewer)."
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
