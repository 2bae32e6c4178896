"""The one way to fail."""

from numbers import Integral


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the fix, and no patient's value or id."""


def whole_number(value: object, what: str, least: int = 0, most: int = 2**63 - 1) -> int:
    """A setting as a Python integer, whichever kind of integer it came as."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{what} must be a whole number from {least:,} to {most:,}.")
    return int(value)
