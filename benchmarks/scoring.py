"""The cost of scoring with intervals, as it grows and beside riskRegression's Score.

python -m benchmarks.scoring

Two models' risks of kidney failure in simulated people, at five horizons: Brier score, IPA and AUC, with standard
errors and paired contrasts. Times are CPU seconds of the scoring alone; memory is the whole process's peak.
NEPHRISK_RSCRIPT names the Rscript that has riskRegression.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import nephrisk
from benchmarks import measuring
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.scoring import Timeline, score

SIZES = (100_000, 1_000_000)
HORIZONS = (1, 2, 3, 4, 5)
MODELS = ("true", "noisy")
REPEATS = 5
R_SCRIPT = """
suppressMessages({library(survival); library(riskRegression); library(prodlim); library(data.table)})
setDTthreads(1)
d <- fread(commandArgs(TRUE)[1])
risks <- sapply(c("true", "noisy"), function(m) as.matrix(d[, paste0(m, 1:5), with = FALSE]), simplify = FALSE)
# Score takes someone censored exactly at a horizon as unknown.
data <- data.frame(time = d$time_years + 1e-7 * (d$status == 0 & d$time_years %in% 1:5), status = d$status)
took <- system.time(s <- Score(risks, Hist(time, status) ~ 1, data = data, times = 1:5, cause = 1, summary = "ipa"))
# Its AUC's standard error is too small past about 40,000 people, by a bootstrap, so the Brier score's is compared.
cat(sprintf("%.12g", c(took[["user.self"]] + took[["sys.self"]], tail(s$AUC$score$AUC, 1), tail(s$Brier$score$se, 1))))
"""


def write_cohort(people, path):
    cohort = nephrisk.simulate_cohort(int(people), seed=1)
    noise = np.exp(np.random.default_rng(2).normal(0, 0.5, len(cohort)))
    for horizon in HORIZONS:
        cohort[f"true{horizon}"] = cohort[f"true_kidney_failure_{horizon}y"]
        cohort[f"noisy{horizon}"] = 1 - (1 - cohort[f"true{horizon}"]) ** noise
    cohort.filter(regex="^(?!true_)").to_parquet(path)


def score_all(time_years, status, risks):
    timeline = Timeline(FollowUp.checked(time_years, status))
    for horizon in HORIZONS:
        outcomes = timeline.at(horizon)
        first, second = (score(outcomes, risks[f"{model}{horizon}"][timeline.order]) for model in MODELS)
        for metric in first:
            first[metric].interval(), second[metric].interval(), (first[metric] - second[metric]).interval()
    return second


def time_scoring(path):
    names = [f"{model}{horizon}" for model in MODELS for horizon in HORIZONS]
    frame = pd.read_parquet(path, columns=["time_years", "status", *names])
    risks, seconds = {name: frame[name].to_numpy() for name in names}, []
    for _ in range(REPEATS):
        start = time.process_time()
        last = score_all(frame.time_years, frame.status, risks)
        seconds.append(time.process_time() - start)
    print(np.median(seconds), last["auc"].value, last["brier"].se)


def time_evaluate(path):
    start = time.process_time()
    nephrisk.evaluate(path, ["kfre-uk", "kfre-original"], out=Path(path).with_suffix(""))
    print(time.process_time() - start)


def run(*command):
    """The numbers that a child process prints, and its peak memory in GB."""
    cost = measuring.run(*command)
    return cost.numbers, cost.gigabytes


def main():
    ours, results = (sys.executable, "-m", "benchmarks.scoring"), {}
    rscript = shutil.which(measuring.RSCRIPT)
    with tempfile.TemporaryDirectory() as folder:
        for people in SIZES:
            path = Path(folder, f"{people}.parquet")
            run(*ours, "write_cohort", people, path)
            results["scoring", people] = run(*ours, "time_scoring", path)
            results["evaluate, two KFREs, with report", people] = run(*ours, "time_evaluate", path)
        if rscript:
            pd.read_parquet(Path(folder, f"{SIZES[0]}.parquet")).to_csv(Path(folder, "cohort.csv"))
            Path(folder, "score.R").write_text(R_SCRIPT)
            results["riskRegression", SIZES[0]] = run(rscript, Path(folder, "score.R"), Path(folder, "cohort.csv"))
    print(f"{'':34}{'people':>10}{'CPU s':>9}{'peak GB':>9}")
    for (work, people), (numbers, memory) in results.items():
        print(f"{work:34}{people:10,}{numbers[0]:9.2f}{memory:9.2f}")
    (small, _), (large, memory) = (results["scoring", people] for people in SIZES)
    print(
        f"Ten times the people cost {large[0] / small[0]:.1f} times as much (at most 13), in {memory:.2f} GB (under 2)."
    )
    if not rscript:
        sys.exit("There is no Rscript to compare with. Name it in NEPHRISK_RSCRIPT.")
    peer = results["riskRegression", SIZES[0]][0]
    print(f"riskRegression takes {peer[0] / small[0]:.0f} times as long (at least 10).")
    print(f"Its last AUC differs by {abs(peer[1] - small[1]):.0e}, and the Brier SE by {peer[2] / small[2] - 1:.2%}.")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (write_cohort, time_scoring, time_evaluate)}
    steps[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] else main()
