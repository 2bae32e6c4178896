"""The tables of codes and names that come with nephrisk."""

import tomllib
from importlib.resources import files
from typing import Any


def registry(name: str) -> dict[str, Any]:
    return tomllib.loads((files("nephrisk.clinical") / "data" / f"{name}.toml").read_text("utf-8"))
