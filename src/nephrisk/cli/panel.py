"""`nephrisk panel`"""

from pathlib import Path
from typing import Annotated

import typer

from nephrisk.cli import options
from nephrisk.cli.console import progress_display, say_what_to_open

app = typer.Typer()


@app.command()
def panel(
    cohort: options.Cohort,
    out: options.OutFolder,
    outcome: Annotated[str, typer.Option(metavar="NAME", help="What to predict. a,b is the first of a and b.")],
    horizon: Annotated[float, typer.Option(metavar="YEARS", help="By when.")],
    clinical: Annotated[str, typer.Option(metavar="a,b", help="Candidates that are used as measured.")] = "",
    biomarkers: Annotated[
        str, typer.Option(metavar="c,d", help="Candidates that are logged and clipped. 'il*' matches many columns.")
    ] = "",
    external: Annotated[Path | None, typer.Option(metavar="FILE", help="Another cohort to test on.")] = None,
    secondary: Annotated[str, typer.Option(metavar="a,b_or_c", help="Other outcomes to test the score on.")] = "",
    treatment: Annotated[str | None, typer.Option(metavar="COLUMN", help="A trial's two arms.")] = None,
    control: Annotated[
        str | None, typer.Option(metavar="ARM", help="The control arm, unless it is placebo, control, no or 0.")
    ] = None,
    repeat: Annotated[
        str | None, typer.Option(metavar="SUFFIX", help="How the columns measured at one year end, such as _1y.")
    ] = None,
    npv: Annotated[float, typer.Option(metavar="SHARE", help="The low tier's target negative predictive value.")] = 0.9,
    ppv: Annotated[float, typer.Option(metavar="SHARE", help="The high tier's target positive one.")] = 0.9,
    bootstraps: Annotated[int, typer.Option(metavar="N", help="Times to repeat the selection; 0 for none.")] = 200,
    place: options.Place = "",
    column: options.Columns = None,
    seed: options.Seed = 0,
    force: options.Force = False,
) -> None:
    """Derive and test a biomarker panel, with a 0-10 score and three risk tiers.

    Example: nephrisk panel trial.csv --outcome primary --horizon 3 --clinical age,bmi --biomarkers gdf15,igfbp7 --out p
    """
    from nephrisk.api import panel as api
    from nephrisk.studies.panel.report import summary_lines

    with progress_display() as progress:
        found = api.panel(
            cohort,
            out,
            outcome=outcome,
            horizon=horizon,
            clinical=clinical,
            biomarkers=biomarkers,
            external=external,
            secondary=secondary,
            treatment=treatment,
            control=control,
            repeat=repeat,
            npv=npv,
            ppv=ppv,
            bootstraps=bootstraps,
            place=place,
            columns=options.pairs(column, "--column"),
            seed=seed,
            force=force,
            progress=progress,
        )
    typer.echo("\n".join(summary_lines(found)))
    say_what_to_open(out)
