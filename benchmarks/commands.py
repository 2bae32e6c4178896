"""Every command's CPU seconds on a small and a large input, through each interface, beside release 0.1.0.

python -m benchmarks.commands [LINE ...] [--sizes N ...]

All data are simulated. The command line is a whole process, from files to files. Python is a call in this process, on
DataFrames, which writes only what it must. HTTP is the server's time for one call of /predict/batch.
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
MONTHS = [round(month / 12, 4) for month in range(1, 61)]
LEARNED_FROM = 6_000  # people, for the Models that other lines use
# The options of `train` for each kind of table. Forests win on the last.
KINDS = {
    "usual": {"predictors": SIX},
    "wide": {"predictors": SIX + EXTRA},
    "monthly": {"predictors": SIX, "horizons": MONTHS},
    "jumps": {"predictors": SIX + EXTRA[:3]},
}
OLD_COMMANDS = [
    "train",
    "evaluate",
    "recalibrate",
    "predict",
    "calculator",
    "woodpecker",
    "panel",
    "hyperkalemia",
    "cohort",
    "simulate",
]


@cache
def table(kind, people, seed=0):
    cohort, random = nephrisk.simulate_cohort(people, seed), np.random.default_rng(seed)
    cohort = cohort.drop(columns=cohort.filter(like="true_")).assign(smoking="no", comorbidities=cohort.cvd * 2)
    cohort = cohort.assign(
        **{name: random.normal(size=people).round(3) for name in EXTRA if name in KINDS[kind]["predictors"]}
    )
    if kind == "jumps":
        failing, dying = ((cohort.x0 * cohort[name] > 0) & (cohort.x0.abs() < 1) for name in ("x1", "x2"))
        failure, death = (random.exponential(np.where(high, 3, 40)) for high in (failing, dying))
        end = np.minimum(death, random.uniform(1, 9, people))
        status = np.where(failure < end, 1, 2 * (death == end))
        cohort = cohort.assign(
            time_years=np.minimum(failure, end), status=status, death_time_years=end, death=1 * (death == end)
        )
    cohort.to_csv(path := FOLDER / f"{kind}-{people}-{seed}.csv", index=False)
    return path


@cache
def model(kind, old):
    """Each version trains its own, since the release can't open a newer file."""
    out, options = FOLDER / f"model-{kind}-{old}", KINDS[kind] | {"library": "quick", "splits": 20}
    command("train", table(kind, LEARNED_FROM, seed=1), *words_of(options), "--out", out, old=old)
    return out


@cache
def simulated(what, people, *options):
    out = FOLDER / "-".join(map(str, [what, people, *options, ".csv" if what == "trial" else ""]))
    command("simulate", what, "--n", people, *options, "--out", out)
    return out


def with_model(kind, people, old):
    return {"": table(kind, people), "model": model(kind, old)}


def panel(people, old):
    markers = {"clinical": CLINICAL, "biomarkers": [*BIOMARKERS, *(f"marker_{j:03}" for j in range(1, 61))]}
    return {
        "": simulated("trial", people, "--decoys", 60),
        "outcome": "primary",
        "horizon": 3,
        "bootstraps": 20,
    } | markers


def scoring(people, old):
    return {"": simulated("records", people), "model": model("usual", old)}


# A line's name starts with its command. It has two numbers of people, and a function that gives the arguments.
LINES = {
    **{
        f"train-{kind}": (
            3_000,
            15_000,
            lambda n, old, kind=kind: {"": table(kind, n), "splits": 30, "jobs": 1} | KINDS[kind],
        )
        for kind in ("wide", "monthly", "jumps")
    },
    **{
        f"{name}-{kind}": (2_000, large, partial(with_model, kind))
        for name, large in (("evaluate", 50_000), ("recalibrate", 50_000), ("predict", 100_000))
        for kind in ("wide", "monthly", "jumps")
    },
    **{f"http-{kind}": (10, 2_000, partial(with_model, kind)) for kind in ("wide", "monthly", "jumps")},
    "describe": (2_000, 100_000, lambda n, old: {"": table("wide", n)}),
    "calculator": (LEARNED_FROM, None, lambda n, old: {"model": model("jumps", old)}),
    "woodpecker": (2_000, 100_000, lambda n, old: {"population": table("wide", n), "rate": 0.08, "horizon": 2}),
    "panel": (1_000, 20_000, panel),
    "simulate-cohort": (2_000, 200_000, lambda n, old: {"n": n}),
    "simulate-records": (500, 20_000, lambda n, old: {"n": n}),
    "cohort-csv": (500, 20_000, lambda n, old: {"": simulated("records", n)}),
    "cohort-omop": (500, 20_000, lambda n, old: {"": simulated("records", n, "--layout", "omop")}),
    "worklist": (500, 20_000, scoring),
    "monitor": (2_000, 20_000, scoring),
    "hyperkalemia": (10_000, 50_000, lambda n, old: {"": simulated("claims", n), "baseline_year": 2016}),
}


def words_of(arguments):
    for name, value in arguments.items():
        yield from [f"--{name.replace('_', '-')}"] if name else []
        yield ",".join(map(str, value)) if isinstance(value, list) else value


def out_of(line):
    suffix = {"calculator": ".html", "predict": ".csv", "cohort": ".csv"}.get(line.split("-")[0], "")
    return FOLDER / f"out-{line}{'.csv' if line == 'simulate-cohort' else suffix}"


def on_the_command_line(line, arguments, old):
    name = line.split("-")[: 2 if line.startswith("simulate") else 1]
    return command(*name, *words_of(arguments), "--out", out_of(line), "--force", old=old).cpu_seconds


def in_python(line, arguments):
    name = line.replace("-", "_") if line.startswith("simulate") else line.split("-")[0]
    options = {key: pd.read_csv(each) if str(each).endswith(".csv") else each for key, each in arguments.items()}
    if name == "evaluate":
        options["models"] = options.pop("model")
    if name in ("calculator", "simulate_records"):
        options |= {"out": out_of(line), "force": True}
    first = [options.pop("")] if "" in options else []
    return least_seconds(partial(getattr(nephrisk, name), *first, **options), 1)


def over_http(line, arguments, old):
    patients = pd.read_csv(arguments[""])[KINDS[line.split("-")[1]]["predictors"]].to_dict("records")
    body = json.dumps({"patients": patients}).encode()
    return (
        service.cpu_of_calls(arguments["model"], [source(old)], "/predict/batch", [body], service.ROUNDS)[0]
        / service.ROUNDS
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines", nargs="*", default=[""], help=f"or their first letters: {', '.join(LINES)}")
    parser.add_argument("--sizes", nargs="+", type=int, help="numbers of people, in place of each line's own")
    options = parser.parse_args()
    warm_up(True), warm_up(False)
    print(f"{'CPU seconds':20} {'people':>8} {'Python':>8} {'now':>8} {'0.1.0':>8} {'ratio':>7}")
    for line in (line for line in LINES if line.startswith(tuple(options.lines))):
        *sizes, arguments = LINES[line]
        is_http = line.startswith("http")
        timed = over_http if is_http else on_the_command_line
        for people in options.sizes or filter(None, sizes):
            now = timed(line, arguments(people, False), False)
            called = np.nan if is_http else in_python(line, arguments(people, False))
            old = (
                timed(line, arguments(people, True), True) if is_http or line.split("-")[0] in OLD_COMMANDS else np.nan
            )
            figures = f"{called:8.2f} {now:8.3f} {old:8.3f} {old / now:6.2f}x".replace("nanx", "   -").replace(
                "nan", "  -"
            )
            print(f"{line:20} {people:8,} {figures}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with SCRATCH:
        main()
