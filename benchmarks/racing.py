"""Whether racing picks the winner that the full protocol picks. The number of cohorts may be given."""

import logging
import sys

import numpy as np

import nephrisk
from nephrisk.stats.superlearner.selection import Protocol
from nephrisk.studies.prognosis.learning import Plan, leaderboard_of, learn
from nephrisk.tables import read_cohort

COHORTS, PEOPLE, SPLITS = 20, 3_000, 100


def leaderboard(cohort, seed, race):
    with learn(cohort, Plan(np.arange(1.0, 6), protocol=Protocol(SPLITS, race), seed=seed)) as winners:
        return leaderboard_of(winners).set_index(["outcome", "learner"])


def main(cohorts=COHORTS):
    gaps = []
    for seed in range(cohorts):
        cohort = read_cohort(nephrisk.simulate_cohort(PEOPLE, seed=seed), ["age", "sex", "egfr", "acr_mg_g"])
        raced, full = leaderboard(cohort, seed, True), leaderboard(cohort, seed, False)["mean_brier"]
        gaps += [full[outcome, winner] / full[outcome].min() - 1 for outcome, winner in raced.query("selected").index]
    gaps = np.array(gaps)
    print(f"{cohorts} simulated cohorts of {PEOPLE:,}, two outcomes each, default library, {SPLITS} splits")
    print(f"Racing picked the full protocol's winner {(gaps == 0).sum()} times in {len(gaps)}.")
    print(f"Largest excess Brier score of its pick: {np.max(gaps):.4%} (must be within 0.1%).")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(*map(int, sys.argv[1:]))
