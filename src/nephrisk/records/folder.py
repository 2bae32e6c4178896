"""A folder of tables, and which of its files are which."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from nephrisk.errors import InputError
from nephrisk.records.files import Files
from nephrisk.records.site_map import SiteMap
from nephrisk.records.source import Source, Wanted
from nephrisk.records.sql import identifier
from nephrisk.records.workspace import Workspace, file_list, parquet_files
from nephrisk.tables import column_key
from nephrisk.tables.formats import READERS

_SUFFIXES = (*READERS, *(text + packed for text in (".csv", ".tsv", ".txt") for packed in ("", ".gz")))
_FORMATS = "CSV (also .tsv, .txt, or gzipped), Parquet, Excel, Stata or SAS"
_PASSED_OVER = (".", "_", "~$")  # markers, checksums, editors' copies and Excel's locks
_PERSONS = ("persons", "person")  # which of these there is tells the layouts apart
_OMOP_NAMESAKES = re.compile(r"observation_period|concept_(ancestor|class|relationship|synonym|recommended|cpt4)")


class Folder(Source):
    """A table is one file, or a subfolder of parts."""

    def __init__(self, path: Path, work: Workspace, site_map: SiteMap) -> None:
        super().__init__(work, site_map)
        self._reader = Files(work)
        self._entries: dict[str, list[Path]] = {}
        for entry in sorted(path.resolve().iterdir()):
            if not entry.name.startswith(_PASSED_OVER):
                self._entries.setdefault(column_key(entry.name.partition(".")[0]), []).append(entry)

    @property
    def has_persons(self) -> bool:
        return any(_is_table(entry) for name in _PERSONS for entry in self._entries.get(name, ()))

    def __contains__(self, name: str) -> bool:
        """A file that looks like the table, or like one more part of it, must not be lost unseen."""
        stem = re.sub(r"e?s$", "", name)
        alike = rf"{name}_?(part_?)?\d[\d_qh]*" if name in self._entries else rf"{name}.+|{stem}([ei]?s|e)?"
        for other, entries in self._entries.items():
            if re.fullmatch(alike, other) and not _OMOP_NAMESAKES.match(other) and other not in _PERSONS:
                for entry in filter(_is_table, entries):
                    raise InputError(
                        f"{entry.name} looks like the table {name}, but is not read by that name. If it is the table, "
                        f"name it {name}{''.join(entry.suffixes[-2:])}. If it is one part, move all the parts into a "
                        f"subfolder named {name}. If it is neither, move it out."
                    )
        return name in self._entries

    def _files(self, name: str) -> list[Path]:
        entries = list(filter(_is_table, self._entries[name]))
        if len(entries) > 1:
            raise InputError(
                f"Both {entries[0].name} and {entries[1].name} could be the table {name}. Remove one, or, if they "
                f"are parts of it, move them into a subfolder named {name}."
            )
        if entries and entries[0].is_dir():
            if (entries[0] / "_delta_log").exists():  # its files include rows that were deleted since
                raise InputError(f"{name} is a Delta table. Read it through Spark, or export it as plain Parquet.")
            entries = _parts(entries[0])
        if not entries:
            raise InputError(f"{self._entries[name][0].name} holds no table that can be read. Save it as {_FORMATS}.")
        if len(set(map(_is_parquet, entries))) > 1:
            raise InputError(f"Some parts of {name} are Parquet, and some are not. Save them all alike.")
        return entries

    def _header(self, name: str) -> Sequence[str]:
        files = self._files(name)
        if _is_parquet(files[0]):
            return self.work.connection.sql(f"FROM {_parquet(files)}").columns
        headers = list(map(self._reader.header, files))
        if len(set(headers)) > 1:
            raise InputError(f"The parts of {name} have different headers. Give each the same one.")
        return headers[0]

    def _query(self, name: str, columns: Mapping[str, str], wanted: Wanted) -> str:
        files = self._files(name)
        if _is_parquet(files[0]):
            chosen = ", ".join(f"{identifier(theirs)} AS {identifier(ours)}" for ours, theirs in columns.items())
            return f"SELECT {chosen} FROM {_parquet(files)}"
        return f"FROM {parquet_files([self._reader.to_parquet(file, columns) for file in files])}"


def _parts(folder: Path) -> list[Path]:
    """Any file that is not hidden may hold rows."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    parts = [file for file in files if not any(n.startswith(_PASSED_OVER) for n in file.relative_to(folder).parts)]
    if not all(map(_is_table, parts)):
        raise InputError(
            f"The folder {folder.name} has a file that is not {_FORMATS}. If it is a part of the table, save it like "
            "the others. If not, move it out."
        )
    return parts


def _is_table(entry: Path) -> bool:
    return entry.is_dir() or entry.name.lower().endswith(_SUFFIXES)


def _is_parquet(file: Path) -> bool:
    return file.suffix.lower() in (".parquet", ".pq")


def _parquet(files: list[Path]) -> str:
    """A file's statistics leave out its NaNs, and DuckDB would conclude from them that it has none."""
    return f"read_parquet({file_list(files)}, union_by_name = true, can_have_nan = true)"
