"""Every command's CPU seconds on a small and a large input, through each interface, beside release 0.1.0.

python -m benchmarks.commands [LINE ...] [--sizes N ...]

All data are simulated. `now` and `0.1.0` are whole commands, from files to files, or for `http` the server's time for
one call of /predict/batch. `Python` is a call in this process, on DataFrames, which writes only what it must.
"""

import argparse
import json
import logging
from functools import cache, partial

import numpy as np
import pandas as pd

import nephrisk
from benchmarks import service
from benchmarks.panel import BIOMARKERS, CLINICAL
from benchmarks.speed import FOLDER, SCRATCH, command, least_seconds, source, warm_up

SIX, EXTRA = ["age", "sex", "egfr", "acr_mg_g", "diabetes", "cvd"], [f"x{j}" for j in range(30)]
# The options of `train` for each kind of table. Forests win on the last.
KINDS = {
    "wide": {"predictors": SIX + EXTRA},
    "monthly": {"predictors": SIX, "horizons": [round(month / 12, 4) for month in range(7, 67)]},
    "jumps": {"predictors": SIX},
}
NEW_COMMANDS = ("describe", "worklist", "monitor")
SUFFIXES = {"calculator": ".html", "predict": ".csv", "cohort": ".csv", "simulate-cohort": ".csv"}


@cache
def table(kind, people, seed=0):
    cohort, random = nephrisk.simulate_cohort(people, seed), np.random.default_rng(seed)
    cohort = cohort.drop(columns=cohort.filter(like="true_")).assign(smoking="no", comorbidities=2 * cohort.cvd)
    if kind == "wide":
        cohort[EXTRA] = random.normal(size=(people, len(EXTRA))).round(3)
    if kind == "jumps":
        high = [(cohort.age // 10 % 2 == 0) ^ (each > each.median()) for each in (cohort.egfr, cohort.acr_mg_g)]
        failure, death = random.exponential(np.where(high, 3, 40))
        end = np.minimum(death, random.uniform(1, 9, people))
        cohort["death_time_years"], cohort["death"] = end, 1 * (death == end)
        cohort["time_years"], cohort["status"] = np.minimum(failure, end), np.where(failure < end, 1, 2 * cohort.death)
    cohort.to_csv(path := FOLDER / f"{kind}-{people}-{seed}.csv", index=False)
    return path


@cache
def model(kind, old):
    """Each version trains its own, since the release can't open a newer file."""
    out, options = FOLDER / f"model-{kind}-{old}", KINDS[kind] | {"library": "quick", "splits": 20}
    command("train", table(kind, 6_000, seed=1), *words_of(options), "--out", out, old=old)
    return out


@cache
def simulated(what, people, *options):
    out = FOLDER / "-".join(map(str, [what, people, *options, ".csv" if what == "trial" else ""]))
    command("simulate", what, "--n", people, *options, "--out", out)
    return out


def training(kind, people, old):
    return {"": table(kind, people), "splits": 30, "jobs": 1} | KINDS[kind]


def scoring(kind, people, old):
    return {"": table(kind, people), "model": model(kind, old)}


@cache
def landmark_model():
    rows, out = FOLDER / "landmarks.csv", FOLDER / "model-landmarks"
    command("cohort", simulated("records", 4_000, "--seed", 1), "--study", "dynamic", "--out", rows)
    command("train", rows, "--predictors", "history", "--library", "quick", "--splits", 5, "--out", out)
    return out


def scoring_records(people, old, **options):
    return {"": simulated("records", people), "model": landmark_model()} | options


def panel(people, old):
    markers = [*BIOMARKERS, *(f"marker_{j}" for j in range(1, 61))]
    options = {"outcome": "primary", "horizon": 3, "clinical": list(CLINICAL), "biomarkers": markers, "bootstraps": 20}
    return {"": simulated("trial", people, "--decoys", 60)} | options


# A line's name starts with its command. It has numbers of people, and a function that gives the arguments by name.
LINES = {
    **{f"train-{kind}": (1_000, 6_000, partial(training, kind)) for kind in KINDS},
    "evaluate-monthly": (2_000, 20_000, partial(scoring, "monthly")),
    "evaluate-jumps": (2_000, 50_000, partial(scoring, "jumps")),
    "recalibrate-wide": (2_000, 50_000, partial(scoring, "wide")),
    "recalibrate-monthly": (2_000, 10_000, partial(scoring, "monthly")),
    **{f"predict-{kind}": (2_000, 50_000, partial(scoring, kind)) for kind in KINDS},
    **{f"http-{kind}": (10, 1_000, partial(scoring, kind)) for kind in KINDS},
    "describe": (2_000, 50_000, lambda n, old: {"": table("wide", n)}),
    "calculator": (6_000, lambda n, old: {"model": model("jumps", old)}),
    "woodpecker": (2_000, 50_000, lambda n, old: {"population": table("wide", n), "rate": 0.08, "horizon": 2}),
    "panel": (1_000, 10_000, panel),
    "simulate-cohort": (2_000, 100_000, lambda n, old: {"n": n}),
    "simulate-records": (1_000, 10_000, lambda n, old: {"n": n}),
    "cohort-csv": (1_000, 10_000, lambda n, old: {"": simulated("records", n)}),
    "cohort-omop": (1_000, 10_000, lambda n, old: {"": simulated("records", n, "--layout", "omop")}),
    "worklist": (1_000, 10_000, scoring_records),
    "monitor": (1_000, 10_000, partial(scoring_records, since="2016-01-01")),
    "hyperkalemia": (10_000, 50_000, lambda n, old: {"": simulated("claims", n), "baseline_year": 2016}),
}


def words_of(arguments):
    for name, value in arguments.items():
        yield from [f"--{name.replace('_', '-')}"] if name else []
        yield ",".join(map(str, value)) if isinstance(value, list) else value


def command_of(line):
    return line if line.startswith("simulate") else line.split("-")[0]


def out_of(line):
    return FOLDER / f"out-{line}{SUFFIXES.get(command_of(line), '')}"


def on_the_command_line(line, arguments, old):
    words = *command_of(line).split("-"), *words_of(arguments), "--out", out_of(line), "--force"
    return command(*words, old=old).cpu_seconds


def in_python(line, arguments):
    name = command_of(line).replace("-", "_")
    options = {key: pd.read_csv(each) if str(each).endswith(".csv") else each for key, each in arguments.items()}
    if name == "evaluate":
        options["models"] = options.pop("model")
    if name in ("calculator", "simulate_records"):
        options |= {"out": out_of(line), "force": True}
    first = [options.pop("")] if "" in options else []
    return least_seconds(partial(getattr(nephrisk, name), *first, **options), 1)


def over_http(line, arguments, old):
    patients = pd.read_csv(arguments[""])[KINDS[line.split("-")[1]]["predictors"]].to_dict("records")
    body, calls = json.dumps({"patients": patients}).encode(), service.ROUNDS * (1 + 100 // len(patients))
    return service.cpu_of_calls(arguments["model"], [source(old)], "/predict/batch", [body], calls)[0] / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines", nargs="*", default=[""], help=f"or their first letters: {', '.join(LINES)}")
    parser.add_argument("--sizes", nargs="+", type=int, help="numbers of people, in place of each line's own")
    options = parser.parse_args()
    lines = [line for line in LINES if line.startswith(tuple(options.lines))] or parser.error("no such line")
    for old in (True, False):
        warm_up(old)
    print(f"{'CPU seconds':20} {'people':>8} {'Python':>8} {'now':>8} {'0.1.0':>8} {'ratio':>7}")
    for line in lines:
        *sizes, arguments = LINES[line]
        timed = over_http if line.startswith("http") else on_the_command_line
        for people in options.sizes or sizes:
            called = "" if timed is over_http else f"{in_python(line, arguments(people, False)):.2f}"
            now, against = timed(line, arguments(people, False), False), ""
            if line not in NEW_COMMANDS:
                old = timed(line, arguments(people, True), True)
                against = f"{old:8.3f} {old / now:6.2f}x"
            print(f"{line:20} {people:8,} {called:>8} {now:8.3f} {against}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with SCRATCH:
        main()
