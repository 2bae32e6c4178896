"""How numbers and names are written in reports."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

Format: TypeAlias = Callable[[Any], str]


def fixed(digits: int, *, scale: float = 1, suffix: str = "", signed: bool = False) -> Format:
    """A format with `digits` decimals and a true minus sign. What rounds to zero has no sign."""

    def write(value: float) -> str:
        size = f"{abs(value) * scale:,.{digits}f}"
        sign = "" if not size.strip("0.") else "−" if value < 0 else "+" if signed else ""
        return sign + size + suffix

    return write


def up_to(digits: int, *, signed: bool = False) -> Format:
    """As `fixed`, without the last zeros, which would make a rounded figure look more precise than it is."""
    write = fixed(digits, signed=signed)
    return lambda value: write(value).rstrip("0").rstrip(".")


ratio = fixed(2)
brier = up_to(5)
decimal = fixed(3)
percent = fixed(1, scale=100, suffix="%")
whole_percent = fixed(0, scale=100, suffix="%")
points = fixed(1, scale=100, signed=True)  # a difference between two shares, in percentage points


def count(value: float | str) -> str:
    """A count, or the text that stands for a hidden one."""
    return value if isinstance(value, str) else f"{value:,.0f}"


def threshold(value: float) -> str:
    return f"{value * 100:g}%"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else up_to(3)(value)


def measurement(value: float) -> str:
    """Three significant figures or the whole number, never with an exponent."""
    digits = 3 - math.ceil(math.log10(abs(value))) if value else 0
    return up_to(digits)(value) if digits > 0 else fixed(0)(value)
