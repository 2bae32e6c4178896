"""The commands that go from records to a super learner."""

import math
from pathlib import Path

import typer

import nephrisk
from nephrisk.api.cohort import cohort_files, flow_text
from nephrisk.api.train import Training
from nephrisk.cli.command import Options, command, with_progress
from nephrisk.cli.console import count_of_people, say_what_to_open

app = typer.Typer()


@command(app, nephrisk.demo)
def demo(options: Options) -> None:
    """Try nephrisk on simulated health records.

    It writes a cohort, a model, its report, a calculator and a worklist.

    Example: nephrisk demo --out demo
    """
    out = Path(options["out"])
    _summarize(with_progress(nephrisk.demo, options), options["out"])
    typer.echo(f"Calculator: {out / 'calculator.html'}")
    typer.echo(f"Worklist: {out / 'worklist' / 'worklist.html'}")
    typer.echo(
        f'Try:    nephrisk predict --model {out / "model.nephrisk"} --age 80 --sex male --egfr 30 --acr "100 mg/g"'
    )


@command(app, nephrisk.cohort)
def cohort(options: Options) -> None:
    """Build a cohort from health records, with its flow chart.

    Example: nephrisk cohort records/ --out cohort.csv

    Example: nephrisk cohort records/ --study dynamic --out landmarks.csv

    Example: nephrisk cohort claims/ --study hyperkalemia --baseline-year 2018 --features-only --out members.csv
    """
    from nephrisk.disclosure import Disclosure

    built = with_progress(nephrisk.cohort, options)
    typer.echo(flow_text(built, Disclosure(options["min_count"], options["exact"])))
    table, page, *_ = cohort_files(options["out"])
    typer.echo(f"Wrote {table}. Open {page} for the flow chart and the data quality table.")


@command(app, nephrisk.describe)
def describe(options: Options) -> None:
    """Describe cohorts: Table 1, event rates and observed risks.

    Example: nephrisk describe north.csv south.csv --out people
    """
    typer.echo(str(nephrisk.describe(**options).disclosure))
    typer.echo(f"Open {Path(options['out']) / 'report.html'}.")


@command(app, nephrisk.train)
def train(options: Options) -> None:
    """Train and validate a super learner for kidney failure and death.

    If it is interrupted, the same command resumes it.

    Example: nephrisk train cohort.csv --predictors 6 --site hospital --out results
    """
    _summarize(with_progress(nephrisk.train, options), options["out"])


@command(app, nephrisk.worklist)
def worklist(options: Options) -> None:
    """List current patients by the action that they need, with risks.

    Example: nephrisk worklist records/ --model results/model.nephrisk --out this-week --previous last-week
    """
    from nephrisk.disclosure import Disclosure

    built, disclosure = with_progress(nephrisk.worklist, options), Disclosure(options["min_count"], options["exact"])
    counts = built.table["action"].value_counts()
    typer.echo(f"On {built.as_of}: {count_of_people(disclosure.text(len(built.table)), built.simulated)}.")
    for name, words in built.actions.items():
        typer.echo(f"  {words}: {disclosure.text(counts.get(name, 0))}")
    for failure in built.model.failures:
        typer.echo(f"The model fails: {failure}")
    out = Path(options["out"])
    typer.echo(f"Open {out / 'worklist.html'} for the patients, and {out / 'summary.html'} for the totals.")


def _summarize(training: Training, out: str) -> None:
    from nephrisk.model import outcome_label

    tested = training.assessment.out_of_sample.published
    typer.echo(f"Trained on {count_of_people(tested.people_text, training.model.origin.simulated)}.")
    for row in training.tables()["leaderboard"].query("selected").to_dict("records"):
        score = "hidden" if math.isnan(row["mean_brier"]) else f"{row['mean_brier']:.5f}"
        typer.echo(f"Winner for {outcome_label(row['outcome'])}: {row['learner']} (mean Brier {score})")
    for failure in training.assessment.failures:
        typer.echo(f"Fails: {failure}")
    typer.echo(str(tested.disclosure))
    say_what_to_open(out)
