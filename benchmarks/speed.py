"""Speed, as ratios of CPU time within one run: against a peer, against release 0.1.0, or against simpler work.

All data are simulated. Name some rows to run only those. To add one, write a function under `@row` that yields
a `Figure` for each line.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
from pyarrow import csv
from threadpoolctl import threadpool_limits

import nephrisk
from benchmarks import service
from benchmarks.measuring import ONE_THREAD, ROOT, RSCRIPT, paper_scale, run
from benchmarks.panel import BIOMARKERS, CLINICAL, USUAL

RELEASE = "c7d3af7"
PEOPLE, LANDMARK_ROWS = 51_496, 1_000_000
BOOTSTRAPS, SEEDS = 200, range(3)
ROWS_PER_PERSON = 3.2  # landmark rows for each person in the simulated records
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
ROWS = {}


class Figure(NamedTuple):
    """`over` / `under` must be at least `least`, or at most `most`."""

    work: str
    over: float
    under: float
    least: float = 0
    most: float = np.inf
    remark: str = ""


def row(function):
    ROWS[function.__name__] = function
    return function


@cache
def source(old):
    """The folder to import nephrisk from. The release is kept beside the peers, with its compiled code."""
    if not old:
        return ROOT / "src"
    folder = ROOT / ".peers" / RELEASE
    if not folder.exists():
        packed = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "src"], capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(folder, filter="data")
    return folder / "src"


def python(*arguments, old=False, env=ONE_THREAD):
    """The cost of a Python process that imports this nephrisk, or the release."""
    return run(sys.executable, *arguments, env=env | {"PYTHONPATH": f"{source(old)}{os.pathsep}{ROOT}"})


def command(*arguments, **options):
    return python("-m", "nephrisk", *arguments, **options)


def least_seconds(work, times=3):
    """Of some calls in this process, on one thread. The first may load compiled code."""
    seconds = []
    with threadpool_limits(1):
        for _ in range(times):
            start = time.process_time()
            work()
            seconds.append(time.process_time() - start)
    return min(seconds)


@cache
def cohort(people):
    return paper_scale(people, FOLDER / f"cohort-{people}.csv")


def small_training(old, env=ONE_THREAD):
    """It uses every kernel of `train`."""
    options = "--library", "quick", "--splits", 1, "--jobs", 1, "--out", FOLDER / "small", "--force"
    return command("train", cohort(2_000), *options, old=old, env=env)


warm_up = cache(small_training)


@cache
def _protocol(file, predictors, old, seed):
    warm_up(old)
    options = "--predictors", predictors, "--seed", seed, "--jobs", 1, "--out", FOLDER / "out", "--force"
    return command("train", file, *options, old=old)


def protocol(file, predictors="6", old=False, seed=0):
    """`train` with its defaults, on one core. Each is run once, however many rows use it."""
    return _protocol(file, predictors, old, seed)


def survival_data(rows, columns):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns))
    event = random.exponential(8 * np.exp(-x @ random.normal(0, columns**-0.5, columns)))
    end = random.uniform(0, 10, rows)
    return x, np.c_[np.minimum(event, end).round(9), event < end]


@row
def cox():
    for rows, columns in ((100_000, 20), (100_000, 100), (1_000_000, 20)):
        (x, y), estimator = survival_data(rows, columns), nephrisk.CauseSpecificCox()
        np.c_[y, x].T.tofile(FOLDER / "cox.bin")
        peer, *coefficients = run(RSCRIPT, ROOT / "benchmarks/peers/coxph_fit.R", FOLDER / "cox.bin", rows).numbers
        own = least_seconds(lambda: estimator.fit(x, y))  # noqa: B023
        remark = f"coefficients within {np.abs(estimator.coef_.to_numpy() - coefficients).max():.0e}"
        yield Figure(f"coxph.fit / CauseSpecificCox.fit, {rows:,} x {columns}", peer, own, least=2, remark=remark)


@row
def training():
    for seed in SEEDS:
        old, new = (protocol(cohort(PEOPLE), old=each, seed=seed) for each in (True, False))
        work, remark = f"train on {PEOPLE:,} people, seed {seed}", f"{old.gigabytes:.2f} and {new.gigabytes:.2f} GB"
        yield Figure(f"{work}: 0.1.0 / now", old.cpu_seconds, new.cpu_seconds, least=2, remark=remark)


@row
def tenfold():
    large, usual = protocol(cohort(10 * PEOPLE)), protocol(cohort(PEOPLE))
    remark = f"{large.gigabytes:.2f} GB"
    yield Figure("train: ten times the people / those", large.cpu_seconds, usual.cpu_seconds, most=12, remark=remark)


@row
def landmarks():
    records, table = FOLDER / "records", FOLDER / "landmarks.parquet"
    people = round(LANDMARK_ROWS / ROWS_PER_PERSON)
    command("simulate", "records", "--n", people, "--format", "parquet", "--out", records)
    built = command("cohort", records, "--study", "dynamic", "--out", table)
    trained, old = protocol(table, "history"), protocol(cohort(PEOPLE), old=True)
    work = f"train on {len(pd.read_parquet(table, columns=['id'])):,} landmark rows / 0.1.0 on {PEOPLE:,} people"
    remark = f"cohort took {built.cpu_seconds:.0f} s"
    yield Figure(work, trained.cpu_seconds, old.cpu_seconds, most=20, remark=remark)
    remark = f"cohort {built.gigabytes:.2f} GB, train {trained.gigabytes:.2f} GB"
    yield Figure("  peak memory / 4 GB", max(built.gigabytes, trained.gigabytes), 4, most=1, remark=remark)


@row
def category():
    """The category tells something of death, so learners that use it can win."""
    table, file, random = pd.read_csv(cohort(PEOPLE)), FOLDER / "category.csv", np.random.default_rng(0)
    level = (45 * random.random(len(table)) ** (1 + 0.3 * table.death)).astype(int)
    table.assign(practice=level.map("p{}".format)).to_csv(file, index=False)
    wide, usual = protocol(file, "age,sex,egfr,log_acr,diabetes,cvd,practice"), protocol(cohort(PEOPLE))
    yield Figure("train: with a category of 45 levels / without", wide.cpu_seconds, usual.cpu_seconds, most=2)


@row
def forest():
    (x, y), estimator = survival_data(PEOPLE, 6), nephrisk.CompetingRisksForest()
    columns = {f"x{j}": values for j, values in enumerate(x.T)}
    fit = least_seconds(lambda: estimator.fit(x, y), 2)
    yield Figure("A forest: predict / fit", least_seconds(lambda: estimator.predict(x), 2), fit, most=1)
    stored = least_seconds(lambda: estimator.form_.risks(columns), 2)
    yield Figure("  the same as a Model stores it, in NumPy alone", stored, fit, most=1)


@row
def compiling():
    seconds = []
    for old in (True, False):
        env = ONE_THREAD | {"NUMBA_CACHE_DIR": str(FOLDER / f"compiled-{old}")}
        cold, warm = (small_training(old, env).cpu_seconds for _ in range(2))
        seconds.append(cold - warm)
    yield Figure("The first train's compiling: 0.1.0 / now", *seconds, least=2)


@row
def panel():
    """What the bootstraps add to the same command without them. The first run compiles."""
    trial = nephrisk.simulate_trial(5000, 1, FOLDER / "trial.csv", decoys=310 - USUAL)
    markers = ",".join([*BIOMARKERS, *trial.filter(like="marker_")])
    words = "panel", FOLDER / "trial.csv", "--outcome", "primary", "--horizon", 3, "--clinical", ",".join(CLINICAL)
    words += "--biomarkers", markers, "--out", FOLDER / "panel", "--force", "--bootstraps"
    seconds = []
    for old in (True, False):
        _, without, whole = (command(*words, count, old=old).cpu_seconds for count in (0, 0, BOOTSTRAPS))
        seconds.append(whole - without)
    yield Figure(f"The panel's {BOOTSTRAPS} bootstraps, 5,000 x 310: 0.1.0 / now", *seconds, least=4)


@row
def blas():
    """In Python, where nephrisk can't set the number of threads before NumPy starts them."""
    script = "import nephrisk, sys; nephrisk.evaluate(sys.argv[1], models=['kfre-original', 'kfre-uk'])"
    many = dict.fromkeys(ONE_THREAD, str(os.cpu_count()))
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        runs = [[python("-c", script, cohort(PEOPLE), env=env).cpu_seconds for env in (many, ONE_THREAD)] for _ in "ab"]
    finally:
        busy.kill()
        busy.wait()
    yield Figure("evaluate on a busy machine: all BLAS threads / one", *np.min(runs, axis=0), most=1.1)


@row
def small_cohort():
    records = FOLDER / "few"
    command("simulate", "records", "--n", 100, "--out", records)
    words = "cohort", records, "--out", FOLDER / "few.csv", "--force"
    old, new = (min(command(*words, old=each).cpu_seconds for _ in range(4)) for each in (True, False))
    yield Figure("cohort on 100 people: 0.1.0 / now", old, new, least=2)


@row
def postgres():
    sys.path.append(str(ROOT / "tests"))  # it imports its neighbors as the tests do
    from engines import running_postgres

    records, out = FOLDER / "omop", ("--out", FOLDER / "omop.csv", "--force")
    command("simulate", "records", "--n", 20_000, "--layout", "omop", "--out", records)
    options = csv.ConvertOptions(strings_can_be_null=True)
    tables = {file.stem: csv.read_csv(file, convert_options=options) for file in records.glob("*.csv")}
    with running_postgres() as server:
        place = server.load(tables)
        with server.as_owner() as owner:
            owner.execute("ANALYZE")
        time.sleep(1)  # a server process's time is counted once it has ended
        before = sum(psutil.Process(server.process).cpu_times()[:4])
        client = command("cohort", place["records"], "--schema", place["schema"], *out).cpu_seconds
        time.sleep(1)
        served = sum(psutil.Process(server.process).cpu_times()[:4]) - before
    files, work = command("cohort", records, *out), f"cohort on {len(tables['measurement']):,} OMOP results"
    remark = f"the server took {served:.1f} s"
    yield Figure(f"{work}: PostgreSQL / CSV", client + served, files.cpu_seconds, most=1.5, remark=remark)


@row
def calls():
    sources, horizons = [source(old=True), source(old=False)], [round(step / 24, 4) for step in range(1, 121)]
    usual = service.trained(FOLDER / "served.nephrisk", sources[0])
    long = service.trained(FOLDER / "served-120.nephrisk", sources[0], horizons)
    charts = [service.chart(seed, 30) for seed in range(service.CHARTS)]
    for work, model, path, bodies, count, least in [
        ("POST /predict", usual, "/predict", [service.PATIENT], 500, 5),
        ("POST /predict with 120 horizons", long, "/predict", [service.PATIENT], 50, 5),
        ("CDS Hooks", usual, service.HOOK, charts, 250, 1),
    ]:
        old, new = service.cpu_of_calls(model, sources, path, bodies, count)
        remark = f"{1000 * old / count:.1f} and {1000 * new / count:.1f} ms a call"
        yield Figure(f"{work}, {count} calls: 0.1.0 / now", old, new, least=least, remark=remark)


def main(names):
    if unknown := set(names) - set(ROWS):
        sys.exit(f"There is no row {', '.join(sorted(unknown))}. Choose from {', '.join(ROWS)}.")
    print(f"{'CPU seconds':64} {'over':>8} {'under':>8} {'ratio':>7}  mark")
    missed = False
    for name in names:
        for work, over, under, least, most, remark in ROWS[name]():
            met = least <= over / under <= most
            missed |= not met
            mark = f"{f'≥ {least:g}' if least else f'≤ {most:g}':6}{'met' if met else 'MISSED'}"
            print(f"{work:64} {over:8.3f} {under:8.3f} {over / under:6.2f}x  {mark:13} {remark}", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    with SCRATCH:
        main(sys.argv[1:] or list(ROWS))
