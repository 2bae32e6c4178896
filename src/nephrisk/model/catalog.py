"""Finding a Model by its file or its built-in name."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.model.file import FILE_NAME, read_model
from nephrisk.model.kfre import KFRES
from nephrisk.model.model import Model

ModelSource: TypeAlias = Model | Location


def _woodpecker() -> Model:
    from nephrisk.model.woodpecker import published_model  # not at start-up, which every other Model would pay for

    return published_model()


BUILT_INS: dict[str, Callable[[], Model]] = {**KFRES, "woodpecker": _woodpecker}


def model_path(source: ModelSource) -> Path | None:
    """The file behind a source, if any. A study's folder stands for its model file."""
    if not isinstance(source, Model | str | os.PathLike):
        raise InputError(
            f"A {type(source).__name__} is not a model. Give a result's .model, a file, or a built-in name."
        )
    if isinstance(source, Model) or source in BUILT_INS:
        return None
    path = Path(source).expanduser()
    return path / FILE_NAME if path.is_dir() else path


def load_model(source: ModelSource) -> Model:
    """Open a `Model`. Loading a model file runs no code from it.

    Args:
        source: A model file, a folder that holds model.nephrisk, or a name from `models()`. A `Model` is returned as it
            is.
    """
    if isinstance(source, Model):
        return source
    path = model_path(source)
    if path is None:
        return BUILT_INS[str(source)]()
    if not path.is_file():
        raise InputError(f"There is no model {path}. Give a model file, or one of: {', '.join(BUILT_INS)}.")
    return read_model(path, Model)
