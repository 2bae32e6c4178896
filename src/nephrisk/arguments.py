"""Checks of the arguments that many functions take."""

import os
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TypeAlias, TypeVar

from nephrisk.errors import InputError
from nephrisk.words import listed

Location: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
Word = TypeVar("Word", bound=str)


def whole_number(value: object, what: str, least: int = 0, most: int | None = None) -> int:
    """A setting as a Python integer, whichever kind of integer it came as."""
    if not isinstance(value, Integral) or not least <= int(value) <= (2**63 - 1 if most is None else most):
        bounds = f", {least:,} or more" if most is None else f" from {least:,} to {most:,}"
        raise InputError(f"{what} must be a whole number{bounds}.")
    return int(value)


def one_of(given: object, choices: Iterable[Word], option: str) -> Word:
    known = list(choices)
    for choice in known:
        if choice == str(given).strip().lower():
            return choice
    raise InputError(f"{option} must be {listed(known, 'or')}.")


def names_in(given: Names) -> list[str]:
    """From a list, or from text with commas between the names."""
    return [name.strip() for name in (given.split(",") if isinstance(given, str) else given) if name.strip()]
