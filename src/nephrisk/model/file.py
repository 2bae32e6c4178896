"""The model file: a zip of `model.json` and raw arrays. Reading one runs no code."""

import io
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json, to_json

from nephrisk.errors import InputError
from nephrisk.model.model import Model
from nephrisk.stats.plain import Plain, first_problem, require

FILE_NAME = "model.nephrisk"
FORMAT, VERSION = "nephrisk-model", 1
MANIFEST = "model.json"
MAX_FILE_BYTES = MAX_UNPACKED_BYTES = 2**30
MAX_MANIFEST_BYTES = 2**23
MAX_MEMBERS = 5_000


class _Envelope(BaseModel):
    format: Literal["nephrisk-model"]
    version: int = Field(ge=1, strict=True)
    model: Any = None


class _ArrayEntry(Plain):
    file: str
    dtype: Literal["<f8", "<f4", "<i4"]
    shape: tuple[int, ...] = Field(max_length=3)


def model_bytes(model: Model) -> bytes:
    """A model's file. The same Model always gives the same bytes."""
    members: dict[str, bytes] = {}

    def write_array(array: NDArray[Any]) -> dict[str, Any]:
        name = f"arrays/{len(members)}"
        members[name] = array.tobytes()
        return {"file": name, "dtype": array.dtype.str, "shape": array.shape}

    content = model.model_dump(context={"write_array": write_array})
    members = {MANIFEST: to_json({"format": FORMAT, "version": VERSION, "model": content}, indent=1), **members}
    if problem := _past_limits({name: len(data) for name, data in members.items()}):
        raise InputError(f"The model is too large to store: {problem}. Use fewer trees or larger leaves.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def read_model(path: Path) -> Model:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than a model file may be ({MAX_FILE_BYTES >> 20} MiB). Check its name.")
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _unpack(archive, path)
        except InputError:
            raise
        except ValidationError as error:
            problem = first_problem(error)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
            problem = str(error)
    raise InputError(f"{path} is not a model file, or is damaged ({problem}). Copy or train it again.")


def _past_limits(sizes: dict[str, int]) -> str | None:
    if len(sizes) > MAX_MEMBERS:
        return f"it has more than {MAX_MEMBERS:,} members"
    if sizes.get(MANIFEST, 0) > MAX_MANIFEST_BYTES:
        return f"{MANIFEST} is over {MAX_MANIFEST_BYTES >> 20} MiB"
    if sum(sizes.values()) > MAX_UNPACKED_BYTES:
        return f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB"
    return None


def _unpack(archive: zipfile.ZipFile, path: Path) -> Model:
    unread = {member.filename: member for member in archive.infolist()}
    if problem := _past_limits({name: member.file_size for name, member in unread.items()}):
        raise InputError(f"{path} is past the limits of a model file: {problem}. Check where it came from.")

    def read(name: str) -> bytes:
        require(name in unread, f"a member named {name!r}, used once")
        member = unread.pop(name)
        require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "stored or deflated members")
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)  # bounded, even if the member lies about its size

    def read_array(entry: dict[str, Any]) -> NDArray[Any]:
        found = _ArrayEntry.model_validate(entry)
        array = np.frombuffer(read(found.file), found.dtype)
        require(array.size == math.prod(found.shape), "an array of its stated shape")
        return array.reshape(found.shape)

    envelope = _Envelope.model_validate(from_json(read(MANIFEST)))
    if envelope.version > VERSION:
        raise InputError(
            f"{path} has format version {envelope.version}, newer than version {VERSION}, which this nephrisk reads. "
            "Upgrade nephrisk."
        )
    return Model.model_validate(envelope.model, context={"read_array": read_array})
