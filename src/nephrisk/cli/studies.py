"""The commands of the woodpecker, hyperkalemia and panel studies."""

import typer

import nephrisk
from nephrisk.cli.command import Options, command, with_progress
from nephrisk.cli.console import say_what_to_open

app = typer.Typer()


@command(app, nephrisk.woodpecker)
def woodpecker(options: Options) -> None:
    """Make a risk score from published hazard or odds ratios.

    It needs your population's event rate, but no follow-up data.

    Example: nephrisk woodpecker --population patients.csv --rate 0.08 --horizon 2 --out score

    Example: nephrisk woodpecker ratios.toml --mean-score 4.5 --rate 0.08 --horizon 2 --out score
    """
    from nephrisk.studies.woodpecker.report import summary_lines

    typer.echo("\n".join(summary_lines(with_progress(nephrisk.woodpecker, options))))
    say_what_to_open(options["out"])


@command(app, nephrisk.hyperkalemia)
def hyperkalemia(options: Options) -> None:
    """Train and validate a model of next year's hyperkalemia.

    It needs two calendar years of a health plan's claims.

    Example: nephrisk hyperkalemia claims/ --baseline-year 2016 --out results
    """
    from nephrisk.studies.hyperkalemia.report import summary_text

    typer.echo(summary_text(with_progress(nephrisk.hyperkalemia, options)))
    say_what_to_open(options["out"])


@command(app, nephrisk.panel)
def panel(options: Options) -> None:
    """Derive and validate a biomarker panel, with a score and risk tiers.

    Example: nephrisk panel trial.csv --outcome primary --horizon 3 --clinical age,bmi --biomarkers gdf15,igfbp7 --out p
    """
    from nephrisk.studies.panel.report import summary_lines

    typer.echo("\n".join(summary_lines(with_progress(nephrisk.panel, options))))
    say_what_to_open(options["out"])
