"""The panel on simulated trials: what it costs, what it finds, and whether its tests hold their level.

python -m benchmarks.panel [cost] [recovery] [blanks] [null] [interaction]

`cost` is of whole processes that read the same file: `nephrisk panel` with its report and no bootstrap, and one
cross-validated LASSO by scikit-learn on the training share.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import nephrisk
from benchmarks.measuring import run
from nephrisk.model import Origin
from nephrisk.simulate.trial import CLINICAL, MARKERS, PLANTED
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring.metrics import auc
from nephrisk.stats.scoring.timeline import Timeline
from nephrisk.studies.panel.cuts import Targets
from nephrisk.studies.panel.derivation import derive
from nephrisk.studies.panel.people import split_cohort
from nephrisk.studies.panel.scored import quantile_groups
from nephrisk.studies.panel.trial import BY_TERTILE, PER_POINT, interaction_rows
from nephrisk.tables import read_table

BIOMARKERS = ["acr_mg_g", *MARKERS]
USUAL = len(CLINICAL) + len(BIOMARKERS)
PEER = """
import sys, warnings
import numpy as np, pandas as pd
from sklearn.linear_model import LassoCV, LogisticRegressionCV
warnings.simplefilter("ignore", FutureWarning)
trial = pd.read_csv(sys.argv[1]).iloc[:3000]
clinical, markers = (trial[names.split(",")] for names in sys.argv[3:])
x = pd.concat([pd.get_dummies(clinical, drop_first=True), np.log(markers)], axis=1)
x, y = ((x - x.mean()) / x.std()).astype(float), (trial.primary == 1) & (trial.primary_time_years <= 3)
logistic = LogisticRegressionCV(l1_ratios=[1], solver="liblinear", scoring="neg_log_loss")
(logistic if sys.argv[2] == "logistic" else LassoCV()).fit(x, y)
"""


def study(people, candidates, seed, signal=True, **options):
    trial = nephrisk.simulate_trial(people, seed, decoys=candidates - USUAL, signal=signal)
    markers = BIOMARKERS + ["marker_*"] * (candidates > USUAL)
    options = {"bootstraps": 0, "seed": seed} | options
    return nephrisk.panel(trial, outcome="primary", horizon=3, clinical=CLINICAL, biomarkers=markers, **options)


def held_out(panel):
    return panel.frames["c_statistics"].query("sample == 'held out' and model == 'Panel'").iloc[0]


def cost():
    with tempfile.TemporaryDirectory() as folder:
        path, clinical = Path(folder, "trial.csv"), ",".join(CLINICAL)
        trial = nephrisk.simulate_trial(5000, 1, path, decoys=500 - USUAL)
        markers = ",".join([*BIOMARKERS, *trial.filter(like="marker_")])
        ours = [sys.executable, "-m", "nephrisk", "panel", path, "--outcome", "primary", "--horizon", 3, "--force"]
        ours += ["--clinical", clinical, "--biomarkers", markers, "--out", Path(folder, "panel")]
        run(*ours, "--bootstraps", 0)  # compiles the kernels, if this is the first use
        costs = {
            "nephrisk panel, no bootstrap": run(*ours, "--bootstraps", 0),
            "nephrisk panel, 200 bootstraps": run(*ours),
            "LogisticRegressionCV (L1)": run(sys.executable, "-c", PEER, path, "logistic", clinical, markers),
            "LassoCV (least squares)": run(sys.executable, "-c", PEER, path, "linear", clinical, markers),
        }
    print(f"{'5,000 people, 500 candidates':34}{'CPU s':>8}{'peak GB':>9}")
    for name, each in costs.items():
        print(f"{name:34}{each.cpu_seconds:8.1f}{each.gigabytes:9.2f}")
    panel, _, logistic, linear = (each.cpu_seconds for each in costs.values())
    print(f"The panel costs {panel / logistic:.2f} times the first LASSO, and {panel / linear:.1f} times the second.")


def recovery():
    rows = []
    for people, candidates, seeds in ((1117, 20, 40), (2711, 20, 40), (2711, 500, 20), (5000, 500, 20)):
        for seed in range(seeds):
            panel = study(people, candidates, seed)
            planted = len(PLANTED.keys() & panel.variables)
            rows.append((people, candidates, planted, len(panel.variables) - planted, held_out(panel).estimate))
    columns = ["people", "candidates", "planted, of 7", "decoys", "held-out C"]
    print(pd.DataFrame(rows, columns=columns).groupby(columns[:2]).mean().round(3).to_string())


def blanks(seeds=10):
    """2% of each of 60 useless markers are blank, which leaves three people in ten with every value."""
    rows = []
    for seed in range(seeds):
        trial = nephrisk.simulate_trial(2711, seed, decoys=60)
        decoys = trial.filter(like="marker_")
        blanked = trial.assign(**decoys.mask(np.random.default_rng(seed).random(decoys.shape) < 0.02))
        options = {"outcome": "primary", "horizon": 3, "clinical": CLINICAL, "biomarkers": [*BIOMARKERS, "marker_*"]}
        whole, found = (nephrisk.panel(each, bootstraps=0, **options) for each in (trial, blanked))
        rows.append((found.frames["samples"].people.sum(), held_out(found).estimate - held_out(whole).estimate))
    table = pd.DataFrame(rows, columns=["people kept, of 2,711", "change in held-out C"])
    print(table.agg(["mean", "min", "max"]).round(4).to_string())


def null():
    """With no signal, and with a weak one, where the choice of variables flatters most."""
    for signal, people, candidates in ((False, 1117, 60), (True, 600, 60)):
        fresh = nephrisk.simulate_trial(20_000, 999, decoys=candidates - USUAL, signal=signal)
        timeline, rows = Timeline(FollowUp.checked(fresh.primary_time_years, fresh.primary)), []
        for seed in range(40):
            panel = study(people, candidates, seed, signal, bootstraps=40)
            found = panel.frames["bootstrap"].set_index("metric").loc["auc"]
            risks = panel.model.predict(fresh).primary_3y.to_numpy()[timeline.order]
            truth = auc(timeline.at(3), risks).value
            rows.append((not panel.variables, found.apparent, found.corrected, held_out(panel).estimate, truth))
        table = pd.DataFrame(rows, columns=["empty", "apparent C", "corrected", "held out", "20,000 new people"])
        print(f"{'With' if signal else 'No'} signal, {people:,} people, {candidates} candidates, 40 trials:")
        print(table.astype(float).agg(["mean", "min", "max"]).round(3).to_string())


def interaction(trials=1000):
    """The treatment's hazard ratio is the same at every true risk."""
    rows = []
    for seed in range(trials):  # the study's own steps, without the tables that take most of its time
        split = split_cohort(
            read_table(nephrisk.simulate_trial(1117, seed)), "primary", CLINICAL, BIOMARKERS, seed, None
        )
        derivation = derive(split.training, split.biomarkers, 3, Targets(0.9, 0.9), Origin(study="panel"))
        people = derivation.scored(split.training, split.held_out)
        treated = np.concatenate([each.table.text("arm") for each in (split.training, split.held_out)]) == "treated"
        rows += interaction_rows(people, treated, quantile_groups(people.scores, 3))
    p_values = pd.DataFrame(rows).groupby("effect").p_value
    for effect in (PER_POINT, BY_TERTILE):
        own = p_values.get_group(effect).dropna()
        low, high = binomtest(int((own < 0.05).sum()), len(own)).proportion_ci()
        print(f"{effect}: P < 0.05 in {np.mean(own < 0.05):.1%} of {len(own):,} trials ({low:.1%} to {high:.1%})")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {part.__name__: part for part in (cost, recovery, blanks, null, interaction)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
