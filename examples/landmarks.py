"""Risk on any day in two real cohorts, scored on people whom the super learner has not seen.

    python examples/landmarks.py leuven FOLDER
    python examples/landmarks.py pbcseq FOLDER

FOLDER holds persons.csv and measurements.csv, laid out as `nephrisk.landmarks` takes them. The cohorts are the data
sets `renal` of R's joineRML (Rizopoulos and Ghosh, Stat Med 2011) and `pbcseq` of R's survival (Murtaugh et al.,
Hepatology 1994).
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, cross_val_predict

import nephrisk

HORIZONS = (2, 5)


class Cohort(NamedTuple):
    landmarks: range
    cause: int
    markers: list[str]
    logged: list[str]


COHORTS = {
    # Graft failure. Hematocrit is left out: it stops a year before follow-up does, which gives the end away.
    "leuven": Cohort(range(1, 11), 1, ["egfr", "proteinuria"], ["egfr"]),
    # Death, with liver transplant competing.
    "pbcseq": Cohort(range(9), 2, ["bili", "albumin", "protime", "edema"], ["bili", "protime"]),
}


def landmark_rows(cohort, folder):
    results = pd.read_csv(Path(folder) / "measurements.csv")
    results = results[results.name.isin(cohort.markers)]
    results.loc[results.name.isin(cohort.logged), "value"] = np.log(results.value[results.name.isin(cohort.logged)])
    return nephrisk.landmarks(Path(folder) / "persons.csv", results, cohort.landmarks).dropna()  # until first measured


def ipa(cohort, rows, *, history, seed=0, splits=50):
    """In %, at each horizon. The whole search is run again in each of five folds of people."""
    endings = ["", "_mean", "_slope"] if history else [""]
    X = rows[["age", "sex", *(name + ending for name in cohort.markers for ending in endings)]]
    y = rows[["time_years", "status"]]
    learner = nephrisk.SuperLearner(splits=splits, horizons=HORIZONS, cause=cohort.cause)
    folds = GroupKFold(5, shuffle=True, random_state=seed)
    risks = cross_val_predict(learner, X, y, cv=folds, groups=rows.id, params={"groups": rows.id})
    average = np.tile(nephrisk.aalen_johansen(y.time_years, y.status, HORIZONS, cause=cohort.cause), (len(y), 1))
    ours, null = (
        nephrisk.brier_score(y.time_years, y.status, each, HORIZONS, cohort.cause) for each in (risks, average)
    )
    return 100 * (1 - ours / null)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cohort", choices=COHORTS)
    parser.add_argument("folder")
    parser.add_argument("--repeats", type=int, default=3, help="ways of dividing the people into folds")
    arguments = parser.parse_args()
    cohort = COHORTS[arguments.cohort]
    rows = landmark_rows(cohort, arguments.folder)
    print(f"{rows.id.nunique()} people, {len(rows):,} rows. IPA in %, as the mean (range) over the repeats:")
    for name, history in (("Latest values", False), ("With means and slopes", True)):
        found = np.array([ipa(cohort, rows, history=history, seed=seed) for seed in range(arguments.repeats)])
        for horizon, each in zip(HORIZONS, found.T, strict=True):
            print(f"{name}, {horizon} years: {each.mean():.1f} ({each.min():.1f} to {each.max():.1f})")


if __name__ == "__main__":
    main()
