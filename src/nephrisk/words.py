"""Numbers and lists in sentences."""

import re
from collections.abc import Iterable, Sequence


def capital(text: str) -> str:
    """With a capital first letter, except in a word such as eGFR."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def in_sentence(label: str) -> str:
    """Without its capital first letter, unless its first word is one such as ACR or HbA1c."""
    return re.sub(r"^[A-Z](?=[a-z]*( |$))", lambda first: first[0].lower(), label)


def heading(name: str) -> str:
    """A column's name as a reader sees it: plan_type is "Plan type"."""
    return capital(name.replace("_", " "))


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    *others, last = list(words) or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def first_of(words: Sequence[object], named: int, conjunction: str = "and") -> str:
    """As `listed`, with any beyond the first few counted: "a, b and 3 more"."""
    more = [f"{len(words) - named:,} more"] if len(words) > named else []
    return listed([*map(str, words[:named]), *more], conjunction)


def some_of(words: Sequence[str], most: int, conjunction: str = "and") -> str:
    """As `first_of`, in at most so many items, of which the count is one."""
    return first_of(words, most if len(words) <= most else most - 1, conjunction)


def years(*horizons: float) -> str:
    """Such as "1 year", or "1, 2 and 5 years"."""
    return f"{listed(f'{horizon:g}' for horizon in horizons)} year{'s' * (horizons != (1,))}"


def rough_share(part: float, whole: float) -> str:
    """For a message, which no rule of disclosure sees: too coarse to give a count back."""
    share = part / whole
    return "under 10%" if share < 0.1 else "over 90%" if share > 0.9 else f"about {round(share, 1):.0%}"
