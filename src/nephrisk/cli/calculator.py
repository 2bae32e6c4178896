"""The command that writes the calculator page."""

from pathlib import Path
from typing import Annotated

import typer

from nephrisk.cli import options

app = typer.Typer()

Kfre = Annotated[
    str | None,
    typer.Option(
        "--kfre",
        metavar="VERSION",
        help="The KFRE that the calculator shows beside the model: original (the default), non-north-american or uk.",
    ),
]


@app.command()
def calculator(
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    kfre: Kfre = None,
    force: options.Force = False,
) -> None:
    """Write a model's calculator: one HTML file that works with no network.

    Example: nephrisk calculator --model results/model.nephrisk --out calculator.html
    """
    from nephrisk.api import calculator as api

    api.calculator(model, out, kfre=kfre, force=force)
    typer.echo(f"Wrote {out} (open it in a browser)")
