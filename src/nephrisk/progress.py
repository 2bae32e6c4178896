"""How long work says where it stands. Notices go to the `nephrisk` logger instead."""

from collections.abc import Callable
from typing import TypeAlias

# The stage's name, the work done and the work expected. The expected amount may change between calls.
Progress: TypeAlias = Callable[[str, float, float], None]


def silent(stage: str, done: float, total: float) -> None:
    """Show no progress."""
