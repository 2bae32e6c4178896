"""`nephrisk hyperkalemia` on the paper's number of members, simulated; and its stepwise selection beside statsmodels.

python -m benchmarks.hyperkalemia [--members 435512] [--format parquet|csv] [--whole]

The peer refits the model with each candidate in turn, and takes the best by its likelihood ratio. Unless --whole is
given, it is stopped once it has used 20 times our CPU time, and the ratio is then a lower bound.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.stats import chi2
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import nephrisk
from benchmarks import measuring
from nephrisk.simulate.claims.truth import LEVELS, SLOPES
from nephrisk.studies.hyperkalemia.analysis import FULL
from nephrisk.studies.hyperkalemia.fitting import ENTER, LEAVE, SCREEN, split
from nephrisk.tables import write_table

PATIENCE = 20


def write_claims(members, folder, suffix):
    """Just so many people that `members` enter. Gives those members' truth, and the number of rows."""
    tables = nephrisk.simulate_claims(int(members / 0.8) + 100, years=2)
    truth, rows = tables.pop("truth")[:members], 0
    folder.mkdir()
    for name, table in tables.items():
        kept = table[table["person_id"] <= truth["id"].max()]
        write_table(kept, folder / f"{name}.{suffix}")
        rows += len(kept)
    return truth.set_index(truth["id"].astype(str)), rows


def refitting(candidates, names, deadline):
    """The variables that are kept, or None if CPU time ran out; and the number of fits."""

    def fit(variables):
        fits.append(variables)
        columns = [0, *(column for name in variables for column in candidates.variables[name])]
        return sm.Logit(candidates.outcome, candidates.design[:, columns], check_rank=False).fit(disp=False)

    def log_p(larger, smaller):
        gain = 2 * (larger.llf - smaller.llf)
        return chi2.logsf(gain, len(larger.params) - len(smaller.params)), -gain

    kept, fits = [], []
    current = fit(kept)
    while True:
        tried = {}
        for name in (name for name in names if name not in kept):
            if time.process_time() > deadline:
                return None, len(fits)
            tried[name] = log_p(fit([*kept, name]), current)
        if not tried or tried[best := min(tried, key=tried.get)][0] > np.log(ENTER):
            return kept, len(fits)
        kept.append(best)
        current = fit(kept)
        while True:
            owners = np.array(["", *(name for name in kept for _ in candidates.variables[name])])
            wald = {name: current.wald_test(np.eye(len(owners))[owners == name], scalar=True).pvalue for name in kept}
            if wald[worst := max(wald, key=wald.get)] <= LEAVE:
                break
            kept.remove(worst)
            current = fit(kept)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=435_512)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--whole", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        claims, out = Path(scratch, "claims"), Path(scratch, "out")
        truth, rows = write_claims(options.members, claims, options.format)
        cost = measuring.nephrisk("hyperkalemia", claims, "--baseline-year", 2016, "--exact", "--out", out)
        areas = pd.read_csv(out / "models.csv", index_col="model")["auroc"]
        members = nephrisk.cohort(claims, study="hyperkalemia", baseline_year=2016)
    halves = split(members.table, members.person_columns, np.random.default_rng(0))
    tested = truth.loc[members.table["id"][halves.held_out]]
    print(f"Simulated claims: {rows:,} rows; {len(members.table):,} members, {halves.outcome.mean():.2%} with events")
    print(f"Records to report: {cost.cpu_seconds:.0f} CPU s, {cost.seconds:.0f} s, {cost.gigabytes:.2f} GB at the peak")
    print(f"Held-out AUROC: true model {roc_auc_score(tested['hyperkalemia'], tested['hyperkalemia_1y']):.4f}", end="")
    print("".join(f", {name} {area:.4f}" for name, area in areas[FULL:].items()))

    passed = [name for name, test in halves.screen.items() if test.p_value <= SCREEN]
    with threadpool_limits(1):
        start = time.process_time()
        chosen = set(halves.select().variables)
        ours, true = time.process_time() - start, {*SLOPES, *LEVELS}
        print(f"Of {len(true)} true predictors, {len(chosen & true)} were kept, with {len(chosen - true)} others")
        print(f"Stepwise selection among {len(passed)} candidates: {ours:.1f} CPU s", flush=True)
        start = time.process_time()
        kept, fits = refitting(halves.candidates, passed, np.inf if options.whole else start + PATIENCE * ours)
        theirs = time.process_time() - start
    result = "stopped early" if kept is None else "the same predictors" if set(kept) == chosen else f"kept {kept}"
    print(f"statsmodels: {fits} fits in {theirs:.0f} CPU s, {'over ' * (kept is None)}{theirs / ours:.0f}×; {result}")


if __name__ == "__main__":
    main()
