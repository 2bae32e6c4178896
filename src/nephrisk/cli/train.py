"""The commands that train a super learner."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nephrisk.cli import options
from nephrisk.cli.console import progress_display, say_what_to_open

if TYPE_CHECKING:
    from nephrisk.api.train import Training

app = typer.Typer()


@app.command()
def demo(out: options.OutFolder, seed: options.Seed = 0, force: options.Force = False) -> None:
    """Run the main job on simulated records: cohort, model, report and calculator.

    Example: nephrisk demo --out demo
    """
    from nephrisk.api import demo as api

    with progress_display() as progress:
        training = api.demo(out, seed=seed, force=force, progress=progress)
    _summarize(training, out)
    typer.echo(f"Calculator: {out / 'calculator.html'}")
    typer.echo(
        f'Try:    nephrisk predict --model {out / "model.nephrisk"} --age 80 --sex male --egfr 30 --acr "100 mg/g"'
    )


@app.command()
def train(
    cohort: options.Cohort,
    out: options.OutFolder,
    predictors: Annotated[
        str, typer.Option(metavar="4|6|a,b,c", help="4 is age, sex, egfr and log_acr; 6 adds diabetes and cvd.")
    ] = "4",
    library: Annotated[str, typer.Option(metavar="NAME|FILE", help="default, quick, or a TOML file.")] = "default",
    splits: Annotated[int, typer.Option(metavar="N", help="Subsamples on which the learners are scored.")] = 500,
    no_race: Annotated[bool, typer.Option("--no-race", help="Run every learner on every split.")] = False,
    ensemble: Annotated[bool, typer.Option("--ensemble", help="Blend the learners, rather than pick one.")] = False,
    horizons: Annotated[str, typer.Option(metavar="YEARS", help="In rising order.")] = "1,2,3,4,5",
    site: Annotated[str | None, typer.Option(metavar="COLUMN", help="Predict each site from the others.")] = None,
    test_from: Annotated[
        str | None, typer.Option(metavar="DATE", help="Also train on those who entered before, and test on the rest.")
    ] = None,
    by: options.By = None,
    place: options.Place = "",
    column: options.Columns = None,
    seed: options.Seed = 0,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Cores to use. [default: all]")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    force: options.Force = False,
) -> None:
    """Train and test a super learner for kidney failure and death. If interrupted, run it again to go on.

    Example: nephrisk train cohort.csv --predictors 6 --site hospital --out results
    """
    from nephrisk.api import train as api

    with progress_display() as progress:
        training = api.train(
            cohort,
            out,
            predictors=predictors,
            library=library,
            splits=splits,
            race=not no_race,
            ensemble=ensemble,
            horizons=options.numbers(horizons, "--horizons"),
            site=site,
            test_from=test_from,
            by=",".join(by or ()),
            place=place,
            columns=options.pairs(column, "--column"),
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            force=force,
            progress=progress,
        )
    _summarize(training, out)


def _summarize(training: "Training", out: Path) -> None:
    from nephrisk.model import outcome_label

    origin = training.model.origin
    typer.echo(f"Trained on {origin.people:,} {'SIMULATED ' * origin.simulated}people.")
    for row in training.leaderboard.query("selected").itertuples():
        typer.echo(f"Winner for {outcome_label(str(row.outcome))}: {row.learner} (mean Brier {row.mean_brier:.5f})")
    for failure in training.assessment.failures:
        typer.echo(f"Fails: {failure}")
    say_what_to_open(out)
