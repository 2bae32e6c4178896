"""Results that appear whole or not at all, and never at the cost of a user's own files.

A result is drafted in a private folder and renamed into place. No system renames onto a folder or several files at
once, so such an earlier result first steps aside, to a name that no later run deletes. A result folder lists its files
and their checksums in MANIFEST, and `force` deletes only files that are still exactly as listed.
"""

import errno
import hashlib
import json
import logging
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.tables.formats import READERS
from nephrisk.tables.writing import TABLE_SUFFIXES, check_table_suffix

log = logging.getLogger(__name__)

PARTIAL, EARLIER, MANIFEST = ".nephrisk-partial-", ".nephrisk-earlier", ".nephrisk-files"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def private_folder(home: Path) -> Iterator[Path]:
    """A temporary folder in `home` that only its owner can read. Those that killed runs left there are removed."""
    prefix = f"{PARTIAL}{hashlib.sha256(platform.node().encode()).hexdigest()[:8]}-"
    for folder in home.glob(f"{prefix}*"):
        if (process := re.match(r"\d{1,9}(?=-)", folder.name.removeprefix(prefix))) and _has_ended(int(process[0])):
            shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-", dir=home, ignore_cleanup_errors=True) as name:
        yield Path(name)


def check_output(
    path: Location, *, force: bool, inputs: Iterable[object] = (), folder: bool = False, table: bool = False
) -> None:
    """Raise unless `path` may be written. Only paths count as inputs."""
    given = Path(path)
    if not folder and (table or given.suffix.lower() in READERS):
        check_table_suffix(given)
    with _explained(given):
        target = given.expanduser().resolve()
        if target.exists():
            _check_existing(given, target, inputs, folder)
            if not force and not (folder and _is_empty(target)):
                raise InputError(f"{given} already exists. Choose another --out, or add --force to replace it.")
        if os.path.lexists(_aside(target)):
            raise InputError(
                f"A run was stopped while it replaced {given}, and what was there before is in {_aside(target)}. "
                "Rename that, or take what you need from it and delete it."
            )
        home = _workplace(target)
        if home == target and not _is_empty(target):
            raise InputError(
                f"{given} can't be replaced: it is a mount point, or in a folder you may not write to. Name a folder "
                f"inside it, such as --out {given / 'results'}."
            )
        if not home.is_dir() or not os.access(home, os.W_OK | os.X_OK):
            raise InputError(
                f"{given} can't be written: {home} is not a folder you may write to. Choose another --out."
            )


@contextmanager
def output_file(path: Location, *, force: bool, inputs: Iterable[object] = (), table: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write to. With `table`, a suffix that `write_table` lacks is refused at once."""
    inputs = list(inputs)
    check_output(path, force=force, inputs=inputs, table=table)
    with output_files([path], force=force, inputs=inputs) as (draft,):
        yield draft


@contextmanager
def output_files(paths: Sequence[Location], *, force: bool, inputs: Iterable[object] = ()) -> Iterator[list[Path]]:
    """Yield a temporary path for each of some files that belong together.

    The first is there only with the rest. If it is a table, it holds patients, and only its owner can read it.
    """
    inputs = list(inputs)
    for path in paths:
        check_output(path, force=force, inputs=inputs)
    targets = [Path(path).expanduser().resolve() for path in paths]
    with _explained(Path(paths[0])), ExitStack() as stack:
        folders = [stack.enter_context(private_folder(_workplace(target))) for target in targets]  # links may lead far
        drafts = [folder / Path(path).name for folder, path in zip(folders, paths, strict=True)]
        yield drafts
        for path, draft, target in zip(paths, drafts, targets, strict=True):
            _flush(draft)
            check_output(path, force=force, inputs=inputs)  # the work may have taken hours
            if draft is drafts[0] and draft.suffix.lower() in TABLE_SUFFIXES:
                draft.chmod(0o600)
            elif target.exists():
                shutil.copymode(target, draft)
            target.parent.mkdir(parents=True, exist_ok=True)
        if len(paths) == 1:
            drafts[0].replace(targets[0])
            return
        departures = [(target, _aside(target)) for target in targets if target.exists()]
        _rename_all([*departures, *zip(drafts[::-1], targets[::-1], strict=True)])
        for _, earlier in departures:
            earlier.unlink()


@contextmanager
def output_folder(path: Location, *, force: bool, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield an empty temporary folder to fill."""
    inputs = list(inputs)
    check_output(path, force=force, inputs=inputs, folder=True)
    target = Path(path).expanduser().resolve()
    with _explained(Path(path)), private_folder(_workplace(target)) as folder:
        draft = folder / "new"
        draft.mkdir()
        yield draft
        listed = {file.relative_to(draft).as_posix(): _checksum(file) for file in draft.rglob("*") if file.is_file()}
        (draft / MANIFEST).write_text(json.dumps(listed, indent=1, sort_keys=True) + "\n", encoding="utf-8")
        for name in [*listed, MANIFEST]:
            _flush(draft / name)
        check_output(path, force=force, inputs=inputs, folder=True)
        if folder.parent == target:  # it is empty, and can't be renamed
            _rename_all([(entry, target / entry.name) for entry in draft.iterdir()])
        elif target.exists():
            shutil.copymode(target, draft)
            _rename_all([(target, _aside(target)), (draft, target)])
            _keep_users_files(_aside(target), target, _listed_files(_aside(target)))
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(target)


def _has_ended(process: int) -> bool:
    if sys.platform != "win32":  # where this signal would not just ask
        try:
            os.kill(process, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False


def _check_existing(given: Path, target: Path, inputs: Iterable[object], folder: bool) -> None:
    for source in inputs:
        if not isinstance(source, str | os.PathLike) or not os.path.exists(os.path.expanduser(source)):  # noqa: PTH110, PTH111
            continue
        source = Path(source).expanduser()
        holders = (source, *source.resolve().parents, *Path(os.path.abspath(source)).parents)  # noqa: PTH100
        if any(target.samefile(holder) for holder in holders):
            raise InputError(f"{given} is an input, or holds one, and is never replaced. Choose another --out.")
        if not folder and any(source.samefile(parent) for parent in target.parents):
            raise InputError(f"{given} is in the input folder, whose files are never replaced. Choose another --out.")
    if folder and Path.cwd().is_relative_to(target):
        raise InputError(f"{given} is or holds the current folder. Name a new folder, such as --out results.")
    if not (target.is_dir() if folder else target.is_file()):
        raise InputError(f"{given} exists and is not a {'folder' if folder else 'plain file'}. Choose another --out.")


def _is_empty(folder: Path) -> bool:
    return all(entry.name.startswith(PARTIAL) for entry in folder.iterdir())


def _workplace(target: Path) -> Path:
    """A folder from which the result can be renamed into place."""
    if target.is_dir() and (os.path.ismount(target) or not os.access(target.parent, os.W_OK)):
        return target
    return next(parent for parent in target.parents if parent.exists())


def _aside(target: Path) -> Path:
    return target.parent / (target.name + EARLIER)


@contextmanager
def _explained(given: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if any(part.startswith(PARTIAL) for part in given.parts):
            raise  # a part of a larger result, whose name the user knows
        if error.errno in DISK_FULL:
            raise InputError(f"The disk is full, so {given} was not written. Free some space, and run again.") from None
        if error.errno in (errno.EACCES, errno.EROFS, errno.ENAMETOOLONG):
            raise InputError(f"{given} was not written: {error.strerror}. Choose another --out.") from None
        raise


def _rename_all(moves: list[tuple[Path, Path]]) -> None:
    """After an error or a signal, everything is where it was."""
    try:
        for source, destination in moves:
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(moves):
            if destination.exists() and not source.exists():
                destination.rename(source)
        raise


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _listed_files(folder: Path) -> dict[Path, str]:
    """The files that nephrisk wrote in a folder, with the checksums that they had then."""
    with suppress(OSError, ValueError, TypeError):
        listed = dict(json.loads((folder / MANIFEST).read_bytes())) | {MANIFEST: _checksum(folder / MANIFEST)}
        return {folder / name: checksum for name, checksum in listed.items()}
    return {}


def _keep_users_files(earlier: Path, target: Path, listed: Mapping[Path, str]) -> None:
    """Empty the `earlier` folder: what is still as listed is deleted, and all else moves to `target`."""
    for entry in sorted(earlier.iterdir()):
        place, plain = target / entry.name, not entry.is_symlink()
        holds_results = not place.exists() and any(entry in file.parents for file in listed)
        if plain and entry.is_dir() and (place.is_dir() or holds_results):
            _keep_users_files(entry, place, listed)
        elif plain and entry.is_file() and entry in listed and _checksum(entry) == listed[entry]:
            entry.unlink()
        else:
            if os.path.lexists(place):
                names = (f"{entry.name}.kept{number}" for number in count(1))
                place = target / next(n for n in names if not any(os.path.lexists(f / n) for f in (earlier, target)))
                log.warning("%s was not as nephrisk wrote it, so it is kept as %s.", entry.name, place)
            target.mkdir(parents=True, exist_ok=True)
            entry.rename(place)
    earlier.rmdir()
