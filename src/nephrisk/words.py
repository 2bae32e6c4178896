"""Numbers and lists in sentences."""

from collections.abc import Iterable


def capital(text: str) -> str:
    """With a capital first letter, except in a word such as eGFR."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    *others, last = list(words) or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def years(*horizons: float) -> str:
    """Such as "1 year", or "1, 2 and 5 years"."""
    return f"{listed(f'{horizon:g}' for horizon in horizons)} year{'s' * (horizons != (1,))}"
