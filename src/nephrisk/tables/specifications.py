"""Specifications that users write in TOML, such as a library of learners."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from nephrisk.errors import InputError
from nephrisk.stats.plain import Plain, first_problem
from nephrisk.tables.delimited import encoding_of

MAX_BYTES = 2**18
MAX_KEY_PARTS = 16
T = TypeVar("T", bound=Plain)

# tomllib's time and memory grow with the square of a dotted key's length.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}""")


def read_specification(path: Path, kind: type[T], manual: str) -> T:
    """`manual` says where the keys are described."""
    try:
        return kind.model_validate(read_toml(path, manual))
    except ValidationError as error:
        raise InputError(f"In {path}, {first_problem(error)}. See {manual}.") from None


def read_toml(path: Path, manual: str) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than a specification may be ({MAX_BYTES >> 10} KiB). Check its name.")
    data = path.read_bytes()
    text = data.decode(encoding_of(data, str(path))).removeprefix("\ufeff")
    if re.search(r"\b0[xob][\da-fA-F_]{1000}", text):  # Python can't print it, and pydantic would try to
        raise InputError(f"{path} has a number of over 1,000 digits. See {manual}.")
    try:
        if _LONG_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. See {manual}.") from None
    except ValueError as error:
        pasted = re.search(r"(^|[=,\[{]) *[“”„\u2018’\xa0]|\xa0=", text, re.MULTILINE)
        hint = " It has curly quotes or no-break spaces, as from a word processor: retype them." if pasted else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint} See {manual}.") from None
