"""Running sums that outlive an interruption.

They hold each person's losses, so they are encrypted, with a key that is a hash of the training data and is stored
nowhere. What an abandoned run leaves can then be read only by someone who has the cohort itself.
"""

import hashlib
import logging
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import locket
import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from nephrisk.errors import InputError

log = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 3.0
SUFFIX = ".checkpoint"
_NONCE_BYTES, _PIECE_BYTES = 12, 2**22


@cache
def _code() -> str:
    """Sums made by other code must never be added to, so the key covers the source, and not just a version."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources) + np.__version__.encode()).hexdigest()


def _pieces(arrays: Iterable[NDArray[Any]]) -> Iterator[memoryview]:
    """The arrays' own memory, a little at a time, since they may fill gigabytes."""
    for array in arrays:
        data = array.reshape(-1).view(np.uint8).data
        yield from (data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))


def _encrypt(arrays: Iterable[NDArray[Any]], file: BinaryIO, secret: bytes) -> None:
    nonce = os.urandom(_NONCE_BYTES)
    cipher = Cipher(algorithms.AES(secret), modes.GCM(nonce)).encryptor()
    file.write(nonce)
    file.writelines(map(cipher.update, _pieces(arrays)))
    file.write(cipher.finalize() + cipher.tag)


def _decrypt(file: BinaryIO, arrays: Iterable[NDArray[Any]], secret: bytes) -> None:
    cipher = Cipher(algorithms.AES(secret), modes.GCM(file.read(_NONCE_BYTES))).decryptor()
    for piece in _pieces(arrays):
        piece[:] = cipher.update(file.read(len(piece)))
    cipher.finalize_with_tag(file.read())


class Checkpoint:
    """Named arrays, taken up from an earlier run where there was one. Call `tick` whenever they agree."""

    def __init__(self, path: Path | None, blank: dict[str, NDArray[Any]], secret: bytes = b"") -> None:
        self._path, self._arrays, self._secret = path, blank, secret
        self._due = time.monotonic() + SECONDS_BETWEEN_SAVES
        self._changed = False
        if path and path.exists():
            stored = {name: np.empty(array.shape, array.dtype) for name, array in blank.items()}
            try:
                with path.open("rb") as file:
                    _decrypt(file, stored.values(), secret)
                self._arrays = stored
                log.info("Going on from a checkpoint.")
            except (InvalidTag, ValueError):
                log.warning("A checkpoint is damaged, so its part of the work starts again.")

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name]

    def tick(self) -> None:
        self._changed = True
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        if self._path is None or not self._changed:
            return
        started, draft = time.monotonic(), self._path.with_name(f"{os.getpid()}-draft{SUFFIX}")
        try:
            with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                _encrypt(self._arrays.values(), file, self._secret)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(draft.parent)) from None
        finally:
            draft.unlink(missing_ok=True)
        now = time.monotonic()
        self._due, self._changed = now + max(SECONDS_BETWEEN_SAVES, 100 * (now - started)), False


@dataclass(frozen=True)
class Checkpoints:
    """With no folder, nothing is kept."""

    folder: Path | None = None
    _opened: list[Path] = field(default_factory=list)

    def open(self, key: tuple[Any, ...], **blank: NDArray[Any]) -> Checkpoint:
        """`key` must cover everything that the sums depend on, which makes it as hard to guess as the data are."""
        if self.folder is None:
            return Checkpoint(None, blank)
        secret = hashlib.sha256(repr((_code(), key)).encode()).digest()
        self._opened.append(self.folder / f"{hashlib.sha256(secret).hexdigest()}{SUFFIX}")
        return Checkpoint(self._opened[-1], blank, secret)

    def discard(self) -> None:
        """Remove this run's checkpoints, but not those of an earlier run with other settings."""
        for path in self._opened:
            path.unlink(missing_ok=True)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """The system holds the lock, so a run that is killed leaves none."""
    path = folder / "lock"
    path.touch(0o600)
    with ExitStack() as held:
        try:
            with suppress(OSError):  # some shared file systems have no locks
                held.enter_context(locket.lock_file(path, timeout=0))
        except locket.LockError:
            raise InputError("Another run is training into this --out. Wait for it to end, or give another.") from None
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes no open file
                path.unlink()


@contextmanager
def checkpoints_in(folder: Path | None) -> Iterator[Checkpoints]:
    """The folder is removed once the work has ended well."""
    if folder is None:
        yield Checkpoints()
        return
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or (hasattr(os, "getuid") and status.st_uid != os.getuid()):
        raise InputError(f"{folder} is where checkpoints go, but it is a link or someone else's. Write elsewhere.")
    folder.chmod(0o700)
    finished = None  # while another run may have the folder
    try:
        with _alone_in(folder):
            finished = False
            yield Checkpoints(folder)
            finished = True
            for path in folder.glob(f"*{SUFFIX}"):
                path.unlink()
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()
        elif finished is False:
            log.warning("Encrypted checkpoints are kept in %s. Repeat their command to go on, or delete them.", folder)
