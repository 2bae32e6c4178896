"""Several tables in one argument, each with a name for the report."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from nephrisk.tables import Source

Sources: TypeAlias = "Source | Sequence[Source] | Mapping[str, Source]"


def named_sources(given: Sources, unnamed: str) -> list[tuple[str, "Source"]]:
    """A file goes by its name, and a frame by `unnamed`."""
    if isinstance(given, Mapping):
        return list(given.items())
    sources = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return [(Path(each).stem if isinstance(each, str | os.PathLike) else unnamed, each) for each in sources]


def distinct(names: Sequence[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        choices = (name, *(f"{name} ({number})" for number in range(2, len(names) + 1)))
        found.append(next(choice for choice in choices if choice not in found))
    return found
