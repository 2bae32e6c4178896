"""Options that several commands share, so that they are spelled alike."""

from pathlib import Path
from typing import Annotated

import typer

from nephrisk.errors import InputError

Cohort = Annotated[Path, typer.Argument(metavar="COHORT", help="A table with one row a person.")]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier result.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same result.")]
Model = Annotated[str, typer.Option("--model", metavar="M", help="A model file, or a name from `nephrisk models`.")]
Columns = Annotated[
    list[str] | None, typer.Option("--column", metavar="OURS=THEIRS", help="Read our column from yours. Repeatable.")
]
By = Annotated[
    list[str] | None, typer.Option("--by", metavar="a,b", help="Also check each group of these columns. Repeatable.")
]


Place = Annotated[str, typer.Option("--place", metavar="TEXT", help="Where the people are from, for the model to say.")]


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    """NAME=VALUE options, as a mapping."""
    found: dict[str, str] = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InputError(f"{option} takes two parts joined by '=', such as {option} name=value.")
        if name in found:
            raise InputError(f"{option} names {name!r} twice. Give it once.")
        found[name] = value
    return found


def numbers(text: str, option: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between them, such as {option} 1,2,5.") from None
