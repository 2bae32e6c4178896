"""Results that appear whole or not at all, and never at the cost of a user's own files.

Work goes to a hidden folder beside the result, and is moved into place by renaming. A result folder lists its files
and their checksums in MANIFEST, and `force` deletes only files that are still exactly as listed.
"""

import errno
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.tables.formats import READERS
from nephrisk.tables.staging import PARTIAL, clear_killed_runs, flush, is_staged, move_all, staging_folder
from nephrisk.tables.writing import check_table_suffix

log = logging.getLogger(__name__)

MANIFEST = ".nephrisk-files"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_output(
    path: Location, *, force: bool, inputs: Iterable[object] = (), folder: bool = False, table: bool = False
) -> None:
    """Clear up after killed runs to `path`, and raise unless it may be written. Only paths count as inputs."""
    given = Path(path)
    if not folder and (table or given.suffix.lower() in READERS):
        check_table_suffix(given)
    with _explained(given):
        target = given.expanduser().resolve()
        clear_killed_runs(target)
        if target.exists():
            _check_existing(given, target, inputs, folder)
            if not force and not (folder and _is_empty(target)):
                raise InputError(f"{given} already exists. Choose another --out, or add --force to replace it.")
        home = _workplace(target)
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
    """Yield a temporary path for each of some files that belong together. The first is there only with the rest."""
    inputs = list(inputs)
    for path in paths:
        check_output(path, force=force, inputs=inputs)
    targets = [Path(path).expanduser().resolve() for path in paths]
    with ExitStack() as stack:
        # A folder each, as links can lead to other disks. The first has the journal, and so must be left first.
        stagings = [stack.enter_context(_staging(Path(paths[0]), target)) for target in reversed(targets)][::-1]
        drafts = [staging / "new" / Path(path).name for staging, path in zip(stagings, paths, strict=True)]
        for draft in drafts:
            draft.parent.mkdir()
        yield drafts
        arrivals, departures = list(zip(drafts, targets, strict=True)), []
        for path, staging, (draft, target) in zip(paths, stagings, arrivals, strict=True):
            flush(draft)
            check_output(path, force=force, inputs=inputs)  # the work may have taken hours
            if target.exists():
                shutil.copymode(target, draft)
                departures.append((target, staging / "old"))
        if len(paths) > 1:
            move_all(departures + arrivals[::-1], stagings[0])
        else:
            targets[0].parent.mkdir(parents=True, exist_ok=True)
            drafts[0].replace(targets[0])


@contextmanager
def output_folder(path: Location, *, force: bool, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield an empty temporary folder to fill."""
    inputs = list(inputs)
    check_output(path, force=force, inputs=inputs, folder=True)
    target = Path(path).expanduser().resolve()
    with _staging(Path(path), target) as staging:
        draft = staging / "new"
        draft.mkdir()
        yield draft
        listed = {file.relative_to(draft).as_posix(): _checksum(file) for file in _files(draft)}
        (draft / MANIFEST).write_text(json.dumps(listed, indent=1) + "\n", encoding="utf-8")
        for file in _files(draft):
            flush(file)
        check_output(path, force=force, inputs=inputs, folder=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            _replace_folder(draft, target, staging)
        else:
            draft.rename(target)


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


@contextmanager
def _explained(given: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_staged(given):
            raise  # a part of a larger result, whose name the user knows
        if error.errno in DISK_FULL:
            raise InputError(f"The disk is full, so {given} was not written. Free some space, and run again.") from None
        if error.errno in (errno.EACCES, errno.EROFS, errno.ENAMETOOLONG):
            raise InputError(f"{given} was not written: {error.strerror}. Choose another --out.") from None
        raise


@contextmanager
def _staging(given: Path, target: Path) -> Iterator[Path]:
    with _explained(given), staging_folder(target, _workplace(target)) as staging:
        yield staging


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _earlier_result(folder: Path) -> list[Path]:
    """The files that nephrisk wrote in this folder, and that nobody has changed since."""
    try:
        listed = dict(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
        files = {folder / name: checksum for name, checksum in listed.items()}
    except (OSError, ValueError, TypeError):
        return []
    inside = (file for file in files if file.is_file() and file.resolve() == file and file.is_relative_to(folder))
    return [*(file for file in inside if _checksum(file) == files[file]), folder / MANIFEST]


def _holds_only(folder: Path, files: list[Path]) -> bool:
    known = {path for file in files for path in (file, *file.parents)}
    return all(path in known for path in folder.rglob("*"))


def _replace_folder(draft: Path, target: Path, staging: Path) -> None:
    earlier, old = _earlier_result(target), staging / "old"
    if _holds_only(target, earlier):
        shutil.copymode(target, draft)
        move_all([(target, old), (draft, target)], staging)
        return
    # The folder has files of the user's, so it stays where it is, and results move in and out of it one by one.
    old.mkdir()
    moves = [(file, old / str(position)) for position, file in enumerate(earlier)]
    arrivals = [(file, target / file.relative_to(draft)) for file in _files(draft)]
    needed = {parent for _, place in arrivals for parent in place.parents if target in parent.parents}
    in_the_way = {place for _, place in arrivals if os.path.lexists(place)} | {
        parent for parent in needed if parent.is_symlink() or parent.is_file()
    }
    kept = [
        (path, _spare_name(path)) for path in sorted(in_the_way - set(earlier)) if in_the_way.isdisjoint(path.parents)
    ]
    move_all(moves + kept + arrivals, staging)
    for path, spare in kept:
        log.warning("%s was not as nephrisk wrote it, so it is kept as %s.", path.name, spare)
    for parent in sorted({p for file in earlier for p in file.parents if target in p.parents}, reverse=True):
        with suppress(OSError):
            parent.rmdir()  # only if the earlier result left it empty


def _spare_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.kept{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))
