"""The model file: a zip of `model.json` and raw arrays. Reading one runs no code."""

import io
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json, to_json

from nephrisk import __version__
from nephrisk.errors import InputError
from nephrisk.model.content import ModelContent
from nephrisk.stats.forms import CoxForm, ForestForm, MixForm
from nephrisk.stats.plain import Plain, first_problem, require

FILE_NAME = "model.nephrisk"
FORMAT, VERSION = "nephrisk-model", 2
MANIFEST = "model.json"
MAX_FILE_BYTES = MAX_UNPACKED_BYTES = 2**30
MAX_MANIFEST_BYTES = 2**23
MAX_MANIFEST_VALUES = 200_000
MAX_MEMBERS = 5_000
MAX_HORIZONS = 120
MAX_DIRECTORY_BYTES = 256 * MAX_MEMBERS
MAX_PACKING, ANY_PACKING_BYTES = 100, 2**26  # a small file may be packed as tightly as it likes
NARROW_INTERVALS = (
    "Its 95% intervals are too narrow, most of all for a forest: they leave out the choice of learner, and smoothing. "
    "Train it again for intervals that allow for both."
)
_UNKNOWN = ("extra_forbidden", "literal_error", "union_tag_invalid")  # pydantic's names for an unknown key or word

Content = TypeVar("Content", bound=ModelContent)


class _Envelope(BaseModel):
    format: Literal["nephrisk-model"]
    version: int = Field(ge=1, strict=True)
    model: Any = None


class _ArrayEntry(Plain):
    file: str
    dtype: Literal["<f8", "<f4", "<i4"]
    shape: tuple[int, ...] = Field(max_length=3)


class _TooLargeError(Exception):
    pass


class _ZipReader(io.BufferedReader):
    """zipfile takes in a directory of any length, in one read, before its members can be counted."""

    opening = True

    def read(self, size: int | None = -1) -> bytes:
        if self.opening and (size or 0) > MAX_DIRECTORY_BYTES:
            raise _TooLargeError(f"it has more than {MAX_MEMBERS:,} members")
        return super().read(size)


def model_bytes(model: ModelContent) -> bytes:
    """A model's file. The same Model always gives the same bytes."""
    members: dict[str, bytes] = {}

    def write_array(array: NDArray[Any]) -> dict[str, Any]:
        name = f"arrays/{len(members)}"
        members[name] = array.tobytes()
        return {"file": name, "dtype": array.dtype.str, "shape": array.shape}

    content = model.model_dump(context={"write_array": write_array})
    members = {MANIFEST: to_json({"format": FORMAT, "version": VERSION, "model": content}, indent=1), **members}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    try:
        _check_members(archive.infolist(), buffer.tell())
        _check_manifest(members[MANIFEST])
        _check_work(model)
    except _TooLargeError as error:
        raise InputError(f"The model is too large to store: {error}. Use fewer or smaller learners.") from None
    return buffer.getvalue()


def read_model(path: Path, kind: type[Content]) -> Content:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than a model file may be ({MAX_FILE_BYTES >> 20} MiB). Check its name.")
    with _ZipReader(io.FileIO(path)) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                file.opening = False
                return _unpack(archive, path, kind)
        except InputError:
            raise
        except _TooLargeError as error:
            raise InputError(f"{path} is past the limits of a model file: {error}. Check where it came from.") from None
        except ValidationError as error:
            problem = first_problem(error)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
            problem = str(error)
    raise InputError(f"{path} is not a model file, or is damaged ({problem}). Copy or train it again.")


def _check_members(members: list[zipfile.ZipInfo], packed: int) -> None:
    if len(members) > MAX_MEMBERS:
        raise _TooLargeError(f"it has more than {MAX_MEMBERS:,} members")
    if any(member.filename == MANIFEST and member.file_size > MAX_MANIFEST_BYTES for member in members):
        raise _TooLargeError(f"{MANIFEST} is over {MAX_MANIFEST_BYTES >> 20} MiB")
    unpacked = sum(member.file_size for member in members)
    if unpacked > MAX_UNPACKED_BYTES:
        raise _TooLargeError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB")
    if unpacked > max(ANY_PACKING_BYTES, MAX_PACKING * packed):
        raise _TooLargeError(f"it unpacks to over {MAX_PACKING} times its size")


def _check_manifest(manifest: bytes) -> None:
    """Before parsing, since each wrong value costs far more memory than its text."""
    if sum(map(manifest.count, (b",", b"[", b"{"))) > MAX_MANIFEST_VALUES:
        raise _TooLargeError(f"{MANIFEST} has more than {MAX_MANIFEST_VALUES:,} values")


def _check_work(model: ModelContent) -> None:
    """A small file could otherwise ask for hours or gigabytes when it is scored."""
    parts = [part.form for part in model.parts]
    forms = [each for form in parts for each in (form.members if isinstance(form, MixForm) else [form])]
    variances = [each.variance for each in model.outcomes.values() if each.variance]
    read = [*(each.sources for each in (*model.terms, *forms)), *(each.terms for each in variances)]
    rules = [*model.flags, *model.population.limits, *(model.ranking.contributors if model.ranking else ())]
    for what, count, most in (
        ("inputs", len(model.inputs), 1_000),
        ("terms", max(len(model.terms), *map(len, read)), 10_000),
        ("horizons", len(model.horizons), MAX_HORIZONS),
        ("outcomes or causes", max(len(model.outcomes), *(form.shape[0] for form in forms)), 20),
        ("forms", len(forms), 2_000),
        ("trees", sum(len(form.roots) for form in forms if isinstance(form, ForestForm)), 200_000),
        ("baseline hazards", sum(form.hazards.size for form in forms if isinstance(form, CoxForm)), 1_000_000),
        ("flags, limits and contributors", len(rules), 2_000),
    ):
        if count > most:
            raise _TooLargeError(f"it has more than {most:,} {what}")


def _from_version_1(content: Any) -> Any:
    """Version 1 kept the failures within `testing`, and told only in words whose rules make its inputs."""
    failures = (content.get("testing") or {}).pop("failures", [])
    if any(outcome.get("variance") for outcome in content["outcomes"].values()):
        failures = [*failures, NARROW_INTERVALS]
    content["failures"] = [{"text": text} for text in failures]
    origin, population = content["origin"], content["population"]
    while origin["study"] == "recalibration":
        origin = origin["settings"]["original"]
    at_entry = origin["study"] == "prognosis" and "first documented" in population["description"]
    if at_entry or origin["study"] == "hyperkalemia":
        population["study"] = origin["study"]
    return content


def _unpack(archive: zipfile.ZipFile, path: Path, kind: type[Content]) -> Content:
    _check_members(archive.infolist(), path.stat().st_size)
    unread = {member.filename: member for member in archive.infolist()}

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

    manifest = read(MANIFEST)
    _check_manifest(manifest)
    envelope = _Envelope.model_validate(from_json(manifest))
    if envelope.version > VERSION:
        raise InputError(
            f"{path} has format version {envelope.version}, newer than version {VERSION}, which this nephrisk reads. "
            "Upgrade nephrisk."
        )
    try:
        content = _from_version_1(envelope.model) if envelope.version == 1 else envelope.model
        model = kind.model_validate(content, context={"read_array": read_array})
    except (AttributeError, KeyError, TypeError):
        raise ValueError("expected the fields of its format version") from None
    except ValidationError as error:
        # A later release may add fields, terms and forms within a version. To pass over one could change a risk.
        if envelope.version < VERSION or error.errors()[0]["type"] not in _UNKNOWN:
            raise
        raise InputError(
            f"{path} holds something that nephrisk {__version__} doesn't know ({first_problem(error)}), so it can't be "
            "scored. Upgrade nephrisk."
        ) from None
    _check_work(model)
    return model
