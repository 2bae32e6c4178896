"""The command that makes a score from published ratios."""

from pathlib import Path
from typing import Annotated

import typer

from nephrisk.cli import options
from nephrisk.cli.console import progress_display, say_what_to_open

app = typer.Typer()


@app.command()
def woodpecker(
    rate: Annotated[
        str, typer.Option(metavar="SHARE", help="Who has the event by the horizon: 0.08 for 8%. Not a yearly rate.")
    ],
    horizon: Annotated[float, typer.Option(metavar="YEARS", help="The time to which the rate refers.")],
    out: options.OutFolder,
    specification: Annotated[
        Path | None, typer.Argument(metavar="[SPEC.toml]", help="Published ratios. [default: the Woodpecker paper's]")
    ] = None,
    population: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your patients. With outcomes, the score is also tested.")
    ] = None,
    mean_score: Annotated[float | None, typer.Option(metavar="POINTS", help="In place of --population.")] = None,
    expression: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="matched (the default with --population), combined (the default without), linear, logistic or cox.",
        ),
    ] = None,
    column: options.Columns = None,
    force: options.Force = False,
) -> None:
    """Make a risk score from published ratios and your population's rate. It needs no follow-up data.

    Example: nephrisk woodpecker --population patients.csv --rate 0.08 --horizon 2 --out score

    Example: nephrisk woodpecker ratios.toml --mean-score 4.5 --rate 0.08 --horizon 2 --out score
    """
    from nephrisk.api import woodpecker as api

    with progress_display() as progress:
        result = api.woodpecker(
            specification,
            rate=rate,
            horizon=horizon,
            population=population,
            mean_score=mean_score,
            expression=expression,
            out=out,
            columns=options.pairs(column, "--column"),
            force=force,
            progress=progress,
        )
    adaptation = result.adaptation
    typer.echo(f"Adapted to a {horizon:g}-year rate of {adaptation.rate:.2%}, by the {result.expression} expression.")
    if result.patients:
        people = f"{len(result.patients.points):,} {'SIMULATED ' * result.model.origin.simulated}people"
        mean_risk = result.mean_risks[result.expression]
        typer.echo(f"{people}: mean score {adaptation.mean_score:.2f}, mean risk {mean_risk:.2%}.")
    if result.assessment:
        for row in result.assessment.auc.dropna(subset="auc").itertuples():
            typer.echo(f"{row.ranking}: AUC {row.auc:.3f}")
    else:
        typer.echo("Not tested: there are no outcomes to test it on.")
    for failure in result.failures:
        typer.echo(f"Fails: {failure}")
    say_what_to_open(out)
