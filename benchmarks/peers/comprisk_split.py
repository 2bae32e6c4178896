"""Usage: python comprisk_split.py COHORT.csv RISKS.npy. Prints a split's CPU seconds, and saves each one's risks."""

import sys
import time

import numpy as np
from comprisk import CompetingRiskForest


def risks(people, train, trees):
    x = np.column_stack([people[name] for name in ("age", "sex", "egfr", "log_acr")])
    forest = CompetingRiskForest(trees, min_samples_leaf=15, max_features=2, random_state=0, n_jobs=1, device="cpu")
    forest.fit(x[train], people["time_years"][train], people["status"][train].astype(int))
    return forest.predict_cif(x[~train], times=np.arange(1.0, 6)).transpose(1, 2, 0)


people = np.genfromtxt(sys.argv[1], delimiter=",", names=True)
splits = [people[name] == 1 for name in people.dtype.names if name.startswith("train")]
risks(people, splits[0], 2)  # compiles
start = time.process_time()
found = [risks(people, train, 100) for train in splits]
print((time.process_time() - start) / len(splits))
np.save(sys.argv[2], found)
