"""Options, progress and exit codes. Commands import their work when they run, to keep start-up quick."""

import sys
from typing import Annotated

import typer

from nephrisk import __version__
from nephrisk.cli import calculator, cohort, evaluate, hyperkalemia, panel, predict, serve, simulate, train, woodpecker
from nephrisk.cli.console import show_notices
from nephrisk.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they can print local variables, and so patients' values
)
for commands in (train, woodpecker, hyperkalemia, panel, cohort, predict, evaluate, calculator, serve, simulate):
    app.add_typer(commands.app)


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Risk models for people with chronic kidney disease. Research software, not a cleared medical device.

    Example: nephrisk demo --out demo
    """
    if version:
        typer.echo(f"nephrisk {__version__}")
        raise typer.Exit


def main() -> None:
    show_notices()
    try:
        app()
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        typer.echo(f"Error: {error.strerror or error}{place}. Mend that, and run the same command again.", err=True)
        sys.exit(1)
