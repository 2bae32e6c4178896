"""The hidden folder in which a result is made, and the moves that put it in place.

The moves are written down first. If they stop part way they are undone: at once after an error, and after a kill by the
next run to the same place, which knows a dead run's folder by its free lock.
"""

import hashlib
import json
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

log = logging.getLogger(__name__)

PARTIAL = ".nephrisk-partial-"
_JOURNAL, _LOCK = ".moves", ".lock"

Moves = list[tuple[Path, Path]]


@contextmanager
def staging_folder(target: Path, home: Path) -> Iterator[Path]:
    """A folder in `home` that only its owner can read."""
    staging = Path(tempfile.mkdtemp(prefix=_prefix(target), dir=home))
    try:
        with (staging / _LOCK).open("ab") as lock:
            _take(lock)
            try:
                yield staging
            finally:
                _undo(staging)
    finally:
        if not (staging / _JOURNAL).exists():
            shutil.rmtree(staging, ignore_errors=True)


def move_all(moves: Moves, staging: Path) -> None:
    draft = staging / f"{_JOURNAL}-draft"
    draft.write_text(json.dumps([[str(path) for path in move] for move in moves]), encoding="utf-8")
    flush(draft)
    draft.replace(staging / _JOURNAL)
    for source, destination in moves:
        destination.parent.mkdir(parents=True, exist_ok=True)
        source.rename(destination)
    (staging / _JOURNAL).unlink()


def clear_killed_runs(target: Path) -> None:
    """Put back what they had moved, and delete their drafts, which can hold patients' rows."""
    for home in (target, *target.parents):
        for staging in list(home.glob(f"{_prefix(target)}*")):
            with suppress(OSError):
                if not _is_own(staging):
                    continue
                with (staging / _LOCK).open("ab") as lock:
                    if not _take(lock):
                        continue
                    _undo(staging)
                if not (staging / _JOURNAL).exists():
                    shutil.rmtree(staging)
                    log.info("Cleared up what a killed run had left in %s.", home)


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _prefix(target: Path) -> str:
    return f"{PARTIAL}{hashlib.sha256(bytes(target)).hexdigest()[:12]}-"


def _is_own(folder: Path) -> bool:
    return sys.platform != "win32" and not folder.is_symlink() and folder.stat().st_uid == os.getuid()


def _take(lock: IO[bytes]) -> bool:
    """False if a live run holds it, or if there are no locks here to tell by."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _undo(staging: Path) -> None:
    """Take back unfinished moves. The journal stays if that would cost a file that someone has saved since."""
    journal = staging / _JOURNAL
    if not journal.exists():
        return
    moves = [(Path(source), Path(destination)) for source, destination in json.loads(journal.read_bytes())]
    if os.path.lexists(moves[-1][0]):
        begun = journal.stat().st_mtime_ns
        for source, destination in reversed(moves):
            edited = is_staged(source) and destination.is_file() and destination.stat().st_mtime_ns > begun
            if os.path.lexists(destination) and not os.path.lexists(source) and not edited:
                destination.rename(source)
        if any(is_staged(destination) and os.path.lexists(destination) for _, destination in moves):
            log.warning("An earlier result could not be put back. Take what you need from %s, and delete it.", staging)
            return
    journal.unlink()


def is_staged(path: Path) -> bool:
    return any(part.startswith(PARTIAL) for part in path.parts)
