"""Specifications that users write in TOML, such as a library of learners."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from nephrisk.errors import InputError
from nephrisk.stats.plain import Plain, first_problem
from nephrisk.tables.delimited import encoding_of

MAX_BYTES = 2**18
T = TypeVar("T", bound=Plain)


def read_specification(path: Path, kind: type[T], manual: str) -> T:
    """`manual` says where the keys are described."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than a specification may be ({MAX_BYTES >> 10} KiB). Check its name.")
    data = path.read_bytes()
    text = data.decode(encoding_of(data, str(path))).removeprefix("\ufeff")
    try:
        return kind.model_validate(tomllib.loads(text))
    except ValidationError as error:
        raise InputError(f"In {path}, {first_problem(error)}. See {manual}.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. See {manual}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. See {manual}.") from None
